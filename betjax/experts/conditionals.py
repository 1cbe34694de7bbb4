"""An expert on each column given the others, which sees rows whose values do not belong together."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.compiler import stored
from betjax.core.component import PyTree
from betjax.core.numerics import count_columns, float_dtype, matmul
from betjax.experts.base import BLOCK_SIZE, LOG_ODDS_TO_GAP, Expert, at_block_end, summed
from betjax.experts.ranks import Ranked, compressed
from betjax.witnesses.base import Offer

_KEPT = 1 - 1 / 64  # of the products, after each block: they follow a drift, and float32 keeps up
_SIZES_KEPT = 0.8
_SETTLING = 4  # blocks; the residuals shrink as the model learns, so until then their sizes are forgotten sooner
_LARGEST = 4  # of a residual or a prediction
_LEAST_VARIANCE = 1e-4
_LEAST_SQUARE = 0.002
_MEAN_LOG_SQUARE = -1.16  # E log(z² + _LEAST_SQUARE) for a standard normal
_PRIOR_RESIDUALS = 2
_IS_LEAD = np.array([[True], [False], [False]])


class _State(NamedTuple):
    products: Array  # (groups, columns, columns), summed over rows. A constant last column makes the residuals' mean 0.
    precision: Array  # the same shape, as of the last whole block
    sums: Array  # (3, d): the leads of x's values over y's; the residuals' log squares; how many of those there were


class Conditionals(Expert):
    """A Gaussian model of both samples pooled. With precision P, column j's residual is `(P z)_j / sqrt(P_jj)`.

    Attributes:
        mean_share: For the direction in which the means have differed, which finds a shift spread over many columns.
        prediction_share: For Fisher's discriminant, which is better if the columns are collinear and the shift is not.
        residual_share: For each residual, which finds a shift of one among collinear columns.
        size_share: For each residual's size, which finds a looser relation, as after a broken join.
        surprise_share: For residuals far beyond their usual size, which finds a few spoiled rows.
        radius_share: For the log Mahalanobis radius, which finds wider or looser data.
        overall_share: For the sum of the sizes, which does so with less regard for any one column.
        doubt: The strength of a prior that no mean has moved, in rounds for each column that varies.
        ridge: The strength, in rows, of a prior that the columns are independent.
        raw: The weight of the values in a mean with their normal scores. Ranks alone hide how far out a value lies,
            and values alone bend relations that ranks keep straight.
        gains: Multiply the sizes and the surprises.
        bend: The square of a residual at which its size turns from quadratic to logarithmic.
        far: The square at which it becomes a surprise.
        busy: Sizes and surprises draw their shares only where some residuals are large. See `Offer`.
        group: Wider data are cut into groups of this many columns, to keep the cost linear.
    """

    mean_share: float | Array
    prediction_share: float | Array
    residual_share: float | Array
    size_share: float | Array
    surprise_share: float | Array
    radius_share: float | Array
    overall_share: float | Array
    doubt: float | Array = 5.0
    ridge: float | Array = 0.2
    raw: float | Array = 0.5
    gains: tuple[float | Array, float | Array] = (2.6, 2.6)
    bend: float | Array = 3.0
    far: float | Array = 9.0
    busy: tuple[float | Array, float | Array] = (5.0, 5.0)
    group: int = 64

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        width = count_columns(example)
        return (
            Offer(1, self.mean_share, directed=True),
            Offer(1, self.prediction_share, directed=True),
            Offer(width, self.residual_share),
            Offer(width, self.size_share, busy=self.busy[0]),
            Offer(width, self.surprise_share, busy=self.busy[1]),
            Offer(1, self.radius_share, rescaled=True),
            Offer(1, self.overall_share, rescaled=True),
        )

    def init(self, key: Array, example: PyTree) -> _State:
        width, dtype = count_columns(example), float_dtype(example)
        groups, columns = -(-width // self.group), min(width, self.group) + 1
        identity = jnp.tile(jnp.eye(columns, dtype=dtype), (groups, 1, 1))
        return _State(jnp.zeros_like(identity), identity, jnp.zeros((3, width), dtype))

    def compare_ranked(self, state: _State, block: Ranked) -> tuple[_State, Array]:
        values = stored(block.normal + self.raw * (compressed(block.standard) - block.normal))
        products, weighted, residuals = _explained(state.precision, values, block)
        sums, (leads, logs, counts) = _running(state.sums, values, residuals, block)

        varying = jnp.maximum(jnp.sum(block.unit > 0, axis=1, keepdims=True, dtype=values.dtype), 1)
        shift = LOG_ODDS_TO_GAP * leads / (block.earlier.astype(values.dtype)[:, None] + self.doubt * varying)
        # Against their geometric mean, which the spoiled ones hardly move.
        squares = stored(residuals**2 * stored(jnp.exp(-logs / (counts + _PRIOR_RESIDUALS))))
        sizes = stored(self.gains[0] * jnp.log1p(squares / self.bend))
        surprises = stored(self.gains[1] * jnp.log1p((squares / self.far) ** 2))
        mean, fisher, radius, overall = summed(jnp.stack([shift * values, shift * weighted, values * weighted, sizes]))
        scores = mean, fisher, residuals.clip(-_LARGEST, _LARGEST), sizes, surprises, jnp.log1p(radius.clip(0)), overall

        state = _State(state.products + products, state.precision, sums)
        state = at_block_end(block, self._refitted(state, varying[-1], block.seen), state)
        return state, block.gaps(jnp.concatenate(scores, axis=-1))

    def _refitted(self, state: _State, varying: Array, seen: Array) -> _State:
        rows, identity = state.products[:, -1:, -1:], np.eye(state.products.shape[1], dtype=varying.dtype)
        moments = state.products / rows
        # While the rows are few for the columns, a fit would mistake noise for tight relations.
        noise = self.ridge * (1 + jnp.minimum(varying, self.group) ** 2 / rows) / rows
        precision = jax.vmap(_inverse)(moments + identity * (noise + _LEAST_VARIANCE * jnp.maximum(moments, 1)))
        kept = _SIZES_KEPT * jnp.minimum((seen // BLOCK_SIZE).astype(varying.dtype) / _SETTLING, 1)
        return _State(_KEPT * state.products, precision, state.sums * jnp.where(_IS_LEAD, 1, kept))


def _explained(precision: Array, values: Array, block: Ranked) -> tuple[Array, Array, Array]:
    """The block's sum of products; and for each value, `(P z)_j` and its residual."""
    (groups, columns, _), (size, rounds, width) = precision.shape, values.shape

    def grouped(rows: Array, constant: int) -> Array:
        rows = jnp.pad(rows.reshape(-1, width), ((0, 0), (0, groups * (columns - 1) - width)))
        rows = rows.reshape(len(rows), groups, -1).swapaxes(0, 1)
        return jnp.pad(rows, ((0, 0), (0, 0), (0, 1)), constant_values=constant) * block.present.reshape(-1, 1)

    def ungrouped(rows: Array) -> Array:
        return rows[..., :-1].swapaxes(0, 1).reshape(size, rounds, -1)[..., :width]

    points, diagonal = grouped(values, 1), jnp.sum(precision * np.eye(columns, dtype=bool), axis=1, keepdims=True)
    # A missing value takes its prediction, or it would look like a spoiled one.
    predictions = (points - matmul(points, precision) / diagonal).clip(-_LARGEST, _LARGEST)
    points = jnp.where(grouped(block.missing, 0), predictions, points)
    weighted = matmul(points, precision)
    residuals = stored(~block.missing * ungrouped(weighted * jax.lax.rsqrt(diagonal)))
    return matmul(points.mT, points), ungrouped(weighted), residuals


def _running(sums: Array, values: Array, residuals: Array, block: Ranked) -> tuple[Array, Array]:
    """The sums after the block, and at each round. The leads stop short of it, since they know its labels."""
    contrasts, moved = block.rounds.contrast(block.gaps(values)), (residuals != 0).astype(sums.dtype)
    log_squares = stored(moved * (jnp.log(residuals**2 + _LEAST_SQUARE) - _MEAN_LOG_SQUARE))
    so_far = np.stack([np.tri(len(contrasts), k=lag, dtype=sums.dtype) for lag in (-1, 0, 0)])
    running = sums[:, None] + matmul(so_far, jnp.stack([contrasts, sum(log_squares), sum(moved)]))
    return running[:, -1] + _IS_LEAD * contrasts[-1], running


def _inverse(matrix: Array) -> Array:
    """Of a positive definite matrix, by the sweep operator. LAPACK's threads stall on a busy machine."""
    places = np.arange(len(matrix), dtype=np.int32)

    def sweep(index: Array, matrix: Array) -> Array:
        # As a plain outer product it leaves the pivot 2 too high, which no later sweep minds.
        edge = matrix[index] - (places == index)
        return matrix - stored(edge)[:, None] * stored(edge / matrix[index, index])

    return 2 * np.eye(len(matrix), dtype=matrix.dtype) - jax.lax.fori_loop(0, len(matrix), sweep, matrix)
