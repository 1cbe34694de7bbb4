"""The scaler, the replay buffer, the objective and the calibration, each against its definition."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from betjax import payoffs
from betjax.learning.calibration import Calibration
from betjax.learning.scalers import Scaler
from betjax.learning.training import Replay, log_growth


def test_the_scaler_averages_medians_and_non_zero_deviations():
    rng = np.random.default_rng(0)
    shape = (4, 16)
    samples = np.stack([rng.standard_cauchy(shape), rng.poisson(0.1, shape), np.full(shape, 3.0)], -1)
    samples[0, :, 1], samples[1, 0, 1] = 0, 2
    scaler = Scaler.empty(samples[0, 0], jnp.float32)
    for sample in samples:
        scaler = jax.jit(Scaler.update)(scaler, sample)
    point = np.array([1e4, -1.0, 5.0])
    expected = np.zeros(3)
    for column in range(2):
        varied = [values for values in samples[..., column] if np.ptp(values)]
        centres = [np.quantile(values, 0.5, method="lower") for values in varied]
        spreads = [np.quantile(abs(v - c)[v != c], 0.5, method="lower") for v, c in zip(varied, centres, strict=True)]
        z = (point[column] - np.mean(centres)) / np.exp(np.mean(np.log(spreads))) * 0.6745
        expected[column] = 2 * np.arcsinh(z / 2)
    np.testing.assert_allclose(jax.jit(Scaler.transform)(scaler, point), expected, rtol=1e-5)


@pytest.mark.parametrize("time", [8, 32, 56])
def test_batches_visit_every_pair_held_and_no_other(time):
    replay = Replay.empty(jnp.zeros(()), 32)
    for block in np.arange(1.0, time + 1).reshape(-1, 8):
        replay = replay.add(np.stack([block, -block], axis=1))
    batches = jax.jit(jax.vmap(lambda number: replay.batch(8, number).pairs))(np.arange(987))
    assert set(np.unique(batches[..., 0])) == set(range(max(1, time - 31), time + 1))
    assert (batches[..., 1] == -batches[..., 0]).all()


@pytest.mark.parametrize("function", [payoffs.tanh, payoffs.logistic, payoffs.arctan, payoffs.clip])
def test_the_objective_is_log_wealth_and_never_overflows(function):
    sigmoid, gaps = payoffs.Sigmoid(function, 0.5), np.linspace(-1, 3, 9)
    np.testing.assert_allclose(log_growth(sigmoid, gaps), np.log1p(function(0.5 * gaps)), atol=0.011)
    assert np.isfinite(jax.value_and_grad(lambda gap: log_growth(sigmoid, gap))(-1e30)).all()


def test_calibration_loses_little_on_noise_then_finds_a_head_that_starts_to_win():
    gaps = np.random.default_rng(0).normal(size=(20_200, 3)) * [1e-2, 1, 1e4]
    gaps[20_000:, 0] += 1e-2
    calibration, combined = Calibration.even(3, jnp.float32).settle(
        payoffs.Sigmoid(), gaps, np.zeros(len(gaps), bool), 0
    )
    growth = np.log1p(np.tanh(combined))
    assert growth[:20_000].sum() > -6
    assert growth[20_000:].sum() > 30
    assert calibration.mixture.mean(np.arange(18) < 6) > 0.99
