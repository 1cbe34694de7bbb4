"""What XLA's CPU compiler must be told, to do well on a long loop of small arrays."""

import jax
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata


def options(one_core: bool) -> dict[str, str | int]:
    """For a program's `compiler_options`. Handing part of a small array to another core costs more than it saves."""
    wide: dict[str, str | int] = {"xla_cpu_prefer_vector_width": 512}
    return wide | {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"} if one_core else wide


def stored(values: Array) -> Array:
    """The same values, worked out once and along one long axis.

    The compiler otherwise repeats a formula inside each of its users, and leaves it unvectorised if the last axis is
    short or the user is a concatenation. It fuses across `optimization_barrier`, but not across a call.
    """
    return set_xla_metadata(_unchanged(values.ravel()), inlineable="false").reshape(values.shape)


@jax.jit
def _unchanged(values: Array) -> Array:
    return values
