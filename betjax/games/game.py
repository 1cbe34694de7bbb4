"""The betting game: score the pair, squash the gap to a payoff, bet, then learn."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.betting.bettors import ONS, Bettor
from betjax.betting.payoffs import Linear, Payoff, Sigmoid
from betjax.core.component import PyTree
from betjax.core.domain import Domain
from betjax.core.numerics import cast_like, float_dtype
from betjax.core.protocol import BettingTest, Info
from betjax.stopping.wealth import Ledger
from betjax.witnesses.base import Null, Witness


class GameState(NamedTuple):
    """Each part's own state, and the account."""

    witness: PyTree
    payoff: PyTree
    bettor: PyTree
    ledger: Ledger


class Game(BettingTest):
    """A test made of a witness, a payoff and a bettor. Each pair multiplies the wealth by `1 + bet * payoff`.

    Swapping a pair negates its payoff and cannot change its bet, so under the null the game is fair.
    """

    witness: Witness
    payoff: Payoff = Sigmoid()
    bettor: Bettor = ONS()

    def validate(self) -> None:
        for part, kind in ((self.witness, Witness), (self.payoff, Payoff), (self.bettor, Bettor)):
            if not isinstance(part, kind):
                raise TypeError(f"Game takes a witness, a payoff and a bettor; {part!r} is not a {kind.__name__}")
        linear = type(self.payoff) is Linear
        if linear and not self.witness.bounded:
            raise ValueError(
                f"a linear payoff needs a bounded witness, and this {type(self.witness).__name__} is not: "
                "use a sigmoid payoff"
            )
        if not linear and self.null == "means":
            raise ValueError(
                f"the equal-means null needs the linear payoff: {type(self.payoff).__name__} would raise "
                "false alarms on samples with equal means and different shapes"
            )

    def init(self, key: Array, example: PyTree) -> GameState:
        dtype = float_dtype(example)
        # The example is often the first x, whose value the witness must not know before that pair's bet.
        witness = self.witness.init(key, jax.tree.map(jnp.zeros_like, example))
        state = GameState(witness, self.payoff.init(dtype), self.bettor.init(dtype), Ledger.open(dtype))
        return cast_like(state, state)

    def advance(self, state: GameState, xs: PyTree, ys: PyTree) -> tuple[GameState, Info]:
        admitted, pairs = self.domain.screen(xs, ys)
        witness, gaps = self.witness.gaps(state.witness, *pairs)
        state, info = jax.lax.scan(self._play, state._replace(witness=None), (gaps, admitted))
        return state._replace(witness=witness), info

    def _play(self, state: GameState, round: tuple[Array, Array]) -> tuple[GameState, Info]:
        gap, admitted = round
        odd_part = (self.payoff.squash(state.payoff, gap) - self.payoff.squash(state.payoff, -gap)) / 2
        payoff = jnp.clip(odd_part, -1, 1)
        bet = jnp.clip(self.bettor.bet(state.bettor), -1, 1)
        ledger = state.ledger.settle(jnp.where(jnp.isfinite(gap), bet * payoff, jnp.nan), admitted)
        learned = GameState(None, self.payoff.learn(state.payoff, gap), self.bettor.learn(state.bettor, payoff), ledger)
        saturated = ledger.pairs > (self.witness.capacity or jnp.iinfo(jnp.int32).max)
        return cast_like(learned, state), Info(ledger.log_wealth.total, saturated, ledger.fault, payoff, bet)

    def scores(self, state: GameState, points: PyTree) -> Array:
        """The witness learned so far at each row of `points`: high where x is more common than y."""
        return jax.vmap(self.witness.score, (None, 0))(state.witness, jax.tree.map(jnp.asarray, points))

    @property
    def null(self) -> Null:
        return self.witness.null

    @property
    def block_size(self) -> int:
        return self.witness.block_size

    @property
    def domain(self) -> Domain:
        return self.witness.domain

    def within(self, horizon: int) -> "Game":
        return self.replace(witness=self.witness.within(horizon))
