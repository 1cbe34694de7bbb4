"""An expert on all columns together: Bayesian linear regression of a pair's order on its difference."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.numerics import matmul
from betjax.experts.base import BLOCK_SIZE, LOG_ODDS_TO_GAP, Expert, Offer
from betjax.experts.ranks import Ranked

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
        ridge: The prior's strength, in pairs for each column that varies.
        group: Wider data are cut into groups of at most this many columns, to keep the cost linear.
    """

    prediction_share: float | Array
    residual_share: float | Array
    radius_share: float | Array
    ridge: float | Array = 2.0
    group: int = 64

    def offers(self, width: int) -> tuple[Offer, ...]:
        return (
            Offer(1, self.prediction_share, directed=True),
            Offer(width, self.residual_share, rescaled=True),
            Offer(1, self.radius_share, rescaled=True),
        )

    def init(self, width: int, dtype: jnp.dtype) -> _Posterior:
        groups = -(-width // self.group)
        size = -(-width // groups)
        return _Posterior(jnp.zeros((groups, size), dtype), jnp.tile(jnp.eye(size, dtype=dtype), (groups, 1, 1)))

    def gaps(self, state: _Posterior, block: Ranked, seen: Array) -> tuple[_Posterior, tuple[Array, ...]]:
        _, pairs, width = block.normal.shape
        groups, size = state.mean.shape
        strength = self.ridge * (3 + jnp.sum(block.unit > 0, axis=1, keepdims=True, dtype=state.mean.dtype))
        update = jax.vmap(_update, (0, 2, None))
        points = jnp.pad(block.normal / jnp.sqrt(strength), ((0, 0), (0, 0), (0, groups * size - width)))
        state, predictions, residuals, radii = update(state, points.reshape(2, pairs, groups, size), block.sign)

        relaxation = jnp.where((seen + pairs) % BLOCK_SIZE == 0, _RELAXATION, 0)
        state = state._replace(covariance=state.covariance + relaxation * (jnp.eye(size) - state.covariance))
        # The covariance shrinks like this, and the gaps should keep their scale.
        growth = strength + 2 * (seen + np.arange(pairs, dtype=np.int32)[:, None]).astype(points.dtype)
        radius = jnp.subtract(*jnp.log1p(jnp.maximum(radii.sum(axis=0), 0)[..., None] * growth))
        residuals = residuals.swapaxes(0, 1).reshape(pairs, -1)[:, :width] * growth
        return state, (LOG_ODDS_TO_GAP * predictions.sum(axis=0)[:, None], residuals, radius)


def _update(posterior: _Posterior, points: Array, signs: Array) -> tuple[_Posterior, Array, Array, Array]:
    """Recursive least squares for a whole block: the new posterior, predictions, residuals and squared radii."""
    differences, pairs = points[0] - points[1], points.shape[1]
    weighted = matmul(points, posterior.covariance)
    reach = weighted[0] - weighted[1]
    known = matmul(differences, posterior.mean)
    covariance = matmul(reach, differences.T) + jnp.eye(pairs, dtype=reach.dtype)
    conditioned = _eliminate(jnp.concatenate([covariance, (2 * signs - known)[:, None], reach], axis=1))
    deviations, residuals = jnp.sqrt(jnp.diag(conditioned)), conditioned[:, pairs + 1 :]
    surprises, gains = conditioned[:, pairs] / deviations, residuals / deviations[:, None]
    overlaps = jnp.tril(matmul(points, gains.T), -1)
    return (
        _Posterior(posterior.mean + matmul(surprises, gains), posterior.covariance - matmul(gains.T, gains)),
        known + matmul(overlaps[0] - overlaps[1], surprises),
        residuals,
        jnp.sum(weighted * points, axis=-1) - jnp.sum(overlaps**2, axis=-1),
    )


def _eliminate(rows: Array) -> Array:
    """Gaussian elimination below a symmetric left block, which conditions each pair on the earlier ones.

    LAPACK would do the same, but its threads stall for milliseconds a call on a busy machine.
    """

    # The pivot row is carried, not sliced out where it is used, or the subtraction would not be vectorised.
    def pivot(carry: tuple[Array, Array], index: Array) -> tuple[tuple[Array, Array], Array]:
        rows, row = carry
        rows -= (row[: len(rows)] / row[index])[:, None] * row
        return (rows, rows.at[index + 1].get(mode="clip")), row

    return jax.lax.scan(pivot, (rows, rows[0]), jnp.arange(len(rows)))[1]
