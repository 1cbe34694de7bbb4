"""What time does to the rows: which of them belong together, and in which columns they depend on earlier ones."""

import functools
from typing import NamedTuple

import numpy as np

from betjax.design.findings import Declared
from betjax.design.grouping import Grouping, matched
from betjax.design.interleaving import interleaving, stacking
from betjax.design.keys import first_rows, one_each
from betjax.design.matching import MOST_WINDOWS, Windows
from betjax.design.samples import Both, Samples, picked
from betjax.design.serial import SUSPICIOUS, in_row_order, slow_columns, wanders
from betjax.design.sorting import Sorting, ticks

_PLAIN_TREND, _LEFT_OF_TREND = 8.0, 3.0  # standard scores. Without a clock, a weaker trend could cancel by luck.
_AMONG_STRATA = 6.0  # Strata differ in their variances, which gives the standard scores longer tails.
_CLOCKS_TRIED, _GLIMPSE = 2, 8192

Sortings = tuple[Sorting, Sorting]


class Timing(NamedTuple):
    """The comparisons of means that a design needs, and the windows within which its units may be exchanged."""

    beside: tuple[Grouping, ...] = ()
    """These share their columns with the rounds."""
    instead: tuple[Grouping, ...] = ()
    """These have theirs to themselves."""
    windows: Windows | None = None
    clock: int | None = None

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        """Those that have any column."""
        return tuple(grouping for grouping in (*self.beside, *self.instead) if len(grouping.columns))

    @property
    def slow(self) -> dict[int, float]:
        """The columns taken from the rounds, each with its number of independent stretches."""
        counts = [(at, own.stretches.get(at, own.windows.size)) for own in self.instead for at in own.columns.tolist()]
        return dict(sorted(counts, key=lambda entry: (entry[0], -entry[1])))


def timing(
    samples: Samples,
    units: Both | None,
    columns: np.ndarray,
    sortings: Sortings,
    declared: Declared,
    rng: np.random.Generator,
) -> Timing:
    """Match the units if they share a clock, and look for dependence unless the user has ruled it out."""
    weights = units and (1 / np.bincount(units[0])[units[0]], 1 / np.bincount(units[1])[units[1]])
    trusted = declared.independent or (declared.unit is not None and declared.time is None)
    if windows := _windows(samples, units, declared):
        by_row = (
            Windows((windows.of_rows[0][units[0]], windows.of_rows[1][units[1]]), windows.size) if units else windows
        )
        whole = matched(samples, columns, by_row, weights)
        trusted = trusted or (declared.paired and _sorted_apart(samples, sortings))
        instead = () if trusted else _within_windows(whole, samples, declared)
        if declared.paired:
            return Timing((whole,) if units else (), instead)
        fast = functools.reduce(np.setdiff1d, (own.columns for own in instead), columns)
        return Timing((whole._replace(columns=fast),), instead, windows, declared.time)
    if units:
        means = Grouping(samples, columns, Windows.by_unit(units, rng), weights)
        return Timing((means,)) if trusted else _among_units(means, units, sortings, declared, rng)
    if trusted:
        return Timing()
    series, clock = _along_rows(samples, columns, sortings, declared)
    # Matching by a column that is compared would hide its own difference.
    if clock is not None and clock >= samples[0].compared:
        return timing(samples, None, columns, sortings, declared._replace(time=clock), rng)
    return Timing((), (series, _taking_turns(samples, columns), *_stacked(samples, series.columns)))


def along_clock(
    found: Timing,
    clock: int,
    samples: Samples,
    units: Both | None,
    declared: Declared,
    columns: np.ndarray,
    rng: np.random.Generator,
) -> Timing:
    """With what the rows show in the order of a clock too, as when series that move together lie end to end."""
    x, y = (np.argsort(sample.column(clock), kind="stable") for sample in samples)
    ordered, back = (samples[0].take(x), samples[1].take(y)), (np.argsort(x), np.argsort(y))
    sortings = Sorting.of(ordered[0]), Sorting.of(ordered[1])
    again = timing(ordered, units and picked(units, (x, y)), columns, sortings, declared, rng)
    return found._replace(instead=(*found.instead, *(own.taking(back) for own in again.instead if len(own.columns))))


def hidden_clock(samples: Samples, columns: np.ndarray, sortings: Sortings) -> int | None:
    """In rows that are out of time order, a column of dates or an ignored one of ticks along which they are alike."""
    if all(sorting.clock is not None for sorting in sortings):
        return None
    x = samples[0]
    candidates = [at for at, kind in enumerate(x.kinds) if kind == "date" or (at >= x.compared and ticks(x, at))]
    for clock in candidates[:_CLOCKS_TRIED]:
        glimpses = [sample.take(sample.glimpse(_GLIMPSE)) for sample in samples]
        ordered = [sample.take(np.argsort(sample.column(clock), kind="stable")) for sample in glimpses]
        # The clock's like, such as a second date or the month, rise with it and show nothing.
        others = np.setdiff1d(columns, [clock, *Sorting.of(ordered[0]).columns])
        if len(slow_columns(ordered, others, functools.partial(in_row_order, ordered, None))):
            return clock
    return None


def _windows(samples: Samples, units: Both | None, declared: Declared) -> Windows | None:
    """Windows of units. Pairs are their own, and a unit's time is that of its first row."""
    if not declared.paired and declared.time is None:
        return None
    firsts = [first_rows(own) for own in units] if units else [np.arange(sample.size) for sample in samples]
    if declared.paired or declared.time is None:
        return Windows((np.argsort(np.argsort(firsts[0])),) * 2, len(firsts[0]))
    return Windows.by_clock(*(sample.column(declared.time)[rows] for sample, rows in zip(samples, firsts, strict=True)))


def _within_windows(whole: Grouping, samples: Samples, declared: Declared) -> tuple[Grouping, ...]:
    """Among matched rows, only what remains of the differences can make a column slow."""
    known = np.intersect1d(whole.columns, declared.slow).astype(int)
    found = whole._replace(columns=np.setdiff1d(whole.columns, known)).slow_columns(declared)
    series = whole.as_series(np.union1d(known, found))
    return (series,) if whole.weights else (series, _taking_turns(samples, whole.columns))


def _among_units(
    means: Grouping, units: Both, sortings: Sortings, declared: Declared, rng: np.random.Generator
) -> Timing:
    """The rounds see one row of each unit. The means of scattered units see all rows, and so fainter dependence."""
    samples, columns = means.samples, means.columns
    x, y = (sample.take(np.sort(rows)) for sample, rows in zip(samples, one_each(units, rng), strict=True))
    drawn, _ = _along_rows((x, y), columns, (Sorting.of(x), Sorting.of(y)), declared)
    series = Grouping(samples, columns, Windows.by_position((samples[0].size, samples[1].size)))
    scattered = any(np.count_nonzero(np.diff(own)) > 2 * own.max() for own in units)
    beside = (means, _along_rows(samples, columns, sortings, declared)[0]) if scattered else (means,)
    return Timing(beside, (series.as_series(drawn.columns),))


def _along_rows(
    samples: Samples, columns: np.ndarray, sortings: Sortings, declared: Declared
) -> tuple[Grouping, int | None]:
    """The columns that depend on earlier rows, beyond what sorting or a shared trend explains, and any shared clock."""
    sorted_by = [at for sorting in sortings for at in sorting.columns]
    within_strata = functools.partial(in_row_order, samples, [sorting.opens for sorting in sortings])
    limit = _AMONG_STRATA if any(sorting.opens[1:].any() for sorting in sortings) else declared.limit
    slow = slow_columns(samples, np.setdiff1d(columns, sorted_by), within_strata, limit, declared.least_step)
    if not len(slow):
        return Grouping(samples, slow, Windows((slow, slow), 0)), None
    clock = sortings[0].clock if sortings[0].clock == sortings[1].clock else None
    timed = None if clock is None else Windows.by_clock(samples[0].column(clock), samples[1].column(clock))
    grouping = Grouping(samples, slow, timed or Windows.by_position((samples[0].size, samples[1].size)))
    may_cancel = timed or (len(slow_columns(samples, slow, within_strata, _PLAIN_TREND)) and not wanders(samples, slow))
    limit = None if timed else _LEFT_OF_TREND
    if may_cancel and not len(slow_columns(samples, slow, grouping.against_rows, limit, declared.least_step)):
        slow = slow[:0]
    elif sorted_by:
        # In a series, a column that happens to be sorted is slow too, unless the samples hold separate ranges of it.
        others = np.array([at for at in columns.tolist() if at not in sorted_by or not _separate(samples, at)])
        slow = np.union1d(
            slow, slow_columns(samples, others, functools.partial(in_row_order, samples, None), SUSPICIOUS)
        )
    return grouping.as_series(slow), clock if timed else None


def _taking_turns(samples: Samples, columns: np.ndarray) -> Grouping:
    """The columns in which several series are interleaved, with each series as a window."""
    period, found = interleaving(samples, columns)
    x, y = (np.arange(sample.size if len(found) else 0) % period for sample in samples)
    return Grouping(samples, found, Windows((x, y), period))


def _stacked(samples: Samples, columns: np.ndarray) -> tuple[Grouping, ...]:
    """Series of about one length that move together and lie end to end, with each of their times as a window."""
    counts = [stacking(sample, columns) if len(columns) else 1 for sample in samples]
    if max(counts) == 1:
        return ()
    times = min(samples[0].size // counts[0], samples[1].size // counts[1], MOST_WINDOWS)
    x, y = (
        np.arange(own.size) * count % own.size * times // own.size for own, count in zip(samples, counts, strict=True)
    )
    return (Grouping(samples, columns, Windows((x, y), times)).as_series(columns),)


def _sorted_apart(samples: Samples, sortings: Sortings) -> bool:
    """Whether pairs are sorted by a value of one of their rows. That gives their differences a harmless trend."""
    x, y = samples
    firsts = [sorting.columns[0] for sorting in sortings if sorting.columns]
    return any(at < x.compared and not np.array_equal(x.column(at), y.column(at), equal_nan=True) for at in firsts)


def _separate(samples: Samples, column: int) -> bool:
    x, y = (sample.column(column) for sample in samples)
    return samples[0].kinds[column] != "category" and bool(x.max() <= y.min() or y.max() <= x.min())
