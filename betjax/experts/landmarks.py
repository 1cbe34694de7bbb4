"""An expert on local structure that keeps learning: which sample do the rows near this one come from?"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.compiler import stored
from betjax.core.component import PyTree
from betjax.core.numerics import count_columns, float_dtype, matmul
from betjax.experts.base import BLOCK_SIZE, Expert, at_block_end, frame_of, in_frame
from betjax.experts.ranks import Ranked, compressed
from betjax.witnesses.base import Offer
from betjax.witnesses.kernels import Gaussian

_LIFETIME = 512 * BLOCK_SIZE  # then new landmarks are taken, in case both streams have moved
_LONELY = 0.01  # a row with less kernel weight than this on all landmarks has little of its vote counted


class _State(NamedTuple):
    points: Array  # (2, landmarks, d): raw values, since ranks blur clusters and old units go stale
    frame: Array
    tallies: Array  # (scales, 2, 2 * landmarks): x's votes less y's that each point was given, and both together
    settled: Array  # the same, as of the last whole block


class Landmarks(Expert):
    """A kernel-weighted vote. The first pairs become landmarks, and later rows give their votes to those nearby.

    Attributes:
        scales: Squared bandwidths for one standardised column.
        shares: Each scale's share of the wealth.
        widening: They grow as this power of the number of columns that vary, since neighbours get scarce.
        doubt: How many neighbours' worth of prior says that the samples are even.
        busy: A scale at which rows have no neighbours draws little of its share. See `Offer`.
        blocks: How many blocks of 32 leading pairs become landmarks.
    """

    scales: tuple[float | Array, ...]
    shares: tuple[float | Array, ...]
    widening: float | Array = 1.5
    doubt: float | Array = 4.0
    busy: float | Array = 0.4
    blocks: int = 6

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return tuple(Offer(1, share, directed=True, busy=self.busy) for share in self.shares)

    def init(self, key: Array, example: PyTree) -> _State:
        width, dtype, count = count_columns(example), float_dtype(example), self.blocks * BLOCK_SIZE
        tallies = jnp.zeros((len(self.scales), 2, 2 * count), dtype)
        return _State(jnp.zeros((2, count, width), dtype), jnp.zeros((2, width), dtype), tallies, tallies)

    def compare_ranked(self, state: _State, block: Ranked) -> tuple[_State, Array]:
        (size, rounds, _), count, dtype = block.value.shape, state.points.shape[1], block.value.dtype
        age = block.earlier % _LIFETIME
        filling = age[0] < count
        kept = jax.lax.dynamic_slice_in_dim(state.points, age[0], rounds, axis=1)
        newest = jnp.where(filling, block.leading(block.value), kept)
        points = jax.lax.dynamic_update_slice_in_dim(state.points, newest, age[0], axis=1)

        rows, marks = (stored(compressed(in_frame(state.frame, part))) for part in (block.value, points))
        varying, kernel = jnp.maximum(jnp.sum(state.frame[1] > 0, dtype=dtype), 1), Gaussian(1.0)
        bandwidths = jnp.array(self.scales, dtype) * varying**self.widening
        exponents = kernel.exponents(rows, kernel.embed(marks)) * (1 / bandwidths)[:, None, None]
        born = np.tile(np.arange(count, dtype=np.int32), 2) < jnp.tile(age, size)[:, None]
        near = jnp.exp(jnp.where(born, exponents, -jnp.inf))

        own = np.stack([np.repeat([1, -1], count), *np.ones((2, 2 * count))]).astype(dtype)
        voters = own + jnp.pad(jnp.where(filling, 0, state.settled), ((0, 0), (0, 1), (0, 0)))
        lead, total, reach = matmul(near, voters.mT).transpose(2, 0, 1)
        votes = 4 * lead / (total + self.doubt)

        ballots = jnp.stack([block.labels, block.information]).reshape(2, -1) / (reach[:, None] + _LONELY)
        tallies = jnp.where(filling, 0, state.tallies + matmul(ballots, near))
        frame, settled = at_block_end(block, (frame_of(block), tallies), (state.frame, state.settled))
        return _State(points, frame, tallies, settled), block.gaps(votes.T.reshape(size, rounds, -1))
