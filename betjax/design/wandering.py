"""Whether a gap between the samples' means is more like a faint wandering than like a true difference.

In a few hundred rows, a slow component too faint for any test of dependence can still part the means by five standard
errors. It then leaves a trace in the lowest cosines of the rows' order, and a true difference leaves none. This weighs
the two accounts of the gap and the cosines together.
"""

from typing import NamedTuple

import numpy as np

from betjax.design.scores import JOINT, LEVEL, SPREAD, Scores, Series, Sums
from betjax.design.stretches import MEAN_FREQUENCY, cosine_powers, log_either, log_mean
from betjax.design.variance import NO_VARIANCE

FEWEST_GROUPS = 64
"""A shorter series is not judged."""

_WINDOWS = 16
_MOST_SCORES = 32
_LARGE_GAP, _LARGE_MEAN_SQUARE = 2.5, 3.0  # Smaller gaps raise no alarm, and need no explaining.
_GROSS_GAP = 20  # A wandering that could explain more would not be faint.
_KNEES, _HEIGHTS = 2.0 ** np.arange(-2, 3), 2.0 ** np.arange(2, 8)  # A height is the mean's variance over the noise's.
_EFFECTS = np.array([10.0, 30.0, 100.0, 1e3])  # likewise, for a true difference
_PRIOR_SHARED_TREND = 0.05
_PRIOR_STEP = 1 / 3  # that a true difference begins or ends among the rows
_PRIOR_OTHER_KINDS = 0.25  # against that of the levels

_SHAPES = 1 / (1 + (np.maximum(np.arange(_WINDOWS), MEAN_FREQUENCY) / _KNEES[:, None]) ** 2)
_SPECTRA = (1 + _HEIGHTS[:, None, None] * _SHAPES / _SHAPES[:, :1]).reshape(-1, _WINDOWS)


class Wandering(NamedTuple):
    """The log of the Bayes factor for a wandering, and the columns that would then have one."""

    log_odds: float
    columns: np.ndarray

    def beyond(self, log_odds: float) -> np.ndarray:
        """Those columns, if the odds are greater than this."""
        return self.columns if self.log_odds > log_odds else self.columns[:0]


class _Profile(NamedTuple):
    """One series, with its scores on the first axis."""

    deviations: np.ndarray
    """Each group's total, from the mean and in standard deviations of one row."""
    means: np.ndarray
    errors: np.ndarray
    """The standard errors of those, or 0 where a score is constant."""
    counts: np.ndarray

    @classmethod
    def of(cls, sums: Sums) -> "_Profile":
        rows = sums.counts.sum()
        means = sums.totals.sum(axis=1, keepdims=True) / rows
        deviations = sums.totals - means * sums.counts
        variances = (deviations**2 @ (1 / sums.counts))[:, None] / (len(sums.counts) - 1)
        varies = variances > NO_VARIANCE
        scales = np.sqrt(np.where(varies, variances, np.inf))
        return cls(deviations / scales, means, np.sqrt(varies * variances / rows), sums.counts)

    def take(self, scores: np.ndarray) -> "_Profile":
        return _Profile(self.deviations[scores], self.means[scores], self.errors[scores], self.counts)

    def in_windows(self, windows: int) -> np.ndarray:
        """The deviations in so many windows, as standard scores."""
        starts = np.arange(windows) * len(self.counts) // windows
        return np.add.reduceat(self.deviations, starts, axis=1) / np.sqrt(np.add.reduceat(self.counts, starts))

    def stretches(self) -> tuple[np.ndarray, np.ndarray]:
        """The deviation of the first or the last rows, of many lengths, and their share of all rows."""
        ends, rows = np.arange(1, FEWEST_GROUPS) * len(self.counts) // FEWEST_GROUPS - 1, self.counts.sum()
        totals, shares = np.cumsum(self.deviations, axis=1)[:, ends], np.cumsum(self.counts)[ends] / rows
        return np.hstack([totals, -totals]) / np.sqrt(rows), np.append(shares, 1 - shares)


def wandering(series: Series, scores: Scores) -> Wandering:
    """Judge two samples' own series, or the one series of their differences. Any other kind shows nothing."""
    (owners, kinds), found = scores.layout(), Wandering(-np.inf, scores.columns[:0])
    is_whole = [opens is None if len(series) == 1 else opens is not None and not opens[1:].any() for _, opens in series]
    if not all(is_whole) or min(len(sums.counts) for sums, _ in series) < FEWEST_GROUPS:
        return found
    profiles = [_Profile.of(sums) for sums, _ in series]
    gaps = abs(_gaps(profiles)[0][:, 0])
    judged = (sum(own.errors[:, 0] for own in profiles) > 0) & (kinds != JOINT)
    # Under a shared trend, a true gap in level makes the gap in spread come and go.
    judged[kinds == SPREAD] &= gaps[kinds == SPREAD] > gaps[kinds == LEVEL]
    for kind in np.unique(kinds[judged]):
        chosen = np.flatnonzero(judged & (kinds == kind))
        if gaps[chosen].max() < _LARGE_GAP and np.mean(gaps[chosen] ** 2) < _LARGE_MEAN_SQUARE:
            continue
        chosen = chosen[np.argsort(-gaps[chosen], kind="stable")[:_MOST_SCORES]]
        log_odds, likely = _weighed([own.take(chosen) for own in profiles])
        log_odds += 0 if kind == LEVEL else np.log(_PRIOR_OTHER_KINDS)
        if log_odds > found.log_odds and gaps[chosen].max() < _GROSS_GAP:
            found = Wandering(log_odds, np.unique(owners[chosen[likely]]))
    return found


def _gaps(profiles: list[_Profile]) -> tuple[np.ndarray, np.ndarray]:
    """Each score's gap in standard errors, and each series' weight in it. The weights' squares add up to 1."""
    signs = np.array([1, -1])[: len(profiles), None, None]
    means, errors = (signs * [getattr(own, part) for own in profiles] for part in ("means", "errors"))
    error = np.linalg.norm(errors, axis=0).clip(np.finfo(float).eps)
    return means.sum(axis=0) / error, errors / error


def _weighed(profiles: list[_Profile]) -> tuple[float, np.ndarray]:
    """The log odds, and which scores would wander. Each account's likelihood is relative to that of white noise."""
    (gaps, parts), weights = _gaps(profiles), _weights(profiles)
    windows = np.array([own.in_windows(_WINDOWS) for own in profiles])
    differences = (parts * windows).sum(axis=0) + gaps / np.sqrt(_WINDOWS)
    wanders, trend = _log_likelihoods(cosine_powers(differences), 0), np.zeros(len(weights))
    common_trend: float | np.ndarray = 0.0
    if len(profiles) == 2:
        # Independent samples wander in their sum as much as in their difference. A shared trend shows there alone.
        in_sum = _log_likelihoods(cosine_powers((abs(parts[::-1]) * windows).sum(axis=0)), 1)
        trend = log_either(0, log_mean(in_sum), _PRIOR_SHARED_TREND)
        common_trend = log_either(0, weights @ (log_mean(in_sum) - trend), _PRIOR_SHARED_TREND)
        wanders = wanders + in_sum - trend

    throughout, in_part = _log_shifted(gaps[:, 0] ** 2), _log_steps(profiles, gaps, parts, trend)
    differs = log_either(throughout, in_part, _PRIOR_STEP)
    all_alike = _log_shifted((weights @ gaps[:, 0]) ** 2 / weights.sum())
    otherwise = common_trend + log_mean(np.array([0, 0, all_alike, *_in_some(differs, weights)]))

    by_spectrum = log_mean(_in_some(wanders, weights))
    own = wanders[by_spectrum.argmax()]
    return float(log_mean(by_spectrum) - otherwise), own >= min(-1, own.max())


def _weights(profiles: list[_Profile]) -> np.ndarray:
    """How much each score counts: a half, if it has a twin."""
    groups = np.hstack([own.deviations for own in profiles])
    groups /= np.linalg.norm(groups, axis=1, keepdims=True)
    return 1 / ((groups @ groups.T) ** 2).sum(axis=1)


def _log_steps(profiles: list[_Profile], gaps: np.ndarray, parts: np.ndarray, trend: np.ndarray) -> np.ndarray:
    """For a true difference in the first or the last rows alone: of one sample, or beside a shared `trend`."""
    totals, shares = (np.array(each) for each in zip(*(own.stretches() for own in profiles), strict=True))
    shares = shares[:, None]
    in_one = (totals + shares * gaps * parts) ** 2 / (shares * (1 - shares * (1 - parts**2)))
    between = ((parts * totals).sum(axis=0) + shares.mean(axis=0) * gaps) ** 2 / shares.mean(axis=0)
    logs = log_mean(_log_shifted(np.hstack(list(in_one))).T) - trend, log_mean(_log_shifted(between).T)
    return log_mean(np.array(logs))


def _log_likelihoods(powers: np.ndarray, first: int) -> np.ndarray:
    """`(spectra, scores)`, from the cosines that start at `first`."""
    spectra = _SPECTRA[:, first:]
    return ((1 - 1 / spectra) @ powers[:, first:].T - np.log(spectra).sum(axis=1, keepdims=True)) / 2


def _log_shifted(squares: np.ndarray) -> np.ndarray:
    """For squared standard scores, if their mean is normal instead of 0."""
    return log_mean(np.array([(squares * effect / (1 + effect) - np.log1p(effect)) / 2 for effect in _EFFECTS]))


def _in_some(logs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From each score's log-likelihood, on the last axis: that of all, if it holds for one, half or most of them."""
    shares = 1 / (1 + weights.sum()), 0.5, 0.95
    return np.array([log_either(0, logs, share) @ weights for share in shares])
