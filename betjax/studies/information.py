"""Limits that bind every test. They depend on two laws only through the distribution of their density ratio.

So each takes two probability vectors, and continuous laws are first reduced to such a pair.
"""

import math
from collections.abc import Callable

import jax
import numpy as np
from numpy.typing import ArrayLike

from betjax.core.component import PyTree
from betjax.core.protocol import checked_alpha
from betjax.core.run import checked_streams

_BINS = 1000


def error_exponent(p: ArrayLike, q: ArrayLike) -> float:
    """Beta: the chance that a no-regret test has not stopped by pair n falls about as `exp(-2 n beta)`.

    It is minus the log of the Bhattacharyya coefficient. That takes the witness class to tell all laws apart.
    """
    p, q = _laws(p, q)
    overlap = np.sum(np.sqrt(p * q))
    return max(0.0, -math.log(overlap)) if overlap else math.inf


def gaussian_error_exponent(mean_x: ArrayLike, cov_x: ArrayLike, mean_y: ArrayLike, cov_y: ArrayLike) -> float:
    """`error_exponent` of two normal laws in closed form. Scalars serve for one dimension."""
    shift = np.atleast_1d(np.subtract(mean_x, mean_y))
    covariances = [np.atleast_2d(np.asarray(cov, float)) for cov in (cov_x, cov_y)]
    if any(cov.shape != (len(shift),) * 2 or np.linalg.eigvalsh(cov)[0] <= 0 for cov in covariances):
        raise ValueError(f"each covariance must be a positive-definite {len(shift)} by {len(shift)} matrix")
    pooled = np.mean(covariances, axis=0)
    spread = np.linalg.slogdet(pooled)[1] - np.mean(np.linalg.slogdet(covariances)[1])
    return float(shift @ np.linalg.solve(pooled, shift) / 8 + spread / 2)


def jensen_shannon(p: ArrayLike, q: ArrayLike) -> float:
    """The Jensen-Shannon divergence in nats. No valid test's log-wealth gains more than twice this a pair."""
    p, q = _laws(p, q)
    return (_divergence(p, (p + q) / 2) + _divergence(q, (p + q) / 2)) / 2


def stopping_time_bound(p: ArrayLike, q: ArrayLike, alpha: float = 0.05) -> float:
    """The fewest pairs that any level-alpha test of power one needs on average: `log(1 / alpha) / (2 JSD)`."""
    checked_alpha(alpha)
    divergence = jensen_shannon(p, q)
    return -math.log(alpha) / (2 * divergence) if divergence > 0 else math.inf


def oracle_growth_rate(p: ArrayLike, q: ArrayLike) -> float:
    """What `competitors.oracle` gains in log-wealth a pair, the most of any test that is fair under swaps."""
    p, q = _laws(p, q)
    return sum(_divergence(p_x * q, (p_x * q + q_x * p) / 2) for p_x, q_x in zip(p, q, strict=True))


def gaussian_shift_laws(distance: float) -> tuple[np.ndarray, np.ndarray]:
    """Vectors `(p, q)` that stand for two normal laws with one covariance, at this Mahalanobis distance."""
    reach = 9 + abs(distance) / 2
    grid = np.linspace(-reach, reach, _BINS)
    p, q = (np.exp(-((grid - centre) ** 2) / 2) for centre in (-distance / 2, distance / 2))
    return p / p.sum(), q / q.sum()


def sampled_laws(log_ratio: Callable[[PyTree], jax.Array], xs: PyTree, ys: PyTree) -> tuple[np.ndarray, np.ndarray]:
    """Vectors `(p, q)` that stand for any two laws with a known density ratio, by Monte Carlo.

    Args:
        log_ratio: `point -> scalar`, the log of x's density over y's, such as a source's `log_ratio`.
        xs: A large sample of x.
        ys: One of y, with the same shapes.
    """
    log_ratios = np.concatenate([np.ravel(jax.vmap(log_ratio)(rows)) for rows in checked_streams(xs, ys)], dtype=float)
    if np.isnan(log_ratios).any():
        raise ValueError("log_ratio gave NaN")
    # The pooled points follow the even mixture of the laws, whose density p and q exceed by 1 ± tanh(ratio / 2).
    leans = np.tanh(log_ratios / 2)
    p, q = (np.histogram(leans, _BINS, weights=1 + sign * leans)[0] for sign in (1, -1))
    return p / p.sum(), q / q.sum()


def _laws(p: ArrayLike, q: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    p, q = np.asarray(p, float), np.asarray(q, float)
    if p.shape != q.shape or not all(np.all(law >= 0) and abs(law.sum() - 1) < 1e-5 for law in (p, q)):
        raise ValueError("p and q must be probabilities of the same outcomes: equal in shape, at least 0, summing to 1")
    return p.ravel() / p.sum(), q.ravel() / q.sum()


def _divergence(p: np.ndarray, q: np.ndarray) -> float:
    held = (p > 0) & (q > 0)
    return float(p[held] @ np.log(p[held] / q[held]))
