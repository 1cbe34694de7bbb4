"""How the rows of each column hang together, and the evidence that respects that."""

import functools
from typing import NamedTuple

import numpy as np

from betjax.sampling.matching import Windows
from betjax.sampling.samples import Both, Samples
from betjax.sampling.scores import Scores
from betjax.sampling.serial import SUSPICIOUS, Series, in_row_order, interleaving, slow_columns, stretches
from betjax.sampling.sorting import Sorting
from betjax.sampling.stretches import log_evidence, log_sum

_KIND_WEIGHTS = np.array([0.8, 0.2, 0.2, 0.2])  # for the kinds of score
_PLAIN_TREND, _LEFT_OF_TREND = 8.0, 3.0  # standard scores. Without a clock, a weaker trend could cancel by luck.


class Grouping(NamedTuple):
    """Windows of rows in which the samples' mean scores are compared."""

    samples: Samples
    columns: np.ndarray
    windows: Windows
    stretches: dict[int, float]
    """If the windows are a series: about how many independent stretches it holds, for each column."""
    weights: Both | None = None
    clock: int | None = None
    """The sorted column that the windows follow, if they were not declared."""

    def series(self, scores: Scores) -> Series:
        """The differences, window by window."""
        return [(self.windows.differences(self.samples, scores, self.weights), None)]

    def slow_columns(self, limit: float | None, least_step: float) -> np.ndarray:
        """The columns whose differences depend on those before."""
        return slow_columns(self.samples, self.columns, self.series, limit, least_step)

    def as_series(self, columns: np.ndarray) -> "Grouping":
        """The grouping as a series, for these columns."""
        scores = Scores.fit(self.samples, columns) if len(columns) else None
        return self._replace(columns=columns, stretches=stretches(self.series(scores), scores) if scores else {})

    def evidence(self, linear: bool) -> dict[int, tuple[float, int]]:
        """Each column's log e-value, and the kind of score that holds most of it."""
        scores = Scores.fit(self.samples, self.columns, linear=linear)
        (owners, kinds), found = scores.layout(), {}
        logs = log_evidence(*self.series(scores)[0][0][:2], ordered=bool(self.stretches))
        for column in np.unique(owners).tolist():
            weights = _KIND_WEIGHTS[kinds[owners == column]]
            own = logs[owners == column] + np.log(weights / weights.sum())
            found[column] = float(log_sum(own)), int(kinds[owners == column][own.argmax()])
        return found


def matched(samples: Samples, columns: np.ndarray, windows: Windows, weights: Both | None = None) -> Grouping:
    """Rows that are matched in time, less the trend that the samples share. It would swamp the scores' scale."""
    rows_each = sum(sample.size for sample in samples) // windows.size
    spans = [rows // max(8 // rows_each, 1) + 1 for rows in windows.of_rows]
    detrended = [list(sample.columns) for sample in samples]
    for column in (column for column in columns if samples[0].kinds[column] != "category"):
        values, pooled = [sample.column(column) for sample in samples], np.concatenate(spans)
        finite = np.isfinite(both := np.concatenate(values))
        with np.errstate(all="ignore"):
            trend = np.nan_to_num(np.bincount(pooled, np.where(finite, both, 0)) / np.bincount(pooled, finite))
            for own, cells, span in zip(detrended, values, spans, strict=True):
                own[column] = cells - trend[span]
    x, y = (sample._replace(columns=own) for sample, own in zip(samples, detrended, strict=True))
    return Grouping((x, y), columns, windows, {}, weights)


def along_rows(samples: Samples, columns: np.ndarray, sortings: tuple[Sorting, ...], least_step: float) -> Grouping:
    """The columns that depend on earlier rows, beyond what sorting or a trend that both samples share explains."""
    sizes, sorted_by = (samples[0].size, samples[1].size), [at for sorting in sortings for at in sorting.columns]
    within_strata = functools.partial(in_row_order, samples, [sorting.opens for sorting in sortings])
    slow = slow_columns(samples, np.setdiff1d(columns, sorted_by), within_strata, least_step=least_step)
    if not len(slow):
        return Grouping(samples, slow, Windows((slow, slow), 0), {})
    clock = sortings[0].clock if sortings[0].clock == sortings[1].clock else None
    windows = None if clock is None else Windows.by_clock(samples[0].column(clock), samples[1].column(clock))
    grouping = Grouping(samples, slow, windows or Windows.by_position(sizes), {}, clock=windows and clock)
    may_cancel = windows or len(slow_columns(samples, slow, within_strata, _PLAIN_TREND))
    limit = None if windows else _LEFT_OF_TREND
    if may_cancel and not len(matched(samples, slow, grouping.windows).slow_columns(limit, least_step)):
        return grouping.as_series(slow[:0])
    # In a series, a column that happens to be sorted is a slow one, unless the samples hold separate ranges of it.
    whole = functools.partial(in_row_order, samples, None)
    others = [at for at in columns.tolist() if at not in sorted_by or not _separate(samples, at)]
    slow = np.union1d(slow, slow_columns(samples, np.array(others), whole, SUSPICIOUS)) if sorted_by else slow
    return grouping.as_series(slow)


def taking_turns(samples: Samples, columns: np.ndarray) -> Grouping:
    """The columns in which several series are interleaved, with each series as a window."""
    period, found = interleaving(samples, columns) if len(columns) else (1, columns)
    x, y = (np.arange(sample.size if len(found) else 0) % period for sample in samples)
    return Grouping(samples, found, Windows((x, y), period), {})


def sorted_apart(samples: Samples, sortings: tuple[Sorting, ...]) -> bool:
    """Whether pairs are sorted by a value of one of their rows. That gives their differences a harmless trend."""
    x, y = samples
    firsts = [sorting.columns[0] for sorting in sortings if sorting.columns]
    return any(at < x.compared and not np.array_equal(x.column(at), y.column(at), equal_nan=True) for at in firsts)


def _separate(samples: Samples, column: int) -> bool:
    x, y = (sample.column(column) for sample in samples)
    return samples[0].kinds[column] != "category" and bool(x.max() <= y.min() or y.max() <= x.min())
