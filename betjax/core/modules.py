"""Flax and Equinox modules as fields of a component. A library is imported only by the user who has its modules."""

import sys
from typing import Any, NamedTuple

import jax
import numpy as np


def is_a(value: Any, library: str, name: str) -> bool:
    """`isinstance` for a class of a library that may not be installed."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], name))


def is_module(value: Any) -> bool:
    """Whether this is an Equinox, Flax linen or Flax NNX module."""
    return any(is_a(value, library, "Module") for library in ("equinox", "flax.linen", "flax.nnx"))


class Skeleton(NamedTuple):
    """All of a field but its arrays. Modules keep functions and flags among their leaves, which cannot be traced.

    It is worked out once, on construction. Later the arrays may have been replaced by anything, such as `None`.
    """

    structure: Any
    constants: tuple[Any, ...]
    """For each leaf, its value if it is structure, and None if it is an array."""
    paths: tuple[str, ...]
    """Where each array lies."""

    @classmethod
    def of(cls, value: Any) -> "Skeleton | None":
        """None if the field holds no module with such leaves."""
        constants = tuple(
            leaf if is_module(node) and not isinstance(leaf, jax.Array | np.ndarray | np.generic) else None
            for node in jax.tree.leaves(value, is_leaf=is_module)
            for leaf in jax.tree.leaves(node)
        )
        if all(constant is None for constant in constants):
            return None
        if any(is_a(constant, "flax.nnx", "Module") for constant in constants):
            raise TypeError("an NNX module must be a pytree to be a field: remove its pytree=False, or use nnx.split")
        leaves, structure = jax.tree.flatten_with_path(value)
        paths = (path for (path, _), constant in zip(leaves, constants, strict=True) if constant is None)
        return cls(structure, constants, tuple(map(jax.tree_util.keystr, paths)))

    def arrays(self, value: Any) -> list[Any]:
        """The field's arrays, or whatever stands in their places."""
        leaves = self.structure.flatten_up_to(value)
        return [leaf for leaf, constant in zip(leaves, self.constants, strict=True) if constant is None]

    def filled(self, arrays: Any) -> Any:
        """The field, with its arrays taken from this iterator."""
        return self.structure.unflatten([next(arrays) if constant is None else constant for constant in self.constants])


def with_variables_exposed(value: Any) -> Any:
    """Make each bound linen module a function that is a pytree of its variables. The module itself hides them."""

    def is_bound(leaf: Any) -> bool:
        return is_a(leaf, "flax.linen", "Module") and leaf.scope is not None

    if not any(map(is_bound, jax.tree.leaves(value))):
        return value
    return jax.tree.map(lambda leaf: jax.tree_util.Partial(_apply, *leaf.unbind()) if is_bound(leaf) else leaf, value)


def _apply(module: Any, variables: Any, *arguments: Any, **options: Any) -> Any:
    return module.apply(variables, *arguments, **options)
