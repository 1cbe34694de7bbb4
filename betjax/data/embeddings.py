"""Columns whose cells are vectors: a channel for each coordinate, and the rows that are most typical of each sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betjax.core.domain import Invariance
from betjax.data import values
from betjax.data.numeric import Scaling
from betjax.data.tables import Table
from betjax.design.rounds import Deal
from betjax.metrics.moments import Moments

_CANDIDATES = 32


class Embedding(NamedTuple):
    """What is kept about one such column. Rows are counted from 0, through all the batches of a stream."""

    scaling: Scaling
    moments: Moments
    candidates: tuple[np.ndarray, ...]
    """For each sample, its most typical rows so far, best first: each one's number and then its vector."""
    offsets: tuple[int, ...]
    """The number of each sample's first row in the latest batch."""
    ends: tuple[int, ...]
    """And in the next."""

    @classmethod
    def empty(cls, samples: int, width: int) -> "Embedding":
        """Before any row."""
        candidates = (np.zeros((0, 1 + width)),) * samples
        return cls(Scaling.unset(width), Moments.empty(samples, width), candidates, (0,) * samples, (0,) * samples)

    @property
    def width(self) -> int:
        """The number of channels."""
        return len(self.scaling.spread)

    @property
    def weights(self) -> np.ndarray:
        """Each channel's part in the column's evidence."""
        return np.ones(self.width)

    def kind_of(self, channel: int, bet: str) -> str:
        """The kind of difference that a winning `bet` on a channel shows."""
        return bet if bet in ("missingness", "spread") else "level"

    def typical_rows(self, side: int) -> list[int]:
        """The rows that lie furthest towards this sample's mean from the other's."""
        return self.candidates[side][:, 0].astype(int).tolist()

    def encode(
        self, tables: Sequence[Table], position: int, deal: Deal, invariance: Invariance, out: np.ndarray
    ) -> "Embedding":
        """Write the channels of a deal's units to `out`, of shape `(size, n, width)`."""
        samples = zip(tables, deal.units, strict=True)
        vectors = [values.as_vectors(table.columns[position][units], self.width) for table, units in samples]
        rows = np.concatenate(vectors)[deal.places]
        scaling, out[:] = self.scaling.encode(np.stack([rows, np.zeros_like(rows)]), invariance, out.dtype.type)
        moments = self.moments.add(*vectors)
        direction = np.nan_to_num(
            (moments.mean[0] - moments.mean[-1]) / (moments.sd**2).sum(axis=0), posinf=0, neginf=0
        )
        candidates = []
        for side, (old, units, new) in enumerate(zip(self.candidates, deal.units, vectors, strict=True)):
            pool = np.vstack([old, np.column_stack([units.astype(float) + self.offsets[side], new])])
            pool = pool[np.isfinite(pool).all(axis=1)]
            candidates.append(pool[np.argsort(pool[:, 1:] @ direction * (2 * side - 1), kind="stable")[:_CANDIDATES]])
        ends = tuple(offset + table.rows for offset, table in zip(self.offsets, tables, strict=True))
        return Embedding(scaling, moments, tuple(candidates), self.offsets, ends)
