"""How far to trust each head of a network, judged on pairs that it had not yet trained on."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.betting.mixture import Mixture
from betjax.betting.payoffs import Sigmoid
from betjax.core.numerics import cast_like

LARGEST_BET = 0.99

_SLOPES = np.array([0.0, 0.04, 0.1, 0.16, 0.27, 0.55])
_MEMORY = 32
_SMALLEST_SPREAD = 1e-3
_REFILL = 0.3


class Calibration(NamedTuple):
    """One unit of wealth, shared among all heads and several slopes for their standardised gaps.

    A network that has memorised its training pairs is overconfident, and this scales it back. Slope 0 holds cash.
    """

    mixture: Mixture
    """Over `heads * slopes` members."""
    mean_square: Array
    """`(heads,)`: of recent gaps."""
    seen: Array
    """How many gaps that mean covers."""

    @classmethod
    def even(cls, heads: int, dtype: jnp.dtype) -> "Calibration":
        """The state before any pair."""
        return cls(Mixture.even(heads * len(_SLOPES), dtype), jnp.zeros(heads, dtype), jnp.zeros((), dtype))

    def combine(self, scores: Array) -> Array:
        """One score from one for each head."""
        return self.mixture.mean(self._sloped(scores))

    def settle(self, sigmoid: Sigmoid, gaps: Array, tied: Array, past: Array) -> tuple["Calibration", Array]:
        """Combine each row of `gaps`, then move the shares towards its winners. `past` pairs came before these."""
        times = past + 1 + jnp.arange(len(gaps), dtype=jnp.int32)
        return jax.lax.scan(
            lambda calibration, pair: calibration._settle_one(sigmoid, *pair), self, (gaps, tied, times)
        )

    def _settle_one(self, sigmoid: Sigmoid, gaps: Array, tied: Array, time: Array) -> tuple["Calibration", Array]:
        # The squares are the same in either order, so the pair may help to standardise itself.
        seen = jnp.minimum(self.seen + ~tied, _MEMORY)
        mean_square = self.mean_square + ~tied * (gaps**2 - self.mean_square) / jnp.maximum(seen, 1)
        scaled = Calibration(self.mixture, mean_square, seen)
        won = self.mixture.grown(LARGEST_BET * jnp.clip(sigmoid.squash((), scaled._sloped(gaps)), -1, 1))
        # Sharing some out again costs only log(time), and lets a head that lost for ages catch a late change.
        mixture = won.shared_out(_REFILL / time.astype(gaps.dtype))
        return cast_like(scaled._replace(mixture=mixture), self), scaled.combine(gaps)

    def _sloped(self, scores: Array) -> Array:
        standardised = scores * jax.lax.rsqrt(self.mean_square + _SMALLEST_SPREAD**2)
        return jnp.ravel(standardised[:, None] * _SLOPES.astype(scores.dtype))
