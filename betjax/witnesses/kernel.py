"""The exact kernel witness, scored a block at a time against tiles of past pairs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.domain import Domain, Invariance
from betjax.core.numerics import flatten, flatten_rows, safe_divide, throughout_batch
from betjax.witnesses.bandwidth import StreamingMedian
from betjax.witnesses.base import Learner
from betjax.witnesses.kernels import Gaussian, Kernel, Radial
from betjax.witnesses.strategies import ERM, MeanEmbedding, Products, Strategy


class _KernelState(NamedTuple):
    points: Array  # (tiles, embedded width, 2, tile), a ring of tiles
    weights: Array  # (tiles, tile)
    origin: Array
    median: StreamingMedian | None
    bandwidth: Array
    strategy: PyTree
    seen: Array


class KernelMMD(Learner):
    """A weighted sum of `k(x_i, .) - k(y_i, .)` over past pairs. Pair t costs time proportional to t.

    Attributes:
        kernel: A radial kernel without a bandwidth takes the streaming median distance.
        strategy: How past pairs are weighted.
        memory: The capacity in pairs. Beyond it the oldest are forgotten, a block at a time.
    """

    kernel: Kernel = Gaussian()
    strategy: Strategy = ERM()
    memory: int = 8192

    def validate(self) -> None:
        self.require_count("memory")

    def init(self, key: Array, example: PyTree) -> _KernelState:
        point = flatten(example)
        tiles = -(-self.memory // self.block_size) + 1
        return _KernelState(
            points=jnp.zeros((tiles, len(self.kernel.embed(point[None])), 2, self.block_size), point.dtype),
            weights=jnp.zeros((tiles, self.block_size), point.dtype),
            origin=jnp.zeros_like(point),
            median=StreamingMedian.empty(point.size, point.dtype) if self.kernel.lacks_bandwidth else None,
            bandwidth=jnp.ones((), point.dtype),
            strategy=self.strategy.init(point.dtype),
            seen=jnp.zeros((), jnp.int32),
        )

    def score(self, state: _KernelState, point: PyTree) -> Array:
        total = self._against_past(
            self.kernel.or_bandwidth(state.bandwidth), state, (flatten(point) - state.origin)[None]
        )
        remembered = jnp.minimum(state.seen, state.weights.size).astype(total.dtype)
        return safe_divide(total[0], self.strategy.unit(state.strategy, remembered))

    def gaps(self, state: _KernelState, xs: PyTree, ys: PyTree) -> tuple[_KernelState, Array]:
        pairs = jnp.stack([flatten_rows(xs), flatten_rows(ys)]).astype(state.points.dtype)
        size = pairs.shape[1]
        state, pairs, bandwidths = self._calibrate(state, pairs)
        tile, offset = jnp.divmod(state.seen, self.block_size)
        tile, zero = tile % len(state.points), jnp.zeros_like(tile)
        state = state._replace(weights=state.weights.at[tile].multiply(offset > 0))

        embedded = self.kernel.embed(pairs.reshape(2 * size, -1))
        strategy, fit = self.strategy.fit(state.strategy, self._products(state, pairs, embedded, bandwidths))

        weights = state.weights if fit.decay is None else state.weights * fit.decay
        write = jax.lax.dynamic_update_slice
        return state._replace(
            points=write(state.points, embedded.reshape(1, -1, 2, size), (tile, zero, zero, offset)),
            weights=write(weights, fit.weights[None], (tile, offset)),
            strategy=strategy,
            seen=state.seen + size,
        ), fit.gaps

    def _calibrate(self, state: _KernelState, pairs: Array) -> tuple[_KernelState, Array, Array]:
        """Centre the pairs and settle each one's bandwidth, using nothing that depends on a pair's order."""
        bandwidths = jnp.ones(pairs.shape[1], pairs.dtype)
        if isinstance(self.kernel, Radial):
            # Squared distances cancel badly far from 0. This origin is near the data even if one point is wild.
            first = jax.lax.stop_gradient(jnp.clip(0, pairs[:, 0].min(axis=0), pairs[:, 0].max(axis=0)))
            state = state._replace(origin=jnp.where(state.seen == 0, first, state.origin))
            pairs -= state.origin
        if state.median is not None:
            median, bandwidths = jax.lax.cond(
                throughout_batch(state.median.settled),
                lambda median: (median, bandwidths * state.bandwidth),
                lambda median: median.update(pairs.swapaxes(0, 1), state.seen == 0),
                state.median,
            )
            state = state._replace(median=median, bandwidth=bandwidths[-1])
        return state, pairs, bandwidths

    def _products(self, state: _KernelState, pairs: Array, embedded: Array, bandwidths: Array) -> Products:
        """Every product that a strategy may want. The compiler drops those that it does not read."""
        size = len(bandwidths)
        queries, kernel = pairs.reshape(2 * size, -1), self.kernel.or_bandwidth(jnp.tile(bandwidths, 2)[:, None])

        def x_minus_y(values: Array) -> Array:
            return (values[:size] - values[size:]).astype(pairs.dtype)

        def own_product(pair: Array, bandwidth: Array) -> Array:
            gram = self.kernel.or_bandwidth(bandwidth).gram(pair, pair)
            return (gram[0, 0] + gram[1, 1] - (gram[0, 1] + gram[1, 0])).astype(pairs.dtype)

        block = _against_pairs(kernel, queries, embedded.reshape(-1, 2, size))
        earlier = np.tile(np.tri(size, k=-1, dtype=pairs.dtype), (2, 1))
        unweighted = self.strategy.unweighted and size == self.block_size
        past = x_minus_y(self._against_past(kernel, state, queries, unweighted))
        index = state.seen + np.arange(size, dtype=np.int32)
        remembered = jnp.minimum(index, state.weights.size - self.block_size + index % self.block_size)
        return Products(
            past=past,
            within=jnp.tril(x_minus_y(block), -1),
            own=jax.vmap(own_product, (1, 0))(pairs, bandwidths),
            sums=past + x_minus_y(jnp.sum(block * earlier, axis=1)),
            remembered=remembered.astype(pairs.dtype),
            forgetting=(index >= state.weights.size).astype(pairs.dtype) / state.weights.size,
        )

    def _against_past(self, kernel: Kernel, state: _KernelState, queries: Array, unweighted: bool = False) -> Array:
        """The weighted sum at each query, tile by tile.

        `unweighted` promises that the current tile is empty and that all other weights are 1, which is faster.
        """
        current = state.seen // self.block_size % len(state.points)

        def tile_sum(tile: Array) -> Array:
            values = _against_pairs(kernel, queries, state.points[tile])
            return jnp.sum(values if unweighted else values * state.weights[tile], axis=1)

        @jax.checkpoint  # or a gradient would hold the whole Gram matrix
        def add_tile(tile: Array, total: Array) -> Array:
            filled = (tile * self.block_size < state.seen) & ((tile != current) | (not unweighted))
            return jax.lax.cond(filled, lambda: total + tile_sum(tile), lambda: total)

        # A loop over the filled tiles alone would have no reverse-mode gradient.
        return jax.lax.fori_loop(0, len(state.points), add_tile, jnp.zeros(len(queries), queries.dtype))

    @property
    def bounded(self) -> bool:
        return self.kernel.bounded and not isinstance(self.strategy, MeanEmbedding)

    @property
    def domain(self) -> Domain:
        if not isinstance(self.kernel, Radial):
            return Domain()
        return Domain(Invariance.SCALE if self.kernel.lacks_bandwidth else Invariance.SHIFT)

    @property
    def block_size(self) -> int:
        # Half of each diagonal tile is wasted, so short streams do better with small ones.
        return 128 if self.memory > 2048 else min(64, 1 << (self.memory - 1).bit_length())

    @property
    def capacity(self) -> int:
        return self.memory

    def within(self, horizon: int) -> "KernelMMD":
        return self.replace(memory=min(self.memory, horizon))


def _against_pairs(kernel: Kernel, queries: Array, points: Array) -> Array:
    """`k(query, x) - k(query, y)` for embedded pairs `(width, 2, n)`.

    As two products, this compiles to one pass in the cache. One product for both is stored whole under `vmap`.
    """
    return (kernel.against(queries, points[:, 0]) - kernel.against(queries, points[:, 1])).astype(queries.dtype)
