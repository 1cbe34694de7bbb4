"""Experts that add up many small leads, each weighted by how it has done so far."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import count_columns, float_dtype, matmul
from betjax.core.rounds import Rounds
from betjax.experts.base import LOG_ODDS_TO_GAP, Expert, summed
from betjax.experts.ranks import Ranked
from betjax.witnesses.base import Offer


class Tally(NamedTuple):
    """Naive Bayes: Bayesian regression of a round's labels on each feature, as if they were uncorrelated."""

    totals: Array
    squares: Array

    @classmethod
    def empty(cls, count: int, dtype: jnp.dtype) -> "Tally":
        """The state before any round."""
        return cls(jnp.zeros(count, dtype), jnp.zeros(count, dtype))

    def predict(self, gaps: Array, rounds: Rounds, effect: float | Array) -> tuple["Tally", Array]:
        """From features' gaps, those in log-odds, `(others, n, 1)`, expecting coefficients of length `effect`."""
        contrasts, information = rounds.contrast(gaps), rounds.information(gaps)
        earlier = np.tri(len(contrasts), k=-1, dtype=gaps.dtype)
        totals, squares = self.totals + matmul(earlier, contrasts), self.squares + matmul(earlier, information)
        varying = jnp.maximum(summed((squares > 0).astype(squares.dtype)), 1)
        coefficients = 2 * effect**2 * totals / (effect**2 * squares + 4 * varying)
        tally = Tally(totals[-1] + contrasts[-1], squares[-1] + information[-1])
        return tally, summed(coefficients * gaps)


class MeanShift(Expert):
    """Bets along the difference in means so far, which finds a shift spread over many columns."""

    share: float | Array
    effect: float | Array = 0.6

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return (Offer(1, self.share, directed=True),)

    def init(self, key: Array, example: PyTree) -> Tally:
        return Tally.empty(count_columns(example), float_dtype(example))

    def compare_ranked(self, state: Tally, block: Ranked) -> tuple[Tally, Array]:
        state, log_odds = state.predict(block.gaps(block.normal), block.rounds, self.effect)
        return state, LOG_ODDS_TO_GAP * log_odds
