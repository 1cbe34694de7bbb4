"""Cutting two samples into windows that belong together: by a shared clock, by position, or at random."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from betjax.design.samples import Both, Samples
from betjax.design.scores import Scores, Sums
from betjax.design.variance import by_block_length

MOST_WINDOWS = 2048

_RARER_PER_WINDOW = 8


class Windows(NamedTuple):
    """Each row's window, in each sample. Window -1 holds the rows that are in none."""

    of_rows: Both
    size: int
    """How many windows there are."""

    @classmethod
    def by_position(cls, sizes: tuple[int, int]) -> "Windows":
        """The same share of each sample in every window."""
        count = min(*sizes, MOST_WINDOWS)
        x, y = (
            np.repeat(np.arange(count, dtype=np.int32), np.diff(-(-np.arange(count + 1) * n // count))) for n in sizes
        )
        return cls((x, y), count)

    @classmethod
    def by_clock(cls, x: np.ndarray, y: np.ndarray) -> "Windows | None":
        """Windows in time, or None if the samples mostly cover different times.

        Where both samples have rows at the same instants, each is a window. Otherwise a window holds a fixed
        number of rows, whichever sample they are from: closing it by their labels would let a trend in.
        """
        times, sizes = np.concatenate([x, y]), (len(x), len(y))
        _, instants, counts = np.unique(times, return_inverse=True, return_counts=True)
        rows_each = _RARER_PER_WINDOW * len(times) // min(sizes)
        for windows, enough in ((instants, 0.8), (((np.cumsum(counts) - counts) // rows_each)[instants], 0.25)):
            own = np.split(np.where(np.isnan(times), -1, windows), [len(x)])
            x_counts, y_counts = (np.bincount(rows + 1, minlength=windows.max() + 2)[1:] for rows in own)
            if np.minimum(x_counts, y_counts).sum() >= enough * min(sizes):
                shared = (x_counts > 0) & (y_counts > 0)
                numbers = np.append(np.where(shared, np.cumsum(shared) - 1, -1), -1)
                return cls((numbers[own[0]], numbers[own[1]]), int(shared.sum()))
        return None

    @classmethod
    def by_unit(cls, units: Both, rng: np.random.Generator) -> "Windows":
        """Whole units dealt out at random."""
        counts = units[0].max() + 1, units[1].max() + 1
        dealt = cls.by_position(counts)
        x, y = (rng.permutation(windows)[own] for windows, own in zip(dealt.of_rows, units, strict=True))
        return cls((x, y), dealt.size)

    def sums(self, samples: Samples, scores: Scores, weights: Both | None) -> tuple[Sums, Sums]:
        """Each sample's series. Neighbouring windows are joined if there are many."""
        return self._summed((own // self._step for own in self.of_rows), samples, scores, weights)

    def differences(self, samples: Samples, scores: Scores, weights: Both | None) -> Sums:
        """The series of x's mean scores less y's."""

        def apart(x: Sums, y: Sums) -> Sums:
            return x.minus(y) if weights is None else x.minus(y)._replace(squares=0 * x.squares, freedom=0)

        joined, step = apart(*self.sums(samples, scores, weights)), self._step
        if step == 1:
            return joined
        # The rows of a window may be correlated across the samples, so the noise is measured on single windows.
        firsts = (np.where(own % step, -1, own // step) for own in self.of_rows)
        single = apart(*self._summed(firsts, samples, scores, weights))
        squares, freedom = (part[:, 0].sum(axis=0) for part in by_block_length(single))
        return joined._replace(squares=squares / freedom * joined.freedom)

    @property
    def _step(self) -> int:
        return -(-self.size // MOST_WINDOWS)

    def _summed(
        self, groups: Iterable[np.ndarray], samples: Samples, scores: Scores, weights: Both | None
    ) -> tuple[Sums, Sums]:
        each = zip(samples, groups, weights or (None, None), strict=True)
        x, y = (scores.sums(sample, own, -(-self.size // self._step), weight) for sample, own, weight in each)
        return x, y
