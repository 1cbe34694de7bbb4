"""The one test of a proposed grouping: do its groups' mean scores vary more than those of independent rows would?

It is an analysis of variance. Groups that come in order are also joined into blocks of 2, 4, 8 and so on, since the
first few autocorrelations would miss a faint slow component, which does as much harm as a strong quick one.
"""

import statistics
from collections.abc import Sequence

import numpy as np

from betjax.design.scores import Sums

FALSE_FLAGS = 0.005
"""About how often a table of independent rows is taken for something else."""

SUSPICIOUS = 2.3
"""The standard score that is enough where there is other reason to expect dependence."""

NO_VARIANCE = 1e-7
"""Below this, a variance of scores is the noise of float32."""

MOST_GROUPS = 2048
"""Longer series are read in groups of neighbouring rows, to bound time and memory."""

_HARMLESS = 1.25  # A betting test has more than this much slack in the variance of a mean.
_GROSS_PULSE, _SHORTEST_PULSE = 0.8, 64  # its share of the variance, and its rows. Less comes and goes in any series.
_SAME_PLACE = 0.02  # of the rows: noise moves the estimate of where a change lies by about so much.
_LENGTHS = 12  # of blocks: enough for `MOST_GROUPS`
_LONG_BLOCKS = 8  # Fewer, longer blocks see slower dependence, and measure it less well.

Series = tuple[Sums, np.ndarray | None]
"""Sums over consecutive groups, and if the rows are sorted by a value, whether each group starts a new one."""


def threshold(chance: float, tests: int) -> float:
    """The standard score that any of so many tests passes with this chance."""
    return -statistics.NormalDist().inv_cdf(chance / max(tests, 1))


def standard_score(ratio: np.ndarray, dof: np.ndarray, within_dof: np.ndarray, events: np.ndarray) -> np.ndarray:
    """How far a ratio of variances lies above the harmless, by Paulson's (1942) normal approximation to F.

    A score whose variance rests on few `events` has fewer degrees of freedom than it has groups.
    """
    above = 2 / 9 / np.maximum(dof, 0.1) + 1 / 9 / np.maximum(events, 1)
    below, root = 2 / 9 / np.maximum(within_dof, 0.1), np.cbrt(np.maximum(ratio, 0) / _HARMLESS)
    return ((1 - below) * root - (1 - above)) / np.sqrt(above + below * root**2)


def by_block_length(sums: Sums, strata: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Sums of squares and their degrees of freedom, as `(among or within, block lengths, scores)`.

    No block crosses the first group of a stratum, and the differences between strata count for nothing.
    """
    totals, rows, firsts = sums.totals, sums.counts, np.arange(len(sums.counts))
    opens = firsts == 0 if strata is None else strata
    explained, blocks = [totals**2 @ (1 / rows)], [len(rows)]
    while not opens.all():
        starts = np.flatnonzero(opens | (firsts % (1 << len(blocks)) == 0))
        totals, rows = np.add.reduceat(totals, starts, axis=1), np.add.reduceat(rows, starts)
        firsts, opens = firsts[starts], opens[starts]
        explained.append(totals**2 @ (1 / rows))
        blocks.append(len(rows))
    lengths = np.arange(_LENGTHS).clip(max=len(blocks) - 1)
    squares, counts = np.array(explained)[lengths], np.array(blocks, float)[lengths, None]
    among, within = squares - explained[-1], squares[0] - squares + sums.squares
    return np.stack([among, within]), np.stack([counts - blocks[-1], counts[0] - counts + sums.dof])


def overdispersion(series: Sequence[Series]) -> np.ndarray:
    """Each score's largest standard score over the block lengths, with the series pooled at equal variance."""
    squares, dof = np.zeros((2, 2, _LENGTHS, len(series[0][0].totals)))
    for sums, strata in series:
        own_squares, own_dof = by_block_length(sums, strata)
        variance = own_squares[:, 0].sum(axis=0) / max(own_dof[:, 0].sum(), 1)
        varies = variance > NO_VARIANCE
        squares, dof = squares + varies * own_squares / variance.clip(NO_VARIANCE), dof + varies * own_dof
    among, within = squares / np.maximum(dof, 1)
    events = np.sum([sums.events for sums, _ in series], axis=0)
    scores = standard_score(among / np.maximum(within, NO_VARIANCE), dof[0], dof[1], events)
    return np.where((dof > 0).all(axis=0), scores, 0).max(axis=0)


def steps(sums: Sums) -> tuple[np.ndarray, np.ndarray]:
    """`(scores, groups)`: for a step after each group, its squared standard score and its height."""
    rows, deviations = np.cumsum(sums.counts), sums.totals - np.outer(sums.means, sums.counts)
    bridges, spans = np.cumsum(deviations, axis=1), _spans(rows)
    variances = (deviations**2 @ (1 / sums.counts) + sums.squares) / rows[-1]
    return bridges**2 / spans / variances.clip(NO_VARIANCE)[:, None], bridges / spans


def without_change(series: Sequence[Series]) -> list[Series]:
    """Less the largest step, or gross pulse, in each series that has it there. A lone one is no sign of dependence."""
    candidates = []
    for index, (sums, _) in enumerate(series):
        (explained, heights), groups, rows = steps(sums), np.arange(len(sums.counts)), np.cumsum(sums.counts)
        score, cut = np.unravel_index(explained.argmax(), explained.shape)
        candidates.append((explained[score, cut], index, groups <= cut))
        # A pulse lies between the extremes of the cumulative deviations.
        bridges = heights * _spans(rows)
        starts, stops = np.sort([bridges.argmin(axis=1), bridges.argmax(axis=1)], axis=0)
        variances = (bridges * heights).max(axis=1) / explained.max(axis=1).clip(1e-9)
        pulses = (
            np.ptp(bridges, axis=1) ** 2 / variances.clip(NO_VARIANCE) / _spans(rows[stops] - rows[starts], rows[-1])
        )
        score = pulses.argmax()
        if pulses[score] > _GROSS_PULSE * rows[-1] and rows[stops[score]] - rows[starts[score]] >= _SHORTEST_PULSE:
            candidates.append((pulses[score], index, (starts[score] < groups) & (groups <= stops[score])))
    _, _, largest = max(candidates, key=lambda candidate: candidate[0])
    levelled = list(series)
    for _, index, inside in candidates:
        if len(inside) == len(largest) and np.mean(inside != largest) <= _SAME_PLACE:
            levelled[index] = _levelled(series[index][0], inside), series[index][1]
    return levelled


def _levelled(sums: Sums, inside: np.ndarray) -> Sums:
    if inside.all() or not inside.any():
        return sums
    gaps = sums.cut(inside).means - sums.cut(~inside).means
    return sums._replace(totals=sums.totals - np.outer(gaps, inside * sums.counts))


def _spans(rows: np.ndarray, total: float | None = None) -> np.ndarray:
    """The variance of the sum of so many standardised rows, about the mean of all."""
    return (rows * (1 - rows / (total or rows[-1]))).clip(1e-3)


def effective_size(sums: Sums) -> np.ndarray:
    """How many independent rows would pin down each score's mean as well as these do, by the method of batch means."""
    squares, dof = by_block_length(sums)
    long = np.argmax(dof[0, :, 0] < 2 * _LONG_BLOCKS - 1)
    among, total, rows = squares[0, long], squares[:, long].sum(axis=0), dof[:, long].sum() + 1
    return np.where(among > NO_VARIANCE * rows, dof[0, long] * total / among.clip(NO_VARIANCE), rows).clip(1, rows)
