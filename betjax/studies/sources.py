"""Sources of simulated pairs. Each is a pure function `(key, n) -> (xs, ys)` with rows of shape `(dimension,)`."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.studies.source import IID, Source

__all__ = [
    "IID",
    "Blobs",
    "Bounded",
    "ChangePoint",
    "Contamination",
    "Drifting",
    "GaussianCorrelation",
    "GaussianScale",
    "GaussianShift",
    "HeavyTails",
    "Resample",
    "Source",
]


class GaussianShift(Source):
    """Normal columns with standard deviation `scale`; the first column of y has mean `shift`.

    The defaults are Experiment 1 of Shekhar and Ramdas, and `shift=0` is a null.
    """

    shift: float | Array = 0.5
    dimension: int = 10
    scale: float | Array = 1.0

    def validate(self) -> None:
        self.require("shift", np.isfinite, "finite")
        self.require_count("dimension")
        self.require_positive("scale")

    def draw(self, key: Array, times: Array) -> tuple[Array, Array]:
        x, y = self.scale * _normal_pairs(key, len(times), self.dimension)
        return x, y + self.shift * _first(y)

    def log_ratio(self, point: Array) -> Array:
        """The log of x's density over y's at one point."""
        return self.shift * (self.shift / 2 - point[0]) / self.scale**2


class GaussianScale(Source):
    """Standard normal columns; the first column of y has standard deviation `ratio`."""

    ratio: float | Array = 1.5
    dimension: int = 10

    def validate(self) -> None:
        self.require_positive("ratio")
        self.require_count("dimension")

    def draw(self, key: Array, times: Array) -> tuple[Array, Array]:
        x, y = _normal_pairs(key, len(times), self.dimension)
        return x, jnp.where(_first(y), self.ratio * y, y)

    def log_ratio(self, point: Array) -> Array:
        """The log of x's density over y's at one point."""
        return jnp.log(self.ratio) + point[0] ** 2 * (1 / self.ratio**2 - 1) / 2


class GaussianCorrelation(Source):
    """Standard normal columns; in y alone the first two have `correlation`. No column differs by itself."""

    correlation: float | Array = 0.5
    dimension: int = 5

    def validate(self) -> None:
        self.require("correlation", lambda value: abs(value) < 1, "between -1 and 1")
        self.require("dimension", lambda value: value >= 2, "at least 2")

    def draw(self, key: Array, times: Array) -> tuple[Array, Array]:
        x, y = _normal_pairs(key, len(times), self.dimension)
        return x, _correlate(y, self.correlation)

    def log_ratio(self, point: Array) -> Array:
        """The log of x's density over y's at one point."""
        return _log_normal(point, 0.0) - _log_normal(point, self.correlation)


class HeavyTails(Source):
    """Student's t columns, Cauchy at 1 degree of `freedom`; the first column of y is moved by `shift`."""

    shift: float | Array = 0.5
    dimension: int = 1
    freedom: float | Array = 1.0

    def validate(self) -> None:
        self.require("shift", np.isfinite, "finite")
        self.require_count("dimension")
        self.require_positive("freedom")

    def draw(self, key: Array, times: Array) -> tuple[Array, Array]:
        # Bailey's polar method: exact, and without the rejection loop of jax.random.t.
        radial, turn = jax.random.uniform(key, (2, 2, len(times), self.dimension))
        x, y = jnp.sqrt(self.freedom * jnp.expm1(-2 * jnp.log1p(-radial) / self.freedom)) * jnp.cos(2 * jnp.pi * turn)
        return x, y + self.shift * _first(y)

    def log_ratio(self, point: Array) -> Array:
        """The log of x's density over y's at one point."""
        ratio = (self.freedom + (point[0] - self.shift) ** 2) / (self.freedom + point[0] ** 2)
        return (self.freedom + 1) / 2 * jnp.log(ratio)


class Contamination(Source):
    """Standard normal columns; a `share` of y's rows are moved by `shift` in the first column."""

    share: float | Array = 0.05
    shift: float | Array = 4.0
    dimension: int = 5

    def validate(self) -> None:
        self.require("share", lambda share: 0 <= share <= 1, "between 0 and 1")
        self.require("shift", np.isfinite, "finite")
        self.require_count("dimension")

    def draw(self, key: Array, times: Array) -> tuple[Array, Array]:
        noise, coin = jax.random.split(key)
        x, y = _normal_pairs(noise, len(times), self.dimension)
        return x, y + self.shift * (jax.random.bernoulli(coin, self.share, (len(times), 1)) & _first(y))

    def log_ratio(self, point: Array) -> Array:
        """The log of x's density over y's at one point."""
        moved = -GaussianShift(self.shift).log_ratio(point)
        return -jnp.logaddexp(jnp.log1p(-self.share), jnp.log(self.share) + moved)


_BLOB_CENTRES = np.indices((3, 3)).reshape(2, 9).T
_BLOB_CORRELATIONS = np.array([-20, -22, -24, -26, 0, 20, 22, 24, 26]) / 30
_BLOB_WIDTH = 0.03**0.5


class Blobs(Source):
    """A 3 by 3 grid of round blobs in x and tilted ones in y, as in Pandeva et al. (2024). `tilt=0` is a null."""

    tilt: float | Array = 1.0

    def validate(self) -> None:
        self.require("tilt", lambda tilt: abs(tilt) <= 1, "between -1 and 1")

    def draw(self, key: Array, times: Array) -> tuple[Array, Array]:
        noise, choice = jax.random.split(key)
        x, y = _BLOB_WIDTH * _normal_pairs(noise, len(times), 2)
        blobs = jax.random.randint(choice, (2, len(times)), 0, 9)
        centres = jnp.asarray(_BLOB_CENTRES, x.dtype)[blobs]
        return x + centres[0], _correlate(y, self.tilt * jnp.asarray(_BLOB_CORRELATIONS)[blobs[1]]) + centres[1]

    def log_ratio(self, point: Array) -> Array:
        """The log of x's density over y's at one point."""
        offsets = ((point - _BLOB_CENTRES) / _BLOB_WIDTH).T
        round_, tilted = _log_normal(offsets, 0.0), _log_normal(offsets, self.tilt * _BLOB_CORRELATIONS)
        return jax.nn.logsumexp(round_) - jax.nn.logsumexp(tilted)


class Bounded(Source):
    """Uniform columns on [-1, 1]; the first column of y is skewed to have mean `shift`, on the same range."""

    shift: float | Array = 0.2
    dimension: int = 1

    def validate(self) -> None:
        self.require("shift", lambda shift: abs(shift) < 1, "between -1 and 1")
        self.require_count("dimension")

    def draw(self, key: Array, times: Array) -> tuple[Array, Array]:
        x, y = 1 - jax.random.uniform(key, (2, len(times), self.dimension))
        return 2 * x - 1, 2 * jnp.where(_first(y), y ** (1 / self._power), y) - 1

    def log_ratio(self, point: Array) -> Array:
        """The log of x's density over y's at one point."""
        return -jnp.log(self._power) - jax.scipy.special.xlogy(self._power - 1, (point[0] + 1) / 2)

    @property
    def _power(self) -> float | Array:
        """The a of the Beta(a, 1) law that, stretched to [-1, 1], has mean `shift`."""
        return (1 + self.shift) / (1 - self.shift)


class Drifting(Source):
    """Normal pairs whose means go round a circle in the first two columns, once every `period` pairs.

    Attributes:
        shared: The radius of the drift that both streams share. It leaves the null true.
        difference: How far y's mean lies beyond x's. Its direction turns too, so it averages to 0 over a period.
    """

    shared: float | Array = 3.0
    difference: float | Array = 0.0
    period: float | Array = 2000.0
    dimension: int = 2

    def validate(self) -> None:
        self.require("shared", np.isfinite, "finite")
        self.require("difference", np.isfinite, "finite")
        self.require_positive("period")
        self.require("dimension", lambda value: value >= 2, "at least 2")

    def draw(self, key: Array, times: Array) -> tuple[Array, Array]:
        x, y = _normal_pairs(key, len(times), self.dimension)
        angle = 2 * jnp.pi * times / self.period
        direction = jnp.zeros_like(x).at[:, 0].set(jnp.cos(angle)).at[:, 1].set(jnp.sin(angle))
        return x + self.shared * direction, y + (self.shared + self.difference) * direction


class ChangePoint(Source):
    """The pairs of `before` up to pair number `at`, and those of `after` from then on."""

    before: Source
    after: Source
    at: float | Array = 1000

    def validate(self) -> None:
        if not isinstance(self.before, Source) or not isinstance(self.after, Source):
            raise TypeError("ChangePoint joins two instances of Source")

    def draw(self, key: Array, times: Array) -> tuple[PyTree, PyTree]:
        pairs = self.before.draw(key, times), self.after.draw(key, times)
        return jax.tree.map(lambda before, after: jnp.where(times < self.at, before.T, after.T).T, *pairs)


class Resample(Source):
    """Rows drawn with replacement from numeric tables, which stand in for the two populations.

    This asks how soon a difference like theirs would be found. It does not test whether the tables differ.

    Attributes:
        x: An array or a data frame, with rows on the leading axis.
        y: Another with the same columns. If left out, both streams come from `x`, which is a null.
    """

    x: Array | np.ndarray
    y: Array | np.ndarray | None = None

    def __post_init__(self) -> None:
        x, y = self.x, self.x if self.y is None else self.y
        if hasattr(x, "columns") and hasattr(y, "columns"):
            if set(x.columns) != set(y.columns):
                raise ValueError(f"these columns are in one table only: {set(x.columns) ^ set(y.columns)}")
            y = y[x.columns]
        x, y = _on_device(x), _on_device(y)
        if not (x.ndim and y.ndim and x.size and y.size) or x.shape[1:] != y.shape[1:]:
            raise ValueError(f"the tables must have rows, and the same columns, but have shapes {x.shape}, {y.shape}")
        vars(self).update(x=x, y=y)

    def draw(self, key: Array, times: Array) -> tuple[Array, Array]:
        assert self.y is not None
        rows = jax.random.randint(key, (2, len(times)), 0, jnp.array([[len(self.x)], [len(self.y)]]))
        return jnp.asarray(self.x)[rows[0]], jnp.asarray(self.y)[rows[1]]


def _on_device(table: Array | np.ndarray) -> Array:
    """A table as floats, unless that would merge most of some column's values."""
    if isinstance(table, Array):
        return table
    try:
        exact = np.asarray(table, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Resample takes tables of numbers, so encode any other column first: {error}") from None
    rounded = jnp.asarray(exact)
    if exact.ndim and exact.size:
        step = np.spacing(np.fmax.reduce(abs(np.asarray(rounded))))
        spread = np.fmax.reduce(exact) - np.fmin.reduce(exact)
        if np.any((spread > 0) & (spread < 256 * step) & (exact != np.asarray(rounded)).any(axis=0)):
            raise ValueError(f"a column lies too far from 0 for {rounded.dtype}: subtract one origin from both tables")
    return rounded


def _normal_pairs(key: Array, rows: int, dimension: int) -> Array:
    # Drawn flat: on a CPU the generator is three times slower along a short last axis.
    return jax.random.normal(key, (2 * rows * dimension,)).reshape(2, rows, dimension)


def _first(rows: Array) -> np.ndarray:
    """A mask of the first column."""
    return np.arange(rows.shape[1]) == 0


def _correlate(rows: Array, correlation: float | Array) -> Array:
    """Give independent first and second columns of equal variance this correlation."""
    return rows.at[:, 1].set(correlation * rows[:, 0] + jnp.sqrt(1 - correlation**2) * rows[:, 1])


def _log_normal(point: Array, correlation: float | Array | np.ndarray) -> Array:
    """The log density, up to a constant, of two standard normal coordinates with this correlation."""
    rest = 1 - correlation**2
    return -(point[0] ** 2 + (point[1] - correlation * point[0]) ** 2 / rest + jnp.log(rest)) / 2
