"""Betting with a network that is trained as the pairs arrive."""

from collections.abc import Callable
from typing import Any

from jax import Array

from betjax.betting import bettors, payoffs
from betjax.core.component import PyTree
from betjax.games.base import State
from betjax.games.game import Game
from betjax.learning import networks
from betjax.learning.calibration import LARGEST_BET
from betjax.learning.training import Trainer
from betjax.witnesses.neural import Neural

InitAndApply = tuple[Callable[[Array, PyTree], PyTree], Callable[[PyTree, PyTree], Array]]


def neural(
    network: networks.Network | InitAndApply | None = None,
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
) -> Game:
    """Bet on a network that is trained online to maximise log-wealth. It is valid whatever the network does.

    Args:
        network: A `Network`, or a pair of functions `init(key, example) -> weights` and
            `apply(weights, observation) -> score`. By default, `networks.Multiscale()`, which needs no tuning.
        optimizer: An optax optimizer, or a function from a learning rate to one, such as `optax.adamw`.
            By default, Adam.
        learning_rate: For that function: a number, which `vmap` can sweep and `grad` can differentiate, or an
            optax schedule, which counts updates. By default, 0.01.
        sigmoid: The odd function that turns a gap into a payoff, in the game and in training.
        bettor: By default, aGRAPA that starts by trusting the witness, which calibrates itself.
        weights: The first weights, instead of those from `init`. They must not have seen the data to be tested.
        standardise: Whether to put each column on a robust scale first. By default yes, except for an
            `(init, apply)` pair, which is given the observations as they are.
        every: How many pairs are bet on between rounds of training.
        steps: How many updates a round makes.
        batch_size: How many pairs an update reads.
        replay: How many past pairs are kept to train on; a multiple of `every`.
    """
    network = _choose_network(network)
    sigmoid = sigmoid if isinstance(sigmoid, payoffs.Sigmoid) else payoffs.Sigmoid(sigmoid)
    trainer = _with_optimizer(
        Trainer(every=every, steps=steps, batch_size=batch_size, replay=replay), optimizer, learning_rate
    )
    if standardise is None:
        standardise = not isinstance(network, networks.Custom)
    bettor = bettor or bettors.AGRAPA(prior_variance=32.0, max_bet=LARGEST_BET, prior_gain=32.0)
    return Game(Neural(network, sigmoid, trainer, standardise, weights), sigmoid, bettor)


def warm_start(test: Game, state: State) -> Game:
    """A test that starts with wealth 1 and the witness that `test` had learned by `state`, and trains it further.

    Run it on fresh data only. On pairs that the witness has trained on, it would raise false alarms.
    """
    if not isinstance(getattr(test, "witness", None), Neural):
        raise TypeError(f"warm_start takes a test made by neural(), not this {type(test).__name__}")
    learned = state.witness
    return test.replace(
        witness=test.witness.replace(weights=learned.weights, scaler=learned.scaler, calibration=learned.calibration)
    )


def _choose_network(network: networks.Network | InitAndApply | None) -> networks.Network:
    if network is None:
        return networks.Multiscale()
    if isinstance(network, networks.Network):
        return network
    if isinstance(network, tuple | list) and len(network) == 2 and all(map(callable, network)):
        return networks.Custom(*network)
    raise TypeError(f"network must be a Network or a pair of functions (init, apply), not {network!r}")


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
