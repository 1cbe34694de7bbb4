"""Confidence sequences: their bounds against the wealth that they stand for, and their coverage."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats

import betjax as bj
from betjax import intervals
from betjax.core import bounds

GRID = np.linspace(-3, 3, 61)


def exact_log_wealth(values, mean):
    bets = np.log1p(np.outer(bounds._BETS, (values - mean) / (1 + mean))).sum(axis=1)
    return special.logsumexp(bets + bounds._LOG_SHARES)


@given(arrays(float, st.integers(1, 60), elements=st.floats(-1, 1)), st.floats(-0.99, 0.99))
def test_the_power_sums_never_claim_more_than_the_bets_won(values, mean):
    sums = bounds.powers(values).sum(axis=0)
    assert bounds.log_wealth_above(sums, np.float64(mean)) <= exact_log_wealth(values, mean) + 1e-6
    low = bounds.lower_bound(sums, 0.05)
    assert low <= -1 + 1e-9 or exact_log_wealth(values, low) >= np.log(20) - 1e-6


def test_the_bound_is_close_to_where_the_bets_win_enough(rng):
    values = rng.uniform(-1, 1, 2000)
    low = bounds.lower_bound(bounds.powers(values).sum(axis=0), 0.05)
    assert exact_log_wealth(values, low) == pytest.approx(np.log(20), abs=0.02)


def test_the_normal_mixture_has_growthbooks_width():
    prior = 5000 / (-2 * np.log(0.05) + np.log(1 - 2 * np.log(0.05)))
    expected = np.sqrt((2000 + prior) / 2000 * np.log((2000 + prior) / (prior * 0.05**2)))
    assert bounds.standard_errors(np.float64(2000), 0.05) == pytest.approx(expected)


def coins(key, n):
    xs, ys = jax.random.bernoulli(key, jnp.array([[0.1], [0.3]]), (2, n))
    return xs * 4.0, ys * 4.0


def normals(key, n):
    xs, ys = jax.random.normal(key, (2, n))
    return xs, ys + 1


CASES = {
    "mean": (intervals.Mean(0.4, 0, 4), coins, 0.3),
    "difference": (intervals.MeanDifference(0.8, 0, 4), coins, 0.55),
    "quantile": (intervals.Quantile(stats.norm.ppf(0.8), GRID, share=0.8), normals, 0.5),
    "distance": (intervals.KolmogorovDistance(2 * stats.norm.cdf(0.5) - 1, GRID), normals, 0.25),
    "mmd": (intervals.MMD(np.sqrt(2 / 3**0.5 * (1 - np.exp(-1 / 6)))), normals, 0.4),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_it_covers_at_every_look_and_narrows(name):
    sequence, source, width = CASES[name]

    def one_trial(key):
        return sequence.interval(bj.run(sequence, *source(key, 1024)[: sequence.streams]), 0.1)

    low, high = jax.jit(jax.vmap(one_trial))(jax.random.split(jax.random.key(0), 30))
    assert ((low > sequence.truth) | (high < sequence.truth)).any(axis=1).sum() <= 3
    assert (high - low)[:, -1].mean() < width
    assert low[:, -1].min() > 0


def test_a_study_counts_the_trials_that_ever_miss():
    sequence, key = CASES["difference"][0], jax.random.key(1)
    study = bj.simulate(sequence, coins, key, 100, 512, paths=True)
    assert study.coverage >= 0.95
    assert study.width[:, -1].mean() < study.width[:, 50].mean() / 2
    assert bj.simulate(sequence.replace(truth=0), coins, key, 100, 512).rejection_rate > 0.95


def test_further_rows_of_one_sample_narrow_a_difference(rng):
    sequence, xs, ys = intervals.MeanDifference(), rng.random(2560), rng.random(256)
    pairs, rounds = (np.subtract(*sequence.interval(bj.run(sequence, rows, ys)))[-1] for rows in (xs[:256], xs))
    assert rounds / pairs < 0.85


def test_a_value_out_of_bounds_is_a_fault_and_counts_for_nothing():
    info = bj.run(intervals.Mean(), np.array([0.5, 0.5, 7, 0.5]))
    assert (info.fault.tolist(), info.sums[-1, 0]) == ([0, 0, 1, 1], 2)


def test_e_bh_keeps_the_largest_set_that_passes():
    assert bj.e_bh([100, 0.5, 41, 26]).tolist() == [True, False, True, False]
    assert bj.e_bh({"a": 27, "b": 27, "c": 27, "d": 0}) == {"a": True, "b": True, "c": True, "d": False}
    assert bj.e_bh([]).size == 0
    with pytest.raises(ValueError, match="negative or missing"):
        bj.e_bh([1, np.nan])


def test_e_bh_takes_results_monitors_and_columns(rng):
    x, y = rng.normal(size=(2, 200, 3))
    result = bj.two_sample_test(x, y + np.array([0, 2, 0]))
    assert bj.e_bh([result, bj.Monitor()]).tolist() == [True, False]
    assert bj.e_bh(result.explain()["evalue"]).sort_index().tolist() == [False, True, False]
