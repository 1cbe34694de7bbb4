"""Each column's place among recent pooled values, which removes units, heavy tails and ties."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.numerics import in_order, matmul, safe_divide

_MEAN_LOG_GAUSSIAN_STEP = -0.2886  # E log|a - b| for independent standard normals
_PRIOR_ORDINARY_VALUES = 32
_PRIOR_COPIES = 2
_GROUP = 16  # with fewer rows at a time, the compiler does not vectorise the comparisons
_BITS = 10

LARGEST_WINDOW = 1000
"""Counts over the window must fit in `_BITS` bits."""


class Ranked(NamedTuple):
    """A block of pairs in unit-free forms, each `(2, n, d)`. Only `sign` tells which row of a pair was x."""

    sign: Array
    """`(n,)`: 1 if x is the pair's first row, -1 if it is the second, 0 if the rows are equal."""
    rank: Array
    """The midrank among the recent values of both streams, in (-1, 1). 0 if missing."""
    normal: Array
    """The same as a normal score."""
    standard: Array
    """`(value - centre) / unit`, or 0 while there is no unit."""
    lean: Array
    """Among earlier copies of this very value, the share from x less the share from y, shrunk towards 0."""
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
        *ordered, sign = in_order(*pairs)
        pairs = jnp.stack(ordered)
        observed = matmul(_band(size, window, 0, pairs.dtype), jnp.sum(~jnp.isnan(values), axis=0, dtype=pairs.dtype))
        leads, from_x, from_y = _compare(pairs, values)
        rank, lean = safe_divide(leads, observed), (from_x - from_y) / (from_x + from_y + _PRIOR_COPIES)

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
        normal = 2**0.5 * jax.lax.erf_inv(rank)
        ranked = Ranked(sign, rank, normal, standard, lean, missing, value, centre, unit, outlying)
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


def _compare(pairs: Array, values: Array) -> tuple[Array, Array, Array]:
    """For each entry: the recent values below it less those above, and its earlier copies in x and in y."""
    _, size, width = pairs.shape
    window, new = values.shape[1] - size, pairs.reshape(2 * size, width).T
    recent, earlier = (np.tile(_band(size, window, lag, np.dtype(np.int32)).T, (2, 1, 2)) for lag in (0, 1))
    # The three counts share one integer, and the window is taken a few rows at a time: it is many times faster.
    rows = values, recent << 2 * _BITS, earlier << np.array([0, _BITS], np.int32)[:, None, None]

    def in_groups(rows: Array | np.ndarray) -> Array:
        rows = rows.reshape(-1, rows.shape[-1])
        return jnp.pad(rows, ((0, -len(rows) % _GROUP), (0, 0))).reshape(-1, _GROUP, rows.shape[-1])

    def count(counts: Array, group: list[Array]) -> tuple[Array, None]:
        for index in range(_GROUP):
            old, lead, copy = group[0][index][:, None], group[1][index], group[2][index]
            counts += jnp.where(new > old, lead, jnp.where(new < old, -lead, jnp.where(new == old, copy, 0)))
        return counts, None

    counts, _ = jax.lax.scan(count, jnp.zeros(new.shape, jnp.int32), [in_groups(part) for part in rows])
    counts, mask = counts.T.reshape(pairs.shape), (1 << _BITS) - 1
    leads, from_x, from_y = counts >> 2 * _BITS, counts & mask, counts >> _BITS & mask
    return leads.astype(pairs.dtype), from_x.astype(pairs.dtype), from_y.astype(pairs.dtype)
