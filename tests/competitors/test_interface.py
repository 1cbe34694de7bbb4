"""Every competitor keeps the sequential interface, reports what goes wrong, keeps its level and has power."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import betjax as bj
from betjax import competitors
from betjax.studies.simulate import simulate
from betjax.studies.sources import GaussianShift

KEY = jax.random.key(0)
LENGTH = 300


def y_is_shifted(x, y):
    return jnp.sum(0.5 * y - 0.125)


def x_is_lower(point):
    return jnp.sum(0.125 - 0.5 * point)


def y_is_positive(x, y):
    return jnp.log(2.0 * (y > 0))


def x_is_positive(point):
    return jnp.log(2.0 * (point > 0))


# The three Kolmogorov-Smirnov tests share all but their boundary, so one stands for them here.
RECIPES = {
    "likelihood-ratio": lambda: competitors.likelihood_ratio(y_is_shifted),
    "ks": lambda: competitors.howard_ramdas(LENGTH),
    "manole-ramdas-mmd": lambda: competitors.manole_ramdas_mmd(capacity=LENGTH),
    "balsubramani-ramdas": competitors.balsubramani_ramdas,
    "nearest-neighbours": lambda: competitors.nearest_neighbours(LENGTH),
    "kd-switch": lambda: competitors.kd_switch(2, LENGTH, rotate=False),
    "batch-mmd": lambda: competitors.batch_mmd(140, permutations=39),
    "batch-classifier": lambda: competitors.batch_classifier(140, competitors.classifiers.linear_discriminant),
}

run_each = jax.jit(jax.vmap(lambda test, key, xs, ys: bj.run(test, xs, ys, key=key), (None, 0, 0, 0)))


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.slow
def test_competitor_keeps_the_interface_and_its_level(name):
    """One vmapped run: a shift; the same with other later rows; the same with a NaN; and 200 null streams."""
    test = RECIPES[name]()
    assert jax.tree.structure(test) == jax.tree.structure(RECIPES[name]())
    xs, ys = np.random.default_rng(0).normal(size=(2, 203, LENGTH + 10)).astype("f")
    xs[:3], ys[:3] = xs[0], ys[0] + 3
    xs[1, 150:], ys[2, 20] = 7, np.nan
    keys = jax.vmap(jax.random.key)(np.r_[0, 0, np.arange(201)])
    infos = jax.device_get(run_each(test, keys, xs, ys))
    rejects = np.array(jax.jit(type(test).rejects)(test, infos, 0.05))

    _, stepped = jax.lax.scan(test.step, test.init(KEY, xs[0, 0]), (xs[0], ys[0]))
    for field, by_step in zip(jax.tree.leaves(infos), jax.tree.leaves(stepped), strict=True):
        np.testing.assert_allclose(field[0, :LENGTH], by_step[:LENGTH], rtol=1e-3, atol=1e-3, err_msg="run is not step")
        np.testing.assert_array_equal(field[0, :150], field[1, :150], err_msg="it looks ahead")
    assert rejects[0].any()
    assert rejects[3:].any(axis=1).sum() <= stats.binom.isf(0.01, 200, 0.05)
    np.testing.assert_array_equal(infos.fault[2], np.where(np.arange(LENGTH + 10) < 20, 0, bj.Fault.BAD_VALUE))
    assert rejects[2, 19] or not rejects[2, 20:].any()
    past_capacity = bj.Fault.TOO_LONG if getattr(test, "capacity", None) == LENGTH else 0
    np.testing.assert_array_equal(infos.fault[0], np.where(np.arange(LENGTH + 10) < LENGTH, 0, past_capacity))
    assert not (past_capacity and np.any(rejects[:, LENGTH:] > rejects[:, LENGTH - 1 : LENGTH]))


@pytest.mark.parametrize("name", RECIPES)
def test_precision_follows_the_data_in_64_bit_mode(name, x64):
    for dtype in (np.float32, np.float64):
        xs = jax.ShapeDtypeStruct((10,), dtype)
        assert jax.eval_shape(bj.run, RECIPES[name](), xs, xs)[0].dtype == dtype


def test_likelihood_ratio_known_values():
    info = bj.run(competitors.likelihood_ratio(y_is_shifted), np.zeros(3), np.array([0.3, 1.2, -0.4]))
    np.testing.assert_allclose(info.log_wealth, [0.025, 0.5, 0.175], atol=1e-6)


def test_a_point_outside_one_support_is_evidence_and_no_fault():
    xs, ys = np.ones(3), np.array([1, -1, 1.0])
    test = competitors.sprt(y_is_positive)
    assert test.accepts(bj.run(test, xs, ys), 0.05).tolist() == [False, True, True]
    np.testing.assert_allclose(np.exp(bj.run(competitors.oracle(x_is_positive), xs, ys).log_wealth), [1, 2, 2], 1e-6)


def test_sprt_stops_on_either_side_within_both_error_rates():
    null, shifted = (
        simulate(competitors.sprt(y_is_shifted, beta=0.1), GaussianShift(shift, 1), KEY, 4000) for shift in (0, 0.5)
    )
    assert null.censored_share == shifted.censored_share == 0
    assert 0.02 < null.rejection_rate < 0.05
    assert 0.05 < shifted.accepted.mean() < 0.1


def test_oracle_is_fair_and_takes_the_known_mean_time():
    oracle = competitors.oracle(x_is_lower)
    bj.testing.check_fairness(oracle, bj.testing.example_pairs(oracle, 1))
    study = simulate(oracle, GaussianShift(0.5, 1), KEY, 4000)
    assert study.mean_stopping_time == pytest.approx(53.5, abs=3 * np.hypot(study.standard_error, 0.4))
