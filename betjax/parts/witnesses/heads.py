"""Deciding how far to trust each head of a network, by what it has won on pairs it had not trained on."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.parts import payoffs

_SLOPES = np.array([0.0, 0.03, 0.1, 0.2, 0.4, 1.0])
_MEMORY = 32
_FLOOR = 1e-3


def log_growth(sigmoid: payoffs.Sigmoid, gaps: Array) -> Array:
    """`log(1 + sigmoid(gaps))`: the gain in log-wealth of a full bet, finite however wrong the gap."""
    steepness = {payoffs.tanh: 2, payoffs.logistic: 1}.get(sigmoid.function)
    if steepness:
        return math.log(2) + jax.nn.log_sigmoid(steepness * sigmoid.slope * gaps)
    return jnp.log1p(0.99 * sigmoid.squash((), gaps))


class Trust(NamedTuple):
    """A mixture over heads and over slopes for their standardised gaps. Slope 0 holds cash."""

    shares: Array
    mean_square: Array
    weight: Array

    @classmethod
    def even(cls, heads: int, dtype: jnp.dtype) -> "Trust":
        """The state before any pair."""
        shares = jnp.full((heads, len(_SLOPES)), 1 / (heads * len(_SLOPES)), dtype)
        return cls(shares, jnp.zeros(heads, dtype), jnp.zeros((), dtype))

    def combine(self, scores: Array) -> Array:
        """One score from one for each head."""
        return jnp.sum(self.shares * self._sloped(scores))

    def settle(self, sigmoid: payoffs.Sigmoid, gaps: Array, refill: Array) -> tuple["Trust", Array]:
        """Combine one pair's gaps, then learn from them. Their squares are the same in either order."""
        moved = (gaps != 0).any()
        weight = self.weight + moved
        rate = moved / jnp.clip(weight, 1, _MEMORY)
        scaled = Trust(self.shares, self.mean_square + rate * (gaps**2 - self.mean_square), weight)
        won = self.shares * (1 + 0.99 * sigmoid.squash((), scaled._sloped(gaps)))
        return scaled._replace(shares=(1 - refill) * won / won.sum() + refill / won.size), scaled.combine(gaps)

    def _sloped(self, scores: Array) -> Array:
        return (scores * jax.lax.rsqrt(self.mean_square + _FLOOR**2))[:, None] * _SLOPES.astype(scores.dtype)
