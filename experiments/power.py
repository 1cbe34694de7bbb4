"""Experiment 1 of Shekhar and Ramdas: how many pairs does each test need to find a Gaussian shift?

X is N(0, I) in 10 dimensions, and the first column of Y is moved by 0.5.
"""

from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd

import betjax as bj
from betjax import competitors, sources
from experiments import common
from experiments.batch import batch_power

SOURCE = sources.GaussianShift(0.5, dimension=10)

# name: (test, trials, horizon). The horizons cut off almost nothing, so the means are true means.
TESTS = {
    "oracle": (competitors.oracle(SOURCE.log_ratio), 10_000, 2000),
    "kernel, ERM": (bj.kernel_mmd("erm"), 10_000, 2000),
    "kernel, OGA": (bj.kernel_mmd("oga"), 10_000, 2000),
    "kernel, rescaled": (bj.kernel_mmd("rescaled"), 10_000, 2000),
    "kernel_mmd()": (bj.kernel_mmd(), 10_000, 2000),
    "auto()": (bj.auto(), 2000, 2000),
    "kd-switch": (competitors.kd_switch(40, rotate=False), 500, 2000),
    "Manole-Ramdas": (competitors.manole_ramdas_mmd(), 200, 16_384),
    "Balsubramani-Ramdas": (competitors.balsubramani_ramdas(), 500, 100_000),
}


def main(argv: Sequence[str] | None = None) -> None:
    args, key = common.parse(__doc__, argv), jax.random.key(1)
    tests = {name: (TESTS[name][0], 200, 600) for name in ("oracle", "kernel_mmd()")} if args.quick else TESTS
    studies = {name: bj.simulate(test, SOURCE, key, trials, horizon) for name, (test, trials, horizon) in tests.items()}
    sizes = [64] if args.quick else np.linspace(20, 300, 8, dtype=int)
    batch = batch_power(SOURCE, key, sizes, trials=20 if args.quick else 500)

    figure = common.new_figure()
    figure.set_figwidth(9)
    ax = bj.plots.power_curves(studies, ax=figure.axes[0])
    for line, study in zip(ax.lines[: len(studies)], studies.values(), strict=True):
        ax.axvline(study.mean_stopping_time, color=line.get_color(), linestyle="--", linewidth=0.7)
    ax.plot(batch.index, batch, "ko", markersize=4, label="batch MMD, size fixed in advance")
    ax.set(xscale="log", xlim=(10, None), title="A shift of 0.5 in one of 10 columns (dashed: mean stopping time)")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    table = pd.DataFrame({"test": name, **study.summary()} for name, study in studies.items())
    table["mean_if_cut_at_600"] = [np.minimum(study.stopping_time, 600).mean() for study in studies.values()]
    common.save(args.output, "power", table, figure)


if __name__ == "__main__":
    main()
