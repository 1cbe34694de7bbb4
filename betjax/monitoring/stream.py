"""One more batch of a stream: its design, in the light of what came before, and its rounds."""

import warnings

import numpy as np

from betjax.design.design import Declared, Design
from betjax.design.inference import infer_design
from betjax.design.partition import Partition
from betjax.design.precision import find_roundings
from betjax.design.rounds import Plan, generator
from betjax.design.samples import Both, both
from betjax.design.sorting import Sorting
from betjax.design.strata import Windows
from betjax.metrics.evidence import SummaryEvidence, summarise, with_links
from betjax.metrics.measures import effective_count
from betjax.monitoring.batch import Batch
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.deliveries import Seen, unit_hashes
from betjax.monitoring.record import TICK

HISTORY_LIMIT = 8192
"""A stream's wealth history is thinned to this many points."""

_FEWEST_EXAMINED, _LARGE_BATCH = 12, 64
_HINT = 0.5  # a standard score
_GROWTH = 1.1  # between looks, while summaries hold a share. More looks find a difference sooner, and take time.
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
    if after.history.stopping_time and _is_doubtful(after, batch):
        return after._replace(history=after.history._replace(stopping_time=None, peak=comparison.history.peak))
    return after


def _is_doubtful(comparison: Comparison, batch: Batch) -> bool:
    """Whether a stream's first few rows hint at dependence, and are too few to show it. Its alarm then waits."""
    if (
        comparison.record.ticks >= _LARGE_BATCH
        or comparison.options.independent
        or batch.tables[0].rows >= _FEWEST_EXAMINED
    ):
        return False
    samples = comparison.record.samples(batch.samples[0])
    declared = comparison.declared(batch)._replace(time=len(samples[0].names) - 1, limit=_HINT)
    hinted = infer_design(Partition(samples), declared, generator(1, comparison.options.seed)).noting(time=None)
    if hinted.design.dependent.keys() <= comparison.design.dependent.keys():
        return False
    summaries = summarise(hinted, comparison.options, comparison.test.null == "means")
    return summaries.share * np.exp(min(summaries.log_evalue, 99)) < 1 / comparison.options.alpha


def _absorbed(before: Comparison, batch: Batch, alarmed: bool) -> Comparison:
    options, known, rows = before.options, before.design, min(table.rows for table in batch.tables)
    rng = generator(1, before.batches, options.seed)
    declared = before.declared(batch)._replace(looks=before.batches + 1)
    # A small batch shows little by itself, and must be quick.
    is_small = rows < (_LARGE_BATCH if before.record.looks else _FEWEST_EXAMINED)
    own = Partition(batch.samples, paired=options.paired)
    if not is_small or declared.unit is not None or declared.time is not None:
        own = infer_design(own, declared._replace(independent=options.independent or is_small), rng)
    after = before._replace(
        design=known._replace(shared=known.shared + own.design.shared, equal=own.design.equal and not before.batches)
    )
    after = after.opened(batch)
    if not min(own.sizes):
        return after
    after = after.measured(batch, own)
    if not options.independent or declared.unit is not None or declared.time is not None:
        key = None if own.design.unit is None else batch.samples[0].names.index(own.design.unit)
        given = Partition(batch.samples).keeping(own.rows).samples if own.rows else batch.samples  # before any rounding
        after = after._replace(record=after.record.adding(given, _ticks(own, bool(known.dependent), rng), key))
        is_news = treatment(own.design) - treatment(known) or (
            own.strata and not own.paired and not before.summaries.share
        )
        growth = _GROWTH if before.summaries.share else 2
        is_due = after.record.ticks >= max(growth * after.record.examined_at, 2 * _FEWEST_EXAMINED)
        if (
            alarmed
            or is_news
            or is_due
            or (before.summaries.share and (rows >= _LARGE_BATCH / 2 or after.record.ticks < _LARGE_BATCH))
        ):
            after = _examined(after, batch, own, declared, alarmed, rng)
    roundings = {**own.design.rounded, **after.design.rounded} if options.shuffle or alarmed else known.rounded
    after = _treated(after, known, after.design._replace(rounded=roundings))
    after, plan = _planned(after, before, batch, own, rng)
    return _played(after, batch, plan, before.summaries.log_evalue)


def _ticks(partition: Partition, in_order: bool, rng: np.random.Generator) -> Both:
    """Rows of the same time share a tick. Independent rows that are sorted by a value get theirs at random."""
    if partition.samples[0].size == partition.samples[1].size == 1:
        return np.zeros(1, int), np.zeros(1, int)
    whole = Windows(both(np.zeros(sample.size, int) for sample in partition.samples), 1)
    x, y = (
        (partition.strata.at(partition.units) if partition.strata and not partition.paired else whole).divided().of_rows
    )
    if (
        in_order
        or partition.design.dependent
        or partition.design.time is not None
        or not any(Sorting.of(own).by_value for own in partition.samples)
    ):
        return x, y
    x = rng.permutation(x)
    return x, x if partition.paired else rng.permutation(y)


def _examined(
    comparison: Comparison, batch: Batch, own: Partition, declared: Declared, alarmed: bool, rng: np.random.Generator
) -> Comparison:
    """With the design and the summaries of all the rows so far: of the first batch itself, and then of the record."""
    record, known, names = comparison.record, comparison.design, batch.samples[0].names
    whole = own
    if comparison.batches > 1 or min(sample.size for sample in own.samples) < _FEWEST_EXAMINED:
        suspected = tuple({*declared.suspected, *map(names.index, own.design.dependent)})
        unit = declared.unit if own.design.unit is None else names.index(own.design.unit)
        declared = declared._replace(unit=unit, time=len(names), suspected=suspected, looks=1)
        if not min(sample.size for sample in record.samples(batch.samples[0])):
            return comparison
        whole = infer_design(Partition(record.samples(batch.samples[0])), declared, rng)
    time = known.time if own.design.time is None else own.design.time
    found = whole.design._replace(
        time=time, shared=known.shared, equal=known.equal, rounded={**known.rounded, **whole.design.rounded}
    )
    found = found._replace(
        copies=max(found.copies, known.copies, own.design.copies, whole.design.shared * (whole is not own))
    )
    found = found._replace(identifiers=tuple(dict.fromkeys([*known.identifiers, *found.identifiers])))
    summaries = SummaryEvidence()
    if min(whole.sizes) and (whole.units or found.dependent or time is not None):
        summaries = summarise(whole.noting(time=time), comparison.options, comparison.test.null == "means")
    if (alarmed or comparison.history.stopping_time) and comparison.test.null != "means":
        summaries = with_links(summaries, whole)
    if comparison.history.stopping_time:  # What has been shown stays shown.
        earlier = comparison.summaries.columns
        summaries = summaries._replace(
            columns={name: max(own, earlier.get(name, own)) for name, own in summaries.columns.items()}
        )
    measures = comparison.measures
    seen = comparison.deliveries.units
    if whole.units and whole is not own and measures and min(whole.counts):
        across = effective_count(whole.units) * record.unit_stride
        if measures.returns > 1 or seen is None or not seen.lacks(unit_hashes(batch.samples[0], found)[0]).all():
            measures = measures._replace(returns=float(max(*measures.units.max(axis=0) / across, 1)))
        found = found._replace(units=tuple(record.unit_stride * count for count in whole.counts))
    record = record._replace(examined_at=record.ticks, looks=record.looks + 1)
    return comparison._replace(design=found, summaries=summaries, record=record, measures=measures)


def treatment(design: Design) -> set[object]:
    """What the design does to the rounds."""
    units = {(TICK, design.unit)} if design.unit is not None or design.copies else set()
    return {*design.withheld, *units, *((name, own) for name, own in design.rounded.items() if not own.matters)}


def _treated(comparison: Comparison, known: Design, found: Design) -> Comparison:
    """Without what was won and learned while the rows were misread. Losses stay, so that no new chance arises."""
    comparison = comparison._replace(design=found)
    if not comparison.pipeline or comparison.history.stopping_time or treatment(found) <= treatment(known):
        return comparison
    pipeline = comparison.pipeline.restarted(comparison.options.seed)
    return comparison._replace(pipeline=pipeline, winnings=min(comparison.winnings, 0.0), outcomes=(0, 0, 0))


def _planned(
    after: Comparison, before: Comparison, batch: Batch, own: Partition, rng: np.random.Generator
) -> tuple[Comparison, Plan | None]:
    """The batch's rounds. A unit plays once, in the batch that first has it; the summaries read its later rows."""
    design, seen = after.design, after.deliveries.units
    if design.unit is None and not design.copies:
        return after, before.plan(own)
    earlier = before.record.samples(batch.samples[0])
    if seen is None or design.unit != before.design.unit:
        seen = Seen().adding(np.concatenate([unit_hashes(sample, design)[0] for sample in earlier]))
    (x, x_alone), (y, y_alone) = (unit_hashes(sample, design, earlier) for sample in own.samples)
    new = seen.lacks(x) | x_alone, seen.lacks(y) | y_alone
    if design.unit is None:
        _refuse_reuse(new)
    after = after._replace(deliveries=after.deliveries._replace(units=seen.adding(np.append(x, y))))
    fresh = Partition(own.samples, rows=own.rows).keeping(both([new[0] & new[1]] * 2) if own.paired else new)
    if not min(fresh.sizes):
        return after, None
    declared = after.declared(batch)._replace(independent=design.unit is not None, rounded=None)
    time = declared.time if own.design.time is None else batch.samples[0].names.index(own.design.time)
    fresh = infer_design(fresh, declared._replace(time=time), rng)
    return after, before.plan(fresh) if min(fresh.sizes) else None


def _played(comparison: Comparison, batch: Batch, plan: Plan | None, earlier: float) -> Comparison:
    history, design, paths = comparison.history, comparison.design, []
    if plan is None:  # The summaries may have news all the same.
        now = float(comparison.summaries.mixed(np.array([comparison.winnings]))[0])
        return comparison._replace(history=history.restated(now, comparison.options.alpha))
    cut = _ROUNDING_ROUNDS - history.rounds
    if (
        not (comparison.options.shuffle or comparison.domain.bounds)
        and 0 < cut <= plan.count
        and plan.size == 2
        and comparison.record.pieces
    ):
        comparison, path = comparison.played(
            batch.rounded(design.rounded).tables, Plan(tuple(own[:cut] for own in plan.units))
        )
        x, y = (own.take(slice(_ROUNDING_ROUNDS)) for own in comparison.record.samples(batch.samples[0]))
        roundings = {**find_roundings((x, y), comparison.options.independent), **design.rounded}
        comparison = _treated(comparison, design, design._replace(rounded=roundings))
        plan, paths = Plan(tuple(own[cut:] for own in plan.units)), [path]
    if plan.count:
        comparison, path = comparison.played(batch.rounded(comparison.design.rounded).tables, plan)
        paths.append(path)
    return comparison.recorded(np.concatenate(paths), earlier, HISTORY_LIMIT)


def _refuse_reuse(new: Both) -> None:
    for side, own, other in zip("xy", new, new[::-1], strict=True):
        if len(own) >= _FEWEST_EXAMINED and own.mean() < 0.1 and other.mean() > 0.5:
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
