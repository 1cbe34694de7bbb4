"""The paper's game: squash the gap to a payoff `v`, multiply the wealth by `1 + bet * v`, then learn."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.betting.bettors import ONS, Bettor
from betjax.betting.mixture import Mixture
from betjax.betting.payoffs import Linear, Payoff, Sigmoid
from betjax.core.component import PyTree
from betjax.core.nulls import Null, Subject
from betjax.core.numerics import cast_like, float_dtype
from betjax.core.rounds import Rounds
from betjax.recipes.base import Bets, State, WitnessTest
from betjax.witnesses.base import Witness


class _Bettors(NamedTuple):
    """The payoff's and the bettor's state for each score, on a leading axis. Several scores share the wealth."""

    payoff: PyTree
    bettor: PyTree
    mixture: Mixture | None


class Game(WitnessTest):
    """A test made of a witness, a payoff and a bettor (Shekhar and Ramdas, 2024).

    The null makes the payoff's mean 0, and the bet is chosen before the round is seen, so the game is fair.

    Attributes:
        witness: If it gives several scores, each has a payoff and a bettor of its own, and their wealths are mixed.
        payoff: Squashes a gap.
        bettor: Chooses the share of the wealth to stake.
        under: The null; by default, the one that the witness names.
        backs_witness: Never bet against the witness.
    """

    witness: Witness
    payoff: Payoff = Sigmoid()
    bettor: Bettor = ONS()
    under: Null | None = None
    backs_witness: bool = False

    def validate(self) -> None:
        for part, kind in ((self.witness, Witness), (self.payoff, Payoff), (self.bettor, Bettor)):
            if not isinstance(part, kind):
                raise TypeError(f"Game takes a witness, a payoff and a bettor; {part!r} is not a {kind.__name__}")
        if self.under and self.under.subject == "density":
            raise ValueError("a Stein null is fair only for the gaps that it works out itself: give it to the witness")
        linear = type(self.payoff) is Linear
        if linear and not self.witness.bounded:
            raise ValueError(
                f"a linear payoff needs a bounded witness, and this {type(self.witness).__name__} is not: "
                "use a sigmoid payoff"
            )
        if self.hypothesis.linear and not linear:
            raise ValueError(
                f"the {type(self.hypothesis).__name__} null needs the linear payoff: {type(self.payoff).__name__} "
                "would raise false alarms on gaps that have mean 0 but are skewed"
            )

    def init_bettor(self, example: PyTree) -> _Bettors:
        dtype, scores = float_dtype(example), sum(offer.gaps for offer in self.witness.offers(example))
        each = jax.vmap(lambda: (self.payoff.init(dtype), self.bettor.init(dtype)), axis_size=scores)()
        return _Bettors(*each, Mixture.even(scores, dtype) if scores > 1 else None)

    def bet(self, state: _Bettors, gaps: Array, rounds: Rounds, seen: Array) -> tuple[_Bettors, Bets]:
        def one_round(state: _Bettors, round: tuple[Array, PyTree]) -> tuple[_Bettors, Bets]:
            scale, past, bets = jax.vmap(self._bet_on_score, (0, 0, 1, None))(state.payoff, state.bettor, *round)
            if state.mixture is None:
                return cast_like(_Bettors(scale, past, None), state), jax.tree.map(jnp.squeeze, bets)
            mixed = _Bettors(scale, past, state.mixture.grown(bets.gains))
            return cast_like(mixed, state), Bets(state.mixture.mean(bets.gains))

        return jax.lax.scan(one_round, state, (gaps.swapaxes(0, 1), rounds.present[-len(gaps) :].T))

    def _bet_on_score(self, scale: PyTree, past: PyTree, gaps: Array, present: Array) -> PyTree:
        payoff = self.hypothesis.payoff(functools.partial(self.payoff.squash, scale), gaps, present)
        if self.hypothesis.one_sided:
            lowest, wanted, learned = 0, self.bettor.bet_one_sided(past), self.bettor.learn_one_sided(past, payoff)
        else:
            lowest, wanted = 0 if self.backs_witness else -1, self.bettor.bet(past)
            learned = self.bettor.learn(past, payoff)
        bet = jnp.clip(wanted, lowest, 1).astype(gaps.dtype)
        bets = Bets(jnp.where(jnp.isfinite(gaps).all(), bet * payoff, jnp.nan), payoff, bet)
        return self.payoff.learn(scale, gaps[0]), learned, bets

    def scores(self, state: State, points: PyTree) -> Array:
        """The witness learned so far at each row of `points`: high where x is more common than y."""
        return jax.vmap(self.witness.score, (None, 0))(state.witness, jax.tree.map(jnp.asarray, points))

    @property
    def scorer(self) -> Witness:
        return self.witness

    @property
    def hypothesis(self) -> Null:
        return self.under or self.witness.hypothesis

    @property
    def null(self) -> Subject:
        return self.hypothesis.subject

    def one_sided(self) -> "Game":
        return self.replace(backs_witness=True) if self.witness.directed else self

    def within(self, horizon: int) -> "Game":
        return self.replace(witness=self.witness.within(horizon))
