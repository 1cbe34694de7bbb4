"""A network, trained between bets to maximise log-wealth."""

import functools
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
from betjax.learning.training import Batch, Replay, Trainer, TrainerState, Training, log_growth
from betjax.witnesses.base import Learner

_SCALER_PAIRS = 16


class NeuralState(NamedTuple):
    """The first three fields are the witness as learned so far; the others serve to train it further."""

    weights: PyTree
    scaler: Scaler | None
    calibration: Calibration
    trainer: TrainerState
    replay: Replay

    def scaled(self, point: PyTree) -> PyTree:
        """An observation as the network is given it."""
        return self.scaler.transform(point) if self.scaler else point


class Neural(Learner):
    """A network that scores each block of pairs with frozen weights, then trains on the past.

    A subclass that overrides `heads` and `loss` keeps the scaler, the calibration and the training.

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
        point = scaler.transform(example) if scaler else example
        weights = self.network.init(key, point) if self.weights is None else self.weights
        weights, trainer, replay = self.trainer.start(weights, example, self.network.trainable(weights))
        state = NeuralState(weights, scaler, Calibration.even(1, dtype), trainer, replay)
        even = Calibration.even(jax.eval_shape(self.heads, state, example).size, dtype)
        return state._replace(calibration=cast_like(self.calibration or even, even))

    def heads(self, state: NeuralState, point: PyTree) -> Array:
        """Rival scores for one observation. The calibration weighs them by what they have won."""
        return jnp.ravel(self.network.apply(state.weights, state.scaled(point)))

    def loss(self, state: NeuralState, weights: PyTree, batch: Batch) -> tuple[Array, PyTree]:
        """What training minimises, and the weights with their running statistics moved on."""
        scores, weights = self.outputs(state, weights, batch)
        return -log_growth(self.sigmoid, scores[0::2] - scores[1::2]).mean(axis=0).sum(), weights

    def outputs(self, state: NeuralState, weights: PyTree, batch: Batch) -> tuple[Array, PyTree]:
        """The network in training mode: a row of outputs for each of `batch.points`, and the weights after."""
        outputs, weights = self.network.apply_in_training(weights, jax.vmap(state.scaled)(batch.points), batch.key)
        return outputs.reshape(len(outputs), -1).astype(state.calibration.mean_square.dtype), weights

    def score(self, state: NeuralState, point: PyTree) -> Array:
        return state.calibration.combine(self.heads(state, point).astype(state.calibration.mean_square.dtype))

    def gaps(self, state: NeuralState, xs: PyTree, ys: PyTree) -> tuple[NeuralState, Array]:
        pairs = Rounds(xs, ys)
        blinding = Blinding.of(pairs.flat(), pairs.present)
        signs = blinding.places[1] - blinding.places[0]
        hidden = jax.tree.map(lambda leaf: blinding.hide(leaf).swapaxes(0, 1), pairs.stacked())
        scores = jax.vmap(self.heads, (None, 0))(state, _points(hidden)).astype(state.calibration.mean_square.dtype)
        head_gaps = signs[:, None] * (scores[0::2] - scores[1::2])
        calibration, gaps = state.calibration.settle(self.sigmoid, head_gaps, signs == 0, state.replay.time)
        state = state._replace(calibration=calibration, replay=state.replay.add(_stack(xs, ys)))
        return self.trainer.when_due(state.replay, len(gaps), self._train, state), gaps

    def _train(self, state: NeuralState) -> NeuralState:
        if state.scaler:
            newest = state.replay.recall(jnp.arange(min(self.block_size, _SCALER_PAIRS)))
            state = state._replace(scaler=state.scaler.update(_points(newest)))
        training = Training(state.weights, state.trainer, state.replay)
        return state._replace(**self.trainer.train(training, functools.partial(self.loss, state))._asdict())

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
        return self.replace(trainer=self.trainer.within(horizon))


def _stack(xs: PyTree, ys: PyTree) -> PyTree:
    return jax.tree.map(lambda x, y: jnp.stack([x, y], axis=1), xs, ys)


def _points(pairs: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: leaf.reshape(2 * len(leaf), *leaf.shape[2:]), pairs)
