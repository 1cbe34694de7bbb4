"""The one set of sums behind a report's summaries and its effects, kept batch by batch in constant memory."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betjax.data import values
from betjax.data.tables import Table
from betjax.data.words import Words
from betjax.design.partition import Partition
from betjax.design.samples import Both, Sample, Samples
from betjax.metrics.moments import Moments
from betjax.metrics.sketch import Sketch
from betjax.metrics.sums import LabelSums, MeanSums
from betjax.metrics.tally import Tally, tallied

_MOST_DISTINCT = 1024  # beyond this, labels are names or free text, and their shares say nothing
_WAITING_PAIRS = 64

Clusters = dict[int, tuple[Both, bool]]
"""For columns whose rows are not simply independent: each row's cluster, and whether the samples share the clusters."""


class Measures(NamedTuple):
    """Columns are known by their place in the schema."""

    numeric: np.ndarray
    """The columns that `means`, `moments`, `sketches` and `binary` are about."""
    means: MeanSums
    moments: Moments
    sketches: tuple[Sketch, Sketch]
    binary: np.ndarray
    """Whether each has held only 0 and 1."""
    labels: dict[int, LabelSums | None]
    """None for a column with too many."""
    tallies: dict[int, Tally]
    units: np.ndarray
    """`(columns, 2)`: how many independent rows each sample is worth, batch by batch."""
    rows: np.ndarray
    described: np.ndarray
    """The rows in `moments` and `tallies`. They are the same, unless some came from a checkpoint of an older format."""
    waiting: np.ndarray
    """`(2, numeric columns, pairs)`: single pairs that are not yet counted. One at a time would slow a stream."""
    returns: float = 1.0
    """The most by which units that come back in later batches can multiply a variance."""

    @classmethod
    def empty(cls, kinds: tuple[str, ...]) -> "Measures":
        """Of no rows."""
        numeric = np.flatnonzero([kind in ("number", "date", "duration") for kind in kinds])
        count, counters = len(numeric), (np.zeros((len(kinds), 2)), np.zeros(2), np.zeros(2))
        sums = MeanSums.empty(count), Moments.empty(2, count), (Sketch.empty(count),) * 2, np.ones(count, bool)
        return cls(numeric, *sums, {}, {}, *counters, np.zeros((2, count, 0)))

    def add(self, tables: tuple[Table, ...], partition: Partition, texts: Sequence[int]) -> "Measures":
        """With the rows of a batch that count. `texts` are the columns that are tallied by their words."""
        samples, rows = partition.samples, np.array([sample.size for sample in partition.samples], float)
        units = np.tile(effective_count(partition.units) if partition.units else rows, (len(self.units), 1))
        clusters = (
            {at: found for at in range(len(units)) if (found := partition.clusters(at))} if rows.max() > 1 else {}
        )
        for at in (at for ordering in partition.orderings for at in ordering.sizes):
            units[at] = effective_count(clusters[at][0])
        for at in (at for at in range(len(units)) if samples[0].kinds[at] == "category"):
            sides = zip(tables, partition.rows or [slice(None)] * 2, strict=True)
            x, y = (values.count_labels(values.coded(table.columns[at])[kept]) for table, kept in sides)
            self = self._with_labels(at, x, y, units[at], at in texts)
        self = self._replace(units=self.units + units, rows=self.rows + rows, described=self.described + rows)
        if rows.max() > 1:
            return self._counted(samples, self.numeric, clusters)
        pair = [sample.cells(slice(None), self.numeric).reshape(-1, 1) for sample in samples]
        self = self._replace(waiting=np.concatenate([self.waiting, pair], axis=2))
        return self if self.waiting.shape[2] < _WAITING_PAIRS else self.settled()

    def settled(self) -> "Measures":
        """With no pair left waiting."""
        _, count, pairs = self.waiting.shape
        if count and pairs:
            x, y = (Sample(own, ("number",) * count, count) for own in self.waiting)
            self = self._counted((x, y), np.arange(count), dict.fromkeys(range(count), ((np.arange(pairs),) * 2, True)))
        return self._replace(waiting=self.waiting[..., :0].copy())

    def for_intervals(self) -> "Measures":
        """Settled, and worth as much less as `returns` says."""
        self, factor = self.settled(), self.returns
        means = self.means._replace(products=self.means.products * factor, powers=self.means.powers * (factor == 1))
        labels = {
            at: own and LabelSums(own.labels, own.totals / factor, own.powers / factor, own.weight / factor)
            for at, own in self.labels.items()
        }
        return self._replace(means=means, labels=labels, units=self.units / factor, returns=1.0)

    def _with_labels(
        self, at: int, x: Counter[str | None], y: Counter[str | None], units: np.ndarray, is_text: bool
    ) -> "Measures":
        tally, sums = self.tallies.get(at, {}), self.labels.get(at, LabelSums())
        if at not in self.tallies and at in self.numeric:  # It has held numbers until now.
            gaps = self.settled().moments.missing[:, self.numeric == at].ravel().astype(int).tolist()
            sides = zip(gaps, self.described.astype(int).tolist(), strict=True)
            tally = tallied({}, *(+Counter({None: gap, "(earlier numbers)": rows - gap}) for gap, rows in sides))
        if sums is None or max(len(x), len(y)) > _MOST_DISTINCT:
            sums = None
        else:
            sums = sums.add(
                {label: np.array([x[label], y[label]]) for label in x | y}, np.array([x.total(), y.total()]), units
            )
        tally = tallied(tally, Words.counts(x), Words.counts(y)) if is_text else tallied(tally, x, y)
        return self._replace(labels=self.labels | {at: sums}, tallies=self.tallies | {at: tally})

    def _counted(self, samples: Samples, columns: np.ndarray, clusters: Clusters) -> "Measures":
        binary, moments = self.binary.copy(), self.moments
        for at in np.flatnonzero(binary):
            binary[at] = all(
                _is_binary(sample.columns[columns[at]][part]) for part in (slice(16), slice(None)) for sample in samples
            )
        x, y = (
            sketch.add((sample.columns[column] for column in columns), sample.size)
            for sketch, sample in zip(self.sketches, samples, strict=True)
        )
        with np.errstate(all="ignore"):
            means = self.means.add(samples, columns, clusters)
            for piece in samples[0].pieces(max(sample.size for sample in samples)) if len(columns) else ():
                moments = moments.add(*(sample.cells(piece, columns).T for sample in samples))
        return self._replace(means=means, moments=moments, sketches=(x, y), binary=binary)


def effective_count(clusters: Both) -> np.ndarray:
    """How many independent rows each sample's clusters are worth at least (Kish, 1965)."""
    sizes = [np.bincount(own[own >= 0]).astype(float) for own in clusters]
    return np.array([own.sum() ** 2 / max(own @ own, 1) for own in sizes])


def _is_binary(cells: np.ndarray) -> bool:
    return bool(((cells == 0) | (cells == 1) | (cells != cells)).all())
