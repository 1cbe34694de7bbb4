"""The trainer in a witness of one's own, the deep kernel, and gradients through long training."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import betjax as bj

XS, YS = np.random.default_rng(0).normal([[[0]], [[0.5]]], size=(2, 300, 2)).astype(np.float32)


class Direction(bj.Witness):
    trainer: bj.Trainer = bj.Trainer(learning_rate=0.1, steps=1, batch_size=8, replay=32)

    def init(self, key, example):
        return self.trainer.start(jnp.full(example.shape, 0.01), example)

    def score(self, state, point):
        return state.weights @ point

    def learn(self, state, x, y):
        def loss(weights, batch):
            return jnp.mean(jax.nn.softplus((batch.pairs[:, 1] - batch.pairs[:, 0]) @ weights))

        return self.trainer.learn(state, x, y, loss)

    @property
    def block_size(self):
        return 8


GAME = bj.Game(Direction(), bettor=bj.bettors.Constant())


def test_any_witness_can_use_the_trainer():
    state, info = bj.run_with_state(GAME, XS[:296], YS[:296])
    assert state.witness.trainer.updates == 296 // 8
    assert (state.witness.weights < -0.1).all()
    assert info.log_wealth[-1] > 10


def test_the_deep_kernel_learns_which_column_matters():
    xs, ys = np.random.default_rng(0).normal(size=(2, 512, 4)).astype(np.float32)
    state, info = bj.run_with_state(bj.deep_kernel(), xs, ys * np.float32([1, 2, 1, 1]))
    assert state.witness.weights["log_scales"].argmax() == 1
    assert info.log_wealth[-1] > 15


def value_and_gradient(**options):
    return jax.jit(jax.value_and_grad(lambda ys: bj.run(GAME, XS, ys, **options).log_wealth[-1]))(YS)


def test_rematerialising_changes_nothing_and_truncating_leaves_each_rounds_own_bet():
    (value, whole), (cut_value, cut), (again, in_two) = (
        value_and_gradient(**options) for options in ({}, {"truncate": 8}, {"truncate": 152, "remat": True})
    )
    np.testing.assert_allclose([again, cut_value], value, rtol=1e-5)

    def one_pair(state, pair):
        slope = jax.grad(lambda y: GAME.step(state, (pair[0], y))[1].log_wealth)(pair[1])
        return GAME.step(state, pair)[0], slope

    _, own_bets = jax.lax.scan(one_pair, GAME.init(jax.random.key(0), XS[0]), (XS, YS))
    np.testing.assert_allclose(cut, own_bets, atol=1e-4)
    np.testing.assert_allclose(in_two[152:], whole[152:], atol=1e-4)
    np.testing.assert_allclose(in_two[144:152], own_bets[144:152], atol=1e-4)
    assert abs(whole - own_bets).max() > 0.01


def test_a_gradient_through_a_large_network_fits_in_memory_by_default():
    def init(key, example):
        return jnp.zeros((2, 50_000))

    test = bj.neural((init, lambda weights, point: jnp.tanh(point @ weights.reshape(2, -1, 500).sum(axis=1)).sum()))
    rows = jax.ShapeDtypeStruct((2000, 2), np.float32)
    gradient = jax.jit(jax.grad(lambda xs, ys: bj.run(test, xs, ys).log_wealth[-1]))
    assert gradient.lower(rows, rows).compile().memory_analysis().temp_size_in_bytes < 100e6


def test_truncation_needs_a_positive_length():
    with pytest.raises(ValueError, match="positive number of rounds"):
        bj.run(GAME, XS, YS, truncate=0)
