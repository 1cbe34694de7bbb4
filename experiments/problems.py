"""Two-sample problems, as JAX sources. Defaults were chosen with these in view; `families` has a set that is not."""

from collections.abc import Callable
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, random
from sklearn import datasets

Draw = Callable[[Array, int], Array]
Source = Callable[[Array, int], tuple[Array, Array]]


def against(first: Draw, second: Draw) -> Source:
    """Independent streams from two samplers."""

    def source(key: Array, n: int) -> tuple[Array, Array]:
        x_key, y_key = random.split(key)
        return first(x_key, n).astype(float), second(y_key, n).astype(float)

    return source


def changed(draw: Draw, change: Callable[[Array], Array]) -> Source:
    """A sampler against a function of itself."""
    return against(draw, lambda key, n: change(draw(key, n)))


def columns(sampler: Callable[..., Array], width: int, **settings: object) -> Draw:
    """Independent columns from one of `jax.random`'s samplers."""
    return lambda key, n: sampler(key, shape=(n, width), **settings)


def normal(width: int, covariance: np.ndarray | None = None) -> Draw:
    """A centred Gaussian."""
    root = np.eye(width) if covariance is None else np.linalg.cholesky(covariance)
    return lambda key, n: random.normal(key, (n, width)) @ root.T


def mixture(usual: Draw, rare: Draw, share: float) -> Draw:
    """Each row from `rare` with probability `share`."""

    def draw(key: Array, n: int) -> Array:
        coin, first, second = random.split(key, 3)
        return jnp.where(random.bernoulli(coin, share, (n, 1)), rare(first, n), usual(second, n))

    return draw


def first_column(special: Callable[[Array, int], Array], width: int) -> Draw:
    """One special column among Gaussian ones."""
    return lambda key, n: normal(width)(key, n).at[:, 0].set(special(random.fold_in(key, 1), n).ravel())


def around(centres: np.ndarray, noise: float | np.ndarray) -> Draw:
    """Gaussian clusters."""

    def draw(key: Array, n: int) -> Array:
        pick, jitter = random.split(key)
        return random.choice(pick, centres, (n,)) + noise * random.normal(jitter, (n, centres.shape[1]))

    return draw


@cache
def _table(name: str) -> tuple[np.ndarray, np.ndarray]:
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def reweighted(name: str, weight: Callable[[np.ndarray], np.ndarray]) -> Source:
    """One of scikit-learn's tables resampled evenly, against the same weighted by a function of its target."""

    def source(key: Array, n: int) -> tuple[Array, Array]:
        rows, target = _table(name)
        x_key, y_key = random.split(key)
        return random.choice(x_key, rows, (n,)), random.choice(y_key, rows, (n,), p=weight(target) * 1.0)

    return source


def _on_first(width: int, *values: float, rest: float = 0.0) -> np.ndarray:
    return np.r_[values, np.full(width - len(values), rest)]


def _equicorrelated(width: int, correlation: float) -> np.ndarray:
    return correlation + (1 - correlation) * np.eye(width)


def _factors(width: int, factors: int, seed: int) -> np.ndarray:
    loadings = np.random.default_rng(seed).normal(size=(width, factors))
    return loadings @ loadings.T / factors + 0.25 * np.eye(width)


def _direction(width: int, seed: int) -> np.ndarray:
    vector = np.random.default_rng(seed).normal(size=width)
    return vector / np.linalg.norm(vector)


def _ring(wobble: float) -> Draw:
    def draw(key: Array, n: int) -> Array:
        turn, noise = random.split(key)
        angle = random.uniform(turn, (n, 1), maxval=2 * np.pi)
        radius = 1 + wobble * jnp.sin(5 * angle) + 0.1 * random.normal(noise, (n, 1))
        return radius * jnp.hstack([jnp.cos(angle), jnp.sin(angle)])

    return draw


def _bent(rows: Array) -> Array:
    return rows.at[:, 1].set(0.9 * rows[:, 1] + 0.31 * (rows[:, 0] ** 2 - 1))


def mostly_zero(rates: np.ndarray) -> Draw:
    """Columns that are 0, except for lognormal values at these rates."""

    def draw(key: Array, n: int) -> Array:
        coin, size = random.split(key)
        return random.bernoulli(coin, rates, (n, len(rates))) * random.lognormal(size, shape=(n, len(rates)))

    return draw


def _one_hot(chances: np.ndarray) -> Draw:
    return lambda key, n: jax.nn.one_hot(random.choice(key, len(chances), (n,), p=chances), len(chances))


def _wild(width: int) -> Draw:
    return lambda key, n: random.lognormal(key, 2.0, (n, width))


def _codes(favoured: np.ndarray) -> Draw:
    return first_column(lambda key, n: random.choice(key, len(favoured), (n,), p=1.0 + 4 * favoured), 6)


def _heavy(width: int) -> Draw:
    return lambda key, n: random.normal(key, (n, width)) / abs(random.normal(random.fold_in(key, 1), (n, 1)))


_GRID = np.array([(a, b) for a in range(4) for b in range(4)], float)
_CLUSTERS = np.random.default_rng(3).normal(size=(8, 10))

TUNING: dict[str, Source] = {
    "one of 5 shifted": changed(normal(5), lambda x: x - _on_first(5, 0.4)),
    "4 of 30 shifted": changed(normal(30), lambda x: x + _on_first(30, 0.3, -0.3, 0.3, -0.3)),
    "oblique shift": changed(normal(10), lambda x: x + 0.55 * _direction(10, 0)),
    "factor model shift": changed(normal(30, _factors(30, 3, 1)), lambda x: x + 0.4 * _direction(30, 2)),
    "lognormal scaled": changed(columns(random.lognormal, 5), lambda x: x * _on_first(5, 1.6, rest=1)),
    "all 10 wider": changed(normal(10), lambda x: 1.12 * x),
    "skewed": against(normal(5), first_column(lambda key, n: (random.gamma(key, 2.0, (n,)) - 2) / 2**0.5, 5)),
    "heavier tails": against(normal(3), first_column(lambda key, n: random.t(key, 3.0, (n,)) / 3**0.5, 3)),
    "weakly correlated": against(normal(10), normal(10, _equicorrelated(10, 0.15))),
    "loosened": against(normal(5, _equicorrelated(5, 0.9)), normal(5, _equicorrelated(5, 0.85))),
    "bent": changed(normal(5), _bent),
    "rare events": against(mostly_zero(np.full(10, 0.03)), mostly_zero(_on_first(10, 0.12, rest=0.03))),
    "new cluster": against(normal(10), mixture(normal(10), around(1.2 * _CLUSTERS[:1], 0.4), 0.08)),
    "wobbly ring": against(_ring(0), _ring(0.1)),
    "cancer mix": reweighted("breast_cancer", lambda benign: 2.5 - 1.5 * benign),
    "other factors": against(
        normal(10, np.eye(10) + _factors(10, 8, 5) / 2), normal(10, np.eye(10) + _factors(10, 8, 6) / 2)
    ),
    "all 20 nudged": changed(normal(20), lambda x: x + 0.1),
    "one of 8 collinear": changed(normal(8, _equicorrelated(8, 0.8)), lambda x: x + _on_first(8, 0.22)),
    "one pair of 16": changed(normal(16), lambda x: x.at[:, 9].set(0.8 * x[:, 9] + 0.6 * x[:, 2])),
    "wild rows": against(columns(random.lognormal, 12), mixture(columns(random.lognormal, 12), _wild(12), 0.15)),
    "shuffled codes": against(_codes(np.arange(80) % 2), _codes(np.arange(80) // 2 % 2)),
    "dropouts": against(normal(4), mixture(normal(4), around(_on_first(4, -5)[None], 1.0), 0.05)),
    "laplace shift": changed(columns(random.laplace, 3), lambda x: x + _on_first(3, 0.5)),
    "dense shift in 50": changed(normal(50), lambda x: x + 0.8 * _direction(50, 4)),
    "multivariate cauchy": changed(_heavy(4), lambda x: x + _on_first(4, 0.5, -0.5)),
    "one of 20 narrower": changed(normal(20), lambda x: x * _on_first(20, 0.6, rest=1)),
    "bimodal": against(normal(2), first_column(around(np.array([[-0.9], [0.9]]), 0.436), 2)),
    "counts": against(columns(random.poisson, 8, lam=2.0), columns(random.poisson, 8, lam=_on_first(8, 2.7, rest=2))),
    "category mix": against(_one_hot(np.full(6, 1 / 6)), _one_hot(np.array([5, 4, 3, 3, 3, 2]) / 20)),
    "stretched grid": against(around(_GRID, 0.1), around(_GRID, np.array([0.16, 0.07]))),
    "cluster weights": against(around(_CLUSTERS, 0.5), around(_CLUSTERS[[0, 0, 1, 1, *range(8)]], 0.5)),
    "wine mix": reweighted("wine", lambda cultivar: 1 + 1.5 * (cultivar == 1)),
    "odd digits": reweighted("digits", lambda digit: 1 + 1.5 * (digit % 2)),
    "diabetes severity": reweighted("diabetes", lambda progression: progression),
}
