"""Running summaries of the numeric columns, in the user's own units."""

from typing import Any, NamedTuple

import numpy as np

_WAITING_ROWS = 32


class Moments(NamedTuple):
    """Statistics of shape `(samples, columns)`. All but `missing` and `infinite` are about finite values."""

    missing: np.ndarray
    infinite: np.ndarray
    finite: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    waiting: tuple[np.ndarray, ...]
    """A few rows of each sample that are not yet counted. Counting them one at a time would slow a stream."""

    @classmethod
    def empty(cls, samples: int, width: int) -> "Moments":
        """The summary of no rows."""
        zero = np.zeros((samples, width))
        return cls(zero, zero, zero, zero, zero, zero + np.inf, zero - np.inf, (np.zeros((0, width)),) * samples)

    def add(self, *samples: np.ndarray) -> "Moments":
        """The summary with more rows of each sample."""
        self = self._replace(waiting=tuple(map(np.concatenate, zip(self.waiting, samples, strict=True))))
        return self if max(map(len, self.waiting)) < _WAITING_ROWS else self.settled()

    def settled(self) -> "Moments":
        """The summary with no row left waiting."""
        samples = (_counted(*sample) for sample in zip(*self, strict=True))
        statistics: list[Any] = [*map(np.stack, zip(*samples, strict=True))]
        return Moments._make([*statistics, tuple(rows[:0].copy() for rows in self.waiting)])


def _counted(*sample: np.ndarray) -> tuple[np.ndarray, ...]:
    """One sample's statistics, given as the fields of `Moments`, with its waiting rows taken in."""
    missing, infinite, before, old_mean, old_sd, lowest, highest, rows = sample
    columns = np.ascontiguousarray(rows.T)
    finite = np.isfinite(columns)
    count, gaps = finite.sum(axis=1), np.isnan(columns).sum(axis=1)
    lowest = np.minimum(lowest, columns.min(axis=1, where=finite, initial=np.inf))
    highest = np.maximum(highest, columns.max(axis=1, where=finite, initial=-np.inf))
    # In units of a power of two near the largest value, so that no square overflows.
    unit = np.ldexp(0.5, np.frexp(np.maximum(np.maximum(-lowest, highest), 0))[1])
    scaled, total = np.where(finite, columns, 0) / unit[:, None], np.maximum(before + count, 1)
    mean = (old_mean / unit * before + scaled.sum(axis=1)) / total
    squares = before * ((old_sd / unit) ** 2 + (old_mean / unit - mean) ** 2)
    squares += (((scaled - mean[:, None]) * finite) ** 2).sum(axis=1)
    counts = missing + gaps, infinite + len(rows) - count - gaps, before + count
    return *counts, mean * unit, np.sqrt(squares / total) * unit, lowest, highest
