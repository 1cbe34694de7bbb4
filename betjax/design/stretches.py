"""Evidence from the means of a few stretches of rows, or of a few units: too few to bet on a pair at a time.

Let `d` be the differences between the samples' mean scores along `K` stretches. Its cosine coefficients `c_k` are
nearly independent `N(0, sigma² f(k))`, for a spectrum `f`, and `c_0` is its mean. A true difference multiplies
`f(0)` by `1 + g`. With the scale-free prior on `sigma`, the Bayes factor for that is an e-value whatever `sigma` is,
and for a flat `f` it is the sequential t-test. For a series both hypotheses average over spectra, so a difference
counts only as far as no slow wandering, of a kind that the series shows, explains it.

One series seldom rules out a faint slow component beneath a quick one. The samples' sum and the other scores often
have the same spectrum, so the evidence is the lesser of that with their testimony and without.
"""

import functools
from typing import NamedTuple

import numpy as np

MEAN_FREQUENCY = 0.3
"""A series' mean varies as a cosine of this k would. For a random walk it is 0.55."""

_EFFECTS = np.array([10.0, 100.0, 1e3, 1e5])[:, None, None]  # the values of g
_BAND_FREEDOM = 8  # No band counts for more, so that a cycle cannot outvote the lowest frequencies.
_HEIGHTS, _SLOPES = 4.0 ** np.arange(1, 8), (0.4, 1.0)  # of a slow component: long memory, or autoregression
_PRIOR_FLAT, _PRIOR_SLOW_ALONE, _PRIOR_SLOW_BENEATH = 0.3, 0.5, 0.1
_MOST_PER_STRETCH = np.log(3)  # Scores that tie are far from normal, and can agree in a few stretches by chance.
_PRIOR_ALIKE = 0.5  # that a series has the spectrum which others share
_SCORES_AT_ONCE = 64


class _Spectra(NamedTuple):
    starts: np.ndarray
    """Each band's first frequency."""
    freedom: np.ndarray
    heights: np.ndarray
    """`(spectra, bands)`."""
    priors: np.ndarray


def log_evidence(totals: np.ndarray, counts: np.ndarray, ordered: bool, pooled: np.ndarray | None = None) -> np.ndarray:
    """Each score's log e-value against a mean of 0, from its totals in groups: a series, if `ordered`.

    If the totals are differences of two samples, `pooled` holds their sums.
    """
    count = len(counts)
    if count < 2:
        return np.zeros(len(totals))
    series, spectra = totals / counts.mean(), _spectra(count, ordered)
    pieces = (slice(start, start + _SCORES_AT_ONCE) for start in range(0, len(series), _SCORES_AT_ONCE))
    sums = series[:0] if pooled is None else pooled / counts.mean()
    evidence = np.concatenate([_log_bayes_factor(series[piece], sums[piece], spectra) for piece in pieces])
    return np.where(abs(series).max(axis=1) > 1e-6, np.minimum(evidence, (count - 1) * _MOST_PER_STRETCH), 0.0)


def log_sum(logs: np.ndarray) -> np.ndarray:
    """The log of the sum of `exp(logs)` over the first axis."""
    largest = logs.max(axis=0)
    return largest + np.log(np.exp(logs - largest).sum(axis=0))


def log_mean(logs: np.ndarray) -> np.ndarray:
    """The log of their mean."""
    return log_sum(logs) - np.log(len(logs))


def log_either(usual: np.ndarray | float, other: np.ndarray, chance: float) -> np.ndarray:
    """The log-likelihood if the other account holds with this chance."""
    return np.logaddexp(np.log1p(-chance) + usual, np.log(chance) + other)


def _log_bayes_factor(series: np.ndarray, sums: np.ndarray, spectra: _Spectra) -> np.ndarray:
    starts, freedom, heights, priors = spectra
    count, powers = len(series), cosine_powers(np.vstack([series, sums]))
    powers = np.add.reduceat(powers, starts, axis=1) / np.diff(starts, append=series.shape[1]) + 1e-12
    fits, squares = _log_likelihoods(powers[:count], freedom, heights)
    explained = powers[:count, 0] / heights[:, :1] / squares
    factors = log_mean(-(np.log1p(_EFFECTS) + freedom.sum() * np.log1p(-explained * _EFFECTS / (1 + _EFFECTS))) / 2)

    log_priors = np.log(priors / priors.sum())[:, None]
    testimony, _ = _log_likelihoods(powers[:, 1:], freedom[1:], heights[:, 1:])
    testimony = log_either(0, testimony - log_sum(testimony + log_priors), _PRIOR_ALIKE)
    testimony *= powers[:, 1:].max(axis=1) > 1e-10  # A constant score has nothing to say.
    others = testimony.sum(axis=1, keepdims=True) - testimony[:, :count]
    others = log_either(0, others - log_sum(others + log_priors), _PRIOR_ALIKE)
    nulls = fits + log_priors, fits + log_priors + others
    return np.minimum(*(log_sum(null + factors) - log_sum(null) for null in nulls))


def _log_likelihoods(powers: np.ndarray, freedom: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(spectra, series)`, with the scale integrated out; and the weighted sums of squares."""
    squares = (freedom / heights) @ powers.T
    return -(np.log(heights) @ freedom)[:, None] / 2 - freedom.sum() / 2 * np.log(squares), squares


def cosine_powers(series: np.ndarray) -> np.ndarray:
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
    middles = np.maximum(starts + (widths - 1) / 2, MEAN_FREQUENCY)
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
