"""Which payoff and bettor let the kernel test stop soonest? The winner is the default of `kernel_mmd`."""

from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd

import betjax as bj
from betjax import bettors
from experiments import common
from experiments.problems import TUNING

PROBLEMS = ("one of 5 shifted", "4 of 30 shifted", "oblique shift", "all 10 wider", "lognormal scaled", "cancer mix")
VARIANTS = {
    "standardised, aGRAPA (default)": bj.kernel_mmd(),
    "standardised, portfolio": bj.kernel_mmd(bettor=bettors.UniversalPortfolio()),
    "standardised, ONS": bj.kernel_mmd(bettor=bettors.ONS()),
    "rescaled, aGRAPA": bj.kernel_mmd("rescaled", bettor=bettors.AGRAPA()),
    "rescaled, ONS": bj.kernel_mmd("rescaled"),
    "ERM, ONS": bj.kernel_mmd("erm"),
    "OGA, ONS": bj.kernel_mmd("oga"),
}


def main(argv: Sequence[str] | None = None) -> None:
    args = common.parse(__doc__, argv)
    trials, horizon, count = (16, 512, 1) if args.quick else (300, 2000, None)
    pairs = pd.DataFrame(
        {
            name: {
                label: bj.simulate(test, TUNING[name], jax.random.key(0), trials, horizon).stopping_time.mean()
                for label, test in list(VARIANTS.items())[:count]
            }
            for name in PROBLEMS[:count]
        }
    )
    pairs["geometric mean"] = np.exp(np.log(pairs).mean(axis=1))
    figure = common.new_figure()
    figure.axes[0].barh(pairs.index, pairs["geometric mean"])
    figure.axes[0].set(xlabel="mean pairs to reject, geometric mean over problems", title="Kernel test variants")
    common.save(args.output, "kernel_variants", pairs.rename_axis("variant").reset_index(), figure)


if __name__ == "__main__":
    main()
