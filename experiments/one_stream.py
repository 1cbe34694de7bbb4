"""Do the tests of one stream keep their level, and how many rows do they need?

Goodness of fit and model-X are simulated on fresh streams. `goodness_of_fit_test` is then given tables as they come;
unless a row says otherwise, its power is against a shift of 0.5.
"""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from scipy import signal

import betjax as bj
from experiments import common


def normal(z: Array) -> Array:
    return -jnp.sum(z**2) / 2


def cauchy(z: Array) -> Array:
    return -jnp.sum(jnp.log1p(z**2))


def exponential(z: Array) -> Array:
    return jnp.sum(jnp.where(z > 0, -z, -jnp.inf))


class Changed(bj.sources.Source):
    """Independent columns, the first of which is moved, scaled, or made Laplace with variance 1."""

    draws: Callable[..., Array] = bj.static()
    width: int = 1
    shift: float = 0.0
    scale: float = 1.0
    laplace: float = 0.0

    def draw(self, key: Array, times: Array) -> Array:
        usual, other = jax.random.split(key)
        z = self.draws(usual, (len(times), self.width))
        first = jnp.where(self.laplace, jax.random.laplace(other, (len(times),)) / 2**0.5, z[:, 0])
        return z.at[:, 0].set(self.shift + self.scale * first)


class Confounded(bj.Component):
    """x and y both follow z. What is x's own moves y's mean, or its spread."""

    mean: float = 0.0
    spread: float = 0.0

    def __call__(self, key: Array, n: int) -> tuple[Array, Array, Array]:
        z, own, noise = jnp.split(jax.random.normal(key, (n, 5)), [3, 4], axis=1)
        y = z[:, :1] + jnp.sin(2 * z[:, 1:2]) + self.mean * own + jnp.exp(self.spread * own) * noise
        return z[:, :1] + own, y, z


def x_given_z(key: Array, z: Array) -> Array:
    return z[:1] + jax.random.normal(key, (1,))


def streams(quick: bool) -> pd.DataFrame:
    changes = {"null": {}, "shift 0.4": {"shift": 0.4}, "scale 1.4": {"scale": 1.4}}
    shapes = changes | {"Laplace": {"laplace": 1.0}}
    targets = {
        "normal": (normal, Changed(jax.random.normal), shapes),
        "normal, 5 columns": (normal, Changed(jax.random.normal, 5), shapes),
        "Cauchy": (cauchy, Changed(jax.random.cauchy), changes),
        "exponential": (exponential, Changed(jax.random.exponential), changes),
    }
    cases = {f"fit: {name}": (bj.goodness_of_fit(density), *rest) for name, (density, *rest) in targets.items()}
    effects = {"null": {}, "mean 0.4": {"mean": 0.4}, "spread 0.5": {"spread": 0.5}}
    cases["model-X"] = bj.conditional_independence(x_given_z), Confounded(), effects
    tables = []
    for name, (test, source, settings) in list(cases.items())[: 1 if quick else None]:
        for label, setting in settings.items():
            trials = 10 if quick else 200 if label == "null" else 50
            tables.append(bj.sweep({name: test}, {label: source.replace(**setting)}, jax.random.key(5), trials, 800))
    return pd.concat(tables)[["test", "source", "trials", "rejection_rate", "mean_stopping_time", "standard_error"]]


def chain(rng: np.random.Generator, rows: int, memory: float, width: int = 1) -> np.ndarray:
    noise = rng.normal(size=(rows + 2000, width)) * (1 - memory**2) ** 0.5
    return signal.lfilter([1], [1, -memory], noise, axis=0)[2000:]


def metropolis(rng: np.random.Generator, rows: int, step: float, width: int = 1) -> np.ndarray:
    states = [rng.normal(size=width)]
    for move, luck in zip(step * rng.normal(size=(rows - 1, width)), rng.exponential(size=rows - 1), strict=True):
        states.append(states[-1] + move * (move @ (2 * states[-1] + move) < 2 * luck))
    return np.array(states)


TABLES: dict[str, Callable[[np.random.Generator], np.ndarray]] = {
    "500 independent rows": lambda rng: rng.normal(size=500),
    "the same, sorted": lambda rng: np.sort(rng.normal(size=500)),
    "the same, to one decimal": lambda rng: rng.normal(size=500).round(1),
    "AR(0.3), 150 rows": lambda rng: chain(rng, 150, 0.3),
    "AR(0.6), 60 rows": lambda rng: chain(rng, 60, 0.6),
    "AR(0.8), 20 rows": lambda rng: chain(rng, 20, 0.8),
    "AR(0.9), 30 rows": lambda rng: chain(rng, 30, 0.9),
    "AR(0.9), 2,000 rows": lambda rng: chain(rng, 2000, 0.9),
    "AR(0.99), 5,000 rows": lambda rng: chain(rng, 5000, 0.99),
    "Metropolis, 1,000 long steps": lambda rng: metropolis(rng, 1000, 8.0),
    "Metropolis, 2,000 steps in 3 columns": lambda rng: metropolis(rng, 2000, 1.0, 3),
}


def tables(quick: bool) -> pd.DataFrame:
    def rejects(z: np.ndarray) -> bool:
        return bj.goodness_of_fit_test(z, normal).rejected

    rngs, rows = [np.random.default_rng(seed) for seed in range(4 if quick else 100)], []
    for name, draw in list(TABLES.items())[: 2 if quick else None]:
        samples = [draw(rng) for rng in rngs]
        rows.append((name, np.mean([*map(rejects, samples)]), np.mean([rejects(z + 0.5) for z in samples[:25]])))
    waits = [rng.exponential(size=500) for rng in rngs]
    alarms = [[bj.goodness_of_fit_test(z * scale, exponential).rejected for z in waits] for scale in (1, 1.4)]
    rows.append(("500 exponential rows, scaled by 1.4", *np.mean(alarms, axis=1)))
    growing = [rng.normal(size=400) for rng in rngs]
    ever = [any(rejects(z[:size]) for size in range(20, 401, 20)) for z in growing]
    rows.append(("20 reruns as 400 rows arrive", np.mean(ever), np.nan))
    return pd.DataFrame(rows, columns=["table", "false alarms", "power"])


def main(argv: Sequence[str] | None = None) -> None:
    args = common.parse(__doc__, argv)
    common.save(args.output, "one_stream", streams(args.quick))
    common.save(args.output, "one_stream_tables", tables(args.quick))


if __name__ == "__main__":
    main()
