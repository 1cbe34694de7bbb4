"""Detecting a change: feed wealth in at every round, so that some is always fresh when the change comes."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from betjax.core.component import PyTree
from betjax.core.domain import Domain
from betjax.core.nulls import Subject
from betjax.core.numerics import float_dtype, take_rows
from betjax.core.protocol import BettingTest, Info, RoundTest, Strands
from betjax.core.restarts import Restarts
from betjax.core.rounds import Rounds


class _Holdings(NamedTuple):
    stakes: Array  # (strands,): the wealth on each, summing to 1
    ages: Array  # (strands,): the same, with each part weighted by the rounds since it was fed in
    log_wealth: Array


class DetectionState(NamedTuple):
    """The test's own state and log-wealth, and the wealth that was fed to its bets."""

    inner: PyTree
    level: Array
    seen: Array
    holdings: _Holdings


class ShiryaevRoberts(RoundTest):
    """Each of a test's bets keeps `R_t = (R_{t-1} + share / every) * factor_t`, and it alarms when they sum to 1.

    The sum, less what has been fed in, is a martingale while nothing differs. So the mean time to a false alarm is at
    least `every`, and the chance of one at most `fed_rounds / every` (Shin, Ramdas and Rinaldo, 2024).

    Attributes:
        test: Any betting test.
        every: The least mean number of rounds to a false alarm. It takes the place of `alpha`.
        fed_rounds: After so many rounds nothing more is fed in, and the wealth plays on. By default it is fed for ever,
            and a test that `goes_stale` is played in several copies that restart. With a limit, the caller is
            taken to start new detectors instead.
    """

    test: BettingTest
    every: float | Array
    fed_rounds: float | Array | None = None

    def validate(self) -> None:
        if not isinstance(self.test, BettingTest):
            raise TypeError(f"a detector needs a betting test, such as betjax.auto(), not {self.test!r}")
        self.require("every", lambda every: 1 <= every < math.inf, "finite and at least 1")

    def init(self, key: Array, example: PyTree) -> DetectionState:
        inner, zero = (self._restarts or self.test).init(key, example), jnp.zeros((), float_dtype(example))
        seen, block = jnp.zeros((), jnp.int32), take_rows(Rounds(*[example] * self.streams), None)
        _, strands = jax.eval_shape(lambda *given: self._strands(*given), inner, block, zero, seen)
        nothing = jnp.zeros(strands.gains.shape[1:], zero.dtype)
        return DetectionState(inner, zero, seen, _Holdings(nothing, nothing, zero - jnp.log(self.every)))

    def play(self, state: DetectionState, rounds: Rounds) -> tuple[DetectionState, Info]:
        inner, (gains, shares, info) = self._strands(state.inner, rounds, state.level, state.seen)
        fed = state.seen + jnp.arange(len(gains)) < (math.inf if self.fed_rounds is None else self.fed_rounds)
        log_feeds = jnp.where(fed, -jnp.log(self.every), -jnp.inf).astype(gains.dtype)
        gains = jnp.where(info.fault[:, None] == 0, gains, 0)
        holdings, path = jax.lax.scan(
            _settle, state.holdings, (gains, jnp.broadcast_to(shares, gains.shape), log_feeds)
        )
        state = DetectionState(inner, info.log_wealth[-1], state.seen + len(gains), holdings)
        return state, Info(path, info.saturated, info.fault)

    def _strands(self, inner: PyTree, rounds: Rounds, level: Array, seen: Array) -> tuple[PyTree, Strands]:
        restarts = self._restarts
        return restarts.strands(inner, rounds, seen) if restarts else self.test.strands(inner, rounds, level)

    @property
    def _restarts(self) -> Restarts | None:
        return Restarts(self.test) if self.fed_rounds is None and self.test.goes_stale else None

    def rounds_read(self, state: DetectionState) -> Array:
        return state.seen

    def rejects(self, info: Info, alpha: ArrayLike) -> Array:
        return info.log_wealth >= 0

    def paths(self, info: Info, alpha: ArrayLike) -> dict[str, Array]:
        return {"log_wealth": info.log_wealth}

    @staticmethod
    def onset(state: DetectionState) -> Array:
        """The first round after the change, counted from 1: when the wealth now held was fed in, on average."""
        return state.seen + 1 - state.holdings.ages.sum()

    @property
    def streams(self) -> int:
        return self.test.streams

    @property
    def null(self) -> Subject:
        """That of its test."""
        return self.test.null

    @property
    def takes_rounds(self) -> bool:
        return self.test.takes_rounds

    @property
    def block_size(self) -> int:
        return (self._restarts or self.test).block_size

    @property
    def domain(self) -> Domain:
        return self.test.domain

    def within(self, horizon: int) -> "ShiryaevRoberts":
        return self.replace(test=self.test.within(horizon))


def _settle(holdings: _Holdings, round: tuple[Array, Array, Array]) -> tuple[_Holdings, Array]:
    gains, shares, log_feed = round
    log_unit = jnp.maximum(holdings.log_wealth, log_feed)
    kept = jnp.exp(holdings.log_wealth - log_unit)
    staked = kept * holdings.stakes + jnp.exp(log_feed - log_unit) * shares
    stakes, ages = staked * (1 + gains), (kept * holdings.ages + staked) * (1 + gains)
    total = jnp.maximum(stakes.sum(), jnp.finfo(stakes.dtype).tiny)
    log_wealth = log_unit + jnp.log(total)
    return _Holdings(stakes / total, ages / total, log_wealth), log_wealth
