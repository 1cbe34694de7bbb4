"""Sequential two-sample testing by betting, in JAX."""

from betjax import competitors, plots, testing, theory
from betjax.drivers.evidence import Evidence
from betjax.drivers.game import Game
from betjax.drivers.invariance import InvarianceTest
from betjax.drivers.panel import Panel
from betjax.drivers.pool import pool
from betjax.drivers.protocol import BettingTest, Fault, Info, SequentialTest
from betjax.drivers.run import run, run_with_state
from betjax.foundations import kernels, networks
from betjax.foundations.component import Component, static
from betjax.foundations.domain import Domain, Invariance
from betjax.host.front_door import two_sample_test
from betjax.host.invariance import independence_test, symmetry_test
from betjax.host.monitor import Monitor
from betjax.host.reporting.invariance_result import InvarianceResult
from betjax.host.reporting.result import Result
from betjax.parts import bettors, experts, payoffs, witnesses
from betjax.parts.bettors import Bettor
from betjax.parts.payoffs import Payoff
from betjax.parts.witnesses import Witness
from betjax.recipes.auto import auto, columnwise
from betjax.recipes.classical import bounded_mean, kernel_mmd, kolmogorov_smirnov
from betjax.recipes.invariance import independence, invariance, symmetry
from betjax.recipes.neural import neural, warm_start
from betjax.studies import sources
from betjax.studies.simulate import simulate
from betjax.studies.study import Study
from betjax.studies.trial import trial_keys

__all__ = [
    "BettingTest",
    "Bettor",
    "Component",
    "Domain",
    "Evidence",
    "Fault",
    "Game",
    "Info",
    "Invariance",
    "InvarianceResult",
    "InvarianceTest",
    "Monitor",
    "Panel",
    "Payoff",
    "Result",
    "SequentialTest",
    "Study",
    "Witness",
    "auto",
    "bettors",
    "bounded_mean",
    "columnwise",
    "competitors",
    "experts",
    "independence",
    "independence_test",
    "invariance",
    "kernel_mmd",
    "kernels",
    "kolmogorov_smirnov",
    "networks",
    "neural",
    "payoffs",
    "plots",
    "pool",
    "run",
    "run_with_state",
    "simulate",
    "sources",
    "static",
    "symmetry",
    "symmetry_test",
    "testing",
    "theory",
    "trial_keys",
    "two_sample_test",
    "warm_start",
    "witnesses",
]
