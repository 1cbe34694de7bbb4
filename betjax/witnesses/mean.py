"""A linear witness for the means of bounded data."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from betjax.core.component import PyTree
from betjax.core.domain import Domain
from betjax.core.nulls import Subject
from betjax.core.numerics import flatten
from betjax.witnesses.ascent import Ascent
from betjax.witnesses.base import Learner


class _MeanState(NamedTuple):
    direction: Array
    ascent: Ascent


class BoundedMean(Learner):
    """A direction learned by online gradient ascent. Its null is equal means, whatever the shapes.

    Attributes:
        low: The lowest possible value, known in advance: one number, or one for each column.
        high: The highest.
    """

    low: ArrayLike = -1.0
    high: ArrayLike = 1.0

    def validate(self) -> None:
        self.require("low", np.isfinite, "finite")
        self.require("high", np.isfinite, "finite")
        if isinstance(self.low, float | np.ndarray):
            self.require("high", lambda high: high > self.low, f"above low ({self.low})")

    def init(self, key: Array, example: PyTree) -> _MeanState:
        point = flatten(example)
        if {np.size(self.low), np.size(self.high)} - {1, point.size}:
            raise ValueError(f"the bounds must be single numbers or one for each of the {point.size} columns")
        return _MeanState(jnp.zeros_like(point), Ascent.start(point.dtype))

    def score(self, state: _MeanState, point: PyTree) -> Array:
        return jnp.sum(state.direction * self._to_unit_box(point))

    def learn(self, state: _MeanState, x: PyTree, y: PyTree) -> _MeanState:
        difference = self._to_unit_box(x) - self._to_unit_box(y)
        radius = 0.5 / difference.size**0.5
        # The norm is measured afresh: tracked, its rounding could carry scores past the bound in a long stream.
        ascent = state.ascent._replace(squared_norm=jnp.sum(state.direction**2))
        ascent, rate, shrink = ascent.step(jnp.sum(state.direction * difference), jnp.sum(difference**2), radius)
        return _MeanState(shrink * (state.direction + rate * difference), ascent)

    def _to_unit_box(self, point: PyTree) -> Array:
        low, high = jnp.ravel(self.low), jnp.ravel(self.high)
        return 2 * (flatten(point) - low) / (high - low) - 1

    @property
    def bounded(self) -> bool:
        return True

    @property
    def null(self) -> Subject:
        return "means"

    @property
    def domain(self) -> Domain:
        return Domain(bounds=(self.low, self.high))
