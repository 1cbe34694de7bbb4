"""Bounds that hold at all times at once. Each takes NumPy or JAX arrays, so a report need compile nothing."""

import math
from typing import Any

import numpy as np

Floats = Any

# The shares of wealth staked. Those above 0.015 suit up to a few hundred thousand values, and hold most of it.
_BETS = np.geomspace(0.9, 1e-4, 24)
_SHARES = _BETS**0.35 * np.minimum(_BETS / 0.015, 1)
_LOG_SHARES = np.log(_SHARES / _SHARES.sum())
# For u >= -bet, log(1 + u) >= u - u²/2 + u³/3 - c u⁴, with the c that makes the two equal at -bet.
_QUARTIC = np.array([sum(bet**power / (power + 4) for power in range(400)) for bet in _BETS])
_SERIES = np.stack([_BETS, -(_BETS**2) / 2, _BETS**3 / 3, -_QUARTIC * _BETS**4])
_HALVINGS = 14


def powers(values: Floats) -> Floats:
    """The powers 0 to 4, on a new last axis. Their sums are all that `lower_bound` needs of values in [-1, 1]."""
    squares = values * values
    return values.__array_namespace__().stack(
        [values**0, values, squares, squares * values, squares * squares], axis=-1
    )


def sign_sums(count: Floats, ones: Floats, minus_ones: Floats) -> Floats:
    """The power sums of `count` values, each 1, -1 or 0."""
    odd, even = ones - minus_ones, ones + minus_ones
    return even.__array_namespace__().stack([count + 0 * even, odd, even, odd, even], axis=-1)


def mirrored(sums: Floats) -> Floats:
    """The power sums of the negated values."""
    return sums * np.array([1, -1, 1, -1, 1], sums.dtype)


def log_wealth_above(sums: Floats, mean: Floats) -> Floats:
    """At least what is won by betting that values in [-1, 1] average more than `mean`.

    The wealth is a mixture of `prod (1 + bet * (value - mean) / (1 + mean))` over constant bets (Waudby-Smith and
    Ramdas, 2024). It does not depend on the values' order, and it falls as `mean` rises.
    """
    xp, bets = sums.__array_namespace__(), 0
    for power, coefficients in enumerate(_SERIES.astype(sums.dtype), 1):
        centred = sum(math.comb(power, part) * sums[..., part] * (-mean) ** (power - part) for part in range(power + 1))
        bets = bets + (centred / xp.maximum(1 + mean, 1e-6) ** power)[..., None] * coefficients
    log_wealths = bets + _LOG_SHARES.astype(sums.dtype)
    peak = xp.max(log_wealths, axis=-1)
    return peak + xp.log(xp.sum(xp.exp(log_wealths - peak[..., None]), axis=-1))


def lower_bound(sums: Floats, alpha: Floats) -> Floats:
    """The mean is below this at some time with chance at most `alpha`. Betting has ruled out every lower one."""
    xp = sums.__array_namespace__()
    estimate = sums[..., 1] / xp.maximum(sums[..., 0], 1)
    inside, outside = 1e-5 * xp.ones_like(estimate), xp.ones_like(estimate)  # as shares of the way down to -1
    for _ in range(_HALVINGS):
        middle = xp.sqrt(inside * outside)
        excluded = log_wealth_above(sums, estimate - middle * (1 + estimate)) >= -xp.log(alpha)
        inside, outside = xp.where(excluded, inside, middle), xp.where(excluded, middle, outside)
    return estimate - outside * (1 + estimate)


def interval(sums: Floats, alpha: Floats) -> tuple[Floats, Floats]:
    """Both ends."""
    low, high = lower_bound(sums.__array_namespace__().stack([sums, mirrored(sums)]), alpha / 2)
    return low, -high


def standard_errors(count: Floats, alpha: Floats, best_at: float = 5000) -> Floats:
    """How many standard errors a mean of `count` values ever strays, with chance at most `alpha`.

    This is Robbins's (1970) normal mixture, tightest near `best_at` values. It is exact for a known sub-Gaussian
    variance, and asymptotic for an estimated one (Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas, 2024).
    """
    xp = count.__array_namespace__()
    surprise = -2 * xp.log(alpha)
    prior = best_at / (surprise + xp.log(1 + surprise))
    return xp.sqrt((1 + prior / count) * (xp.log(1 + count / prior) + surprise))


def band(count: Floats, alpha: Floats) -> Floats:
    """How far an empirical distribution function ever strays, anywhere (Howard and Ramdas, 2022)."""
    xp = count.__array_namespace__()
    return 0.85 * xp.sqrt((xp.log(1 + xp.log(count)) + xp.maximum(7, 0.8 * xp.log(1612 / alpha))) / count)
