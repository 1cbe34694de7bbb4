"""The design of one table whose rows are each judged alone, as in a test of fit: keep rows that are nearly independent.

Rows are kept by their position, never by their values, so their law stays as it was. Counting a repeated row once
would change it: a Metropolis chain repeats a state more often in some places than in others.
"""

import math
from typing import NamedTuple

import numpy as np

from betjax.design.design import Declared
from betjax.design.dispersion import FALSE_FLAGS, threshold
from betjax.design.inference import infer_design
from betjax.design.keys import MANY_UNITS, one_each
from betjax.design.partition import Partition
from betjax.design.repeats import has_room
from betjax.design.samples import Sample, both
from betjax.design.scores import Scores
from betjax.design.serial import effective_sizes, within_samples
from betjax.design.sorting import Sorting

_ROWS_PER_COPY = 4
_HEAD_ROWS = 1 << 15
_DOUBT = 0.2  # Once rows are known to be a chain, a hint of dependence is enough to thin them further.


class Thinning(NamedTuple):
    """One row in `stride` is kept, for this reason."""

    stride: int = 1
    reason: str = ""


def thinned(sample: Sample, declared: Declared, rng: np.random.Generator) -> tuple[Partition, Thinning]:
    """One row for each declared unit, and of those, rows far enough apart. If too few are left to check that, none."""
    partition = infer_design(Partition((sample, sample)), declared._replace(independent=True, single=True), rng)
    if declared.independent or sample.size < 2:
        return partition, Thinning()
    if partition.units:
        partition = partition.keeping(both([np.sort(one_each(partition.units, rng)[0])] * 2))._replace(units=None)
    kept, thinning = _far_apart(partition.samples[0])
    if thinning.stride == 1:
        kept, thinning = _seldom_copied(partition.samples[0], rng)
    if thinning.stride > 1:
        partition = partition.keeping(both([kept[: None if len(kept) >= MANY_UNITS else 0]] * 2))
    return partition._replace(strata=None), thinning


def _far_apart(sample: Sample) -> tuple[np.ndarray, Thinning]:
    order, columns = np.arange(sample.size), np.arange(sample.compared)
    for column in Sorting.of(sample).columns[:1]:
        # Sorting by value erases the order of drawing. A chain that has hardly moved can look sorted by chance.
        if column in columns and len(np.unique(sample.column(column))) >= min(MANY_UNITS, sample.size / 2):
            return order, Thinning()
    # If several chains take turns, rows are most alike that many apart. The more cautious reading counts.
    alike = _likeness(sample)
    period = 1 + int(alike.max(axis=0).argmax()) if alike.max() > threshold(FALSE_FLAGS / 5, alike.size) else 1
    orders = [order] if period == 1 else [order, np.argsort(order % period, kind="stable")]
    stride, order = max(((_stride(sample.take(own)), own) for own in orders), key=lambda reading: reading[0])
    return order[::stride], Thinning(stride, "neighbouring rows are alike, as in a Markov chain")


def _stride(sample: Sample) -> int:
    """A power of two, so that a rerun on a longer chain reads mostly the same rows."""
    if not len(slow := _slow(sample, max(FALSE_FLAGS, 1 / (sample.size + 1)))):  # a short chain shows only faintly
        return 1
    fewest = effective_sizes(sample, Scores.fit([sample], slow)).min()
    stride = 2 ** max(math.ceil(math.log2(sample.size / fewest)), 1)
    while sample.size >= stride * MANY_UNITS and len(_slow(sample.take(slice(None, None, stride)), _DOUBT)):
        stride *= 2
    return stride


def _slow(sample: Sample, false_flags: float) -> np.ndarray:
    """The columns that depend on earlier rows. In a short chain, neighbours' ranks show it before block means do."""
    columns = np.arange(sample.compared)
    quick = _likeness(sample)[:, 0] > threshold(false_flags, len(columns))
    return np.union1d(columns[quick], list(within_samples([sample], Scores.fit([sample], columns), Declared()))).astype(
        int
    )


def _likeness(sample: Sample) -> np.ndarray:
    """`(columns, lags)`: the standard scores of the rank correlations of rows 1, 2, ... apart."""
    cells = sample.cells(slice(_HEAD_ROWS), range(sample.compared))
    rows = cells.shape[1]
    ranks = np.array([sum(np.searchsorted(np.sort(own), own, side) for side in ("left", "right")) for own in cells])
    sums = np.fft.irfft(abs(np.fft.rfft(ranks - rows, 2 * rows)) ** 2)
    return (sums[:, 1 : rows // 2 + 2] / np.maximum(sums[:, :1], 1) + 1 / rows) * math.sqrt(rows)


def _seldom_copied(sample: Sample, rng: np.random.Generator) -> tuple[np.ndarray, Thinning]:
    columns = range(sample.compared)
    counts = np.unique(sample.identities(columns), return_counts=True)[1]
    stride = math.ceil(_ROWS_PER_COPY * np.sum(counts * (counts - 1)) / sample.size)
    if stride <= 1 or not has_room(sample, columns):  # rounding makes equal rows too
        return np.arange(sample.size), Thinning()
    return np.flatnonzero(rng.random(sample.size) * stride < 1), Thinning(stride, "many rows are copies of others")
