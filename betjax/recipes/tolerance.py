"""Testing whether more than a given share of rows must have changed."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.betting.mixture import Mixture
from betjax.core.component import PyTree
from betjax.core.domain import Domain
from betjax.core.evidence import Evidence
from betjax.core.numerics import count_columns, float_dtype
from betjax.core.protocol import BettingTest, Info, RoundTest, Strands
from betjax.core.rounds import Rounds
from betjax.core.wealth import Wealth, room_in_block

_BLOCK_SIZE, _WINDOW = 32, 64
_RANKS = np.array([2, 6, 14, 26, 42, 64, 85, 101, 113, 121, 125])  # of the window's 128 values
_BETS = np.array([0.015, 0.05, 0.15, 0.5])


class _ToleranceState(NamedTuple):
    inner: PyTree
    level: Array  # the inner test's log-wealth
    window: Array  # (2, window, d): the latest leading pairs
    thresholds: Array  # (ranks, d)
    seen: Array
    mixture: Mixture
    wealth: Wealth


class Tolerant(RoundTest, BettingTest):
    """Rejects only if the total variation distance exceeds `tolerance`, by mixing constant bets on two payoffs.

    For any h in [0, 1], `h(x) - h(y)` averages at most that distance; here h is whether a column lies below a
    quantile of earlier rounds. And whether `test` wins or loses a pair averages at most `1 - (1 - distance)²`,
    since the pair can otherwise be swapped. That sees whatever `test` does.
    """

    test: BettingTest
    tolerance: float | Array

    def validate(self) -> None:
        self.require("tolerance", lambda share: 0 < share < 1, "a share of the rows, between 0 and 1")
        if not self.test.swaps_rows:
            raise ValueError("a tolerance needs a test of whole distributions by swapping rows, such as the default")

    def init(self, key: Array, example: PyTree) -> _ToleranceState:
        dtype, width = float_dtype(example), count_columns(example)
        window, thresholds = (jnp.full((*axes, width), jnp.nan, dtype) for axes in ((2, _WINDOW), (len(_RANKS),)))
        mixture = Mixture.even(len(_BETS) * (1 + 2 * thresholds.size), dtype)
        start = self.test.init(key, example), jnp.zeros((), dtype), window, thresholds, jnp.zeros((), jnp.int32)
        return _ToleranceState(*start, mixture, Wealth.start(dtype))

    def strands(self, state: _ToleranceState, rounds: Rounds, level: Array) -> tuple[_ToleranceState, Strands]:
        inner, info = self.test.play(state.inner, rounds)
        rows = rounds.flat().astype(state.window.dtype)
        others = rounds.present[1:].sum(axis=0).astype(rows.dtype)[:, None]
        # Missing values count as the highest. Until a column has thresholds, its bettors sit out.
        below = (rows[:, :, None] <= state.thresholds).reshape(*rows.shape[:2], -1).astype(rows.dtype)
        gaps, ready = rounds.gaps(below).sum(axis=0) / others, ~jnp.isnan(state.thresholds).ravel()
        wins = jnp.sign(jnp.diff(info.log_wealth, prepend=state.level))[:, None]
        payoffs = [
            (others == 1) * (wins - 1 + (1 - self.tolerance) ** 2),
            *(ready * (gap - self.tolerance) for gap in (gaps, -gaps)),
        ]
        gains = jnp.concatenate(payoffs, axis=1)[..., None] * _BETS.astype(rows.dtype) / (1 + self.tolerance)

        window = jax.lax.dynamic_update_slice_in_dim(state.window, rows[:2], state.seen % _WINDOW, axis=1)
        seen = state.seen + len(gains)
        quantiles = jnp.sort(window.reshape(2 * _WINDOW, -1), axis=0)[_RANKS]
        thresholds = jnp.where((seen % _BLOCK_SIZE == 0) & (seen >= _WINDOW), quantiles, state.thresholds)
        state = state._replace(inner=inner, level=info.log_wealth[-1], window=window, thresholds=thresholds, seen=seen)
        shares = np.repeat([0.3, 0.7 / (2 * ready.size)], [len(_BETS), 2 * ready.size * len(_BETS)]) / len(_BETS)
        return state, Strands(gains.reshape(len(gains), -1), jnp.asarray(shares, rows.dtype), info)

    def play(self, state: _ToleranceState, rounds: Rounds) -> tuple[_ToleranceState, Info]:
        room = room_in_block(self, state)
        state, (gains, shares, inner) = self.strands(state, rounds, state.level)
        mixture, gain = jax.lax.scan(
            lambda own, gains: (own.grown(gains), own.mean(gains, shares)), state.mixture, gains
        )
        wealth, log_wealth, fault = state.wealth.multiply(jnp.log1p(gain), inner.fault == 0, room=room)
        fault = jnp.where(inner.fault == 0, fault, inner.fault)
        return state._replace(mixture=mixture, wealth=wealth), Info(log_wealth, inner.saturated, fault)

    def rounds_read(self, state: _ToleranceState) -> Array:
        return state.seen

    def evidence(self, state: _ToleranceState) -> Evidence | None:
        return self.test.evidence(state.inner)

    @property
    def takes_rounds(self) -> bool:
        return True

    @property
    def swaps_rows(self) -> bool:
        return False

    @property
    def goes_stale(self) -> bool:
        return self.test.goes_stale

    @property
    def block_size(self) -> int:
        return math.gcd(_BLOCK_SIZE, self.test.block_size)

    @property
    def domain(self) -> Domain:
        return self.test.domain

    def one_sided(self) -> "Tolerant":
        return self.replace(test=self.test.one_sided())

    def within(self, horizon: int) -> "Tolerant":
        return self.replace(test=self.test.within(horizon))
