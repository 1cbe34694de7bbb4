"""Tests and records as JSON and back. Only what the vocabulary lists is ever built; the rest is fingerprinted."""

import copy
import dataclasses
import functools
import inspect
import json
import math
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from betjax.checkpoints.archive import Arrays, add_array
from betjax.checkpoints.vocabulary import PARTS, RECORDS, all_functions
from betjax.core.component import Component

_CLASSES = {word: (cls, keys.split()) for word, (cls, keys) in (PARTS | RECORDS).items()}
_WORDS = {cls: word for word, (cls, _) in _CLASSES.items()}


class NeedsTest(Exception):
    """The document describes something of the user's own, which cannot be rebuilt from it."""


class Codec:
    """Encodes plain values, arrays, and what the vocabulary has a word for."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.own_parts: list[tuple[Any, Any]] = []
        """What it has met that has no word, each with its fingerprint."""
        self.upgrades: dict[str, Callable[[SimpleNamespace], Any]] = {}
        """For an older format: what builds each word that has changed, from its keys."""
        self._functions = {id(function): name for name, function in all_functions().items()}

    def encode(self, value: Any) -> Any:
        """`value` in JSON's types. Its arrays go into `arrays`."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
            return {"cells": self.encode(tuple(value))}
        if isinstance(value, np.ndarray | jax.Array):
            return self._encode_array(value)
        if type(value) in (tuple, range):
            return [self.encode(item) for item in value]
        if type(value) is list:
            return {"list": self.encode(tuple(value))}
        if type(value) is dict:
            return {"dict": self.encode(tuple(value.items()))}
        if id(value) in self._functions:
            return {"function": self._functions[id(value)]}
        if word := _WORDS.get(type(value)):
            fields = zip(_CLASSES[word][1], _field_names(type(value)), strict=True)
            return {"is": word} | {key: self.encode(_field(value, name)) for key, name in fields if key != "-"}
        node = {"own": getattr(value, "__name__", type(value).__name__), "holds": self._fingerprint(value)}
        self.own_parts.append((node, value))
        return node

    def decode(self, node: Any) -> Any:
        """The inverse of `encode`."""
        match node:
            case list():
                return tuple(map(self.decode, node))
            case {"is": word} if word in self.upgrades:
                return self.upgrades[word](SimpleNamespace(**{key: self.decode(part) for key, part in node.items()}))
            case {"is": word}:
                # Every key must be there: a default might have changed since the file was written.
                cls, keys = _CLASSES[word]
                return cls(*(None if key == "-" else self.decode(node[key]) for key in keys))
            case {"float": text}:
                return float(text)
            case {"array": name}:
                return self.arrays[name]
            case {"key": name, "impl": impl}:
                return jax.random.wrap_key_data(jnp.asarray(self.arrays[name]), impl=impl)
            case {"cells": cells}:
                return np.fromiter(self.decode(cells), object)
            case {"list": items}:
                return list(self.decode(items))
            case {"dict": items}:
                return dict(self.decode(items))
            case {"function": name}:
                return all_functions()[name]
            case {"own": name}:
                for described, part in self.own_parts:
                    if describes(node, described):
                        return part
                raise NeedsTest(name)
        return node

    def _encode_array(self, array: Any) -> dict[str, str]:
        if jnp.issubdtype(array.dtype, jax.dtypes.prng_key):
            name = add_array(self.arrays, np.asarray(jax.random.key_data(array)))
            return {"key": name, "impl": str(jax.random.key_impl(array))}
        # The .npy format has no bfloat16. A state gets its dtypes back when it is restored.
        return {"array": add_array(self.arrays, np.asarray(array, np.float32 if array.dtype.kind == "V" else None))}

    def _encode_fields(self, value: Any) -> dict[str, Any]:
        return {name: self.encode(_field(value, name)) for name in _field_names(type(value))}

    def _fingerprint(self, value: Any) -> Any:
        if isinstance(value, Component):
            return self._encode_fields(value)
        hasher = copy.copy(self)
        hasher.arrays, hasher.own_parts = {}, []  # the user's arrays are named by their hashes, but not stored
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


def _field(value: Any, name: str) -> Any:
    """A setting is the same number whether it was given as a float or as a JAX scalar."""
    field = getattr(value, name)
    is_setting = isinstance(value, Component) and isinstance(field, jax.Array) and field.ndim == 0
    return float(field) if is_setting and jnp.issubdtype(field.dtype, jnp.floating) else field


def _field_names(cls: Any) -> tuple[str, ...]:
    return cls._fields if issubclass(cls, tuple) else tuple(field.name for field in dataclasses.fields(cls))


def describes(saved: Any, given: Any) -> bool:
    """Whether an encoded test is the one saved. A user's subclass may since have inherited further fields."""
    if isinstance(saved, dict) and isinstance(given, dict):
        return all(key in given and describes(value, given[key]) for key, value in saved.items())
    if isinstance(saved, list) and isinstance(given, list):
        return len(saved) == len(given) and all(map(describes, saved, given))
    return bool(saved == given)


def without_panels(node: Any) -> Any:
    """An encoded test with only the user's own part of each panel. Which experts are the default changes over time."""
    match node:
        case {"is": "panel", "experts": experts}:
            return {"is": "panel", "experts": [without_panels(own) for own in experts if '"own": ' in json.dumps(own)]}
        case dict():
            return {key: without_panels(value) for key, value in node.items()}
        case list():
            return list(map(without_panels, node))
    return node
