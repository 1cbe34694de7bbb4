"""Evidence from the means of a few stretches of rows, or of a few units: too few to bet on a pair at a time.

Let `d` be the differences between the samples' mean scores along `K` stretches. Its cosine coefficients `c_k` are
nearly independent `N(0, sigma² f(k))`, for a spectrum `f`, and `c_0` is its mean. A true difference multiplies
`f(0)` by `1 + g`. With the scale-free prior on `sigma`, the Bayes factor for that is an e-value whatever `sigma` is,
and for a flat `f` it is the sequential t-test. For a series both hypotheses average over spectra, so a difference
counts only as far as no slow wandering, of a kind that the series shows, explains it.
"""

import functools
from typing import NamedTuple

import numpy as np

_EFFECTS = np.array([10.0, 100.0, 1e3, 1e5])[:, None, None]  # the values of g
_MEAN_FREQUENCY = 0.3  # A series' mean varies as a cosine of this k would. For a random walk it is 0.55.
_BAND_FREEDOM = 8  # No band counts for more, so that a cycle cannot outvote the lowest frequencies.
_HEIGHTS, _SLOPES = 4.0 ** np.arange(1, 8), (0.4, 1.0)  # of a slow component: long memory, or autoregression
_PRIOR_FLAT, _PRIOR_SLOW_ALONE, _PRIOR_SLOW_BENEATH = 0.3, 0.5, 0.1
_MOST_PER_STRETCH = np.log(3)  # Scores that tie are far from normal, and can agree in a few stretches by chance.
_SCORES_AT_ONCE = 64


class _Spectra(NamedTuple):
    starts: np.ndarray
    """Each band's first frequency."""
    freedom: np.ndarray
    heights: np.ndarray
    """`(spectra, bands)`."""
    priors: np.ndarray


def log_evidence(totals: np.ndarray, counts: np.ndarray, ordered: bool) -> np.ndarray:
    """Each score's log e-value against a mean of 0, from its totals in groups: a series, if `ordered`."""
    count = len(counts)
    if count < 2:
        return np.zeros(len(totals))
    series, spectra = totals / counts.mean(), _spectra(count, ordered)
    pieces = np.split(series, range(_SCORES_AT_ONCE, len(series), _SCORES_AT_ONCE))
    evidence = np.concatenate([_log_bayes_factor(piece, spectra) for piece in pieces])
    return np.where(abs(series).max(axis=1) > 1e-6, np.minimum(evidence, (count - 1) * _MOST_PER_STRETCH), 0.0)


def log_sum(logs: np.ndarray) -> np.ndarray:
    """The log of the sum of `exp(logs)` over the first axis."""
    largest = logs.max(axis=0)
    return largest + np.log(np.exp(logs - largest).sum(axis=0))


def _log_bayes_factor(series: np.ndarray, spectra: _Spectra) -> np.ndarray:
    starts, freedom, heights, priors = spectra
    powers = np.add.reduceat(_cosine_powers(series), starts, axis=1) / np.diff(starts, append=series.shape[1]) + 1e-12
    squares = (freedom / heights) @ powers.T
    null = (np.log(priors) - np.log(heights) @ freedom / 2)[:, None] - freedom.sum() / 2 * np.log(squares)
    explained = powers[:, 0] / heights[:, :1] / squares
    factors = -(np.log1p(_EFFECTS) + freedom.sum() * np.log1p(-explained * _EFFECTS / (1 + _EFFECTS))) / 2
    return log_sum(null + log_sum(factors)) - np.log(len(_EFFECTS)) - log_sum(null)


def _cosine_powers(series: np.ndarray) -> np.ndarray:
    """The squares of the orthonormal discrete cosine transform."""
    count = series.shape[1]
    powers = abs(np.fft.rfft(np.hstack([series, series[:, ::-1]]))[:, :count]) ** 2 / (2 * count)
    powers[:, 0] /= 2
    return powers


@functools.lru_cache(maxsize=4)
def _spectra(count: int, ordered: bool) -> _Spectra:
    """White noise or an autoregression, alone or over a slower component, in bands half an octave wide."""
    starts = np.unique(np.append(0, np.geomspace(1, count, 2 * count.bit_length(), endpoint=False).astype(int)))
    widths = np.diff(starts, append=count)
    if not ordered:
        return _Spectra(starts, widths, np.ones((1, len(starts))), np.ones(1))
    middles = np.maximum(starts + (widths - 1) / 2, _MEAN_FREQUENCY)
    knees = 2.0 ** np.arange(-2, count.bit_length())
    shapes = 1 / (1 + (2 * count / np.pi * np.sin(np.pi / 2 * middles / count) / knees[:, None]) ** 2)
    flat = np.ones(len(starts))
    fast = np.vstack([flat, shapes])
    slow = np.vstack([flat, *(1 + height * shapes**slope for height in _HEIGHTS for slope in _SLOPES)])
    fast_priors = np.append(_PRIOR_FLAT, np.sqrt(np.minimum(knees / 8, 1)) / len(knees))
    has_slow = np.append(_PRIOR_SLOW_ALONE, np.full(len(knees), _PRIOR_SLOW_BENEATH))[:, None]
    priors = fast_priors[:, None] * np.where(np.arange(len(slow)), has_slow / (len(slow) - 1), 1 - has_slow)
    heights = (fast[:, None] * slow).reshape(-1, len(starts))
    return _Spectra(starts, np.minimum(widths, _BAND_FREEDOM), heights, priors.ravel())
