"""Textbook differences. Each kind picks its own width, dependence and strength, and gives a problem."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import special

from experiments.families.changes import Draw, between

_MARGINS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    *(lambda z: z,) * 5,
    np.exp,
    special.ndtr,
    lambda z: np.floor(np.exp(0.6 * z + 0.7)),
)


def _width(rng: Generator, least: int = 1, most: int = 64) -> int:
    return int(np.clip(round(np.exp(rng.normal(2.1, 0.95))), least, most))


def _root(rng: Generator, width: int) -> np.ndarray:
    """A square root of a correlation matrix: none, a chain, or a few factors."""
    lags, loadings = abs(np.subtract.outer(*[np.arange(width)] * 2)), rng.normal(size=(width, rng.integers(1, 4)))
    choices = np.eye(width), rng.uniform(0.3, 0.9) ** lags, loadings @ loadings.T + between(rng, 0.3, 3) * np.eye(width)
    root = np.linalg.cholesky(choices[rng.choice(3, p=[0.6, 0.2, 0.2])])
    return root / np.linalg.norm(root, axis=1, keepdims=True)


def _latent(rng: Generator, width: int, change: Callable[[Generator, np.ndarray], np.ndarray]) -> Draw:
    """Gaussian rows, changed in one sample, then seen through one monotone function and in a random column order."""
    root, margin, order = _root(rng, width), _MARGINS[rng.integers(len(_MARGINS))], rng.permutation(width)
    step = rng.choice([-1, 1])

    def draw(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        xs, ys = rng.normal(size=(2, n, width)) @ root.T
        return (margin(xs)[:, order], margin(change(rng, ys))[:, order])[::step]

    return draw


def _first(rng: Generator, width: int, values: Callable[[Generator, np.ndarray], np.ndarray]) -> Draw:
    return _latent(rng, width, lambda rng, rows: np.column_stack([values(rng, rows), rows[:, 1:]]))


def one_shift(rng: Generator) -> Draw:
    """One mean moves."""
    size = between(rng, 0.2, 0.7)
    return _first(rng, _width(rng), lambda rng, rows: rows[:, 0] + size)


def many_shifts(rng: Generator) -> Draw:
    """Several means move, or all; half the time they all go one way."""
    width = _width(rng, 3)
    shift = rng.normal(size=width) if rng.random() < 0.5 else rng.uniform(0.6, 1, width)
    shift[rng.choice([3, width, width]) :] = 0
    shift *= rng.uniform(0.3, 0.6) * width**0.1 / np.linalg.norm(shift)
    return _latent(rng, width, lambda rng, rows: rows + shift)


def heavy_shift(rng: Generator) -> Draw:
    """A shift of a Student's t column."""
    width, freedom, size = _width(rng, most=6), rng.choice([1, 1, 2, 3]), rng.uniform(0.35, 0.9)
    return lambda rng, n: tuple(rng.standard_t(freedom, (2, n, width)) + [[[0]], [[size]]] * np.eye(width)[0])


def scale(rng: Generator) -> Draw:
    """One column widens, or all do."""
    width = _width(rng)
    count = rng.choice([1, 1, width])
    factors = np.exp(rng.uniform(0.25, 0.55) / count**0.5 * (np.arange(width) < count))
    return _latent(rng, width, lambda rng, rows: rows * factors)


def shape(rng: Generator) -> Draw:
    """One column becomes skewed, heavy-tailed or two-humped, and keeps its mean and variance."""
    shapes = (
        lambda z: np.exp(0.45 * z),
        lambda z: z * abs(z) ** 0.6,
        lambda z: np.sign(z) + 0.9 * z,
    )
    bend = shapes[rng.integers(3)]
    typical = bend(rng.normal(size=100_000))
    return _first(rng, _width(rng, most=16), lambda rng, rows: (bend(rows[:, 0]) - typical.mean()) / typical.std())


def outliers(rng: Generator) -> Draw:
    """A few rows lie far out, in one column or in several."""
    width, share = _width(rng), between(rng, 0.03, 0.1)
    count = min(rng.choice([1, 1, 4]), width)
    offset = rng.choice([-1, 1], width) * rng.uniform(3, 6) / count**0.4 * (np.arange(width) < count)
    root = _root(rng, width)

    def draw(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        xs, ys = rng.normal(size=(2, n, width)) @ root.T
        return xs, ys + offset * (rng.random((n, 1)) < share)

    return draw


def coupling(rng: Generator) -> Draw:
    """One column comes to depend on another: mostly along a line, else along a curve."""
    link = (lambda z: z, lambda z: z, lambda z: (z**2 - 1) / 2**0.5)[rng.integers(3)]
    weight = rng.choice([-1, 1]) * rng.uniform(0.35, 0.75)
    return _first(
        rng, _width(rng, 2), lambda rng, rows: (1 - weight**2) ** 0.5 * rows[:, 0] + weight * link(rows[:, 1])
    )


def covariance(rng: Generator) -> Draw:
    """A new common factor."""
    width = _width(rng, 4, 32)
    loadings = rng.normal(size=width) if rng.random() < 0.5 else np.ones(width)
    loadings *= rng.uniform(1.1, 1.7) / np.linalg.norm(loadings)
    units = np.hypot(1, loadings)
    return _latent(rng, width, lambda rng, rows: (rows + loadings * rng.normal(size=(len(rows), 1))) / units)


def clusters(rng: Generator) -> Draw:
    """Clusters that change their shapes, or their weights."""
    reshaped = rng.random() < 0.6
    width, count = rng.integers(2, 4) if reshaped else _width(rng, 2), rng.integers(3, 13)
    centres = rng.normal(size=(count, width)) * (between(rng, 3, 10) if reshaped else between(rng, 0.7, 2))
    stretches = np.eye(width) + reshaped * 0.4 * rng.normal(size=(count, width, width))
    weights = np.exp((not reshaped) * 0.55 * rng.normal(size=count))

    def draw(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        of_x, of_y = rng.choice(count, n), rng.choice(count, n, p=weights / weights.sum())
        xs, ys = rng.normal(size=(2, n, width))
        return centres[of_x] + xs, centres[of_y] + np.einsum("ni,nij->nj", ys, stretches[of_y])

    return draw


def waves(rng: Generator) -> Draw:
    """A density that rises and falls along one or two columns of a cube."""
    width, height = _width(rng, most=5), rng.uniform(0.4, 0.9)
    count = min(rng.integers(1, 3), width)
    cycles, phases = rng.uniform(1, 4, count), rng.random(count)

    def draw(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        points = rng.random((4 * n + 100, width))
        density = 1 + height * np.cos(2 * np.pi * (cycles * points[:, :count] + phases)).prod(axis=1)
        return rng.random((n, width)), points[rng.random(len(points)) * (1 + height) < density][:n]

    return draw


def rates(rng: Generator) -> Draw:
    """One of several yes/no columns says yes more often."""
    chances = np.exp(rng.uniform(np.log(0.02), np.log(0.5), (1, 1, _width(rng, most=32)))).repeat(2, axis=0)
    chances[1, 0, 0] = np.sin(np.arcsin(chances[0, 0, 0] ** 0.5) + between(rng, 0.08, 0.25)) ** 2
    return lambda rng, n: tuple(rng.random((2, n, chances.shape[-1])) < chances)


def labels(rng: Generator) -> Draw:
    """A changed mix of labels, as indicator columns if they are few and as codes if not, beside other columns."""
    count, others = round(between(rng, 3, 100)), _width(rng, most=8)
    usual = rng.dirichlet(np.full(count, 2.0))
    changed = usual * np.exp(0.35 * count**0.2 * rng.normal(size=count))
    codes = np.eye(count) if count <= 20 else np.arange(count)[:, None]

    def side(rng: Generator, n: int, weights: np.ndarray) -> np.ndarray:
        return np.column_stack([rng.choice(codes, n, p=weights / weights.sum()), rng.normal(size=(n, others))])

    return lambda rng, n: (side(rng, n, usual), side(rng, n, changed))


KINDS = (
    *(one_shift, many_shifts, scale, coupling, outliers, clusters, heavy_shift, rates),
    *(one_shift, many_shifts, shape, covariance, outliers, clusters, waves, labels),
)
