"""How many pairs do `auto` and `neural` need beside every competitor, over many kinds of difference?

All tests read the same data. A trial that has not rejected by the horizon counts as the horizon, which flatters
the slow tests. Batch tests have no stopping time, so every test also reports its power at one fixed size.
The held-out problems are from the test set of `families`, which played no part in any choice.
The Kolmogorov-Smirnov tests take one column only, and the oracle needs the densities.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.figure import Figure
from tqdm import tqdm

import betjax as bj
from betjax import competitors, sources
from betjax.studies.source import Draw
from experiments import common, families
from experiments.problems import TUNING

FIXED_SIZE = 256
KNOWN_DENSITIES = {
    "gaussian shift": sources.GaussianShift(),
    "gaussian scale": sources.GaussianScale(),
    "gaussian correlation": sources.GaussianCorrelation(),
    "cauchy shift": sources.HeavyTails(),
    "contamination": sources.Contamination(),
    "blobs": sources.Blobs(),
    "bounded": sources.Bounded(),
}
SEQUENTIAL = {
    "auto": bj.auto(),
    "neural": bj.neural(),
    "kernel_mmd": bj.kernel_mmd(),
    "kd-switch": competitors.kd_switch(),
    "kd-switch, unrotated": competitors.kd_switch(rotate=False),
    "nearest neighbours": competitors.nearest_neighbours(),
    "Balsubramani-Ramdas": competitors.balsubramani_ramdas(),
    "Manole-Ramdas, MMD": competitors.manole_ramdas_mmd(),
}
ONE_COLUMN = {
    "Manole-Ramdas, KS": competitors.manole_ramdas_ks(),
    "Darling-Robbins": competitors.darling_robbins(),
    "Howard-Ramdas": competitors.howard_ramdas(),
}
BATCH = {
    "batch MMD": competitors.batch_mmd(FIXED_SIZE, permutations=199),
    "MMD-FUSE": competitors.batch_fuse(FIXED_SIZE, permutations=199),
    "batch classifier": competitors.batch_classifier(FIXED_SIZE),
}


class Recorded(bj.Component):
    """A source's trials, drawn once. Each test then compiles once for each width, rather than for each problem."""

    keys: Array
    pairs: tuple[Array, Array]

    @classmethod
    def of(cls, source: Draw, key: Array, trials: int, horizon: int) -> "Recorded":
        keys = jax.vmap(lambda index: bj.trial_keys(key, index)[0])(jnp.arange(trials))
        xs, ys = zip(*(source(own, horizon) for own in keys), strict=True)
        return cls(jax.random.key_data(keys), (jnp.stack(xs), jnp.stack(ys)))

    def __call__(self, key: Array, n: int) -> tuple[Array, Array]:
        trial = jnp.argmax((self.keys == jax.random.key_data(key)).all(axis=1))
        return self.pairs[0][trial, :n], self.pairs[1][trial, :n]


def compare(source: Draw, trials: int, horizon: int, only: Sequence[str] | None) -> pd.DataFrame:
    """A row for each test that can take this problem."""
    key, rows = jax.random.key(6), []
    recorded = Recorded.of(source, key, trials, horizon)
    tests = SEQUENTIAL | (ONE_COLUMN if recorded.pairs[0].shape[-1] == 1 else {}) | BATCH
    if hasattr(source, "log_ratio"):
        tests["oracle"] = competitors.oracle(source.log_ratio)
    for name in tests if only is None else (name for name in only if name in tests):
        study = bj.simulate(tests[name], recorded, key, trials, FIXED_SIZE if name in BATCH else horizon)
        stopping = {} if name in BATCH else study.summary()
        rows.append({"test": name, **stopping, f"power_at_{FIXED_SIZE}": float(study.power(FIXED_SIZE))})
    return pd.DataFrame(rows)


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    """Each test against `auto`, over the problems that both can take."""
    of_auto = table[table["test"] == "auto"].set_index("problem")["mean_stopping_time"]
    log_ratios = np.log(table["mean_stopping_time"] / table["problem"].map(of_auto))
    held_out = log_ratios.where(table["held_out"])
    groups = table.assign(log_ratio=log_ratios, held_out=held_out).groupby("test", sort=False)
    columns = {
        "problems": groups.size(),
        "pairs_over_auto_geomean": np.exp(groups["log_ratio"].mean()),
        "pairs_over_auto_held_out": np.exp(groups["held_out"].mean()),
        "pairs_over_auto_least": np.exp(groups["log_ratio"].min()),
        "censored_share": groups["censored_share"].mean(),
        f"power_at_{FIXED_SIZE}": groups[f"power_at_{FIXED_SIZE}"].mean(),
    }
    return pd.DataFrame(columns).reset_index()


def draw(table: pd.DataFrame) -> Figure:
    """Two grids of problems against tests. Darker is better in both."""
    figure = common.new_figure(2)
    figure.set_size_inches(16, 3 + 0.27 * table["problem"].nunique())
    panels = {
        "mean_stopping_time": ("Mean pairs to reject", "Blues_r", "log", "{:.0f}"),
        f"power_at_{FIXED_SIZE}": (f"Power at {FIXED_SIZE} pairs", "Blues", "linear", "{:.2f}"),
    }
    for ax, (column, (title, colours, scale, label)) in zip(figure.axes, panels.items(), strict=True):
        grid = table.pivot_table(column, "problem", "test", sort=False)
        ax.imshow(grid, cmap=colours, norm=scale, alpha=0.6, aspect="auto")
        for row, place in np.argwhere(grid.notna()):
            ax.text(place, row, label.format(grid.iat[row, place]), ha="center", va="center", fontsize=8)
        ax.set_xticks(range(grid.shape[1]), grid.columns, rotation=40, ha="right")
        ax.set_yticks(range(grid.shape[0]), grid.index)
        ax.set_title(title)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    parser, problems = common.parser(__doc__), KNOWN_DENSITIES | TUNING
    parser.add_argument("--held-out", action="store_true", help="run only the held-out problems")
    parser.add_argument("--problem", action="append", choices=problems, help="run only this one; may be repeated")
    parser.add_argument("--tests", nargs="+", choices=[*SEQUENTIAL, *ONE_COLUMN, *BATCH], help="just these and auto")
    parser.add_argument("--trials", type=int, default=32)
    args = parser.parse_args(argv)
    names = args.problem or (["cauchy shift"] if args.quick else [] if args.held_out else list(problems))
    if not args.problem and not args.quick:
        held_out = families.real("test", 12, holes=False) | families.generated("test", 12)
        problems, names = problems | held_out, [*names, *held_out]
    horizon, only = (
        (600, ("auto", "Howard-Ramdas", "oracle")) if args.quick else (1536, args.tests and ["auto", *args.tests])
    )
    tables = {name: compare(problems[name], args.trials, horizon, only) for name in tqdm(names, disable=None)}
    table = pd.concat(tables, names=["problem"]).reset_index("problem").reset_index(drop=True)
    table["held_out"] = ~table["problem"].isin(KNOWN_DENSITIES | TUNING)
    common.save(args.output, "comparison", table, draw(table))
    common.save(args.output, "comparison_summary", summarise(table))


if __name__ == "__main__":
    main()
