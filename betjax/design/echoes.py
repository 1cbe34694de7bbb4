"""Rows that resemble others far away, as when several series take turns in one sample, or lie end to end.

Blocks of neighbouring rows do not show that, yet such a sample holds less than it seems to. It shows as peaks in the
autocorrelation of the steps from row to row. A cycle that both samples follow is no such thing.
"""

from collections.abc import Sequence

import numpy as np

from betjax.design.dispersion import FALSE_FLAGS, MOST_GROUPS, SUSPICIOUS, threshold
from betjax.design.samples import Sample
from betjax.design.scores import LEVEL, SHARE, Scores

_FEWEST_STEPS = 40  # Over its kurtosis, a series needs so many for its correlations to be near normal.
_SCORES_READ = 32
_PEAK = 3.0  # standard scores. A lower bar finds more of the true peaks, and adds noise.
_SAME_CYCLE = 0.75  # of the highest peak within the samples, reached across them


def design_effects(samples: Sequence[Sample], scores: Scores, paired: bool) -> np.ndarray:
    """How many times the echoes among these rows multiply the variance of each score's mean."""
    leading = np.flatnonzero(np.isin(scores.layout()[0], (LEVEL, SHARE)))[:_SCORES_READ]
    resolutions = [[scores.of(sample, slice(MOST_GROUPS)) for sample in samples]]
    if (step := max(sample.size for sample in samples) // MOST_GROUPS) > 1:
        sums = (scores.sums(sample, np.arange(sample.size) // step, -(-sample.size // step)) for sample in samples)
        resolutions.append([own.totals / own.counts for own in sums])
    return np.max([_effects([rows[0] - rows[1]] if paired else rows, leading) for rows in resolutions], axis=0)


def _effects(series: list[np.ndarray], leading: np.ndarray) -> np.ndarray:
    """The lags are sought in the `leading` scores, and all the scores are measured at those, or at their own peaks."""
    steps, none = [np.diff(rows) for rows in series], np.ones(len(series[0]))
    squares, lengths = np.hstack(steps).astype(float) ** 2, np.array([rows.shape[1] for rows in steps])
    tested = squares.sum(axis=1) ** 2 > _FEWEST_STEPS * (squares**2).sum(axis=1)
    if not len(leading := leading[tested[leading]]) or lengths.min() < 3:
        return none
    standards = [_echoes(rows[leading])[0] for rows in steps]
    peaks = np.array([standard.max(axis=1) for standard in standards])
    strengths = peaks / np.sqrt(lengths)[:, None]
    found = peaks.max(axis=0) > threshold(FALSE_FLAGS / 5, peaks.shape[1] * lengths.sum())
    found &= 3 * strengths.min(axis=0) > strengths.max(axis=0)  # A pattern that only one sample has is a difference.
    if not found.any():
        return none
    sums, highest = np.zeros(len(none)), np.zeros(len(none))
    for rows, standard in zip(steps, standards, strict=True):
        lags, (own, correlations) = (standard[found] > _PEAK).any(axis=0), _echoes(rows)
        echoing = own[:-1, lags].sum(axis=1) > SUSPICIOUS * np.sqrt(lags.sum())
        at_lags, at_peaks = (
            echoing * correlations[:, lags].sum(axis=1),
            (correlations * (own[:-1] > _PEAK + 1)).sum(axis=1),
        )
        sums, highest = (
            np.max([sums, tested * at_lags, tested * at_peaks], axis=0),
            np.maximum(highest, correlations.max(axis=1)),
        )
    if len(steps) == 2 and len(chosen := leading[sums[leading] > 0.5]):
        x, y = (rows[chosen] / rows[chosen].std(axis=1, keepdims=True).clip(1e-9) for rows in steps)
        if _lagged(x, y).mean(axis=0).max() / lengths.min() > _SAME_CYCLE * highest[chosen].mean():
            return none
    return 1 + 2 * sums * (sums > 0.5)


def _echoes(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard scores of the autocorrelations from lag 2 on, with a last row for all series pooled; and those."""
    count, units = steps.shape[1], steps / np.linalg.norm(steps, axis=1, keepdims=True).clip(1e-9)
    correlations = _lagged(units, units)[:, :count]
    errors = np.sqrt((1 + 2 * correlations[:, 1:2].sum(axis=1, keepdims=True) ** 2) / count)  # Bartlett's formula
    standard = correlations[:, 2:] / errors
    pooled = standard.sum(axis=0) / np.linalg.norm(units @ units.T).clip(1e-9)
    return np.vstack([standard, pooled]), correlations[:, 2:]


def _lagged(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The sums of the products of x and y at every lag."""
    length = 1 << (x.shape[1] + y.shape[1]).bit_length()
    return np.fft.irfft(np.fft.rfft(x, length) * np.fft.rfft(y, length).conj())
