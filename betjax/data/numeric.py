"""Columns of numbers, dates and durations: read exactly, checked, and moved to where float32 can tell them apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betjax.core.domain import Domain, Invariance
from betjax.data import values
from betjax.data.tables import Table

LARGEST = 1e15
"""Finite values are clipped here, so that their squares fit in float32."""

_FAR = 2.0**12  # spreads from zero, beyond which float32 keeps under 12 bits of a column's variation
_ORDINARY = 20  # spreads within 2**±20 need no rescaling
_CALIBRATION_ROUNDS = 128
_MERGE_COST, _MERGE_LIMIT = 8, 64

Rows = np.ndarray | slice


def read_numbers(table: Table, positions: Sequence[int], kinds: Sequence[str], rows: Rows) -> np.ndarray:
    """Some rows as `(2, rows, columns)`: two parts whose sum is each value. Categories read as missing."""
    columns = table.columns
    if isinstance(columns, np.ndarray) and columns.dtype.kind in "biuf" and "category" not in kinds:
        high, low = values.as_numbers(columns.T[rows])
        parts = np.empty((2, *high.shape))
        parts[0], parts[1] = high, low
        return parts
    parts = np.zeros((2, len(positions), len(range(table.rows)[rows] if isinstance(rows, slice) else rows)))
    for index, position in enumerate(positions):
        kind = kinds[position]
        try:
            cells = (np.nan, 0.0) if kind == "category" else values.as_numbers(columns[position][rows], kind)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"column {table.names[position]!r} of {table.side}: {error}") from None
        parts[0, index], parts[1, index] = cells
    return parts.transpose(0, 2, 1)


def match_precision(high: np.ndarray, tables: Sequence[Table], positions: Sequence[int]) -> None:
    """Round both samples to the coarser one's floats, in place. Else 0.1 in float32 would differ from 0.1."""
    sizes = {tuple(float_sizes(table, positions)) for table in tables}
    if len(sizes) == 1:
        return
    for size in set().union(*sizes) - {8}:
        coarse = np.min(list(sizes), axis=0) == size
        rounded = high[..., coarse].astype(f"f{size}")
        high[..., coarse] = np.where(np.isfinite(rounded), rounded, high[..., coarse])


def float_sizes(table: Table, positions: Sequence[int]) -> list[int]:
    """The bytes in each column's floats; 8 for any other type."""

    def size(dtype: np.dtype) -> int:
        return min(dtype.itemsize, 8) if dtype.kind == "f" else 8

    if isinstance(table.columns, np.ndarray):
        return [size(table.columns.dtype)] * len(positions)
    return [size(table.columns[position].dtype) for position in positions]


def first_violation(numbers: np.ndarray, domain: Domain) -> tuple[int, int, str] | None:
    """The row and column of the first value that the test cannot take, and what is wrong with it."""
    if not domain.takes_missing and not (finite := np.isfinite(numbers)).all():
        row, column = np.argwhere(~finite)[0]
        what = "a missing value (NaN)" if np.isnan(numbers[row, column]) else "an infinite value"
        return row, column, f"{what}, which this test cannot take. The default test can"
    if domain.bounds is None:
        return None
    if {np.size(bound) for bound in domain.bounds} - {1, numbers.shape[1]}:
        raise ValueError(f"the bounds must be single numbers or one for each of the {numbers.shape[1]} columns")
    low, high = (np.broadcast_to(np.ravel(bound), numbers.shape[1]) for bound in domain.bounds)
    for row, column in np.argwhere((numbers < low) | (numbers > high))[:1]:
        bounds = f"[{low[column]:g}, {high[column]:g}]"
        return row, column, f"{numbers[row, column]}, outside the declared bounds {bounds}. Declare wider ones"
    return None


class Scaling(NamedTuple):
    """Each column's origin and spread, taken from both samples pooled. Ordinary columns are left as they are."""

    origin: np.ndarray
    """`(2, columns)`, in the two parts of `read_numbers`."""
    spread: np.ndarray
    """NaN until the column has had a finite value."""
    merges: np.ndarray
    """Rises when rounding makes the values of a round equal, and falls when it keeps them apart."""

    @classmethod
    def unset(cls, width: int) -> "Scaling":
        """The scaling before any row."""
        return cls(np.zeros((2, width)), np.full(width, np.nan), np.zeros(width, np.int64))

    def encode(self, parts: np.ndarray, invariance: Invariance, dtype: type) -> tuple["Scaling", np.ndarray]:
        """Turn `(2 parts, size, n, columns)` into what the test sees, refitting a column that needs it."""
        if invariance == Invariance.NONE:
            return self, parts[0] + parts[1]
        if (unset := np.isnan(self.spread)).any():
            self = self._fitted(parts, np.isfinite(parts[0]).any(axis=0) & unset)
        encoded = self._moved(parts, invariance, dtype)
        equal = (encoded[0] == encoded[1:]).all(axis=0)
        if not equal.any() and not self.merges.any():
            return self, encoded
        merged = equal & (parts[:, :1] != parts[:, 1:]).any(axis=(0, 1))
        apart = np.fmax.reduce(encoded) > np.fmin.reduce(encoded)
        merges = np.maximum(self.merges + _MERGE_COST * merged.sum(axis=0) - apart.sum(axis=0), 0)
        if not (stale := merges > _MERGE_LIMIT).any():
            return self._replace(merges=merges), encoded
        # The first rows were unlike these. Any change that treats both samples alike keeps the test valid.
        self = self._fitted(parts, merged & stale)._replace(merges=np.where(stale, 0, merges))
        return self, self._moved(parts, invariance, dtype)

    def _moved(self, parts: np.ndarray, invariance: Invariance, dtype: type) -> np.ndarray:
        moved = (parts[0] - self.origin[0]) + (parts[1] - self.origin[1])
        if invariance >= Invariance.SCALE:
            spread = self.spread if invariance == Invariance.UNITS else np.fmax.reduce(self.spread, initial=0)
            exponent = np.frexp(spread)[1]
            if (unusual := np.abs(exponent) > _ORDINARY).any():
                moved = np.ldexp(moved, -exponent * unusual)
        return np.where(np.isinf(parts[0]), parts[0], moved.clip(-LARGEST, LARGEST)).astype(dtype)

    def _fitted(self, parts: np.ndarray, chosen: np.ndarray) -> "Scaling":
        """Fit each column to its first few `chosen` rounds, if it has any."""
        refit = chosen.any(axis=0)
        if not refit.any():
            return self
        first = np.argsort(~chosen, axis=0, kind="stable")[:_CALIBRATION_ROUNDS]
        sample = np.take_along_axis(np.where(chosen, parts, np.nan), first[None, None], axis=2)
        high, low = sample.reshape(2, -1, chosen.shape[1])
        centre = _distinct_median(high)
        residuals = (high - centre) + low
        fine_centre = _distinct_median(residuals)
        deviations = np.abs(residuals - fine_centre)
        spread = _distinct_median(np.where(deviations > 0, deviations, np.nan))
        spread = np.where(np.isnan(spread), np.where(centre == 0, 1, np.minimum(np.abs(centre), 1)), spread)
        origin = np.where(np.abs(centre + fine_centre) / _FAR > spread, [centre, fine_centre], 0)
        return self._replace(origin=np.where(refit, origin, self.origin), spread=np.where(refit, spread, self.spread))


def _distinct_median(sample: np.ndarray) -> np.ndarray:
    """Each column's lower median over its distinct finite values, which a common filler value cannot drag away."""
    ordered = np.sort(np.where(np.isfinite(sample), sample, np.nan), axis=0)
    ordered[1:][ordered[1:] == ordered[:-1]] = np.nan
    middle = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0) // 2
    return np.sort(ordered, axis=0)[middle, np.arange(sample.shape[1])]
