"""The expert protocol: a witness that offers many gaps for each pair."""

import jax.numpy as jnp
from jax import Array

from betjax.foundations.component import Component, PyTree
from betjax.foundations.ranks import Ranked

BLOCK_SIZE = 32


class Expert(Component):
    """Offers a `Panel` one or more guesses at the log-odds that a pair came in the order given."""

    def init(self, width: int, dtype: jnp.dtype) -> PyTree:
        """The state before any pair, for observations of `width` columns."""
        return ()

    def count(self, width: int) -> int:
        """How many gaps it offers for each pair."""
        return 1

    def gaps(self, state: PyTree, block: Ranked, seen: Array) -> tuple[PyTree, Array]:
        """The next state, and `(n, count)` gaps for a block that follows `seen` earlier pairs.

        Swapping a pair must negate its gaps, and no gap may depend on a later pair. The block never crosses a
        multiple of `BLOCK_SIZE`.
        """
        raise NotImplementedError
