"""The batch tests' p-values, against enumeration and SciPy."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import betjax as bj
from betjax import competitors

KEY = jax.random.key(0)


def first_column(key, xs, ys):
    return lambda point: point[0]


def exact_pvalue(xs, ys):
    points = np.r_[xs, ys]
    gram = np.exp(-((points[:, None] - points) ** 2) / 2)
    splits = itertools.combinations(range(len(points)), len(xs))
    signs = np.array([np.where(np.isin(range(len(points)), split), 1, -1) for split in splits])
    norms = np.einsum("si,ij,sj->s", signs, gram, signs)
    return np.mean(norms >= norms[0] - 1e-12)


@pytest.mark.parametrize(
    ("xs", "ys", "expected"),
    [
        ([0, 0.5, -0.3, 1], [1, 1.5, 0.8, 0.2], 2 / 7),
        ([0.1, 0.1, 0.1, 0.7], [0.7, 0.7, 0.7, 0.1], 34 / 70),
        ([3.3] * 4, [3.3] * 4, 1),
    ],
)
def test_permutation_pvalue_tends_to_the_exact_one(xs, ys, expected):
    assert exact_pvalue(xs, ys) == pytest.approx(expected)
    assert competitors.mmd_pvalue(KEY, np.array(xs), np.array(ys), 1.0, 200_000) == pytest.approx(expected, abs=0.004)


def test_the_observed_split_counts_and_a_pvalue_equal_to_alpha_rejects():
    xs = np.random.default_rng(0).normal(size=(140, 2))
    test = competitors.batch_mmd(130, permutations=19)
    info = bj.run(test, xs, xs + 3)
    assert info.level[129] == competitors.mmd_pvalue(KEY, xs[:130], xs[:130] + 3, permutations=19)
    assert np.flatnonzero(test.rejects(info, 0.05)).tolist() == [129]
    assert not test.rejects(info, 0.0499).any()


@pytest.mark.parametrize(("right", "wrong"), [(15, 5), (0, 7), (0, 0), (520, 450)])
def test_accuracy_pvalue_is_the_binomial_tail(right, wrong):
    xs = np.r_[np.zeros(1000), np.ones(right), -np.ones(wrong), np.ones(1000 - right - wrong)]
    ys = np.r_[np.zeros(1000), -np.ones(right), np.ones(1000 - right)]
    expected = 0.02069473 if right == 15 else stats.binom.sf(right - 1, right + wrong, 0.5)
    assert competitors.classifier_pvalue(KEY, xs, ys, first_column) == pytest.approx(expected, rel=1e-3)


def test_default_classifier_sees_shift_spread_and_dependence_in_any_units():
    xs, ys = np.random.default_rng(0).normal(size=(2, 400, 3))
    tied = np.c_[ys[:, 0], 0.95 * ys[:, 0] + 0.31 * ys[:, 1], ys[:, 2]]
    units = np.array([1e-3, 1, 1e3])
    for other in (ys + np.eye(3)[0], ys * [3, 1, 1], tied):
        assert competitors.classifier_pvalue(KEY, xs * units, other * units) < 1e-4


def test_linear_discriminant_finds_fishers_direction():
    covariance, shift = np.array([[1, 0.9], [0.9, 1]]), np.array([0.5, 0])
    xs, ys = np.random.default_rng(0).multivariate_normal([0, 0], covariance, (2, 5000))
    direction = jax.grad(competitors.classifiers.linear_discriminant(KEY, jnp.array(xs + shift), ys))(jnp.zeros(2))
    assert direction[1] / direction[0] == pytest.approx(-0.9, abs=0.03)


def test_bad_samples_never_give_a_small_pvalue():
    xs = np.array([0, 1, np.nan, 2])
    assert np.isnan(competitors.mmd_pvalue(KEY, xs, xs + 1, 1.0, 200_000))
    assert np.isnan(competitors.classifier_pvalue(KEY, xs, xs + 1, first_column))
    with pytest.raises(ValueError, match="same shapes"):
        competitors.mmd_pvalue(KEY, xs, xs[1:])
    with pytest.raises(ValueError, match="at least 2 pairs"):
        competitors.classifier_pvalue(KEY, xs[:1], xs[:1])


@pytest.mark.parametrize("right", [499_000, 500_000, 500_823, 502_000])
def test_accuracy_pvalue_stays_exact_at_a_million_discordant_pairs(right):
    count = 1_000_000
    xs = np.r_[np.zeros(count), np.ones(right), -np.ones(count - right)].astype(np.float32)
    pvalue = competitors.classifier_pvalue(KEY, xs, -xs, first_column)
    assert pvalue == pytest.approx(stats.binom.sf(right - 1, count, 0.5), rel=1e-4)
