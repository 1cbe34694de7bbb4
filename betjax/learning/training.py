"""Training any weights online: what to maximise, and how past pairs are remembered and revisited."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from betjax.betting import payoffs
from betjax.core.component import Component, PyTree, static
from betjax.core.numerics import cast_like, count_rows, take_rows
from betjax.learning.calibration import LARGEST_BET

_AVERAGED_SHARE = 1 / 16
_RECENCY = 1.7

_State = TypeVar("_State")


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


class Batch(NamedTuple):
    """The past pairs that one update reads."""

    pairs: PyTree
    """Each leaf is `(size, 2, ...)`: an x, then its y."""
    ages: Array
    """`(size,)`: 0 for the newest pair. While few are held, some come up more than once."""
    key: Array
    """For dropout and the like. It differs from one update to the next."""

    @property
    def points(self) -> PyTree:
        """All the rows, `(2 * size, ...)`: x and y by turns."""
        return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), self.pairs)


Loss = Callable[[PyTree, Batch], Array | tuple[Array, PyTree]]
"""From weights and a batch, a number to minimise. It may add the weights, with running statistics moved on."""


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

    def batch(self, size: int, number: Array) -> Batch:
        """Batch `number`: pairs of all ages, more of them young, since the old ones have had their turns."""
        # Golden-ratio offsets (610 / 987) visit the pairs more evenly than random draws would.
        offset = (number % 987 * 610 % 987).astype(jnp.float32) / 987
        quantiles = (jnp.arange(size, dtype=jnp.float32) + offset) / size
        held = jnp.minimum(self.time, count_rows(self.pairs))
        ages = (held * quantiles**_RECENCY).astype(jnp.int32)
        return Batch(self.recall(ages), ages, jax.random.fold_in(jax.random.key(0), number))

    def settled(self, block: int) -> Array:
        """Which slots hold pairs of finished blocks. A score that reads no others is the same in `run` and `step`."""
        blocks, current = jnp.arange(count_rows(self.pairs)) // block, self.time // block
        return (blocks < current) & (blocks != current % (count_rows(self.pairs) // block))


class TrainerState(NamedTuple):
    """The optimizer's own weights, its state and its clock."""

    weights: PyTree
    optimizer: PyTree
    updates: Array


class Training(NamedTuple):
    """Weights that are being trained, with all that it takes to go on."""

    weights: PyTree
    """To bet with: a running average of the optimizer's, which is far less noisy than the last."""
    trainer: TrainerState
    replay: Replay


class Trainer(Component):
    """A replay buffer and an optimizer loop, for any witness with weights: call `start` and `learn` in its own.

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

    def start(self, weights: PyTree, example: PyTree, trainable: PyTree = None) -> Training:
        """The state before any pair. `trainable` is the weights with None for each that the optimizer leaves alone."""
        trained = _float_arrays(weights if trainable is None else trainable)
        own = TrainerState(trained, self._optimizer().init(trained), jnp.zeros((), jnp.int32))
        weights = jax.tree.map(jnp.asarray, weights)
        return Training(weights, own, Replay.empty(jax.tree.map(jnp.asarray, example), self.replay))

    def learn(self, state: Training, x: PyTree, y: PyTree, loss: Loss) -> Training:
        """Remember one more pair, and train if it is time to."""
        replay = state.replay.add(jax.tree.map(lambda x, y: jnp.stack([x, y])[None], x, y))
        return self.when_due(replay, 1, lambda state: self.train(state, loss), state._replace(replay=replay))

    def when_due(self, replay: Replay, added: int, train: Callable[[_State], _State], state: _State) -> _State:
        """`train(state)` if the pairs just added to `replay` bring it to a multiple of `every`."""
        if added == self.every:  # they must, which saves a cond that vmap could make costly
            return train(state)
        return jax.lax.cond(replay.time % self.every == 0, train, lambda state: state, state)

    def train(self, state: Training, loss: Loss) -> Training:
        """Make `steps` updates, each on a batch of its own."""

        # Each value that a gradient keeps from a loop is one more kernel to compile, and an update has a hundred.
        @functools.partial(jax.checkpoint, prevent_cse=False)
        def update(_: Array, state: Training) -> Training:
            return cast_like(self._update(state, loss), state)

        return jax.lax.fori_loop(0, self.steps, update, state)

    def _update(self, state: Training, loss: Loss) -> Training:
        import optax

        trained, optimizer, updates = state.trainer
        batch = state.replay.batch(self.batch_size, updates)

        def objective(trained: PyTree) -> tuple[Array, PyTree]:
            result = loss(_where_trained(lambda own, _: own, trained, state.weights, state.weights), batch)
            return result if isinstance(result, tuple) else (result, state.weights)

        (value, refreshed), gradient = jax.value_and_grad(objective, has_aux=True)(trained)
        # An exact 0, which any output bias has, would make the derivative of Adam's square root NaN.
        gradient = jax.tree.map(lambda leaf: leaf + 1e-15, gradient)
        step, optimizer = optax.with_extra_args_support(self._optimizer()).update(
            gradient, optimizer, trained, value=value, grad=gradient, value_fn=lambda trained: objective(trained)[0]
        )
        trained = optax.apply_updates(trained, step)
        averaged = functools.partial(optax.incremental_update, step_size=1 / (1 + _AVERAGED_SHARE * updates))
        weights = _where_trained(averaged, trained, state.weights, refreshed)
        return Training(weights, TrainerState(trained, optimizer, optax.safe_increment(updates)), state.replay)

    def within(self, horizon: int) -> "Trainer":
        """An equivalent trainer for at most `horizon` pairs."""
        return self.replace(replay=min(self.replay, horizon + -horizon % self.every))

    def _optimizer(self) -> Any:
        return self.optimizer(self.schedule or self.learning_rate) if callable(self.optimizer) else self.optimizer


def _where_trained(combine: Callable[..., Array], trained: PyTree, weights: PyTree, others: PyTree) -> PyTree:
    """`combine(trained, weights)` at each trained leaf, and the leaf of `others` at the rest."""
    return jax.tree.map(
        lambda own, weight, other: other if own is None else combine(own, weight),
        trained,
        weights,
        others,
        is_leaf=lambda node: node is None,
    )


def _float_arrays(weights: PyTree) -> PyTree:
    for path, leaf in jax.tree.leaves_with_path(weights):
        if not (isinstance(leaf, float) or (hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jnp.floating))):
            raise TypeError(
                f"trained weights must be float arrays, but weights{jax.tree_util.keystr(path)} is {leaf!r}. "
                "Keep anything else inside `apply`, or pass neural() the model itself."
            )
    return jax.tree.map(jnp.asarray, weights)
