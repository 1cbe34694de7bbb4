"""An expert on local structure: which stream have the points near this one come from?"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import count_columns, float_dtype, safe_divide
from betjax.experts.base import BLOCK_SIZE, Expert
from betjax.experts.ranks import Ranked
from betjax.witnesses.base import Offer
from betjax.witnesses.kernels import Gaussian

_PRIOR_NEIGHBOURS = 4
_FARTHEST = 100  # in standard deviations; squared distances cancel badly beyond


class _Memory(NamedTuple):
    points: Array  # (2, slots, d): a ring of raw values, since ranks blur clusters and old units go stale
    centre: Array
    unit: Array


class Neighbours(Expert):
    """A kernel-weighted vote among recent points, at several scales.

    Attributes:
        scales: Squared bandwidths, as shares of a typical squared distance between standardised points.
        shares: Each scale's share of the wealth.
        busy: A scale at which points have no neighbours draws little of its share. See `Offer`.
        blocks: How many blocks of 32 leading pairs are remembered.
    """

    scales: tuple[float | Array, ...]
    shares: tuple[float | Array, ...]
    busy: float | Array = 0.4
    blocks: int = 16

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return tuple(Offer(1, share, directed=True, busy=self.busy) for share in self.shares)

    def init(self, key: Array, example: PyTree) -> _Memory:
        width, dtype = count_columns(example), float_dtype(example)
        points = jnp.zeros((2, self.blocks * BLOCK_SIZE, width), dtype)
        return _Memory(points, jnp.zeros(width, dtype), jnp.zeros(width, dtype))

    def compare_ranked(self, state: _Memory, block: Ranked) -> tuple[_Memory, Array]:
        (size, rounds, width), seen = block.value.shape, block.seen
        slots = np.arange(state.points.shape[1], dtype=np.int32)
        start = seen % len(slots)
        points = jax.lax.dynamic_update_slice_in_dim(state.points, block.leading(block.value), start, axis=1)
        in_other_block = (slots // BLOCK_SIZE != start // BLOCK_SIZE) & (slots < seen)
        earlier = (in_other_block | (slots < start + slots[:rounds, None])).astype(points.dtype)

        def standardised(values: Array) -> Array:
            return jnp.clip((values - state.centre) * safe_divide(1, state.unit), -_FARTHEST, _FARTHEST).reshape(
                -1, width
            )

        varying = jnp.sum(state.unit > 0, dtype=points.dtype)
        kernel = Gaussian(jnp.sqrt(2 * jnp.maximum(varying, 1)))
        exponents = kernel.exponents(standardised(block.value), kernel.embed(standardised(points))).reshape(
            size, rounds, 2, -1
        )
        votes = []
        for scale in self.scales:
            near = jnp.sum(jnp.exp(exponents * (1 / scale)) * earlier[:, None], axis=-1)
            votes.append((near[..., 0] - near[..., 1]) / (near.sum(axis=-1) + _PRIOR_NEIGHBOURS))

        # The frame moves only between blocks, so that one scaling of the memory serves a whole block.
        finished = (seen + rounds) % BLOCK_SIZE == 0
        frame = jnp.where(finished, block.centre[-1], state.centre), jnp.where(finished, block.unit[-1], state.unit)
        return _Memory(points, *frame), 4 * block.gaps(jnp.stack(votes, axis=-1))
