"""A p-value for one look at complete data: how often is the final wealth as high under shuffled labels?

The threshold `1 / alpha` pays for every look that might follow. With none to follow, the final wealth is just a
statistic, and shuffling the labels within each round, which the null makes exchangeable, gives its exact law.
"""

import math
import numbers
from collections.abc import Callable, Sequence

import numpy as np

from betjax.data.block import Block
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.engine import Program

_RIVALS = 10  # shuffles that do as well as the data, after which the answer is clear
_MOST_SHUFFLES = 20_000
_NO_SHARE = 1e-6
_SHORTCUT = 1 / 50  # the part of alpha spent on e-values so large that they need no shuffles


def with_looks(comparison: Comparison, final: object, stop_early: bool) -> Comparison:
    """The comparison, knowing whether its look is the only one, or could be. Raises if it cannot be, but is to."""
    means = comparison.test.null == "means"
    if not isinstance(final, numbers.Integral | np.bool_):
        raise TypeError(f"final must be True or False, not {final!r}")
    if final and stop_early:
        raise ValueError("a final look judges all the rows at once, so it cannot also stop early")
    if final and means:
        raise ValueError("a final look shuffles the labels, which equal means do not allow: use another test")
    if final and comparison.options.tolerance:
        raise ValueError("a final look shuffles the labels, which a tolerance does not allow: leave one out")
    return comparison._replace(one_look=None if means or comparison.options.tolerance else bool(final))


def calibrated(comparison: Comparison, blocks: Sequence[Block], log_e_value: float) -> Comparison:
    """With the verdict of one final look, given its rounds and their own log-wealth.

    Evidence from summaries cannot be shuffled. It keeps its share of alpha, as an e-value.
    """
    assert comparison.pipeline
    history, options, summaries = comparison.history, comparison.options, comparison.summaries
    peak, share = (
        max(summaries.log_evalue + math.log(summaries.share), 0.0) if summaries.share else 0.0,
        1 - summaries.share,
    )
    if share > _NO_SHARE:
        program, block = comparison.pipeline.engine.program, _joined(blocks)
        pvalue = calibrated_pvalue(program, block, log_e_value, share * options.alpha, options.seed)
        # A p-value that rounds to 0 came from the e-value, whose log is exact.
        peak = max(peak, math.log(share) + (-math.log(pvalue) if pvalue else log_e_value))
    stopping_time = history.rounds if peak >= -math.log(options.alpha) else None
    return comparison._replace(history=history._replace(peak=peak, stopping_time=stopping_time, at_stop=history.last))


def calibrated_pvalue(program: Program, block: Block, log_e_value: float, alpha: float, seed: int) -> float:
    """For all the rounds of a comparison, whose e-value is known. The test's null must be equal distributions."""
    block = _informative(block).widened(program.width)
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


def _joined(blocks: Sequence[Block]) -> Block:
    size = max(len(block.rows) for block in blocks)
    parts = zip(*(block.padded(size, block.rounds) for block in blocks), strict=True)
    return Block(*(np.concatenate(arrays, axis=1) for arrays in parts))


def _informative(block: Block) -> Block:
    """Without the rounds of equal rows, which no shuffle changes. In a yes/no column they are most of them."""
    same = (block.rows == block.rows[0]) | (np.isnan(block.rows) & np.isnan(block.rows[0]))
    kept = (~same.all(axis=2) & (block.sides != 0)).any(axis=0)
    return Block(block.rows[:, kept], block.sides[:, kept])
