"""The theory's functions: known values, their definitions, and the bounds against real runs."""

import itertools
import math

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import betjax as bj
from betjax import bettors, payoffs, theory, witnesses

P, Q = [0.5, 0.3, 0.2], [0.2, 0.3, 0.5]


def first_column(point):
    return point[0]


def shifted(pairs, width, shift=0.5):
    xs, ys = np.random.default_rng(0).normal(size=(2, pairs, width))
    return xs, ys + shift * np.eye(width)[0]


def test_information_known_values():
    assert theory.error_exponent(P, Q) == pytest.approx(0.06993382, abs=1e-8)
    assert theory.gaussian_error_exponent(0, 1, 1, 4) == pytest.approx(0.16157178, abs=1e-8)
    assert theory.gaussian_error_exponent([0, 0], np.eye(2), [0.3, 0.4], np.eye(2)) == pytest.approx(0.03125)
    assert theory.error_exponent(*theory.gaussian_shift_laws(0.5)) == pytest.approx(0.03125)
    assert theory.oracle_growth_rate(P, Q) == pytest.approx(0.12451621, abs=1e-8)
    assert theory.oracle_growth_rate(*theory.gaussian_shift_laws(0.5)) == pytest.approx(0.05887828, abs=1e-8)


@pytest.mark.parametrize(
    ("laws", "rate", "pairs"),
    [
        (theory.gaussian_shift_laws(0.3), 0.02225057, 134.636),
        (theory.gaussian_shift_laws(0.5), 0.06062260, 49.416),
        (theory.gaussian_shift_laws(1.0), 0.22284296, 13.443),
        (theory.gaussian_shift_laws(100.0), 2 * math.log(2), math.log(20) / math.log(4)),
        ((P, Q), 0.13282863, 22.553),
        (([1, 0], [0, 1]), 2 * math.log(2), math.log(20) / math.log(4)),
        ((P, P), 0, math.inf),
    ],
)
def test_stopping_time_bound_known_values(laws, rate, pairs):
    assert 2 * theory.jensen_shannon(*laws) == pytest.approx(rate, abs=1e-8)
    assert theory.stopping_time_bound(*laws) == pytest.approx(pairs, abs=1e-3)


def test_sampled_laws_agree_with_the_closed_form():
    xs, ys = shifted(200_000, 1, 0)
    laws = theory.sampled_laws(lambda z: math.log(2) - z**2 / 2 + (z - 1) ** 2 / 8, xs, 1 + 2 * ys)
    assert theory.error_exponent(*laws) == pytest.approx(0.16157178, rel=0.01)


def test_ons_bound_known_value():
    assert theory.ons_wealth_bound([0.2, -0.1, 0.3, 0.1])[-1] == pytest.approx(-0.48160516, abs=1e-8)


@given(st.lists(st.floats(-1, 1, width=32), min_size=1, max_size=300), st.floats(-1, 1))
def test_ons_never_falls_below_its_bound(pattern, drift):
    values = np.clip(np.resize(pattern, 1000) + drift, -1, 1)[:, None]
    game = bj.Game(witnesses.Fixed(first_column, in_unit_range=True), payoffs.Linear(), bettors.ONS())
    info = bj.run(game, values / 2, -values / 2)
    assert np.all(info.log_wealth >= theory.ons_wealth_bound(info.payoff))


def test_kernel_class_follows_its_definition():
    xs, ys = shifted(150, 2)
    test = bj.kernel_mmd("oga", kernel="linear", payoff=payoffs.Sigmoid())
    differences = xs - ys
    products = differences @ differences.T
    assert theory.distance(test, xs, ys, debias=False) == pytest.approx(np.linalg.norm(differences.mean(0)) / 2, 1e-4)
    assert theory.distance(test, xs, ys) == pytest.approx(products[~np.eye(150, dtype=bool)].mean() ** 0.5 / 2, 1e-4)
    assert theory.variance(test, xs, ys) == pytest.approx(
        np.linalg.eigvalsh(np.cov(differences.T, ddof=0))[-1] / 4, 1e-4
    )


def test_kernel_distance_estimates_the_closed_form_and_takes_the_tests_bandwidth():
    xs, ys = shifted(4000, 2, 1)
    mmd = math.sqrt(2 * (4 / 6) * (1 - math.exp(-1 / 12)))
    assert theory.distance(bj.kernel_mmd(bandwidth=2.0), xs, ys) == pytest.approx(mmd / 2, rel=0.06)
    test, xs, ys = bj.kernel_mmd(capacity=64), xs[:64], ys[:64]
    settled = bj.kernel_mmd(bandwidth=bj.run_with_state(test, xs, ys)[0].witness.bandwidth)
    assert theory.distance(test, xs, ys) == pytest.approx(theory.distance(settled, xs, ys), rel=1e-5)


def test_threshold_classes_follow_their_definitions():
    xs, ys = np.round(shifted(200, 1), 1).astype("f")
    grid = np.array([-1, 0.25, 2], "f")
    for test, thresholds in (
        (bj.kolmogorov_smirnov(), np.r_[xs, ys].T),
        (bj.kolmogorov_smirnov(thresholds=grid), grid),
    ):
        gaps = 1.0 * (xs <= thresholds) - (ys <= thresholds)
        assert theory.distance(test, xs, ys) == pytest.approx(abs(gaps.mean(axis=0)).max())
        assert theory.variance(test, xs, ys) == pytest.approx(gaps.var(axis=0).max())
    assert theory.distance(bj.kolmogorov_smirnov(), xs, ys) == pytest.approx(stats.ks_2samp(xs, ys).statistic[0])


def test_linear_classes_follow_their_definitions():
    xs, ys = np.tanh(shifted(200, 4))
    test, stretched = bj.bounded_mean(0, [2, 2, 2, 20]), [(rows + 1) * [1, 1, 1, 10] for rows in (xs, ys)]
    assert theory.distance(test, *stretched, debias=False) == pytest.approx(np.linalg.norm((xs - ys).mean(0)) / 4, 1e-5)
    assert theory.variance(test, *stretched) == pytest.approx(np.linalg.eigvalsh(np.cov((xs - ys).T, ddof=0))[-1] / 16)
    assert theory.variance(witnesses.Fixed(first_column), xs, ys) == pytest.approx((xs - ys)[:, 0].var())


def test_regret_known_value():
    xs, ys = np.array([0, 0.5, -0.3, 1]), np.array([1, 1.5, 0.8, 0.2])
    expected = math.sqrt(2.87235940) / 2 - (0.31442181 + 0.34617509 - 0.36311415)
    assert theory.regret(bj.kernel_mmd("oga", 1.0), xs, ys) == pytest.approx(expected, abs=1e-5)


def test_regret_stays_within_its_bounds_when_the_difference_changes_sides():
    xs, ys = np.tanh(shifted(600, 1, 2))
    xs[200:], ys[200:] = ys[200:].copy(), xs[200:].copy()
    assert theory.regret(bj.kernel_mmd("oga", 1.0), xs, ys) <= 2 * math.sqrt(600)
    assert theory.regret(bj.bounded_mean(), xs, ys) <= math.sqrt(2 * np.sum((xs - ys) ** 2))


@pytest.mark.parametrize(("distance", "variance"), [(0.05, 0.02), (0.5, 0.25), (1, 0), (9, 0)])
def test_n0_is_the_first_size_that_suffices(distance, variance):
    def needed(n):
        return 2 / n**0.5 + (variance * math.log(20 * n) / n) ** 0.5 + math.log(20 * n) / n

    assert theory.n0(distance, variance) == next(n for n in itertools.count(1) if needed(n) <= distance)


def test_n0_is_infinite_when_regret_eats_the_distance():
    assert theory.n0(0, 0.1) == theory.n0(0.1, 0.1, regret=lambda n: 0.2 * n) == math.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.error_exponent([0.5, 0.6], [0.5, 0.5]), "summing to 1"),
        (lambda: theory.stopping_time_bound(P, Q, alpha=5), "alpha"),
        (lambda: theory.gaussian_error_exponent([0, 0], 1, [0, 1], 1), "2 by 2"),
        (lambda: theory.ons_wealth_bound([2.0]), "within"),
        (lambda: theory.n0(math.nan, 1), "at least 0"),
        (lambda: theory.distance(bj.kernel_mmd(), [0, jnp.nan], [0, 1]), "finite"),
        (lambda: theory.regret(bj.kernel_mmd(), [0, 1.0], [0, 1.0]), "bounded witness"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
