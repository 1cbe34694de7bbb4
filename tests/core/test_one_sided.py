"""Bettors under a one-sided null, whose payoffs have no upper bound."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import betjax as bj
from betjax import bettors

each_bettor = pytest.mark.parametrize(
    "bettor", [bettors.ONS(), bettors.AGRAPA(), bettors.UniversalPortfolio()], ids=lambda bettor: type(bettor).__name__
)


class MeanAtMostOne(bj.Null):
    streams = 1
    one_sided = True

    def payoff(self, squash, gaps, present):
        return gaps[0] - 1


def game(bettor):
    return bj.Game(bj.witnesses.Fixed(jnp.sum), bettor=bettor, under=MeanAtMostOne())


DRAWS = {
    "frequent wins": lambda rng: 10 * (rng.random(1000) < 0.3),
    "rare wins": lambda rng: 100 * (rng.random(1000) < 0.05),
    "heavy tails": lambda rng: rng.lognormal(-1, 2, 1000),
    "one huge win first": lambda rng: np.r_[1e12, rng.lognormal(0, 1, 999)],
}


@each_bettor
@pytest.mark.parametrize("name", DRAWS)
def test_a_bettor_comes_near_the_best_constant_bet(bettor, name, rng):
    z = DRAWS[name](rng).astype(np.float32)
    best = np.log1p(np.outer(np.geomspace(1e-3, 0.99, 200), z[1:] - 1)).sum(axis=1).max()
    log_wealth = bj.run(game(bettor), z).log_wealth
    assert best > 25
    assert log_wealth[-1] - log_wealth[0] > best - 12


@each_bettor
@pytest.mark.slow
def test_large_wins_raise_no_false_alarms(bettor):
    def draw(key, n):
        return 10.0 * jax.random.bernoulli(key, 0.1, (n,))

    assert 0.02 < bj.simulate(game(bettor), draw, jax.random.key(0), 2000, 1000, alpha=0.2).rejection_rate <= 0.2


def test_a_bettor_written_for_bounded_payoffs_is_shown_no_other():
    class Echo(bj.Bettor):
        def init(self, dtype):
            return jnp.zeros((), dtype)

        def bet(self, largest):
            return largest / 4

        def learn(self, largest, payoff):
            return jnp.maximum(largest, payoff)

    assert bj.run(game(Echo()), np.float32([10, 10])).bet[1] == 0.25
