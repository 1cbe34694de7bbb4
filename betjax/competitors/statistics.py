"""Running two-sample statistics, exact at every pair."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import Component, PyTree
from betjax.core.numerics import KahanSum, safe_divide, safe_sqrt
from betjax.core.wealth import UNLIMITED
from betjax.witnesses import KernelMMD
from betjax.witnesses.bandwidth import StreamingMedian
from betjax.witnesses.kernels import Kernel, Radial
from betjax.witnesses.strategies import Fit, Products, Strategy
from betjax.witnesses.threshold import crossings, only_column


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


class _KSState(NamedTuple):
    thresholds: Array  # (tiles, tile, 2): the pairs, infinite where there is none yet
    excess: Array  # at each threshold, how many more x than y lie at or below it


class KS(Statistic):
    """The largest gap between the two empirical distribution functions.

    A block's points cut the line into cells, and each of its pairs moves the excess alike throughout a cell.
    So the past is read once a block, for the highest and lowest excess in each cell.
    """

    def init(self, point: Array, capacity: int) -> _KSState:
        tile = self.block_size(capacity)
        thresholds = jnp.full((-(-capacity // tile), tile, 2), jnp.inf, only_column(point).dtype)
        return _KSState(thresholds, jnp.zeros(thresholds.shape, jnp.int32))

    def update(self, state: _KSState, pairs: Array, counts: Array, capacity: int) -> tuple[_KSState, Array, Array]:
        pairs = pairs[..., 0].astype(state.thresholds.dtype)
        edges = jnp.sort(jnp.append(pairs, -jnp.inf))
        tile, offset = jnp.divmod(counts[0] - 1, self.block_size(capacity))
        tiles = jnp.minimum(tile + (offset > 0), len(state.excess))
        cells, at_edges, lowest, highest = _survey(state, edges, tiles)

        def add_pair(moved: Array, pair: Array) -> tuple[Array, Array]:
            moved += crossings(edges, *pair)
            return moved, jnp.maximum(highest + moved, -(lowest + moved)).max()

        moved, widest = jax.lax.scan(add_pair, jnp.zeros_like(at_edges), pairs)
        excess = jax.lax.fori_loop(0, tiles, lambda tile, old: old.at[tile].add(moved[cells[tile]]), state.excess)
        fresh = (at_edges + moved)[jnp.searchsorted(edges, pairs, method="compare_all")]
        write, place = jax.lax.dynamic_update_slice, (tile, offset, 0 * tile)
        state = _KSState(write(state.thresholds, pairs[None], place), write(excess, fresh[None], place))
        time = counts.astype(pairs.dtype)
        return state, widest / time, time

    def block_size(self, capacity: int) -> int:
        return 256


def _survey(state: _KSState, edges: Array, tiles: Array) -> tuple[Array, Array, Array, Array]:
    """The cell of each past threshold; and the past's excess at each cell's left edge, its lowest and its highest."""

    def read(tile: Array, found: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        cells, steps, lowest, highest = found
        thresholds, excess = state.thresholds[tile], state.excess[tile]
        cell = jnp.searchsorted(edges, thresholds, side="right").astype(jnp.int32) - 1
        first_counted = jnp.where(edges[cell] == thresholds, first_copy[cell], cell + 1)
        steps = steps.at[first_counted].add(jnp.array([1, -1], jnp.int32), mode="drop")
        return cells.at[tile].set(cell), steps, lowest.at[cell].min(excess), highest.at[cell].max(excess)

    first_copy, zeros = jnp.searchsorted(edges, edges, method="compare_all"), jnp.zeros(len(edges), jnp.int32)
    start = jnp.zeros_like(state.excess), zeros, zeros + UNLIMITED, zeros - UNLIMITED
    cells, steps, lowest, highest = jax.lax.fori_loop(0, tiles, read, start)
    at_edges = jnp.cumsum(steps, dtype=jnp.int32)
    return cells, at_edges, jnp.minimum(lowest, at_edges), jnp.maximum(highest, at_edges)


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
        witness = KernelMMD(self.kernel.or_bandwidth(1.0), NormGrowth(), capacity).init(jax.random.key(0), point)
        zero = jnp.zeros((), jnp.int32)
        return _MMDState(witness, _start_median(self.kernel, point), zero, zero, KahanSum.zero(point.dtype))

    def update(self, state: _MMDState, pairs: Array, counts: Array, capacity: int) -> tuple[_MMDState, Array, Array]:
        kernel, counting = self.kernel, jnp.ones(len(pairs), bool)
        if state.median is not None:
            median, bandwidths = state.median.update(pairs, counts[0] == 1)
            differs = (pairs[:, 0] != pairs[:, 1]).any(axis=1)
            unequal = state.unequal + jnp.cumsum(differs, dtype=jnp.int32)
            # Every unequal pair fills one of the median's rows, so after that many it has settled.
            kernel, counting = kernel.or_bandwidth(bandwidths[-1]), unequal - differs >= len(median.squares)
            state = state._replace(median=median, unequal=unequal[-1])
            # A pair of equal points adds nothing. They stay near the data, which the witness centres on.
            pairs = jnp.where(counting[:, None, None], pairs, jnp.clip(0, pairs.min(1), pairs.max(1))[:, None])
        witness, growth = KernelMMD(kernel, NormGrowth(), capacity).gaps(state.witness, pairs[:, 0], pairs[:, 1])
        total, squared_norms = state.squared_norm.add(jnp.where(counting, growth, 0))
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
        sums, paths = state.sums.add(jnp.stack([terms, terms**2], axis=1))
        return _LinearState(pairs[-1], median, sums), paths[:, 0], paths[:, 1]

    def _term(self, before: Array, pair: Array, bandwidth: Array) -> Array:
        origin = jnp.clip(0, pair.min(0), pair.max(0)) if isinstance(self.kernel, Radial) else 0
        gram = self.kernel.or_bandwidth(bandwidth).gram(before - origin, pair - origin)
        return (gram[0, 0] + gram[1, 1]) - (gram[0, 1] + gram[1, 0])

    def block_size(self, capacity: int) -> int:
        return 512


def _start_median(kernel: Kernel, point: Array) -> StreamingMedian | None:
    return StreamingMedian.empty(point.size, point.dtype) if kernel.lacks_bandwidth else None
