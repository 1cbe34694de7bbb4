"""Intervals that hold at every look, for differences of means, shares and quantiles, and for distances."""

from typing import NamedTuple

import numpy as np

from betjax.core import bounds
from betjax.metrics.sketch import Sketch
from betjax.metrics.sums import LabelSums, MeanSums

FEWEST_UNITS, FEWEST_UNUSUAL = 10, 30
"""An asymptotic interval needs so many independent units, and values apart from the commonest, in each sample."""

_UNBOUNDED = -np.inf, np.inf


class Effect(NamedTuple):
    """y's mean less x's. An interval that is withheld runs from minus infinity to infinity."""

    x: float = np.nan
    y: float = np.nan
    difference: float = np.nan
    low: float = -np.inf
    high: float = np.inf
    lift: float = np.nan
    lift_low: float = -np.inf
    lift_high: float = np.inf
    exact: bool = False


def units(sums: MeanSums, at: int) -> np.ndarray:
    """How many independent rows each sample's clusters are worth at least (Kish, 1965)."""
    return sums.totals[at, ::2] ** 2 / np.maximum(sums.products[at].diagonal()[::2], 1e-300)


def mean_effect(sums: MeanSums, at: int, alpha: float, span: float | None, unusual: float) -> Effect:
    """For a column: by betting if its rows are independent and within a known `span`, else by a normal mixture."""
    if not (weights := sums.totals[at, ::2]).all():
        return Effect()
    means, counts = sums.totals[at, 1::2] / weights, units(sums, at)
    residuals = np.array([[-means[0], 1, 0, 0], [0, 0, -means[1], 1]]) / weights[:, None]
    covariance, difference = residuals @ sums.products[at] @ residuals.T, means[1] - means[0]
    exact = span is not None and sums.powers[at, 0] > weights.min() / 2  # A pair with a missing value is left out
    if span and exact:
        low, high = np.multiply(bounds.interval(sums.powers[at] / span ** np.arange(5), alpha), span)
    elif counts.min() < FEWEST_UNITS or unusual < FEWEST_UNUSUAL:
        low, high = _UNBOUNDED
    else:
        # A small sample may have missed a heavy tail, so the variance is at least what the pooled rows suggest.
        own = covariance.diagonal()
        pooled = (own * counts**2).sum() / counts.sum() * (1 / counts).sum()
        variance = (own.sum() - 2 * covariance[0, 1]) * max(1, pooled / own.sum())
        errors = bounds.standard_errors(sums.rows[at].sum(), alpha)
        errors *= 1 + (errors**2 + 3) / (4 * counts.min())  # as for Student's t
        low, high = difference + np.array([-1, 1]) * errors * np.sqrt(max(variance, 0))
    return _with_lift(means + sums.origin[at], difference, covariance, low, high, exact)


def share_effects(sums: LabelSums, alpha: float, exact: bool) -> list[Effect]:
    """For each label's share of the rows."""
    shares, ends = sums.totals / sums.weight, bounds.interval(sums.powers, alpha)
    # The rounds' variance, split between the samples as that of a share is.
    variances = (sums.powers[:, 2] / sums.weight - np.diff(shares)[:, 0] ** 2) / sums.weight
    splits = shares * (1 - shares) / np.maximum((shares * (1 - shares)).sum(axis=1, keepdims=True), 1e-300)
    return [
        _with_lift(own, own[1] - own[0], np.diag(variance * split), low, high, exact)
        for own, variance, split, low, high in zip(shares, variances, splits, *ends, strict=True)
    ]


def _with_lift(
    means: np.ndarray, difference: float, covariance: np.ndarray, low: float, high: float, exact: bool
) -> Effect:
    """Fieller's (1954) interval for the ratio, with as many standard errors at each end as the difference has."""
    x, y = means
    error = np.sqrt(covariance.trace() - 2 * covariance[0, 1])
    ends = []
    for side, reach in ((-1, difference - low), (1, high - difference)):
        (xx, xy), (_, yy) = np.outer(means, means) - (reach / error) ** 2 * covariance
        ends.append((xy + side * np.sign(x) * np.sqrt(xy**2 - xx * yy)) / xx - 1 if xx > 0 else np.nan)
    lifts = sorted(ends) if np.isfinite(ends).all() else _UNBOUNDED
    interval = (low, high) if low <= high else _UNBOUNDED
    return Effect._make([x, y, difference, *interval, difference / x if x else np.nan, *lifts, bool(exact)])


def kolmogorov(sketches: tuple[Sketch, ...], at: int, counts: np.ndarray, alpha: float) -> tuple[float, float]:
    """Bounds on the largest gap between the distribution functions, with missing values above all others."""
    x, y = (sketch.distribution(at) for sketch in sketches)
    points = np.concatenate([x[0], y[0]])
    gaps = np.subtract(*(np.append(0, shares)[np.searchsorted(values, points, "right")] for values, shares in (x, y)))
    error = sum(sketch.error for sketch in sketches)
    return _distance(abs(gaps).max() - error, abs(gaps).max() + error, 1, counts, alpha)


def total_variation(sums: LabelSums, counts: np.ndarray, alpha: float) -> tuple[float, float]:
    """Bounds on the largest gap in the share of any set of labels."""
    shares = sums.totals / sums.weight
    gaps = abs(np.diff(shares))
    most = (gaps.sum() + (1 - shares.sum(axis=0)).sum()) / 2
    return _distance(gaps.max(), most, 1 + (len(shares) > 2), counts, alpha)


def _distance(least: float, most: float, cuts: int, counts: np.ndarray, alpha: float) -> tuple[float, float]:
    """The lower bound must hold for every set with so many `cuts`. The upper needs only the best one."""
    if counts.min() < 1:
        return 0.0, 1.0
    radius = bounds.standard_errors(counts.sum(), alpha / 2) * np.sqrt((1 / counts).sum() / 4)
    return max(least - cuts * bounds.band(counts, alpha / 4).sum(), 0.0), min(most + radius, 1.0)


def quantile_effect(
    sketches: tuple[Sketch, ...], at: int, share: float, counts: np.ndarray, alpha: float
) -> tuple[float, float, float]:
    """y's quantile less x's, among the values that are not missing, with its bounds."""
    (x, x_low, x_high), (y, y_low, y_high) = (
        _quantile(sketch, at, share, count, alpha / 2) for sketch, count in zip(sketches, counts, strict=True)
    )
    low, high = np.nan_to_num([y_low - x_high, y_high - x_low], nan=np.inf, posinf=np.inf, neginf=-np.inf)
    return y - x, low if low < np.inf else -np.inf, high


def _quantile(sketch: Sketch, at: int, share: float, count: float, alpha: float) -> tuple[float, float, float]:
    values, shares = sketch.distribution(at)
    values, shares = values[~np.isnan(values)], shares[~np.isnan(values)]
    if not len(values):
        return np.nan, *_UNBOUNDED
    error, shares = sketch.error / shares[-1], shares / shares[-1]

    def too_far(beyond: np.ndarray, expected: float) -> np.ndarray:
        """Whether betting shows that more than the expected share lies beyond each value."""
        beyond = count * np.maximum(beyond - error, 0)
        return bounds.log_wealth_above(bounds.sign_sums(count, beyond, count - beyond), 2 * expected - 1) >= np.log(
            2 / alpha
        )

    low = values[too_far(1 - np.append(0, shares[:-1]), 1 - share)].max(initial=-np.inf)
    high = values[too_far(shares, share)].min(initial=np.inf)
    return values[min(np.searchsorted(shares, share), len(values) - 1)], low, high
