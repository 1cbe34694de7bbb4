"""Putting a stream's columns on one scale, so that a network need not know their units."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree

_NORMAL_QUARTILE = 0.6745
_LINEAR_RANGE = 2.0
_LARGEST = 1e6
_MEMORY = 256


class Scaler(NamedTuple):
    """Each column's centre and spread, averaged over small samples. Every field is shaped like an observation.

    A sample gives its median and its median non-zero deviation, which outliers and ties do not upset.
    """

    centre: PyTree
    log_spread: PyTree
    samples: PyTree
    """How many samples have varied in this column. The count is capped, so that the averages follow a drift."""

    @classmethod
    def empty(cls, example: PyTree, dtype: jnp.dtype) -> "Scaler":
        """The state before any data, which maps everything to 0."""
        zeros = jax.tree.map(lambda leaf: jnp.zeros(jnp.shape(leaf), dtype), example)
        return cls(zeros, zeros, zeros)

    def update(self, rows: PyTree) -> "Scaler":
        """Take in a sample of a few dozen rows. The cost is quadratic in their number."""
        leaves = jax.tree.map(_update, rows, *self)
        return jax.tree.transpose(jax.tree.structure(rows), jax.tree.structure(Scaler(0, 0, 0)), leaves)

    def transform(self, point: PyTree) -> PyTree:
        """About a z-score for ordinary values, and about its logarithm for extreme ones."""
        return jax.tree.map(_transform, point, *self)


def _update(rows: Array, centre: Array, log_spread: Array, samples: Array) -> Scaler:
    rows = rows.astype(centre.dtype)
    median = _lower_median(rows, jnp.ones(rows.shape, bool))
    deviations = abs(rows - median)
    varies = (deviations > 0).any(axis=0)
    spread = jnp.where(varies, _lower_median(deviations, deviations > 0), 1) / _NORMAL_QUARTILE
    samples = jnp.minimum(samples + varies, _MEMORY)
    rate = varies / jnp.maximum(samples, 1)
    return Scaler(centre + rate * (median - centre), log_spread + rate * (jnp.log(spread) - log_spread), samples)


def _transform(values: Array, centre: Array, log_spread: Array, samples: Array) -> Array:
    scores = jnp.clip((values - centre) * jnp.exp(-log_spread), -_LARGEST, _LARGEST) * (samples > 0)
    # The arcsinh, written out with one logarithm.
    size = abs(scores) / _LINEAR_RANGE
    return jnp.where(scores < 0, -_LINEAR_RANGE, _LINEAR_RANGE) * jnp.log(size + jnp.sqrt(size**2 + 1))


def _lower_median(values: Array, counted: Array) -> Array:
    """Along the first axis, over the counted values. Counting beats sorting here."""
    at_most = jnp.sum(counted[:, None] & (values[:, None] <= values), axis=0, dtype=jnp.int32)
    return jnp.min(values, axis=0, where=counted & (2 * at_most >= counted.sum(axis=0)), initial=jnp.inf)
