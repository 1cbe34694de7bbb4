"""What a detector remembers of its stream, in constant memory: the latest rows, and a coarse trace of all."""

from typing import NamedTuple

import numpy as np

from betjax.data import holding
from betjax.data.tables import Table
from betjax.design.samples import Sample

_MOST_UNITS, _FEWEST_UNITS, _CELLS = 8192, 256, 1 << 18
_BUCKETS = 256


class Recent(NamedTuple):
    """The latest rows, in the order read."""

    table: Table
    given: np.ndarray
    """Each one's row in the stream, counted from 1 as the rows were given."""
    read: np.ndarray
    """The same as they were read, which differs if batches are shuffled."""

    def followed_by(self, other: "Recent") -> "Recent":
        """Both, without the oldest if they are too many."""
        room = max(np.clip(_CELLS // len(self.table.names), _FEWEST_UNITS, _MOST_UNITS), len(other.given))
        numbers = (np.concatenate(both) for both in zip(self[1:], other[1:], strict=True))
        return Recent(holding.stacked([self.table, other.table]), *numbers).cut(slice(-room, None))

    def cut(self, units: slice) -> "Recent":
        """Some of them."""
        return Recent(holding.taken(self.table, units), self.given[units], self.read[units])

    def as_given(self) -> Table:
        """In their own order, in which any dependence shows."""
        return holding.taken(self.table, np.argsort(self.given))


class Trace(NamedTuple):
    """Equal stretches of the stream, whose length doubles as it grows."""

    usual: np.ndarray
    """For each column of labels, the hash of one that is common; NaN for the others."""
    peaks: np.ndarray
    """Each stretch's highest log-wealth."""
    sums: np.ndarray
    """`(count or total, stretches, columns)`: of finite values, or of whether a label is the usual one."""
    length: int = 1

    @classmethod
    def empty(cls, sample: Sample) -> "Trace":
        """For rows like these."""
        usual = np.full(sample.compared, np.nan)
        for column in (at for at in range(sample.compared) if sample.kinds[at] == "category"):
            labels, counts = np.unique(sample.column(column), return_counts=True)
            usual[column] = np.nan_to_num(labels[counts.argmax()])
        return cls(usual, np.full(_BUCKETS, -np.inf), np.zeros((2, _BUCKETS, sample.compared)))

    def scores(self, sample: Sample, rows: np.ndarray | slice) -> np.ndarray:
        """`(rows, columns)`: the numbers that it averages."""
        cells = sample.cells(rows, range(sample.compared)).T
        return np.where(np.isnan(self.usual), cells, cells == self.usual)

    def extended(self, rows: np.ndarray, log_wealth: np.ndarray, scores: np.ndarray) -> "Trace":
        """With more rows of the stream, counted from 1."""
        peaks, sums, length = self.peaks.copy(), self.sums.copy(), self.length
        while rows[-1] > length * _BUCKETS:
            peaks = np.append(np.maximum(peaks[::2], peaks[1::2]), np.full(_BUCKETS // 2, -np.inf))
            sums, length = np.hstack([sums[:, ::2] + sums[:, 1::2], 0 * sums[:, ::2]]), 2 * length
        buckets, starts = np.unique((rows - 1) // length, return_index=True)
        peaks[buckets] = np.maximum(peaks[buckets], np.maximum.reduceat(log_wealth, starts))
        finite = np.isfinite(scores)
        sums[:, buckets] += np.add.reduceat([finite, np.where(finite, scores, 0)], starts, axis=1)
        return Trace(self.usual, peaks, sums, length)
