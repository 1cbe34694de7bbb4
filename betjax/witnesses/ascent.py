"""Online gradient ascent in a ball, needing only inner products. Shared by linear and kernel witnesses."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from betjax.core.numerics import safe_divide, safe_sqrt


class Ascent(NamedTuple):
    """The bookkeeping for `g <- shrink * (g + rate * d)`, whose regret is at most `2 radius sqrt(2 energy)`."""

    energy: Array
    """The sum of the squared norms of all directions `d` so far."""
    squared_norm: Array
    """The squared norm of `g`."""

    @classmethod
    def start(cls, dtype: jnp.dtype) -> "Ascent":
        """The state at `g = 0`."""
        return cls(jnp.zeros((), dtype), jnp.zeros((), dtype))

    def step(self, inner: Array, squared_length: Array, radius: float) -> tuple["Ascent", Array, Array]:
        """The next state, `rate` and `shrink`, given `<g, d>` and `<d, d>`."""
        energy = self.energy + squared_length
        rate = safe_divide(2 * radius, safe_sqrt(2 * energy))
        squared_norm = jnp.maximum(self.squared_norm + 2 * rate * inner + rate**2 * squared_length, 0)
        shrink = radius / jnp.sqrt(jnp.maximum(squared_norm, radius**2))
        return Ascent(energy, shrink**2 * squared_norm), rate, shrink
