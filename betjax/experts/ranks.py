"""Each column's place among recent pooled values, which removes units, heavy tails and ties."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.compiler import stored
from betjax.core.numerics import matmul, safe_divide
from betjax.core.rounds import Blinding, Rounds

_MEAN_LOG_GAUSSIAN_STEP = -0.2886  # E log|a - b| for independent standard normals
_PRIOR_ORDINARY_VALUES = 32
_PRIOR_COPIES = 2
_GROUP = 16  # with fewer rows at a time, the compiler does not vectorise the comparisons
_BITS = 10
_FARTHEST = 30
_BLUR = 0.3  # in units: the width of the step that stands in for a comparison, in derivatives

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
    copies: Array
    """How many such copies there are."""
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

    @property
    def earlier(self) -> Array:
        """`(n,)`: how many rounds came before each."""
        return self.seen + np.arange(self.rank.shape[1], dtype=np.int32)

    @property
    def labels(self) -> Array:
        """`(size, n)`: weights that sum a feature to its contrast; 1 and -1 in a pair. Only for later rounds."""
        size, count, _ = self.rank.shape
        indicators = np.broadcast_to(np.eye(size, dtype=self.rank.dtype)[:, None], (size, count, size))
        return self.rounds.contrast(self.gaps(jnp.asarray(indicators))).T

    @property
    def information(self) -> Array:
        """`(size, n)`: weights that sum a centred feature's square to the variance of its contrast; 1 in a pair."""
        present = jnp.asarray(self.rounds.present, self.rank.dtype)
        counts = present.sum(axis=0)
        return present * 4 * (counts - 1) / counts**2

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
        values, rows = jnp.concatenate([self.values, pairs], axis=1), stored(blinding.hide(rows))
        missing = jnp.isnan(rows)
        observed = matmul(_band(count, window, window - 1, dtype), jnp.sum(~jnp.isnan(values), axis=0, dtype=dtype))
        leads, from_x, from_y = _compare(rows, values)
        leads = jnp.where(missing, 0, leads - observed)
        observed += jnp.sum(present & ~missing, axis=0, dtype=dtype)
        above, below = (present[:, None] & (a > b) for a, b in ((rows, rows[:, None]), (rows[:, None], rows)))
        leads += jnp.sum(above.astype(dtype) - below, axis=0)
        rank, lean = stored(safe_divide(leads, observed)), (from_x - from_y) / (from_x + from_y + _PRIOR_COPIES)

        middle = (abs(blinding.reveal(rank)[:2]) < 0.5) & ~jnp.isnan(pairs)
        steps = stored(abs(pairs[:, None] - values[:, window - 1 : -1]).reshape(4, count, -1))
        log_steps = _with_slope_of(_log_mean_step, jnp.log(jnp.where(steps > 0, steps, 1)), steps)
        log_steps = stored(log_steps)
        terms = jnp.where(middle, pairs, 0), middle, log_steps, steps > 0
        bulk, (total, middling, log_steps, moves) = _sum_earlier(self.bulk, terms)
        centre = safe_divide(total, middling)
        # A geometric mean of non-zero steps shrugs off both heavy tails and ties.
        unit = jnp.exp(safe_divide(log_steps, moves) - _MEAN_LOG_GAUSSIAN_STEP) * (moves > 0)

        rank = _with_slope_of(_soft_rank, rank, rows, values, unit, observed)
        value = stored(jnp.where(missing, centre, rows))
        standard = stored(safe_divide(value - centre, unit))
        leading = blinding.reveal(standard)[:2]
        tails, beyond = _sum_earlier(self.tails, (leading > 3, leading < -3))
        outlying = beyond.min(axis=0) / (observed + _PRIOR_ORDINARY_VALUES)
        normal = stored(2**0.5 * jax.lax.erf_inv(rank))
        forms = rank, normal, standard, lean, from_x + from_y, missing, value, centre, unit, outlying
        return RankWindow(values[:, count:], bulk, tails), Ranked(*forms, seen, rounds, blinding)


def compressed(standard: Array) -> Array:
    """Much the same near the centre, and growing like a square root far from it."""
    standard = standard.clip(-_FARTHEST, _FARTHEST)
    return standard * jax.lax.rsqrt(1 + abs(standard) / 4)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _with_slope_of(smooth: Callable[..., Array], value: Array, *arguments: Array) -> Array:
    """The value, with the derivative of `smooth(*arguments)` for its own, which is 0 or wild."""
    return value


@_with_slope_of.defjvp
def _slope(
    smooth: Callable[..., Array], primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    return primals[0], jax.jvp(jax.checkpoint(smooth), primals[1:], tangents[1:])[1]


def _soft_rank(rows: Array, values: Array, unit: Array, observed: Array) -> Array:
    count, window = len(unit), values.shape[1] - len(unit)
    recent = _band(count, window, window - 1, np.dtype(bool))[:, None, :, None]
    apart = rows[:, :, None, None] - values
    apart = jnp.where(recent & ~jnp.isnan(apart), apart, 0)
    return safe_divide(jnp.tanh(safe_divide(apart, _BLUR * unit[:, None, None])).sum(axis=(2, 3)), observed)


def _log_mean_step(steps: Array) -> Array:
    """The log of one step has a derivative of infinite variance. Their mean's grows with a column just the same."""
    total = jnp.where(steps > 0, steps, 0).sum(axis=0)
    return jnp.where(steps > 0, jnp.log(jnp.where(total > 0, total, 1)), 0)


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
    """For each entry: twice the recent values below it plus those equal to it, and its earlier copies in x and in y."""
    size, rounds, width = entries.shape
    window, new = values.shape[1] - rounds, entries.reshape(size * rounds, width).T
    # The three counts share one integer, and the window is taken a few pairs at a time: it is many times faster.
    one_x, one_y, one_place = np.uint32(1) << np.arange(3, dtype=np.uint32) * _BITS
    recent, earlier = (
        np.tile(_band(rounds, window, oldest, np.dtype(bool)).T, size) for oldest in (window - 1, window)
    )
    masks = recent * ~(one_place - 1) | earlier * (one_place - 1)

    def in_groups(rows: Array | np.ndarray) -> Array:
        return jnp.pad(rows, ((0, -len(rows) % _GROUP), (0, 0))).reshape(-1, _GROUP, rows.shape[-1])

    def terms(old: Array, copy: np.uint32) -> Array:
        return jnp.where(new > old[:, None], 2 * one_place, jnp.where(new == old[:, None], one_place + copy, 0))

    def count(counts: Array, group: list[Array]) -> tuple[Array, None]:
        for x, y, mask in zip(*group, strict=True):
            counts += (terms(x, one_x) + terms(y, one_y)) & mask
        return counts, None

    counts, _ = jax.lax.scan(count, jnp.zeros(new.shape, jnp.uint32), [in_groups(part) for part in (*values, masks)])
    counts, field = stored(counts.T.reshape(entries.shape)), one_y - 1
    places, from_x, from_y = (
        part.astype(jnp.int32) for part in (counts >> 2 * _BITS, counts & field, counts >> _BITS & field)
    )
    return places.astype(values.dtype), from_x.astype(values.dtype), from_y.astype(values.dtype)
