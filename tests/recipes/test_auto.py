"""What the default test promises. Nearly all data have four columns, so that few programs are compiled."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import betjax as bj
from betjax.recipes.auto import auto_final
from experiments.tuning import START

THRESHOLD = np.log(20)


def normal(n=512, seed=0):
    return np.random.default_rng(seed).normal(size=(2, n, 4)).astype(np.float32)


def log_wealth(xs, ys):
    info = bj.run(bj.auto(), xs, ys)
    assert not info.fault.any()
    return np.asarray(info.log_wealth)


def stopping_time(xs, ys):
    crossed = log_wealth(xs, ys) >= THRESHOLD
    return crossed.argmax() + 1 if crossed.any() else np.inf


@pytest.mark.slow
def test_it_stays_fair_on_missing_infinite_tied_and_wild_values():
    xs, ys = normal(72)
    for rows, rate in ((xs, 5), (ys, 3)):
        rows[:, 1] = np.round(rows[:, 1])
        rows[::rate, 0], rows[1::7, 2], rows[2::11, 2], rows[:40, 3] = np.nan, np.inf, -1e30, 7
    bj.testing.check(bj.auto(), (jnp.asarray(xs), jnp.asarray(ys + 0.5 * (np.arange(4) == 0))), sizes=(4,))


NULLS = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "binary": lambda rng, shape: rng.random(shape) < 0.5,
    "mostly zero": lambda rng, shape: (rng.random(shape) < 0.05) * rng.exponential(size=shape),
}


@pytest.mark.parametrize("name", NULLS)
@pytest.mark.slow
def test_false_alarms_stay_within_alpha(name):
    data = NULLS[name](np.random.default_rng(1), (100, 2, 512, 4)).astype(np.float32)
    peaks = np.array([log_wealth(*pair).max() for pair in data])
    assert np.mean(peaks >= np.log(5)) <= 0.2
    assert np.mean(peaks >= THRESHOLD) <= 0.05


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda ys, rng: ys[:, 0] + 0.6, id="shift"),
        pytest.param(lambda ys, rng: ys[:, 0] * 1.6, id="scale"),
        pytest.param(lambda ys, rng: rng.exponential(size=len(ys)) - 1, id="skew"),
        pytest.param(lambda ys, rng: ys[:, 0] - 6 * (rng.random(len(ys)) < 0.08), id="outliers"),
        pytest.param(lambda ys, rng: 0.8 * ys[:, 0] + 0.6 * ys[:, 2], id="correlation"),
        pytest.param(lambda ys, rng: 0.7 * ys[:, 0] + 0.5 * (ys[:, 3] ** 2 - 1), id="bend"),
        pytest.param(lambda ys, rng: np.where(rng.random(len(ys)) < 0.1, np.nan, ys[:, 0]), id="missing"),
        pytest.param(lambda ys, rng: np.where(rng.random(len(ys)) < 0.07, 0.1, ys[:, 0]), id="imputed"),
        pytest.param(lambda ys, rng: ys[:, 0] + np.sin(4 * ys[:, 0]) / 4, id="ripple"),
    ],
)
def test_it_finds_each_kind_of_difference(change):
    xs, ys = normal()
    ys[:, 0] = change(ys, np.random.default_rng(1))
    assert stopping_time(xs, ys) < 400


@pytest.mark.parametrize("holes", [0, 0.2])
def test_a_broken_join_is_found_quickly_even_among_missing_values(holes):
    both, rng = normal(), np.random.default_rng(1)
    both[..., 0] = 0.1 * both[..., 0] + both[..., 1] + both[..., 2]
    both[1, ::4, 0] = rng.permutation(both[1, ::4, 0])
    both[rng.random((2, 512)) < holes, 1] = np.nan
    assert stopping_time(*both) < 250


def test_a_shuffled_copy_of_a_table_wins_nothing():
    for seed in range(10):
        rows = normal(seed=seed)[0].round(seed % 3)
        assert log_wealth(rows, np.random.default_rng(seed).permutation(rows))[-1] < 0


def test_the_tuning_experiment_and_the_final_look_have_the_same_experts():
    assert jax.tree.structure(START) == jax.tree.structure(bj.auto()) == jax.tree.structure(auto_final())


def test_units_and_constant_columns_change_nothing_that_matters():
    xs, ys = normal()
    ys[:, 0] += 0.5
    units = np.float32([1e-6, 1e9, 3, 0.1])
    assert_allclose(log_wealth(xs * units, ys * units), log_wealth(xs, ys), atol=0.01)
    assert (log_wealth(xs, xs) == 0).all()
    assert (log_wealth(0 * xs + 7, 0 * ys + 7) == 0).all()


def test_a_gross_difference_takes_about_fifteen_pairs():
    assert np.median([stopping_time(xs, ys + 10) for xs, ys in (normal(seed=seed) for seed in range(9))]) <= 15


@pytest.mark.slow
def test_a_tiny_shift_and_a_late_one_are_found():
    xs, ys = normal(100_600)
    late = log_wealth(xs, ys + np.float32([1, 0, 0, 0]) * (np.arange(100_600) >= 100_000)[:, None])
    assert late[:100_000].max() < THRESHOLD < late[100_300]
    assert stopping_time(xs, ys + np.float32([0.03, 0, 0, 0])) < 100_000


def test_a_faint_chequerboard_is_found():
    xs, ys = np.random.default_rng(0).random((2, 130_000, 4), np.float32) * np.float32([1, 1, 0, 0])
    ys = ys[np.random.default_rng(1).random(130_000) > 0.3 * ((12 * ys).astype(int).sum(axis=1) % 2)]
    assert stopping_time(xs[:100_600], ys[:100_600]) < 25_000


def test_the_state_names_the_column_the_kind_and_the_pair():
    xs, ys = normal()
    ys[:, 1] *= 2
    ys[:, 3] = 0.7 * (ys[:, 3] + ys[:, 0])
    evidence = bj.auto().evidence(bj.run_with_state(bj.auto(), xs, ys)[0])
    assert list(evidence.columns > THRESHOLD) == [False, True, False, False]
    assert max(evidence.kinds, key=lambda kind: evidence.kinds[kind][1]) == "spread"
    assert list(evidence.pairs[evidence.dependence.argmax()]) == [0, 3]


def test_memory_is_linear_in_the_width():
    def size(width):
        state = jax.eval_shape(bj.auto().init, jax.random.key(0), jnp.zeros(width))
        return sum(leaf.size for leaf in jax.tree.leaves(state))

    assert size(4096) < 10.5 * size(410)
