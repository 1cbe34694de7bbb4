"""The tests of Shekhar and Ramdas: kernel MMD, Kolmogorov-Smirnov and bounded means."""

from collections.abc import Callable, Sequence
from typing import Literal

import jax
import numpy as np
from jax import Array

from betjax import witnesses
from betjax.betting import bettors, payoffs
from betjax.recipes.game import Game
from betjax.witnesses import kernels


def kernel_mmd(
    strategy: Literal["standardised", "rescaled", "erm", "oga"] = "standardised",
    bandwidth: float | Array | None = None,
    capacity: int = 8192,
    *,
    kernel: str | kernels.Kernel | Callable[[Array, Array], Array] = "gaussian",
    payoff: payoffs.Payoff | None = None,
    bettor: bettors.Bettor | None = None,
) -> Game:
    """Bet on the kernel maximum mean discrepancy.

    Args:
        strategy: `"erm"` and `"oga"` are the paper's, with a linear payoff and ONS bets. `"rescaled"` divides
            the mean embedding's gap by its running maximum, with ONS bets. `"standardised"` squashes it by its
            recent spread, with aGRAPA bets, and needs the fewest pairs.
        bandwidth: For the Gaussian and Laplace kernels. By default, the streaming median distance.
        capacity: How many pairs are remembered. Beyond it the oldest are forgotten and `info.saturated` is set.
        kernel: `"gaussian"`, `"laplace"`, `"polynomial"`, `"linear"`, a `Kernel`, or a function of two vectors.
        payoff: Replaces the strategy's payoff. `"erm"` and `"oga"` need a sigmoid if the kernel is unbounded.
        bettor: Replaces the strategy's bettor.
    """
    variants = {
        "standardised": (
            witnesses.MeanEmbedding(),
            payoffs.Standardised(payoffs.Sigmoid(slope=0.5)),
            bettors.AGRAPA(prior_variance=16.0, max_bet=0.95, prior_gain=6.0),
        ),
        "rescaled": (witnesses.MeanEmbedding(), payoffs.RunningMax(), bettors.ONS()),
        "erm": (witnesses.ERM(), payoffs.Linear(), bettors.ONS()),
        "oga": (witnesses.OGA(), payoffs.Linear(), bettors.ONS()),
    }
    if strategy not in variants:
        raise ValueError(f"strategy must be one of {', '.join(variants)}, not {strategy!r}")
    weighting, usual_payoff, usual_bettor = variants[strategy]
    witness = witnesses.KernelMMD(kernels.choose(kernel, bandwidth), weighting, capacity)
    return Game(witness, payoff or usual_payoff, bettor or usual_bettor)


def kolmogorov_smirnov(
    capacity: int = 4096, *, thresholds: Sequence[float] | Array | None = None, bettor: bettors.Bettor | None = None
) -> Game:
    """Bet on the largest gap between the distribution functions of one column.

    Args:
        capacity: How many pairs are remembered. Beyond it the oldest are forgotten and `info.saturated` is set.
        thresholds: Weigh these thresholds, chosen in advance, instead of remembering pairs.
        bettor: ONS by default.
    """
    witness = (
        witnesses.KolmogorovSmirnov(capacity) if thresholds is None else witnesses.ThresholdGrid(_floats(thresholds))
    )
    return Game(witness, payoffs.Linear(), bettor or bettors.ONS())


def bounded_mean(
    low: float | Sequence[float] | Array = -1.0,
    high: float | Sequence[float] | Array = 1.0,
    *,
    bettor: bettors.Bettor | None = None,
) -> Game:
    """Bet on a difference in means alone. Samples with equal means but different shapes raise no alarm.

    Args:
        low: The lowest possible value, known in advance: one number, or one for each column.
        high: The highest. A value outside the bounds is an error, since clipping would move the mean.
        bettor: ONS by default.
    """
    return Game(witnesses.BoundedMean(_floats(low), _floats(high)), payoffs.Linear(), bettor or bettors.ONS())


def _floats(values: float | Sequence[float] | Array) -> Array | np.ndarray:
    return values if isinstance(values, jax.core.Tracer) else np.asarray(values, float)
