"""Running summaries of the numeric columns, in the user's own units."""

from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    """Statistics of shape `(samples, columns)`. All but `missing` and `infinite` are about finite values."""

    missing: np.ndarray
    infinite: np.ndarray
    finite: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    @classmethod
    def empty(cls, samples: int, width: int) -> "Moments":
        """The summary of no rows."""
        zero = np.zeros((samples, width))
        return cls(zero, zero, zero, zero, zero, zero + np.inf, zero - np.inf)

    def add(self, *samples: np.ndarray) -> "Moments":
        """The summary with more rows of each sample."""
        counted = (_counted(*sample) for sample in zip(*self, samples, strict=True))
        return Moments(*map(np.stack, zip(*counted, strict=True)))


def _counted(*sample: np.ndarray) -> tuple[np.ndarray, ...]:
    """One sample's statistics, given as the fields of `Moments`, and then more rows to take in."""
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
