"""When one column of ten differs, how often does the report name another?

Each run is read twice: by `two_sample_test`, and by a `Monitor` whose report is read after each of five batches.
A wrong name is another column marked as differing, or named as one of a pair that go together differently.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from betjax.api.monitor import Monitor
from betjax.api.two_sample import two_sample_test
from betjax.reports.result import Result
from experiments import common

ALPHA, COLUMNS, ROWS, BATCHES = 0.05, 10, 400, 5

Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]

CHANGES: dict[str, Change] = {
    "level": lambda column, rng: column + 0.5,
    "spread": lambda column, rng: column * 1.7,
    "tails": lambda column, rng: np.where(rng.random(len(column)) < 0.12, column + 8, column),
    "missingness": lambda column, rng: np.where(rng.random(len(column)) < 0.12, np.nan, column),
}


def draw(rng: np.random.Generator, changed: int, change: Change | None) -> np.ndarray:
    """Correlated columns: the first five Gaussian, then skewed, heavy-tailed, rounded, binary and mostly zero."""
    table = 0.6 * rng.normal(size=(ROWS, 1)) + 0.8 * rng.normal(size=(ROWS, COLUMNS))
    for column, reshape in enumerate((np.exp, lambda z: z**3, np.round, lambda z: z > 0, lambda z: z * (z > 1.5)), 5):
        table[:, column] = reshape(table[:, column])
    if change:
        table[:, changed] = change(table[:, changed], rng)
    return table


def named(result: Result) -> set[int]:
    """Every column that the report names."""
    report = result.to_dict()
    alone = {column["name"] for column in report["columns"] if column["differs"]}
    return alone | set(report["link"]["columns"] if report["link"] else ())


def one_run(kind: str, seed: int) -> dict[str, object]:
    """What the two interfaces say about one pair of tables."""
    rng = np.random.default_rng([seed, list(CHANGES).index(kind)])
    changed = int(rng.integers(5))
    x, y = draw(rng, changed, None), draw(rng, changed, CHANGES[kind])
    result, monitor = two_sample_test(x, y, ALPHA, seed=seed), Monitor(alpha=ALPHA, seed=seed)
    ever = set().union(*map(named, map(monitor.update, np.split(x, BATCHES), np.split(y, BATCHES))))
    return {
        "difference": kind,
        "named right": changed in named(result),
        "right kind": result.explain().loc[changed, "kind"] == kind,
        "named wrong": bool(named(result) - {changed}),
        "named wrong at any look": bool(ever - {changed}),
    }


def main(argv: Sequence[str] | None = None) -> None:
    options = common.parse(__doc__, argv)
    runs = pd.DataFrame(one_run(kind, seed) for kind in CHANGES for seed in range(5 if options.quick else 250))
    groups = pd.concat([runs, runs.assign(difference="all")]).groupby("difference", sort=False)
    table = groups.mean().assign(runs=groups.size())
    figure = common.new_figure(2)
    table[["named right", "right kind"]].plot.bar(ax=figure.axes[0], rot=0, ylabel="share of runs", ylim=(0, 1.25))
    table[["named wrong", "named wrong at any look"]].plot.bar(ax=figure.axes[1], rot=0, ylim=(0, 1.5 * ALPHA))
    figure.axes[1].axhline(ALPHA, color="black", linestyle="--", label="alpha")
    figure.axes[1].legend()
    common.save(options.output, "attribution", table.reset_index(), figure)


if __name__ == "__main__":
    main()
