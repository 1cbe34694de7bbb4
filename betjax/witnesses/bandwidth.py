"""The median heuristic, for a sample in hand and for a stream."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.numerics import matmul, safe_sqrt

_SAMPLE_PAIRS = 16
_DISTANCES_PER_PAIR = 4


def median_distance(points: Array) -> Array:
    """The median distance between rows. If ties make it 0, the median non-zero one; if there is none, 1."""
    first, second = np.triu_indices(len(points), k=1)
    distances = safe_sqrt(jnp.sum((points[first] - points[second]) ** 2, axis=1))
    counted = (distances > 0) | (2 * jnp.sum(distances > 0) >= len(distances))
    return jnp.nan_to_num(jnp.nanmedian(jnp.where(counted, distances, jnp.nan)), nan=1.0)


class StreamingMedian(NamedTuple):
    """The median non-zero distance between the points of consecutive pairs.

    It settles once 16 pairs have given a non-zero distance, however long the stream was constant before.
    A pair's distances are the same in either order, so its own bandwidth may use them.
    """

    previous: Array
    squares: Array
    filled: Array

    @classmethod
    def empty(cls, width: int, dtype: jnp.dtype) -> "StreamingMedian":
        """The state before any pair."""
        squares = jnp.zeros((_SAMPLE_PAIRS, _DISTANCES_PER_PAIR), dtype)
        return cls(jnp.zeros((2, width), dtype), squares, jnp.zeros((), jnp.int32))

    @property
    def settled(self) -> Array:
        """Whether no further pair can change the bandwidth."""
        return self.filled == _SAMPLE_PAIRS

    def update(self, pairs: Array, is_first: Array) -> tuple["StreamingMedian", Array]:
        """Take in `pairs`, shaped `(n, 2, d)`, and give the bandwidth in force at each."""
        before = jnp.concatenate([jnp.where(is_first, pairs[0], self.previous)[None], pairs[:-1]])
        fresh = jnp.sum((pairs[:, :, None] - before[:, None]) ** 2, axis=-1).reshape(-1, _DISTANCES_PER_PAIR)
        informative = (fresh > 0).any(axis=1)
        filled = jnp.minimum(self.filled + jnp.cumsum(informative, dtype=jnp.int32), _SAMPLE_PAIRS)
        slots = jnp.arange(_SAMPLE_PAIRS)
        arrival = jnp.sum(filled <= slots[:, None], axis=1)
        arrived = (slots >= self.filled) & (slots < filled[-1])
        squares = jnp.where(arrived[:, None], fresh.at[arrival].get(mode="clip"), self.squares)
        medians = jnp.concatenate([jnp.ones(1, pairs.dtype), _running_medians(squares)])
        return StreamingMedian(pairs[-1], squares, filled[-1]), jnp.sqrt(medians)[filled]


def _running_medians(groups: Array) -> Array:
    """For each k, the lower median of the positive values in the first k rows. Counting beats sorting here."""
    values = groups.ravel()
    seen = (np.arange(values.size) // groups.shape[1] <= np.arange(len(groups))[:, None]) & (values > 0)
    at_most = matmul(seen.astype(values.dtype), (values[:, None] <= values).astype(values.dtype))
    upper_half = seen & (2 * at_most >= seen.sum(axis=1, keepdims=True))
    return jnp.where(
        upper_half.any(axis=1), jnp.min(values * jnp.ones_like(at_most), 1, where=upper_half, initial=jnp.inf), 1
    )
