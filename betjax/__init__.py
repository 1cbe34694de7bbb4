"""Sequential two-sample testing by betting, in JAX."""

from betjax import testing
from betjax.drivers.game import Game
from betjax.drivers.pool import pool
from betjax.drivers.protocol import BettingTest, Fault, Info, SequentialTest
from betjax.drivers.run import run, run_with_state
from betjax.foundations import kernels
from betjax.foundations.component import Component, static
from betjax.foundations.domain import Domain, Invariance
from betjax.parts import bettors, payoffs, witnesses
from betjax.parts.bettors import Bettor
from betjax.parts.payoffs import Payoff
from betjax.parts.witnesses import Witness
from betjax.recipes.classical import bounded_mean, kernel_mmd, kolmogorov_smirnov

__all__ = [
    "BettingTest",
    "Bettor",
    "Component",
    "Domain",
    "Fault",
    "Game",
    "Info",
    "Invariance",
    "Payoff",
    "SequentialTest",
    "Witness",
    "bettors",
    "bounded_mean",
    "kernel_mmd",
    "kernels",
    "kolmogorov_smirnov",
    "payoffs",
    "pool",
    "run",
    "run_with_state",
    "static",
    "testing",
    "witnesses",
]
