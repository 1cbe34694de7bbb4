"""A sample as the design sees it: one number for each cell, in the ignored columns too."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

Rows = np.ndarray | slice
Both = tuple[np.ndarray, np.ndarray]
"""An array for each sample."""

_CELLS_AT_ONCE = 1 << 14
_GOLDEN = (5**0.5 - 1) / 2
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Sample(NamedTuple):
    """Columns of numbers. A label is its hash, a date its seconds, and a missing cell NaN."""

    columns: Any
    """A sequence of 1-D arrays, or a matrix with one row for each column."""
    kinds: tuple[str, ...]
    compared: int
    """How many of the columns are compared. They come first."""
    names: tuple[Hashable, ...] = ()

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.columns[0])

    def cells(self, rows: Rows, columns: Sequence[int] | np.ndarray | None = None) -> np.ndarray:
        """Some rows as `(columns, rows)` in float64; of all columns unless some are chosen."""
        if isinstance(self.columns, np.ndarray):
            cells = self.columns[:, rows]
            return np.array(cells if columns is None else cells[list(columns)], float, order="C")
        chosen = range(len(self.kinds)) if columns is None else columns
        return np.array([self.columns[column][rows] for column in chosen], float)

    def place(self, name: Hashable | None) -> int | None:
        """Where the column of this name is, if a name is given."""
        return None if name is None else self.names.index(name)

    def column(self, position: int) -> np.ndarray:
        """One whole column, in float64."""
        return np.asarray(self.columns[position], float)

    def take(self, rows: Rows) -> "Sample":
        """The sample with these rows alone."""
        return self._replace(columns=self.cells(rows))

    def subsample(self, rows: int) -> Rows:
        """At most so many rows, in order, from all over the sample. Their spacing follows no period."""
        if self.size <= rows:
            return slice(None)
        return ((np.arange(rows) + np.arange(rows) * _GOLDEN % 1) * (self.size / rows)).astype(int)

    def pieces(self, rows: int) -> Iterator[slice]:
        """Cut `rows` rows into pieces that fit in the processor's cache."""
        step = max(_CELLS_AT_ONCE // len(self.kinds), 64)
        return (slice(start, start + step) for start in range(0, rows, step))

    def identities(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """A hash of each row's cells in these columns. It is the same in every process."""
        salts = _scrambled(np.arange(1, len(columns) + 1, dtype=np.uint64))[:, None]
        hashes = np.empty(self.size, np.uint64)
        for piece in self.pieces(self.size):
            cells = self.cells(piece, columns) + 0.0  # -0.0 becomes 0.0
            cells[np.isnan(cells)] = np.nan
            hashes[piece] = _scrambled(cells.view(np.uint64) ^ salts).sum(axis=0)
        return _scrambled(hashes)


Samples = tuple[Sample, Sample]


def both(arrays: Iterable[np.ndarray]) -> Both:
    """The arrays of x and of y, as a pair."""
    x, y = arrays
    return x, y


def _scrambled(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> np.uint64(32))) * _ODD
    return (bits ^ (bits >> np.uint64(29))) * _ODD
