"""Groupings of rows by a column that names units, such as users."""

from collections.abc import Sequence

import numpy as np

from betjax.design.dispersion import FALSE_FLAGS, MOST_GROUPS, NO_VARIANCE, standard_score, threshold
from betjax.design.repeats import Tally, has_room
from betjax.design.samples import Both, Sample, Samples, both
from betjax.design.scores import JOINT, Scores
from betjax.design.sorting import evenly_spread

MANY_UNITS = 20
"""A compared column with fewer new values than this has changed, and names no units."""

_COLUMNS_EXAMINED = 64
_IGNORED_CHANCE = 0.3  # Taking an ignored column for a key hides nothing, so a hint is enough.


def find_keys(samples: Samples, paired: bool) -> list[int]:
    """The columns that name units, the coarsest first. Their values keep to one sample, or are those of the pairs."""
    x, y = samples
    candidates = [at for at, kind in enumerate(x.kinds) if kind == "category" or (kind == "number" and _whole(x, at))]
    keys = [at for at in candidates if _is_key(samples, at)]
    for at in (at for at in candidates if paired and (at >= x.compared or x.kinds[at] == "category")):
        values = x.column(at)
        if np.array_equal(values, y.column(at), True) and MANY_UNITS <= len(np.unique(values)) < 0.9 * x.size:
            with np.errstate(invalid="ignore"):
                differences = [x.column(own) - (0 if own == at else y.column(own)) for own in range(len(x.kinds))]
            keys += [at] * groups_others([x._replace(columns=differences)], at, range(x.compared), 10 * FALSE_FLAGS)
    return sorted(keys, key=lambda at: len(np.unique(x.column(at))))


def find_key_within(sample: Sample, split: int) -> int | None:
    """In one table of two halves, a fine-grained column whose equal values come with alike rows in the other half."""
    found, halves = {}, (range(split), range(split, sample.compared))
    for column in range(sample.compared):
        distinct = len(np.unique(sample.column(column), equal_nan=False))
        repeats = MANY_UNITS <= distinct < 0.98 * sample.size and has_room(sample, [column])
        if repeats and groups_others([sample], column, halves[column < split], 10 * FALSE_FLAGS):
            found[column] = distinct
    return min(found, key=found.__getitem__, default=None)


def groups_others(samples: Sequence[Sample], column: int, others: Sequence[int], chance: float) -> bool:
    """Whether the other columns are overdispersed among the groups of rows that share a value of this one.

    A measurement is related to other columns too, but smoothly, so only the steps between neighbouring values count.
    """
    if not len(scored := np.setdiff1d(others, column)[:_COLUMNS_EXAMINED].astype(int)):
        return False
    scores, analyses = Scores.fit(samples, scored), []
    for sample in samples:
        units = units_of(sample.column(column))
        repeats = np.bincount(units) > 1
        renumbered = np.where(repeats & (np.cumsum(repeats) <= MOST_GROUPS), np.cumsum(repeats) - 1, -1)
        if (count := renumbered.max() + 1) > 1:
            sums = scores.sums(sample, renumbered[units], count)
            means, precisions = sums.totals / sums.counts, 1 / (1 / sums.counts[1:] + 1 / sums.counts[:-1])
            steps, among = np.diff(means) ** 2 @ precisions, (means - sums.means[:, None]) ** 2 @ sums.counts
            analyses.append(np.broadcast_arrays(steps, among, count - 1, sums.squares, sums.dof, sums.events))
    if not analyses:
        return False
    steps, among, count, within, dof, events = np.sum(analyses, axis=0)
    ratios = steps / count / np.maximum(within / dof, NO_VARIANCE) * (4 * steps > among) * (scores.layout()[0] != JOINT)
    # Successive steps share a unit, which leaves two thirds of their degrees of freedom.
    return bool((standard_score(ratios, count * 2 / 3, dof, events) > threshold(chance, len(ratios))).any())


def units_of(values: np.ndarray) -> np.ndarray:
    """Number the units in the order of their values. A row with no value is a unit by itself."""
    return np.unique(values, return_inverse=True, equal_nan=False)[1]


def one_each(units: Both, rng: np.random.Generator, paired: bool = False) -> Both:
    """One row of each unit, drawn at random."""
    orders = [rng.permutation(len(side)) for side in units]
    x, y = both(rows[first_rows(side[rows])] for side, rows in zip(units, orders, strict=True))
    return x, x if paired else y


def first_rows(units: np.ndarray) -> np.ndarray:
    """Where each unit first comes up."""
    return np.unique(units, return_index=True)[1]


def _is_key(samples: Samples, column: int) -> bool:
    x, y = samples
    tally, others = Tally.of(x.column(column), y.column(column)), range(x.compared)
    if column >= x.compared:
        return tally.confinement() > 0.1 and groups_others(samples, column, others, _IGNORED_CHANCE)
    if tally.confinement() < 0.5 or np.count_nonzero(tally.counts[:, tally.confined], axis=1).min() < MANY_UNITS / 2:
        return False
    distinct = [np.unique(values[np.isfinite(values)]) for values in (x.column(column), y.column(column))]
    if min(map(len, distinct)) < MANY_UNITS:
        return False
    # Serial numbers are evenly spread, in like steps in both samples. A measurement in new units is not.
    steps = [np.median(np.diff(values)) for values in distinct]
    serial = max(steps) <= 5 * min(steps) and all(evenly_spread(values, slack=2) for values in distinct)
    # A label that fixes the value, as a product does its price, is no sign that the value names anything.
    fixing = [at for at in others if x.kinds[at] == "category" and _distinct(x, [at]) == _distinct(x, [at, column])]
    is_name = x.kinds[column] == "category" or (serial and _whole(y, column))
    return is_name and groups_others(samples, column, [at for at in others if at not in fixing], 2 * FALSE_FLAGS)


def _whole(sample: Sample, column: int) -> bool:
    with np.errstate(invalid="ignore"):
        return not (sample.columns[column][:64] % 1.0 > 0).any()


def _distinct(sample: Sample, columns: list[int]) -> int:
    return len(np.unique(sample.identities(columns)))
