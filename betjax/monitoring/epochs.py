"""Using one reference again and again.

In an epoch each new row is a round against reference rows that the epoch has not used, and the test starts afresh.
So by itself an epoch is an ordinary test, which alarms falsely with chance at most the wealth that it is fed. Chances
add up however the epochs depend on each other. Each row feeds one epoch of each lane, while the one before plays on.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from betjax.core.shiryaev_roberts import ShiryaevRoberts
from betjax.design.rounds import Plan, generator
from betjax.monitoring.batch import Batch
from betjax.monitoring.comparison import Comparison

FEWEST_UNITS = 24
"""In a reference."""

_EARLY_UNITS = 1000
_QUICK_RATIO, _QUICK_ROUNDS, _LONGEST = 8, 96, 1 << 15


class Budget(NamedTuple):
    """How many false alarms may be expected: one in `every` units, or else `alpha` in all time."""

    alpha: float
    every: float | None

    def between(self, start: int, stop: int) -> float:
        """The part for these units. What is left of alpha falls like `1 / log t`."""
        if self.every:
            return (stop - start) / self.every
        before, after = (self.alpha / (1 + math.log1p(units / _EARLY_UNITS)) for units in (start, stop))
        return before - after


def lane_ratios(units: int, takes_rounds: bool) -> list[int]:
    """The reference's units in a round of each lane. Many are quick, and few last long enough for a faint change."""
    if units < FEWEST_UNITS:
        return []
    slow = 2 if takes_rounds and units >= 2 * _QUICK_ROUNDS else 1
    return [slow, _QUICK_RATIO] if takes_rounds and units >= _QUICK_RATIO * _QUICK_ROUNDS else [slow]


class Epoch(NamedTuple):
    """One pass over the reference."""

    lane: int
    start: int
    """How many of the stream's units came before it."""
    spare: np.ndarray
    """`(rounds, ratio)`: the reference rows for the rounds to come."""
    feeds: int
    """How many of those rounds it is fed in."""
    comparison: Comparison

    @classmethod
    def begun(cls, lane: int, pool: np.ndarray, start: int, budget: Budget, gate: Comparison, batch: Batch) -> "Epoch":
        """With its lane's part of what the summaries leave of the budget. The `pool` is rows of the batch's x."""
        ratios, rng = lane_ratios(len(pool), gate.test.takes_rounds), generator(3, start, lane, gate.options.seed)
        rounds = min(len(pool) // ratios[lane], _LONGEST)
        spare, feeds = pool[rng.choice(len(pool), (rounds, ratios[lane]), replace=False)].astype(np.int32), rounds // 2
        every = max(feeds * len(ratios) / ((1 - gate.summaries.share) * budget.between(start, start + feeds)), 1)
        test: Any = ShiryaevRoberts(gate.test, every, feeds)
        fresh = Comparison(test, gate.domain, gate.options._replace(seed=int(rng.integers(2**31))), design=gate.design)
        return cls(lane, start, spare, feeds, fresh.opened(batch, lasting=True))

    def played(self, batch: Batch, rows: np.ndarray) -> tuple["Epoch", np.ndarray]:
        """Bet on these rows of the batch's y, as long as the reference lasts. Gives the log-wealth after each."""
        rows = rows[: len(self.spare)]
        plan = Plan((self.spare[: len(rows)].ravel(), rows))
        comparison, path = self.comparison.opened(batch).played(batch.tables, plan)
        return self._replace(spare=self.spare[len(rows) :], feeds=self.feeds - len(rows), comparison=comparison), path

    def onset(self) -> int:
        """How many of the stream's units came before the change, by the age of its wealth."""
        assert self.comparison.pipeline
        engine = self.comparison.pipeline.engine
        return self.start + max(round(float(ShiryaevRoberts.onset(jax.device_get(engine.latest)))) - 1, 0)


def play_lanes(
    epochs: Sequence[Epoch], lanes: int, begin: Callable[[int, int], Epoch], batch: Batch, rows: np.ndarray
) -> tuple[list[Epoch], np.ndarray, Epoch | None]:
    """Bet on these rows of the batch's y. `begin(lane, row)` starts an epoch where the one before is fed no more.

    Gives the epochs that go on, the highest log-wealth after each row up to the first alarm, and whose that is.
    """
    path, kept, winner = np.full(len(rows), -np.inf), [], None
    for lane in range(lanes):
        queue = [(epoch, 0) for epoch in epochs if epoch.lane == lane]
        start = max([0, *(epoch.feeds for epoch, _ in queue)])
        while queue or start < len(path):
            if not queue:
                epoch = begin(lane, start)
                queue, start = [(epoch, start)], start + epoch.feeds
            epoch, first = queue.pop(0)
            if first < len(path):
                epoch, wealth = epoch.played(batch, rows[first : len(path)])
                path[first : first + len(wealth)] = np.maximum(path[first : first + len(wealth)], wealth)
                if (wealth >= 0).any():
                    path, winner = path[: first + np.argmax(wealth >= 0) + 1], epoch
            kept += [epoch] * bool(len(epoch.spare))
    return kept, path, winner
