"""The base class of every witness, payoff, bettor, kernel and test."""

import dataclasses
import inspect
import numbers
import re
from collections.abc import Callable
from typing import Any, ClassVar, Self, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np

from betjax.core.modules import Skeleton, is_module, with_variables_exposed

PyTree = Any
"""Arrays in any nesting of tuples, dicts and NamedTuples."""

_STATIC_TYPES = {"int", "bool", "str", "Literal"}
_COMBINERS = {"tuple", "Tuple", "list", "List", "Sequence", "Optional", "Union", "None", "NoneType"}


def static(*, default: Any = dataclasses.MISSING) -> Any:
    """Declare a field that shapes the compiled program, such as a function. Changing it recompiles."""
    return dataclasses.field(default=default, metadata={"static": True})


def is_static(field: dataclasses.Field[Any]) -> bool:
    """Whether a component's field is part of its structure rather than a leaf."""
    types = _named_types(field) - _COMBINERS
    return field.metadata.get("static", bool(types) and types <= _STATIC_TYPES)


def _named_types(field: dataclasses.Field[Any]) -> set[str]:
    """The names in a field's annotation. It is read as text, since postponed annotations are nothing else."""
    text = field.type if isinstance(field.type, str) else inspect.formatannotation(field.type)
    return set(re.findall(r"\b[A-Za-z_]\w*\b(?!\.)", re.sub(r"(?<=Literal)\[.*?\]", "", text)))


@dataclass_transform(frozen_default=True, field_specifiers=(static, dataclasses.field))
class Component:
    """An immutable dataclass that is also a pytree. Subclassing is all it takes.

    Fields annotated `int`, `bool` or `str`, optional ones and tuples of them, and those declared with `static()`, are
    structure. All others are leaves, which `vmap` can sweep and `grad` can differentiate. Of a Flax or Equinox module,
    the arrays are leaves and the rest is structure. Equal components share compiled code.
    """

    _skeletons: ClassVar[dict[str, Skeleton]] = {}  # an instance that holds modules has its own, by field
    _leaf_fields: ClassVar[dict[str, set[str]]]  # the types that each one's annotation names

    def __init_subclass__(cls) -> None:
        fields = dataclasses.fields(dataclasses.dataclass(frozen=True)(cls))  # type: ignore[arg-type]
        statics = tuple(field.name for field in fields if is_static(field))
        leaves = tuple(field.name for field in fields if not is_static(field))
        cls._leaf_fields = {field.name: _named_types(field) for field in fields if field.name in leaves}

        def flatten(component: Component) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
            children, skeletons = [], component._skeletons
            for name in leaves:
                value, skeleton = getattr(component, name), skeletons.get(name)
                parts = zip(skeleton.paths, skeleton.arrays(value), strict=True) if skeleton else [("", value)]
                children += [(jax.tree_util.GetAttrKey(name + path), part) for path, part in parts]
            return children, (tuple(getattr(component, name) for name in statics), tuple(skeletons.items()))

        def unflatten(structure: tuple[Any, ...], children: Any) -> Component:
            # Not through __init__: its checks cannot run on tracers or placeholders.
            component, skeletons, children = object.__new__(cls), dict(structure[1]), iter(children)
            vars(component).update(zip(statics, structure[0], strict=True))
            for name in leaves:
                vars(component)[name] = skeletons[name].filled(children) if name in skeletons else next(children)
            if skeletons:
                vars(component)["_skeletons"] = skeletons
            return component

        # register_dataclass would give classes with the same fields equal treedefs, and so each other's code.
        jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)

    def __post_init__(self) -> None:
        for name, types in self._leaf_fields.items():
            vars(self)[name] = _normalise(f"{type(self).__name__}.{name}", getattr(self, name), "float" in types)
        self._adopt_modules()
        self.validate()

    def __getstate__(self) -> dict[str, Any]:
        # A copy of a skeleton would not match the copy of its module, since Equinox compares markers by identity.
        return {name: value for name, value in vars(self).items() if name != "_skeletons"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._adopt_modules()

    def _adopt_modules(self) -> None:
        for name in self._leaf_fields:
            if _holds_modules(getattr(self, name)):
                value = vars(self)[name] = with_variables_exposed(getattr(self, name))
                if skeleton := Skeleton.of(value):
                    vars(self)["_skeletons"] = self._skeletons | {name: skeleton}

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


def _holds_modules(value: Any) -> bool:
    """Whether a field has any, outside the components in it, which see to their own."""
    nodes = jax.tree.leaves(value, is_leaf=lambda node: isinstance(node, Component | float) or is_module(node))
    return any(not isinstance(node, Component | float) and is_module(node) for node in nodes)


def _normalise(name: str, value: Any, takes_float: bool) -> Any:
    """Make concrete scalars Python floats, since `1`, `1.0` and `float32(1)` would each be traced anew.

    A JAX scalar stays an array, since `equinox.filter_grad` and its like train nothing else.
    """
    if isinstance(value, jax.core.Tracer):
        return value
    if type(value) is tuple:
        return tuple(_normalise(name, item, takes_float) if isinstance(item, numbers.Real) else item for item in value)
    if isinstance(value, jax.Array) and value.ndim == 0 and takes_float:
        with jax.ensure_compile_time_eval():
            return jnp.asarray(float(value))  # weakly typed, like the float
    if isinstance(value, numbers.Real) or (isinstance(value, np.ndarray) and value.ndim == 0):
        return float(value)
    if isinstance(value, type):
        raise TypeError(f"{name} was given a class: write {value.__name__}(), with the brackets")
    if isinstance(value, str) or (callable(value) and not is_module(value) and jax.tree_util.all_leaves([value])):
        raise TypeError(
            f"{name} must hold numbers or components, not {value!r}. "
            "A field meant for a function or a name is declared with betjax.static()."
        )
    return value
