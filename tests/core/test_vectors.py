"""Values worked out independently, in float64, from the definitions."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import betjax as bj
from betjax import bettors, payoffs, witnesses
from betjax.witnesses.bandwidth import median_distance

pytestmark = pytest.mark.usefixtures("x64")

PAYOFFS = np.array([0.2, -0.1, 0.3, 0.1])
X, Y = np.array([0, 0.5, -0.3, 1, 0.1, -0.2]), np.array([1, 1.5, 0.8, 0.2, 0.9, 0.7])
IDENTITY = witnesses.Fixed(jnp.sum, in_unit_range=True)


def close(actual, expected):
    assert_allclose(actual, expected, atol=1e-8, rtol=0)


def play(bettor, values):
    return bj.run(bj.Game(IDENTITY, payoffs.Linear(), bettor), values, 0 * values)


@pytest.mark.parametrize(
    ("bettor", "bets", "wealth"),
    [
        (bettors.ONS(), (0, 0.42669251, 0.20615102, 0.5), (1, 0.95733075, 1.01653716, 1.06736402)),
        (bettors.AGRAPA(), (0, 0.19230769, 0.09523810, 0.35087719), (1, 0.98076923, 1.00879121, 1.04418739)),
        (bettors.UniversalPortfolio(3), (0, 0.1, 0.05050505, 0.19676617), (1, 0.99, 1.005, 1.024775)),
        (bettors.UniversalPortfolio(), (0, 0.1, 0.05050505, 0.19676617), (1, 0.99, 1.005, 1.024775)),
        (bettors.Constant(0.25), (0.25,) * 4, (1.05, 1.02375, 1.10053125, 1.12804453)),
    ],
)
def test_bettors(bettor, bets, wealth):
    info = play(bettor, PAYOFFS)
    close(info.bet, bets)
    close(np.exp(info.log_wealth), wealth)


def test_ons_is_symmetric_and_stops_at_nine_on_sure_wins():
    info, mirrored = play(bettors.ONS(), PAYOFFS), play(bettors.ONS(), -PAYOFFS)
    close(mirrored.bet, -info.bet)
    close(mirrored.log_wealth, info.log_wealth)
    close(np.exp(-np.maximum.accumulate(info.log_wealth)), (1, 1, 0.98373187, 0.93688749))
    sure = play(bettors.ONS(), np.ones(12))
    close(np.exp(sure.log_wealth), 1.5 ** np.arange(12))
    assert bj.Game(IDENTITY).rejects(sure, 0.05).argmax() + 1 == 9


def test_bounded_mean():
    xs = np.array([(0.5, -0.2), (0.8, 0.1), (-0.3, 0.4), (0.9, -0.6)])
    ys = np.array([(-0.1, 0.3), (0.2, 0.5), (0.1, -0.2), (-0.4, 0)])
    state, info = bj.run_with_state(bj.bounded_mean(), xs, ys)
    close(info.payoff, (0, 0.25350009, -0.24032942, 0.15254340))
    close(np.exp(info.log_wealth), (1, 1, 0.87983529, 0.87551805))
    close(state.witness.direction, (0.33969453, -0.09801849))


def test_kernel_erm():
    state, info = bj.run_with_state(bj.kernel_mmd("erm", 1), X[:4], Y[:4])
    close(info.payoff, (0, 0.31442181, 0.34617509, -0.36570825))
    close(np.exp(info.log_wealth), (1, 1, 1.17308754, 0.95858365))
    close(state.witness.strategy, 2.87235940)


def test_kernel_oga():
    state, info = bj.run_with_state(bj.kernel_mmd("oga", 1), X[:4], Y[:4])
    close(info.payoff, (0, 0.31442181, 0.34617509, -0.36311415))
    close(np.exp(info.log_wealth), (1, 1, 1.17308754, 0.96010520))
    close(state.witness.strategy.squared_norm, 0.04535904)
    close(state.witness.weights[0, :4], (0.17676970, 0.17676970, 0.26024765, 0.40626042))


def test_kernel_rescaled():
    info = bj.run(bj.kernel_mmd("rescaled", 1), X[:4], Y[:4])
    close(info.payoff, (0, 1, 1, -1))
    close(np.exp(info.log_wealth), (1, 1, 1.5, 0.75))


def test_median_heuristic():
    close(median_distance(np.r_[X[:4], Y[:4]][:, None]), 0.65)


def test_kolmogorov_smirnov():
    info = bj.run(bj.kolmogorov_smirnov(), X, Y)
    close(info.payoff, (0, 0, 1, -1, 0, 1))
    close(np.exp(info.log_wealth), (1, 1, 1, 0.5, 0.5, 0.38019983))
    grid = bj.run(bj.kolmogorov_smirnov(thresholds=(0, 0.5, 1)), X, Y)
    close(grid.payoff, (0, 0.27600508, 0.60850283, -0.51783518, 0.31359085, 0.69328950))


def test_logistic_identity():
    gaps = np.array([1.0, -3.0, 0.2, -12.0])
    info = bj.run(bj.Game(IDENTITY, payoffs.Sigmoid(payoffs.logistic), bettors.Constant(1)), gaps, 0 * gaps)
    close(info.log_wealth[0], 0.37988549)
    close(info.log_wealth, np.cumsum(np.log(2) - np.logaddexp(0, -gaps)))
