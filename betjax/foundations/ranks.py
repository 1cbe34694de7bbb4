"""Each column's place among recent pooled values, which removes units, heavy tails and ties."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.foundations.numerics import matmul, safe_divide

_MEAN_LOG_GAUSSIAN_GAP = -0.2886  # E log|a - b| for independent standard normals


class Ranked(NamedTuple):
    """A block of pairs in unit-free forms, each `(2, n, d)` with x first. Swapping a pair swaps its two entries."""

    rank: Array
    """The midrank among the recent values of both streams, in (-1, 1). 0 if missing."""
    normal: Array
    """The same as a normal score."""
    missing: Array
    value: Array
    """The raw value; `centre` where that is missing."""
    centre: Array
    """`(n, d)`: the mean of the middle half of earlier values."""
    unit: Array
    """`(n, d)`: a robust standard deviation of earlier values; 0 if they were all equal."""


class RankWindow(NamedTuple):
    """The last few pairs. Ranks are against these and the pair itself, so they follow drift in both streams."""

    values: Array  # (2, window, d), NaN where missing or not yet seen
    tallies: Array  # (window, 4, d): each pair's terms in the sums behind `centre` and `unit`

    @classmethod
    def empty(cls, window: int, width: int, dtype: jnp.dtype) -> "RankWindow":
        """The state before any pair."""
        return cls(jnp.full((2, window, width), jnp.nan, dtype), jnp.zeros((window, 4, width), dtype))

    def update(self, pairs: Array) -> tuple["RankWindow", Ranked]:
        """Take in `pairs`, shaped `(2, n, d)`, and rank them."""
        size, window = pairs.shape[1], len(self.tallies)
        limit = float(jnp.finfo(pairs.dtype).max) ** 0.45
        pairs = jnp.clip(jax.lax.stop_gradient(pairs), -limit, limit)
        values = jnp.concatenate([self.values, pairs], axis=1)
        age = window + np.arange(size)[:, None] - np.arange(window + size)
        recent = ((age >= 0) & (age < window)).astype(pairs.dtype)
        earlier = ((age > 0) & (age <= window)).astype(pairs.dtype)

        new, old = pairs.transpose(2, 0, 1)[..., None, None], values.transpose(2, 0, 1)[:, None, None]
        lead = jnp.sum(jnp.where(new > old, recent[:, None], jnp.where(new < old, -recent[:, None], 0)), axis=(3, 4))
        rank = safe_divide(lead.transpose(1, 2, 0), matmul(recent, (~jnp.isnan(values)).sum(0).astype(pairs.dtype)))

        missing = jnp.isnan(pairs)
        middle = (abs(rank) < 0.5) & ~missing
        step = abs(pairs[0] - values[1, window - 1 : -1])
        fresh = [jnp.where(middle, pairs, 0).sum(0), middle.sum(0), jnp.log(jnp.where(step > 0, step, 1)), step > 0]
        tallies = jnp.concatenate([self.tallies, jnp.stack(fresh, axis=1).astype(pairs.dtype)])
        total, count, log_steps, steps = (
            matmul(earlier, tallies.reshape(window + size, -1)).reshape(size, 4, -1).swapaxes(0, 1)
        )
        centre = safe_divide(total, count)
        unit = jnp.exp(safe_divide(log_steps, steps) - _MEAN_LOG_GAUSSIAN_GAP) * (steps > 0)
        ranked = Ranked(rank, 2**0.5 * jax.lax.erf_inv(rank), missing, jnp.where(missing, centre, pairs), centre, unit)
        return RankWindow(values[:, size:], tallies[size:]), ranked
