"""The design of one table with two halves, for a test of whether they are independent.

Shuffled rows are fair as long as the rows of either half are independent. So a half's slow columns are set apart only
if the other half has some too, and are then judged by the means of their products with the other half's scores.
"""

import functools

import numpy as np

from betjax.design.design import Design
from betjax.design.findings import Declared, Means
from betjax.design.keys import find_key_within, one_each
from betjax.design.matching import MOST_WINDOWS
from betjax.design.samples import Sample
from betjax.design.scores import Scores
from betjax.design.serial import in_row_order, slow_columns, stretches
from betjax.design.sorting import Sorting
from betjax.design.stretches import log_evidence, log_sum

_MOST_PARTNERS = 32
_MOST_ROWS = 1 << 14


def design_of_halves(sample: Sample, split: int, declared: Declared, rng: np.random.Generator) -> Design:
    """The design of a table whose second half starts at column `split`."""
    key = declared.unit if declared.unit is not None or declared.independent else find_key_within(sample, split)
    design = Design.of((sample, sample), declared._replace(unit=key, independent=True), rng)._replace(groupings=())
    if declared.independent or (declared.unit is not None and declared.time is None):
        return design
    sample = design.samples[0].take(np.sort(one_each(design.units, rng)[0])) if design.units else design.samples[0]
    sorting, halves = Sorting.of(sample), np.split(np.arange(sample.compared), [split])
    series = functools.partial(in_row_order, [sample], [sorting.opens])
    slow = [slow_columns([sample], np.setdiff1d(half, sorting.columns), series) for half in halves]
    side = int(len(slow[1]) < len(slow[0]))
    if not len(slow[side]):
        return design
    scores, thinned = Scores.fit([sample], slow[side]), sample.take(sample.glimpse(_MOST_ROWS))
    partners = _centred(thinned, halves[1 - side])[:_MOST_PARTNERS]
    means = {column: _from_products(_centred(thinned, np.array([column])), partners) for column in slow[side].tolist()}
    return design.noting(slow=stretches(in_row_order([sample], None, scores), scores), means=means)


def _centred(sample: Sample, columns: np.ndarray) -> np.ndarray:
    scores = Scores.fit([sample], columns).of(sample, slice(None))
    return scores - scores.mean(axis=1, keepdims=True)


def _from_products(own: np.ndarray, partners: np.ndarray) -> Means:
    rows = own.shape[1]
    starts = np.arange(0, rows, -(-rows // MOST_WINDOWS))
    totals = np.vstack([np.add.reduceat(score * partners, starts, axis=1, dtype=float) for score in own])
    logs = log_evidence(totals, np.diff(starts, append=rows), ordered=True)
    return Means(float(log_sum(logs) - np.log(len(logs))), 0, 1.0)
