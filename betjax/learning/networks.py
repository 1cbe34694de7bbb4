"""Networks that a neural witness can train."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import Component, PyTree, static
from betjax.core.numerics import flatten, float_dtype, matmul

__all__ = ["ConvNet", "Custom", "Embedding", "Multiscale", "Network"]

# Adam moves every weight at about the same speed, so a layer's gain is its own share of the learning rate.
_HIDDEN_GAIN = 6.0
_OUTPUT_GAIN = 4.0
_SPARSE_GAIN = 10.0
_WAVE_GAIN = 16.0


class Network(Component):
    """A function of weights and one observation. Several outputs are rival heads, each trained to win alone."""

    @staticmethod
    def of(model: Any, frozen: str | Sequence[str] = ()) -> "Network":
        """Anything that `neural` takes, such as a Flax or Equinox model, with its weights apart from its functions."""
        from betjax.learning.models import as_network  # which imports this module

        return as_network(model, frozen)

    def init(self, key: Array, example: PyTree) -> PyTree:
        """The first weights, a pytree of float arrays, for observations shaped like `example`."""
        raise NotImplementedError

    def apply(self, weights: PyTree, point: PyTree) -> Array:
        """A score for one observation, or a vector with one score for each head."""
        raise NotImplementedError

    def apply_in_training(self, weights: PyTree, points: PyTree, key: Array) -> tuple[Array, PyTree]:
        """The scores of a batch of past observations, and the weights with any running statistics moved on."""
        return jax.vmap(self.apply, (None, 0))(weights, points), weights

    def trainable(self, weights: PyTree) -> PyTree:
        """The weights, with None in place of each that the optimizer must leave alone."""
        return weights


class Custom(Network):
    """Any `(init, apply)` pair, with the signatures of `Network`'s methods."""

    init_function: Callable[[Array, PyTree], PyTree] = static()
    apply_function: Callable[[PyTree, PyTree], Array] = static()

    def init(self, key: Array, example: PyTree) -> PyTree:
        return self.init_function(key, example)

    def apply(self, weights: PyTree, point: PyTree) -> Array:
        return self.apply_function(weights, point)

    def trainable(self, weights: PyTree) -> PyTree:
        has_statistics = isinstance(weights, Mapping) and "batch_stats" in weights  # as Flax's `init` gives them
        return jax.tree.map_with_path(
            lambda path, leaf: None if has_statistics and path[0].key == "batch_stats" else leaf, weights
        )


class Multiscale(Network):
    """The default: six small heads on a standardised observation, so that none's noise hides another's signal.

    In order, they look for a shift in many columns, a shift in a few, a change of shape in a few, dependence
    (a layer of smooth bends), any smooth difference (a layer of sines), and fine structure (fixed, short waves).

    Attributes:
        hidden: The width of the two hidden layers.
        waves: The number of fixed waves.
        bandwidth: The size of the detail that they see, in standard deviations.
    """

    hidden: int = 32
    waves: int = 256
    bandwidth: float | Array = 0.125

    def validate(self) -> None:
        self.require_count("hidden", "waves")
        self.require_positive("bandwidth")

    def init(self, key: Array, example: PyTree) -> dict[str, Array]:
        width, dtype = flatten(example).size, float_dtype(example)
        bends, sines = jax.random.normal(key, (2, width + 2, self.hidden), dtype)
        return {
            "linear": jnp.zeros(width, dtype),
            "columns": jnp.zeros((4, width), dtype),
            "bends": bends[1:] * (0.5 / _HIDDEN_GAIN),
            "bends_out": bends[0] * (0.05 / _OUTPUT_GAIN),
            "sines": sines[1:] * (1.5 / _HIDDEN_GAIN),
            "sines_out": sines[0] * (0.05 / _OUTPUT_GAIN),
            "waves_out": jnp.zeros(self.waves, dtype),
        }

    def apply(self, weights: dict[str, Array], point: PyTree) -> Array:
        z = flatten(point)
        bounded = z * jax.lax.rsqrt(1 + z**2 / 2)
        shapes = jnp.concatenate([z**2, 4 * jax.nn.relu(z - 1), 4 * jax.nn.relu(-z - 1)])
        # Growing exponentially with its evidence, one column's weight soon drowns out all the others.
        sparse = jnp.sinh(jnp.clip(_SPARSE_GAIN * weights["columns"], -10, 10)) / (100 * math.sqrt(z.size))
        heads = [
            _dense(bounded, weights["linear"], _OUTPUT_GAIN),
            matmul(bounded, sparse[0]),
            matmul(shapes, sparse[1:].ravel()),
            _dense(jnp.sqrt(1 + _hidden(z, weights["bends"]) ** 2), weights["bends_out"], _OUTPUT_GAIN),
            _dense(_sine(_hidden(z, weights["sines"])), weights["sines_out"], _OUTPUT_GAIN),
            _dense(_fixed_waves(z / self.bandwidth, self.waves), weights["waves_out"], _WAVE_GAIN),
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
            jax.random.normal(jax.random.fold_in(key, layer), (9 * widths[layer] + 1, width), dtype) / _HIDDEN_GAIN
            for layer, width in enumerate(self.channels)
        ]
        features = jax.eval_shape(_convolve, filters, example)
        sizes = {"pixels": example.size, "map": features.size, "average": widths[-1]}
        return {"filters": filters, **{name: jnp.zeros(size, dtype) for name, size in sizes.items()}}

    def apply(self, weights: dict[str, PyTree], point: Array) -> Array:
        features = _convolve(weights["filters"], point)
        inputs = {"pixels": point, "map": features, "average": features.mean(axis=(0, 1))}
        return jnp.stack([_dense(value.ravel(), weights[name], _OUTPUT_GAIN) for name, value in inputs.items()])


class Embedding(Network):
    """Features for a deep kernel: the columns, each on a learned scale, and a few outputs of one hidden layer.

    Attributes:
        hidden: The width of that layer.
        outputs: The number of features that it adds.
    """

    hidden: int = 32
    outputs: int = 4

    def validate(self) -> None:
        self.require_count("hidden", "outputs")

    def init(self, key: Array, example: PyTree) -> dict[str, Array]:
        width, dtype = flatten(example).size, float_dtype(example)
        draws = jax.random.normal(key, (width + 1 + self.outputs, self.hidden), dtype)
        return {
            "log_scales": jnp.zeros(width, dtype),
            "hidden": draws[self.outputs :] / _HIDDEN_GAIN,
            "outputs": draws[: self.outputs].T * 0.05,
        }

    def apply(self, weights: dict[str, Array], point: PyTree) -> Array:
        z = flatten(point)
        learned = _dense(jnp.tanh(_hidden(z, weights["hidden"])), weights["outputs"], 1)
        return jnp.concatenate([z * jnp.exp(_OUTPUT_GAIN * weights["log_scales"]) / math.sqrt(z.size), learned])


def _dense(inputs: Array, weights: Array, gain: float) -> Array:
    return matmul(inputs, weights) * (gain / math.sqrt(len(weights)))


def _hidden(inputs: Array, weights: Array) -> Array:
    """The first row holds the biases."""
    return _dense(inputs, weights[1:], _HIDDEN_GAIN) + weights[0] * (_HIDDEN_GAIN / 2)


def _sine(angles: Array) -> Array:
    """Two parabolas a period: within 0.06 of the sine, and cheaper."""
    turns = angles / (2 * math.pi)
    phase = turns - jnp.round(turns)
    return 16 * phase * (0.5 - abs(phase))


def _fixed_waves(z: Array, count: int) -> Array:
    """Fourier features. A quarter read one column and the rest two, since more would blur fine detail."""
    wave = np.arange(count)
    first = wave % z.size
    second = (first + 1 + wave // z.size % max(z.size - 1, 1)) % z.size
    # Multiples of irrational numbers cover the frequencies, directions and phases more evenly than random draws.
    frequency, direction, phase = np.sqrt([[2], [3], [5]]) * wave % 1
    frequency, direction = 0.3 + 1.3 * np.sqrt(frequency), np.pi * direction * (wave >= count // 4)
    matrix = np.zeros((z.size, count), z.dtype)
    matrix[first, wave] += frequency * np.cos(direction)
    matrix[second, wave] += frequency * np.sin(direction)
    return _sine(matmul(z, matrix) + (2 * np.pi * phase).astype(z.dtype))


def _convolve(filters: list[Array], image: Array) -> Array:
    """Each filter is a matrix with a row for each of a patch's values, then one of biases."""
    features = jnp.atleast_3d(image)
    for layer in filters:
        kernel = (_HIDDEN_GAIN / math.sqrt(len(layer))) * layer
        convolved = jax.lax.conv_general_dilated(
            features[None].astype(layer.dtype),
            kernel[:-1].reshape(3, 3, features.shape[2], -1),
            window_strides=(2, 2),
            padding="SAME",
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision=jax.lax.Precision.HIGHEST,
        )
        features = jax.nn.silu(convolved[0] + kernel[-1])
    return features
