"""Comparing the samples' mean scores, window by window."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from betjax.design.findings import Declared
from betjax.design.matching import Windows
from betjax.design.samples import Both, Samples, picked
from betjax.design.scores import Scores, Series
from betjax.design.serial import in_row_order, slow_columns, stretches
from betjax.design.stretches import log_evidence, log_sum
from betjax.design.variance import by_block_length

_CLEAR_TREND = 5  # standard errors
_KIND_WEIGHTS = np.array([0.8, 0.2, 0.2, 0.2])  # for the kinds of score


class Grouping(NamedTuple):
    """Windows of rows in which the samples' mean scores are compared."""

    samples: Samples
    columns: np.ndarray
    windows: Windows
    weights: Both | None = None
    """Each row's share of its unit."""
    stretches: Mapping[int, float] = {}
    """If the windows are a series: about how many independent stretches it holds, for each column."""

    def series(self, scores: Scores) -> Series:
        """The differences, window by window."""
        return [(self.windows.differences(self.samples, scores, self.weights), None)]

    def against_rows(self, scores: Scores) -> Series:
        """The same, with all the rows' variance as their noise. That is what shuffled rounds allow for."""
        own = [by_block_length(sums) for sums, _ in in_row_order(self.samples, None, scores)]
        squares, freedom = (np.sum(parts, axis=(0, 1))[0] for parts in zip(*own, strict=True))
        return [(self.series(scores)[0][0]._replace(squares=squares, freedom=freedom), None)]

    def slow_columns(self, declared: Declared) -> np.ndarray:
        """The columns whose differences depend on those before."""
        return slow_columns(
            self.samples, self.columns, self.series, declared.limit, declared.least_step, declared.recorded
        )

    def as_series(self, columns: np.ndarray) -> "Grouping":
        """The grouping as a series, for these columns."""
        scores = Scores.fit(self.samples, columns) if len(columns) else None
        return self._replace(columns=columns, stretches=stretches(self.series(scores), scores) if scores else {})

    def taking(self, rows: Both) -> "Grouping":
        """The same windows, for the rows in another order."""
        x, y = (sample.take(own) for sample, own in zip(self.samples, rows, strict=True))
        windows = self.windows._replace(of_rows=picked(self.windows.of_rows, rows))
        return self._replace(samples=(x, y), windows=windows, weights=self.weights and picked(self.weights, rows))

    def evidence(self, linear: bool) -> dict[int, tuple[float, int]]:
        """Each column's log e-value, and the kind of score that holds most of it."""
        scores = Scores.fit(self.samples, self.columns, linear=linear)
        (owners, kinds), found = scores.layout(), {}
        x, y = self.windows.sums(self.samples, scores, self.weights)
        logs = log_evidence(*x.minus(y)[:2], ordered=bool(self.stretches), pooled=x.plus(y))
        for column in np.unique(owners).tolist():
            weights = _KIND_WEIGHTS[kinds[owners == column]]
            own = logs[owners == column] + np.log(weights / weights.sum())
            found[column] = float(log_sum(own)), int(kinds[owners == column][own.argmax()])
        return found


def matched(samples: Samples, columns: np.ndarray, windows: Windows, weights: Both | None = None) -> Grouping:
    """Rows that are matched in time, less the trend that the samples share. It would swamp the scores' scale."""
    rows_each = sum(sample.size for sample in samples) // windows.size
    spans = np.concatenate(windows.of_rows) // max(8 // rows_each, 1) + 1
    x, y = (list(sample.columns) for sample in samples)
    for column in (column for column in columns if samples[0].kinds[column] != "category"):
        values = np.concatenate([sample.column(column) for sample in samples])
        x[column], y[column] = np.split(_residuals(values, spans), [samples[0].size])
    residuals = samples[0]._replace(columns=x, centred=True), samples[1]._replace(columns=y, centred=True)
    return Grouping(residuals, columns, windows, weights)


def _residuals(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The values less their span's mean; or their median if spans differ only by chance, as a mean ties rows."""
    if not (finite := np.isfinite(values)).any():
        return values
    with np.errstate(all="ignore"):
        trend = np.nan_to_num(np.bincount(spans, np.where(finite, values, 0)) / np.bincount(spans, finite))[spans]
        count = np.count_nonzero(np.bincount(spans, finite))
        chance = min((count + _CLEAR_TREND * np.sqrt(2 * count)) / finite.sum(), 0.5)
        return values - (trend if trend[finite].var() > chance * values[finite].var() else np.median(values[finite]))
