"""Networks that a neural witness can train."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.foundations.component import Component, PyTree, static
from betjax.foundations.numerics import flatten, float_dtype


class Network(Component):
    """A function of weights and one observation. Several outputs are rival heads, each trained to win alone."""

    def init(self, key: Array, example: PyTree) -> PyTree:
        """Random weights for observations shaped like `example`."""
        raise NotImplementedError

    def apply(self, weights: PyTree, point: PyTree) -> Array:
        """One score for each head."""
        raise NotImplementedError


class Custom(Network):
    """Any `(init, apply)` pair."""

    init_function: Callable[[Array, PyTree], PyTree] = static()
    apply_function: Callable[[PyTree, PyTree], Array] = static()

    def init(self, key: Array, example: PyTree) -> PyTree:
        return self.init_function(key, example)

    def apply(self, weights: PyTree, point: PyTree) -> Array:
        return self.apply_function(weights, point)


class Multiscale(Network):
    """The default."""

    hidden: int = 32
    waves: int = 256
    bandwidth: float | Array = 1.0
    a_lin: float = 0.3
    a_sp: float = 0.01
    k_sp: float = 10.0
    a_in: float = 1.0
    k_in: float = 1.0
    a_out: float = 1.0
    a_wave: float = 1.0
    a_quad: float = 1.0
    f1: float = 3.0
    f2: float = 9.0

    def init(self, key: Array, example: PyTree) -> dict[str, Array]:
        width, dtype = flatten(example).size, float_dtype(example)
        return {
            "hidden": jax.random.normal(key, (width + 1, self.hidden), dtype) * self.a_in / self.k_in,
            "output": jnp.zeros(self.hidden, dtype),
            "columns": jnp.zeros((3, width), dtype),
            "waves": jnp.zeros(self.waves, dtype),
        }

    def apply(self, weights: dict[str, Array], point: PyTree) -> Array:
        z = flatten(point)
        root = math.sqrt(z.size)
        linear = z @ weights["columns"][0] * self.a_lin / root
        sparse_weights = self.a_sp * jnp.sinh(jnp.clip(self.k_sp * weights["columns"][1:], -10, 10)) / root
        sparse = z @ sparse_weights[0] + z**2 @ sparse_weights[1]
        pre = self.k_in * (z @ weights["hidden"][1:] / root + weights["hidden"][0] / 2)
        deep = jnp.sqrt(1 + pre**2) @ weights["output"] * self.a_out / math.sqrt(self.hidden)
        rng = np.random.default_rng(0)
        directions = jnp.asarray(rng.normal(size=(z.size, self.waves)) / root / (2 * np.pi), z.dtype)
        wide = self.waves // 4
        turns = z @ directions * jnp.where(np.arange(self.waves) < wide, self.f1, self.f2) + jnp.asarray(
            rng.random(self.waves), z.dtype
        )
        phase = turns - jnp.round(turns)
        waves = 8 * phase * (1 - 2 * abs(phase)) * weights["waves"] * self.a_wave
        return jnp.stack(
            [linear, sparse, deep, waves[:wide].sum() / math.sqrt(wide), waves[wide:].sum() / math.sqrt(3 * wide)]
        )
