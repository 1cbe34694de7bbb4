"""Experts: witnesses that read the ranks which an ensemble shares out."""

import jax
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.domain import Domain, Invariance
from betjax.core.rounds import Rounds
from betjax.experts.ranks import Ranked
from betjax.witnesses.base import Witness

BLOCK_SIZE = 32

LOG_ODDS_TO_GAP = 1.7
"""Scales a calibrated prediction so that the slope with most of the wealth, about 0.6, bets exactly that."""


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
