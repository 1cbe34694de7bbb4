"""Numerical guards and small array helpers, shared by all layers."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from betjax.core.component import PyTree


def float_dtype(tree: PyTree) -> jnp.dtype:
    """The precision to work in for these observations: theirs, but at least float32."""
    return jnp.result_type(jnp.float32, *jax.tree.leaves(tree))


def flatten(observation: PyTree) -> Array:
    """One observation as a float vector."""
    dtype = float_dtype(observation)
    return jnp.concatenate([jnp.ravel(jnp.asarray(leaf, dtype)) for leaf in jax.tree.leaves(observation)])


def flatten_rows(rows: PyTree) -> Array:
    """A block of observations as a float matrix, one row each."""
    return jax.vmap(flatten)(rows)


def count_rows(rows: PyTree) -> int:
    """The length of the leading axis."""
    return jax.tree.leaves(rows)[0].shape[0]


def take_rows(rows: PyTree, index: ArrayLike | slice | None) -> PyTree:
    """Index the leading axis of every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], rows)


def blank_rows(rows: PyTree, blank: Array) -> PyTree:
    """Set some rows to 0, so that a NaN in them cannot spread through a block's matrix products."""
    return jax.tree.map(lambda leaf: jnp.where(blank, jnp.zeros((), leaf.dtype), leaf.T).T, rows)


def in_order(xs: PyTree, ys: PyTree) -> tuple[PyTree, PyTree, Array]:
    """Each pair in dictionary order, and a sign: 1 if x came first, -1 if y did, 0 for a tie. NaN comes last.

    A gap worked out on the ordered pair and then signed is odd exactly. Otherwise fused rounding can leave a
    residue that favours one order, and rescaling can blow that up into an unfair bet.
    """
    x, y = flatten_rows(xs), flatten_rows(ys)
    columns = jnp.arange(x.shape[1])
    below, above = (
        jnp.min(jnp.where((a < b) | (jnp.isnan(b) & ~jnp.isnan(a)), columns, len(columns)), axis=1)
        for a, b in ((x, y), (y, x))
    )
    signs = jnp.sign(above - below).astype(x.dtype)
    first, second = jax.tree.map(lambda kept, swapped: jnp.where(signs > 0, kept.T, swapped.T).T, (xs, ys), (ys, xs))
    return first, second, signs


def cast_like(tree: PyTree, model: PyTree) -> PyTree:
    """Give a new state the old one's dtypes, which 64-bit settings would otherwise widen."""

    def cast(leaf: Array, old: Array) -> Array:
        dtype = jnp.asarray(old).dtype
        return leaf if jnp.issubdtype(dtype, jax.dtypes.prng_key) else jnp.asarray(leaf, dtype)

    return jax.tree.map(cast, tree, model)


@jax.custom_batching.custom_vmap
def throughout_batch(condition: Array) -> Array:
    """The condition, or under `vmap` whether it holds in every member. A `cond` on it then still runs one branch."""
    return condition


@throughout_batch.def_vmap
def _all_members(size: int, batched: list[bool], conditions: Array) -> tuple[Array, bool]:
    return throughout_batch(conditions.all()), False


def matmul(a: ArrayLike, b: ArrayLike) -> Array:
    """A product at full precision; GPUs otherwise round float32 inputs to ten bits."""
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def safe_divide(numerator: ArrayLike, denominator: ArrayLike) -> Array:
    """The quotient, or 0 where the denominator is 0, with finite gradients."""
    zero = denominator == 0
    return jnp.where(zero, 0, numerator / jnp.where(zero, 1, denominator))


def safe_sqrt(value: ArrayLike) -> Array:
    """The square root, or 0 where rounding left the value at or below 0, with finite gradients."""
    empty = jnp.less_equal(value, 0)
    return jnp.where(empty, 0, jnp.sqrt(jnp.where(empty, 1, value)))


def log_mean_exp(values: Array, weights: Array, axis: int = -1) -> Array:
    """`log` of the weighted mean of `exp(values)`; exactly 0 when all values are."""
    weights = jnp.broadcast_to(weights, values.shape)
    peak = jax.lax.stop_gradient(jnp.max(values, axis, keepdims=True, where=weights > 0, initial=-jnp.inf))
    total = jnp.sum(weights * jnp.exp(jnp.minimum(values - peak, 1)), axis)
    return jnp.squeeze(peak, axis) + jnp.log(total / jnp.sum(weights, axis))


class KahanSum(NamedTuple):
    """A running sum that carries its rounding error. A plain float32 sum is 1% off after a million terms."""

    total: Array
    error: Array

    @classmethod
    def zero(cls, dtype: jnp.dtype, shape: tuple[int, ...] = ()) -> "KahanSum":
        """An empty sum."""
        return cls(jnp.zeros(shape, dtype), jnp.zeros(shape, dtype))

    def add(self, term: Array) -> "KahanSum":
        """The sum with one more finite term."""
        corrected = term - self.error
        total = self.total + corrected
        return KahanSum(total, (total - self.total) - corrected)
