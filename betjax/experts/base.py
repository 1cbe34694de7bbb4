"""Experts: witnesses that read the ranks which an ensemble shares out."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.domain import Domain, Invariance
from betjax.core.numerics import matmul, safe_divide
from betjax.core.rounds import Rounds
from betjax.experts.ranks import Ranked
from betjax.witnesses.base import Witness

BLOCK_SIZE = 32

LOG_ODDS_TO_GAP = 1.7
"""Scales a calibrated prediction so that the slope with most of the wealth, about 0.6, bets exactly that."""

_FARTHEST = 100  # in standard deviations; squared distances cancel badly beyond


class Expert(Witness):
    """Guesses, up to scale, the log-odds that a row is an x. Write `offers` and `compare_ranked`."""

    def validate(self) -> None:
        shares = [offer.share for offer in self.offers(np.zeros(2)) if not isinstance(offer.share, jax.core.Tracer)]
        if not all(0 <= share < np.inf for share in shares):
            raise ValueError(f"{type(self).__name__} needs shares of at least 0, not {shares}")

    def compare_ranked(self, state: PyTree, block: Ranked) -> tuple[PyTree, Array]:
        """The next state, and the gaps `(others, n, k)` of all its offers, as `block.gaps` makes them from scores.

        A row's score may depend on its round's rows, but not on their labels or on any later round.
        """
        raise NotImplementedError

    def compare(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, Array]:
        if rounds.shared is None:
            raise TypeError(f"a {type(self).__name__} reads ranks, so it plays in a Panel or an Ensemble")
        return self.compare_ranked(state, rounds.shared)

    @property
    def domain(self) -> Domain:
        return Domain(Invariance.UNITS, takes_missing=True, anonymous_columns=True)

    @property
    def block_size(self) -> int:
        return BLOCK_SIZE


def summed(terms: Array) -> Array:
    """The sum over the last axis, which is kept. As a product it is a library call, and compiles nothing."""
    return matmul(terms, np.ones((terms.shape[-1], 1), terms.dtype))


def frame_of(block: Ranked) -> Array:
    """`(2, d)`: the centre and unit at a block's last round. Held still, they let old rows and new be compared."""
    return jnp.stack([block.centre[-1], block.unit[-1]])


def in_frame(frame: Array, values: Array) -> Array:
    """Raw values as rows of a matrix, in units from the centre; 0 in a column that has no unit."""
    centre, unit = frame
    return jnp.clip(safe_divide(values - centre, unit), -_FARTHEST, _FARTHEST).reshape(-1, len(unit))


def at_block_end(block: Ranked, refitted: PyTree, unchanged: PyTree) -> PyTree:
    """Refit only after a whole block, so that reading it a round at a time gives the same scores."""
    finished = (block.seen + block.rank.shape[1]) % BLOCK_SIZE == 0
    return jax.tree.map(lambda new, old: jnp.where(finished, new, old), refitted, unchanged)
