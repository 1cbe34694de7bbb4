"""Every test through every interface. Each case is measured in a process of its own."""

import contextlib
import io
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import betjax as bj
from betjax import cli, competitors
from experiments.timing import clock

TRIALS = 20
BATCH = 170


def _log_ratio(point: jax.Array) -> jax.Array:
    return 0.5 * (0.25 - point[0])


def _pair_log_ratio(x: jax.Array, y: jax.Array) -> jax.Array:
    return -_log_ratio(y)


RECIPES = {
    "auto": bj.auto,
    "columnwise": bj.columnwise,
    "neural": bj.neural,
    "kernel_mmd": bj.kernel_mmd,
    "kolmogorov_smirnov": bj.kolmogorov_smirnov,
    "bounded_mean": lambda: bj.bounded_mean(-9, 9),
}
COMPETITORS = {
    "oracle": lambda: competitors.oracle(_log_ratio),
    "likelihood_ratio": lambda: competitors.likelihood_ratio(_pair_log_ratio),
    "sprt": lambda: competitors.sprt(_pair_log_ratio),
    "darling_robbins": competitors.darling_robbins,
    "howard_ramdas": competitors.howard_ramdas,
    "manole_ramdas_ks": competitors.manole_ramdas_ks,
    "manole_ramdas_mmd": competitors.manole_ramdas_mmd,
    "balsubramani_ramdas": competitors.balsubramani_ramdas,
    "nearest_neighbours": competitors.nearest_neighbours,
    "kd_switch": competitors.kd_switch,
    "batch_mmd": lambda: competitors.batch_mmd(1700),
    "batch_classifier": lambda: competitors.batch_classifier(1700),
}
ONE_COLUMN = ("kolmogorov_smirnov", "darling_robbins", "howard_ramdas", "manole_ramdas_ks")


class Case(NamedTuple):
    test: str
    interface: str
    pairs: int
    columns: int
    mixed: bool = False


def all_cases() -> list[Case]:
    """Odd sizes throughout, so that none fits a block or was tuned to."""

    def usual(test: str, *interfaces: str) -> list[Case]:
        return [Case(test, interface, 1700, 1 if test in ONE_COLUMN else 7) for interface in interfaces]

    cases = [case for test in RECIPES for case in usual(test, *INTERFACES)]
    cases.remove(Case("columnwise", "betjax compare", 1700, 7))
    cases += [case for test in COMPETITORS for case in usual(test, "scan of step", "run", "simulate")]
    lengths = {"auto": (100, 100_000, 1_000_000), "neural": (100, 100_000), "kernel_mmd": (100, 100_000)}
    lengths["bounded_mean"] = (1_000_000,)
    cases += [Case(test, "two_sample_test", pairs, 7) for test in lengths for pairs in lengths[test]]
    cases += [Case(test, "two_sample_test", 1700, width) for test in lengths for width in (1, 41, 410, 4096)]
    cases.append(Case("kolmogorov_smirnov", "two_sample_test", 100_000, 1))
    for interface in ("two_sample_test", "Monitor.update", "betjax compare"):
        cases += [Case("auto", interface, pairs, 12, mixed=True) for pairs in (1700, 100_000)]
    return [*cases, Case("auto", "betjax compare", 1_000_000, 7), Case("auto", "betjax compare", 1700, 4096)]


def draw(pairs: int, columns: int) -> np.ndarray:
    """Two Gaussian samples that do not differ, so that nothing stops early."""
    return np.random.default_rng(0).normal(size=(2, pairs, columns))


def _mixed_table(values: np.ndarray) -> pd.DataFrame:
    """Numbers with gaps, text, flags and dates, in turn."""
    kinds = (
        lambda column: np.where(column > 1.5, np.nan, column),
        lambda column: np.array(["north", "east", "south", "west", "centre"])[(abs(column) * 7).astype(int) % 5],
        lambda column: column > 0.5,
        lambda column: np.datetime64("2024-06-01") + (column * 40).astype("timedelta64[D]"),
    )
    return pd.DataFrame({f"c{index}": kinds[index % 4](column) for index, column in enumerate(values.T)})


def _samples(case: Case) -> list[np.ndarray] | list[pd.DataFrame]:
    return [_mixed_table(rows) if case.mixed else rows for rows in draw(case.pairs, case.columns)]


def _on_device(function: Callable[..., object], test: bj.SequentialTest, case: Case) -> clock.Call:
    compiled, (xs, ys) = jax.jit(function), jnp.asarray(draw(case.pairs, case.columns))
    return lambda: compiled(test, xs, ys)


def _scan_of_step(test: bj.SequentialTest, case: Case, folder: Path) -> clock.Call:
    def scan(test: bj.SequentialTest, xs: jax.Array, ys: jax.Array) -> object:
        return jax.lax.scan(test.step, test.init(jax.random.key(0), xs[0]), (xs, ys))[1]

    return _on_device(scan, test.within(case.pairs), case)


def _run(test: bj.SequentialTest, case: Case, folder: Path) -> clock.Call:
    return _on_device(bj.run, test, case)


def _grad_of_run(test: bj.SequentialTest, case: Case, folder: Path) -> clock.Call:
    return _on_device(jax.grad(lambda test, xs, ys: bj.run(test, xs, ys).log_wealth[-1], argnums=1), test, case)


def _simulate(test: bj.SequentialTest, case: Case, folder: Path) -> clock.Call:
    source = bj.sources.GaussianShift(0, case.columns)
    return lambda: bj.simulate(test, source, jax.random.key(0), TRIALS, case.pairs)


def _two_sample_test(test: bj.BettingTest, case: Case, folder: Path) -> clock.Call:
    x, y = _samples(case)
    return lambda: bj.two_sample_test(x, y, test=test)


def _monitor(test: bj.BettingTest, case: Case, folder: Path) -> clock.Call:
    x, y = _samples(case)

    def stream() -> None:
        monitor = bj.Monitor(test)
        for start in range(0, case.pairs, BATCH):
            monitor.update(x[start : start + BATCH], y[start : start + BATCH])

    return stream


def _compare(test: bj.BettingTest, case: Case, folder: Path) -> clock.Call:
    os.environ["XDG_CACHE_HOME"] = str(folder)  # an empty compilation cache, and not the user's
    paths = write_csvs(_samples(case), folder)
    bounds = ["--bounds", "-9", "9"] if case.test == "bounded_mean" else []

    def command() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            if cli.main(["compare", *paths, "--test", case.test, *bounds]) == cli.ERROR:
                raise RuntimeError(f"betjax compare failed on {case}")

    return command


def write_csvs(samples: list[np.ndarray] | list[pd.DataFrame], folder: Path) -> list[str]:
    """Save two samples, and give the paths."""
    paths = [str(folder / name) for name in ("x.csv", "y.csv")]
    for sample, path in zip(samples, paths, strict=True):
        pd.DataFrame(sample).add_prefix("v").to_csv(path, index=False, float_format="%.5f")
    return paths


INTERFACES = {
    "scan of step": _scan_of_step,
    "run": _run,
    "grad of run": _grad_of_run,
    "simulate": _simulate,
    "two_sample_test": _two_sample_test,
    "Monitor.update": _monitor,
    "betjax compare": _compare,
}


def measure(case: Case) -> dict[str, object]:
    """Time the first call and later ones, and see how far they raise the memory, compiler included."""
    with tempfile.TemporaryDirectory() as folder:
        call = INTERFACES[case.interface]((RECIPES | COMPETITORS)[case.test](), case, Path(folder))
        idle = clock.megabytes("VmRSS")
        clock.reset_peak_memory()
        first, later = clock.seconds(call), clock.steady(call)
        peak = clock.megabytes("VmHWM") - idle
    pairs = case.pairs * (TRIALS if case.interface == "simulate" else 1)
    figures = {"compile s": max(first - later, 0), "steady s": later, "us a pair": 1e6 * later / pairs, "peak MB": peak}
    return case._asdict() | figures
