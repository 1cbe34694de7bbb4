"""Evidence against the independence of one table's two halves, where both hold series.

Shuffled rows are fair as long as the rows of either half are independent. So one half's dependent columns are withheld
from the rounds only if the other has some too, and are then judged by their products with the other half's scores.
"""

import math

import numpy as np

from betjax.design.keys import one_each
from betjax.design.partition import Partition
from betjax.design.samples import Sample
from betjax.design.scores import JOINT, Scores
from betjax.metrics.bayes_factors import log_sum, series_evidence
from betjax.metrics.evidence import SummaryEvidence

_MOST_PARTNERS, _MOST_ROWS, _MOST_BLOCKS = 32, 1 << 14, 512


def between_halves(partition: Partition, split: int, rng: np.random.Generator) -> tuple[Partition, SummaryEvidence]:
    """The design and the evidence for a table whose second half starts at column `split`."""
    sample, dependent = partition.samples[0], partition.design.dependent
    halves = np.split(np.arange(sample.compared), [split])
    withheld = [[at for at in half.tolist() if sample.names[at] in dependent] for half in halves]
    side = int(len(withheld[1]) < len(withheld[0]))
    partition = partition.noting(dependent={sample.names[at]: dependent[sample.names[at]] for at in withheld[side]})
    if not withheld[side]:
        return partition, SummaryEvidence()
    rows = one_each(partition.units, rng)[0] if partition.units else np.arange(sample.size)
    by_order = []
    for ordering in partition.orderings:
        ordered = sample.take(rows[np.argsort(ordering.places.of_rows[0][rows])])
        ordered = ordered.take(ordered.subsample(_MOST_ROWS))
        partners = _centred(ordered, halves[1 - side])[:_MOST_PARTNERS]
        logs = np.array(
            [
                _from_products(_centred(ordered, np.array([at])), partners, ordering.echoes.get(at, 1))
                for at in withheld[side]
            ]
        )
        by_order.append(float(log_sum(logs)) - math.log(len(logs)))
    share = len(withheld[side]) / len(halves[side])
    # The grossest dependence is that of a column on itself.
    selves = {sample.names[at]: _centred(ordered, np.array([at]))[:1] for at in withheld[side]}
    reach = {
        name: _from_products(own, own, 1) - math.log(len(halves[side]) * max(len(partners), 1))
        for name, own in selves.items()
    }
    return partition, SummaryEvidence(share, min(by_order), reach=reach)


def _centred(sample: Sample, columns: np.ndarray) -> np.ndarray:
    scores = Scores.fit([sample], columns)
    values = scores.of(sample, slice(None))[scores.layout()[0] != JOINT]
    return values - values.mean(axis=1, keepdims=True)


def _from_products(scores: np.ndarray, partners: np.ndarray, design_effect: float) -> float:
    if not (len(scores) and len(partners)):
        return 0.0
    step = -(-scores.shape[1] // _MOST_BLOCKS)
    starts = np.arange(0, scores.shape[1], step)
    means = np.vstack([np.add.reduceat(score * partners, starts, axis=1, dtype=float) for score in scores]) / step
    [logs] = series_evidence(
        means.mean(axis=1)[None] / math.sqrt(design_effect), [means], (len(starts),), step, np.full(len(means), 1e-12)
    )
    return float(log_sum(logs)) - math.log(len(logs))
