"""A neural test is fair, whatever the network and the data."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import betjax as bj
from betjax import testing
from betjax.recipes.neural import neural

NULLS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "binary": lambda rng, shape: rng.random(shape) < 0.5,
    "mostly zero": lambda rng, shape: rng.lognormal(size=shape) * (rng.random(shape) < 0.05),
}


def init_linear(key, example):
    return jax.random.normal(key, example.shape)


def log_wealth(xs, ys):
    info = bj.run(neural(), np.float32(xs), np.float32(ys))
    assert not info.fault.any()
    return np.asarray(info.log_wealth)


def shifted(seed=0):
    xs, ys = np.random.default_rng(seed).normal(size=(2, 200, 3))
    return xs, ys + np.array([1, 0, 0])


def test_a_users_network_keeps_the_contract_past_its_replay_buffer():
    testing.check(lambda: neural((init_linear, jnp.dot), optax.sgd, 0.1, sigmoid=bj.payoffs.arctan, every=4, replay=8))


def test_a_network_that_reads_its_place_in_the_batch_cannot_tilt_the_odds():
    @jax.custom_batching.custom_vmap
    def place(point):
        return jnp.zeros(())

    place.def_vmap(lambda size, batched, points: (-jnp.arange(size, dtype=points.dtype), True))
    test = neural((init_linear, lambda weights, point: weights @ point + place(jax.lax.stop_gradient(point))))
    xs, ys = testing.example_pairs(test)
    testing.check_fairness(test, (xs, ys))
    assert not bj.run(test, xs, xs).log_wealth.any()


def test_a_network_that_gives_nan_is_a_fault_and_keeps_the_wealth():
    xs, ys = shifted()
    info = bj.run(neural((init_linear, lambda weights, point: jnp.log(weights @ point))), xs, ys)
    assert info.fault[-1] == bj.Fault.NOT_FINITE
    assert np.isfinite(info.log_wealth).all()


@pytest.mark.parametrize("name", NULLS)
@pytest.mark.slow
def test_false_alarms_stay_within_alpha(name):
    rng = np.random.default_rng(1)
    peaks = np.array([log_wealth(*NULLS[name](rng, (2, 200, 3))).max() for _ in range(200)])
    assert np.mean(peaks >= -np.log(0.05)) <= 0.05
    assert np.mean(peaks > 0.1) > 0.3, "it hardly bet"


def test_units_and_origins_change_nothing():
    assert neural().domain.invariance == bj.Invariance.UNITS
    xs, ys = shifted()
    units, origins = np.array([1e-25, 3.0, 1e25]), np.array([-2e-25, 10.0, 0.0])
    np.testing.assert_allclose(log_wealth(xs * units + origins, ys * units + origins), log_wealth(xs, ys), atol=0.05)


@pytest.mark.parametrize("spoil", ["constant", "outlier", "mostly zero"])
def test_a_shift_is_found_beside_awkward_values(spoil):
    xs, ys = shifted()
    if spoil == "constant":
        xs[:, 1:], ys[:, 1:] = 7, 7
    elif spoil == "outlier":
        xs[0], ys[40] = 1e37, -1e37
    else:
        xs[:, 1:], ys[:, 1:] = NULLS[spoil](np.random.default_rng(2), (2, 200, 2))
    assert log_wealth(xs, ys)[-1] > 15


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_precision_follows_the_data_in_64_bit_mode(dtype, x64):
    xs = jax.ShapeDtypeStruct((20, 3), dtype)
    state, info = jax.eval_shape(bj.run_with_state, neural(), xs, xs)
    assert {leaf.dtype for leaf in jax.tree.leaves((state, info.log_wealth))} == {np.dtype(dtype), np.dtype(np.int32)}
