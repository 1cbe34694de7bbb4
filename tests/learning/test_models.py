"""Flax and Equinox models as they are: with dropout, batch normalisation, frozen parts and fixed features."""

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import betjax as bj
from betjax import testing
from betjax.learning.models import as_network

KEY = jax.random.key(0)
XS, YS = np.random.default_rng(0).normal(size=(2, 200, 2)).astype(np.float32) * np.float32([[[1]], [[2.5]]]) + 1


class WithMode(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(use_running_average=not train, momentum=0.9, name="norm")(nn.Dense(16, name="first")(x))
        return nn.Dense(1)(nn.Dropout(0.2)(nn.relu(x), deterministic=not train))


class WithoutMode(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.BatchNorm(use_running_average=False, name="norm")(nn.Dense(16, name="first")(x.ravel()[None]))
        return nn.Dense(1)(nn.Dropout(0.2)(nn.relu(x)))


class InNNX(nnx.Module):
    def __init__(self, rngs):
        self.first, self.last = nnx.Linear(2, 16, rngs=rngs), nnx.Linear(16, 1, rngs=rngs)
        self.norm, self.dropout = nnx.BatchNorm(16, momentum=0.9, rngs=rngs), nnx.Dropout(0.2, rngs=rngs)

    def __call__(self, x):
        return self.last(self.dropout(nnx.relu(self.norm(self.first(x)))))


class InEquinox(eqx.Module):
    first: eqx.nn.Linear
    norm: eqx.nn.BatchNorm
    dropout: eqx.nn.Dropout
    last: eqx.nn.Linear

    def __init__(self, mode):
        self.first, self.last = eqx.nn.Linear(2, 16, key=KEY), eqx.nn.Linear(16, 1, key=jax.random.key(1))
        self.norm, self.dropout = eqx.nn.BatchNorm(16, "rows", momentum=0.9, mode=mode), eqx.nn.Dropout(0.2)

    def __call__(self, x, state, *, key=None):
        x, state = self.norm(self.first(x), state)
        return self.last(self.dropout(jax.nn.relu(x), key=key)), state


MODELS = {"linen": WithMode, "nnx": lambda: InNNX(nnx.Rngs(0)), "equinox": lambda: InEquinox("ema")}
VARIANTS = MODELS | {
    "linen with no mode": WithoutMode,
    "bound linen": lambda: WithMode().bind(WithMode().init(KEY, XS, False)),
    "equinox with its state": lambda: eqx.nn.make_with_state(InEquinox)("batch"),
}


def arrays(tree, part=""):
    """The floats whose path holds `part`, end to end."""
    found = [leaf for path, leaf in jax.tree.leaves_with_path(tree) if part in jax.tree_util.keystr(path)]
    return np.concatenate([np.ravel(leaf) for leaf in found if leaf.dtype == np.float32])


def statistics(weights):
    return arrays({name: value for name, value in weights.items() if name != "params"})


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_a_model_keeps_the_contract_and_rejects(name):
    testing.check(lambda: bj.neural(MODELS[name]()), (XS, YS))
    info = bj.run(bj.neural(MODELS[name]()), XS, YS)
    assert info.log_wealth[-1] > 10


@pytest.mark.parametrize("name", VARIANTS)
def test_dropout_and_batch_statistics_act_in_training_alone(name):
    network = as_network(VARIANTS[name]())
    weights = jax.jit(network.init)(KEY, XS[0])
    train = jax.jit(lambda *arguments: network.apply_in_training(*arguments))
    scores, after = train(weights, XS[[0, 0, 1, 2]], KEY)
    assert scores[0] != scores[1], "each row should get a dropout mask of its own"
    assert train(weights, XS[[0, 0, 1, 9]], KEY)[0][0] != scores[0], "rows should be normalised together"
    assert (statistics(after) != statistics(weights)).all()
    assert arrays(network.trainable(weights)).size == arrays(weights["params"]).size == 97
    scored = jax.jit(jax.vmap(lambda point: network.apply(weights, point)))(XS[[0, 0, 1]])
    assert scored[0] == scored[1] != scored[2]
    assert abs(scored).max() < 20


@pytest.mark.parametrize("name", MODELS)
def test_frozen_parts_keep_their_weights_and_statistics(name):
    test = bj.neural(MODELS[name](), optax.adamw, frozen=["first", "norm"])
    before = test.init(KEY, XS[0]).witness.weights
    after = bj.run_with_state(test, XS[:16], YS[:16], key=KEY)[0].witness.weights
    np.testing.assert_allclose(arrays(after["params"], "first"), arrays(before["params"], "first"), rtol=1e-6)
    np.testing.assert_array_equal(statistics(after), statistics(before))
    assert abs(arrays(after["params"]) - arrays(before["params"])).max() > 0.01


def test_a_pair_of_functions_leaves_batch_statistics_alone():
    model = nn.Sequential([nn.Dense(8), nn.BatchNorm(use_running_average=True), nn.relu, nn.Dense(1)])
    state, info = bj.run_with_state(bj.neural((model.init, model.apply), learning_rate=0.1), XS, YS)
    assert set(arrays(state.witness.weights, "batch_stats")) == {0, 1}
    assert not info.fault.any()


@pytest.mark.filterwarnings("error::FutureWarning")
def test_a_model_resumes_from_a_checkpoint(tmp_path):
    monitor = bj.Monitor(bj.neural(MODELS["nnx"]()), shuffle=False)
    monitor.update(XS[:20], YS[:20])
    monitor.save(tmp_path / "model.npz")
    loaded = bj.Monitor.load(tmp_path / "model.npz", bj.neural(MODELS["nnx"]()))
    np.testing.assert_array_equal(*(one.update(XS[20:60], YS[20:60]).log_wealth for one in (monitor, loaded)))


def test_fixed_features_give_the_wealth_of_working_them_out_beforehand():
    extractor, linear = eqx.nn.MLP(2, 5, 8, 1, key=KEY), eqx.nn.Linear(5, 1, key=KEY)
    test = bj.neural(linear, features=extractor)
    state, info = bj.run_with_state(test, XS, YS)
    beforehand = bj.run(bj.neural(linear), jax.vmap(extractor)(XS), jax.vmap(extractor)(YS))
    np.testing.assert_allclose(info.log_wealth, beforehand.log_wealth, atol=0.01)
    assert state.witness.replay.pairs.shape[1:] == (2, 5)
    warm = bj.warm_start(test, state)
    np.testing.assert_allclose(warm.scores(warm.init(KEY, XS[0]), XS), test.scores(state, XS))


def test_linen_layers_take_their_arguments_by_name_or_by_position():
    class Spelled(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.Dropout(0.5)(inputs=nn.BatchNorm(use_running_average=True)(x=nn.Dense(16)(x)))
            return x, nn.Dropout(0.5)(jnp.ones(32), False, KEY)

    network = as_network(Spelled())
    (named, placed), _ = network.apply_in_training(network.init(KEY, XS[0]), XS[[0, 0]], KEY)
    assert (named[0] != named[1]).any()
    assert set(np.ravel(placed)) == {0, 2}
    np.testing.assert_array_equal(*placed, err_msg="the key that it was given should decide the mask")


BUILDERS = {
    "equinox": lambda key: eqx.nn.MLP(2, 1, 8, 1, key=key),
    "equinox with a state": lambda key: eqx.tree_at(
        lambda model: model.first, InEquinox("ema"), eqx.nn.Linear(2, 16, key=key)
    ),
    "nnx": lambda key: InNNX(nnx.Rngs(key)),
    "linen": lambda key: WithMode(),
}


@pytest.mark.parametrize("name", BUILDERS)
@pytest.mark.slow
def test_a_function_of_a_key_starts_each_trial_afresh(name):
    study = bj.simulate(bj.neural(BUILDERS[name]), lambda key, n: (XS, YS), KEY, 3, 200, paths=True)
    assert len(set(study.log_wealth[:, 3])) == 3
    assert study.rejected.all()


def test_a_witness_of_your_own_can_start_a_model_afresh():
    class Own(bj.Witness):
        network: bj.networks.Network

        def init(self, key, example):
            return self.network.init(key, example)

        def score(self, weights, point):
            return self.network.apply(weights, point)

    test = bj.Game(Own(bj.networks.Network.of(BUILDERS["equinox"])))
    for key in jax.random.split(KEY):
        model = BUILDERS["equinox"](key)
        expected = np.tanh(jax.vmap(model)(XS[:8]) - jax.vmap(model)(YS[:8])).ravel()
        np.testing.assert_allclose(bj.run(test, XS[:8], YS[:8], key=key).payoff, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: bj.neural(WithMode(), frozen="frist"), ValueError, "no part 'frist'.*first.kernel"),
        (lambda: bj.neural(frozen="linear"), TypeError, "Flax or Equinox"),
        (lambda: bj.neural(eqx.nn.make_with_state(InEquinox)("ema")[0]), ValueError, r"\(model, state\)"),
        (lambda: bj.neural(jnp.sin), TypeError, "network must be.*failed on a random key"),
        (lambda: bj.neural(jax.random.normal), TypeError, "network must be.*gave"),
        (lambda: bj.neural(WithMode), TypeError, "network must be"),
    ],
)
def test_mistakes_are_named(build, error, message):
    with pytest.raises(error, match=message):
        jax.eval_shape(build().init, KEY, jnp.zeros(2))
