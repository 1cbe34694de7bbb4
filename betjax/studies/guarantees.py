"""What online Newton step bets guarantee."""

import bisect
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from betjax.betting.bettors import ONS_RATE
from betjax.core.protocol import checked_alpha

_MOST_PAIRS = 2**62


def ons_wealth_bound(payoffs: ArrayLike) -> np.ndarray:
    """A lower bound on the log-wealth of ONS after each payoff in [-1, 1], true of every sequence.

    With S the sum of the payoffs so far, V the sum of their squares and `c = 2 / (2 - log 3)`, it is
    `S² / (4 (V + |S|)) - c log(1 + 4 V) / 2 - 1 / (8 c)`. Time runs along the last axis.
    """
    values = np.asarray(payoffs, float)
    if not np.all(abs(values) <= 1):
        raise ValueError("payoffs must lie within [-1, 1]")
    sums, squares = np.cumsum(values, axis=-1), np.cumsum(values**2, axis=-1)
    return growth_rate(sums, squares) - ONS_RATE / 2 * np.log1p(4 * squares) - 1 / (8 * ONS_RATE)


def growth_rate(distance: ArrayLike, second_moment: ArrayLike) -> np.ndarray:
    """The least that ONS's log-wealth gains a pair in the long run, if the payoffs have this mean and mean square.

    `variance + distance**2` is an upper bound on the mean square, and so gives a lower bound on the rate.
    """
    size = np.abs(distance)
    return size**2 / (4 * np.maximum(size + np.asarray(second_moment), np.finfo(float).tiny))


def _kernel_oga_regret(pairs: int) -> float:
    return 2 * math.sqrt(pairs)


def n0(
    distance: float, variance: float, alpha: float = 0.05, regret: Callable[[int], float] = _kernel_oga_regret
) -> float:
    """The first n at which `regret(n) / n + sqrt(variance L / n) + L / n <= distance`, with `L = log(n / alpha)`.

    Theorem 1 bounds the mean stopping time by a multiple of this. The definition is reconstructed and holds
    only up to constants: use it to see how the cost scales, and `simulate` for the cost itself.

    Args:
        distance: That of the witness class.
        variance: That of the witness class.
        alpha: The level of the test.
        regret: A bound on the regret after n pairs, with `regret(n) / n` not increasing. By default
            `2 sqrt(n)`, which kernel OGA keeps on any stream.

    Returns:
        A number of pairs, or infinity if there is none.
    """
    checked_alpha(alpha)
    if not (distance >= 0 and variance >= 0):
        raise ValueError(f"distance and variance must be at least 0, not {distance!r} and {variance!r}")

    def enough(pairs: int) -> bool:
        noise = math.log(pairs / alpha) / pairs
        return regret(pairs) / pairs + math.sqrt(variance * noise) + noise <= distance

    # log(n / alpha) / n falls from n = 3 on, so bisection is safe from there.
    first = next(filter(enough, (1, 2)), None) or bisect.bisect_left(range(_MOST_PAIRS), True, lo=3, key=enough)
    return first if first < _MOST_PAIRS else math.inf
