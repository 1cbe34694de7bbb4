"""Sequential two-sample testing by betting, in JAX."""

from betjax import competitors, experts, intervals, plots, testing, theory, witnesses
from betjax.api.arms import compare
from betjax.api.detector import Detector
from betjax.api.goodness_of_fit import goodness_of_fit_test
from betjax.api.invariance import independence_test, symmetry_test
from betjax.api.monitor import Monitor
from betjax.api.two_sample import two_sample_test
from betjax.betting import bettors, payoffs
from betjax.betting.bettors import Bettor
from betjax.betting.payoffs import Payoff
from betjax.core import nulls
from betjax.core.component import Component, static
from betjax.core.discoveries import e_bh
from betjax.core.domain import Domain, Invariance
from betjax.core.evidence import Evidence
from betjax.core.nulls import Null
from betjax.core.protocol import BettingTest, Fault, Info, SequentialTest
from betjax.core.rounds import Rounds
from betjax.core.run import run, run_with_state
from betjax.core.shiryaev_roberts import ShiryaevRoberts
from betjax.data.reading import read_table
from betjax.design.design import Design
from betjax.learning import networks
from betjax.learning.training import Trainer
from betjax.recipes.auto import auto, auto_final, columnwise
from betjax.recipes.classical import bounded_mean, kernel_mmd, kolmogorov_smirnov
from betjax.recipes.game import Game
from betjax.recipes.goodness_of_fit import goodness_of_fit
from betjax.recipes.invariance_test import InvarianceTest
from betjax.recipes.invariances import conditional_independence, independence, invariance, symmetry
from betjax.recipes.neural import deep_kernel, neural, warm_start
from betjax.recipes.panel import Panel
from betjax.recipes.pool import pool
from betjax.recipes.tolerance import Tolerant
from betjax.reports.alarm import Alarm
from betjax.reports.arms import ArmsResult
from betjax.reports.invariance_result import InvarianceResult
from betjax.reports.result import Result
from betjax.reports.status import Status
from betjax.studies import sources
from betjax.studies.simulate import simulate
from betjax.studies.study import Study
from betjax.studies.sweep import sweep
from betjax.studies.trial import trial_keys
from betjax.studies.tuning import smooth_stopping_time, tune
from betjax.witnesses import Witness, kernels

__all__ = [
    "Alarm",
    "ArmsResult",
    "BettingTest",
    "Bettor",
    "Component",
    "Design",
    "Detector",
    "Domain",
    "Evidence",
    "Fault",
    "Game",
    "Info",
    "Invariance",
    "InvarianceResult",
    "InvarianceTest",
    "Monitor",
    "Null",
    "Panel",
    "Payoff",
    "Result",
    "Rounds",
    "SequentialTest",
    "ShiryaevRoberts",
    "Status",
    "Study",
    "Tolerant",
    "Trainer",
    "Witness",
    "auto",
    "auto_final",
    "bettors",
    "bounded_mean",
    "columnwise",
    "compare",
    "competitors",
    "conditional_independence",
    "deep_kernel",
    "e_bh",
    "experts",
    "goodness_of_fit",
    "goodness_of_fit_test",
    "independence",
    "independence_test",
    "intervals",
    "invariance",
    "kernel_mmd",
    "kernels",
    "kolmogorov_smirnov",
    "networks",
    "neural",
    "nulls",
    "payoffs",
    "plots",
    "pool",
    "read_table",
    "run",
    "run_with_state",
    "simulate",
    "smooth_stopping_time",
    "sources",
    "static",
    "sweep",
    "symmetry",
    "symmetry_test",
    "testing",
    "theory",
    "trial_keys",
    "tune",
    "two_sample_test",
    "warm_start",
    "witnesses",
]
