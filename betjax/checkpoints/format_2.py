"""The migration from format 2, which held the private records of an earlier sampling design, and printed text.

Each function takes the decoded keys of a word that has changed, and gives what stands for it today.
"""

from collections.abc import Callable
from types import SimpleNamespace as Old
from typing import Any

import numpy as np

from betjax.data.encoder import Encoder
from betjax.design.design import Design
from betjax.design.samples import both
from betjax.metrics.evidence import ColumnEvidence, SummaryEvidence
from betjax.metrics.measures import Measures
from betjax.metrics.moments import Moments
from betjax.metrics.sums import MeanSums
from betjax.monitoring.comparison import Comparison, Pipeline, host_domain
from betjax.monitoring.deliveries import Deliveries
from betjax.monitoring.epochs import Epoch
from betjax.monitoring.record import Record
from betjax.monitoring.watch import Watch
from betjax.reports.alarm import Alarm
from betjax.reports.report import Finding

_KINDS = ("level", "spread", "missingness", "category mix", "joint")


def _like(cls: Any, old: Old, **changed: Any) -> Any:
    return cls(**{name: value for name, value in vars(old).items() if name in cls._fields} | changed)


def _comparison(old: Old) -> Comparison:
    new = _like(
        Comparison, old, domain=host_domain(old.test), pipeline=None, measures=None, deliveries=_deliveries(old.memory)
    )
    if old.pipeline is None:
        return new
    found, memory, encoder = old.findings, old.memory, old.pipeline.encoder
    names: dict[int | None, Any] = dict(enumerate((*old.pipeline.schema.names, *old.pipeline.context)))
    key = _key(found.key, found.names, len(old.pipeline.schema.names))
    design = Design(
        names.get(key),
        found.units if key is not None else None,
        tuple(names[at] for at in found.names if at < len(old.pipeline.schema.names)),
        found.straddling,
        found.copies or int(key is None and memory.seen is not None),
        found.shared,
        time=names.get(found.clock),
        dependent={names[at]: size for at, size in found.slow.items()},
        rounded={names[at]: rounding for at, rounding in found.roundings.items()},
    )
    columns = {
        names[at]: ColumnEvidence(own.log_evalue, _KINDS[own.kind], own.share) for at, own in found.means.items()
    }
    logs = [own.log_evalue for own in columns.values()]
    summaries = SummaryEvidence(
        len(logs) / (len(old.pipeline.schema.names) - len(design.identifiers)),
        float(np.logaddexp.reduce(logs) - np.log(len(logs))) if logs else 0.0,
        columns,
        reach=dict.fromkeys(columns, np.inf),
    )
    record = Record()
    if memory.record is not None:
        ticks = np.arange(memory.record.shape[2])
        record = Record((both(np.vstack([side, ticks]) for side in memory.record),), len(ticks), examined_at=len(ticks))
    # The moments and tallies were the encoder's, and were about the rows in the rounds.
    measures = Measures.empty(tuple("number" if at in encoder.numeric else "" for at in range(len(encoder.starts))))
    if old.measures:
        measures = _like(
            Measures, old.measures, moments=Moments.empty(2, len(old.measures.numeric)), tallies={}, described=None
        ).settled()
        measures = measures._replace(means=_reweighted(measures.means, measures.rows))
    measures = measures._replace(moments=encoder.moments, tallies=encoder.tallies, described=np.array(old.used, float))
    pipeline = _like(Pipeline, old.pipeline, encoder=_like(Encoder, encoder))
    return new._replace(pipeline=pipeline, design=design, summaries=summaries, record=record, measures=measures)


def _reweighted(means: MeanSums, rows: np.ndarray) -> MeanSums:
    """A batch weighed as much as its smaller sample had values. Now missing ones count too."""
    factors = (means.rows * rows.min() / rows.clip(1) / means.totals[:, ::2].clip(1e-9)).repeat(2, axis=1)
    return means._replace(
        totals=means.totals * factors, products=means.products * factors[:, None] * factors[..., None]
    )


def _key(key: int | None, identifiers: tuple[int, ...], compared: int) -> int | None:
    """A measured column could be taken for the key, and was still compared. Its repeats are now read as copies."""
    return key if key is not None and (key >= compared or key in identifiers) else None


def _deliveries(memory: Old) -> Deliveries:
    return Deliveries({digest: (rows, None) for digest, rows in memory.stamps.items()}, units=memory.seen)


def _watch(old: Old) -> Watch:
    """Dependent columns had epochs of their own on far-apart rows. Their summaries take over from the next look."""
    gate, reference = old.gate, old.reference
    if reference:
        names: dict[int | None, Any] = dict(enumerate((*gate.pipeline.schema.names, *gate.pipeline.context)))
        identifiers = tuple(names[at] for at in reference.names if at < len(gate.pipeline.schema.names))
        dependent = {names[at]: reference.table.rows / stride for at, stride in reference.strides.items()}
        design = Design(
            names.get(_key(reference.key, reference.names, len(gate.pipeline.schema.names))),
            None,
            identifiers,
            dependent=dependent,
        )
        gate = gate._replace(design=design, summaries=SummaryEvidence(len(dependent) / len(gate.pipeline.schema.names)))
    epochs = tuple(_like(Epoch, epoch) for epoch in old.epochs if epoch.stride == 1)
    table = reference.table if reference and reference.table.rows else None
    since = old.rows if old.room or (reference and reference.key is not None) else 0
    return _like(Watch, old, gate=gate, reference=table, epochs=epochs, deliveries=_deliveries(old.memory), since=since)


def _moments(old: Old) -> Moments:
    with np.errstate(all="ignore"):
        return _like(Moments, old).add(*old.waiting)


UPGRADES: dict[str, Callable[[Old], Any]] = {
    "comparison": _comparison,
    "watch": _watch,
    "moments": _moments,
    "alarm": lambda old: _like(Alarm, old),
    "column": lambda old: _like(Finding, old),
    **dict.fromkeys(
        ("findings", "means", "memory", "encoder", "pipeline", "measures", "reference", "epoch", "page"),
        lambda old: old,
    ),
}
