"""E-values for a gap between means whose noise must be estimated from a few units, or from a series.

With the scale-free prior on the noise, the Bayes factor for "the gap's variance is `1 + g` times what the noise gives"
is an e-value whatever the scale: the sequential t-test (Lai, 1976). A series' cosine coefficients are nearly
independent normals with variances given by its spectrum (Müller and Watson, 2008). There both hypotheses average over
spectra, so a gap counts only as far as no autocorrelation of a kind that the series shows explains it.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

_EFFECTS = np.array([10.0, 100.0, 1e3, 1e6])  # the values of g
_MEAN_FREQUENCY = 0.3  # A series' mean varies as a cosine of this many half-cycles would. A random walk's is 0.55.
_BAND_DOF = 8  # No band counts for more, so that a cycle cannot outvote the lowest frequencies.
_SLOW_HEIGHTS = 5.0 ** np.arange(1, 6)
_SLOW_KNEES = 2.0 ** np.arange(1, 7)  # half-cycles. A faint drift that does not turn within the rows is a difference.
_LONG_MEMORY = 0.4  # the power of a random walk's spectrum that gives a Hurst exponent of 0.9
_PRIOR_WHITE, _PRIOR_PINK, _PRIOR_SLOW = 0.25, 0.1, 0.3
_LONG_SERIES = 2000  # rows. In fewer, a faint drift is more and more like a difference, and its prior shrinks.
_SLOWEST = 0.25  # of `_SLOW_KNEES`, at the start of a stream. A slower drift cannot be told from a shift.
_SCORES_AT_ONCE = 128


def t_evidence(squared: np.ndarray, dof: np.ndarray | float) -> np.ndarray:
    """The log e-value of each squared t statistic."""
    explained, effects = squared / (squared + dof), _EFFECTS.reshape(-1, *[1] * np.ndim(squared))
    logs = -(np.log1p(effects) + (dof + 1) * np.log1p(-explained * effects / (1 + effects))) / 2
    return log_sum(logs) - np.log(len(logs))


def series_evidence(
    gaps: np.ndarray,
    series: Sequence[np.ndarray],
    lengths: tuple[float, ...],
    rows: float,
    white: np.ndarray,
    growing: bool = False,
) -> np.ndarray:
    """The log e-value of each of `(cases, scores)` gaps, each a sum of independent means of so many `lengths` groups.

    The `series`, of shape `(scores, groups)`, all have the spectrum of those groups, less a `white` variance.
    A group has so many `rows`. A `growing` series is read as the start of a long one: caution only delays its alarm.
    """
    counts = tuple(rows.shape[1] for rows in series if rows.shape[1] > 1)
    if not counts:
        return 0 * gaps
    part = round(min(rows * max(lengths) / _LONG_SERIES, 1), 2)
    prior_slow, slowing = (_PRIOR_SLOW, max(part, _SLOWEST)) if growing else (_PRIOR_SLOW * part, 1)
    dof, heights, mean_heights, log_priors = _spectra(counts, lengths, prior_slow, slowing)
    bands = [_band_means(cosine_powers(rows), _starts(rows.shape[1])) for rows in series if rows.shape[1] > 1]
    powers, found = np.hstack(bands) + white[:, None], []
    for start in range(0, len(powers), _SCORES_AT_ONCE):
        piece = slice(start, start + _SCORES_AT_ONCE)
        squares = (dof / heights) @ powers[piece].T
        explained = gaps[:, piece] ** 2 / mean_heights[:, None, None]
        null = log_priors[:, None, None] - (dof.sum() + 1) / 2 * np.log(squares[:, None] + explained)
        factors = t_evidence(dof.sum() * explained / squares[:, None], dof.sum())
        found.append(log_sum(null + factors) - log_sum(null))
    return np.hstack(found)


def mixture(first: Any, second: Any, share: float) -> np.ndarray:
    """The log of a weighted mean of two e-values, from their logs, with this share on the second."""
    return np.logaddexp(first + (np.log1p(-share) if share < 1 - 1e-9 else -np.inf), second + np.log(share))


def log_sum(logs: np.ndarray) -> np.ndarray:
    """The log of the sum of `exp(logs)` over the first axis."""
    largest = logs.max(axis=0)
    return largest + np.log(np.exp(logs - largest).sum(axis=0))


def cosine_powers(series: np.ndarray) -> np.ndarray:
    """The squares of the orthonormal discrete cosine transform, without the mean's."""
    count = series.shape[1]
    return abs(np.fft.rfft(np.hstack([series, series[:, ::-1]]))[:, 1:count]) ** 2 / (2 * count)


def _starts(count: int) -> np.ndarray:
    """The first frequency of each band, and the end. Bands are half an octave wide."""
    return np.unique(np.append(np.geomspace(1, count, 2 * count.bit_length(), endpoint=False).astype(int), count))


def _band_means(powers: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(powers, starts[:-1] - 1, axis=1) / np.diff(starts)


@functools.lru_cache(maxsize=16)
def _spectra(
    counts: tuple[int, ...], lengths: tuple[float, ...], prior_slow: float, slowing: float
) -> tuple[np.ndarray, ...]:
    """White noise, pink noise or an autoregression, alone or over a slower component or long memory.

    Gives the bands' degrees of freedom, each spectrum's height in them, the gap's variance under each, and the logs of
    their priors with the normalising terms of their likelihoods.
    """
    longest, edges = max(*counts, *lengths), [_starts(count) for count in counts]
    middles = [(starts[1:] + starts[:-1] - 1) / 2 / count for starts, count in zip(edges, counts, strict=True)]
    frequencies = np.concatenate([*middles, np.minimum(_MEAN_FREQUENCY / np.array(lengths), 1)])
    knees = np.geomspace(0.25, longest, int(np.log2(longest)) + 2)
    angles = 2 * longest / np.pi * np.sin(np.pi / 2 * frequencies)
    shapes, slow = (1 / (1 + (angles / grid[:, None]) ** 2) for grid in (knees, slowing * _SLOW_KNEES))
    slow = np.vstack([slow, shapes[0] ** _LONG_MEMORY])
    quick = np.vstack([np.ones_like(frequencies), 1 / angles, shapes])
    beneath = np.vstack([quick[0], *(1 + height * slow for height in _SLOW_HEIGHTS)])
    quick_priors = np.append([_PRIOR_WHITE, _PRIOR_PINK], np.sqrt(np.minimum(knees / 8, 1)) / len(knees))
    slow_priors = np.repeat(_SLOW_HEIGHTS**-0.5, len(slow))
    slow_priors = np.append(1 - prior_slow, (prior_slow + 1e-3) * slow_priors / slow_priors.sum())
    heights, at_means = np.split((quick[:, None] * beneath).reshape(-1, len(frequencies)), [-len(lengths)], axis=1)
    dof = np.minimum(np.concatenate([np.diff(starts) for starts in edges]), _BAND_DOF)
    mean_heights = at_means @ np.reciprocal(lengths, dtype=float)
    log_priors = (
        np.log(np.outer(quick_priors, slow_priors)).ravel() - (np.log(heights) @ dof + np.log(mean_heights)) / 2
    )
    return dof, heights, mean_heights, log_priors
