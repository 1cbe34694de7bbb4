"""What a comparison keeps about the size of its differences, batch by batch and in constant memory."""

from typing import NamedTuple

import numpy as np

from betjax.data import values
from betjax.data.tables import Table
from betjax.design.design import Design
from betjax.design.samples import Both, Sample, Samples
from betjax.metrics.sketch import Sketch
from betjax.metrics.sums import LabelSums, MeanSums

_MOST_DISTINCT = 1024  # beyond this, labels are names or free text, and their shares say nothing
_WAITING_PAIRS = 64


class Measures(NamedTuple):
    """Columns are known by their place in the schema."""

    numeric: np.ndarray
    """The columns that `means`, `sketches` and `binary` are about."""
    means: MeanSums
    sketches: tuple[Sketch, Sketch]
    binary: np.ndarray
    """Whether each has held only 0 and 1."""
    labels: dict[int, LabelSums | None]
    """None for a column with too many."""
    units: np.ndarray
    """`(columns, 2)`: how many independent rows each sample is worth."""
    rows: np.ndarray
    waiting: np.ndarray
    """`(2, numeric columns, pairs)`: single pairs that are not yet counted. One at a time would slow a stream."""

    @classmethod
    def empty(cls, kinds: tuple[str, ...]) -> "Measures":
        """Of no rows."""
        numeric = np.flatnonzero([kind in ("number", "date", "duration") for kind in kinds])
        count, counters = len(numeric), (np.zeros((len(kinds), 2)), np.zeros(2))
        sums = MeanSums.empty(count), (Sketch.empty(count),) * 2, np.ones(count, bool)
        return cls(numeric, *sums, {}, *counters, np.zeros((2, count, 0)))

    def add(self, tables: tuple[Table, ...], design: Design, paired: bool) -> "Measures":
        """With the rows that a batch's design counts."""
        samples, rows = design.samples, np.array([sample.size for sample in design.samples], float)
        units = np.tile(_worth(design.units) if design.units else rows, (len(self.units), 1))
        for column in design.findings.slow:
            units[column] = _worth(design.clusters(column))
        labels = {
            column: _label_sums(self.labels.get(column, LabelSums()), tables, design, column, units[column])
            for column, kind in enumerate(samples[0].kinds[: len(units)])
            if kind == "category"
        }
        self = self._replace(labels=labels, units=self.units + units, rows=self.rows + rows)
        if rows.max() > 1:
            return self._counted(samples, self.numeric, *_clusters(design, self.numeric, paired))
        pair = [sample.cells(slice(None), self.numeric).reshape(-1, 1) for sample in samples]
        self = self._replace(waiting=np.concatenate([self.waiting, pair], axis=2))
        return self if self.waiting.shape[2] < _WAITING_PAIRS else self.settled()

    def settled(self) -> "Measures":
        """With no pair left waiting."""
        _, count, pairs = self.waiting.shape
        if count and pairs:
            x, y = (Sample(own, ("number",) * count, count) for own in self.waiting)
            self = self._counted((x, y), np.arange(count), dict.fromkeys(range(count), (np.arange(pairs),) * 2), True)
        return self._replace(waiting=self.waiting[..., :0].copy())

    def _counted(self, samples: Samples, columns: np.ndarray, clusters: dict[int, Both], matched: bool) -> "Measures":
        binary = self.binary.copy()
        for at in np.flatnonzero(binary):
            binary[at] = all(
                _is_binary(sample.columns[columns[at]][part]) for part in (slice(16), slice(None)) for sample in samples
            )
        x, y = (
            sketch.add((sample.columns[column] for column in columns), sample.size)
            for sketch, sample in zip(self.sketches, samples, strict=True)
        )
        with np.errstate(all="ignore"):
            means = self.means.add(samples, columns, clusters, matched)
        return self._replace(means=means, sketches=(x, y), binary=binary)


def _clusters(design: Design, columns: np.ndarray, paired: bool) -> tuple[dict[int, Both], bool]:
    """Each row's cluster, for the columns whose rows are not simply independent, and whether the samples share them."""
    usual = design.units
    if design.windows:
        x, y = usual or (slice(None), slice(None))
        usual = design.windows.of_rows[0][x], design.windows.of_rows[1][y]
    elif paired and not usual:
        usual = (np.arange(design.samples[0].size),) * 2
    clusters = dict.fromkeys(columns.tolist(), usual) if usual else {}
    return clusters | {column: design.clusters(column) for column in design.findings.slow}, paired or bool(
        design.windows
    )


def _label_sums(
    sums: LabelSums | None, tables: tuple[Table, ...], design: Design, column: int, units: np.ndarray
) -> LabelSums | None:
    columns = [values.coded(table.columns[column]) for table in tables]
    if sums is None or any(len(own.distinct.cells) > _MOST_DISTINCT for own in columns):
        return None
    x, y = (values.count_labels(own[rows]) for own, rows in zip(columns, design.rows or [slice(None)] * 2, strict=True))
    return sums.add({label: np.array([x[label], y[label]]) for label in x | y}, np.array([x.total(), y.total()]), units)


def _worth(clusters: Both) -> np.ndarray:
    """How many independent rows each sample's clusters are worth at least (Kish, 1965)."""
    sizes = [np.bincount(own[own >= 0]).astype(float) for own in clusters]
    return np.array([own.sum() ** 2 / max(own @ own, 1) for own in sizes])


def _is_binary(cells: np.ndarray) -> bool:
    return bool(((cells == 0) | (cells == 1) | (cells != cells)).all())
