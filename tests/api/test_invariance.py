"""Invariance tests are fair under their own nulls, find what breaks them, and read real tables safely."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import betjax as bj
from betjax import bettors, competitors, payoffs, witnesses
from betjax.api.invariance import independence_test, symmetry_test
from betjax.core.numerics import flatten
from betjax.recipes.invariances import independence, invariance, symmetry
from betjax.recipes.neural import neural
from betjax.studies.simulate import simulate

KEY = jax.random.key(0)
SIGNS = np.array(list(itertools.product([1, -1], repeat=6)))


def wealths(test, streams):
    info = jax.vmap(test.run)(streams)
    assert not info.fault.any()
    assert np.ptp(info.log_wealth[:, -1]) > 0.01, "it never bet"
    return np.exp(np.asarray(info.log_wealth, float))


def test_symmetry_is_fair_over_all_signs():
    z = np.random.default_rng(0).normal(1, 1, (6, 2))
    np.testing.assert_allclose(wealths(symmetry(witnesses.KernelMMD()), SIGNS[:, :, None] * z).mean(0), 1, 1e-5)


@pytest.mark.parametrize("crossed", [False, True])
def test_independence_is_fair_over_all_orders_of_both_halves(crossed):
    x, y = np.array([0.0, 1.0, 2.5, 3.0]), np.array([[0.0, 1], [2, 0], [1, 3], [4, 4]])
    orders = np.array(list(itertools.product(itertools.permutations(range(4)), repeat=2)))
    test = independence(bj.kernel_mmd(), crossed=crossed)
    np.testing.assert_allclose(wealths(test, (x[orders[:, 0]], y[orders[:, 1]])).mean(0), 1, 1e-5)


def test_crossed_payoff_is_the_four_term_sum():
    game = bj.Game(witnesses.Fixed(lambda z: jnp.tanh(z[0] * z[1]) / 2, in_unit_range=True), payoffs.Linear())
    info = independence(game, crossed=True).run(([1.0, -1.0, 9.0], [2.0, -0.5, 9.0]))
    np.testing.assert_allclose(info.payoff, [0.71307237], 1e-6)


def same(z):
    return z


def next_of_three(z):
    return (z + 1) % 3


@pytest.mark.parametrize("witness", [witnesses.Fixed(same), None], ids=["unbounded", "default"])
def test_operators_that_cannot_be_swapped_stay_fair(witness):
    streams = np.array(list(itertools.product([0.0, 1.0, 2.0], repeat=4)))
    np.testing.assert_allclose(wealths(invariance(same, next_of_three, witness), streams).mean(0), 1, 1e-5)


def test_a_squashed_gap_is_refused_for_them_because_it_is_unfair():
    game = bj.Game(witnesses.Fixed(same), payoffs.Sigmoid(), bettors.Constant(1.0))
    with pytest.raises(ValueError, match="linear payoff"):
        invariance(same, next_of_three, game)
    wrongly_promised = invariance(same, next_of_three, game, exchangeable=True).run([0.0, 1.0, 2.0])
    assert wrongly_promised.payoff.mean() == pytest.approx(-0.18638691)


def test_tests_that_need_independent_streams_are_refused():
    with pytest.raises(TypeError, match="betting test"):
        symmetry(competitors.howard_ramdas())
    with pytest.raises(TypeError, match="paired=True"):
        independence(bj.pool(bj.kernel_mmd(), competitors.kd_switch()))
    with pytest.raises(TypeError, match="paired=True"):
        symmetry_test([1.0, 2.0], test=competitors.nearest_neighbours())


def test_mirroring_neither_wraps_integers_nor_marks_zeros():
    _, mirrored = symmetry().pairs(np.array([0, 200], np.uint8))
    assert mirrored.tolist() == [0, -200]
    assert not np.signbit(mirrored[0])


def test_observations_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="one leading axis"):
        independence().run((np.ones(5), np.ones(6)))


def parabola(strength, key, n):
    x, noise = jax.random.normal(key, (2, n))
    return x, strength * x**2 + noise


@pytest.mark.slow
def test_a_network_finds_dependence_without_correlation():
    test = independence(neural())
    found, quiet = (simulate(test, jax.tree_util.Partial(parabola, a), KEY, 40, 600) for a in (1.5, 0.0))
    assert found.rejection_rate >= 0.95
    assert quiet.rejection_rate <= 0.125


def rejections(call, runs=40):
    return sum(call(np.random.default_rng(seed), seed).rejected for seed in range(runs))


def test_symmetry_test_is_quiet_on_sorted_symmetric_data_and_finds_skew():
    assert rejections(lambda rng, seed: symmetry_test(np.sort(rng.standard_cauchy(300)), seed=seed)) <= 5
    skewed = np.random.default_rng(0).exponential(size=2500) - 1
    result, early = symmetry_test(skewed), symmetry_test(skewed, stop_early=True)
    assert result.pvalue < 1e-6
    assert "not symmetric" in repr(result)
    assert (len(result.log_wealth), result.unused) == (2500, 0)
    assert early.stopping_time == len(early.log_wealth) == 2500 - early.unused
    assert symmetry_test(np.sort(skewed)).pvalue < 1e-6


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_about_the_centre_is_no_asymmetry(dtype):
    z = np.random.default_rng(0).choice([100.1, 100.2, 100.3], 2000).astype(dtype)
    assert not symmetry_test(z, centre=100.2).rejected
    assert symmetry_test(z, centre=100.21).rejected


def test_symmetry_test_keeps_precision_far_from_zero():
    z = 1.7e9 + np.random.default_rng(0).normal(size=500)
    assert not symmetry_test(z, centre=1.7e9).rejected
    assert symmetry_test(z, centre=1.7e9 + 1).rejected


def test_centres_follow_their_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal([5, -3], 1, (300, 2)), columns=["b", "a"])
    by_position, by_name = symmetry_test(frame, centre=[5, -3]), symmetry_test(frame, centre={"a": -3, "b": 5})
    assert not by_position.rejected
    assert by_position.evalue == by_name.evalue
    assert "No asymmetry found in 300 rows" in repr(by_name)


def test_independence_test_is_quiet_on_rows_sorted_by_x():
    assert rejections(lambda rng, s: independence_test(np.sort(rng.normal(size=300)), rng.random(300), seed=s)) <= 5


def test_independence_test_finds_a_parabola_through_missing_values():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2500)
    y = np.where(rng.random(2500) < 0.1, np.nan, x**2 + rng.normal(size=2500) / 2)
    result = independence_test(x, y)
    assert "not independent" in repr(result)
    assert result.log_wealth[result.stopping_time - 1] >= np.log(20) > result.log_wealth[result.stopping_time - 2]
    assert (len(result.log_wealth), result.unused) == (2500, 0)


def test_the_front_door_plays_the_recipe_across_its_pieces():
    x, y = np.random.default_rng(1).normal(size=(2, 1100, 1)).astype(np.float32)
    test = bj.Game(witnesses.Fixed(lambda z: flatten(z).prod()))
    result = independence_test(x, y + x / 4, test=test, shuffle=False)
    np.testing.assert_allclose(result.log_wealth[1:], independence(test).run((x, y + x / 4)).log_wealth, atol=1e-3)


def test_identifiers_show_no_dependence_and_labels_can():
    rng = np.random.default_rng(0)
    group = rng.choice(["a", "b", "c"], 1500)
    x = pd.DataFrame({"id": [f"u{number}" for number in rng.permutation(1500)], "group": group})
    assert not independence_test(x, rng.normal(size=1500)).rejected
    assert independence_test(x, rng.normal(size=1500) + 2 * (group == "a")).rejected


def test_two_time_series_get_a_warning_and_one_row_is_too_little():
    walks = np.random.default_rng(0).normal(size=(2, 300)).cumsum(axis=1)
    assert "time series" in independence_test(*walks).notes[0]
    lone = independence_test([1.0], [2.0])
    assert (lone.pvalue, lone.unused) == (1, 0)
    assert "too little data" in repr(lone)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: independence_test([1, 2, 3], [1, 2]), "3 and 2 rows"),
        (lambda: independence_test([], []), "x is empty"),
        (lambda: independence_test([1, 2], [1, np.nan], test=bj.kernel_mmd()), r"row 1 of .*y\[0\].*missing"),
        (lambda: independence_test([0, 1], [0, 1], test=bj.bounded_mean()), "cannot see dependence"),
        (lambda: symmetry_test({"city": ["Oslo", "Rome"]}), "column 'city' of z"),
        (lambda: symmetry_test([1.0, 2.0], centre=np.nan), "centre must be"),
        (lambda: symmetry_test([1.0, 2.0], centre=[0, 0]), "centre must be"),
        (lambda: symmetry_test([1.0, 2.0], alpha=5), "alpha"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
