"""Pooling thousands of small bets at once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt
from jax import Array

from betjax.betting.gamblers import Gamblers
from betjax.core.component import PyTree, static
from betjax.core.domain import Domain, Invariance
from betjax.core.evidence import Evidence
from betjax.core.numerics import flatten, flatten_rows, matmul, safe_divide, safe_sqrt
from betjax.core.protocol import BettingTest, Info
from betjax.experts import BLOCK_SIZE, ColumnPairs, Expert, Marginal, Offer
from betjax.experts.ranks import LARGEST_WINDOW, RankWindow
from betjax.stopping.wealth import Ledger

_DECAY = 1 - 1 / 256
_SHRINK_AFTER_BLOCKS = 1024


class PanelState(NamedTuple):
    """The ranks' window, each expert's state, and the books."""

    window: RankWindow
    experts: tuple[PyTree, ...]
    squares: Array  # a decaying sum of squares for each gap
    gamblers: Gamblers
    ledger: Ledger


class Panel(BettingTest):
    """A pool with one gambler for each gap that an expert offers, each slope and each sign.

    A gambler's payoff is `tanh(slope * gap / 2)`, and the panel's is their mean, weighted by wealth. Each holds
    some wealth in reserve and feeds it in at a rate near 1/t, so a difference that starts late has a debt of only
    about `log t` to repay. A gap that stays 0, as in a constant column, has no share until it moves.

    Attributes:
        experts: Where the gaps come from.
        slopes: The sizes of effect that are bet on, largest first. The last shrinks like `1 / sqrt(t)` in a long
            stream, so that no effect is too small.
        slope_shares: Each slope's share of the wealth.
        reserve: The share of the wealth that starts in reserve.
        window: How many recent pairs each value is ranked among.
    """

    experts: tuple[Expert, ...]
    slopes: tuple[float, ...] = static()
    slope_shares: tuple[float, ...] = static()
    reserve: float | Array = 0.03
    window: int = 128

    def validate(self) -> None:
        self.require("slopes", lambda slopes: len(slopes) and min(slopes) > 0, "positive and not empty")
        self.require(
            "slope_shares",
            lambda shares: len(shares) == len(self.slopes) and min(shares) > 0,
            "positive, one for each slope",
        )
        shares = [offer.share for offer in self._offers(2) if not isinstance(offer.share, jax.core.Tracer)]
        if not self.experts or not all(0 <= share < np.inf for share in shares):
            raise ValueError(f"a panel needs at least one expert, and shares of at least 0, not {shares}")
        self.require("reserve", lambda reserve: 0 < reserve < 1, "between 0 and 1")
        self.require_count("window")
        self.require("window", lambda window: window <= LARGEST_WINDOW, f"at most {LARGEST_WINDOW}")

    def init(self, key: Array, example: PyTree) -> PanelState:
        point = flatten(example)
        offers = self._offers(point.size)
        return PanelState(
            window=RankWindow.empty(self.window, point.size, point.dtype),
            experts=tuple(expert.init(point.size, point.dtype) for expert in self.experts),
            squares=jnp.zeros(sum(offer.gaps for offer in offers), point.dtype),
            gamblers=Gamblers.fund(self._opening(offers, point.dtype), jnp.asarray(self.reserve, point.dtype)),
            ledger=Ledger.open(point.dtype),
        )

    def advance(self, state: PanelState, xs: PyTree, ys: PyTree) -> tuple[PanelState, Info]:
        seen, dtype = state.ledger.pairs, state.squares.dtype
        pairs = jnp.stack([flatten_rows(xs), flatten_rows(ys)]).astype(dtype)
        offers = self._offers(pairs.shape[-1])
        window, block = state.window.update(pairs)
        played = [expert.gaps(own, block, seen) for expert, own in zip(self.experts, state.experts, strict=True)]
        gaps = jnp.concatenate([gaps for _, families in played for gaps in families], axis=1).astype(dtype)
        gaps *= block.sign[:, None]
        squares, mean_squares = _mean_squares(state.squares, gaps, seen)
        rescaled = _each_gap(offers, [offer.rescaled for offer in offers])
        gaps = jnp.where(rescaled, safe_divide(gaps, safe_sqrt(mean_squares / 2)), gaps)
        shares = _share_out(offers, mean_squares)

        blocks = (seen // BLOCK_SIZE).astype(dtype)
        slopes = jnp.array(self.slopes, dtype).at[-1].divide(jnp.sqrt(1 + blocks / _SHRINK_AFTER_BLOCKS))
        gamblers, wealths, gains = state.gamblers.play(gaps, slopes)
        weights = shares * jnp.exp(gamblers.log_scale - jax.lax.stop_gradient(gamblers.log_scale.max()))
        ledger, info = jax.lax.scan(
            _settle, state.ledger, safe_divide(jnp.sum(weights * gains, 1), jnp.sum(weights * wealths, 1))
        )

        # This part leaves a reserve that falls like 1 / log t.
        part = jnp.where(ledger.pairs % BLOCK_SIZE == 0, 1 / ((blocks + 8) * (1 + jnp.log1p(blocks / 8))), 0)
        gamblers = gamblers.refill(self._opening(offers, dtype), part)
        return PanelState(window, tuple(own for own, _ in played), squares, gamblers, ledger), info

    def evidence(self, state: PanelState) -> Evidence | None:
        width = state.window.values.shape[-1]
        log_wealth = state.gamblers.log_wealth
        total = sum(expert.share for expert in self.experts if isinstance(expert, Marginal))
        kinds: dict[str, Array] = {}
        pairs, dependence, start = np.zeros((0, 2), int), log_wealth[:0], 0
        for expert in self.experts:
            if isinstance(expert, Marginal):
                own = log_wealth[start : start + width] + jnp.log(expert.share / total).astype(log_wealth.dtype)
                kinds[expert.kind] = jnp.logaddexp(kinds.get(expert.kind, -jnp.inf), own)
            elif isinstance(expert, ColumnPairs):
                pairs = expert.pairs(width)
                dependence = log_wealth[start : start + len(pairs)]
            start += sum(offer.gaps for offer in expert.offers(width))
        if not kinds:
            return None
        return Evidence(jax.nn.logsumexp(jnp.stack(list(kinds.values())), 0), kinds, jnp.asarray(pairs), dependence)

    def _offers(self, width: int) -> list[Offer]:
        return [offer for expert in self.experts for offer in expert.offers(width)]

    def _opening(self, offers: list[Offer], dtype: jnp.dtype) -> Array:
        """How each gap's wealth is split over signs and slopes."""
        along = _each_gap(offers, [1 if offer.directed else 0.5 for offer in offers])
        slope_shares = np.divide(self.slope_shares, sum(self.slope_shares))
        return jnp.asarray(np.stack([along, 1 - along]), dtype)[:, None] * jnp.asarray(slope_shares, dtype)[:, None]

    @property
    def block_size(self) -> int:
        return BLOCK_SIZE

    @property
    def domain(self) -> Domain:
        return Domain(Invariance.UNITS, takes_missing=True)


def _settle(ledger: Ledger, gain: Array) -> tuple[Ledger, Info]:
    ledger = ledger.settle(gain, jnp.array(True))
    return ledger, Info(ledger.log_wealth.total, jnp.array(False), ledger.fault)


def _mean_squares(squares: Array, gaps: Array, seen: Array) -> tuple[Array, Array]:
    """Each gap's recent mean square at each pair, that pair included, and the decaying sums to carry on."""
    rows = np.arange(len(gaps), dtype=np.int32)
    decays = np.tril(_DECAY ** (rows[:, None] + 1 - np.arange(len(gaps) + 1)), 1).astype(gaps.dtype)
    sums = matmul(decays, jnp.concatenate([squares[None], gaps**2]))
    counts = (1 - _DECAY ** (seen + 1 + rows).astype(gaps.dtype)) / (1 - _DECAY)
    return sums[-1], sums / counts[:, None]


def _share_out(offers: list[Offer], mean_squares: Array) -> Array:
    """For each pair, split each offer's share among its gaps by how much they move, whichever way."""
    dtype = mean_squares.dtype
    busy = _each_gap(offers, [offer.busy for offer in offers]).astype(dtype)
    claims = jnp.where(busy > 0, (mean_squares / np.where(busy > 0, busy, 1)) ** 2, mean_squares > 0)
    member = _each_gap(offers, np.eye(len(offers))).astype(dtype)
    per_claim = jnp.array([offer.share for offer in offers], dtype) / jnp.maximum(matmul(claims, member), 1)
    return claims * matmul(per_claim, member.T)


def _each_gap(offers: list[Offer], values: npt.ArrayLike) -> np.ndarray:
    return np.repeat(values, [offer.gaps for offer in offers], axis=0)
