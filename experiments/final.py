"""The power of `final=True` and of MMD-FUSE, on problems for which the best batch tests' power is published.

The mixture and the ripples are from Biggs, Schrab and Gretton (2023), with MMD-FUSE's power. The blobs are from
Liu et al. (2020), with the power of Kübler et al.'s AutoML test (2022).
"""

from collections.abc import Sequence

import jax
import numpy as np
import pandas as pd
from numpy.random import Generator
from tqdm import tqdm

import betjax as bj
from betjax.competitors import fuse_pvalue
from experiments import common
from experiments.families.changes import Draw


def mixture(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Gaussians at the corners of a square, of which y has one wider."""
    corners = rng.choice([-20.0, 20.0], (2, n, 2))
    widths = np.where((corners < 0).all(axis=2, keepdims=True), [[[1.0]], [[1.3]]], 1)
    xs, ys = rng.normal(corners, widths)
    return xs, ys


def ripple(width: int, height: float) -> Draw:
    """The unit cube. In y, each half of each axis holds a bump up and a bump down, with a sign for each cell."""

    def draw(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        points, signs = rng.random((3 * n + 100, width)), rng.choice([-1, 1], 2**width)
        quarters, within = np.divmod(4 * points, 1)
        bumps = (-1) ** quarters * np.exp(1 - 1 / (4 * within * (1 - within)).clip(1e-9))
        density = 1 + height * signs[(quarters // 2).astype(int) @ 2 ** np.arange(width)] * bumps.prod(axis=1)
        return rng.random((n, width)), points[rng.uniform(0, 1 + height, len(points)) < density][:n]

    return draw


def blobs(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Nine round Gaussians on a grid, against nine that lean."""
    cells, (xs, ys) = rng.integers(9, size=(2, n)), rng.normal(size=(2, n, 2))
    lean = np.array([-20, -22, -24, -26, 0, 20, 22, 24, 26])[cells[1]] / 30
    ys[:, 1] = lean * ys[:, 0] + np.sqrt(1 - lean**2) * ys[:, 1]
    xs, ys = np.stack(np.divmod(cells, 3), axis=-1) + np.sqrt(0.03) * np.stack([xs, ys])
    return xs, ys


PUBLISHED: dict[str, tuple[Draw, dict[int, float]]] = {
    "blobs": (blobs, {360: 0.984, 180: 0.56}),
    "mixture": (mixture, {500: 0.18, 1000: 0.38, 2000: 0.765}),
    "ripple in 1 column": (ripple(1, 0.2), {500: 0.215, 1000: 0.43, 2000: 0.79}),
    "ripple in 2 columns": (ripple(2, 0.4), {500: 0.165, 1000: 0.43, 2000: 0.805}),
    "no difference": (ripple(2, 0), {180: 0.05}),
}


def powers(draw: Draw, rows: int, trials: int, fuse_rows: int) -> dict[str, float]:
    """The share of trials in which each test rejects."""
    verdicts = []
    for seed in range(trials):
        xs, ys = draw(np.random.default_rng(seed), rows)
        final = bj.two_sample_test(xs, ys, seed=seed, final=True)
        verdicts.append({"final": final.rejected, "e-value above 20": final.evalue >= 20})
        if rows <= fuse_rows:
            verdicts[-1]["MMD-FUSE"] = bool(fuse_pvalue(jax.random.key(seed), xs, ys, permutations=204) <= 0.05)
    return pd.DataFrame(verdicts).mean().to_dict()


def main(argv: Sequence[str] | None = None) -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--fuse-rows", type=int, default=1000, help="MMD-FUSE is slow, so it is left out above this")
    args = parser.parse_args(argv)
    cases = [(name, rows, power) for name, (_, known) in PUBLISHED.items() for rows, power in known.items()]
    trials, fuse_rows = (3, 0) if args.quick else (args.trials, args.fuse_rows)
    table = pd.DataFrame(
        {"problem": name, "rows": rows, "published": power, **powers(PUBLISHED[name][0], rows, trials, fuse_rows)}
        for name, rows, power in tqdm(cases[:1] if args.quick else cases, disable=None)
    )
    figure = common.new_figure()
    axes = figure.axes[0]
    axes.axline((0, 0), slope=1, color="grey", linewidth=1)
    for test, marker in zip(table.columns[3:], "o^x", strict=False):
        axes.plot(table["published"], table[test], marker, label=test)
    axes.set(xlabel="published power", ylabel="measured power", xlim=(0, 1.03), ylim=(-0.03, 1.03))
    axes.legend()
    common.save(args.output, "final", table, figure)


if __name__ == "__main__":
    main()
