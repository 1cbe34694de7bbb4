"""Running summaries of the numeric columns, in the user's own units."""

from typing import NamedTuple

import numpy as np

_WAITING_PAIRS = 32


class Moments(NamedTuple):
    """Statistics of shape `(2 samples, columns)`. All but `missing` and `infinite` are about finite values."""

    missing: np.ndarray
    infinite: np.ndarray
    finite: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    waiting: np.ndarray
    """A few pairs not yet counted, `(2, pairs, columns)`. Counting them one at a time would slow a stream."""

    @classmethod
    def empty(cls, width: int) -> "Moments":
        """The summary of no rows."""
        zero = np.zeros((2, width))
        return cls(zero, zero, zero, zero, zero, zero + np.inf, zero - np.inf, np.zeros((2, 0, width)))

    def add(self, pairs: np.ndarray) -> "Moments":
        """The summary with more pairs."""
        self = self._replace(waiting=np.concatenate([self.waiting, pairs], axis=1))
        return self if self.waiting.shape[1] < _WAITING_PAIRS else self.settled()

    def settled(self) -> "Moments":
        """The summary with no pair left waiting."""
        pairs = np.ascontiguousarray(self.waiting.transpose(0, 2, 1))
        finite = np.isfinite(pairs)
        count, missing = finite.sum(axis=2), np.isnan(pairs).sum(axis=2)
        lowest = np.minimum(self.lowest, pairs.min(axis=2, where=finite, initial=np.inf))
        highest = np.maximum(self.highest, pairs.max(axis=2, where=finite, initial=-np.inf))
        # In units of a power of two near the largest value, so that no square overflows.
        unit = np.ldexp(0.5, np.frexp(np.maximum(np.maximum(-lowest, highest), 0))[1])
        scaled, total = np.where(finite, pairs, 0) / unit[..., None], np.maximum(self.finite + count, 1)
        mean = (self.mean / unit * self.finite + scaled.sum(axis=2)) / total
        squares = self.finite * ((self.sd / unit) ** 2 + (self.mean / unit - mean) ** 2)
        squares += (((scaled - mean[..., None]) * finite) ** 2).sum(axis=2)
        counts = self.missing + missing, self.infinite + pairs.shape[2] - count - missing, self.finite + count
        return Moments(
            *counts, mean * unit, np.sqrt(squares / total) * unit, lowest, highest, self.waiting[:, :0].copy()
        )
