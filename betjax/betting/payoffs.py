"""Payoffs: how the gap between a witness's two scores becomes a number in [-1, 1]."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import Component, PyTree, static
from betjax.core.numerics import safe_divide, safe_sqrt


class Payoff(Component):
    """Squashes a gap. The game keeps only the odd part and clips it to [-1, 1], so no payoff is unfair."""

    def init(self, dtype: jnp.dtype) -> PyTree:
        """The state before any gap."""
        return ()

    def squash(self, state: PyTree, gap: Array) -> Array:
        """The payoff for one gap."""
        raise NotImplementedError

    def learn(self, state: PyTree, gap: Array) -> PyTree:
        """The state after that gap has been settled."""
        return state


class Linear(Payoff):
    """The gap itself. Only for bounded witnesses, and the only payoff valid when just the means are equal."""

    def squash(self, state: PyTree, gap: Array) -> Array:
        return gap


def logistic(gap: Array) -> Array:
    """`2 sigmoid(gap) - 1`. With a bet of 1, log-wealth is `log 2` minus the logistic loss."""
    return jnp.tanh(gap / 2)


def tanh(gap: Array) -> Array:
    """The hyperbolic tangent."""
    return jnp.tanh(gap)


def arctan(gap: Array) -> Array:
    """`(2 / pi) arctan(gap)`."""
    return jnp.arctan(gap) * (2 / jnp.pi)


def algebraic(gap: Array) -> Array:
    """`gap / sqrt(1 + gap²)`."""
    return gap / jnp.hypot(1, gap)


def clip(gap: Array) -> Array:
    """The gap, cut off at -1 and 1."""
    return jnp.clip(gap, -1, 1)


class Sigmoid(Payoff):
    """`function(slope * gap)` for an odd function into [-1, 1]."""

    function: Callable[[Array], Array] = static(default=tanh)
    slope: float | Array = 1.0

    def validate(self) -> None:
        self.require_positive("slope")
        if self.function in (logistic, tanh, arctan, algebraic, clip):
            return  # probing them would start JAX's backend on import
        with jax.ensure_compile_time_eval():
            probes = jnp.array([0.0, 0.3, 1.0, 3.0, 30.0])
            values, mirrored = self.function(probes), self.function(-probes)
            if isinstance(values, jax.core.Tracer):
                return
            if not (jnp.allclose(values, -mirrored, atol=1e-5) and jnp.all(abs(values) <= 1 + 1e-5)):
                raise ValueError(f"a sigmoid must be odd and stay within [-1, 1]; {self.function!r} does not")

    def squash(self, state: PyTree, gap: Array) -> Array:
        return self.function(self.slope * gap)


class RunningMax(Payoff):
    """The gap over the largest gap so far in size, this one included."""

    def init(self, dtype: jnp.dtype) -> Array:
        return jnp.zeros((), dtype)

    def squash(self, state: Array, gap: Array) -> Array:
        return safe_divide(gap, self.learn(state, gap))

    def learn(self, state: Array, gap: Array) -> Array:
        return jnp.maximum(state, abs(gap))


class _Spread(NamedTuple):
    total_squares: Array
    weight: Array


class Standardised(Payoff):
    """A sigmoid of the gap over the root mean square of recent non-zero gaps, this one included.

    Attributes:
        sigmoid: Applied to the standardised gap.
        memory: About how many gaps the mean remembers.
    """

    sigmoid: Sigmoid
    memory: float | Array = 32.0

    def validate(self) -> None:
        self.require("memory", lambda memory: memory >= 1, "at least 1")

    def init(self, dtype: jnp.dtype) -> _Spread:
        return _Spread(jnp.zeros((), dtype), jnp.zeros((), dtype))

    def squash(self, state: _Spread, gap: Array) -> Array:
        spread = safe_sqrt(safe_divide(*self.learn(state, gap)))
        return self.sigmoid.squash((), safe_divide(gap, spread))

    def learn(self, state: _Spread, gap: Array) -> _Spread:
        informative = gap != 0
        kept = 1 - informative / self.memory
        return _Spread(kept * state.total_squares + gap**2, kept * state.weight + informative)
