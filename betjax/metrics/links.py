"""Pairs of columns that go together differently in the two samples, and which of the two is at fault."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from betjax.design.partition import Partition
from betjax.design.samples import both
from betjax.design.scores import JOINT, LEVEL, SHARE, Scores
from betjax.metrics.gaps import among_units

_ROWS_READ, _COLUMNS_READ = 2048, 64
_CHANCE = 4.0  # standard deviations of a sum of squared correlations, if there are none
_CLEARLY_MORE = 0.35  # in the log of the share of its ties that a column has lost, beside its partner


class LinkEvidence(NamedTuple):
    """That two columns go together differently in the two samples."""

    columns: tuple[Hashable, Hashable]
    log_evalue: float
    """Adjusted for the number of pairs."""
    culprit: Hashable | None
    """The one that also goes differently with a third column, if only one does."""


def among_rows(partition: Partition, columns: list[int]) -> tuple[LinkEvidence, ...]:
    """The links among columns whose rows are independent."""
    rows = both(np.arange(sample.size)[sample.subsample(_ROWS_READ)] for sample in partition.samples)
    partition = partition._replace(strata=None).keeping(rows)
    scores = Scores.fit(partition.samples, np.array(columns[:_COLUMNS_READ]), gross=True)
    joint = scores.layout()[0] == JOINT
    return from_scores(partition, scores.layout()[1:, joint], among_units(partition, scores)[0, joint])


def from_scores(partition: Partition, pairs: np.ndarray, logs: np.ndarray) -> tuple[LinkEvidence, ...]:
    """From `(2, pairs)` columns and their joint scores' log e-values: the links with any evidence.

    A column that was joined to the wrong rows has lost its ties to all the others, and its partner has not.
    """
    names, adjusted = partition.samples[0].names, logs - math.log(max(len(logs), 1))
    if not (adjusted > 0).any() or min(partition.sizes) < 3:
        return ()
    scored = np.union1d(range(min(partition.samples[0].compared, _COLUMNS_READ)), pairs)
    scores, links = Scores.fit(partition.samples, scored, gross=True), []
    kinds, owners, _ = scores.layout()
    plain = np.isin(kinds, (LEVEL, SHARE))
    samples, owners = (
        [scores.of(own, own.subsample(_ROWS_READ))[plain].astype(float) for own in partition.samples],
        owners[plain],
    )
    with np.errstate(all="ignore"):
        excess = [np.nan_to_num(np.corrcoef(rows) ** 2 - 1 / rows.shape[1]) for rows in samples]
    for pair, log_evalue in zip(pairs[:, adjusted > 0].T.tolist(), adjusted[adjusted > 0].tolist(), strict=True):
        losses = []
        for at in pair:
            x, y = (squares[owners == at][:, ~np.isin(owners, pair)] for squares in excess)
            chance = _CHANCE * math.sqrt(2 * x.size + 1) / min(rows.shape[1] for rows in samples)
            kept, had = sorted([max(x.sum(), 0), max(y.sum(), 0)])
            losses.append(math.log((had + chance) / (kept + chance)) * (had > 1.5 * chance))
        culprit = names[pair[np.argmax(losses)]] if np.ptp(losses) > _CLEARLY_MORE else None
        first, second = (names[at] for at in sorted(pair))
        links.append(LinkEvidence((first, second), log_evalue, culprit))
    return tuple(links)
