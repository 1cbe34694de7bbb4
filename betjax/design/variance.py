"""Whether the means of groups of rows vary more than those of independent rows would."""

import statistics

import numpy as np

from betjax.design.scores import Sums

NO_VARIANCE = 1e-7
"""Below this, a variance of scores is the noise of float32."""

_HARMLESS = 1.25  # A betting test has more than this much slack in the variance of a mean.
_LEVELS = 24  # so that series of any length can be added up


def threshold(chance: float, tests: int) -> float:
    """The standard score that any of so many tests passes with this chance."""
    return -statistics.NormalDist().inv_cdf(chance / max(tests, 1))


def standard_score(ratio: np.ndarray, freedom: np.ndarray, within: np.ndarray, events: np.ndarray) -> np.ndarray:
    """How far a ratio of variances lies above the harmless, by Paulson's normal approximation to F.

    A score whose variance rests on few `events` has fewer degrees of freedom than it has groups.
    """
    above = 2 / 9 / np.maximum(freedom, 0.1) + 1 / 9 / np.maximum(events, 1)
    below, root = 2 / 9 / np.maximum(within, 0.1), np.cbrt(np.maximum(ratio, 0) / _HARMLESS)
    return ((1 - below) * root - (1 - above)) / np.sqrt(above + below * root**2)


def by_block_length(series: Sums, strata: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The analysis of variance for blocks of 1, 2, 4, ... groups, as `(among or within, lengths, scores)`.

    Gives the sums of squares and their degrees of freedom. No block crosses the first group of a stratum, and
    the differences between strata count for nothing.
    """
    totals, rows, firsts = series.totals, series.counts, np.arange(len(series.counts))
    opens = firsts == 0 if strata is None else strata
    explained, blocks = [totals**2 @ (1 / rows)], [len(rows)]
    while not opens.all():
        starts = np.flatnonzero(opens | (firsts % (1 << len(blocks)) == 0))
        totals, rows = np.add.reduceat(totals, starts, axis=1), np.add.reduceat(rows, starts)
        firsts, opens = firsts[starts], opens[starts]
        explained.append(totals**2 @ (1 / rows))
        blocks.append(len(rows))
    levels = np.arange(_LEVELS).clip(max=len(blocks) - 1)
    sums, counts = np.array(explained)[levels], np.array(blocks, float)[levels, None]
    among, within = sums - sums[-1], sums[0] - sums + series.squares
    return np.stack([among, within]), np.stack([counts - counts[-1], counts[0] - counts + series.freedom])


def excess(squares: np.ndarray, freedom: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Each score's largest standard score over the block lengths."""
    among, within = squares / np.maximum(freedom, 1)
    scores = standard_score(among / np.maximum(within, NO_VARIANCE), freedom[0], freedom[1], events)
    return np.where((freedom > 0).all(axis=0), scores, 0).max(axis=0)
