"""What betjax is timed against: the usual NumPy code, and other libraries."""

import math

import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.stats import ks_2samp

from betjax.betting.bettors import ONS_RATE


def _gaussian_gram(a: np.ndarray, b: np.ndarray, bandwidth: float) -> np.ndarray:
    return np.exp(cdist(a, b, "sqeuclidean") / (-2 * bandwidth**2))


def median_bandwidth(xs: np.ndarray, ys: np.ndarray) -> float:
    """The median distance among the first 20 pairs."""
    return float(np.median(pdist(np.concatenate([xs[:20], ys[:20]]))))


def numpy_kernel_test(xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """The log-wealth of `kernel_mmd("rescaled")`, from three whole Gram matrices and a Python loop over pairs."""
    bandwidth = median_bandwidth(xs, ys)
    within_x, within_y, across = (_gaussian_gram(*two, bandwidth) for two in ((xs, xs), (ys, ys), (xs, ys)))
    log_wealths, stake, curvature, peak = [0.0], 0.0, 1.0, 0.0
    for seen in range(1, len(xs)):
        products = within_x[seen, :seen] + within_y[seen, :seen] - across[seen, :seen] - across[:seen, seen]
        gap = float(products.sum()) / seen
        peak = max(peak, abs(gap))
        payoff = gap / (peak or 1)
        log_wealths.append(log_wealths[-1] + math.log1p(stake * payoff))
        gradient = payoff / (1 + stake * payoff)
        curvature += gradient * gradient
        stake = max(-0.5, min(0.5, stake + ONS_RATE * gradient / curvature))
    return np.array(log_wealths)


def numpy_permutation_mmd(xs: np.ndarray, ys: np.ndarray, permutations: int = 200) -> float:
    """The batch test's p-value as fast as NumPy gives it: one Gram matrix, and all relabellings in one product."""
    points = np.concatenate([xs, ys])
    signs = np.tile(np.repeat([1.0, -1.0], len(xs)), (permutations + 1, 1))
    signs[1:] = np.random.default_rng(0).permuted(signs[1:], axis=1)
    statistics = np.sum(signs @ _gaussian_gram(points, points, median_bandwidth(xs, ys)) * signs, axis=1)
    return float(np.mean(statistics >= statistics[0]))


def hyppo_permutation_mmd(xs: np.ndarray, ys: np.ndarray, permutations: int = 200) -> float:
    """hyppo's batch test. With `auto=False` it permutes, rather than approximating."""
    from hyppo.ksample import MMD

    return MMD().test(xs, ys, reps=permutations, auto=False).pvalue


def columnwise_ks(xs: np.ndarray, ys: np.ndarray) -> float:
    """SciPy's Kolmogorov-Smirnov test on each column, with Bonferroni's correction."""
    return min(1.0, xs.shape[1] * min(ks_2samp(x, y).pvalue for x, y in zip(xs.T, ys.T, strict=True)))
