"""Bettors: how much of the wealth to stake on the next payoff."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.betting.mixture import Mixture
from betjax.core.component import Component, PyTree
from betjax.core.numerics import safe_divide

ONS_RATE = 2 / (2 - math.log(3))


class Bettor(Component):
    """Chooses a bet in [-1, 1] from past payoffs. The game clips anything larger."""

    def init(self, dtype: jnp.dtype) -> PyTree:
        """The state before any payoff."""
        return ()

    def bet(self, state: PyTree) -> Array:
        """The share of wealth to stake next; negative to bet against the witness."""
        raise NotImplementedError

    def learn(self, state: PyTree, payoff: Array) -> PyTree:
        """The state after a payoff in [-1, 1] has been settled."""
        return state

    def bet_one_sided(self, state: PyTree) -> Array:
        """`bet` under a one-sided null, where the game raises a negative bet to 0."""
        return self.bet(state)

    def learn_one_sided(self, state: PyTree, payoff: Array) -> PyTree:
        """`learn` under a one-sided null, whose payoffs have no upper bound.

        By default they are cut off at 1. That hides the size of rare large wins, so override this if they matter.
        """
        return self.learn(state, jnp.where(payoff > 1, 1, payoff))


def _plausible_bet(bet: Array, curvature: Array) -> Array:
    """Where to take the slope of a large win: at the bet, but no nearer to 0 than a bet's standard error.

    At 0 one huge win would make every later step tiny. Here it at most doubles the curvature.
    """
    return jnp.maximum(bet, jax.lax.rsqrt(jnp.maximum(curvature, 1)))


class _NewtonState(NamedTuple):
    bet: Array
    curvature: Array


class ONS(Bettor):
    """The online Newton step, the paper's bettor. Its bets lie in [-1/2, 1/2] (Cutkosky and Orabona, 2018).

    With `z = v / (1 + bet * v)`, each payoff v moves the bet by `2 / (2 - log 3) * z / (1 + sum of z²)`.
    """

    def init(self, dtype: jnp.dtype) -> _NewtonState:
        return _NewtonState(jnp.zeros((), dtype), jnp.ones((), dtype))

    def bet(self, state: _NewtonState) -> Array:
        return state.bet

    def learn(self, state: _NewtonState, payoff: Array) -> _NewtonState:
        return self._stepped(state.bet, state.curvature, payoff / (1 + state.bet * payoff))

    def learn_one_sided(self, state: _NewtonState, payoff: Array) -> _NewtonState:
        # The small losses between rare large wins lead the bet far below 0, so such a win starts from the bet placed.
        bet = jnp.where(payoff > 1, jnp.maximum(state.bet, 0), state.bet)
        about = jnp.where(payoff > 1, _plausible_bet(bet, state.curvature), bet)
        return self._stepped(bet, state.curvature, payoff / (1 + about * payoff))

    def _stepped(self, bet: Array, curvature: Array, slope: Array) -> _NewtonState:
        curvature = curvature + slope**2
        return _NewtonState(jnp.clip(bet + ONS_RATE * slope / curvature, -0.5, 0.5), curvature)


class _Moments(NamedTuple):
    total: Array
    total_squares: Array


class AGRAPA(Bettor):
    """The second-order approximation of the growth-optimal bet: past payoffs' sum over their sum of squares.

    From Waudby-Smith and Ramdas (2024).

    Attributes:
        prior_variance: Added to the sum of squares, which damps the first bets.
        max_bet: The cap on the size of a bet, below 1.
        prior_gain: Added to the sum. Above 0, it starts by trusting the witness.
    """

    prior_variance: float | Array = 1.0
    max_bet: float | Array = 0.8
    prior_gain: float | Array = 0.0

    def validate(self) -> None:
        self.require("prior_variance", lambda variance: variance >= 0, "at least 0")
        self.require("max_bet", lambda bet: (bet > 0) & (bet < 1), "between 0 and 1")
        self.require("prior_gain", np.isfinite, "finite")

    def init(self, dtype: jnp.dtype) -> _Moments:
        return _Moments(jnp.zeros((), dtype), jnp.zeros((), dtype))

    def bet(self, state: _Moments) -> Array:
        ratio = safe_divide(self.prior_gain + state.total, self.prior_variance + state.total_squares)
        return jnp.clip(ratio, -self.max_bet, self.max_bet)

    def learn(self, state: _Moments, payoff: Array) -> _Moments:
        return _Moments(state.total + payoff, state.total_squares + payoff**2)

    def learn_one_sided(self, state: _Moments, payoff: Array) -> _Moments:
        # A parabola about 0 fits the log of a large win badly, so that one is taken about a plausible bet.
        about = jnp.where(payoff > 1, _plausible_bet(self.bet(state), self.prior_variance + state.total_squares), 0)
        slope = payoff / (1 + about * payoff)
        return _Moments(state.total + slope + about * slope**2, state.total_squares + slope**2)


class UniversalPortfolio(Bettor):
    """Cover's mixture of constant bets. It trails the best of them by at most `log(size)`.

    Attributes:
        size: The number of bets. They equal the continuous arcsine mixture for `2 * size - 1` rounds.
            Keep it odd: the middle bet is then 0, which holds cash however long nothing differs.
    """

    size: int = 31

    def validate(self) -> None:
        self.require_count("size")

    def init(self, dtype: jnp.dtype) -> Mixture:
        return Mixture.even(self.size, dtype)

    def bet(self, state: Mixture) -> Array:
        return state.mean(self._grid(state))

    def learn(self, state: Mixture, payoff: Array) -> Mixture:
        return state.grown(self._grid(state) * payoff)

    def bet_one_sided(self, state: Mixture) -> Array:
        return state.mean(self._positive_grid(state))

    def learn_one_sided(self, state: Mixture, payoff: Array) -> Mixture:
        return state.grown(self._positive_grid(state) * payoff)

    def _positive_grid(self, state: Mixture) -> np.ndarray:
        """The arcsine law on [0, 1). It starts at 0, and is finest there, as rare large wins need."""
        return (np.sin(np.arange(self.size) * np.pi / (2 * self.size)) ** 2).astype(state.log_wealths.dtype)

    def _grid(self, state: Mixture) -> np.ndarray:
        return np.cos((np.arange(self.size) + 0.5) * np.pi / self.size).astype(state.log_wealths.dtype)


class Constant(Bettor):
    """The same bet every round. Under the null it loses steadily, so a late change is found late."""

    stake: float | Array = 0.5

    def validate(self) -> None:
        self.require("stake", lambda stake: abs(stake) <= 1, "between -1 and 1")

    def bet(self, state: PyTree) -> Array:
        return jnp.asarray(self.stake)
