"""MMD-FUSE against its definition, enumerated."""

import itertools

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from betjax import competitors

KEY = jax.random.key(0)


def exact_pvalue(xs, ys):
    points, half, grams = np.r_[xs, ys], len(xs), []
    for metric, kernel in (
        ("cityblock", lambda r: np.exp(-(2**0.5) * r)),
        ("euclidean", lambda r: np.exp(-(r**2) / 2)),
    ):
        distances = cdist(points, points, metric)
        low, high = np.quantile(distances[distances > 0], [0.05, 0.95])
        grams += [kernel(distances / width) - np.eye(2 * half) for width in np.linspace(low / 2, 2 * high, 10)]

    def fused(first):
        x = np.isin(range(2 * half), first)
        within = np.array([gram[x][:, x].sum() + gram[~x][:, ~x].sum() for gram in grams]) / (half * (half - 1))
        across = np.array([gram[x][:, ~x].mean() for gram in grams])
        return logsumexp(half * (half - 1) * (within - 2 * across) / np.linalg.norm(grams, axis=(1, 2)))

    statistics = np.array([fused(first) for first in itertools.combinations(range(2 * half), half)])
    return np.mean(statistics >= statistics[0] - 1e-9)


@pytest.mark.parametrize("change", [lambda ys: ys + 1, lambda ys: ys / 8, lambda ys: np.sign(ys)])
def test_the_pvalue_tends_to_the_exact_one(change):
    xs, ys = np.random.default_rng(0).normal(size=(2, 5, 2))
    expected = exact_pvalue(xs, change(ys))
    assert competitors.fuse_pvalue(KEY, xs, change(ys), 50_000) == pytest.approx(expected, abs=0.008)


def test_equal_rows_give_one_and_missing_values_nan():
    assert competitors.fuse_pvalue(KEY, np.ones((5, 2)), np.ones((5, 2)), 50_000) == pytest.approx(1)
    assert np.isnan(competitors.fuse_pvalue(KEY, np.ones((5, 2)), np.full((5, 2), np.nan), 50_000))
