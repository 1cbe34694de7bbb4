"""Pooling thousands of small bets at once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.drivers.evidence import Evidence
from betjax.drivers.ledger import Ledger
from betjax.drivers.protocol import BettingTest, Info
from betjax.foundations.component import PyTree, static
from betjax.foundations.domain import Domain, Invariance
from betjax.foundations.numerics import flatten, flatten_rows, safe_divide
from betjax.foundations.ranks import RankWindow
from betjax.parts.experts.base import BLOCK_SIZE, Expert
from betjax.parts.experts.columns import ColumnPairs, EachColumn, Missingness

# A block of losses at this stake still leaves a wealth that float32 can hold.
_STAKE = 0.92


class PanelState(NamedTuple):
    """The ranks' window, each expert's state, and every gambler's wealth."""

    window: RankWindow
    experts: tuple[PyTree, ...]
    log_stakes: Array  # (2, slopes, gaps): each gambler's wealth in play, from a start of 1 with its reserve
    awake: Array  # (gaps,): whether the gap was ever non-zero
    ledger: Ledger


class Panel(BettingTest):
    """A pool with one gambler for each gap that an expert offers, each slope and each sign.

    A gambler's payoff is `tanh(slope * gap / 2)`. Each holds part of its wealth in reserve and feeds it in at a
    rate near 1/t, so a difference that starts late has a debt of only about `log t` to repay. Gaps that have
    always been 0, such as those of a constant column, are given no share until they move.

    Attributes:
        experts: Where the gaps come from.
        shares: Each expert's share of the wealth, split evenly over its gaps.
        slopes: The sizes of effect that are bet on.
        slope_shares: Each slope's share of the wealth.
        reserve: The share of the wealth that starts in reserve.
        window: How many recent pairs each value is ranked among.
    """

    experts: tuple[Expert, ...]
    shares: tuple[float, ...] = static()
    slopes: tuple[float, ...] = static()
    slope_shares: tuple[float, ...] = static()
    reserve: float | Array = 0.05
    window: int = 128

    def validate(self) -> None:
        if len(self.shares) != len(self.experts) or len(self.slope_shares) != len(self.slopes):
            raise ValueError("a panel needs one share for each expert, and one for each slope")
        for name in ("shares", "slopes", "slope_shares"):
            self.require(name, lambda values: len(values) and min(values) > 0, "positive and not empty")
        self.require("reserve", lambda reserve: 0 < reserve < 1, "between 0 and 1")
        self.require_count("window")

    def init(self, key: Array, example: PyTree) -> PanelState:
        point = flatten(example)
        gaps = sum(expert.count(point.size) for expert in self.experts)
        return PanelState(
            window=RankWindow.empty(self.window, point.size, point.dtype),
            experts=tuple(expert.init(point.size, point.dtype) for expert in self.experts),
            log_stakes=jnp.full((2, len(self.slopes), gaps), jnp.log1p(-self.reserve), point.dtype),
            awake=jnp.zeros(gaps, bool),
            ledger=Ledger.open(point.dtype),
        )

    def advance(self, state: PanelState, xs: PyTree, ys: PyTree) -> tuple[PanelState, Info]:
        seen, dtype = state.ledger.pairs, state.log_stakes.dtype
        window, block = state.window.update(jnp.stack([flatten_rows(xs), flatten_rows(ys)]).astype(dtype))
        experts, gaps = zip(
            *(expert.gaps(own, block, seen) for expert, own in zip(self.experts, state.experts, strict=True)),
            strict=True,
        )
        log_stakes, awake, gains = self._bet(state, jnp.concatenate(gaps, axis=1).astype(dtype))

        def settle(ledger: Ledger, gain: Array) -> tuple[Ledger, Info]:
            ledger = ledger.settle(gain, jnp.array(True))
            return ledger, Info(ledger.log_wealth.total, jnp.array(False), ledger.fault)

        ledger, info = jax.lax.scan(settle, state.ledger, gains)
        released = self._held(seen, dtype) - self._held(ledger.pairs, dtype)
        log_stakes = jnp.where(
            released > 0, jnp.logaddexp(log_stakes, jnp.log(jnp.where(released > 0, released, 1))), log_stakes
        )
        return PanelState(window, experts, log_stakes, awake, ledger), info

    def _bet(self, state: PanelState, gaps: Array) -> tuple[Array, Array, Array]:
        """Play a block. Each pair's gain is the mean of the gamblers' payoffs, weighted by their wealth."""
        dtype = gaps.dtype
        gap_shares, slope_shares = self._gap_shares(state).astype(dtype), self._slope_shares().astype(dtype)
        peak = jax.lax.stop_gradient(jnp.maximum(state.log_stakes.max(), 0))
        stakes = jnp.exp(state.log_stakes - peak) * slope_shares[:, None]
        held = self._held(state.ledger.pairs, dtype) * jnp.exp(-peak)
        half_slopes = np.asarray(self.slopes, dtype)[:, None] / 2

        def one_pair(carry: tuple[Array, Array, Array], gap: Array) -> tuple[tuple[Array, Array, Array], Array]:
            along, against, awake = carry
            awake |= gap != 0
            payoffs = _STAKE * jnp.tanh(half_slopes * gap)
            won = jnp.sum((stakes[0] * along - stakes[1] * against) * payoffs * gap_shares)
            wealth = jnp.sum(
                (stakes[0] * along + stakes[1] * against + 2 * slope_shares[:, None] * held) * (gap_shares * awake)
            )
            return (along * (1 + payoffs), against * (1 - payoffs), awake), safe_divide(won, wealth)

        ones = jnp.ones_like(stakes[0])
        (along, against, awake), gains = jax.lax.scan(one_pair, (ones, ones, state.awake), gaps)
        return state.log_stakes + jnp.log(jnp.stack([along, against])), awake, gains

    def _held(self, pairs: Array, dtype: jnp.dtype) -> Array:
        """Each gambler's reserve after this many pairs. It is drawn on between blocks."""
        return (self.reserve / (1 + jnp.log1p((pairs // BLOCK_SIZE).astype(dtype) / 8))).astype(dtype)

    def _slope_shares(self) -> np.ndarray:
        return np.divide(self.slope_shares, 2 * sum(self.slope_shares))

    def _counts(self, state: PanelState) -> list[int]:
        return [expert.count(state.window.values.shape[-1]) for expert in self.experts]

    def _gap_shares(self, state: PanelState) -> np.ndarray:
        counts = self._counts(state)
        return np.repeat(self.shares / np.maximum(counts, 1), counts)

    def evidence(self, state: PanelState) -> Evidence | None:
        dtype, width = state.log_stakes.dtype, state.window.values.shape[-1]
        in_play = jax.nn.logsumexp(state.log_stakes + np.log(self._slope_shares()).astype(dtype)[:, None], (0, 1))
        log_wealths = jnp.where(state.awake, jnp.logaddexp(in_play, jnp.log(self._held(state.ledger.pairs, dtype))), 0)
        found = list(
            zip(self.experts, self.shares, jnp.split(log_wealths, np.cumsum(self._counts(state))[:-1]), strict=True)
        )
        marginal = [
            (expert.kind, share, logs) for expert, share, logs in found if isinstance(expert, EachColumn | Missingness)
        ]
        if not marginal:
            return None
        total = sum(share for _, share, _ in marginal)
        kinds: dict[str, Array] = {}
        for kind, share, logs in marginal:
            kinds[kind] = jnp.logaddexp(kinds.get(kind, -jnp.inf), logs + float(np.log(share / total)))
        joint = ((expert.pairs(width), logs) for expert, _, logs in found if isinstance(expert, ColumnPairs))
        pairs, dependence = next(joint, (np.zeros((0, 2), int), log_wealths[:0]))
        return Evidence(jax.nn.logsumexp(jnp.stack(list(kinds.values())), 0), kinds, jnp.asarray(pairs), dependence)

    @property
    def block_size(self) -> int:
        return BLOCK_SIZE

    @property
    def domain(self) -> Domain:
        return Domain(Invariance.UNITS, takes_missing=True)
