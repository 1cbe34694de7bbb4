"""How often does each test raise a false alarm if it is looked at again and again?

Both streams are N(0, 1). Sequential tests are read after every pair. The batch test is repeated on a growing
sample and stopped at the first p-value below alpha, which its guarantee does not allow.
"""

from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd
from jax import Array

import betjax as bj
from betjax import competitors, sources
from experiments import common

NULL = sources.GaussianShift(0.0, dimension=1)
LOOKS = (10, 15, 20, 30, 40, 60, 80, 110, 150, 200, 270, 370, 500)

# name: (test, trials)
TESTS = {
    "kernel_mmd()": (bj.kernel_mmd(), 4000),
    "auto()": (bj.auto(), 2000),
    "neural()": (bj.neural(), 1000),
    "kolmogorov_smirnov()": (bj.kolmogorov_smirnov(), 2000),
    "kd-switch": (competitors.kd_switch(), 300),
    "nearest neighbours": (competitors.nearest_neighbours(), 500),
    "Balsubramani-Ramdas": (competitors.balsubramani_ramdas(), 2000),
    "Manole-Ramdas, MMD": (competitors.manole_ramdas_mmd(), 1000),
    "Manole-Ramdas, KS": (competitors.manole_ramdas_ks(), 1000),
    "Darling-Robbins": (competitors.darling_robbins(), 1000),
    "Howard-Ramdas": (competitors.howard_ramdas(), 1000),
}


def batch_studies(key: Array, looks: Sequence[int], trials: int) -> dict[str, bj.Study]:
    """The batch test at every look, and at the last alone. One key gives each look the start of the same streams."""
    studies = [bj.simulate(competitors.batch_mmd(size, permutations=199), NULL, key, trials, size) for size in looks]
    times = np.min([np.where(study.rejected, study.horizon, looks[-1]) for study in studies], axis=0)
    rejected, last = np.any([study.rejected for study in studies], axis=0), studies[-1]
    return {
        f"batch MMD, {len(looks)} looks": bj.Study(rejected, last.accepted, times, last.horizon, last.alpha),
        "batch MMD, one look": last,
    }


def main(argv: Sequence[str] | None = None) -> None:
    args, key = common.parse(__doc__, argv), jax.random.key(4)
    looks, tests = ((16, 64), {"kernel_mmd()": (bj.kernel_mmd(), 200)}) if args.quick else (LOOKS, TESTS)
    studies = batch_studies(key, looks, 200 if args.quick else 1000)
    studies |= {name: bj.simulate(test, NULL, key, trials, looks[-1]) for name, (test, trials) in tests.items()}

    figure = common.new_figure()
    figure.set_figwidth(9)
    ax = bj.plots.power_curves(studies, confidence=None, ax=figure.axes[0])
    ax.set(ylabel="share of trials with a false alarm", title="Peeking when nothing differs")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    rows = [
        (name, study.trials, study.rejection_rate, *map(float, study.power_band(study.horizon)))
        for name, study in studies.items()
    ]
    table = pd.DataFrame(rows, columns=["test", "trials", "false_alarms", "95%_low", "95%_high"])
    common.save(args.output, "peeking", table, figure)


if __name__ == "__main__":
    main()
