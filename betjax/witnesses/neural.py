"""A network, trained between bets to maximise log-wealth."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.betting.payoffs import Sigmoid
from betjax.core.component import PyTree
from betjax.core.domain import Domain, Invariance
from betjax.core.numerics import cast_like, float_dtype
from betjax.core.rounds import Blinding, Rounds
from betjax.learning.calibration import Calibration
from betjax.learning.networks import Multiscale, Network
from betjax.learning.scalers import Scaler
from betjax.learning.training import Replay, Trainer, TrainerState, log_growth
from betjax.witnesses.base import Learner

_SCALER_PAIRS = 16


class NeuralState(NamedTuple):
    """The first three fields are the witness as learned so far; the others serve to train it further."""

    weights: PyTree
    scaler: Scaler | None
    calibration: Calibration
    trainer: TrainerState
    replay: Replay


class Neural(Learner):
    """A network that scores each block of pairs with frozen weights, then trains on the past.

    Attributes:
        network: What is trained.
        sigmoid: The payoff whose log-wealth is maximised. It should be the game's.
        trainer: The optimizer, and how often it runs on what.
        standardise: Whether the network is given each column on a robust scale, or the observation as it is.
        weights: The first weights, instead of the network's own.
        scaler: The first scaler, for a warm start.
        calibration: The first weight of each head, for a warm start.
    """

    network: Network = Multiscale()
    sigmoid: Sigmoid = Sigmoid()
    trainer: Trainer = Trainer()
    standardise: bool = True
    weights: PyTree = None
    scaler: Scaler | None = None
    calibration: Calibration | None = None

    def init(self, key: Array, example: PyTree) -> NeuralState:
        example, dtype = jax.tree.map(jnp.asarray, example), float_dtype(example)
        scaler = self._first_scaler(example) if self.standardise else None
        point = _scaled(scaler, example)
        weights = _trainable(self.network.init(key, point) if self.weights is None else self.weights)
        even = Calibration.even(jax.eval_shape(self.network.apply, weights, point).size, dtype)
        calibration = cast_like(self.calibration or even, even)
        replay = Replay.empty(example, self.trainer.replay)
        return NeuralState(weights, scaler, calibration, self.trainer.init(weights), replay)

    def score(self, state: NeuralState, point: PyTree) -> Array:
        return state.calibration.combine(self._heads(state, state.weights, point))

    def gaps(self, state: NeuralState, xs: PyTree, ys: PyTree) -> tuple[NeuralState, Array]:
        pairs = Rounds(xs, ys)
        blinding = Blinding.of(pairs.flat(), pairs.present)
        signs = blinding.places[1] - blinding.places[0]
        hidden = jax.tree.map(lambda leaf: blinding.hide(leaf).swapaxes(0, 1), pairs.stacked())
        head_gaps = signs[:, None] * self._head_gaps(state, state.weights, hidden)
        calibration, gaps = state.calibration.settle(self.sigmoid, head_gaps, signs == 0, state.replay.time)
        state = state._replace(calibration=calibration, replay=state.replay.add(_stack(xs, ys)))
        if len(gaps) == self.block_size:  # it must end a round, which saves a cond that vmap could make costly
            return self._train(state), gaps
        return jax.lax.cond(state.replay.time % self.block_size == 0, self._train, lambda state: state, state), gaps

    def update(self, state: NeuralState) -> NeuralState:
        """One step of the optimizer on one batch of past pairs."""
        batch = state.replay.batch(self.trainer.batch_size, state.trainer.updates)

        def loss(weights: PyTree) -> Array:
            return -log_growth(self.sigmoid, self._head_gaps(state, weights, batch)).mean(axis=0).sum()

        trainer, weights = self.trainer.update(state.trainer, state.weights, loss)
        return cast_like(state._replace(trainer=trainer, weights=weights), state)

    def _train(self, state: NeuralState) -> NeuralState:
        if state.scaler:
            newest = state.replay.recall(jnp.arange(min(self.block_size, _SCALER_PAIRS)))
            state = state._replace(scaler=state.scaler.update(_points(newest)))
        return jax.lax.fori_loop(0, self.trainer.steps, lambda _, state: self.update(state), state)

    def _heads(self, state: NeuralState, weights: PyTree, point: PyTree) -> Array:
        return jnp.ravel(self.network.apply(weights, _scaled(state.scaler, point))).astype(
            state.calibration.mean_square.dtype
        )

    def _head_gaps(self, state: NeuralState, weights: PyTree, pairs: PyTree) -> Array:
        scores = jax.vmap(lambda point: self._heads(state, weights, point))(_points(pairs))
        return scores[0::2] - scores[1::2]

    def _first_scaler(self, example: PyTree) -> Scaler:
        empty = Scaler.empty(example, float_dtype(example))
        if self.scaler is None:
            return empty
        learned, given = (jax.tree.map(jnp.shape, scaler.centre) for scaler in (self.scaler, empty))
        if learned != given:
            raise ValueError(f"this witness was trained on observations of shape {learned}, not {given}")
        return cast_like(self.scaler, empty)

    @property
    def block_size(self) -> int:
        return self.trainer.every

    @property
    def domain(self) -> Domain:
        # A scaler from earlier data holds their origin and units.
        return Domain(Invariance.UNITS if self.standardise and self.scaler is None else Invariance.NONE)

    def within(self, horizon: int) -> "Neural":
        needed = horizon + -horizon % self.block_size
        return self.replace(trainer=self.trainer.replace(replay=min(self.trainer.replay, needed)))


def _scaled(scaler: Scaler | None, point: PyTree) -> PyTree:
    return scaler.transform(point) if scaler else point


def _stack(xs: PyTree, ys: PyTree) -> PyTree:
    return jax.tree.map(lambda x, y: jnp.stack([x, y], axis=1), xs, ys)


def _points(pairs: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: leaf.reshape(2 * len(leaf), *leaf.shape[2:]), pairs)


def _trainable(weights: PyTree) -> PyTree:
    for path, leaf in jax.tree.leaves_with_path(weights):
        if not (isinstance(leaf, float) or (hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jnp.floating))):
            raise TypeError(
                f"a network's weights must be float arrays, but weights{jax.tree_util.keystr(path)} is {leaf!r}. "
                "Keep anything else inside `apply`, for example with equinox.partition."
            )
    return jax.tree.map(jnp.asarray, weights)
