"""How often do the learned tests ever reject when nothing differs, on smooth, heavy-tailed and tied data?"""

from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd
from jax import random

import betjax as bj
from experiments import common
from experiments.problems import against, columns, mostly_zero

ALPHA = 0.05
WIDTH = 4
NULLS = {
    "Gaussian": columns(random.normal, WIDTH),
    "Cauchy": columns(random.cauchy, WIDTH),
    "binary": columns(random.bernoulli, WIDTH),
    "95% zeros": mostly_zero(np.full(WIDTH, 0.05)),
}


def main(argv: Sequence[str] | None = None) -> None:
    args = common.parse(__doc__, argv)
    trials, horizon = (200, 128) if args.quick else (2000, 1000)
    rows = []
    for name, draw in list(NULLS.items())[: 1 if args.quick else None]:
        for recipe in (bj.auto, bj.neural):
            rate = bj.simulate(recipe(), against(draw, draw), jax.random.key(0), trials, horizon, ALPHA).rejected.mean()
            rows.append((recipe.__name__, name, rate, np.sqrt(rate * (1 - rate) / trials)))
    table = pd.DataFrame(rows, columns=["test", "data", "false alarms", "standard error"])
    figure = common.new_figure()
    axes = figure.axes[0]
    axes.barh(table["test"] + ", " + table["data"], table["false alarms"], xerr=2 * table["standard error"])
    axes.axvline(ALPHA, color="black", linestyle="--")
    axes.set(xlabel="share that ever rejected", title=f"{trials:,} null runs of {horizon:,} pairs; dashed: alpha")
    common.save(args.output, "false_alarms", table, figure)


if __name__ == "__main__":
    main()
