"""Rows that recur, and whether chance explains where.

If rows are independent draws from one distribution, the copies of a value fall into x and y as by coin tosses,
however discrete the data. Copies that keep to one sample are duplicates or a unit's rows. Copies that always
straddle the two are an overlap.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betjax.design.samples import Both, Sample, Samples, both

FEW_COPIES = 4
"""Rows that come up more often than this, on average, are more likely ties than copies."""

_SURPRISE = 7.0  # Minus the log of the chance below which a pattern is no coincidence.
_FEWEST_COPIED = 6  # A few rows that recur, such as a default, are a difference.
_MANY_VALUES = 50
_ROWS_READ = 4096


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
        total, in_x = counts_in(pooled, values), counts_in(np.sort(x) if len(values) else x, values)
        return cls(values, np.stack([in_x, total - in_x]), (len(x), len(y)))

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

    def unshared(self, rows: Both) -> Both | None:
        """Which of these tallied rows the other sample lacks; None unless far more straddle than could by chance.

        A common row is shared in the same proportion as the rare ones, and matches by chance beyond that.
        """
        expected, observed = self.chances().sum(), np.count_nonzero(self.confined)
        if observed >= expected / 3 or _shortfall(observed, expected) < _SURPRISE:
            return None
        lone = np.subtract(self.sizes, self.counts.sum(axis=1))
        counts, matched = (
            self.counts[lone.argmin()],
            np.count_nonzero((self.counts[lone.argmin()] == 1) & ~self.confined),
        )
        shared = np.minimum(np.ceil(counts * (matched + 1) / (matched + 1 + lone.min())), self.counts.min(axis=0))
        places = [np.searchsorted(self.values, side).clip(max=len(shared) - 1) for side in rows]
        sides = zip(rows, places, strict=True)
        return both((self.values[at] != side) | (occurrence(side) >= shared[at]) for side, at in sides)


def without_overlap(samples: Samples, columns: Sequence[int], identities: Both, tally: Tally) -> Both | None:
    """Which rows remain when those that both samples hold count once; None if the samples do not overlap.

    Shared rows stay in the sample with fewer rows of its own, so a snapshot's new rows are tested against the rest.
    """
    if (unshared := tally.unshared(identities)) is None or _match_by_chance(samples, columns, unshared[0]):
        return None
    fewer, more = sorted(map(np.count_nonzero, unshared))
    # Where rows also match by chance, each sample lost some of its own. Only equal losses are fair.
    if not (tally.confined.any() and fewer > more / 2):
        unshared[int(np.count_nonzero(unshared[0]) != fewer)][:] = True
    return unshared


def copied_rows(samples: Samples, tally: Tally) -> np.ndarray:
    """The identities of the rows that are duplicated, unless chance or ties explain them.

    Many equal values in one measured column are ties: when prices move off their old values, that is a difference.
    """
    counts = tally.counts.sum(axis=0)
    if tally.confined.sum() < _FEWEST_COPIED or tally.confinement() <= 0.5:
        return tally.values[:0]
    if not all(has_room(sample, range(sample.compared)) for sample in samples):
        return tally.values[:0]
    if sum(tally.sizes) > FEW_COPIES * (sum(tally.sizes) - (counts[tally.confined] - 1).sum()):
        columns = (Tally.of(samples[0].column(at), samples[1].column(at)) for at in range(samples[0].compared))
        if sum(own.confined.sum() >= 2 * _MANY_VALUES and own.confinement() > 0.5 for own in columns) < 2:
            return tally.values[:0]
    return tally.values[tally.confined & (counts <= FEW_COPIES**2 * np.median(counts[tally.confined]))]


def has_room(sample: Sample, columns: Sequence[int]) -> bool:
    """Whether these columns could take far more values than they do, so that equal rows are remarkable."""
    cells = sample.take(sample.subsample(_ROWS_READ))
    distinct, room = len(np.unique(cells.identities(columns))), 1.0
    for column in columns:
        steps = np.diff(np.unique(cells.column(column)[np.isfinite(cells.column(column))]))
        on_grid = len(steps) < 10 or np.mean(abs(np.diff(steps)) < 0.1 * steps[1:]) > 0.25
        room *= len(steps) + 1 if on_grid or sample.kinds[column] == "category" else np.inf
    repeats = cells.size - distinct  # About distinct² / room of them would come by chance.
    return room >= _MANY_VALUES * distinct * (max(distinct / repeats, 1) if repeats > 2 else 1)


def occurrence(values: np.ndarray) -> np.ndarray:
    """How many times each value has come up before."""
    order = np.argsort(values, kind="stable")
    earlier = np.empty(len(values), int)
    earlier[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return earlier


def _match_by_chance(samples: Samples, columns: Sequence[int], unshared: np.ndarray) -> bool:
    """With one grid of times or ids in both samples, rows match whenever their few other values happen to."""
    x, y = samples
    head = x.take(x.subsample(_ROWS_READ))
    grid = max(columns, key=lambda at: len(np.unique(head.column(at))))
    if len(columns) == 1:
        return False
    others = np.unique(head.identities([at for at in columns if at != grid]), return_counts=True)[1] / head.size
    mismatched = unshared[np.isin(x.column(grid), y.column(grid))]
    chance = float(others @ others)
    return chance > 1 / _MANY_VALUES and int(mismatched.sum()) >= len(mismatched) * (1 - chance) / 2


def counts_in(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How often each of the values occurs in a sorted array."""
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values, "left")


def _shortfall(observed: int | np.integer, expected: float) -> float:
    """Chernoff's bound on minus the log of the chance of so few events."""
    if observed >= expected:
        return 0.0
    return float(expected - observed + (observed * np.log(observed / expected) if observed else 0))
