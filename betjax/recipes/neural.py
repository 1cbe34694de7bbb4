"""Betting with a network that is trained as the pairs arrive."""

from collections.abc import Callable, Sequence
from typing import Any

from jax import Array

from betjax.betting import bettors, payoffs
from betjax.core.component import PyTree
from betjax.learning import models, networks
from betjax.learning.calibration import LARGEST_BET
from betjax.learning.training import Trainer
from betjax.recipes.base import State
from betjax.recipes.game import Game
from betjax.witnesses import DeepKernel, Neural, OnFeatures, Witness

_BETTOR = bettors.AGRAPA(prior_variance=32.0, max_bet=LARGEST_BET, prior_gain=32.0)
_KERNEL_TRAINER = Trainer(steps=1, batch_size=64)


def neural(
    network: Any = None,
    optimizer: Any = None,
    learning_rate: float | Array | Callable[[Array], Array] | None = None,
    *,
    sigmoid: payoffs.Sigmoid | Callable[[Array], Array] = payoffs.tanh,
    bettor: bettors.Bettor | None = None,
    weights: PyTree = None,
    standardise: bool | None = None,
    every: int = Trainer.every,
    steps: int = Trainer.steps,
    batch_size: int = Trainer.batch_size,
    replay: int = Trainer.replay,
    frozen: str | Sequence[str] = (),
    features: Callable[[PyTree], PyTree] | None = None,
) -> Game:
    """Bet on a network that is trained online to maximise log-wealth. It is valid whatever the network does.

    Args:
        network: A Flax linen, Flax NNX or Equinox model; an Equinox `(model, state)`; a function from a key to one
            of those, so that each run starts afresh; a `Network`; or a pair `init(key, example) -> weights` and
            `apply(weights, observation) -> score`. By default, `networks.Multiscale()`, which needs no tuning.
        optimizer: An optax optimizer, or a function from a learning rate to one, such as `optax.adamw`.
            By default, Adam.
        learning_rate: For that function: a number, which `vmap` can sweep and `grad` can differentiate, or an
            optax schedule, which counts updates. By default, 0.01.
        sigmoid: The odd function that turns a gap into a payoff, in the game and in training.
        bettor: By default, aGRAPA that starts by trusting the witness, which calibrates itself.
        weights: The first weights, instead of those from `init`. They must not have seen the data to be tested.
        standardise: Whether to put each column on a robust scale first. By default yes, except for a model or
            an `(init, apply)` pair, which is given the observations as they are.
        every: How many pairs are bet on between rounds of training.
        steps: How many updates a round makes.
        batch_size: How many pairs an update reads.
        replay: How many past pairs are kept to train on; a multiple of `every`.
        frozen: The parts of a model to leave as they are, by name, such as `"encoder"` or `"layers.0"`.
        features: A fixed function of one observation, such as a pretrained extractor. The network sees its output.
    """
    network = models.as_network(networks.Multiscale() if network is None else network, frozen)
    sigmoid = sigmoid if isinstance(sigmoid, payoffs.Sigmoid) else payoffs.Sigmoid(sigmoid)
    trainer = _with_optimizer(
        Trainer(every=every, steps=steps, batch_size=batch_size, replay=replay), optimizer, learning_rate
    )
    if standardise is None:
        standardise = not isinstance(network, networks.Custom | models.Model)
    witness = Neural(network, sigmoid, trainer, standardise, weights)
    return Game(witness if features is None else OnFeatures(witness, features), sigmoid, bettor or _BETTOR)


def deep_kernel(
    network: Any = None, bandwidths: Sequence[float | Array] = DeepKernel.bandwidths, trainer: Trainer = _KERNEL_TRAINER
) -> Game:
    """Bet on the MMD of a Gaussian kernel on features that are learned online, after Liu et al. (2020).

    Args:
        network: Anything that `neural` takes. Its outputs are the features, and its input is standardised.
            By default, `networks.Embedding()`.
        bandwidths: Each makes a kernel, and they are weighed by what they have won.
        trainer: The optimizer, and how often it runs on what. The kernel sums over the pairs that it keeps.
    """
    network = models.as_network(networks.Embedding() if network is None else network)
    return Game(DeepKernel(network, trainer=trainer, bandwidths=tuple(bandwidths)), payoffs.Sigmoid(), _BETTOR)


def warm_start(test: Game, state: State) -> Game:
    """A test that starts with wealth 1 and the witness that `test` had learned by `state`, and trains it further.

    Run it on fresh data only. On pairs that the witness has trained on, it would raise false alarms.
    """
    if not isinstance(test, Game):
        raise TypeError(f"warm_start takes a test made by neural(), not this {type(test).__name__}")
    return test.replace(witness=_warmed(test.witness, state))


def _warmed(witness: Witness, state: State) -> Witness:
    if isinstance(witness, OnFeatures):
        return witness.replace(witness=_warmed(witness.witness, state))
    if not isinstance(witness, Neural):
        raise TypeError(f"warm_start takes a test made by neural(), not one with a {type(witness).__name__}")
    learned = state.witness
    return witness.replace(weights=learned.weights, scaler=learned.scaler, calibration=learned.calibration)


def _with_optimizer(trainer: Trainer, optimizer: Any, learning_rate: Any) -> Trainer:
    if optimizer is not None:
        trainer = trainer.replace(optimizer=optimizer)
    if learning_rate is None:
        return trainer
    if not callable(trainer.optimizer):
        raise ValueError(
            "this optimizer already has its learning rate: leave learning_rate out, or pass optax.adam, "
            "say, instead of optax.adam(...)"
        )
    return (
        trainer.replace(schedule=learning_rate)
        if callable(learning_rate)
        else trainer.replace(learning_rate=learning_rate)
    )
