"""Do the intervals cover at every look, how wide are they, and what do a tolerance and several arms find?"""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
import pandas as pd

import betjax as bj
from betjax.core import bounds
from experiments import common

ALPHA = 0.05
SIZES = 1000, 3000, 10_000, 30_000, 100_000
IDLE = bj.Game(bj.witnesses.Fixed(jnp.sum), bettor=bj.bettors.Constant(0))  # The effects owe nothing to the test.

Draw = Callable[[np.random.Generator, int], dict[str, np.ndarray]]
Row = tuple[str, float]


def columns(rng: np.random.Generator, rows: int) -> dict[str, np.ndarray]:
    return {
        "Bernoulli(0.1)": (rng.random(rows) < 0.1) * 1.0,
        "Beta(2, 5)": rng.beta(2, 5, rows),
        "normal": rng.normal(size=rows),
        "log-normal, 95% zeros": rng.lognormal(0, 1.5, rows) * (rng.random(rows) < 0.05),
    }


def users(rng: np.random.Generator, rows: int) -> dict[str, np.ndarray]:
    ids = rng.integers(count := max(rows // 10, 1), size=rows)
    return {
        "user": rng.integers(2**50, size=count)[ids],
        "ten rows a user": rng.lognormal(size=count)[ids] + rng.normal(size=rows),
    }


def coverage(trials: int) -> list[Row]:
    """The share of streams in which no interval ever misses, over 14 looks at up to 20,000 rows."""
    found, looks = [], np.diff(np.geomspace(100, 20_000, 14).astype(int), prepend=0)
    for split, draw, options in ((0.5, columns, {}), (0.1, columns, {}), (0.5, users, {"unit": "user"})):
        covered = []
        for rng in map(np.random.default_rng, range(trials)):
            monitor, known = bj.Monitor(IDLE, independent=True, **options), {} if options else {"Beta(2, 5)": (0, 1)}
            batches = ((draw(rng, int(rows * (1 - split))), draw(rng, int(rows * split))) for rows in looks)
            effects = pd.concat(monitor.update(*batch).effects(bounds=known) for batch in batches)
            covered.append(((effects["low"] <= 0) & (effects["high"] >= 0)).groupby("column", sort=False).all())
        found += [
            (f"coverage, {name}, {split:.0%} in y", share) for name, share in pd.DataFrame(covered).mean().items()
        ]
    return found


def growthbook(x: np.ndarray, y: np.ndarray) -> float:
    """The half-width of its sequential interval."""
    error = np.sqrt(x.var() / len(x) + y.var() / len(y))
    return float(error * bounds.standard_errors(np.float64(len(x) + len(y)), ALPHA))


def hedged(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The width of Waudby-Smith and Ramdas's hedged sequence for a mean in [0, 1], with its running intersection."""
    times, means = np.arange(1, len(values) + 1), np.linspace(1e-4, 1 - 1e-4, 2000)
    variances = (0.25 + np.cumsum((values - (0.5 + values.cumsum()) / (times + 1)) ** 2)) / (times + 1)
    bets = np.sqrt(2 * np.log(2 / ALPHA) / (np.append(0.25, variances[:-1]) * times * np.log1p(times)))

    def kept(mean: float) -> np.ndarray:
        up, down = np.minimum(bets, 0.5 / mean), -np.minimum(bets, 0.5 / (1 - mean))
        wealth = np.maximum(*(np.log1p(bet * (values - mean)).cumsum() for bet in (up, down)))
        return np.maximum.accumulate(wealth)[sizes - 1] < np.log(2 / ALPHA)

    return np.sum([kept(mean) for mean in means[abs(means - values.mean()) < 0.1]], axis=0) / len(means)


def widths(sizes: Sequence[int]) -> list[Row]:
    """Geometric means over the sizes."""
    rng, ratios = np.random.default_rng(0), []
    for rows in sizes:
        x, y = columns(rng, rows // 2), columns(rng, rows // 2)
        effects = bj.two_sample_test(x, y, test=IDLE, independent=True).effects()
        ratios.append((effects["high"] - effects["low"]) / 2 / [growthbook(x[name], y[name]) for name in effects.index])
    logs = np.log(pd.DataFrame(ratios).replace(np.inf, np.nan))
    found = [(f"width over GrowthBook's, {name}", ratio) for name, ratio in np.exp(logs.mean()).items()]
    for name, values in list(columns(rng, sizes[-1]).items())[:2]:
        mean, at = bj.intervals.Mean(), np.array(sizes)
        low, high = mean.interval(bj.run(mean, values), ALPHA)
        ours = (np.minimum.accumulate(high) - np.maximum.accumulate(low))[at - 1]
        found.append((f"width over the hedged sequence's, {name}", np.exp(np.log(ours / hedged(values, at)).mean())))
    return found


def lift(trials: int) -> list[Row]:
    """A rate of 10% against 11.5%, split 90/10, with ten looks at up to 60,000 rows."""
    found = []
    for rng in map(np.random.default_rng, range(trials)):
        x, y, monitor = rng.random((10, 5400)) < 0.1, rng.random((10, 600)) < 0.115, bj.Monitor()
        results = [monitor.update(*batch) for batch in zip(x, y, strict=True)]
        theirs = any(
            y[:day].mean() - x[:day].mean() > growthbook(x[:day].ravel(), y[:day].ravel()) for day in range(1, 11)
        )
        found.append((theirs, any(result.effects()["low"].iloc[0] > 0 for result in results), results[-1].rejected))
    names = "GrowthBook's formula", "the interval", "the test"
    return [(f"lift found by {name}", share) for name, share in zip(names, np.mean(found, axis=0), strict=True)]


def tolerance(trials: int, rows: int) -> list[Row]:
    found = []
    for shift in (0.02, 0.12, 0.3, 1):
        draws = (rng.normal([[0], [shift]], size=(2, rows)) for rng in map(np.random.default_rng, range(trials)))
        results = [bj.two_sample_test(x, y, tolerance=0.05) for x, y in draws]
        for what in ("rejected", "within_tolerance", "changed"):
            found.append((f"shift {shift}, tolerance 0.05: {what}", np.mean([getattr(own, what) for own in results])))
    return found


def arms(trials: int) -> list[Row]:
    """4,000 events at 70/10/10/10 under a shared trend, with one arm shifted by 0.4 or none."""
    found = []
    for shift in (0, 0.4):
        named = []
        for rng in map(np.random.default_rng, range(trials)):
            labels = rng.choice(list("ABCD"), 4000, p=[0.7, 0.1, 0.1, 0.1])
            log = pd.DataFrame({"arm": labels, "value": rng.normal(np.linspace(0, 3, 4000) + shift * (labels == "C"))})
            monitor = bj.Monitor(by="arm", control="A")
            results = bj.compare(log, "arm", "A"), [monitor.update(event) for event in log.to_dict("records")][-1]
            named.append(
                [[own.arms["C"].rejected, own.arms["B"].rejected or own.arms["D"].rejected] for own in results]
            )
        for how, (shifted, others) in zip(("in hand", "an event at a time"), np.mean(named, axis=0), strict=True):
            found += [
                (f"C shifted by {shift}, {how}: C named", shifted),
                (f"C shifted by {shift}, {how}: B or D named", others),
            ]
    return found


def main(argv: Sequence[str] | None = None) -> None:
    args = common.parse(__doc__, argv)
    if args.quick:
        rows = [*coverage(1), *widths(SIZES[:1])]
    else:
        rows = [*coverage(100), *widths(SIZES), *lift(40), *tolerance(5, 40_000), *arms(20)]
    common.save(args.output, "effects", pd.DataFrame(rows, columns=["what", "value"]))


if __name__ == "__main__":
    main()
