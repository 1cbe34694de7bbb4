"""Does every expert of the default test earn its place? Take each one's share away in turn, on training problems."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np
import pandas as pd
from tqdm import tqdm

import betjax as bj
from experiments import common, families

HORIZON = 1024
WIDEST = 16


def without_each_share(panel: bj.Panel) -> Iterator[tuple[str, bj.Panel]]:
    """Shares are leaves, so all these variants run the same compiled code."""
    leaves, structure = jax.tree.flatten_with_path(panel)
    for index, (path, share) in enumerate(leaves):
        setting = jax.tree_util.keystr(path[2:], simple=True, separator=" ")
        if "share" in setting and share:
            expert = panel.experts[path[1].idx]
            detail = expert.feature.__name__ if hasattr(expert, "feature") else setting
            values = [0.0 if other == index else value for other, (_, value) in enumerate(leaves)]
            yield f"{type(expert).__name__}: {detail}", structure.unflatten(values)


def more_missing(key: jax.Array, n: int) -> tuple[np.ndarray, np.ndarray]:
    """A problem that needs no real table, for the quick run."""
    rng = np.random.default_rng(0)
    xs, ys = np.where(rng.random((2, n, 1)) < [[[0.05]], [[0.3]]], np.nan, rng.normal(size=(2, n, 1)))
    return xs, ys


def main(argv: Sequence[str] | None = None) -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--problems", type=int, default=320, help="how many real ones, and as many generated")
    args = parser.parse_args(argv)
    problems = {"more missing: #0": more_missing}
    if not args.quick:
        problems = families.real("training", args.problems) | families.generated("training", args.problems)
    variants, log_pairs = {"all": bj.auto(), **dict(without_each_share(bj.auto()))}, {}
    for name, source in tqdm(problems.items(), disable=None):
        xs, ys = source(jax.random.key(1), HORIZON)
        if xs.shape[1] <= WIDEST:
            log_pairs[name] = {label: np.log(families.stopping_time(test, xs, ys)) for label, test in variants.items()}
    logs = pd.DataFrame(log_pairs)
    costs = (logs - logs.loc["all"]).drop("all")
    by_kind = np.exp(costs.T.groupby(lambda name: name.partition(":")[0]).mean())
    table = pd.DataFrame(
        {
            "without": costs.index,
            "pairs, geometric mean": np.exp(costs.mean(axis=1)),
            "pairs, at worst": by_kind.max(),
            "worst kind": by_kind.idxmax(),
        }
    )
    figure = common.new_figure()
    figure.axes[0].barh(table["without"], table["pairs, at worst"] - 1, left=1)
    figure.axes[0].set(xlabel="times more pairs on the kind of problem that misses it most", title="Removing one bet")
    figure.axes[0].tick_params(axis="y", labelsize=8)
    common.save(args.output, "ablation", table, figure)


if __name__ == "__main__":
    main()
