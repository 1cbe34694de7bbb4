"""Which of a batch's rows are new units of the stream."""

import numpy as np

from betjax.data.options import Options
from betjax.design.memory import Memory, stamp
from betjax.design.samples import Sample
from betjax.monitoring.batch import Batch
from betjax.monitoring.reference import Reference

_FEWEST_VARIED = 4


def old_rows(memory: Memory, sample: Sample) -> tuple[Memory, int]:
    """How many of a batch's first rows came in a recent batch: all if it is the same one in any order."""
    identities, head = sample.identities(range(len(sample.kinds))), stamp(sample)
    varied = len(np.unique(identities)) >= max(_FEWEST_VARIED, 0.9 * sample.size)
    stamps = [head, f"{identities.sum():x}" if varied else None]
    old = max(memory.stamps.get(own or "", 0) for own in stamps)
    return memory.stamped((own, max(old, sample.size)) for own in stamps), min(old, sample.size)


def new_units(
    memory: Memory, batch: Batch, reference: Reference | None, options: Options, rng: np.random.Generator
) -> tuple[Memory, np.ndarray]:
    """One row for each unit that has not come up before, in order of time. Copies count once."""
    sample, declared = batch.samples[-1], batch.declared(options)
    rows, key = np.arange(sample.size), reference.key if reference else declared.unit
    if key is not None:
        if memory.seen is None:
            known = batch.samples[0] if reference else sample.take(rows[:0])
            memory = memory.counting_once(sample, key).seeing((known, known), key)
        drawn = rng.permutation(rows[memory.unseen((sample, sample), key)[0]])
        rows = np.sort(drawn[np.unique(sample.column(key)[drawn], return_index=True, equal_nan=False)[1]])
        memory = memory.seeing((sample, sample), key)
    elif reference and reference.distinct:
        rows = np.sort(np.unique(sample.identities(range(len(sample.kinds))), return_index=True)[1])
    if declared.time is not None:
        rows = rows[np.argsort(sample.column(declared.time)[rows], kind="stable")]
    return memory, rows
