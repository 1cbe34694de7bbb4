"""Looking at all of a stream so far: when that is due, and the design and the summaries that it gives."""

import math

import numpy as np

from betjax.design.design import Declared
from betjax.design.inference import infer_design
from betjax.design.partition import Partition
from betjax.design.samples import Both, Samples, both
from betjax.design.sorting import Sorting
from betjax.design.strata import Windows
from betjax.metrics.evidence import SummaryEvidence, summarise, with_links
from betjax.metrics.measures import effective_count
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.deliveries import unit_hashes

FEWEST_EXAMINED, LARGE_BATCH = 12, 64
"""A batch is examined by itself from this many rows on: the first at the start of a stream, and the second later."""

_GROWTH = 1.1  # between looks, while summaries hold a share. More looks find a difference sooner, and take time.
_HINT = 0.5  # the standard score of dependence that makes the alarm of a stream's first few rows wait


def recorded(comparison: Comparison, given: Samples, batch: Partition, rng: np.random.Generator) -> Comparison:
    """With a batch's rows in the record, as they were `given`, before any rounding."""
    samples = Partition(given).keeping(batch.rows).samples if batch.rows else given
    ticks = _ticks(batch, bool(comparison.design.dependent), rng)
    return comparison._replace(record=comparison.record.adding(samples, ticks, samples[0].place(batch.design.unit)))


def is_due(comparison: Comparison, batch: Partition) -> bool:
    """A look is due when a batch shows something new, or the stream has doubled; more often if summaries count."""
    record, known = comparison.record, comparison.design
    if batch.design.treatment - known.treatment or batch.design.time not in (None, known.time):
        return True
    if not comparison.summaries.share:
        return record.ticks >= 2 * max(record.examined_at, FEWEST_EXAMINED)
    return record.ticks >= _GROWTH * record.examined_at or 2 * batch.samples[0].size >= LARGE_BATCH


def examined(
    comparison: Comparison, batch: Partition, declared: Declared, alarmed: bool, rng: np.random.Generator
) -> Comparison:
    """With the design and the summaries of all the rows so far: those of the first batch, and later of the record."""
    record, known, like = comparison.record, comparison.design, batch.samples[0]
    whole, shared = batch, 0
    if comparison.batches > 1 or min(sample.size for sample in batch.samples) < FEWEST_EXAMINED:
        suspected = (*declared.suspected, *map(like.names.index, batch.design.dependent))
        declared = declared._replace(
            unit=like.place(batch.design.unit), time=len(like.names), suspected=suspected, looks=1
        )
        whole = infer_design(Partition(record.samples(like)), declared, rng)
        shared = whole.design.shared  # Across batches, rows that both samples hold are copies like any others.
    whole = whole.noting(
        identifiers=tuple(dict.fromkeys([*known.identifiers, *whole.design.identifiers])),
        copies=max(whole.design.copies, known.copies, batch.design.copies, shared),
        shared=known.shared,
        equal=known.equal,
        time=known.time if batch.design.time is None else batch.design.time,
        rounded={**known.rounded, **whole.design.rounded},
    )
    summaries = _summaries(comparison, whole, alarmed) if min(whole.sizes) else SummaryEvidence()
    if whole.units and comparison.batches > 1:
        whole = whole.noting(units=tuple(record.unit_stride * count for count in whole.counts))
        comparison = _allowing_for_returns(comparison, whole, batch)
    record = record._replace(examined_at=record.ticks, looks=record.looks + 1)
    return comparison._replace(design=whole.design, summaries=summaries, record=record)


def is_doubtful(comparison: Comparison, batch: Samples, declared: Declared, rng: np.random.Generator) -> bool:
    """Whether a stream's first few rows hint at dependence that would explain its alarm, and are too few to show it."""
    options = comparison.options
    if comparison.record.ticks >= LARGE_BATCH or batch[0].size >= FEWEST_EXAMINED or options.independent:
        return False
    declared = declared._replace(time=len(batch[0].names), limit=_HINT)
    hinted = infer_design(Partition(comparison.record.samples(batch[0])), declared, rng).noting(time=None)
    if hinted.design.dependent.keys() <= comparison.design.dependent.keys():
        return False
    summaries = summarise(hinted, options, comparison.test.null == "means")
    return bool(summaries.mixed(np.array(-np.inf)) < -math.log(options.alpha))


def _summaries(comparison: Comparison, whole: Partition, alarmed: bool) -> SummaryEvidence:
    linear, rejected = comparison.test.null == "means", comparison.history.stopping_time
    summaries = summarise(whole._replace(growing=True), comparison.options, linear)
    if (alarmed or rejected) and not linear:
        summaries = with_links(summaries, whole)
    shown = comparison.summaries.columns if rejected else {}  # What has been shown stays shown.
    return summaries._replace(columns={name: max(own, shown.get(name, own)) for name, own in summaries.columns.items()})


def _allowing_for_returns(comparison: Comparison, whole: Partition, batch: Partition) -> Comparison:
    """The measures take each batch's units for new ones. The record shows how many fewer they are worth."""
    measures, seen = comparison.measures, comparison.deliveries.units
    assert measures
    assert whole.units
    if measures.returns == 1 and seen and seen.lacks(unit_hashes(batch.samples[0], whole.design)).all():
        return comparison
    across = effective_count(whole.units).clip(1) * comparison.record.unit_stride
    return comparison._replace(measures=measures._replace(returns=float(max(*measures.units.max(axis=0) / across, 1))))


def _ticks(batch: Partition, is_series: bool, rng: np.random.Generator) -> Both:
    """Rows of the same time share a tick. Independent rows that are sorted by a value get theirs at random."""
    windows = Windows(both(np.zeros(sample.size, int) for sample in batch.samples), 1)
    if batch.strata and not batch.paired:
        return batch.strata.at(batch.units).divided().of_rows
    x, y = windows.divided().of_rows
    if is_series or batch.design.dependent or len(x) == 1 or not any(Sorting.of(own).by_value for own in batch.samples):
        return x, y
    x = rng.permutation(x)
    return x, x if batch.paired else rng.permutation(y)
