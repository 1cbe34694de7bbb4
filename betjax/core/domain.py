"""What data a test can take, and what may be done to the data without changing its answer."""

import enum
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from betjax.core.numerics import blank_rows, count_rows, flatten_rows
from betjax.core.rounds import Rounds


class Invariance(enum.IntEnum):
    """Changes of coordinates that leave a test's wealth alone. Each includes the ones before it."""

    NONE = 0
    SHIFT = 1
    """Moving each column's origin."""
    SCALE = 2
    """Multiplying all columns by one positive number."""
    UNITS = 3
    """Multiplying each column by its own positive number."""


class Domain(NamedTuple):
    """A test's terms on its input. The host side checks data against them, and uses them to keep precision."""

    invariance: Invariance = Invariance.NONE
    takes_missing: bool = False
    """Whether NaN and infinite values are allowed."""
    bounds: tuple[ArrayLike, ArrayLike] | None = None
    """The declared lowest and highest value, for all columns or for each."""
    anonymous_columns: bool = False
    """Whether no column means anything by its position, and a constant one costs nothing."""

    def intersect(self, other: "Domain") -> "Domain":
        """The terms of two tests that read the same data."""
        bounds = self.bounds or other.bounds
        if self.bounds and other.bounds:
            bounds = jnp.maximum(self.bounds[0], other.bounds[0]), jnp.minimum(self.bounds[1], other.bounds[1])
        return Domain(
            min(self.invariance, other.invariance),
            self.takes_missing and other.takes_missing,
            bounds,
            self.anonymous_columns and other.anonymous_columns,
        )

    def admits(self, rows: Array) -> Array:
        """For each of `(..., d)` rows, whether it keeps to the terms."""
        allowed = self.takes_missing | jnp.isfinite(rows)
        if self.bounds:
            low, high = (jnp.ravel(jnp.asarray(bound, rows.dtype)) for bound in self.bounds)
            allowed &= (rows >= low) & (rows <= high)
        return allowed.all(axis=-1)

    def screen(self, rounds: Rounds) -> tuple[Array, Rounds]:
        """Which rounds keep to the terms, and the rounds with all others set to 0."""
        if self.takes_missing and not self.bounds:
            return jnp.ones(count_rows(rounds), bool), rounds
        admitted = self.admits(flatten_rows(rounds.xs))
        if rounds.size > 1:
            admitted &= self.admits(flatten_rows(rounds.ys))
        if rounds.size > 2:
            admitted &= (self.admits(rounds.flat()) | ~rounds.present).all(axis=0)
        return admitted, blank_rows(rounds, ~admitted)
