"""What a neural witness maximises, and how it remembers and revisits past pairs."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.betting import payoffs
from betjax.core.component import Component, PyTree, static
from betjax.core.numerics import count_rows, take_rows
from betjax.learning.calibration import LARGEST_BET

_AVERAGED_SHARE = 1 / 16
_RECENCY = 1.7


def log_growth(sigmoid: payoffs.Sigmoid, gaps: Array) -> Array:
    """`log(1 + sigmoid(gaps))`, the gain in log-wealth from a full bet, kept finite however wrong the gap."""
    for function, steepness in ((payoffs.tanh, 2), (payoffs.logistic, 1)):
        if sigmoid.function is function:
            return math.log(2) + jax.nn.log_sigmoid(steepness * sigmoid.slope * gaps)
    return jnp.log1p(LARGEST_BET * sigmoid.squash((), gaps))


def adam(learning_rate: Any) -> Any:
    """The default optimizer: Adam with little momentum, since every batch holds pairs that are new."""
    import optax

    return optax.adam(learning_rate, b1=0.5, eps=1e-5)


class Replay(NamedTuple):
    """The latest pairs, in a ring."""

    pairs: PyTree
    """Each leaf is `(capacity, 2, ...)`."""
    time: Array
    """How many pairs have ever been added."""

    @classmethod
    def empty(cls, example: PyTree, capacity: int) -> "Replay":
        """Room for `capacity` pairs of observations like `example`."""
        pairs = jax.tree.map(lambda leaf: jnp.zeros((capacity, 2, *leaf.shape), leaf.dtype), example)
        return cls(pairs, jnp.zeros((), jnp.int32))

    def add(self, pairs: PyTree) -> "Replay":
        """Keep a block of pairs that crosses no multiple of the capacity."""
        slot = self.time % count_rows(self.pairs)
        kept = jax.tree.map(
            lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new.astype(old.dtype), slot, 0), self.pairs, pairs
        )
        return Replay(kept, self.time + count_rows(pairs))

    def recall(self, ages: Array) -> PyTree:
        """The pairs of these ages; the newest has age 0."""
        return take_rows(self.pairs, (self.time - 1 - ages) % count_rows(self.pairs))

    def batch(self, size: int, number: Array) -> PyTree:
        """Batch `number`: pairs of all ages, more of them young, since the old ones have had their turns."""
        # Golden-ratio offsets (610 / 987) visit the pairs more evenly than random draws would.
        offset = (number % 987 * 610 % 987).astype(jnp.float32) / 987
        quantiles = (jnp.arange(size, dtype=jnp.float32) + offset) / size
        held = jnp.minimum(self.time, count_rows(self.pairs))
        return self.recall((held * quantiles**_RECENCY).astype(jnp.int32))


class TrainerState(NamedTuple):
    """The optimizer's own weights, its state and its clock."""

    weights: PyTree
    optimizer: PyTree
    updates: Array


class Trainer(Component):
    """How a network is trained. Bets use a running average of its weights, which is far less noisy than the last.

    Attributes:
        optimizer: An optax optimizer, or a function from a learning rate to one, such as `optax.adamw`.
        learning_rate: Given to that function.
        schedule: Given to that function instead, if set.
        every: How many pairs are bet on between rounds of training. A power of two pools best with other tests.
        steps: How many updates a round makes.
        batch_size: How many pairs an update reads.
        replay: How many past pairs are kept to train on; a multiple of `every`.
    """

    optimizer: Any = static(default=adam)
    learning_rate: float | Array = 0.01
    schedule: Callable[[Array], Array] | None = static(default=None)
    every: int = 8
    steps: int = 2
    batch_size: int = 32
    replay: int = 512

    def validate(self) -> None:
        self.require_count("every", "steps", "batch_size", "replay")
        self.require("replay", lambda replay: replay % self.every == 0, f"a multiple of every ({self.every})")
        self.require("learning_rate", lambda rate: (rate >= 0) & (rate < math.inf), "finite and at least 0")
        if not (callable(self.optimizer) or hasattr(self.optimizer, "update")):
            raise TypeError(
                f"optimizer must be an optax optimizer or a function that makes one, not {self.optimizer!r}"
            )

    def init(self, weights: PyTree) -> TrainerState:
        """The state before any update."""
        return TrainerState(weights, self._optimizer().init(weights), jnp.zeros((), jnp.int32))

    def update(
        self, state: TrainerState, average: PyTree, loss: Callable[[PyTree], Array]
    ) -> tuple[TrainerState, PyTree]:
        """One step down `loss`, and the running average of the weights after it."""
        import optax

        value, gradient = jax.value_and_grad(loss)(state.weights)
        # An exact 0, which any output bias has, would make the derivative of Adam's square root NaN.
        gradient = jax.tree.map(lambda leaf: leaf + 1e-15, gradient)
        step, optimizer = optax.with_extra_args_support(self._optimizer()).update(
            gradient, state.optimizer, state.weights, value=value, grad=gradient, value_fn=loss
        )
        weights = optax.apply_updates(state.weights, step)
        average = optax.incremental_update(weights, average, 1 / (1 + _AVERAGED_SHARE * state.updates))
        return TrainerState(weights, optimizer, optax.safe_increment(state.updates)), average

    def _optimizer(self) -> Any:
        return self.optimizer(self.schedule or self.learning_rate) if callable(self.optimizer) else self.optimizer
