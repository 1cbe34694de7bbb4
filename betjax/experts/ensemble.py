"""Several witnesses as one, ranking the data once for all of them."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree
from betjax.core.domain import Domain
from betjax.core.numerics import count_columns, count_rows, float_dtype
from betjax.core.rounds import Rounds
from betjax.experts.base import BLOCK_SIZE
from betjax.experts.ranks import LARGEST_WINDOW, RankWindow
from betjax.witnesses.base import Offer, Witness


class EnsembleState(NamedTuple):
    """The ranks' window, each member's state, and the members' clock."""

    window: RankWindow
    members: tuple[PyTree, ...]
    seen: Array
    outline: PyTree  # no observations, in their shapes

    @property
    def example(self) -> PyTree:
        """An observation of zeros."""
        return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape[1:], leaf.dtype), self.outline)


class Ensemble(Witness):
    """A witness with the scores of all its members, side by side.

    Attributes:
        members: Experts, which read the shared ranks, and any other witnesses, which read the rows.
        window: How many recent rounds each value is ranked among.
    """

    members: tuple[Witness, ...]
    window: int = 128

    def validate(self) -> None:
        if not self.members or not all(isinstance(member, Witness) for member in self.members):
            raise ValueError(f"a panel needs at least one expert, and each must be a witness, not {self.members!r}")
        self.require_count("window")
        self.require("window", lambda window: window <= LARGEST_WINDOW, f"at most {LARGEST_WINDOW}")

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return tuple(offer for member in self.members for offer in member.offers(example))

    def init(self, key: Array, example: PyTree) -> EnsembleState:
        return EnsembleState(
            RankWindow.empty(self.window, count_columns(example), float_dtype(example)),
            tuple(member.init(jax.random.fold_in(key, index), example) for index, member in enumerate(self.members)),
            jnp.zeros((), jnp.int32),
            jax.tree.map(lambda leaf: jnp.zeros((0, *leaf.shape), leaf.dtype), example),
        )

    def compare(self, state: EnsembleState, rounds: Rounds) -> tuple[EnsembleState, Array]:
        window, ranked = state.window.update(rounds, state.seen)
        rounds = rounds._replace(shared=ranked)
        played = [member.compare(own, rounds) for member, own in zip(self.members, state.members, strict=True)]
        members, gaps = zip(*played, strict=True)
        state = EnsembleState(window, members, state.seen + count_rows(rounds.xs), state.outline)
        return state, jnp.concatenate(gaps, axis=-1)

    @property
    def domain(self) -> Domain:
        return functools.reduce(Domain.intersect, (member.domain for member in self.members))

    @property
    def block_size(self) -> int:
        return math.gcd(BLOCK_SIZE, *(member.block_size for member in self.members))

    @property
    def capacity(self) -> int | None:
        return min(filter(None, (member.capacity for member in self.members)), default=None)

    def within(self, horizon: int) -> "Ensemble":
        return self.replace(members=tuple(member.within(horizon) for member in self.members))
