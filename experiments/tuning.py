"""Learn the default test's settings, on the training problems alone. `auto` holds the result, to two digits."""

from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd
from tqdm import tqdm

import betjax as bj
from betjax.experts import AllColumns, ColumnPairs, Conditionals, EachColumn, Harmonics, Landmarks, Missingness, columns
from betjax.studies.tuning import tune
from experiments import common, families

WIDTHS = (14, 32)  # wider problems would take most of the time

# Rough values, from earlier runs and by hand.
START = bj.Panel(
    (
        EachColumn("level", 0.33, columns.location, gain=0.8),
        EachColumn("spread", 0.03, columns.spread, gain=0.9),
        EachColumn("spread", 0.02, columns.concentration),
        EachColumn("tails", 0.03, columns.high, gain=0.6),
        EachColumn("tails", 0.025, columns.low, gain=0.9),
        EachColumn("tails", 0.12, columns.far_above, busy=2.0),
        EachColumn("tails", 0.1, columns.far_below, busy=2.0),
        EachColumn("category mix", 0.07, columns.repeats, busy=0.5, directed=True, gain=0.6),
        EachColumn("category mix", 0.15, columns.exclusive, busy=1.5, directed=True),
        Missingness("missingness", 0.1),
        AllColumns(0.05, columns.level),
        ColumnPairs(0.045, 0, 0.015, 0.035, effect=0.7, bend_budget=0),
        Conditionals(0.14, 0.1, 0.1, 0.12, 0.12, 0.02, 0.01, 5, 0.2, 0.3, (2.5, 3.5), 3, 8, (5, 4)),
        Landmarks((0.0035, 0.02), (0.22, 0.12), widening=1.3, doubt=4, busy=0.35),
        Harmonics(0.05, effect=0.25, odds=5, smoothness=1.2),
    ),
    slopes=(1.6, 0.62, 0.28, 0.1, 0.03),
    slope_shares=(0.08, 0.65, 0.18, 0.05, 0.04),
)

# Slope 3 serves longer streams than most of these. Only ratios of shares matter, so one of each kind is an anchor.
FIXED = ("slopes[3]", "slope_shares[3]", "slope_shares[1]", "experts[9].share")


def main(argv: Sequence[str] | None = None) -> None:
    args = common.parse(__doc__, argv)
    problems = families.generated("training", 4 if args.quick else 960)
    if args.quick:
        start, widths, options = START.replace(experts=START.experts[:2]), (64,), {"steps": 3, "batch": 2}
    else:
        problems |= families.real("training", 760)
        start, widths, options = START, WIDTHS, {"steps": 40, "batch": 32, "fixed": FIXED}
    sources = [
        families.padded(source, widths) for source in problems.values() if families.width_of(source) <= widths[-1]
    ]
    times = []
    with tqdm(total=options["steps"], disable=None) as bar:
        tuned = tune(
            start,
            sources,
            jax.random.key(0),
            horizon=256 if args.quick else 3072,
            learning_rate=0.03,
            on_step=lambda time: (times.append(time), bar.update()),
            **options,
        )
    paths, before = zip(*jax.tree.leaves_with_path(start), strict=True)
    names = [jax.tree_util.keystr(path)[1:] for path in paths]
    learned = [float(f"{value:.2g}") for value in jax.tree.leaves(tuned)]
    figure = common.new_figure()
    figure.axes[0].plot(np.arange(1, len(times) + 1), times)
    figure.axes[0].set(
        xlabel="update", ylabel="smooth stopping time, geometric mean", title="Each batch's problems differ"
    )
    common.save(args.output, "tuning", pd.DataFrame({"setting": names, "start": before, "learned": learned}), figure)


if __name__ == "__main__":
    main()
