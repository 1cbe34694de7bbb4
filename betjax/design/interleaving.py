"""Finding several series in one sample, such as ten hosts': they take turns in the rows, or lie end to end."""

import functools

import numpy as np

from betjax.design.matching import MOST_WINDOWS
from betjax.design.samples import Sample, Samples
from betjax.design.scores import Scores
from betjax.design.serial import FALSE_FLAGS, SUSPICIOUS
from betjax.design.variance import standard_score, threshold

_PERIOD_CELLS = 1 << 16
_SHORTEST_SERIES, _SERIES_READ, _STEPS_READ, _COLUMNS_READ = 12, 16, 256, 8
_TOGETHER = 4.5  # a standard score
_BLUR = 4  # rows


def interleaving(samples: Samples, columns: np.ndarray) -> tuple[int, np.ndarray]:
    """How many series take turns, and in which columns.

    Block means hide these, since every block holds all of them. A cycle that both samples follow is not one.
    """
    scores = Scores.fit(samples, columns)
    owners, _ = scores.layout()
    rows = min(*(sample.size for sample in samples), max(_PERIOD_CELLS // len(owners), 64), MOST_WINDOWS)
    if rows < 16:
        return 1, columns[:0]
    heads = np.array([scores.of(sample, slice(rows)) for sample in samples], float)
    heads -= heads.mean(axis=2, keepdims=True)
    heads /= np.sqrt((heads**2).mean(axis=(0, 2)) + 1e-9)[:, None]
    periods, ratios = _phase_ratios(heads)
    events = heads[:, 0].size / np.maximum((heads**4).mean(axis=(0, 2)), 1)[:, None]
    standard = standard_score(ratios, 2 * (periods - 1), np.array(heads[:, 0].size), events)
    if standard.max() < threshold(FALSE_FLAGS / 5, standard.size):
        return 1, columns[:0]
    # Every multiple of the true period explains as much as it does.
    best, explained = standard.max(axis=0).argmax(), ((ratios - 1) * (periods - 1)).max(axis=0)
    best = np.argmax((periods[best] % periods == 0) & (explained >= 0.75 * explained[best]))
    period, found = int(periods[best]), standard[:, best] > SUSPICIOUS
    profiles = heads[:, found, : rows // period * period].reshape(2, found.sum(), -1, period).mean(axis=2)
    strengths, noise = (profiles**2).mean(axis=(1, 2)), 1 / (rows // period)
    # A pattern that only one sample has is a difference.
    if strengths.min() < noise + (strengths.max() - noise) / 20 or _same_cycle(profiles, noise):
        return 1, columns[:0]
    return period, np.unique(owners[found])


def stacking(sample: Sample, columns: np.ndarray) -> int:
    """How many series of about one length lie end to end, by whether their steps go together. Otherwise 1."""
    scores, found = Scores.fit([sample], columns[:_COLUMNS_READ]), {1: 0.0}
    sums = np.cumsum(scores.of(sample, sample.glimpse(_PERIOD_CELLS)), axis=1, dtype=float)
    counts = np.arange(2, sample.size // _SHORTEST_SERIES + 1)
    for count in counts[(sample.size % counts == 0) | (counts <= _SERIES_READ)].tolist():
        length = sample.size // count
        if sample.size % count == 0:
            rows = length * np.arange(min(count, _SERIES_READ))[:, None] + np.arange(min(length, _STEPS_READ))
            found[count] = _in_step(scores.of(sample, rows.ravel()).astype(float).reshape(-1, *rows.shape))
        if count <= _SERIES_READ and length >= _BLUR * _SHORTEST_SERIES:  # Means forgive a few missing rows.
            edges = np.linspace(0, sums.shape[1] - 1, count * min(length // _BLUR, _STEPS_READ) + 1).astype(int)
            means = np.diff(sums[:, edges]) / np.diff(edges)
            found[count] = max(found.get(count, 0), _in_step(means.reshape(len(means), count, -1)))
    # Halves or fifths of ten series go together as well as the ten do.
    return max(count for count, own in found.items() if own >= 0.75 * max(found.values())) if any(found.values()) else 1


def _in_step(series: np.ndarray) -> float:
    """The highest clear correlation between the steps of `(scores, series, times)`, or 0."""
    steps = np.diff(series)
    own, pooled = (steps**2).sum(axis=(1, 2)), (steps.sum(axis=1) ** 2).sum(axis=1)
    correlations = (pooled - own) / (series.shape[1] - 1) / np.maximum(own, 1e-9)
    # The spread that the products of independent steps of these sizes would have.
    spreads = np.sqrt(3 * ((steps**2).sum(axis=1) ** 2 - (steps**4).sum(axis=1)).sum(axis=1).clip(0))
    return float(np.max(correlations * (pooled - own > _TOGETHER * spreads), initial=0))


def _phase_ratios(heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each period, the variance among the phases' means over what independent rows would give."""
    rows = heads.shape[2]
    power = (abs(np.fft.rfft(heads, 2 * rows)) ** 2).mean(axis=0)
    periods, lags, starts = _multiples(rows)
    # The squared sums of the phases add up to the autocovariances at all multiples of the period.
    sums = 1 + 2 * np.add.reduceat(np.fft.irfft(power)[:, lags], starts, axis=1) / rows
    return periods, sums * periods / (periods - 1)


@functools.lru_cache(maxsize=4)
def _multiples(rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    periods = np.arange(2, rows // 3)
    counts = (rows - 1) // periods
    starts = np.cumsum(counts) - counts
    return periods, (np.arange(counts.sum()) - np.repeat(starts, counts) + 1) * np.repeat(periods, counts), starts


def _same_cycle(profiles: np.ndarray, noise: float) -> bool:
    """Whether, at some offset, the samples' phase means agree but for noise and a small remainder."""
    x, y = np.fft.rfft(profiles)
    period = profiles.shape[2]
    shared = np.fft.irfft((x * y.conj()).sum(axis=0), period).max() / profiles[0].size
    return bool(shared > 0.8 * ((profiles**2).mean() - noise))
