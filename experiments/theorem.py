"""Theorem 1 of Shekhar and Ramdas in numbers, for the kernel test with OGA and ONS on a one-column Gaussian shift.

Does wealth grow at least at the promised rate? Does the mean stopping time scale as 1 / distance²?
Does the miss rate fall as exp(-2 n beta)? The last is a limit: at miss rates that trials can resolve, the
exponent is still well below beta.
"""

from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.axes import Axes

import betjax as bj
from betjax import sources, theory
from experiments import common

TEST = bj.kernel_mmd("oga", bandwidth=1.0)
SHIFTS = (0.2, 0.3, 0.45, 0.7, 1.0, 1.5)
_FEWEST_MISSES = 20


def measure(shift: float, key: Array, quick: bool) -> tuple[dict[str, float], bj.Study]:
    """One row of measurements beside the theory's values, and the study of stopping times behind it."""
    source, laws = sources.GaussianShift(shift, dimension=1), theory.gaussian_shift_laws(shift)
    sample = source(key, 500 if quick else 8000)
    distance, variance = theory.distance(TEST, *sample), theory.variance(TEST, *sample)
    paths = bj.simulate(TEST, source, key, *((50, 400) if quick else (100, 3000)), paths=True)
    # Easy problems stop early, so they can afford the trials that a far tail needs.
    study = paths if quick else bj.simulate(TEST, source, key, int(40_000 * shift**2), 8000)
    half = paths.horizon // 2
    return {
        "shift": shift,
        "distance": distance,
        "growth": np.mean(paths.log_wealth[:, -1] - paths.log_wealth[:, -1 - half]) / half,
        "growth_promised": float(theory.growth_rate(distance, variance + distance**2)),
        "growth_limit": 2 * theory.jensen_shannon(*laws),
        "mean_stopping_time": study.mean_stopping_time,
        "censored_share": study.censored_share,
        "n0": theory.n0(distance, variance),
        "stopping_time_limit": theory.stopping_time_bound(*laws),
        "miss_exponent": miss_exponent(study),
        "beta": theory.error_exponent(*laws),
    }, study


def miss_exponent(study: bj.Study) -> float:
    """The fall in the log miss rate for each observation, over the last tenfold drop that the trials resolve."""
    times = np.sort(study.stopping_time)[::-1]
    late, early = min(_FEWEST_MISSES, len(times) // 10), min(10 * _FEWEST_MISSES, len(times) // 10 * 10)
    return np.log(early / late) / (2 * max(times[late - 1] - times[early - 1], 1))


def plot_lines(ax: Axes, across: pd.Series, table: pd.DataFrame, labels: dict[str, str]) -> None:
    """The measured column with markers, and the theory's dashed."""
    for position, (column, label) in enumerate(labels.items()):
        ax.loglog(across, table[column], "--" if position else "o-", label=label)
    ax.legend(frameon=False)


def main(argv: Sequence[str] | None = None) -> None:
    args, key = common.parse(__doc__, argv), jax.random.key(8)
    rows, studies = zip(*(measure(shift, key, args.quick) for shift in SHIFTS[-2 * args.quick :]), strict=True)
    table, figure = pd.DataFrame(rows), common.new_figure(3)
    growth, stopping, misses = figure.axes

    labels = {"growth": "measured", "growth_promised": "promised at least", "growth_limit": "limit for any test"}
    plot_lines(growth, table["distance"], table, labels)
    growth.set(xlabel="distance", ylabel="log-wealth gained a pair", title="Growth rate")
    labels = {
        "mean_stopping_time": "measured",
        "n0": "n0, up to constants",
        "stopping_time_limit": "limit for any test",
    }
    plot_lines(stopping, table["distance"] ** -2, table, labels)
    stopping.set(xlabel="1 / distance²", ylabel="pairs", title="Mean stopping time")
    for row, study in zip(rows[-3:], studies[-3:], strict=True):
        pairs, median = np.arange(1, study.stopping_time.max()), np.median(study.stopping_time)
        [line] = misses.semilogy(pairs, 1 - study.power(pairs), label=f"shift {row['shift']:g}")
        reach = np.log(study.trials / 2) / (2 * row["beta"])
        misses.semilogy([median, median + reach], [0.5, 1 / study.trials], "--", color=line.get_color())
    misses.set(xlabel="pairs read", ylabel="share not yet rejected", title="Miss rate (dashed: slope of -2 beta)")
    misses.legend(frameon=False)
    common.save(args.output, "theorem", table, figure)


if __name__ == "__main__":
    main()
