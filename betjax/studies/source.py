"""The source protocol: a stream of simulated pairs that can be read from any point."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.compiler import stored
from betjax.core.component import Component, PyTree, static

Draw = Callable[[Array, int], PyTree]
"""What `simulate` takes as a source: `(key, n) -> (xs, ys)`, or the observations of a test of one stream."""

_PAGE = 64


class Source(Component):
    """A stream drawn in pages, each from its own key, so that a study draws only the pairs it reads.

    Write `draw`. Add `log_ratio(point)`, the log of x's density over y's, if the oracle should know it.
    """

    def draw(self, key: Array, times: Array) -> tuple[PyTree, PyTree]:
        """One page `(xs, ys)`, with a row for each of the consecutive `times`, which count from 0."""
        raise NotImplementedError

    def __call__(self, key: Array, n: int) -> tuple[PyTree, PyTree]:
        """The first `n` pairs. A longer stream from the same key starts with the same ones."""
        return _first_block(self, key, n)

    def block(self, key: Array, index: int | Array, size: int) -> tuple[PyTree, PyTree]:
        """The pairs from `index * size` up to `(index + 1) * size`."""
        first, offset = divmod(index * size, _PAGE)
        widest_offset = 0 if isinstance(index, int) and not offset else _PAGE - math.gcd(size, _PAGE)

        def page(number: Array) -> tuple[PyTree, PyTree]:
            times = number * _PAGE + jnp.arange(_PAGE, dtype=jnp.int32)
            return checked_rows(self.draw(jax.random.fold_in(key, number), times), _PAGE)

        def cut(pages: Array) -> Array:
            rows = stored(jax.lax.collapse(pages, 0, 2))
            return jax.lax.dynamic_slice_in_dim(rows, offset if widest_offset else 0, size)

        numbers = first + jnp.arange(math.ceil((widest_offset + size) / _PAGE), dtype=jnp.int32)
        return jax.tree.map(cut, jax.lax.map(page, numbers))


_first_block = jax.jit(lambda source, key, n: source.block(key, 0, n), static_argnums=2)


class IID(Source):
    """A function `(key, n) -> (xs, ys)` whose rows are independent and alike, so that it can be drawn in pages."""

    function: Draw = static()

    def draw(self, key: Array, times: Array) -> tuple[PyTree, PyTree]:
        return self.function(key, len(times))


def checked_rows(drawn: PyTree, rows: int) -> PyTree:
    """What a source gave, as arrays. Too few rows must be an error: a slice past the end would repeat some."""
    drawn = jax.tree.map(jnp.asarray, drawn)
    if isinstance(drawn, Array) and drawn.shape[:2] == (2, rows):  # xs and ys, stacked
        drawn = tuple(drawn)
    if any(leaf.shape[:1] != (rows,) for leaf in jax.tree.leaves(drawn)):
        raise ValueError(f"the source must give arrays with {rows} rows, but gave {jax.tree.map(jnp.shape, drawn)}")
    return drawn
