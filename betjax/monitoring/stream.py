"""One more batch of a stream: its design, in the light of what came before, and its rounds."""

import warnings

import numpy as np

from betjax.design.design import Design
from betjax.design.findings import Declared, Findings
from betjax.design.memory import FEWEST_EXAMINED, stamp
from betjax.design.precision import find_roundings
from betjax.design.rounds import generator
from betjax.design.serial import FALSE_FLAGS
from betjax.design.variance import threshold
from betjax.monitoring.batch import Batch
from betjax.monitoring.comparison import Comparison

HISTORY_LIMIT = 8192
"""A stream's wealth history is thinned to this many points."""

_YOUNG_PAIRS, _LARGE_BATCH = 256, 64
_BEYOND_DOUBT = 200  # log-wealth. No dependence that merely hints at itself can win so much.
_TESTS_PER_COLUMN = 16
_REUSE = (
    "{} repeats rows of an earlier batch, and betting on a row twice raises false alarms. "
    "To watch batches against one reference, use betjax.Detector"
)


def advanced(comparison: Comparison, batch: Batch) -> Comparison:
    """The comparison after a batch. No alarm is raised before the stream so far has been examined."""
    if not comparison.options.independent:
        comparison, batch = _without_old_start(comparison, batch)
    if not batch.tables[0].rows:
        return comparison
    after = _absorbed(comparison, batch, alarmed=False)
    if comparison.history.stopping_time or not after.history.stopping_time:
        return after
    after, options = _absorbed(comparison, batch, alarmed=True), comparison.options
    rows = min(table.rows for table in batch.tables)
    is_close = after.history.stopping_time and after.history.last < _BEYOND_DOUBT
    if is_close and after.memory.doubts(batch.samples[0], after.findings, options.paired, rows):
        # The alarm waits for a few more rows, which will settle the doubt.
        return after._replace(history=after.history._replace(stopping_time=None, peak=comparison.history.peak))
    return after


def _absorbed(before: Comparison, given: Batch, alarmed: bool) -> Comparison:
    options, memory, declared = before.options, before.memory, given.declared(before.options)
    if declared.unit is not None and memory.seen is None:
        return _absorbed(_counting_once(before, given, declared.unit), given, alarmed)
    batch, design = _designed(before, given, declared)
    findings, plan = before.findings.joined(design.findings), before.plan(design) if min(design.sizes) else None
    repeats = bool(design.findings.copies)
    if plan and not options.independent:
        # A batch that may be sorted and showed no dependence is recorded as shuffled, so that its order does no harm.
        as_given = findings.slow or design.in_sequence
        in_order = design.plan(before.largest_ratio, False, options.paired, before.batches) if as_given else plan
        memory = memory.recording(batch.samples, in_order)
        if (alarmed or memory.is_due(findings)) and not (before.history.stopping_time and not findings.slow):
            memory, found = memory.examined(batch.samples[0], findings, declared, alarmed, before.test.null == "means")
            repeats = repeats or bool(found.copies or found.shared)
            roundings = {} if before.domain.bounds else found.roundings
            findings = findings.joined(Findings(key=found.key, names=found.names, roundings=roundings))
            findings = findings._replace(slow=found.slow, means=found.means)
    if memory.seen is None and (repeats or findings.key is not None):
        known = before.findings._replace(names=findings.names)
        return _absorbed(_counting_once(before._replace(findings=known), given, findings.key), given, alarmed)
    batch = batch.rounded(findings.roundings)
    after = before._replace(findings=findings, memory=memory.seeing(batch.samples, findings.key))
    after = (_restarted(after) if _treatment(findings) != _treatment(before.findings) else after).opened(batch)
    if not plan:
        return after
    after, path = after.measured(batch, design).played(batch.tables, plan)
    return after.recorded(path, before.findings, HISTORY_LIMIT)


def _designed(before: Comparison, batch: Batch, declared: Declared) -> tuple[Batch, Design]:
    """The batch's own design, for the rows that are new. A small batch is not searched for dependence by itself."""
    known, rows = before.findings, min(table.rows for table in batch.tables)
    searched = rows >= (FEWEST_EXAMINED if before.history.rounds < _YOUNG_PAIRS else _LARGE_BATCH)
    roundings = find_roundings(batch.samples) if searched and not before.domain.bounds else {}
    batch = batch.rounded({**known.roundings, **roundings})
    design = Design(batch.samples).noting(roundings=roundings)
    if before.memory.seen is not None:
        new = before.memory.unseen(batch.samples, known.key)
        new = (new[0] & new[1],) * 2 if declared.paired else new
        if known.key is None:
            _refuse_reuse(new)
            design = design.noting(copies=int(sum(np.count_nonzero(~own) for own in new)))
        design = design.keeping(new)
    if min(design.sizes) and (searched or known.key is not None or declared.time is not None):
        declared = declared._replace(unit=known.key, independent=declared.independent or not searched)
        if before.batches:  # Each batch is one more chance of a false finding, and a change may begin in any.
            limit = threshold(FALSE_FLAGS / before.batches**2, _TESTS_PER_COLUMN * batch.samples[0].compared)
            declared = declared._replace(least_step=0.0, limit=limit)
        design = design.completed(declared, generator(1, before.batches, before.options.seed))
    return batch, design


def _counting_once(comparison: Comparison, batch: Batch, key: int | None) -> Comparison:
    """The comparison that from now on bets once on each value of `key`, or else on each distinct row."""
    findings, memory = comparison.findings._replace(key=key), comparison.memory.counting_once(batch.samples[0], key)
    return _restarted(comparison._replace(findings=findings, memory=memory))


def _treatment(findings: Findings) -> tuple[set[int], set[int]]:
    return findings.hidden, {column for column, rounding in findings.roundings.items() if not rounding.matters}


def _restarted(comparison: Comparison) -> Comparison:
    """Without what was won and learned while the rows were misread. Losses stay, so that no new chance arises."""
    if comparison.pipeline is None or comparison.history.stopping_time:
        return comparison
    pipeline = comparison.pipeline.restarted(comparison.options.seed)
    return comparison._replace(
        pipeline=pipeline, winnings=min(comparison.winnings, 0.0), measures=None, outcomes=(0, 0, 0)
    )


def _refuse_reuse(new: tuple[np.ndarray, ...]) -> None:
    for side, own, other in zip("xy", new, new[::-1], strict=True):
        if len(own) >= FEWEST_EXAMINED and own.mean() < 0.1 and other.mean() > 0.5:
            raise ValueError(_REUSE.format(side))


def _without_old_start(comparison: Comparison, batch: Batch) -> tuple[Comparison, Batch]:
    """Leave out the rows with which a recent batch began, as when each export holds all earlier days."""
    stamps, sizes = [stamp(sample) for sample in batch.samples], [table.rows for table in batch.tables]
    if not any(stamps):
        return comparison, batch
    old = [min(comparison.memory.stamps.get(own or "", 0), size) for own, size in zip(stamps, sizes, strict=True)]
    # Old rows can be left out if both samples have them, and either both or neither have new ones too.
    x_novelty, y_novelty = ((size > own) + (not own) for size, own in zip(sizes, old, strict=True))
    if x_novelty != y_novelty:
        raise ValueError(_REUSE.format("x" if x_novelty < y_novelty else "y"))
    if any(old):
        message = "the first {:,} rows of x and {:,} of y were given in an earlier batch, so they are left out"
        warnings.warn(message.format(*old), stacklevel=4)
        batch = batch.after(*old)
    memory = comparison.memory.stamped(zip(stamps, sizes, strict=True)) if x_novelty else comparison.memory
    return comparison._replace(memory=memory, repeated=comparison.repeated + sum(old)), batch
