"""Experts that add up many small leads, each weighted by how it has done so far."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.numerics import matmul
from betjax.experts.base import LOG_ODDS_TO_GAP, Expert, Offer
from betjax.experts.ranks import Ranked


class Tally(NamedTuple):
    """Naive Bayes: Bayesian regression of a pair's order on each difference, as if they were uncorrelated."""

    totals: Array
    squares: Array

    @classmethod
    def empty(cls, count: int, dtype: jnp.dtype) -> "Tally":
        """The state before any pair."""
        return cls(jnp.zeros(count, dtype), jnp.zeros(count, dtype))

    def predict(self, differences: Array, signs: Array, effect: float | Array) -> tuple["Tally", Array]:
        """The log-odds `(n, 1)` for each row from the rows before it, expecting coefficients of length `effect`."""
        rows = len(differences)
        earlier = np.tri(rows, k=-1, dtype=differences.dtype)
        totals = self.totals + matmul(earlier * signs, differences)
        squares = self.squares + matmul(earlier, differences**2)
        varying = jnp.maximum(jnp.sum(squares > 0, axis=1, keepdims=True, dtype=squares.dtype), 1)
        coefficients = 2 * totals / (squares + 4 * varying / effect**2)
        tally = Tally(totals[-1] + signs[-1] * differences[-1], squares[-1] + differences[-1] ** 2)
        return tally, jnp.sum(coefficients * differences, axis=1, keepdims=True)


class MeanShift(Expert):
    """Bets along the difference in means so far, which finds a shift spread over many columns."""

    share: float | Array
    effect: float | Array = 0.6

    def offers(self, width: int) -> tuple[Offer, ...]:
        return (Offer(1, self.share, directed=True),)

    def init(self, width: int, dtype: jnp.dtype) -> Tally:
        return Tally.empty(width, dtype)

    def gaps(self, state: Tally, block: Ranked, seen: Array) -> tuple[Tally, tuple[Array, ...]]:
        state, log_odds = state.predict(jnp.subtract(*block.normal), block.sign, self.effect)
        return state, (LOG_ODDS_TO_GAP * log_odds,)
