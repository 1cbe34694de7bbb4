"""A p-value for one look at complete data: how often is the final wealth as high under shuffled labels?

The threshold `1 / alpha` pays for every look that might follow. With none to follow, the final wealth is just a
statistic, and shuffling the labels within each round, which the null makes exchangeable, gives its exact law.
"""

import math
from collections.abc import Callable

import numpy as np

from betjax.comparison.engine import Program
from betjax.encoding.block import Block

_RIVALS = 10  # shuffles that do as well as the data, after which the answer is clear
_MOST_SHUFFLES = 20_000
_SHORTCUT = 1 / 50  # the part of alpha spent on e-values so large that they need no shuffles


def calibrated_pvalue(program: Program, block: Block, log_e_value: float, alpha: float, seed: int) -> float:
    """For all the rounds of a comparison, whose e-value is known. The test's null must be equal distributions."""
    block = _informative(block)
    start, rng = program.start(seed), np.random.default_rng([seed % 2**32, _MOST_SHUFFLES])

    def log_wealth(rounds: Block) -> float:
        return float(program.play(start, rounds)[1][0, -1]) if rounds.rounds else 0.0

    return sequential_pvalue(lambda: log_wealth(block), lambda: log_wealth(shuffled(block, rng)), log_e_value, alpha)


def sequential_pvalue(
    observe: Callable[[], float], resample: Callable[[], float], log_e_value: float, alpha: float
) -> float:
    """Besag and Clifford's (1991) Monte Carlo p-value, which stops resampling once it is sure to exceed `alpha`.

    An e-value above `1 / slack` is reported as it is, which the null allows with a chance of at most `slack`.
    Adding that to every other p-value keeps the whole valid at every level.
    """
    slack = _SHORTCUT * alpha
    most = min(math.floor(_RIVALS / (alpha - slack)), _MOST_SHUFFLES)
    if log_e_value >= -math.log(slack) or 1 / (most + 1) + slack > alpha:
        return math.exp(-max(log_e_value, 0))
    observed, rivals = observe(), 0
    for shuffles in range(1, most + 1):
        rivals += not resample() < observed  # so that NaN counts against a rejection
        if rivals == _RIVALS:
            return min(rivals / shuffles + slack, 1.0)
    return (rivals + 1) / (most + 1) + slack


def shuffled(block: Block, rng: np.random.Generator) -> Block:
    """With the rows that are present in each round in a random order, under the same labels."""
    order = np.argsort(np.where(block.sides == 0, 2, rng.random(block.sides.shape)), axis=0)
    return Block(block.rows[order, np.arange(block.rounds)], block.sides)


def _informative(block: Block) -> Block:
    """Without the rounds of equal rows, which no shuffle changes. In a yes/no column they are most of them."""
    same = (block.rows == block.rows[0]) | (np.isnan(block.rows) & np.isnan(block.rows[0]))
    kept = (~same.all(axis=2) & (block.sides != 0)).any(axis=0)
    return Block(block.rows[:, kept], block.sides[:, kept])
