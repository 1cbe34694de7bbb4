"""Mixing thousands of small bets at once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt
from jax import Array

from betjax.betting.gamblers import Gamblers, round_gains
from betjax.betting.mixture import Mixture
from betjax.core.component import PyTree
from betjax.core.evidence import Evidence
from betjax.core.numerics import cast_like, float_dtype, matmul, safe_divide, safe_sqrt
from betjax.core.protocol import Info, Strands
from betjax.core.rounds import Rounds
from betjax.core.wealth import UNLIMITED, room_in_block
from betjax.experts import BLOCK_SIZE, Ensemble
from betjax.recipes.base import Bets, State, WitnessTest
from betjax.witnesses.base import Offer, Witness

_DECAY = 1 - 1 / 256
_SHRINK_AFTER = 1024  # blocks


class _Books(NamedTuple):
    squares: Array  # (k,): a decaying sum of squares for each gap
    gamblers: Gamblers


class _Terms(NamedTuple):
    """What a block's bets are made of."""

    gaps: Array  # (others, n, k), rescaled where their offer asks
    slopes: Array
    shares: Array  # (n, k)
    opening: Array  # (2, slopes, k)


class Panel(WitnessTest):
    """A mixture with one gambler for each score that a witness offers, each slope and each sign.

    A gambler takes `slope * gap` for the log-odds, which on a pair pays `tanh(slope * gap / 2)`. Each holds some
    wealth in reserve and feeds it in at a rate near 1/t, so a difference that starts late has a debt of only
    about `log t` to repay. A gap that stays 0, as in a constant column, has no share until it moves.

    Attributes:
        experts: Any witnesses, built in or your own.
        slopes: The sizes of effect that are bet on, largest first. The last shrinks like `1 / sqrt(t)` in a long
            stream, so that no effect is too small.
        slope_shares: Each slope's share of the wealth.
        reserve: The share of the wealth that starts in reserve.
        window: How many recent rounds each value is ranked among.
    """

    experts: tuple[Witness, ...]
    slopes: tuple[float | Array, ...]
    slope_shares: tuple[float | Array, ...]
    reserve: float | Array = 0.03
    window: int = 128

    def validate(self) -> None:
        self.require("slopes", lambda slopes: len(slopes) and min(slopes) > 0, "positive and not empty")
        self.require(
            "slope_shares",
            lambda shares: len(shares) == len(self.slopes) and min(shares) > 0,
            "positive, one for each slope",
        )
        self.require("reserve", lambda reserve: 0 < reserve < 1, "between 0 and 1")
        self.scorer.validate()

    @property
    def scorer(self) -> Ensemble:
        return Ensemble(self.experts, self.window)

    def init_bettor(self, example: PyTree) -> _Books:
        dtype = float_dtype(example)
        opening = self._opening(self.scorer.offers(example), dtype)
        return _Books(jnp.zeros(opening.shape[-1], dtype), Gamblers.fund(opening, jnp.asarray(self.reserve, dtype)))

    def bet(self, state: _Books, gaps: Array, rounds: Rounds, seen: Array) -> tuple[_Books, Bets]:
        squares, terms = self._terms(state.squares, gaps, rounds, seen)
        gamblers, wealths, gains = state.gamblers.play(terms.gaps, rounds, terms.slopes)
        gain, wealth = (Mixture(gamblers.log_scale).totals(terms.shares * amounts) for amounts in (gains, wealths))

        # This part leaves a reserve that falls like 1 / log t.
        blocks = (seen // BLOCK_SIZE).astype(gaps.dtype)
        part = jnp.where((seen + len(gains)) % BLOCK_SIZE == 0, 1 / ((blocks + 8) * (1 + jnp.log1p(blocks / 8))), 0)
        return _Books(squares, gamblers.refill(terms.opening, part)), Bets(safe_divide(gain, wealth))

    def strands(self, state: State, rounds: Rounds, level: Array) -> tuple[State, Strands]:
        admitted, rounds = self.domain.screen(rounds)
        witness, gaps = self.scorer.compare(state.witness, rounds)
        squares, terms = self._terms(state.bettor.squares, gaps.astype(state.bettor.squares.dtype), rounds, state.seen)
        count, shares = len(admitted), terms.shares[:, None, None] * terms.opening
        gains = jax.vmap(round_gains, (1, 1, None))(terms.gaps, rounds.present[1:], terms.slopes).reshape(count, -1)
        shares = safe_divide(shares.reshape(count, -1), terms.shares.sum(axis=1, keepdims=True))
        # The panel's own wealth stands still, but keeps the clock and notes a gap that is NaN.
        zeros = 0 * jnp.tanh(terms.gaps).sum(axis=(0, 2))
        wealth, log_wealth, fault = state.wealth.multiply(zeros, admitted, room=room_in_block(self, state))
        saturated = state.seen + jnp.arange(count, dtype=jnp.int32) >= (self.scorer.capacity or UNLIMITED)
        after = State(witness, state.bettor._replace(squares=squares), state.seen + count, wealth)
        return cast_like(after, state), Strands(gains, shares, Info(log_wealth, saturated, fault))

    def evidence(self, state: State) -> Evidence | None:
        offers = self.scorer.offers(state.witness.example)
        by_offer = jnp.split(
            state.bettor.gamblers.log_wealth, np.cumsum([offer.gaps for offer in offers[:-1]], dtype=int)
        )
        total = sum(offer.share for offer in offers if offer.kind)
        kinds: dict[str, Array] = {}
        pairs, dependence = np.zeros((0, 2), int), by_offer[0][:0]
        for offer, log_wealth in zip(offers, by_offer, strict=True):
            if offer.kind:
                own = log_wealth + jnp.log(offer.share / total).astype(log_wealth.dtype)
                kinds[offer.kind] = jnp.logaddexp(kinds.get(offer.kind, -jnp.inf), own)
            elif offer.pairs is not None:
                pairs, dependence = offer.pairs, log_wealth
        if not kinds:
            return None
        return Evidence(jax.nn.logsumexp(jnp.stack(list(kinds.values())), 0), kinds, jnp.asarray(pairs), dependence)

    @property
    def goes_stale(self) -> bool:
        return False  # its strands are constant bets

    def within(self, horizon: int) -> "Panel":
        return self.replace(experts=self.scorer.within(horizon).members)

    def _terms(self, squares: Array, gaps: Array, rounds: Rounds, seen: Array) -> tuple[Array, _Terms]:
        """The sums of squares to carry on, and the terms of a block that follows `seen` rounds."""
        dtype, offers = gaps.dtype, self.scorer.offers(rounds.example)
        squares, mean_squares = _mean_squares(squares, rounds.mean_square(gaps), seen)
        rescaled = _each_gap(offers, [offer.rescaled for offer in offers])
        gaps = safe_divide(gaps, safe_sqrt(jnp.where(rescaled, mean_squares / 2, 1)))
        shrinking = np.arange(len(self.slopes)) == len(self.slopes) - 1
        slopes = jnp.array(self.slopes, dtype) / jnp.sqrt(
            1 + shrinking * (seen // BLOCK_SIZE).astype(dtype) / _SHRINK_AFTER
        )
        return squares, _Terms(gaps, slopes, _share_out(offers, mean_squares), self._opening(offers, dtype))

    def _opening(self, offers: tuple[Offer, ...], dtype: jnp.dtype) -> Array:
        """`(2, slopes, k)`: how each gap's wealth is split over signs and slopes."""
        along = _each_gap(offers, [1 if offer.directed else 0.5 for offer in offers])
        slope_shares = jnp.array(self.slope_shares, dtype)
        return jnp.asarray(np.stack([along, 1 - along]), dtype)[:, None] * (slope_shares / slope_shares.sum())[:, None]


def _mean_squares(past: Array, squares: Array, seen: Array) -> tuple[Array, Array]:
    """The decaying sums to carry on, and each gap's recent mean square at each round, that round included."""
    rows = np.arange(len(squares), dtype=np.int32)
    decays = np.tril(_DECAY ** (rows[:, None] + 1 - np.arange(len(squares) + 1)), 1).astype(squares.dtype)
    sums = matmul(decays, jnp.concatenate([past[None], squares]))
    counts = (1 - _DECAY ** (seen + 1 + rows).astype(squares.dtype)) / (1 - _DECAY)
    return sums[-1], sums / counts[:, None]


def _share_out(offers: tuple[Offer, ...], mean_squares: Array) -> Array:
    """For each round, split each offer's share among its gaps by how much they move, whichever way."""
    dtype = mean_squares.dtype
    member = _each_gap(offers, np.eye(len(offers))).astype(dtype)
    busy = matmul(member, jnp.array([offer.busy for offer in offers], dtype))
    claims = jnp.where(busy > 0, (mean_squares * safe_divide(1, busy)) ** 2, mean_squares > 0)
    per_claim = jnp.array([offer.share for offer in offers], dtype) / jnp.maximum(matmul(claims, member), 1)
    return claims * matmul(per_claim, member.T)


def _each_gap(offers: tuple[Offer, ...], values: npt.ArrayLike) -> np.ndarray:
    return np.repeat(values, [offer.gaps for offer in offers], axis=0)
