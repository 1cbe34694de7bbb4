"""Kernels, each able to fill a tile of its Gram matrix at once."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import Component, static
from betjax.core.numerics import matmul, safe_sqrt


class Kernel(Component):
    """A positive-definite similarity between two vectors."""

    @property
    def bounded(self) -> bool:
        """Whether every value lies in [0, 1]."""
        return False

    @property
    def lacks_bandwidth(self) -> bool:
        """Whether it leaves its bandwidth to the test."""
        return isinstance(self, Radial) and self.bandwidth is None

    def or_bandwidth(self, bandwidth: float | Array) -> "Kernel":
        """The kernel with this bandwidth, if it lacks one."""
        return self.replace(bandwidth=bandwidth) if self.lacks_bandwidth else self

    def embed(self, points: Array) -> Array:
        """Rows `(n, d)` as the columns that `against` reads, with any work per point done once."""
        return points.T

    def against(self, queries: Array, embedded: Array) -> Array:
        """The kernel between rows `(m, d)` and `n` embedded points, with shape `(m, n)`."""
        raise NotImplementedError

    def gram(self, a: Array, b: Array) -> Array:
        """The kernel between every row of `a` and every row of `b`."""
        return self.against(a, self.embed(b))


class Radial(Kernel):
    """A bounded kernel that depends on Euclidean distance alone. Centre float32 points before using it.

    Attributes:
        bandwidth: The unit of distance. `None` leaves it to the test, which takes a median distance.
    """

    bandwidth: float | Array | None = None

    def validate(self) -> None:
        self.require_positive("bandwidth")

    @property
    def bounded(self) -> bool:
        return True

    def _unit(self, dtype: jnp.dtype) -> Array:
        if self.bandwidth is None:
            raise ValueError(f"{type(self).__name__} needs a bandwidth before it can be evaluated")
        return jnp.asarray(self.bandwidth, dtype)


class Gaussian(Radial):
    """`exp(-distance² / (2 bandwidth²))`."""

    def embed(self, points: Array) -> Array:
        norms = self._padded_norms(points)
        return jnp.concatenate([points, norms, jnp.ones_like(norms)], axis=1).T

    def against(self, queries: Array, embedded: Array) -> Array:
        return jnp.exp(self.exponents(queries, embedded))

    def exponents(self, queries: Array, embedded: Array) -> Array:
        """The log of `against`, as one matrix product: the squared norms ride along as two more columns."""
        norms = self._padded_norms(queries)
        lifted = jnp.concatenate([queries, jnp.full_like(norms, -0.5), -norms / 2], axis=1)
        return matmul(lifted / self._unit(queries.dtype) ** 2, embedded)

    @staticmethod
    def _padded_norms(points: Array) -> Array:
        """Squared norms, raised by the product's rounding error so that no exponent comes out above 0.

        Clamping each exponent instead would slow the inner loop by a third.
        """
        slack = (points.shape[1] + 2) ** 0.5 * float(jnp.finfo(points.dtype).eps)
        return jnp.sum(points**2, axis=1, keepdims=True) * (1 + 2 * slack)


class Laplace(Radial):
    """`exp(-distance / bandwidth)`."""

    def against(self, queries: Array, embedded: Array) -> Array:
        # No matrix product here: the root would turn its rounding near distance 0 into errors of 1e-3.
        squares = jnp.sum((queries[:, :, None] - embedded) ** 2, axis=1)
        return jnp.exp(-safe_sqrt(squares) / self._unit(queries.dtype))


class Linear(Kernel):
    """The inner product. Unbounded."""

    def against(self, queries: Array, embedded: Array) -> Array:
        return matmul(queries, embedded)


class Polynomial(Kernel):
    """`(offset + inner product) ** degree`. Unbounded."""

    degree: int = 2
    offset: float | Array = 1.0

    def validate(self) -> None:
        self.require_count("degree")
        self.require("offset", lambda offset: offset >= 0, "at least 0")

    def against(self, queries: Array, embedded: Array) -> Array:
        return (self.offset + matmul(queries, embedded)) ** self.degree


class Custom(Kernel):
    """Your own kernel.

    Attributes:
        function: `(a, b) -> scalar` on two vectors, written in JAX.
        in_unit_interval: Promise that every value lies in [0, 1], which allows a linear payoff.
    """

    function: Callable[[Array, Array], Array] = static()
    in_unit_interval: bool = False

    @property
    def bounded(self) -> bool:
        return self.in_unit_interval

    def against(self, queries: Array, embedded: Array) -> Array:
        return jax.vmap(jax.vmap(self.function, (None, 1)), (0, None))(queries, embedded)


_KERNELS: dict[str, Kernel] = {
    "gaussian": Gaussian(),
    "laplace": Laplace(),
    "polynomial": Polynomial(),
    "linear": Linear(),
}


def choose(kernel: str | Kernel | Callable[[Array, Array], Array], bandwidth: float | Array | None) -> Kernel:
    """The kernel that a recipe's `kernel` and `bandwidth` arguments describe."""
    if isinstance(kernel, str):
        if kernel not in _KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(_KERNELS)}, a Kernel or a function, not {kernel!r}")
        kernel = _KERNELS[kernel]
    elif not isinstance(kernel, Kernel):
        kernel = Custom(kernel)
    if bandwidth is None:
        return kernel
    if not isinstance(kernel, Radial):
        raise ValueError(f"a {type(kernel).__name__} kernel has no bandwidth")
    return kernel.replace(bandwidth=bandwidth)
