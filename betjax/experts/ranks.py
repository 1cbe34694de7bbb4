"""Each column's place among recent pooled values, which removes units, heavy tails and ties."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.numerics import matmul, safe_divide
from betjax.core.rounds import Blinding, Rounds

_MEAN_LOG_GAUSSIAN_STEP = -0.2886  # E log|a - b| for independent standard normals
_PRIOR_ORDINARY_VALUES = 32
_PRIOR_COPIES = 2
_GROUP = 16  # with fewer rows at a time, the compiler does not vectorise the comparisons
_BITS = 10

LARGEST_WINDOW = 1000
"""Counts over the window must fit in `_BITS` bits."""


class Ranked(NamedTuple):
    """A block of rounds in unit-free forms, each `(size, n, d)`, with the rows in an order that hides their labels."""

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
    seen: Array
    """How many rounds came before the block."""
    rounds: Rounds
    blinding: Blinding

    @property
    def present(self) -> Array | np.ndarray:
        """`(size, n, 1)`: which rows are there."""
        return self.rounds.present[..., None]

    def gaps(self, scores: Array) -> Array:
        """The gaps `(others, n, k)` that scores `(size, n, k)` of these rows give, once their labels are known."""
        return self.blinding.gaps(scores, self.rounds)

    def leading(self, values: Array) -> Array:
        """`(2, n, ...)`: the values of each round's first x and first y. Only later rounds may depend on them."""
        return self.blinding.reveal(values)[:2]


class RankWindow(NamedTuple):
    """The last few leading pairs. Ranks are against these and the round itself, so they follow a shared drift."""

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

    def update(self, rounds: Rounds, seen: Array) -> tuple["RankWindow", Ranked]:
        """Take in a block that follows `seen` rounds, and rank it."""
        dtype, window, present = self.values.dtype, len(self.bulk), rounds.present[..., None]
        limit = float(jnp.finfo(dtype).max) ** 0.45
        rows = jnp.clip(rounds.flat().astype(dtype), -limit, limit)
        count, pairs, blinding = rows.shape[1], rows[:2], Blinding.of(rows, rounds.present)
        values, rows = jnp.concatenate([self.values, pairs], axis=1), blinding.hide(rows)
        missing = jnp.isnan(rows)
        observed = matmul(_band(count, window, window - 1, dtype), jnp.sum(~jnp.isnan(values), axis=0, dtype=dtype))
        observed += jnp.sum(present & ~missing, axis=0, dtype=dtype)
        leads, from_x, from_y = _compare(rows, values)
        above, below = (present[:, None] & (a > b) for a, b in ((rows, rows[:, None]), (rows[:, None], rows)))
        leads += jnp.sum(above.astype(dtype) - below, axis=0)
        rank, lean = safe_divide(leads, observed), (from_x - from_y) / (from_x + from_y + _PRIOR_COPIES)

        middle = (abs(blinding.reveal(rank)[:2]) < 0.5) & ~jnp.isnan(pairs)
        steps = abs(pairs[:, None] - values[:, window - 1 : -1]).reshape(4, count, -1)
        terms = jnp.where(middle, pairs, 0), middle, jnp.log(jnp.where(steps > 0, steps, 1)), steps > 0
        bulk, (total, middling, log_steps, moves) = _sum_earlier(self.bulk, terms)
        centre = safe_divide(total, middling)
        # A geometric mean of non-zero steps shrugs off both heavy tails and ties.
        unit = jnp.exp(safe_divide(log_steps, moves) - _MEAN_LOG_GAUSSIAN_STEP) * (moves > 0)

        value = jnp.where(missing, centre, rows)
        standard = safe_divide(value - centre, unit)
        leading = blinding.reveal(standard)[:2]
        tails, beyond = _sum_earlier(self.tails, (leading > 3, leading < -3))
        outlying = beyond.min(axis=0) / (observed + _PRIOR_ORDINARY_VALUES)
        normal = 2**0.5 * jax.lax.erf_inv(rank)
        ranked = Ranked(rank, normal, standard, lean, missing, value, centre, unit, outlying, seen, rounds, blinding)
        return RankWindow(values[:, count:], bulk, tails), ranked


def _band(count: int, window: int, oldest: int, dtype: jnp.dtype) -> np.ndarray:
    """For each of `count` new rounds, which of the window's and the new ones came 1 to `oldest` rounds before it."""
    age = window + np.arange(count)[:, None] - np.arange(window + count)
    return ((age >= 1) & (age <= oldest)).astype(dtype)


def _sum_earlier(past: Array, terms: tuple[Array, ...]) -> tuple[Array, Array]:
    """Slide a window of per-pair terms on, and sum each term over the pairs before each new one."""
    fresh = jnp.stack([term.sum(axis=0, dtype=past.dtype) for term in terms], axis=1)
    joined = jnp.concatenate([past, fresh])
    sums = matmul(_band(len(fresh), len(past), len(past), past.dtype), joined.reshape(len(joined), -1))
    return joined[len(fresh) :], sums.reshape(fresh.shape).swapaxes(0, 1)


def _compare(entries: Array, values: Array) -> tuple[Array, Array, Array]:
    """For each entry: the recent values below it less those above, and its earlier copies in x and in y."""
    size, rounds, width = entries.shape
    window, new = values.shape[1] - rounds, entries.reshape(size * rounds, width).T
    bands = (_band(rounds, window, oldest, np.dtype(np.int32)) for oldest in (window - 1, window))
    recent, earlier = (np.tile(band.T, (2, 1, size)) for band in bands)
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
    counts, mask = counts.T.reshape(entries.shape), (1 << _BITS) - 1
    leads, from_x, from_y = counts >> 2 * _BITS, counts & mask, counts >> _BITS & mask
    return leads.astype(values.dtype), from_x.astype(values.dtype), from_y.astype(values.dtype)
