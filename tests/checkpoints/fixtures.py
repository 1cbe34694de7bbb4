"""The monitors whose checkpoints every later release must open.

`python -m tests.checkpoints.fixtures FOLDER` writes them, with what each reported then and after one more batch.
It uses the manual's names alone. Never rewrite the folder of a released format.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd

import betjax as bj


def noise(start, columns, rows=75):
    """Made without a random generator, whose output may change between NumPy versions."""
    return (np.arange(start, start + columns * rows, dtype=np.int64) ** 3 % 10_007 / 10_007).reshape(columns, rows)


def mixed(number):
    def sample(start, shift):
        gaps, amount, plan = noise(start, 3)
        return pd.DataFrame(
            {
                "amount": np.where(gaps < 0.1, np.nan, amount + shift),
                "plan": np.array(["free", "team", "année"])[(3 * plan).astype(int)],
                "seen": pd.to_datetime(1_700_000_000 + (600 * gaps).astype(int), unit="s"),
            }
        )

    return sample(1000 * number + 100, 0.0), sample(1000 * number + 600, 0.25)


def numbers(number):
    return noise(2000 * number + 100, 2, 150).T, noise(2000 * number + 900, 2, 150).T * [0.6, 1]


def column(number):
    return tuple(sample[:, 0] for sample in numbers(number))


class OwnWitness(bj.Witness):
    rate: float = 0.1

    def init(self, key, example):
        return {"direction": jnp.zeros(example.shape)}

    def score(self, state, point):
        return 8 * state["direction"] @ point

    def learn(self, state, x, y):
        return {"direction": state["direction"] + self.rate * (x - y - state["direction"])}


class OwnTest(bj.BettingTest):
    def init(self, key, example):
        return {"total": jnp.zeros((), example.dtype)}

    def advance(self, state, xs, ys):
        path = state["total"] + jnp.cumsum(jnp.log1p(0.5 * jnp.tanh(xs - ys)[:, 0]))
        return {"total": path[-1]}, bj.Info(path, jnp.zeros(len(path), bool), jnp.zeros(len(path), jnp.int32))


def two_humps(block):
    return 1.4 * jnp.cos(2 * jnp.pi * block.rank)


def first_weights(key, example):
    return jnp.full(example.shape, 0.1)


def linear(weights, point):
    return weights @ point


def with_statistics(key, example):
    return {"params": first_weights(key, example), "batch_stats": {"mean": jnp.full(example.shape, 0.5)}}


def centred(variables, point):
    return variables["params"] @ (point - jax.lax.stop_gradient(variables["batch_stats"]["mean"]))


def own_panel():
    panel = bj.columnwise()
    return panel.replace(experts=(*panel.experts, bj.experts.EachColumn("spread", 0.1, two_humps)))


def warm():
    test = bj.neural(bj.networks.Multiscale(4, 8), replay=64)
    return bj.warm_start(test, bj.run_with_state(test, *(sample[:64] for sample in numbers(4)))[0])


class Case(NamedTuple):
    build: Callable
    batch: Callable
    own: bool = False
    """Whether `load` needs the test again."""


CASES = {
    "auto": Case(bj.auto, mixed),
    "columnwise": Case(bj.columnwise, numbers),
    "neural": Case(bj.neural, numbers),
    "warm_start": Case(warm, numbers),
    "kernel_mmd": Case(lambda: bj.kernel_mmd(capacity=256), numbers),
    "kolmogorov_smirnov": Case(lambda: bj.kolmogorov_smirnov(256), column),
    "bounded_mean": Case(lambda: bj.bounded_mean([0, -1], 1), numbers),
    "pool": Case(
        lambda: bj.pool(
            bj.kernel_mmd("oga", 0.5, 64, kernel="laplace"),
            bj.kernel_mmd("erm", capacity=64, kernel="polynomial", payoff=bj.payoffs.Sigmoid(bj.payoffs.arctan)),
            bj.kernel_mmd("rescaled", capacity=64, kernel="linear", bettor=bj.bettors.Constant(0.3)),
            bj.kolmogorov_smirnov(thresholds=[0.3, 0.6], bettor=bj.bettors.UniversalPortfolio()),
            bj.columnwise(),
            weights=[1, 2, 3, 4, 5],
        ),
        column,
    ),
    "competitors": Case(
        lambda: bj.pool(bj.competitors.nearest_neighbours(320), bj.competitors.kd_switch(2, 320)), numbers
    ),
    "own_witness": Case(lambda: bj.Game(OwnWitness()), numbers, own=True),
    "own_network": Case(lambda: bj.neural((first_weights, linear), optax.adamw, 0.1, replay=64), numbers, own=True),
    "own_statistics": Case(lambda: bj.neural((with_statistics, centred), replay=64), numbers, own=True),
    "own_feature": Case(own_panel, numbers, own=True),
    "own_test": Case(OwnTest, numbers, own=True),
}


def users(number):
    """Three rows a user, and three times as many in x as in y."""
    x, y = (pd.DataFrame({"spend": noise(3000 * number + rows, 1, rows)[0]}) for rows in (450, 150))
    return x.assign(user=1000 * number + x.index // 3), (y + 0.4).assign(user=1000 * number + 500 + y.index // 3)


def events(number):
    draw, value = noise(1000 * number + 100, 2, 20 if number == 1 else 300)
    return pd.DataFrame({"arm": np.array(list("AABC"))[(4 * draw).astype(int)], "value": value + 0.5 * (draw > 0.75)})


def readings(number):
    return pd.DataFrame(noise(1000 * number + 100, 2, 300).T + np.array([0.5 * (number == 2), 0]), columns=["a", "b"])


def in_series(number, shift=0.0):
    """Format 2's `alarm_in_series` has batch 0 as its reference, and has read 1, and then 2 and 3 with a shift of 2."""
    a, b = noise(2000 * number + 100, 2, 600)
    return pd.DataFrame({"a": 20 + np.convolve(a - 0.5, 0.8 ** np.arange(30))[:600], "b": b + shift})


class Stream(NamedTuple):
    """What format 1 could not hold. It is saved after two batches."""

    kind: str
    build: Callable
    batch: Callable


def monitor_of(name, **options):
    return lambda: bj.Monitor(getattr(bj, name)(), alpha=0.001, **options)


def series(number):
    """Random walks, far from zero."""
    return tuple(50 + (noise(1000 * number + start, 1, 200)[0] - 0.5).cumsum() for start in (100, 600))


STREAMS = {
    "auto_final": Stream("Monitor", monitor_of("auto_final"), numbers),
    "deep_kernel": Stream("Monitor", monitor_of("deep_kernel"), numbers),
    "units": Stream("Monitor", monitor_of("auto", unit="user", tolerance=0.05), users),
    "arms": Stream("Monitor", monitor_of("auto", by="arm", control="A"), lambda number: (events(number),)),
    "series": Stream("Monitor", monitor_of("auto"), series),
    "alarm": Stream("Detector", lambda: bj.Detector(readings(9)), lambda number: (readings(3 - number),)),
    "detector": Stream("Detector", lambda: bj.Detector(readings(9)), lambda number: (readings(number),)),
}


def flat(report, path=""):
    """The numbers and verdicts of a `to_dict()`, by their paths. Its wording may change."""
    if isinstance(report, dict | list):
        parts = report.items() if isinstance(report, dict) else enumerate(report)
        return {where: leaf for key, part in parts for where, leaf in flat(part, f"{path}/{key}").items()}
    return {} if report is None or isinstance(report, str) else {path: float(f"{report:.6g}")}


def summary(result):
    columns = result.explain().sort_index()
    return {
        "stopping_time": result.stopping_time,
        "pvalue": result.pvalue,
        "log_wealth": result.log_wealth.round(4).tolist(),
        "log_evalues": columns["log_evalue"].round(4).tolist(),
        "x": columns["x"].tolist(),
        "y": columns["y"].tolist(),
    }


def write(folder):
    expected = {}
    for name, case in CASES.items():
        monitor = bj.Monitor(case.build(), alpha=0.001, seed=1, shuffle=False)
        saved = summary(monitor.update(*case.batch(0)))
        monitor.save(folder / f"{name}.npz")
        expected[name] = {"saved": saved, "resumed": summary(monitor.update(*case.batch(1)))}
    for name, stream in STREAMS.items():
        running = stream.build()
        for number in (0, 1):
            running.update(*stream.batch(number))
        saved = running.status if stream.kind == "Detector" else running.result
        running.save(folder / f"{name}.npz")
        expected[name] = {"saved": flat(saved.to_dict()), "resumed": flat(running.update(*stream.batch(2)).to_dict())}
    bj.Monitor(alpha=0.2).save(folder / "unused.npz")
    for path in folder.glob("*.npz"):
        path.chmod(0o644)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
