"""Running two-sample statistics, exact at every pair."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.competitors.accounts import accumulate
from betjax.foundations.bandwidth import StreamingMedian
from betjax.foundations.component import Component, PyTree
from betjax.foundations.kernels import Kernel, Radial
from betjax.foundations.numerics import KahanSum, safe_divide, safe_sqrt
from betjax.parts.witnesses import KernelMMD, KolmogorovSmirnov
from betjax.parts.witnesses.strategies import Fit, Products, Strategy

_WARM_UP = 16
"""The number of unequal pairs by which the streaming median has settled."""


class Statistic(Component):
    """A measure of how far apart the streams have been so far."""

    def init(self, point: Array, capacity: int) -> PyTree:
        """The state before any pair, with room for `capacity` of them. `point` is a vector of zeros."""
        raise NotImplementedError

    def update(self, state: PyTree, pairs: Array, counts: Array, capacity: int) -> tuple[PyTree, Array, Array]:
        """Read `pairs`, `(n, 2, d)` and numbered `counts` from 1. Give the value and the boundary's time at each."""
        raise NotImplementedError

    def block_size(self, capacity: int) -> int:
        """How many pairs `update` takes at once."""
        return 128


class KS(Statistic):
    """The largest gap between the two empirical distribution functions."""

    def init(self, point: Array, capacity: int) -> PyTree:
        return KolmogorovSmirnov(capacity).init(jax.random.key(0), point)

    def update(self, state: PyTree, pairs: Array, counts: Array, capacity: int) -> tuple[PyTree, Array, Array]:
        def learn(state: PyTree, pair: Array) -> tuple[PyTree, Array]:
            state = KolmogorovSmirnov(capacity).learn(state, *pair)
            return state, abs(state.excess).max()

        state, widest = jax.lax.scan(learn, state, pairs)
        counts = counts.astype(pairs.dtype)
        return state, widest / counts, counts


class NormGrowth(Strategy):
    """Reports, in place of a gap, what each pair adds to the squared norm of the sum of all `d_i`."""

    def fit(self, state: PyTree, products: Products) -> tuple[PyTree, Fit]:
        growth = 2 * products.sums + products.own
        return state, Fit(growth, jnp.ones_like(growth))


class _MMDState(NamedTuple):
    witness: PyTree
    median: StreamingMedian | None
    unequal: Array
    counted: Array
    squared_norm: KahanSum


class MMD(Statistic):
    """The empirical MMD, diagonal included.

    Its boundaries need one kernel throughout, chosen apart from the data that it measures. So if the kernel
    has no bandwidth, the first 16 unequal pairs serve to choose one and are not counted.
    """

    kernel: Kernel

    def validate(self) -> None:
        if not self.kernel.bounded:
            raise ValueError(f"this test needs a kernel within [0, 1], which {type(self.kernel).__name__} is not")

    def init(self, point: Array, capacity: int) -> _MMDState:
        witness = KernelMMD(_settled(self.kernel, 1.0), NormGrowth(), capacity).init(jax.random.key(0), point)
        zero = jnp.zeros((), jnp.int32)
        return _MMDState(witness, _start_median(self.kernel, point), zero, zero, KahanSum.zero(point.dtype))

    def update(self, state: _MMDState, pairs: Array, counts: Array, capacity: int) -> tuple[_MMDState, Array, Array]:
        kernel, counting = self.kernel, jnp.ones(len(pairs), bool)
        if state.median is not None:
            median, bandwidths = state.median.update(pairs, counts[0] == 1)
            differs = (pairs[:, 0] != pairs[:, 1]).any(axis=1)
            unequal = state.unequal + jnp.cumsum(differs, dtype=jnp.int32)
            kernel, counting = _settled(kernel, bandwidths[-1]), unequal - differs >= _WARM_UP
            state = state._replace(median=median, unequal=unequal[-1])
            # A pair of equal points adds nothing. They stay near the data, which the witness centres on.
            pairs = jnp.where(counting[:, None, None], pairs, jnp.clip(0, pairs.min(1), pairs.max(1))[:, None])
        witness, growth = KernelMMD(kernel, NormGrowth(), capacity).gaps(state.witness, pairs[:, 0], pairs[:, 1])
        total, squared_norms = accumulate(state.squared_norm, jnp.where(counting, growth, 0))
        counted = state.counted + jnp.cumsum(counting, dtype=jnp.int32)
        time = counted.astype(pairs.dtype)
        state = state._replace(witness=witness, counted=counted[-1], squared_norm=total)
        return state, safe_divide(safe_sqrt(squared_norms), time), time

    def block_size(self, capacity: int) -> int:
        return KernelMMD(memory=capacity).block_size


class _LinearState(NamedTuple):
    previous: Array
    median: StreamingMedian | None
    sums: KahanSum  # of the terms and of their squares


class LinearMMD(Statistic):
    """The sum of unbiased estimates of the squared MMD, each from two fresh pairs. Its time is their sum of squares.

    Swapping a pair negates its term and leaves the streaming median alone, so no warm-up is needed.
    """

    kernel: Kernel

    def init(self, point: Array, capacity: int) -> _LinearState:
        median = _start_median(self.kernel, point)
        return _LinearState(jnp.stack([point, point]), median, KahanSum.zero(point.dtype, (2,)))

    def update(self, state: _LinearState, pairs: Array, counts: Array, capacity: int) -> tuple[PyTree, Array, Array]:
        median, bandwidths = state.median, jnp.ones(len(pairs), pairs.dtype)
        if median is not None:
            median, bandwidths = median.update(pairs, counts[0] == 1)
        before = jnp.concatenate([state.previous[None], pairs[:-1]])
        terms = jnp.where(counts % 2 == 0, jax.vmap(self._term)(before, pairs, bandwidths), 0)
        sums, paths = accumulate(state.sums, jnp.stack([terms, terms**2], axis=1))
        return _LinearState(pairs[-1], median, sums), paths[:, 0], paths[:, 1]

    def _term(self, before: Array, pair: Array, bandwidth: Array) -> Array:
        origin = jnp.clip(0, pair.min(0), pair.max(0)) if isinstance(self.kernel, Radial) else 0
        gram = _settled(self.kernel, bandwidth).gram(before - origin, pair - origin)
        return (gram[0, 0] + gram[1, 1]) - (gram[0, 1] + gram[1, 0])

    def block_size(self, capacity: int) -> int:
        return 512


def lacks_bandwidth(kernel: Kernel) -> bool:
    """Whether the kernel leaves its bandwidth to the test."""
    return isinstance(kernel, Radial) and kernel.bandwidth is None


def _settled(kernel: Kernel, bandwidth: float | Array) -> Kernel:
    return kernel.replace(bandwidth=bandwidth) if lacks_bandwidth(kernel) else kernel


def _start_median(kernel: Kernel, point: Array) -> StreamingMedian | None:
    return StreamingMedian.empty(point.size, point.dtype) if lacks_bandwidth(kernel) else None
