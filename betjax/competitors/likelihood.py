"""Tests that know the distributions: the likelihood ratio, Wald's SPRT and the two-sample oracle."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from betjax import witnesses
from betjax.betting import bettors, payoffs
from betjax.core.component import PyTree, static
from betjax.core.numerics import float_dtype
from betjax.core.protocol import BettingTest, Info
from betjax.core.rounds import Rounds
from betjax.core.wealth import Wealth
from betjax.recipes.game import Game

# Stands in for an infinite log ratio, which a point outside one support gives and a running sum cannot hold.
_CERTAIN = 1e6


class LikelihoodRatio(BettingTest):
    """The product of the likelihood ratios of the pairs."""

    log_ratio: Callable[[PyTree, PyTree], Array] = static()

    def init(self, key: Array, example: PyTree) -> Wealth:
        return Wealth.start(float_dtype(example))

    def advance(self, state: Wealth, xs: PyTree, ys: PyTree) -> tuple[Wealth, Info]:
        admitted, pairs = self.domain.screen(Rounds(xs, ys))
        log_ratios = jax.vmap(self.log_ratio)(pairs.xs, pairs.ys)
        if log_ratios.size != admitted.size:
            raise ValueError(f"log_ratio must give one number for a pair, not an array of shape {log_ratios.shape[1:]}")
        state, log_wealth, fault = state.multiply(jnp.clip(log_ratios.ravel(), -_CERTAIN, _CERTAIN), admitted)
        return state, Info(log_wealth, jnp.zeros_like(admitted), fault)

    def rounds_read(self, state: Wealth) -> Array:
        return state.clock.rounds


class SPRT(LikelihoodRatio):
    """The likelihood ratio with a lower boundary as well, at which it stops and accepts the null."""

    beta: float | Array = 0.05

    def validate(self) -> None:
        self.require("beta", lambda beta: (beta > 0) & (beta < 1), "between 0 and 1")

    def accepts(self, info: Info, alpha: ArrayLike) -> Array:
        """For each report, whether it is grounds to stop without rejecting. The boundary does not use `alpha`."""
        return info.log_wealth <= jnp.log(self.beta)


class LogRatio(witnesses.Fixed):
    """A known log density ratio, kept finite."""

    def score(self, state: PyTree, point: PyTree) -> Array:
        return jnp.clip(super().score(state, point), -_CERTAIN, _CERTAIN)


def likelihood_ratio(log_ratio: Callable[[PyTree, PyTree], Array]) -> LikelihoodRatio:
    """The likelihood-ratio martingale of one fully known null against one fully known alternative.

    It keeps its level under that null alone, not whenever the two streams agree. For that, see `oracle`.

    Args:
        log_ratio: `(x, y) -> scalar`, the log of the pair's density under the alternative over that under the null.
    """
    return LikelihoodRatio(log_ratio)


def sprt(log_ratio: Callable[[PyTree, PyTree], Array], beta: float | Array = 0.05) -> SPRT:
    """Wald's sequential probability ratio test: reject at a ratio of `1 / alpha`, accept at `beta`.

    These boundaries guarantee both error rates, which Wald's slightly narrower ones only approximate.

    Args:
        log_ratio: As for `likelihood_ratio`.
        beta: The greatest chance of accepting when the alternative is true.
    """
    return SPRT(log_ratio, beta)


def oracle(log_ratio: Callable[[PyTree], Array]) -> Game:
    """The two-sample test whose wealth grows fastest, given both densities. Valid even if they are wrong.

    Args:
        log_ratio: `point -> scalar`, the log of x's density over y's, up to a constant.
    """
    return Game(LogRatio(log_ratio), payoffs.Sigmoid(payoffs.logistic), bettors.Constant(1.0))
