"""Using one reference again and again.

In an epoch each new row is a round against reference rows that the epoch has not used, and the test starts afresh.
So by itself an epoch is an ordinary test, which alarms falsely with chance at most the wealth that it is fed. Chances
add up however the epochs depend on each other. Each row feeds one epoch of each lane, while the one before plays on.
"""

import math
from typing import NamedTuple

import jax
import numpy as np

from betjax.core.shiryaev_roberts import ShiryaevRoberts
from betjax.design.findings import Findings
from betjax.design.rounds import Plan, generator
from betjax.monitoring.batch import Batch
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.reference import Lane

_EARLY_UNITS = 1000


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


class Epoch(NamedTuple):
    """One pass over the reference."""

    lane: int
    start: int
    """How many of the stream's units came before it."""
    stride: int
    spare: np.ndarray
    """`(rounds, ratio)`: the reference rows for the rounds to come."""
    feeds: int
    """How many of those rounds it is fed in."""
    comparison: Comparison

    @classmethod
    def begun(
        cls, number: int, lanes: list[Lane], start: int, budget: Budget, gate: Comparison, batch: Batch
    ) -> "Epoch":
        """In a lane, with an even share of the budget. The batch's x is the reference."""
        ratio, rounds, stride, hidden = lanes[number]
        feeds, rng = rounds // 2, generator(3, start, number, gate.options.seed)
        spare = stride * rng.choice(batch.tables[0].rows // stride, (rounds, ratio), replace=False).astype(np.int32)
        every = max(feeds * len(lanes) / budget.between(start, start + feeds * stride), 1)
        options, findings = gate.options._replace(seed=int(rng.integers(2**31))), Findings(names=hidden)
        fresh = Comparison(ShiryaevRoberts(gate.test, every, feeds), gate.domain, options, findings=findings)  # type: ignore[arg-type]
        return cls(number, start, stride, spare, feeds, fresh.opened(batch, lasting=True))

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
        return self.start + self.stride * max(round(float(ShiryaevRoberts.onset(jax.device_get(engine.latest)))) - 1, 0)
