"""Null hypotheses. A null alone is responsible for fairness: it turns gaps into payoffs whose mean it makes 0."""

from collections.abc import Callable, Iterator
from typing import ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import Component
from betjax.core.numerics import take_rows
from betjax.core.rounds import Rounds

Subject = Literal["distributions", "means"]
"""What a null hypothesis says is equal."""

_LARGEST_LOG_ODDS = 30


class Lottery(NamedTuple):
    """A law that the null allows: each round is taken from one of the `outcomes`, with these `chances`."""

    description: str
    outcomes: list[Rounds]
    chances: list[float]


class Null(Component):
    """Makes a round's bet fair, and says how to check that it is."""

    subject: ClassVar[Subject] = "distributions"
    linear: ClassVar[bool] = False
    """Whether the payoff must be the gap itself."""

    def payoff(self, squash: Callable[[Array], Array], gaps: Array, present: Array) -> Array:
        """From one round's `(others,)` gaps, a number in [-1, 1] whose mean given the past is 0 under the null."""
        raise NotImplementedError

    def lotteries(self, rounds: Rounds) -> Iterator[Lottery]:
        """Laws made from these rounds, under which every factor must average 1."""
        raise NotImplementedError


class Exchangeable(Null):
    """Given the past and a round's rows, any of them is as likely as another to be the lone one.

    For an odd function v, the mean of `v(g(z_0) - g(z_j))` over j then averages 0, since the terms of
    rows i and j cancel. For a pair this is the payoff of Shekhar and Ramdas (2024).
    """

    def payoff(self, squash: Callable[[Array], Array], gaps: Array, present: Array) -> Array:
        odd_parts = jax.vmap(lambda gap: (squash(gap) - squash(-gap)) / 2)(gaps)
        return jnp.sum(jnp.clip(odd_parts, -1, 1) * present) / present.sum(dtype=gaps.dtype)

    def likelihood_gains(self, log_odds: Array, present: Array) -> Array:
        """The gains `(2, ...)` from believing `(others, ...)` gaps in log-odds, and from believing their opposite.

        The factor `1 + gain` is `(m + 1) exp(f(z_0)) / sum_j exp(f(z_j))`, the likelihood ratio of the lone row's
        place among m others. No fair factor grows faster when f is right, and it can win as much as `m + 1`.
        """
        if len(log_odds) == 1:
            return jnp.tanh(log_odds / 2) * np.array([1, -1], log_odds.dtype).reshape(2, *[1] * (log_odds.ndim - 1))
        odds = jnp.exp(jnp.clip(log_odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        # Spelled out, these sums fuse with their neighbours. An absent row's gap is 0, so it adds exactly 1.
        rivals = jnp.stack([sum(1 / row for row in odds), sum(row for row in odds)])
        others = present.sum(dtype=odds.dtype)
        return (others + 1) / (1 + jnp.maximum(rivals - (len(odds) - others), 0)) - 1

    def lotteries(self, rounds: Rounds) -> Iterator[Lottery]:
        # The rows stand in a ring that is turned and flipped, so that each leads and each ordered pair has its mirror.
        count, rows = int(rounds.present.sum(axis=0).min()), rounds.stacked()
        turns = {tuple((start + step * np.arange(count)) % count) for start in range(count) for step in (1, -1)}
        orders = [np.array([*turn, *range(count, rounds.size)]) for turn in sorted(turns)]
        outcomes = [Rounds.unstacked(take_rows(rows, order), rounds.sides) for order in orders]
        yield Lottery("over the orders of the rows", outcomes, [1 / len(orders)] * len(orders))


class EqualMeans(Null):
    """Given the past, a round's rows have the same mean, whatever their shapes.

    The gap of a linear witness then has mean 0. A sigmoid of it would not (Shekhar and Ramdas, 2024).
    """

    subject: ClassVar[Subject] = "means"
    linear: ClassVar[bool] = True

    def payoff(self, squash: Callable[[Array], Array], gaps: Array, present: Array) -> Array:
        return jnp.clip(gaps.sum() / present.sum(dtype=gaps.dtype), -1, 1)

    def lotteries(self, rounds: Rounds) -> Iterator[Lottery]:
        yield from Exchangeable().lotteries(rounds)

        # x lies far above the other rows one time in ten, and a little below them otherwise. All stay in bounds.
        def with_x_at(step: float) -> Rounds:
            def skewed(rows: Array) -> Array:
                centre, half = (rows[0] + rows[1]) / 2, (rows[0] - rows[1]) / 2
                return jnp.broadcast_to(centre, rows.shape).at[0].add(step * half)

            return Rounds.unstacked(jax.tree.map(skewed, rounds.stacked()), rounds.sides)

        yield Lottery("over skewed draws with equal means", [with_x_at(0.9), with_x_at(-0.1)], [0.1, 0.9])


NULLS: dict[Subject, Null] = {null.subject: null for null in (Exchangeable(), EqualMeans())}
"""The null that a witness or a test names by its subject."""
