"""Numerical guards and small array helpers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

from betjax.core.component import PyTree


def float_dtype(tree: PyTree) -> jnp.dtype:
    """The precision to work in for these observations: theirs, but at least float32."""
    return jnp.result_type(jnp.float32, *jax.tree.leaves(tree))


def flatten(observation: PyTree) -> Array:
    """One observation as a float vector."""
    dtype = float_dtype(observation)
    return jnp.concatenate([jnp.ravel(jnp.asarray(leaf, dtype)) for leaf in jax.tree.leaves(observation)])


def count_columns(observation: PyTree) -> int:
    """The length of that vector."""
    return sum(np.size(leaf) for leaf in jax.tree.leaves(observation))


def flatten_rows(rows: PyTree) -> Array:
    """A block of observations as a float matrix, one row each."""
    return jax.vmap(flatten)(rows)


def stack_pairs(xs: PyTree, ys: PyTree) -> Array:
    """A block of pairs as one float array, `(n, 2, d)`."""
    return jnp.stack([flatten_rows(xs), flatten_rows(ys)], axis=1)


def count_rows(rows: PyTree) -> int:
    """The length of the leading axis."""
    return jax.tree.leaves(rows)[0].shape[0]


def take_rows(rows: PyTree, index: Any) -> PyTree:
    """Index the leading axis of every leaf."""
    return jax.tree.map(lambda leaf: leaf[index], rows)


def blank_rows(rows: PyTree, blank: Array) -> PyTree:
    """Set some rows to 0, so that a NaN in them cannot spread through a block's matrix products."""
    return jax.tree.map(lambda leaf: jnp.where(blank, jnp.zeros((), leaf.dtype), leaf.T).T, rows)


def dictionary_signs(a: Array, b: Array) -> Array:
    """Along the last axis: 1 where `a` comes first in dictionary order, -1 where `b` does, 0 for a tie. NaN is last."""
    columns = jnp.arange(a.shape[-1])
    below, above = (
        jnp.min(jnp.where((p < q) | (jnp.isnan(q) & ~jnp.isnan(p)), columns, len(columns)), axis=-1)
        for p, q in ((a, b), (b, a))
    )
    return jnp.sign(above - below)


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


def differentiated_as(exact: Callable[..., PyTree], quick: Callable[..., PyTree], *arguments: PyTree) -> PyTree:
    """`quick(*arguments)`, except under differentiation, where `exact` takes its place. They must agree in value."""
    if any(isinstance(constant, jax.core.Tracer) for constant in jax.make_jaxpr(quick)(*arguments).consts):
        return exact(*arguments)  # a custom rule cannot reach a value that a function has closed over
    leaves, structure = jax.tree.flatten(arguments)

    def derivative(primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[PyTree, PyTree]:
        moving = {index: tangent for index, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)}

        def moved(values: dict[int, Array]) -> PyTree:
            return exact(*jax.tree.unflatten(structure, (dict(enumerate(primals)) | values).values()))

        return jax.jvp(moved, ({index: primals[index] for index in moving},), (moving,))

    function = jax.custom_jvp(lambda *leaves: quick(*jax.tree.unflatten(structure, leaves)))
    function.defjvp(derivative, symbolic_zeros=True)
    return function(*leaves)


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


class KahanSum(NamedTuple):
    """A running sum that carries its rounding error. A plain float32 sum is 1% off after a million terms."""

    total: Array
    error: Array

    @classmethod
    def zero(cls, dtype: jnp.dtype, shape: tuple[int, ...] = ()) -> "KahanSum":
        """An empty sum."""
        return cls(jnp.zeros(shape, dtype), jnp.zeros(shape, dtype))

    def add(self, terms: Array) -> tuple["KahanSum", Array]:
        """The sum with a block of finite terms, along their first axis, and its value after each."""
        corrected = jnp.cumsum(terms.astype(self.total.dtype), axis=0) - self.error
        totals = self.total + corrected
        return KahanSum(totals[-1], (totals[-1] - self.total) - corrected[-1]), totals
