"""An expert on all columns together: Bayesian linear regression of a round's labels on its rows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import count_columns, float_dtype, matmul
from betjax.experts.base import BLOCK_SIZE, LOG_ODDS_TO_GAP, Expert
from betjax.experts.ranks import Ranked
from betjax.witnesses.base import Offer

# After each block the covariance moves this far back to the prior, which outweighs float32 rounding.
_RELAXATION = 1e-6


class _Posterior(NamedTuple):
    mean: Array  # (groups, size)
    covariance: Array  # (groups, size, size)


class Regression(Expert):
    """Logistic regression linearised at 0. Its posterior covariance also undoes the columns' correlations.

    Attributes:
        prediction_share: For the predicted log-odds, which finds a shift in any direction.
        residual_share: For each column given the others, which finds a shift of one among collinear columns.
        radius_share: For the log Mahalanobis radius, which finds wider or looser data.
        ridge: The prior's strength, in rounds for each column that varies.
        group: Wider data are cut into groups of at most this many columns, to keep the cost linear.
    """

    prediction_share: float | Array
    residual_share: float | Array
    radius_share: float | Array
    ridge: float | Array = 2.0
    group: int = 64

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return (
            Offer(1, self.prediction_share, directed=True),
            Offer(count_columns(example), self.residual_share, rescaled=True),
            Offer(1, self.radius_share, rescaled=True),
        )

    def init(self, key: Array, example: PyTree) -> _Posterior:
        width, dtype = count_columns(example), float_dtype(example)
        groups = -(-width // self.group)
        size = -(-width // groups)
        return _Posterior(jnp.zeros((groups, size), dtype), jnp.tile(jnp.eye(size, dtype=dtype), (groups, 1, 1)))

    def compare_ranked(self, state: _Posterior, block: Ranked) -> tuple[_Posterior, Array]:
        (size, rounds, width), seen = block.normal.shape, block.seen
        groups, columns = state.mean.shape
        strength = self.ridge * (3 + jnp.sum(block.unit > 0, axis=1, keepdims=True, dtype=state.mean.dtype))
        points = jnp.pad(block.normal / jnp.sqrt(strength), ((0, 0), (0, 0), (0, groups * columns - width)))
        contrasts = block.rounds.contrast(block.gaps(points))
        state, predictions, residuals, radii = jax.vmap(_update, (0, 2, 1), (0, 2, 2, 2))(
            state, points.reshape(size, rounds, groups, columns), contrasts.reshape(rounds, groups, columns)
        )

        relaxation = jnp.where((seen + rounds) % BLOCK_SIZE == 0, _RELAXATION, 0)
        state = state._replace(covariance=state.covariance + relaxation * (jnp.eye(columns) - state.covariance))
        # The covariance shrinks like this, and the gaps should keep their scale.
        growth = strength + 2 * (seen + np.arange(rounds, dtype=np.int32)[:, None]).astype(points.dtype)
        scores = (
            LOG_ODDS_TO_GAP * predictions.sum(axis=-1, keepdims=True),
            residuals.reshape(size, rounds, -1)[..., :width] * growth,
            jnp.log1p(jnp.maximum(radii.sum(axis=-1, keepdims=True), 0) * growth),
        )
        return state, block.gaps(jnp.concatenate(scores, axis=-1))


def _update(posterior: _Posterior, points: Array, contrasts: Array) -> tuple[_Posterior, Array, Array, Array]:
    """Recursive least squares for a whole block: the new posterior; each row's prediction, residuals and radius²."""
    rounds = len(contrasts)
    weighted, reach = matmul(points, posterior.covariance), matmul(contrasts, posterior.covariance)
    covariance = matmul(reach, contrasts.T) + jnp.eye(rounds, dtype=reach.dtype)
    errors = 2 - matmul(contrasts, posterior.mean)
    conditioned = _eliminate(jnp.concatenate([covariance, errors[:, None], reach], axis=1))
    deviations = jnp.sqrt(jnp.diag(conditioned))
    surprises, gains = conditioned[:, rounds] / deviations, conditioned[:, rounds + 1 :] / deviations[:, None]
    overlaps = jnp.tril(matmul(points, gains.T), -1)
    return (
        _Posterior(posterior.mean + matmul(surprises, gains), posterior.covariance - matmul(gains.T, gains)),
        matmul(points, posterior.mean) + matmul(overlaps, surprises),
        weighted - matmul(overlaps, gains),
        jnp.sum(weighted * points, axis=-1) - jnp.sum(overlaps**2, axis=-1),
    )


def _eliminate(rows: Array) -> Array:
    """Gaussian elimination below a symmetric left block, which conditions each round on the earlier ones.

    LAPACK would do the same, but its threads stall for milliseconds a call on a busy machine.
    """

    # The pivot row is carried, not sliced out where it is used, or the subtraction would not be vectorised.
    def pivot(carry: tuple[Array, Array], index: Array) -> tuple[tuple[Array, Array], Array]:
        rows, row = carry
        rows -= (row[: len(rows)] / row[index])[:, None] * row
        return (rows, rows.at[index + 1].get(mode="clip")), row

    return jax.lax.scan(pivot, (rows, rows[0]), jnp.arange(len(rows)))[1]
