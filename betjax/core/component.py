"""The base class of every witness, payoff, bettor, kernel and test."""

import dataclasses
import numbers
from collections.abc import Callable
from typing import Any, Self, dataclass_transform

import jax
import numpy as np

PyTree = Any
"""Arrays in any nesting of tuples, dicts and NamedTuples."""

_STATIC_TYPES = (int, bool, str, "int", "bool", "str")


def static(*, default: Any = dataclasses.MISSING) -> Any:
    """Declare a field that shapes the compiled program, such as a function. Changing it recompiles."""
    return dataclasses.field(default=default, metadata={"static": True})


def is_static(field: dataclasses.Field[Any]) -> bool:
    """Whether a component's field is part of its structure rather than a leaf."""
    return field.metadata.get("static", field.type in _STATIC_TYPES)


@dataclass_transform(frozen_default=True, field_specifiers=(static, dataclasses.field))
class Component:
    """An immutable dataclass that is also a pytree. Subclassing is all it takes.

    Fields annotated `int`, `bool` or `str`, and those declared with `static()`, are structure. All others
    are leaves, which `vmap` can sweep and `grad` can differentiate. Equal components share compiled code.
    """

    def __init_subclass__(cls) -> None:
        fields = dataclasses.fields(dataclasses.dataclass(frozen=True)(cls))  # type: ignore[arg-type]
        statics = tuple(field.name for field in fields if is_static(field))
        leaves = tuple(field.name for field in fields if not is_static(field))

        def flatten(component: Component) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
            children = [(jax.tree_util.GetAttrKey(name), getattr(component, name)) for name in leaves]
            return children, tuple(getattr(component, name) for name in statics)

        def unflatten(structure: tuple[Any, ...], children: Any) -> Component:
            # Not through __init__: its checks cannot run on tracers or placeholders.
            component = object.__new__(cls)
            vars(component).update(zip(statics + leaves, (*structure, *children), strict=True))
            return component

        # register_dataclass would give classes with the same fields equal treedefs, and so each other's code.
        jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            if not is_static(field):
                vars(self)[field.name] = _normalise(f"{type(self).__name__}.{field.name}", getattr(self, field.name))
        self.validate()

    def validate(self) -> None:
        """Raise if the settings make no sense. Runs on construction only."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def require(self, name: str, holds: Callable[[Any], Any], expectation: str) -> None:
        """Raise unless field `name` satisfies `holds`. Traced values and `None` pass."""
        value = getattr(self, name)
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))
        if value is not None and not traced and not np.all(holds(value)):
            raise ValueError(f"{type(self).__name__}: {name} must be {expectation}, not {value!r}")

    def require_positive(self, *names: str) -> None:
        """Raise unless these fields are positive and finite."""
        for name in names:
            self.require(name, lambda value: (value > 0) & (value < np.inf), "positive and finite")

    def require_count(self, *names: str) -> None:
        """Raise unless these fields are positive integers."""
        for name in names:
            self.require(name, lambda value: isinstance(value, int | np.integer) and value > 0, "a positive integer")


def _normalise(name: str, value: Any) -> Any:
    """Make every concrete scalar a Python float, since `1`, `1.0` and `float32(1)` would each be traced anew."""
    if isinstance(value, jax.core.Tracer):
        return value
    if type(value) is tuple:
        return tuple(_normalise(name, item) if isinstance(item, numbers.Real) else item for item in value)
    if isinstance(value, numbers.Real) or (isinstance(value, np.ndarray | jax.Array) and value.ndim == 0):
        return float(value)
    if isinstance(value, type):
        raise TypeError(f"{name} was given a class: write {value.__name__}(), with the brackets")
    if isinstance(value, str) or (callable(value) and jax.tree_util.all_leaves([value])):
        raise TypeError(
            f"{name} must hold numbers or components, not {value!r}. "
            "A field meant for a function or a name is declared with betjax.static()."
        )
    return value
