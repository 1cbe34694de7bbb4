"""Tests and records as JSON and back. Only what is on a fixed list is ever built; the rest is fingerprinted."""

import copy
import dataclasses
import functools
import inspect
import math
import sys
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from betjax.checkpoints.archive import Arrays, add_array
from betjax.core.component import Component

_OWN_LAYERS = (
    "betjax.witnesses.",
    "betjax.experts.",
    "betjax.learning.",
    "betjax.betting.",
    "betjax.games.",
    "betjax.competitors.",
)


class NeedsTest(Exception):
    """The document describes something of the user's own, which cannot be rebuilt from it."""


class Codec:
    """Encodes plain values, arrays, betjax's components and functions, and the `records` given."""

    def __init__(self, arrays: Arrays, records: tuple[type, ...]) -> None:
        self.arrays = arrays
        self.met_foreign = False
        self._known = dict(_library()) | {record.__name__: record for record in records}
        self._names = {id(value): name for name, value in self._known.items()}

    def encode(self, value: Any) -> Any:
        """`value` in JSON's types. Its arrays go into `arrays`."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray | jax.Array):
            return self._encode_array(value)
        if type(value) is tuple:
            return [self.encode(item) for item in value]
        if type(value) is list:
            return {"list": self.encode(tuple(value))}
        if type(value) is dict:
            return {"dict": self.encode(tuple(value.items()))}
        if id(value) in self._names:
            return {"function": self._names[id(value)]}
        if id(type(value)) in self._names:
            return {"class": self._names[id(type(value))], "fields": self._encode_fields(value)}
        self.met_foreign = True
        return {"foreign": getattr(value, "__name__", type(value).__name__), "holds": self._fingerprint(value)}

    def decode(self, node: Any) -> Any:
        """The inverse of `encode`."""
        match node:
            case list():
                return tuple(map(self.decode, node))
            case {"float": text}:
                return float(text)
            case {"array": name}:
                return self.arrays[name]
            case {"key": name, "impl": impl}:
                return jax.random.wrap_key_data(jnp.asarray(self.arrays[name]), impl=impl)
            case {"list": items}:
                return list(self.decode(items))
            case {"dict": items}:
                return dict(self.decode(items))
            case {"function": name}:
                return self._known[name]
            case {"class": name, "fields": fields}:
                return self._build(self._known[name], fields)
            case {"foreign": name}:
                raise NeedsTest(name)
        return node

    def _build(self, cls: Any, fields: dict[str, Any]) -> Any:
        # Every field must be stated: a default might have changed since the file was written.
        if set(fields) != set(_field_names(cls)):
            raise KeyError(f"the fields of {cls.__name__}")
        return cls(**{name: self.decode(node) for name, node in fields.items()})

    def _encode_array(self, array: Any) -> dict[str, str]:
        if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
            name = add_array(self.arrays, np.asarray(jax.random.key_data(array)))
            return {"key": name, "impl": str(jax.random.key_impl(array))}
        # The .npy format has no bfloat16. A state gets its dtypes back when it is restored.
        return {"array": add_array(self.arrays, np.asarray(array, np.float32 if array.dtype.kind == "V" else None))}

    def _encode_fields(self, value: Any) -> dict[str, Any]:
        return {name: self.encode(getattr(value, name)) for name in _field_names(type(value))}

    def _fingerprint(self, value: Any) -> Any:
        if isinstance(value, Component):
            return self._encode_fields(value)
        hasher = copy.copy(self)
        hasher.arrays = {}  # the user's arrays are named by their hashes, but not stored
        return sorted({str(hasher.encode(setting)) for setting in _settings(value, {})})


def _settings(value: Any, visited: dict[int, Any]) -> Iterator[Any]:
    """The numbers and arrays that a user's function or pytree carries, such as a schedule's length."""
    if isinstance(value, int | float):
        yield float(value)  # some of optax's schedules turn their own settings into floats when first called
    if isinstance(value, jax.Array) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf"):
        yield value
    if isinstance(value, functools.partial):
        inner = [value.func, *value.args, *value.keywords.values()]
    elif inspect.isfunction(value):
        # Not lists or dicts, which a function may use to count its calls.
        cells = inspect.getclosurevars(value).nonlocals.values()
        inner = [cell for cell in cells if not isinstance(cell, list | dict)]
    else:
        inner = jax.tree.leaves(value)
    visited[id(value)] = value
    for item in inner:
        if id(item) not in visited:
            yield from _settings(item, visited)


def _field_names(cls: Any) -> tuple[str, ...]:
    return cls._fields if issubclass(cls, tuple) else tuple(field.name for field in dataclasses.fields(cls))


def _library() -> Iterator[tuple[str, Any]]:
    """All that a file may name. Names do not depend on folders, so that modules can be moved."""
    import optax

    for prefix, module in (("optax", optax), ("jax.nn", jax.nn), ("jax.numpy", jnp)):
        names = ("tanh", "arctan", "arcsinh", "sign", "sin") if module is jnp else dir(module)
        members = ((name, vars(module).get(name)) for name in names if not name.startswith("_"))
        yield from ((f"{prefix}.{name}", member) for name, member in members if callable(member))
    for path, module in list(sys.modules.items()):
        for name, member in vars(module).items() if path.startswith(_OWN_LAYERS) else ():
            if getattr(member, "__module__", None) != path:
                continue
            if inspect.isclass(member) and issubclass(member, Component) and member is not Component:
                family = member.__mro__[member.__mro__.index(Component) - 1]
                yield f"{family.__name__}.{name}", member
            elif inspect.isfunction(member) or (inspect.isclass(member) and issubclass(member, tuple)):
                yield f"{path.rpartition('.')[2]}.{name}", member
