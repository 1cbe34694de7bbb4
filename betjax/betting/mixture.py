"""Mixing wealths. A weighted mean of test martingales is one too, however they depend on each other.

`K = sum_i w_i K_i` trails member i by at most `log(1 / w_i)`, and its bet is the members' bets weighted by
`w_i K_i` (Cover, 1991). Pools, panels, the universal portfolio and a network's heads are all this one rule.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from betjax.core.numerics import matmul, safe_divide


class Mixture(NamedTuple):
    """The members' wealths, along the last axis."""

    log_wealths: Array

    @classmethod
    def even(cls, members: int, dtype: jnp.dtype) -> "Mixture":
        """Before any round."""
        return cls(jnp.zeros(members, dtype))

    def log_wealth(self, shares: Array) -> Array:
        """The log of the mixture's own wealth; exactly 0 when every member's is."""
        peak, relative = self._relative()
        won, staked = (jnp.sum(shares * wealths, axis=-1) for wealths in (relative, jnp.ones_like(relative)))
        return peak[..., 0] + jnp.log(won / staked)

    def mean(self, values: ArrayLike, shares: ArrayLike = 1) -> Array:
        """The members' bets, or their gains, as the mixture's."""
        weights = shares * self._relative()[1]
        return safe_divide(jnp.sum(weights * values, axis=-1), jnp.sum(weights, axis=-1))

    def totals(self, amounts: Array) -> Array:
        """For one mixture: `(..., members)` amounts, each in units of its member's wealth, added up in one unit."""
        return matmul(amounts, self._relative()[1])

    def grown(self, gains: Array) -> "Mixture":
        """After each member's wealth is multiplied by `1 + gain`. Only their ratios are kept."""
        log_wealths = self.log_wealths + jnp.log1p(gains)
        return Mixture(log_wealths - log_wealths.max(axis=-1, keepdims=True))

    def shared_out(self, part: Array) -> "Mixture":
        """After a part of the whole is split evenly again (Herbster and Warmuth's fixed share, 1998)."""
        _, relative = self._relative()
        return Mixture(jnp.log((1 - part) * relative + part * relative.mean(axis=-1, keepdims=True)))

    def _relative(self) -> tuple[Array, Array]:
        peak = jax.lax.stop_gradient(self.log_wealths.max(axis=-1, keepdims=True))
        return peak, jnp.exp(self.log_wealths - peak)
