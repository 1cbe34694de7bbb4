"""Experts with nothing to learn: a fixed feature of each column, or of each pair of columns."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.foundations.component import PyTree, static
from betjax.foundations.ranks import Ranked
from betjax.parts.experts.base import Expert

Feature = Callable[[Ranked], Array]
"""Maps each column to one number of its own, with a spread near 1: `(2, n, d)`."""


def level(block: Ranked) -> Array:
    """The normal score, which is best for a shift of a bell-shaped column."""
    return block.normal


def spread(block: Ranked) -> Array:
    """The squared normal score, centred."""
    return (block.normal**2 - 1) / 2**0.5


def upper_tail(block: Ranked) -> Array:
    """A ramp over the top few per cent."""
    return 4 * jnp.clip(block.normal - 1.3, 0, 1)


def lower_tail(block: Ranked) -> Array:
    """A ramp over the bottom few per cent."""
    return upper_tail(block._replace(normal=-block.normal))


def middle(block: Ranked) -> Array:
    """A shift of the middle against the tails: skew, or the shift of a heavy-tailed column."""
    return 2**0.5 * jnp.sin(jnp.pi * block.rank)


def differences(feature: Feature, block: Ranked) -> Array:
    """The feature of x less that of y; 0 where either is missing, so that it speaks of values alone."""
    return jnp.where(block.missing.any(axis=0), 0, jnp.subtract(*feature(block)))


class EachColumn(Expert):
    """One gap for each column, which depends on that column alone.

    Attributes:
        feature: What is compared.
        kind: The name under which the evidence is reported.
    """

    feature: Feature = static()
    kind: str

    def count(self, width: int) -> int:
        return width

    def gaps(self, state: PyTree, block: Ranked, seen: Array) -> tuple[PyTree, Array]:
        return state, differences(self.feature, block)


class Missingness(Expert):
    """One gap for each column: is it missing in x, or in y?"""

    @property
    def kind(self) -> str:
        """The name under which the evidence is reported."""
        return "missingness"

    def count(self, width: int) -> int:
        return width

    def gaps(self, state: PyTree, block: Ranked, seen: Array) -> tuple[PyTree, Array]:
        return state, 2 * jnp.subtract(*block.missing.astype(block.rank.dtype))


class ColumnPairs(Expert):
    """The product of two columns' normal scores, which changes with their correlation.

    Attributes:
        budget: Every pair of columns is watched while there are at most this many. In wider data each column
            is paired with its nearest neighbours in the table, and always with two on each side.
    """

    budget: int = 2048

    def pairs(self, width: int) -> np.ndarray:
        """The watched pairs, `(count, 2)`."""
        reach = max(2, self.budget // width)
        first, lag = np.meshgrid(np.arange(width), np.arange(1, min(reach, width // 2) + 1))
        return np.unique(np.sort(np.stack([first.ravel(), (first + lag).ravel() % width], axis=1)), axis=0)

    def count(self, width: int) -> int:
        return len(self.pairs(width))

    def gaps(self, state: PyTree, block: Ranked, seen: Array) -> tuple[PyTree, Array]:
        first, second = self.pairs(block.normal.shape[-1]).T
        return state, jnp.subtract(*(block.normal[..., first] * block.normal[..., second]))
