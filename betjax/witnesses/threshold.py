"""The Kolmogorov-Smirnov witnesses: is the value at or below a threshold?"""

from typing import NamedTuple, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.domain import Domain, Invariance
from betjax.core.numerics import flatten
from betjax.witnesses.base import Learner


@jax.custom_jvp
def without_gradient(values: Array) -> Array:
    """Marks values that are only compared. A gradient in them would be 0 and mean nothing, so it raises."""
    return values


@without_gradient.defjvp
def _refuse(primals: tuple[Array], tangents: tuple[Array]) -> NoReturn:
    raise TypeError(
        "this test only compares values, so it is a step function of them and has no useful gradient. "
        "Differentiate auto(), kernel_mmd() or neural() instead"
    )


def only_column(point: PyTree) -> Array:
    """An observation's single value. Raises if it has more."""
    values = flatten(point)
    if values.size != 1:
        raise ValueError(f"a Kolmogorov-Smirnov test takes one column, but the data have {values.size}")
    return without_gradient(values[0])


def crossings(thresholds: Array, x: Array, y: Array) -> Array:
    """What the pair adds to the difference between the two counts at or below each threshold."""
    return (x <= thresholds).astype(jnp.int32) - (y <= thresholds)


class _PlugInState(NamedTuple):
    thresholds: Array  # (2, memory): the remembered pairs, infinite where there is none yet
    excess: Array  # at each threshold, how many more remembered x than y lie at or below it
    seen: Array


class KolmogorovSmirnov(Learner):
    """The threshold at which the two empirical distribution functions of the past are furthest apart.

    Attributes:
        memory: The capacity in pairs. Beyond it the oldest are forgotten. Each pair costs time in proportion.
    """

    memory: int = 4096

    def validate(self) -> None:
        self.require_count("memory")

    def init(self, key: Array, example: PyTree) -> _PlugInState:
        thresholds = jnp.full((2, self.memory), jnp.inf, only_column(example).dtype)
        return _PlugInState(thresholds, jnp.zeros(thresholds.shape, jnp.int32), jnp.zeros((), jnp.int32))

    def score(self, state: _PlugInState, point: PyTree) -> Array:
        widest = abs(state.excess) == abs(state.excess).max()
        threshold = jnp.min(jnp.where(widest, state.thresholds, jnp.inf))
        sign = jnp.sign(jnp.sum(jnp.where(state.thresholds == threshold, state.excess, 0)))
        return sign * ((only_column(point) <= threshold).astype(threshold.dtype) - 0.5)

    def learn(self, state: _PlugInState, x: PyTree, y: PyTree) -> _PlugInState:
        pair = jnp.stack([only_column(x), only_column(y)]).astype(state.thresholds.dtype)
        slot = state.seen % self.memory
        excess = (
            state.excess + crossings(state.thresholds, *pair) - crossings(state.thresholds, *state.thresholds[:, slot])
        )
        thresholds = state.thresholds.at[:, slot].set(pair)
        at_pair = crossings(pair[:, None], *thresholds).sum(axis=1, dtype=jnp.int32)
        return _PlugInState(thresholds, excess.at[:, slot].set(at_pair), state.seen + 1)

    @property
    def bounded(self) -> bool:
        return True

    @property
    def domain(self) -> Domain:
        return Domain(Invariance.UNITS)

    @property
    def capacity(self) -> int:
        return self.memory

    def within(self, horizon: int) -> "KolmogorovSmirnov":
        return self.replace(memory=min(self.memory, horizon))


class _GridState(NamedTuple):
    excess: Array
    seen: Array


class ThresholdGrid(Learner):
    """Exponential weights over fixed thresholds and both signs. Regret is at most `2 sqrt(n log(2 J))` for J."""

    thresholds: Array | np.ndarray

    def validate(self) -> None:
        self.require("thresholds", lambda grid: np.size(grid) and np.isfinite(grid).all(), "finite and not empty")

    def init(self, key: Array, example: PyTree) -> _GridState:
        return _GridState(jnp.zeros(jnp.size(self.thresholds), jnp.int32), jnp.zeros((), jnp.int32))

    def score(self, state: _GridState, point: PyTree) -> Array:
        value = only_column(point)
        rate = jnp.sqrt(float(np.log(2 * state.excess.size)) / (state.seen + 1).astype(value.dtype))
        above, below = jax.nn.softmax(rate * jnp.stack([state.excess, -state.excess]), axis=None)
        return jnp.sum(
            (above - below) * ((value <= without_gradient(jnp.asarray(self.thresholds))).astype(value.dtype) - 0.5)
        )

    def learn(self, state: _GridState, x: PyTree, y: PyTree) -> _GridState:
        return _GridState(
            state.excess + crossings(jnp.asarray(self.thresholds), only_column(x), only_column(y)), state.seen + 1
        )

    @property
    def bounded(self) -> bool:
        return True
