"""Finding the column, if any, that says which rows belong to one unit."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betjax.design.repeats import Tally, has_room
from betjax.design.samples import Both, Sample, Samples
from betjax.design.scores import Scores
from betjax.design.sorting import evenly_spread
from betjax.design.variance import NO_VARIANCE, standard_score, threshold

_MANY_VALUES, _SOME_VALUES = 30, 4  # in each sample
_UNITS_EXAMINED = 2048
_COLUMNS_EXAMINED = 64


class Key(NamedTuple):
    """A column whose values repeat within each sample and seldom across."""

    column: int
    is_name: bool
    """Whether its values merely name the units, as an identifier's do, so that comparing them means nothing."""
    repeated_rows: int


def find_keys(samples: Samples) -> list[Key]:
    """Every key, with the one that makes the fewest units first."""
    keys = filter(None, (_as_key(samples, column) for column in range(len(samples[0].kinds))))
    return sorted(keys, key=lambda key: -key.repeated_rows)


def find_paired_keys(samples: Samples) -> list[Key]:
    """Keys of paired rows, which share their key: ignored columns and names that group the pairs' differences."""
    x, y = samples
    candidates = [
        column
        for column, kind in enumerate(x.kinds)
        if (column >= x.compared or kind == "category")
        and _MANY_VALUES <= len(np.unique(x.column(column))) < 0.9 * x.size
        and np.array_equal(x.column(column), y.column(column), equal_nan=True)
    ]
    if not candidates:
        return find_keys(samples)
    with np.errstate(invalid="ignore"):
        columns = [x.column(at) - (0 if at in candidates else y.column(at)) for at in range(len(x.kinds))]
    differences = x._replace(columns=columns)
    keys = [
        Key(column, True, x.size - len(np.unique(columns[column])))
        for column in candidates
        if _groups_others([differences], column, chance=0.05)
    ]
    return sorted(keys, key=lambda key: -key.repeated_rows)


def find_key_within(sample: Sample, split: int) -> int | None:
    """In one table of two halves, a fine-grained column whose equal values come with alike rows in the other half."""
    found = {}
    for own, others in itertools.permutations(np.split(np.arange(sample.compared), [split])):
        for column in own.tolist():
            distinct = len(np.unique(sample.column(column), equal_nan=False))
            repeats = _MANY_VALUES <= distinct < 0.98 * sample.size and has_room(sample, [column])
            if repeats and _groups_others([sample], column, 0.05, others):
                found[column] = distinct
    return min(found, key=found.__getitem__, default=None)


def units_of(values: np.ndarray) -> np.ndarray:
    """Number the units in the order of their values. A row with no value is a unit by itself."""
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def one_each(units: Both, rng: np.random.Generator, paired: bool = False) -> Both:
    """One row of each unit, drawn at random."""
    orders = [rng.permutation(len(own)) for own in units]
    x, y = (rows[first_rows(own[rows])] for own, rows in zip(units, orders, strict=True))
    return x, x if paired else y


def first_rows(units: np.ndarray) -> np.ndarray:
    """Where each unit first comes up."""
    return np.unique(units, return_index=True)[1]


def _as_key(samples: Samples, column: int) -> Key | None:
    tally = Tally.of(samples[0].column(column), samples[1].column(column))
    kind, is_compared = samples[0].kinds[column], column < samples[0].compared
    if tally.confinement() < (0.5 if is_compared else 0.1):
        return None
    repeated_rows = int(tally.counts.sum()) - len(tally.values)
    if not is_compared:
        return Key(column, True, repeated_rows) if _groups_others(samples, column, chance=0.3) else None
    # A compared column whose values are new may simply differ. It takes more to call it a key.
    fewest = min(np.count_nonzero(counts[tally.confined]) for counts in tally.counts)
    if fewest < _SOME_VALUES:
        return None
    if kind == "category":
        is_name = _groups_others(samples, column, chance=0.01)
        return Key(column, is_name, repeated_rows) if is_name or fewest >= _MANY_VALUES else None
    is_name = kind == "number" and _serial_numbers(samples, column)
    is_fine = all(has_room(sample, [column]) for sample in samples)
    if (is_name or kind == "date") and _groups_others(samples, column, chance=0.01):
        return Key(column, is_name, repeated_rows)
    middles = [np.median(tally.values[counts > 1]) for counts in tally.counts]
    interleaved = is_name and fewest >= _MANY_VALUES and abs(middles[0] - middles[1]) < np.ptp(tally.values) / 4
    return Key(column, False, repeated_rows) if is_fine or interleaved else None


def _serial_numbers(samples: Samples, column: int) -> bool:
    """Whole numbers, evenly spread, in like steps in both samples: a measurement in new units is not."""
    distinct = [np.unique(own[np.isfinite(own)]) for own in (sample.column(column) for sample in samples)]
    steps = [np.median(np.diff(values)) for values in distinct]
    return max(steps) <= 5 * min(steps) and all(
        (values % 1 == 0).all() and evenly_spread(values, slack=2) for values in distinct
    )


def _groups_others(samples: Sequence[Sample], column: int, chance: float, others: np.ndarray | None = None) -> bool:
    """Whether another column's means differ between units with neighbouring values.

    A measurement is related to other columns too, but smoothly, so its neighbouring values agree.
    """
    others = np.setdiff1d(np.arange(samples[0].compared) if others is None else others, column)[:_COLUMNS_EXAMINED]
    if not len(others):
        return False
    scores, analyses = Scores.fit(samples, others), []
    for sample in samples:
        units = units_of(sample.column(column))
        repeats = np.bincount(units) > 1
        renumbered = np.where(repeats & (np.cumsum(repeats) <= _UNITS_EXAMINED), np.cumsum(repeats) - 1, -1)
        if (count := renumbered.max() + 1) > 1:
            sums = scores.sums(sample, renumbered[units], count)
            steps = np.diff(sums.totals / sums.counts, axis=1) ** 2 @ (1 / (1 / sums.counts[1:] + 1 / sums.counts[:-1]))
            analyses.append(np.broadcast_arrays(steps, count - 1, sums.squares, sums.freedom, sums.events))
    if not analyses:
        return False
    steps, count, within, freedom, events = np.sum(analyses, axis=0)
    ratios = steps / count / np.maximum(within / freedom, NO_VARIANCE)
    # Successive steps share a unit, which leaves two thirds of their degrees of freedom.
    return bool(standard_score(ratios, count * 2 / 3, freedom, events).max() > threshold(chance, len(ratios)))
