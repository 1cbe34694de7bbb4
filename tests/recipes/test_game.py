import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import betjax as bj
from betjax import bettors, payoffs, witnesses

IDENTITY = witnesses.Fixed(jnp.sum, in_unit_range=True)
XS, YS = np.random.default_rng(0).normal(size=(2, 80, 2)) + np.array([0, 0.7])[:, None, None]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bj.kernel_mmd("erm", kernel="polynomial"), "needs a bounded witness"),
        (lambda: bj.kernel_mmd("oga", kernel=jnp.dot), "needs a bounded witness"),
        (lambda: bj.Game(witnesses.Fixed(jnp.sum), payoffs.Linear()), "needs a bounded witness"),
        (lambda: bj.Game(witnesses.BoundedMean(), payoffs.Sigmoid()), "EqualMeans null"),
        (lambda: bj.Game(witnesses.BoundedMean(), payoffs.RunningMax()), "EqualMeans null"),
        (lambda: payoffs.Sigmoid(jnp.sinh), "odd and stay within"),
        (lambda: payoffs.Sigmoid(jax.nn.sigmoid), "odd and stay within"),
        (lambda: bj.kernel_mmd(bandwidth=0), "bandwidth must be positive"),
        (lambda: bj.kernel_mmd(bandwidth=np.nan), "bandwidth must be positive"),
        (lambda: bj.kernel_mmd(bandwidth=1, kernel="linear"), "no bandwidth"),
        (lambda: bj.kernel_mmd(capacity=0), "positive integer"),
        (lambda: bj.kernel_mmd("best"), "strategy must be one of"),
        (lambda: bj.bounded_mean(1, 1), "above low"),
        (lambda: bettors.Constant(1.5), "between -1 and 1"),
        (lambda: bj.pool(bj.kernel_mmd(), weights=[1, 2]), "as many weights"),
        (lambda: bj.pool(bj.kernel_mmd(), bj.kernel_mmd(), weights=[2, -1]), "weights must be positive"),
        (lambda: bj.run(bj.kernel_mmd(), XS, YS[:, :1]), "same shapes"),
        (lambda: bj.run(bj.kernel_mmd(), XS[:0], YS[:0]), "at least one row"),
        (lambda: bj.run(bj.kolmogorov_smirnov(), XS, YS), "one column"),
    ],
)
def test_invalid_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_siblings_with_the_same_fields_have_different_structures():
    structure = jax.tree.structure
    assert structure(bj.kernels.Gaussian(1)) != structure(bj.kernels.Laplace(1))
    assert structure(witnesses.ERM()) != structure(witnesses.OGA())


def test_spellings_of_one_number_share_a_trace():
    traces = []
    traced = jax.jit(traces.append)
    for one in (1, 1.0, np.float32(1), jnp.float32(1), np.array(1)):
        traced(bj.kernel_mmd(bandwidth=one))
    assert len(traces) == 1


def test_a_pool_is_the_weighted_mean_of_wealths():
    tests = [bj.Game(IDENTITY, bettor=bettors.Constant(stake)) for stake in (-0.5, 0.2)]
    wealths = [np.exp(bj.run(test, XS, YS).log_wealth) for test in tests]
    pooled = bj.pool(*tests, weights=[1, 4])
    assert_allclose(np.exp(bj.run(pooled, XS, YS).log_wealth), 0.2 * wealths[0] + 0.8 * wealths[1], rtol=1e-5)
    assert (bj.run(pooled, XS, XS).log_wealth == 0).all()


def test_wealth_stays_accurate_over_thirty_million_pairs():
    test = bj.Game(IDENTITY, payoffs.Linear(), bettors.Constant(1))
    pair = jnp.float32(0.01), jnp.float32(0)
    start = test.init(jax.random.key(0), pair[0])
    state = jax.lax.fori_loop(0, 30_000_000, lambda _, state: test.step(state, pair)[0], start)
    assert_allclose(state.wealth.log.total, 3e7 * np.log1p(0.01), rtol=1e-6)


def test_losing_everything_leaves_a_finite_wealth():
    info = bj.run(bj.Game(IDENTITY, payoffs.Linear(), bettors.Constant(1)), -np.ones(3), np.zeros(3))
    assert np.isfinite(info.log_wealth).all()
    assert info.log_wealth[0] < -15


@pytest.mark.parametrize(
    ("test", "value", "fault"),
    [
        (bj.kernel_mmd(), np.nan, bj.Fault.BAD_VALUE),
        (bj.kolmogorov_smirnov(), np.nan, bj.Fault.BAD_VALUE),
        (bj.bounded_mean(-9, 9), 10, bj.Fault.BAD_VALUE),
        (bj.Game(witnesses.Fixed(jnp.exp)), 1e3, bj.Fault.NOT_FINITE),
    ],
)
def test_a_fault_is_sticky_and_freezes_the_wealth(test, value, fault):
    xs = XS[:, 0].copy()
    xs[30] = value
    info = bj.run(test, xs, YS[:, 0])
    assert (info.fault == np.where(np.arange(80) < 30, 0, fault)).all()
    assert_allclose(info.log_wealth[:30], bj.run(test, XS[:, 0], YS[:, 0]).log_wealth[:30])
    assert_allclose(info.log_wealth[30:], info.log_wealth[29], atol=1e-6)


def test_the_clock_reports_its_overflow():
    test = bj.Game(IDENTITY)
    state = test.init(jax.random.key(0), 0.0)
    state = state._replace(wealth=state.wealth._replace(clock=state.wealth.clock._replace(rounds=jnp.int32(2**31 - 1))))
    assert test.step(state, (1.0, 0.0))[1].fault == bj.Fault.TOO_LONG


@given(arrays(np.float32, 60, elements=st.floats(-1, 1, width=32)))
def test_the_portfolio_trails_its_best_bet_by_the_log_of_their_number(values):
    info = bj.run(bj.Game(IDENTITY, payoffs.Linear(), bettors.UniversalPortfolio(5)), values, 0 * values)
    bets = np.cos((np.arange(5) + 0.5) * np.pi / 5)
    assert info.log_wealth[-1] >= np.log1p(np.outer(bets, values)).sum(axis=1).max() - np.log(5) - 1e-4


@pytest.mark.parametrize(("strategy", "kernel"), [("standardised", "gaussian"), ("oga", "laplace")])
@pytest.mark.slow
def test_gradients_match_finite_differences(strategy, kernel, x64):
    direction = np.random.default_rng(1).normal(size=XS.shape)

    def final(bandwidth, nudge):
        test = bj.kernel_mmd(strategy, bandwidth, kernel=kernel)
        return bj.run(test, XS + nudge * direction, YS).log_wealth[-1]

    slopes = jax.grad(final, (0, 1))(1.3, 0.0)
    expected = [(final(1.3 + a, b) - final(1.3 - a, -b)) / 2e-6 for a, b in ((1e-6, 0), (0, 1e-6))]
    assert_allclose(slopes, expected, rtol=1e-4)


def test_gradients_are_finite_on_ties_with_a_median_bandwidth():
    xs, ys = np.round(XS), np.round(YS)
    xs[:5] = ys[:5] = 0
    slopes = jax.grad(lambda xs: bj.run(bj.kernel_mmd("erm"), xs, ys).log_wealth[-1])(xs)
    assert np.isfinite(slopes).all()
    assert slopes.any()


def test_vmap_sweeps_a_setting():
    def final(bandwidth):
        return bj.run(bj.kernel_mmd(bandwidth=bandwidth), XS, YS).log_wealth[-1]

    assert_allclose(jax.vmap(final)(jnp.array([0.5, 2.0])), [final(0.5), final(2.0)], rtol=1e-4)


def test_importing_touches_no_setting_and_loads_no_host_library():
    code = """
import sys, jax
before = dict(jax.config.values)
import betjax
assert all(jax.config.values[name] == value for name, value in before.items())
assert not {"pandas", "matplotlib", "tqdm"} & set(sys.modules)
assert not jax._src.xla_bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_rounding_cannot_be_blown_up_into_a_bet_on_equal_rows():
    test = bj.Game(witnesses.Fixed(lambda point: 0.1 * point[0] * point[1]), payoffs.RunningMax())
    rows = np.tile(np.float32([0.7, 1.3]), (80, 1))
    assert (bj.run(test, rows, rows).log_wealth == 0).all()
