"""How a kernel witness weighs past pairs.

With `d_t = k(x_t, .) - k(y_t, .)`, the witness is a weighted sum of past `d_i`, and all that a strategy
needs are the inner products `<d_t, d_i>`.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import Component, PyTree
from betjax.core.numerics import safe_divide, safe_sqrt
from betjax.witnesses.ascent import Ascent


class Products(NamedTuple):
    """The inner products of each `d_t` in a block."""

    past: Array
    """With the weighted sum of earlier blocks, `(n,)`."""
    within: Array
    """With the earlier pairs of this block, `(n, n)` and strictly lower triangular."""
    own: Array
    """With itself, `(n,)`."""
    sums: Array
    """With everything earlier if the block's pairs have weight 1, `(n,)`. Cheaper than summing `within`."""
    remembered: Array
    """How many pairs the sums cover, `(n,)`."""
    forgetting: Array
    """The share of those that is being forgotten per round, `(n,)`; 0 within capacity."""


class Fit(NamedTuple):
    """A strategy's answer for one block."""

    gaps: Array
    weights: Array
    """For the block's pairs."""
    decay: Array | None = None
    """The factor on all earlier weights."""


class Strategy(Component):
    """Turns a block's inner products into gaps and weights."""

    unweighted: ClassVar[bool] = True
    """Whether every pair keeps weight 1."""

    def init(self, dtype: jnp.dtype) -> PyTree:
        """The state before any pair."""
        return ()

    def fit(self, state: PyTree, products: Products) -> tuple[PyTree, Fit]:
        """The next state, and the block's gaps and weights."""
        raise NotImplementedError

    def unit(self, state: PyTree, remembered: Array) -> Array:
        """What the weighted sum is divided by to give a score."""
        return jnp.ones(())


class MeanEmbedding(Strategy):
    """The plain mean of past `d_i`. Its gaps are small, so it wants a payoff that rescales them."""

    def fit(self, state: PyTree, products: Products) -> tuple[PyTree, Fit]:
        gaps = safe_divide(products.sums, self.unit(state, products.remembered))
        return state, Fit(gaps, jnp.ones_like(gaps))

    def unit(self, state: PyTree, remembered: Array) -> Array:
        return remembered


class ERM(Strategy):
    """The best witness for the past: the sum of past `d_i`, scaled to norm 1/2."""

    def init(self, dtype: jnp.dtype) -> Array:
        return jnp.zeros((), dtype)

    def fit(self, state: Array, products: Products) -> tuple[Array, Fit]:
        def grow(squared_norm: Array, terms: tuple[Array, Array]) -> tuple[Array, Array]:
            # Past capacity the norm is an estimate: an exact one would need every forgotten pair's products.
            growth, forgetting = terms
            return jnp.maximum(squared_norm * (1 - forgetting) ** 2 + growth, 0), squared_norm

        state, squared_norms = jax.lax.scan(grow, state, (2 * products.sums + products.own, products.forgetting))
        gaps = safe_divide(products.sums, self.unit(squared_norms, products.remembered))
        return state, Fit(gaps, jnp.ones_like(gaps))

    def unit(self, state: Array, remembered: Array) -> Array:
        return 2 * safe_sqrt(state)


class OGA(Strategy):
    """Online gradient ascent in the ball of radius 1/2, with regret at most `2 sqrt(n)` on any stream."""

    unweighted: ClassVar[bool] = False

    def init(self, dtype: jnp.dtype) -> Ascent:
        return Ascent.start(dtype)

    def fit(self, state: Ascent, products: Products) -> tuple[Ascent, Fit]:
        rows = jnp.arange(len(products.own))

        def one_pair(carry: tuple[Ascent, Array, Array], row: tuple[Array, ...]) -> tuple[PyTree, Array]:
            ascent, weights, decay = carry
            index, past, within, own = row
            gap = decay * past + jnp.sum(weights * within)
            ascent, rate, shrink = ascent.step(gap, own, radius=0.5)
            return (ascent, shrink * jnp.where(rows == index, rate, weights), shrink * decay), gap

        start = state, jnp.zeros_like(products.own), jnp.ones((), products.own.dtype)
        (state, weights, decay), gaps = jax.lax.scan(one_pair, start, (rows, *products[:3]))
        return state, Fit(gaps, weights, decay)
