"""The batch permutation test as a yardstick, for the paper's three experiments."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from jax import Array
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import betjax as bj
from betjax import competitors, sources
from experiments import common

SIZES = (16, 32, 64, 100, 150, 220, 320, 460, 660, 950, 1400)


def batch_power(
    source: sources.Source, key: Array, sizes: Iterable[int], trials: int, kernel: str = "gaussian"
) -> pd.Series:
    """The power of the batch MMD test, with 200 permutations, at each size up to the first where it passes 0.98."""
    power = {}
    for size in map(int, sizes):
        test = competitors.batch_mmd(size, permutations=200, kernel=kernel)
        power[size] = bj.simulate(test, source, key, trials, size).rejection_rate
        if power[size] > 0.98:
            break
    return pd.Series(power)


def race(
    test: bj.SequentialTest, problems: Mapping[float, sources.Source], key: Array, quick: bool, kernel: str = "gaussian"
) -> tuple[pd.DataFrame, Figure]:
    """For each shift, set the betting test's mean stopping time against the batch test's power curve."""
    figure, rows = common.new_figure(), []
    [ax] = figure.axes
    for shift, source in problems.items():
        study = bj.simulate(test, source, key, *((50, 600) if quick else (300, 8192)))
        batch = batch_power(source, key, [64] if quick else SIZES, 20 if quick else 200, kernel)
        cut = f" ({study.censored_share:.0%} cut off at {study.horizon:,})" if study.censored_share else ""
        [line] = ax.plot(batch.index, batch, "o-", markersize=3, label=f"shift {shift:g}{cut}")
        ax.axvline(study.mean_stopping_time, color=line.get_color(), linestyle="--", linewidth=1)
        needed = np.interp(0.9, batch.cummax(), batch.index, left=np.nan, right=np.nan)
        rows.append({"shift": shift, **study.summary(), "batch_pairs_for_90%_power": needed})
    ax.set(xscale="log", xlabel="pairs", ylabel="power of the batch test", ylim=(0, 1.02))
    ax.xaxis.set_minor_formatter("")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.set_title("Dashed: the betting test's mean stopping time")
    ax.legend(frameon=False)
    return pd.DataFrame(rows), figure
