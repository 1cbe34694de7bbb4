"""Detectors and the test of a tolerance, as pure functions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import betjax as bj

FIXED = bj.Game(bj.witnesses.Fixed(jnp.sum), bettor=bj.bettors.Constant(-0.6))


def test_it_follows_the_recursion_and_dates_the_wealth(rng):
    xs, ys = rng.normal(size=(2, 200)) + np.outer([0, 1.5], np.arange(200) >= 120)
    detector = bj.ShiryaevRoberts(FIXED, every=500, fed_rounds=150)
    state, info = bj.run_with_state(detector, xs, ys)
    held, expected = np.zeros(200), []
    for t, factor in enumerate(1 - 0.6 * np.tanh(xs - ys)):
        held[t] = (t < 150) / 500
        held *= factor
        expected.append(held.sum())
    assert_allclose(info.log_wealth, np.log(expected), atol=1e-3)
    assert_allclose(detector.onset(state), held @ np.arange(1, 201) / held.sum(), atol=0.05)


@pytest.mark.slow
def test_false_alarms_are_rare_and_a_change_is_found_soon():
    detector, key = bj.ShiryaevRoberts(FIXED, every=300), jax.random.key(0)
    before, after = bj.sources.GaussianShift(0, 1), bj.sources.GaussianShift(1.5, 1)
    assert bj.simulate(detector, before, key, 2000, 4096).mean_stopping_time > 300
    times = bj.simulate(detector, bj.sources.ChangePoint(before, after, 100), key, 200, 4096).stopping_time
    assert np.mean(times <= 100) < 1 / 3
    assert times[times > 100].mean() < 125


@pytest.mark.slow
def test_a_long_quiet_stretch_does_not_slow_a_learned_test():
    detector = bj.ShiryaevRoberts(bj.kernel_mmd(), every=10_000)
    before, after = bj.sources.GaussianShift(0, 2), bj.sources.GaussianShift(1, 2)

    def delay(at):
        source = bj.sources.ChangePoint(before, after, at)
        times = bj.simulate(detector, source, jax.random.key(0), 60, 2600).stopping_time
        return times[times > at].mean() - at

    assert delay(2000) < 1.25 * delay(20) < 100


@pytest.mark.slow
def test_restarts_keep_the_time_to_a_false_alarm():
    detector, quiet = bj.ShiryaevRoberts(bj.kernel_mmd(), every=300), bj.sources.GaussianShift(0, 2)
    assert bj.simulate(detector, quiet, jax.random.key(0), 500, 2048).mean_stopping_time > 300


def test_a_fault_outlasts_a_restart(rng):
    class FailsWhileYoung(bj.Witness):
        def init(self, key, example):
            return 0

        def score(self, age, point):
            return jnp.where((age < 10) & (point > 100), jnp.nan, 0.0)

        def learn(self, age, x, y):
            return age + 1

    xs, ys = rng.normal(size=(2, 192))
    xs[70] = 1000
    faults = bj.run(bj.ShiryaevRoberts(bj.Game(FailsWhileYoung()), 1000), xs, ys).fault
    assert (faults == np.where(np.arange(192) < 70, 0, bj.Fault.NOT_FINITE)).all()


def test_online_mmd_is_the_unbiased_statistic_and_keeps_its_rate(rng):
    detector = bj.competitors.online_mmd(rng.normal(size=(300, 2)), every=100, window=8, simulations=3000)
    ys = rng.normal(size=(20, 2))

    def mean_kernel(a, b):
        gram = np.exp(-cdist(a, b, "sqeuclidean") / (2 * detector.kernel.bandwidth**2))
        return gram[gram < 1].mean()

    window, kept = ys[-8:] - detector.origin, detector.reference
    expected = mean_kernel(kept, kept) + mean_kernel(window, window) - 2 * mean_kernel(window, kept)
    assert_allclose(bj.run(detector, ys, ys).statistic[-1], expected, atol=1e-4)
    assert (
        60
        < bj.simulate(detector, bj.sources.GaussianShift(0, 2), jax.random.key(0), 300, 1024).mean_stopping_time
        < 170
    )


@pytest.mark.parametrize("size", [2, 3])
def test_a_tolerance_cannot_be_beaten_by_changing_just_that_share(size, rng):
    """Over every way for the last round's y to be changed, and every order of the others, nothing is gained."""
    test, share = bj.Tolerant(FIXED, 0.2), 0.2
    rows = rng.normal(size=(size, 96)).astype(np.float32)
    rows[1] += 50 * (rng.random(96) < 0.5)
    usual = rng.normal(size=size)

    def factor(last):
        rows[:, -1] = last
        path = bj.run(test, bj.Rounds.unstacked(rows, np.ones((96, size - 2), np.int8))).log_wealth
        return np.exp(path[-1] - path[-2])

    orders = [np.roll(usual, turn) for turn in range(size)]
    unchanged, changed = (np.mean([factor(order + shift * np.eye(size)[1]) for order in orders]) for shift in (0, 50))
    assert changed > 1.01
    assert (1 - share) * unchanged + share * changed <= 1 + 1e-5
