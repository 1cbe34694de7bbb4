"""Cutting two samples into windows that belong together: by a shared clock, or by position."""

from typing import NamedTuple

import numpy as np

from betjax.design.dispersion import MOST_GROUPS
from betjax.design.repeats import occurrence
from betjax.design.samples import Both, Samples, both
from betjax.design.scores import Scores, Sums

_MOST_ROWS = 128  # of one sample in a divided window. More would add nothing against the other's one.
_RARER_PER_WINDOW = 8  # Narrower windows cancel a trend better, and leave more rows without a partner.


class Windows(NamedTuple):
    """Each row's window, in each sample. Window -1 holds the rows that are in none."""

    of_rows: Both
    size: int
    """How many windows there are."""

    @classmethod
    def by_position(cls, sizes: tuple[int, int]) -> "Windows":
        """The same share of each sample in every window."""
        return cls(both(np.arange(size) * min(sizes) // size for size in sizes), min(sizes))

    @classmethod
    def by_clock(cls, x: np.ndarray, y: np.ndarray) -> "Windows | None":
        """Windows in time, or None if the samples mostly cover different times.

        Where both samples have rows at the same instants, each is a window. Otherwise a window holds a fixed
        number of rows, whichever sample they are from: closing it by their labels would let a trend in.
        """
        times, fewer = np.concatenate([x, y]), min(len(x), len(y))
        _, instants, counts = np.unique(times, return_inverse=True, return_counts=True)
        rows_each = _RARER_PER_WINDOW * len(times) // fewer
        for windows, enough in ((instants, 0.8), (((np.cumsum(counts) - counts) // rows_each)[instants], 0.25)):
            sides = np.split(np.where(np.isnan(times), -1, windows), [len(x)])
            x_counts, y_counts = (np.bincount(rows + 1, minlength=windows.max() + 2)[1:] for rows in sides)
            if np.minimum(x_counts, y_counts).sum() >= enough * fewer:
                shared = (x_counts > 0) & (y_counts > 0)
                numbers = np.append(np.where(shared, np.cumsum(shared) - 1, -1), -1)
                return cls(both(numbers[rows] for rows in sides), int(shared.sum()))
        return None

    def at(self, rows: Both | None) -> "Windows":
        """The windows of these rows of each sample."""
        return self if rows is None else self._replace(of_rows=both(map(np.take, self.of_rows, rows)))

    def joined(self, most: int = MOST_GROUPS) -> "Windows":
        """With neighbours joined, so that there are at most so many."""
        step = -(-self.size // most)
        return Windows(both(windows // step for windows in self.of_rows), -(-self.size // step))

    def divided(self) -> "Windows":
        """Each cut by position into as many as its smaller sample has rows."""
        if self.size == max(map(len, self.of_rows)):
            return self
        counts = [np.append(np.bincount(side[side >= 0], minlength=self.size), 1) for side in self.of_rows]
        parts = np.minimum(*counts)
        starts = np.cumsum(parts) - parts
        sides = zip(self.of_rows, counts, strict=True)
        cut = [
            np.where(side < 0, -1, starts[side] + occurrence(side) * parts[side] // count[side])
            for side, count in sides
        ]
        return Windows(both(np.where(occurrence(side) < _MOST_ROWS, side, -1) for side in cut), int(starts[-1]))

    def head(self) -> "Windows":
        """Only as many of the first as need no joining."""
        return Windows(both(np.where(own < MOST_GROUPS, own, -1) for own in self.of_rows), min(self.size, MOST_GROUPS))

    def sums(self, samples: Samples, scores: Scores, weights: Both | None = None) -> tuple[Sums, Sums]:
        """Each sample's scores, window by window."""
        sides = zip(samples, self.of_rows, weights or (None, None), strict=True)
        x, y = (scores.sums(sample, windows, self.size, weight) for sample, windows, weight in sides)
        return x, y
