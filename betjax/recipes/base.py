"""The one loop of every test with a witness: score a block of rounds, bet on the gaps, multiply the wealth."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree
from betjax.core.domain import Domain
from betjax.core.numerics import cast_like, count_rows, float_dtype
from betjax.core.protocol import BettingTest, Info, RoundTest
from betjax.core.rounds import Rounds
from betjax.core.wealth import UNLIMITED, Wealth, room_in_block
from betjax.witnesses.base import Witness


class State(NamedTuple):
    """What has been learned, and apart from it what has been won. Either can start afresh without the other."""

    witness: PyTree
    bettor: PyTree
    seen: Array
    """The rounds that the witness and the bettor have learned from."""
    wealth: Wealth


class Bets(NamedTuple):
    """How a block's rounds went, `(n,)` each."""

    gains: Array
    """Each round's factor, less 1. NaN if a score was not finite."""
    payoff: Array | None = None
    bet: Array | None = None


class WitnessTest(RoundTest, BettingTest):
    """A witness, and a way of betting on its gaps."""

    @property
    def scorer(self) -> Witness:
        """Where the gaps come from."""
        raise NotImplementedError

    def init_bettor(self, example: PyTree) -> PyTree:
        """The state of the betting before any round."""
        raise NotImplementedError

    def bet(self, state: PyTree, gaps: Array, rounds: Rounds, seen: Array) -> tuple[PyTree, Bets]:
        """Bet on `(others, n, k)` gaps of a block that follows `seen` rounds, and learn from each afterwards."""
        raise NotImplementedError

    def init(self, key: Array, example: PyTree) -> State:
        # The example is often the first x, whose value the witness must not know before that round's bet.
        example = jax.tree.map(jnp.zeros_like, example)
        learners = self.scorer.init(key, example), self.init_bettor(example)
        state = State(*learners, jnp.zeros((), jnp.int32), Wealth.start(float_dtype(example)))
        return cast_like(state, state)

    def play(self, state: State, rounds: Rounds) -> tuple[State, Info]:
        count, dtype = count_rows(rounds), state.wealth.log.total.dtype
        admitted, rounds = self.domain.screen(rounds)
        witness, gaps = self.scorer.compare(state.witness, rounds)
        chex.assert_shape(gaps, (max(rounds.size - 1, 1), count, None))
        bettor, bets = self.bet(state.bettor, gaps.astype(dtype), rounds, state.seen)
        # Holding back one part in ten million keeps the bet fair and the wealth above 0.
        log_factors = jnp.log1p(bets.gains * (1 - float(jnp.finfo(dtype).eps)))
        wealth, log_wealth, fault = state.wealth.multiply(log_factors, admitted, room=room_in_block(self, state))
        saturated = state.seen + jnp.arange(count, dtype=jnp.int32) >= (self.scorer.capacity or UNLIMITED)
        info = Info(log_wealth, saturated, fault, bets.payoff, bets.bet)
        return State(witness, bettor, state.seen + count, wealth), info

    def rounds_read(self, state: State) -> Array:
        return state.seen

    @property
    def takes_rounds(self) -> bool:
        return True

    @property
    def block_size(self) -> int:
        return self.scorer.block_size

    @property
    def domain(self) -> Domain:
        return self.scorer.domain
