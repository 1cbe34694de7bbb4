"""What a researcher does with neural witnesses: own models, images, warm starts, gradients and sweeps."""

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.datasets import load_digits

import betjax as bj
from betjax.learning.networks import ConvNet, Multiscale
from betjax.recipes.neural import neural, warm_start

pytestmark = pytest.mark.slow


def shifted(seed, pairs=304, shift=1.0):
    xs, ys = np.random.default_rng(seed).normal(size=(2, pairs, 2))
    return xs, ys + np.array([shift, 0])


def init_mlp(key, example):
    hidden = jax.random.normal(key, (example.size + 1, 4), example.dtype)
    return {"hidden": hidden[1:], "output": hidden[0], "bias": jnp.zeros((), example.dtype)}


def apply_mlp(weights, point):
    return jnp.tanh(point @ weights["hidden"]) @ weights["output"] + weights["bias"]


MLP = (init_mlp, apply_mlp)


def flax_model():
    model = nn.Sequential([nn.Dense(16), nn.relu, nn.Dense(1)])
    return model.init, model.apply


def equinox_model():
    def build(key):
        return eqx.partition(eqx.nn.MLP(2, "scalar", 16, 1, key=key), eqx.is_inexact_array)

    rest = build(jax.random.key(0))[1]
    return lambda key, example: build(key)[0], lambda weights, point: eqx.combine(weights, rest)(point)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (flax_model, {"optimizer": optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(0.02))}),
        (equinox_model, {"optimizer": optax.rmsprop, "learning_rate": optax.cosine_decay_schedule(0.02, 200)}),
    ],
)
def test_flax_and_equinox_models_learn_a_change_of_scale(model, settings):
    test, (xs, ys) = neural(model(), bettor=bj.bettors.UniversalPortfolio(), **settings), shifted(0, shift=0)
    state, info = bj.run_with_state(test, xs, 2 * ys)
    assert info.log_wealth[-1] > 20
    centre, *edges = test.scores(state, np.array([[0, 0], [4, 0], [-4, 0], [0, 4], [0, -4.0]]))
    assert centre > max(edges)


def test_a_schedule_counts_updates():
    def weights_after(pairs):
        test = neural(MLP, optax.sgd, optax.piecewise_constant_schedule(0.1, {4: 0.0}), steps=2)
        state = test.init(jax.random.key(0), np.zeros(2))
        advance = jax.jit(test.advance)
        for seed in range(pairs // 8):
            state, _ = advance(state, *shifted(seed, 8))
            yield state.witness.trainer.weights["output"]

    first, second, third = weights_after(24)
    assert (first != second).all()
    assert (second == third).all()


def test_observations_may_be_pytrees_of_mixed_types():
    rng = np.random.default_rng(0)

    def draw(chance):
        return {"image": rng.random((200, 2, 3)), "more": (rng.integers(5, size=200), rng.random(200) < chance)}

    assert bj.run(neural(), draw(0.2), draw(0.7)).log_wealth[-1] > 10


def test_a_users_network_gets_the_observations_as_they_are():
    test = neural((lambda key, token: jnp.zeros(5), lambda table, token: table[token]))
    rng = np.random.default_rng(0)
    state, _ = bj.run_with_state(test, rng.integers(5, size=200), rng.integers(4, size=200))
    assert test.scores(state, np.arange(5)).argmax() == 4
    assert test.domain.invariance == bj.Invariance.NONE


def test_the_convolutional_witness_learns_which_digit_is_too_common():
    digits, rng = load_digits(), np.random.default_rng(0)
    threes = digits.target == 3
    odds = np.where(threes, 9.0, 1.0)
    xs, ys = rng.choice(digits.images, 400), rng.choice(digits.images, 400, p=odds / odds.sum())
    test = neural(ConvNet())
    state, info = bj.run_with_state(test, xs, ys)
    assert info.log_wealth[-1] > 15
    assert threes[np.argsort(test.scores(state, digits.images))[:100]].mean() > 0.8  # one in ten overall
    first = test.init(jax.random.key(0), xs[0]).witness.weights
    assert abs(state.witness.weights["filters"][0] - first["filters"][0]).mean() > 0.005


@pytest.mark.parametrize("shape", [(5, 9, 3), (1, 1), (28, 28)])
def test_the_convolutional_witness_takes_any_image_size(shape):
    images = jax.ShapeDtypeStruct((8, *shape), np.uint8)
    assert jax.eval_shape(bj.run, neural(ConvNet()), images, images).log_wealth.shape == (8,)


def test_the_default_sees_structure_that_moments_miss():
    rng = np.random.default_rng(0)
    xs, ys = rng.normal(size=(2, 304, 2))
    ys[:, 0] = np.round(ys[:, 0] / 0.6) * 0.6
    assert bj.run_with_state(neural(), xs, ys)[1].log_wealth[-1] > 10


def test_a_warm_start_keeps_the_witness_but_not_the_wealth():
    test = neural()
    state, cold = bj.run_with_state(test, *shifted(0))
    warm, (xs, ys) = warm_start(test, state), shifted(1)
    np.testing.assert_array_equal(warm.scores(warm.init(jax.random.key(5), xs[0]), xs), test.scores(state, xs))
    log_wealth = bj.run(warm, xs[:40], ys[:40]).log_wealth
    assert log_wealth[0] <= np.log(2) < 10 < cold.log_wealth[-1]
    assert log_wealth[-1] > bj.run_with_state(test, xs, ys)[1].log_wealth[39] + 2
    assert warm.domain.invariance == bj.Invariance.NONE
    bj.testing.check_fairness(warm, (xs[:40], ys[:40]))
    with pytest.raises(ValueError, match=r"trained on observations of shape \(2,\), not \(3,\)"):
        warm.init(jax.random.key(0), np.zeros(3))


def test_gradients_agree_with_finite_differences(x64):
    network = Multiscale(4, 8)

    def final_log_wealth(inputs):
        own = network.replace(bandwidth=inputs["bandwidth"])
        test = neural(own, None, inputs["rate"], weights=inputs["weights"], steps=1, batch_size=8)
        return bj.run(test, *inputs["data"]).log_wealth[-1]

    weights = neural(network).init(jax.random.key(0), np.zeros(2)).witness.weights
    inputs = jax.tree.map(np.array, {"rate": 0.01, "weights": weights, "data": shifted(0, 32)})
    inputs |= {"bandwidth": np.array(0.3)}
    evaluate, rng = jax.jit(jax.value_and_grad(final_log_wealth)), np.random.default_rng(1)
    gradient = evaluate(inputs)[1]
    for name, value in inputs.items():
        direction = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape), value)
        up, down = (
            evaluate(inputs | {name: optax.tree.add_scale(value, step, direction)})[0] for step in (1e-7, -1e-7)
        )
        slope = optax.tree.vdot(gradient[name], direction)
        assert abs(slope) > 1e-4, name
        assert float(slope) == pytest.approx(float(up - down) / 2e-7, rel=1e-3), name


def test_gradients_are_finite_in_32_bits_on_ties_and_constant_columns():
    xs, ys = (np.c_[np.round(rows), np.ones(32)] for rows in shifted(0, 32))
    test = neural(Multiscale(4, 8), optax.adam)
    gradient = jax.jit(jax.grad(lambda *inputs: bj.run(*inputs).log_wealth[-1], (0, 1)))(test, xs, ys)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))
    assert gradient[0].witness.trainer.learning_rate != 0


def test_a_sweep_compiles_once_and_equals_separate_runs():
    traces, pairs = [], shifted(0, 64)

    def final_log_wealth(rate):
        traces.append(rate)
        return bj.run(neural(MLP, learning_rate=rate), *pairs).log_wealth[-1]

    sweep, rates = jax.jit(jax.vmap(final_log_wealth)), np.array([0.0, 0.01, 0.1])
    sweep(2 * rates)
    swept = sweep(rates)
    assert len(traces) == 1
    assert np.ptp(swept) > 0.5
    np.testing.assert_allclose(swept, [final_log_wealth(rate) for rate in rates], atol=1e-3)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: neural(apply_mlp), TypeError, "pair of functions"),
        (lambda: neural(optimizer="adam"), TypeError, "optax optimizer"),
        (lambda: neural(optimizer=optax.adam(0.1), learning_rate=0.2), ValueError, "already has its learning rate"),
        (lambda: neural(learning_rate=-1), ValueError, "at least 0"),
        (lambda: neural(every=8, replay=12), ValueError, "a multiple of every"),
        (lambda: neural(steps=0), ValueError, "positive integer"),
        (lambda: neural(sigmoid=jax.nn.sigmoid), ValueError, "must be odd"),
        (lambda: neural(ConvNet()), ValueError, "takes images"),
        (lambda: neural(ConvNet(())), ValueError, "channels"),
        (lambda: neural(MLP, weights={"act": jnp.tanh}), TypeError, r"weights\['act'\]"),
        (lambda: warm_start(bj.kernel_mmd(), None), TypeError, "made by neural"),
    ],
)
def test_mistakes_are_named(build, error, message):
    with pytest.raises(error, match=message):
        build().init(jax.random.key(0), np.zeros(2))
