"""One more batch of a stream: its design, in the light of what came before, and its rounds."""

import warnings

import numpy as np

from betjax.design.design import Declared, Design
from betjax.design.inference import infer_design
from betjax.design.partition import Partition
from betjax.design.precision import find_roundings
from betjax.design.rounds import Plan, generator
from betjax.design.samples import Both, both
from betjax.monitoring import examination
from betjax.monitoring.batch import Batch
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.deliveries import Seen
from betjax.monitoring.examination import FEWEST_EXAMINED, LARGE_BATCH

HISTORY_LIMIT = 8192
"""A stream's wealth history is thinned to this many points."""

_ROUNDING_ROUNDS = 32  # In rows that are not shuffled, rounding is judged at this round, wherever batches are cut.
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
    is_new_alarm = after.history.stopping_time and not comparison.history.stopping_time
    if not (is_new_alarm and after.record.pieces):
        return after
    after = _absorbed(comparison, batch, alarmed=True)
    rng = generator(1, after.options.seed)
    if after.history.stopping_time and examination.is_doubtful(after, batch.samples, after.declared(batch), rng):
        return after._replace(history=after.history._replace(stopping_time=None, peak=comparison.history.peak))
    return after


def _absorbed(before: Comparison, batch: Batch, alarmed: bool) -> Comparison:
    options, known, rng = before.options, before.design, generator(1, before.batches, before.options.seed)
    declared, partition = (
        before.declared(batch)._replace(looks=before.batches + 1),
        Partition(batch.samples, paired=options.paired),
    )
    is_declared = declared.unit is not None or declared.time is not None
    # A small batch shows little by itself, and must be quick.
    is_small = min(partition.sizes) < (LARGE_BATCH if before.record.looks else FEWEST_EXAMINED)
    if is_declared or not is_small:
        partition = infer_design(partition, declared._replace(independent=options.independent or is_small), rng)
    overlap = {"shared": known.shared + partition.design.shared, "equal": partition.design.equal and not before.batches}
    after = before._replace(design=known._replace(**overlap)).opened(batch)  # type: ignore[arg-type]
    if not min(partition.sizes):
        return after
    after = after.measured(batch, partition)
    if is_declared or not options.independent:
        after = examination.recorded(after, batch.samples, partition, rng)
        if alarmed or examination.is_due(after, partition):
            after = examination.examined(after, partition, declared, alarmed, rng)
    roundings = {**partition.design.rounded, **after.design.rounded} if options.shuffle or alarmed else known.rounded
    after = _treated(after, known, after.design._replace(rounded=roundings))
    if after.design.has_units:
        after, partition = _new_units(after, before, partition, rng)
    if not min(partition.sizes):  # The summaries may have news all the same.
        now = float(after.summaries.mixed(np.array(after.winnings)))
        return after._replace(history=after.history.restated(now, options.alpha))
    after, path = _played(after, batch, before.plan(partition))
    return after.recorded(path, before.summaries.log_evalue, HISTORY_LIMIT)


def _treated(comparison: Comparison, known: Design, found: Design) -> Comparison:
    """Without what was won and learned while the rows were misread. Losses stay, so that no new chance arises."""
    comparison = comparison._replace(design=found)
    if not comparison.pipeline or comparison.history.stopping_time or found.treatment <= known.treatment:
        return comparison
    pipeline = comparison.pipeline.restarted(comparison.options.seed)
    return comparison._replace(pipeline=pipeline, winnings=min(comparison.winnings, 0.0), outcomes=(0, 0, 0))


def _new_units(
    after: Comparison, before: Comparison, batch: Partition, rng: np.random.Generator
) -> tuple[Comparison, Partition]:
    """A unit plays once, in the batch that first has it. The summaries read its later rows."""
    design, seen, like = after.design, after.deliveries.units, batch.samples[0]
    earlier = (
        before.record.samples(like) if seen is None or design.unit is None or design.unit != before.design.unit else ()
    )
    if seen is None or design.unit != before.design.unit:
        seen = Seen().seeing(earlier, design)
    new = both(seen.new_rows(sample, design, earlier) for sample in batch.samples)
    if design.unit is None:
        _refuse_reuse(new)
    after = after._replace(deliveries=after.deliveries._replace(units=seen.seeing(batch.samples, design)))
    fresh = Partition(batch.samples, rows=batch.rows).keeping(both([new[0] & new[1]] * 2) if batch.paired else new)
    declared = Declared(like.place(design.unit), like.place(batch.design.time), True, batch.paired, rounded=None)
    return after, infer_design(fresh, declared, rng) if min(fresh.sizes) else fresh


def _played(comparison: Comparison, batch: Batch, plan: Plan) -> tuple[Comparison, np.ndarray]:
    options, design, cut = comparison.options, comparison.design, _ROUNDING_ROUNDS - comparison.history.rounds
    is_judged = not (options.shuffle or comparison.domain.bounds) and plan.size == 2 and comparison.record.pieces
    if not (is_judged and 0 < cut <= plan.count):
        return comparison.played(batch.rounded(design.rounded).tables, plan)
    first, rest = (Plan(tuple(rows[part] for rows in plan.units)) for part in (slice(cut), slice(cut, None)))
    comparison, path = comparison.played(batch.rounded(design.rounded).tables, first)
    x, y = (sample.take(slice(_ROUNDING_ROUNDS)) for sample in comparison.record.samples(batch.samples[0]))
    roundings = {**find_roundings((x, y), options.independent), **design.rounded}
    comparison = _treated(comparison, design, design._replace(rounded=roundings))
    if not rest.count:
        return comparison, path
    comparison, more = comparison.played(batch.rounded(roundings).tables, rest)
    return comparison, np.append(path, more)


def _refuse_reuse(new: Both) -> None:
    for side, own, other in zip("xy", new, new[::-1], strict=True):
        if len(own) >= FEWEST_EXAMINED and own.mean() < 0.1 and other.mean() > 0.5:
            raise ValueError(_REUSE.format(side))


def _without_old_start(comparison: Comparison, batch: Batch) -> tuple[Comparison, Batch]:
    """Leave out the rows with which a recent batch began, as when each export holds all earlier days."""
    (x, x_old, x_told), (y, y_old, y_told) = map(comparison.deliveries.old_start, batch.samples)
    if not (x_told or y_told):
        return comparison, batch
    # Old rows can be left out if both samples have them, and either both or neither have new ones too.
    x_novelty, y_novelty = ((own.rows > old) + (not old) for own, old in zip(batch.tables, (x_old, y_old), strict=True))
    if x_novelty != y_novelty:
        raise ValueError(_REUSE.format("x" if x_novelty < y_novelty else "y"))
    if x_old:
        message = (
            f"the first {x_old:,} rows of x and {y_old:,} of y were given in an earlier batch, so they are left out"
        )
        warnings.warn(message, stacklevel=4)
        batch = batch.after(x_old, y_old)
    changed = {digest: own for digest, own in y.batches.items() if own != comparison.deliveries.batches.get(digest)}
    deliveries = x._replace(batches={**x.batches, **changed})
    return comparison._replace(deliveries=deliveries, repeated=comparison.repeated + x_old + y_old), batch
