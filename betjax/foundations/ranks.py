"""Each column's place among recent pooled values, which removes units, heavy tails and ties."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.foundations.numerics import matmul, safe_divide

_MEAN_LOG_GAUSSIAN_STEP = -0.2886  # E log|a - b| for independent standard normals
_PRIOR_ORDINARY_VALUES = 32


class Ranked(NamedTuple):
    """A block of pairs in unit-free forms, each `(2, n, d)` with x first. Swapping a pair swaps its two entries."""

    rank: Array
    """The midrank among the recent values of both streams, in (-1, 1). 0 if missing."""
    normal: Array
    """The same as a normal score."""
    standard: Array
    """`(value - centre) / unit`, or 0 while there is no unit."""
    missing: Array
    value: Array
    """The raw value; `centre` where that is missing."""
    centre: Array
    """`(n, d)`: the mean of the middle half of earlier values."""
    unit: Array
    """`(n, d)`: a robust standard deviation of earlier values; 0 if they were all equal."""
    outlying: Array
    """`(n, d)`: the share of earlier values that lay 3 units out, on the side that has fewer."""


class RankWindow(NamedTuple):
    """The last few pairs. Ranks are against these and the pair itself, so they follow drift in both streams."""

    values: Array  # (2, window, d), NaN where missing or not yet seen
    bulk: Array  # (window, 4, d): each pair's terms in the sums behind `centre` and `unit`
    tails: Array  # (window, 2, d): and behind `outlying`

    @classmethod
    def empty(cls, window: int, width: int, dtype: jnp.dtype) -> "RankWindow":
        """The state before any pair."""
        return cls(
            jnp.full((2, window, width), jnp.nan, dtype),
            *(jnp.zeros((window, terms, width), dtype) for terms in (4, 2)),
        )

    def update(self, pairs: Array) -> tuple["RankWindow", Ranked]:
        """Take in `pairs`, shaped `(2, n, d)`, and rank them."""
        size, window = pairs.shape[1], len(self.bulk)
        limit = float(jnp.finfo(pairs.dtype).max) ** 0.45
        pairs = jnp.clip(pairs, -limit, limit)
        values = jnp.concatenate([self.values, pairs], axis=1)
        recent = _band(size, window, 0, pairs.dtype)
        observed = matmul(recent, jnp.sum(~jnp.isnan(values), axis=0, dtype=pairs.dtype))
        rank = safe_divide(_leads(pairs, values, recent), observed)

        missing = jnp.isnan(pairs)
        middle = (abs(rank) < 0.5) & ~missing
        steps = abs(pairs[:, None] - values[:, window - 1 : -1]).reshape(4, size, -1)
        terms = jnp.where(middle, pairs, 0), middle, jnp.log(jnp.where(steps > 0, steps, 1)), steps > 0
        bulk, (total, count, log_steps, moves) = _sum_earlier(self.bulk, terms)
        centre = safe_divide(total, count)
        # A geometric mean of non-zero steps shrugs off both heavy tails and ties.
        unit = jnp.exp(safe_divide(log_steps, moves) - _MEAN_LOG_GAUSSIAN_STEP) * (moves > 0)

        value = jnp.where(missing, centre, pairs)
        standard = safe_divide(value - centre, unit)
        tails, beyond = _sum_earlier(self.tails, (standard > 3, standard < -3))
        outlying = beyond.min(axis=0) / (observed + _PRIOR_ORDINARY_VALUES)
        ranked = Ranked(rank, 2**0.5 * jax.lax.erf_inv(rank), standard, missing, value, centre, unit, outlying)
        return RankWindow(values[:, size:], bulk, tails), ranked


def _band(size: int, window: int, lag: int, dtype: jnp.dtype) -> np.ndarray:
    """For each of `size` new rows, which of the window's and the new rows are its `window` latest, `lag` back."""
    age = window + np.arange(size)[:, None] - np.arange(window + size) - lag
    return ((age >= 0) & (age < window)).astype(dtype)


def _sum_earlier(past: Array, terms: tuple[Array, ...]) -> tuple[Array, Array]:
    """Slide a window of per-pair terms on, and sum each term over the pairs before each new one."""
    fresh = jnp.stack([term.sum(axis=0, dtype=past.dtype) for term in terms], axis=1)
    joined = jnp.concatenate([past, fresh])
    sums = matmul(_band(len(fresh), len(past), 1, past.dtype), joined.reshape(len(joined), -1))
    return joined[len(fresh) :], sums.reshape(fresh.shape).swapaxes(0, 1)


def _leads(pairs: Array, values: Array, recent: np.ndarray) -> Array:
    """For each entry of `pairs`, how many recent values of its column are below it, less how many are above."""
    new, old = pairs.transpose(2, 0, 1)[..., None, None], values.transpose(2, 0, 1)[:, None, None]
    lead = jnp.sum(jnp.where(new > old, recent[:, None], jnp.where(new < old, -recent[:, None], 0)), axis=(3, 4))
    return lead.transpose(1, 2, 0)
