"""The expert protocol: a witness that offers many gaps for each pair."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from betjax.core.component import Component, PyTree
from betjax.experts.ranks import Ranked

BLOCK_SIZE = 32

LOG_ODDS_TO_GAP = 1.7
"""Scales a calibrated prediction so that the slope with most of the wealth, about 0.6, bets exactly that."""


class Offer(NamedTuple):
    """A family of gaps, and how a `Panel` should bet on them."""

    gaps: int
    """How many there are for each pair."""
    share: float | Array
    """Their share of the wealth, split evenly."""
    directed: bool = False
    """Whether they have learned their own sign, so that nobody need bet against them."""
    rescaled: bool = False
    """Whether to divide each by its recent spread. Otherwise a typical gap should be 1 or 2."""
    busy: float = 0.0
    """For gaps that are often idle: the mean square that earns the whole share. Wealth goes to the busy ones."""


class Expert(Component):
    """Offers a `Panel` guesses, up to scale, at the log-odds that a pair's first row is x."""

    def offers(self, width: int) -> tuple[Offer, ...]:
        """Its families of gaps, for observations of `width` columns."""
        raise NotImplementedError

    def init(self, width: int, dtype: jnp.dtype) -> PyTree:
        """The state before any pair."""
        return ()

    def gaps(self, state: PyTree, block: Ranked, seen: Array) -> tuple[PyTree, tuple[Array, ...]]:
        """The next state, and an `(n, gaps)` array for each offer, for a block that follows `seen` pairs.

        A gap is the score of a pair's first row less that of its second, and the panel gives it its sign. It must
        not depend on that pair's `sign` or on any later pair. The block never crosses a multiple of `BLOCK_SIZE`.
        """
        raise NotImplementedError
