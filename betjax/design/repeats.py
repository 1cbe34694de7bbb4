"""Values that recur, and whether chance explains where.

If rows are independent draws from one distribution, the copies of a value fall into x and y as by coin tosses,
however discrete the data. Copies that keep to one sample are duplicates or a unit's rows. Copies that always
straddle the two are an overlap.
"""

from typing import NamedTuple

import numpy as np

from betjax.design.samples import Sample

_SURPRISE = 7.0  # Minus the log of the chance below which a pattern is no coincidence.
_FEWEST_DISTINCT = 20
_ROOM = 30  # A table has room if it could hold this many times the distinct rows that it does.
_GLIMPSE = 4096


class Tally(NamedTuple):
    """How often each value that occurs more than once occurs in each sample."""

    values: np.ndarray
    counts: np.ndarray
    """`(2, values)`."""
    sizes: tuple[int, int]

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray) -> "Tally":
        """Count. Missing values never repeat."""
        pooled = np.concatenate([x, y])
        pooled.sort()
        recurs = pooled[1:] == pooled[:-1]
        values = pooled[1:][recurs & np.append(~recurs[1:], True)[: len(recurs)]]
        total, own = _counts(pooled, values), _counts(np.sort(x) if len(values) else x, values)
        return cls(values, np.stack([own, total - own]), (len(x), len(y)))

    @property
    def confined(self) -> np.ndarray:
        """Whether each value keeps to one sample."""
        return self.counts.min(axis=0) == 0

    def chances(self) -> np.ndarray:
        """The chance that each would, if rows were independent."""
        share, total = self.sizes[0] / sum(self.sizes), self.counts.sum(axis=0)
        return share**total + (1 - share) ** total

    def confinement(self) -> float:
        """The share of the values expected in both samples that keep to one; 0 if that could be chance."""
        expected, observed = len(self.values) - self.chances().sum(), np.count_nonzero(~self.confined)
        surprise = _shortfall(observed, expected) if observed else -np.log(np.maximum(self.chances(), 1e-9)).sum()
        return float(1 - observed / expected) if surprise > _SURPRISE else 0.0

    def overlaps(self) -> bool:
        """Whether values straddle the samples far more often than they could by chance."""
        expected, observed = self.chances().sum(), np.count_nonzero(self.confined)
        return bool(observed < expected / 3) and _shortfall(observed, expected) > _SURPRISE


def has_room(sample: Sample, columns: range | list[int]) -> bool:
    """Whether these columns could take far more values than they do, so that equal rows are remarkable.

    Without this, a discrete column that moves off its old values would look like copies, and the move be lost.
    """
    cells = sample.take(sample.glimpse(_GLIMPSE))
    distinct, room = len(np.unique(cells.identities(columns))), 1.0
    if distinct < _FEWEST_DISTINCT and distinct < cells.size / 2:
        return False
    for column in columns:
        values = np.unique(cells.column(column))
        room *= len(values) if sample.kinds[column] == "category" or _on_grid(values) else np.inf
    repeats = cells.size - distinct  # About distinct² / room of them would come by chance.
    return room >= _ROOM * distinct * (max(distinct / repeats, 1) if repeats > 2 else 1)


def _counts(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values, "left")


def _shortfall(observed: int | np.integer, expected: float) -> float:
    """Chernoff's bound on minus the log of the chance of so few events."""
    if observed >= expected:
        return 0.0
    return float(expected - observed + (observed * np.log(observed / expected) if observed else 0))


def _on_grid(values: np.ndarray) -> bool:
    """Whether these distinct, sorted values are few, or often evenly spaced."""
    steps = np.diff(values[np.isfinite(values)])
    return len(steps) < _FEWEST_DISTINCT // 2 or bool(np.mean(abs(np.diff(steps)) < 0.1 * steps[1:]) > 0.25)
