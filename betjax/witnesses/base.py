"""The witness protocol."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import Component, PyTree, static
from betjax.core.domain import Domain
from betjax.core.numerics import cast_like, in_order

Null = Literal["distributions", "means"]
"""What a test's null hypothesis says is equal."""


class Witness(Component):
    """A function, learned from past pairs, that tries to score x above y.

    Write `score`, and `init` and `learn` if it has anything to learn. `score` is never told which stream a
    point came from and `learn` runs after the bet, so the test is valid whatever the two do.
    """

    def init(self, key: Array, example: PyTree) -> PyTree:
        """The state before any pair. `example` gives one observation's shape and dtype; ignore its values."""
        return ()

    def score(self, state: PyTree, point: PyTree) -> Array:
        """A scalar: high if the point looks like an x, low if it looks like a y."""
        raise NotImplementedError

    def learn(self, state: PyTree, x: PyTree, y: PyTree) -> PyTree:
        """The state after seeing one more pair."""
        return state

    def gaps(self, state: PyTree, xs: PyTree, ys: PyTree) -> tuple[PyTree, Array]:
        """`score(x) - score(y)` for a block of pairs, learning from each only after it is scored.

        Override this instead of `learn` to handle a block at once. The block never crosses a multiple of
        `block_size`. Fairness is then yours to keep: check it with `betjax.testing.check`.
        """

        def one_pair(state: PyTree, row: tuple[PyTree, ...]) -> tuple[PyTree, Array]:
            x, y, first, second, sign = row
            gap = self.score(state, first) - self.score(state, second)
            if jnp.size(gap) != 1:
                raise ValueError(f"{type(self).__name__} must score a point with one number, not {jnp.shape(gap)}")
            return cast_like(self.learn(state, x, y), state), sign * jnp.reshape(gap, ())

        return jax.lax.scan(one_pair, state, (xs, ys, *in_order(xs, ys)))

    @property
    def bounded(self) -> bool:
        """Whether every gap lies in [-1, 1], as a linear payoff needs."""
        return False

    @property
    def null(self) -> Null:
        """The null hypothesis that tests built on this witness must be valid for."""
        return "distributions"

    @property
    def domain(self) -> Domain:
        """The data that it can take."""
        return Domain()

    @property
    def block_size(self) -> int:
        """How many pairs `gaps` takes at once. A power of two pools best with others."""
        return 128

    @property
    def capacity(self) -> int | None:
        """The number of pairs after which it starts to forget, if there is one."""
        return None

    def within(self, horizon: int) -> "Witness":
        """An equivalent witness for streams of at most `horizon` pairs, which may hold less memory."""
        return self


class Fixed(Witness):
    """A function chosen before the data were seen.

    Attributes:
        function: `observation -> scalar`, written in JAX.
        in_unit_range: Promise that its values span a range of at most 1, which allows a linear payoff.
    """

    function: Callable[[PyTree], Array] = static()
    in_unit_range: bool = False

    def score(self, state: PyTree, point: PyTree) -> Array:
        return jnp.asarray(self.function(point)) * 1.0

    @property
    def bounded(self) -> bool:
        return self.in_unit_range
