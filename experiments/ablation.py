"""Does every expert of the default test earn its place? Take each one's share away in turn."""

from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import betjax as bj
from experiments import common, problems


def without_each_share(panel: bj.Panel) -> Iterator[tuple[str, bj.Panel]]:
    """Shares are leaves, so all these variants run the same compiled code."""
    leaves, structure = jax.tree.flatten_with_path(panel)
    for index, (path, _) in enumerate(leaves):
        setting = jax.tree_util.keystr(path[2:], simple=True, separator=" ")
        if "share" in setting:
            expert = panel.experts[path[1].idx]
            detail = expert.feature.__name__ if hasattr(expert, "feature") else setting
            values = [0.0 if other == index else value for other, (_, value) in enumerate(leaves)]
            yield f"{type(expert).__name__}: {detail}", structure.unflatten(values)


def more_missing(key: jax.Array, n: int) -> tuple[jax.Array, jax.Array]:
    """Only the default test takes missing values, so this problem is not among the common ones."""
    values, holes = jax.random.split(key)
    rates = jnp.full((2, 1, 5), 0.05).at[1, 0, 0].set(0.15)
    xs, ys = jnp.where(jax.random.bernoulli(holes, rates, (2, n, 5)), jnp.nan, jax.random.normal(values, (2, n, 5)))
    return xs, ys


def main(argv: Sequence[str] | None = None) -> None:
    args = common.parse(__doc__, argv)
    sources = {"more missing": more_missing} | ({} if args.quick else problems.PROBLEMS)
    variants = {"all": bj.auto(), **dict(without_each_share(bj.auto()))}
    trials = 2 if args.quick else 50

    def mean_pairs(test: bj.Panel, source: problems.Source) -> float:
        return bj.simulate(test, source, jax.random.key(0), trials, horizon=1024).stopping_time.mean()

    pairs = pd.DataFrame(
        {
            name: {label: mean_pairs(test, source) for label, test in variants.items()}
            for name, source in sources.items()
        }
    )
    cost = (pairs / pairs.loc["all"]).drop("all")
    table = pd.DataFrame(
        {
            "without": cost.index,
            "pairs, geometric mean": np.exp(np.log(cost).mean(axis=1)),
            "pairs, at worst": cost.max(axis=1),
            "worst problem": cost.idxmax(axis=1),
        }
    )
    figure = common.new_figure()
    figure.axes[0].barh(table["without"], table["pairs, at worst"] - 1, left=1)
    figure.axes[0].set(xlabel="times more pairs on the problem that misses it most", title="Removing one expert")
    figure.axes[0].tick_params(axis="y", labelsize=8)
    common.save(args.output, "ablation", table, figure)


if __name__ == "__main__":
    main()
