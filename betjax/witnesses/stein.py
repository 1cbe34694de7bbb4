"""The kernel Stein witness: a vector field that moves the past rows towards a known density."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import Component, PyTree
from betjax.core.nulls import Null, Stein, Subject
from betjax.core.numerics import flatten, matmul, safe_divide, safe_sqrt
from betjax.witnesses.base import Offer, Witness

_STEEPEST = 0.9
_WARM_UP = 4
_FARTHEST = 4.0


class Field(Component):
    """A space of vector fields on whitened rows, linear in its weights: a kernel's, by its features."""

    def shape(self, width: int) -> tuple[int, ...]:
        """Of the weights."""
        raise NotImplementedError

    def apply(self, weights: Array, u: Array) -> Array:
        """The field at a vector."""
        raise NotImplementedError

    def lipschitz(self, weights: Array) -> Array:
        """A bound on its Lipschitz constant. The test's validity rests on this."""
        raise NotImplementedError


class Shift(Field):
    """The constant kernel, which sees a wrong mean."""

    def shape(self, width: int) -> tuple[int, ...]:
        return (width,)

    def apply(self, weights: Array, u: Array) -> Array:
        return weights

    def lipschitz(self, weights: Array) -> Array:
        return jnp.zeros((), weights.dtype)


class Stretch(Field):
    """The linear kernel, which sees a wrong covariance."""

    def shape(self, width: int) -> tuple[int, ...]:
        return width, width

    def apply(self, weights: Array, u: Array) -> Array:
        return matmul(weights + weights.T, u)

    def lipschitz(self, weights: Array) -> Array:
        return _norm(weights + weights.T)


class Waves(Field):
    """A Gaussian kernel by Fourier features (Rahimi and Recht, 2007).

    Attributes:
        bandwidth: In standard deviations, times the root of the number of columns if they are read jointly.
        joint: Whether it reads whole rows. Otherwise each column is moved by its own value, which is far less noisy.
    """

    bandwidth: float | Array = 1.0
    joint: bool = True

    def validate(self) -> None:
        self.require_positive("bandwidth")

    def shape(self, width: int) -> tuple[int, ...]:
        return width, 2 * len(self._frequencies(width))

    def apply(self, weights: Array, u: Array) -> Array:
        frequencies = self._frequencies(len(u)).astype(u.dtype)
        angles = (matmul(frequencies, u) if self.joint else frequencies.T * u[:, None]) / self.bandwidth
        return jnp.sum(weights * jnp.concatenate([jnp.cos(angles), jnp.sin(angles)], axis=-1), axis=1)

    def lipschitz(self, weights: Array) -> Array:
        size = _norm(weights) if self.joint else jax.vmap(_norm)(weights).max()
        return size * float(np.linalg.norm(self._frequencies(len(weights)), 2)) / self.bandwidth

    def _frequencies(self, width: int) -> np.ndarray:
        if self.joint:
            return np.random.default_rng(0).normal(size=(32 + 2 * width, width)) / math.sqrt(width)
        return np.array([[0.1], [0.3], [0.52], [0.76], [1.04], [1.38], [2.0]])  # quantiles of a half-normal


class _Tally(NamedTuple):
    total: Array  # of Stein's operator applied to each feature, over past rows
    noise: Array  # of those terms' squared norms
    curvature: Array  # of their squares along the total before them


class _SteinState(NamedTuple):
    seen: Array
    mean: Array
    scatter: Array
    tallies: tuple[_Tally, ...]


class KernelStein(Witness):
    """For each kernel k, the mean of `k(z_i, .) grad log p(z_i) + grad k(z_i, .)` over past rows.

    This is the field that attains the kernel Stein discrepancy (Liu et al., 2016; Chwialkowski et al., 2016). It is
    shrunk by its own noise, given a Newton step's length, and kept gentle enough to move no two points together.
    Rows are whitened by their running covariance, so units and correlations need no care.

    Attributes:
        target: The null, which holds the density p.
        fields: The kernels, each of which gives one score.
    """

    target: Stein
    fields: tuple[Field, ...] = (Shift(), Stretch(), Waves(1.0, False), Waves(0.3, False), Waves(0.7), Waves(0.25))

    def init(self, key: Array, example: PyTree) -> _SteinState:
        zeros = jnp.zeros_like(flatten(example))
        zero = zeros.sum()
        tallies = tuple(_Tally(jnp.zeros(field.shape(len(zeros)), zero.dtype), zero, zero) for field in self.fields)
        return _SteinState(jnp.zeros((), jnp.int32), zeros, jnp.diag(zeros), tallies)

    def score(self, state: _SteinState, point: PyTree) -> Array:
        root, inverse = _whitening(state)
        weights = [_weights(field, tally, state.seen) for field, tally in zip(self.fields, state.tallies, strict=True)]

        def fields(z: Array) -> Array:
            u = matmul(inverse, z - state.mean)
            return matmul(
                jnp.stack([field.apply(own, u) for field, own in zip(self.fields, weights, strict=True)]), root.T
            )

        return self.target.gaps(point, fields)

    def observe(self, state: _SteinState, row: PyTree) -> _SteinState:
        (root, inverse), z = _whitening(state), flatten(row)
        u, ready = matmul(inverse, z - state.mean), state.seen >= _WARM_UP
        slope = matmul(root.T, jax.grad(self.target.flat_density(row))(z))
        usable = ready & jnp.isfinite(slope).all()
        tallies = tuple(
            _tallied(tally, usable * _stein_features(field, tally.total, u, jnp.where(usable, slope, 0)))
            for field, tally in zip(self.fields, state.tallies, strict=True)
        )
        # Far rows are pulled in, or a heavy tail would set the scale.
        reach = _FARTHEST * math.sqrt(len(z))
        step = (z - state.mean) * jnp.where(ready, reach / jnp.maximum(_norm(u), reach), 1)
        share = 1 / (state.seen + 1).astype(z.dtype)
        scatter = state.scatter + (1 - share) * jnp.outer(step, step)
        return _SteinState(state.seen + 1, state.mean + share * step, scatter, tallies)

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return (Offer(len(self.fields), directed=True),)

    @property
    def null(self) -> Subject:
        return "density"

    @property
    def hypothesis(self) -> Null:
        return self.target

    @property
    def block_size(self) -> int:
        return 32


def _whitening(state: _SteinState) -> tuple[Array, Array]:
    """A root of the covariance, which is pulled towards its diagonal while rows are few, and the root's inverse."""
    count, width = jnp.maximum(state.seen, 1).astype(state.mean.dtype), len(state.mean)
    variances = jnp.diag(state.scatter)
    scales, identity = jnp.sqrt(jnp.where(variances > 0, variances, 1)), jnp.eye(width, dtype=count.dtype)
    pull = jnp.maximum(2 * width / (2 * width + count), 1e-3)
    root = jnp.linalg.cholesky((1 - pull) * state.scatter / jnp.outer(scales, scales) + pull * identity)
    scales /= jnp.sqrt(count)
    return scales[:, None] * root, jax.scipy.linalg.solve_triangular(root, identity, lower=True) / scales


def _stein_features(field: Field, weights: Array, u: Array, slope: Array) -> Array:
    """Stein's operator at u, `f . slope + div f`, is linear in a field's weights. These are its coefficients."""

    def operator(weights: Array) -> Array:
        return jnp.sum(field.apply(weights, u) * slope) + jnp.trace(jax.jacfwd(field.apply, 1)(weights, u))

    return jax.grad(operator)(weights)


def _tallied(tally: _Tally, term: Array) -> _Tally:
    along = safe_divide(jnp.sum(term * tally.total), _norm(tally.total))
    return _Tally(tally.total + term, tally.noise + jnp.sum(term**2), tally.curvature + along**2)


def _weights(field: Field, tally: _Tally, seen: Array) -> Array:
    energy = jnp.sum(tally.total**2)
    signal = jnp.maximum(safe_divide(energy - tally.noise, energy), 0)
    weights = safe_divide(signal * tally.total, tally.curvature + tally.noise / jnp.maximum(seen - _WARM_UP, 1))
    # A wild row can overflow the tallies, which then bet no more.
    weights = jnp.where(jnp.isfinite(weights).all(), weights, 0)
    return weights * (_STEEPEST / jnp.maximum(field.lipschitz(weights), _STEEPEST))


def _norm(values: Array) -> Array:
    return safe_sqrt(jnp.sum(values**2))
