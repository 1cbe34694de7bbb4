"""A network, trained between bets to maximise log-wealth."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.foundations.component import PyTree, static
from betjax.foundations.domain import Domain, Invariance
from betjax.foundations.networks import Multiscale, Network
from betjax.foundations.numerics import cast_like, count_rows, flatten_rows, float_dtype, take_rows
from betjax.foundations.scalers import Scaler
from betjax.parts.payoffs import Sigmoid
from betjax.parts.witnesses.base import Witness
from betjax.parts.witnesses.heads import Trust, log_growth


def adam(learning_rate: Any) -> Any:
    """The default optimizer."""
    import optax

    return optax.adam(learning_rate, b1=0.5, eps_root=1e-10)


class NeuralState(NamedTuple):
    weights: PyTree
    scaler: Scaler | None
    trust: Trust
    iterate: PyTree
    optimizer: PyTree
    replay: PyTree
    pairs: Array
    updates: Array


class Neural(Witness):
    """A network."""

    network: Network = Multiscale()
    sigmoid: Sigmoid = Sigmoid()
    optimizer: Any = static(default=adam)
    learning_rate: float | Array = 0.02
    standardise: bool = True
    train_every: int = 8
    steps: int = 2
    batch_size: int = 32
    replay: int = 512
    avg: float = 8.0
    power: float = 2.0
    fixed: float = 1.0
    refill: float = 0.1

    def init(self, key: Array, example: PyTree) -> NeuralState:
        dtype = float_dtype(example)
        scaler = Scaler.empty(example, dtype) if self.standardise else None
        point = scaler.transform(example) if scaler else example
        weights = self.network.init(key, point)
        trust = Trust.even(jax.eval_shape(self.network.apply, weights, point).size, dtype)
        replay = jax.tree.map(lambda leaf: jnp.zeros((self.replay, 2, *leaf.shape), leaf.dtype), example)
        zero = jnp.zeros((), jnp.int32)
        return NeuralState(weights, scaler, trust, weights, self._optimizer().init(weights), replay, zero, zero)

    def score(self, state: NeuralState, point: PyTree) -> Array:
        return state.trust.combine(self._heads(state.weights, state.scaler, point))

    def gaps(self, state: NeuralState, xs: PyTree, ys: PyTree) -> tuple[NeuralState, Array]:
        count = count_rows(xs)
        pairs = jax.tree.map(lambda x, y, kept: jnp.stack([x, y], 1).astype(kept.dtype), xs, ys, state.replay)
        refills = self.refill / (state.pairs + 1 + jnp.arange(count)).astype(state.trust.shares.dtype)
        trust, gaps = jax.lax.scan(
            lambda trust, round: trust.settle(self.sigmoid, *round),
            state.trust,
            (self._head_gaps(state.weights, state.scaler, pairs), refills),
        )
        replay = jax.tree.map(
            lambda kept, new: jax.lax.dynamic_update_slice_in_dim(kept, new, state.pairs % self.replay, 0),
            state.replay,
            pairs,
        )
        state = state._replace(trust=trust, replay=replay, pairs=state.pairs + count)
        if count == self.train_every:
            return self._train(state), gaps
        return jax.lax.cond(state.pairs % self.train_every == 0, self._train, lambda state: state, state), gaps

    def _train(self, state: NeuralState) -> NeuralState:
        if state.scaler:
            newest = take_rows(state.replay, (state.pairs - 1 - jnp.arange(min(self.train_every, 16))) % self.replay)
            state = state._replace(scaler=state.scaler.update(jax.tree.map(jnp.concatenate, newest)))
        return jax.lax.fori_loop(0, self.steps, lambda _, state: self.update(state), state)

    def update(self, state: NeuralState) -> NeuralState:
        import optax

        offset = (state.updates % 987 * 610 % 987 + 0.5) / 987
        u = (jnp.arange(self.batch_size) + offset) / self.batch_size
        span = jnp.clip(state.pairs, self.fixed, self.replay)
        ages = (span * u**self.power).astype(jnp.int32)
        batch = take_rows(state.replay, (state.pairs - 1 - ages) % self.replay)
        seen = (ages < state.pairs)[:, None]

        def loss(weights: PyTree) -> Array:
            return (
                -jnp.sum(seen * log_growth(self.sigmoid, self._head_gaps(weights, state.scaler, batch)))
                / self.batch_size
            )

        steps, optimizer = self._optimizer().update(jax.grad(loss)(state.iterate), state.optimizer, state.iterate)
        iterate = optax.apply_updates(state.iterate, steps)
        weights = optax.incremental_update(iterate, state.weights, self.avg / (self.avg + state.updates))
        return cast_like(
            state._replace(weights=weights, iterate=iterate, optimizer=optimizer, updates=state.updates + 1), state
        )

    def _optimizer(self) -> Any:
        return self.optimizer(self.learning_rate)

    def _heads(self, weights: PyTree, scaler: Scaler | None, point: PyTree) -> Array:
        return jnp.ravel(self.network.apply(weights, scaler.transform(point) if scaler else point))

    def _head_gaps(self, weights: PyTree, scaler: Scaler | None, pairs: PyTree) -> Array:
        points = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), pairs)
        scores = jax.vmap(self._heads, (None, None, 0))(weights, scaler, points)
        return scores[0::2] - scores[1::2]

    @property
    def block_size(self) -> int:
        return self.train_every

    @property
    def domain(self) -> Domain:
        return Domain(Invariance.UNITS if self.standardise else Invariance.NONE)
