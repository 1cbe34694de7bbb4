"""Networks that a neural witness can train."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.foundations.component import Component, PyTree, static
from betjax.foundations.numerics import flatten, float_dtype, matmul

__all__ = ["ConvNet", "Custom", "Multiscale", "Network"]

# Adam moves every weight at about the same speed, so a layer's gain is its own share of the learning rate.
_GAINS = {"linear": 8.0, "columns": 20.0, "hidden": 12.0, "output": 8.0, "coarse": 2.0, "fine": 32.0}
_COARSENESS = 3.6


class Network(Component):
    """A function of weights and one observation. Several outputs are rival heads, each trained to win alone."""

    def init(self, key: Array, example: PyTree) -> PyTree:
        """The first weights, a pytree of float arrays, for observations shaped like `example`."""
        raise NotImplementedError

    def apply(self, weights: PyTree, point: PyTree) -> Array:
        """A score for one observation, or a vector with one score for each head."""
        raise NotImplementedError


class Custom(Network):
    """Any `(init, apply)` pair, with the signatures of `Network`'s methods."""

    init_function: Callable[[Array, PyTree], PyTree] = static()
    apply_function: Callable[[PyTree, PyTree], Array] = static()

    def init(self, key: Array, example: PyTree) -> PyTree:
        return self.init_function(key, example)

    def apply(self, weights: PyTree, point: PyTree) -> Array:
        return self.apply_function(weights, point)


class Multiscale(Network):
    """The default: six small heads on a standardised observation, so that none's noise hides another's signal.

    In order, they look for a shift in many columns, a shift in a few, a change of shape in a few, dependence
    (a hidden layer), and coarse and fine local structure (fixed waves in random directions).

    Attributes:
        hidden: The width of the hidden layer.
        waves: The number of coarse waves. There are three times as many fine ones.
        bandwidth: The size of the detail that the fine waves see, in standard deviations.
    """

    hidden: int = 32
    waves: int = 64
    bandwidth: float | Array = 0.11

    def validate(self) -> None:
        self.require_count("hidden", "waves")
        self.require_positive("bandwidth")

    def init(self, key: Array, example: PyTree) -> dict[str, Array]:
        width, dtype = flatten(example).size, float_dtype(example)
        noise = jax.random.normal(key, (width + 2, self.hidden), dtype)
        return {
            "linear": jnp.zeros(width, dtype),
            "columns": jnp.zeros((4, width), dtype),
            "hidden": noise[1:] * (0.5 / _GAINS["hidden"]),
            "output": noise[0] * (0.05 / _GAINS["output"]),
            "coarse": jnp.zeros(self.waves, dtype),
            "fine": jnp.zeros(3 * self.waves, dtype),
        }

    def apply(self, weights: dict[str, Array], point: PyTree) -> Array:
        weights = {name: _GAINS[name] * value for name, value in weights.items()}
        z = flatten(point)
        # Growing exponentially with its evidence, one column's weight soon drowns out all the others.
        sparse = jnp.sinh(jnp.clip(weights["columns"], -10, 10)) / (100 * math.sqrt(z.size))
        shapes = jnp.concatenate([z**2, 4 * jax.nn.relu(z - 1), 4 * jax.nn.relu(-z - 1)])
        hidden = jnp.sqrt(1 + (_dense(z, weights["hidden"][1:]) + weights["hidden"][0] / 2) ** 2)
        heads = [
            _dense(z, weights["linear"]),
            matmul(z, sparse[0]),
            matmul(shapes, sparse[1:].ravel()),
            _dense(hidden, weights["output"]),
            _dense(_waves(z / (_COARSENESS * self.bandwidth), self.waves, z.size), weights["coarse"]),
            _dense(_waves(z / self.bandwidth, 3 * self.waves, 2), weights["fine"]),
        ]
        return jnp.stack(heads)


class ConvNet(Network):
    """A small network for images shaped `(height, width)` or `(height, width, channels)`.

    Its three heads read the pixels, the last feature map, and that map's average, which ignores position.

    Attributes:
        channels: The width of each 3 x 3 convolution. Each halves the height and the width.
    """

    channels: tuple[int, ...] = static(default=(16, 32))

    def validate(self) -> None:
        if not (isinstance(self.channels, tuple) and self.channels and min(self.channels) > 0):
            raise ValueError(f"ConvNet: channels must be a tuple of positive integers, not {self.channels!r}")

    def init(self, key: Array, example: Array) -> dict[str, PyTree]:
        if not isinstance(example, jax.Array | np.ndarray) or example.ndim not in (2, 3):
            raise ValueError(
                "ConvNet takes images shaped (height, width) or (height, width, channels), "
                f"but an observation has shape {jax.tree.map(jnp.shape, example)}"
            )
        dtype, widths = float_dtype(example), (jnp.atleast_3d(example).shape[2], *self.channels)
        filters = [
            jax.random.normal(jax.random.fold_in(key, layer), (9 * widths[layer] + 1, width), dtype) / _GAINS["hidden"]
            for layer, width in enumerate(self.channels)
        ]
        features = jax.eval_shape(_convolve, filters, example)
        sizes = {"pixels": example.size, "map": features.size, "average": widths[-1]}
        return {"filters": filters, **{name: jnp.zeros(size, dtype) for name, size in sizes.items()}}

    def apply(self, weights: dict[str, PyTree], point: Array) -> Array:
        features = _convolve(weights["filters"], point)
        inputs = {"pixels": point, "map": features, "average": features.mean(axis=(0, 1))}
        return _GAINS["output"] * jnp.stack([_dense(value.ravel(), weights[name]) for name, value in inputs.items()])


def _dense(inputs: Array, weights: Array) -> Array:
    return matmul(inputs, weights) / math.sqrt(len(weights))


def _waves(z: Array, count: int, columns: int) -> Array:
    """Random Fourier features that each read a few columns. The draw is the same every time."""
    rng = np.random.default_rng(0)
    columns = min(columns, z.size)
    read = rng.permuted(np.tile(np.arange(z.size) < columns, (count, 1)), axis=1).T
    directions = read * rng.normal(size=read.shape) / (2 * np.pi * math.sqrt(columns))
    turns = matmul(z, directions.astype(z.dtype)) + rng.random(count).astype(z.dtype)
    # Two parabolas a period: within 0.06 of the sine, and they vectorise.
    phase = turns - jnp.round(turns)
    return 16 * phase * (0.5 - abs(phase))


def _convolve(filters: list[Array], image: Array) -> Array:
    """Each filter is a matrix with a row for each of a patch's values, then one of biases."""
    features = jnp.atleast_3d(image)
    for layer in filters:
        kernel = (_GAINS["hidden"] / math.sqrt(len(layer))) * layer
        convolved = jax.lax.conv_general_dilated(
            features[None].astype(layer.dtype),
            kernel[:-1].reshape(3, 3, features.shape[2], -1),
            window_strides=(2, 2),
            padding="SAME",
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
        features = jax.nn.silu(convolved[0] + kernel[-1])
    return features
