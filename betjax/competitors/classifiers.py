"""Classifiers for the batch accuracy test: each takes `(key, xs, ys)` and gives a score that is positive for x."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.numerics import matmul, safe_divide
from betjax.witnesses.bandwidth import median_distance
from betjax.witnesses.kernels import Gaussian

Score = Callable[[Array], Array]
Classifier = Callable[[Array, Array, Array], Score]

_LANDMARKS = 128
_BANDWIDTHS = np.array([1, 0.3, 0.1])
_PENALTIES = np.geomspace(1e-3, 1e2, 11)


def linear_discriminant(key: Array, xs: Array, ys: Array) -> Score:
    """Fisher's discriminant, which Kim et al. study, shrunk as far as leave-one-out error advises."""
    points, standardise = _standardised(xs, ys)
    score, _ = _ridge(lambda point: point, points)
    return lambda point: score(standardise(point))


def least_squares(key: Array, xs: Array, ys: Array) -> Score:
    """The best by leave-one-out error of five ridge classifiers: on columns, their squares, or Gaussian kernels."""
    points, standardise = _standardised(xs, ys)
    landmarks = jax.random.choice(key, points, (min(len(points), _LANDMARKS),), replace=False)
    median = median_distance(landmarks[:64])

    def bumps(share: float) -> Score:
        return lambda point: Gaussian(share * median).gram(point[None], landmarks)[0]

    fits = [
        _ridge(features, points) for features in (lambda point: point, jnp.square, *map(bumps, _BANDWIDTHS.tolist()))
    ]
    best = jnp.nanargmin(jnp.stack([error for _, error in fits]))
    return lambda point: jnp.stack([score(standardise(point)) for score, _ in fits])[best]


def _standardised(xs: Array, ys: Array) -> tuple[Array, Score]:
    """The pooled points, x first, in units of each column's spread; and the map that puts them so."""
    points = jnp.concatenate([xs, ys])
    centre, spread = points.mean(axis=0), points.std(axis=0)

    def standardise(point: Array) -> Array:
        return safe_divide(point - centre, spread)

    return standardise(points), standardise


def _ridge(features: Score, points: Array) -> tuple[Score, Array]:
    """Regress 1 on the first half of the points and -1 on the second. Give the score and its leave-one-out error."""
    design = jax.vmap(features)(points)
    centre = design.mean(axis=0)
    design -= centre
    energies, axes = jnp.linalg.eigh(matmul(design.T, design))
    penalties = jnp.asarray(_PENALTIES, points.dtype)[:, None] * energies.mean()
    inverses, turned = safe_divide(1, jnp.maximum(energies, 0) + penalties), matmul(design, axes)
    targets = jnp.repeat(jnp.array([1, -1], points.dtype), len(points) // 2)
    fits = inverses * matmul(targets, turned)
    leverages = 1 / len(points) + matmul(inverses, turned.T**2)
    errors = jnp.mean(((targets - matmul(fits, turned.T)) / (1 - leverages)) ** 2, axis=1)
    weights = matmul(axes, fits[errors.argmin()])
    return lambda point: matmul(features(point) - centre, weights), errors.min()
