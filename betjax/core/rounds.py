"""Rounds: a few rows whose labels the null makes exchangeable. A pair is a round of two.

A game on one stream has rounds of one row, whose gaps are its scores.

The core's arrays name these axes:

    size     the rows of a round, absent ones included
    others   size - 1: the pairs that the lone row makes with each row of the larger sample
    n        the rounds of a block
    k        a witness's scores
    d        the columns of a flattened observation
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import count_rows, dictionary_signs, flatten_rows, take_rows

LARGEST_RATIO = 32
"""The most rows of the larger sample in a round. With m of them, evidence grows `2m / (m + 1)` times as fast."""


class Rounds(NamedTuple):
    """A block of rounds, each with one row of the smaller sample and one or more of the larger."""

    xs: PyTree
    """`(n, ...)`: each round's first x."""
    ys: PyTree = None
    """`(n, ...)`: its first y. These two are its leading pair. None if there is only one stream."""
    extras: PyTree = None
    """`(n, size - 2, ...)`: its further rows, all from one sample. None if every round is a pair."""
    sides: Array | None = None
    """`(n, size - 2)`: 1 if such a row is an x, -1 if it is a y, 0 if it is absent. Absent rows come last."""
    shared: PyTree = None
    """What an ensemble has worked out once for all its members."""

    @classmethod
    def of(cls, xs: PyTree, ys: PyTree = None) -> "Rounds":
        """Deal two streams into rounds. If one is m times as long, each round takes m consecutive rows of it."""
        xs, ys = (jnp.asarray(rows) if isinstance(rows, list) else rows for rows in (xs, ys))
        x_rows, y_rows = _checked_lengths(xs, xs if ys is None else ys)
        if x_rows == y_rows:
            return cls(xs, ys)
        count, side = min(x_rows, y_rows), 1 if x_rows > y_rows else -1
        grouped = jax.tree.map(lambda leaf: leaf.reshape(count, -1, *leaf.shape[1:]), xs if side > 0 else ys)
        first, extras = (jax.tree.map(lambda leaf, at=at: leaf[:, at], grouped) for at in (0, slice(1, None)))
        sides = jnp.full((count, max(x_rows, y_rows) // count - 1), side, jnp.int8)
        return cls(*((first, ys) if side > 0 else (xs, first)), extras, sides)

    @classmethod
    def unstacked(cls, rows: PyTree, sides: PyTree) -> "Rounds":
        """The inverse of `stacked`."""
        if count_rows(rows) == 1:
            return cls(take_rows(rows, 0))
        xs, ys = (jax.tree.map(lambda leaf, at=at: leaf[at], rows) for at in (0, 1))
        if count_rows(rows) == 2:
            return cls(xs, ys)
        return cls(xs, ys, jax.tree.map(lambda leaf: leaf[2:].swapaxes(0, 1), rows), sides)

    @property
    def size(self) -> int:
        """The room for rows in each round."""
        return len(self.leading) + (0 if self.sides is None else self.sides.shape[1])

    @property
    def leading(self) -> tuple[PyTree, ...]:
        """The first row from each stream."""
        return (self.xs,) if self.ys is None else (self.xs, self.ys)

    @property
    def present(self) -> Array | np.ndarray:
        """`(size, n)`: which rows are there."""
        leading = np.ones((len(self.leading), count_rows(self.xs)), bool)
        return leading if self.sides is None else jnp.concatenate([leading, self.sides.T != 0])

    @property
    def example(self) -> PyTree:
        """An observation of zeros, from which nothing can be learned about the first round."""
        return jax.tree.map(lambda *rows: jnp.zeros(rows[0].shape[1:], jnp.result_type(*rows)), *self.leading)

    def stacked(self) -> PyTree:
        """All the rows, `(size, n, ...)`."""
        pairs = jax.tree.map(lambda *rows: jnp.stack(rows), *self.leading)
        if self.sides is None:
            return pairs
        return jax.tree.map(lambda pair, extras: jnp.concatenate([pair, extras.swapaxes(0, 1)]), pairs, self.extras)

    def flat(self) -> Array:
        """All the rows as floats, `(size, n, d)`."""
        return jax.vmap(flatten_rows)(self.stacked())

    def gaps(self, scores: Array) -> Array:
        """From `(size, n, k)` scores, x's less y's for the lone row and each other: `(others, n, k)`. 0 if absent."""
        chex.assert_shape(scores, (self.size, count_rows(self.xs), None))
        if self.size == 1:
            return scores
        x, y, extras = scores[0], scores[1], scores[2:]
        if self.sides is None:
            return (x - y)[None]
        sides = self.sides.T[..., None]
        return jnp.concatenate([(x - y)[None], jnp.where(sides > 0, extras - y, jnp.where(sides < 0, x - extras, 0))])

    def contrast(self, gaps: Array) -> Array:
        """`(n, k)`: twice the slope at 0 of the labels' log-likelihood in a score's weight. For a pair, its gap."""
        return gaps[0] if self.sides is None else 2 * gaps.sum(axis=0) / self._counts(gaps)

    def information(self, gaps: Array) -> Array:
        """`(n, k)`: four times its curvature, the variance of the round's scores. For a pair, the squared gap."""
        if self.sides is None:
            return gaps[0] ** 2
        return 4 * jnp.sum(gaps**2, axis=0) / self._counts(gaps) - self.contrast(gaps) ** 2

    def mean_square(self, gaps: Array) -> Array:
        """`(n, k)`: the mean squared difference between two of the round's scores, whichever row is the lone one."""
        counts = self._counts(gaps)
        return self.information(gaps) * (counts / (2 * counts - 2))

    def _counts(self, like: Array) -> Array | np.ndarray:
        return self.present.sum(axis=0).astype(like.dtype)[:, None]


class Blinding(NamedTuple):
    """Puts each round's rows in dictionary order, which says nothing of their labels.

    Scores worked out in that order do not depend on the labels, down to the last bit. Otherwise fused rounding can
    leave a residue that favours one position, and rescaling can blow that up into an unfair bet.
    """

    places: Array
    """`(size, n)`: where each row goes. Equal rows share the first of their places, and so get one score."""

    @classmethod
    def of(cls, rows: Array, present: Array | np.ndarray) -> "Blinding":
        """For `(size, n, d)` rows."""
        if len(rows) == 2:
            signs = dictionary_signs(rows[0], rows[1])
            return cls(jnp.stack([signs < 0, signs > 0]).astype(jnp.int32))
        earlier = (dictionary_signs(rows[:, None], rows[None]) > 0) & present[:, None]
        return cls(jnp.where(present, earlier.sum(axis=0, dtype=jnp.int32), len(rows)))

    def hide(self, rows: Array) -> Array:
        """`(size, n, ...)` rows in dictionary order. The last stands in for any that are absent."""
        if len(rows) == 2:
            return _pick(rows, self.places)
        positions = np.arange(len(rows), dtype=np.int32)[:, None, None]
        return _pick(rows, jnp.argmax(jnp.where(self.places <= positions, self.places, -1), axis=1))

    def reveal(self, values: Array) -> Array:
        """`(size, n, ...)` values of the hidden rows, back in the round's own order."""
        return _pick(values, jnp.minimum(self.places, len(values) - 1))

    def gaps(self, scores: Array, rounds: Rounds) -> Array:
        """The gaps `(others, n, k)` that the hidden rows' scores give. A pair's needs only a sign."""
        if rounds.size == 2:
            return (self.places[1] - self.places[0]).astype(scores.dtype)[:, None] * (scores[:1] - scores[1:])
        return rounds.gaps(self.reveal(scores))


def _pick(values: Array, index: Array) -> Array:
    """For each round, the rows that `index` names. A choice between two fuses with its neighbours; a gather cannot."""
    if len(values) == 2:
        return jnp.where(index.reshape(index.shape + (1,) * (values.ndim - 2)) > 0, values[1], values[0])
    return values.at[index, np.arange(values.shape[1], dtype=np.int32)].get(mode="promise_in_bounds")


def _checked_lengths(xs: PyTree, ys: PyTree) -> tuple[int, int]:
    shapes = [jax.tree.map(jnp.shape, rows) for rows in (xs, ys)]
    lengths = [{jnp.shape(leaf)[:1] for leaf in jax.tree.leaves(rows)} for rows in (xs, ys)]
    for shape, length in zip(shapes, lengths, strict=True):
        if len(length) != 1 or length & {(), (0,)}:
            raise ValueError(f"each stream needs one leading axis of at least one row, but has shape {shape}")
    fewer, more = sorted(count_rows(rows) for rows in (xs, ys))
    x_row, y_row = (jax.tree.map(lambda leaf: jnp.shape(leaf)[1:], rows) for rows in (xs, ys))
    if x_row != y_row or more % fewer or more > LARGEST_RATIO * fewer:
        raise ValueError(
            f"xs and ys must have the same shapes, or one up to {LARGEST_RATIO} rows for each row of the other, "
            f"not {shapes[0]} and {shapes[1]}"
        )
    return count_rows(xs), count_rows(ys)
