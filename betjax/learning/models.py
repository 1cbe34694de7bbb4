"""Flax linen, Flax NNX and Equinox models as networks. A library is imported only once a model of its own is here."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree, static
from betjax.core.modules import is_a, is_module
from betjax.core.numerics import count_rows, float_dtype, take_rows
from betjax.learning.networks import Custom, Network

# The names under which models take their mode, and the value of each in training.
_MODES = {
    **dict.fromkeys(("train", "training", "is_training"), True),
    **dict.fromkeys(("deterministic", "inference", "use_running_average"), False),
}
_EXPECTED = (
    "network must be a Flax or Equinox model, a function from a key to one, a Network or a pair of functions "
    "(init, apply)"
)


class Model(Network):
    """A library's model. Its weights are a dict, of which only `"params"` are trained.

    It scores in inference mode, one observation at a time, so that a score depends on the past alone. Dropout and
    batch statistics act in training only, where batch normalisation pools its moments over a named axis.

    Attributes:
        structure: All of the model but its arrays.
        variables: The arrays that it came with, if any.
        frozen: Parts that are neither trained nor put in training mode: dotted names, found anywhere in a path.
        axis: The name of the batch's axis.
        build: `key -> model`. If set, each run starts from a model of its own instead of from `variables`.
    """

    structure: Any = static()
    variables: PyTree = None
    frozen: tuple[str, ...] = static(default=())
    axis: str = "batch"
    build: Callable[[Array], Any] | None = static(default=None)

    def forward(self, weights: PyTree, point: PyTree, key: Array, training: bool) -> tuple[Array, PyTree]:
        """The outputs for one observation, and the weights after."""
        raise NotImplementedError

    def init(self, key: Array, example: PyTree) -> PyTree:
        return self.variables if self.build is None else _built(self.build, key, self.frozen).init(key, example)

    def apply(self, weights: PyTree, point: PyTree) -> Array:
        return self.forward(weights, _narrowed(point, weights), jax.random.key(0), training=False)[0]

    def apply_in_training(self, weights: PyTree, points: PyTree, key: Array) -> tuple[Array, PyTree]:
        forward = jax.vmap(functools.partial(self.forward, weights, training=True), axis_name=self.axis)
        outputs, after = forward(_narrowed(points, weights), jax.random.split(key, count_rows(points)))
        return outputs, {**take_rows(after, 0), "params": weights["params"]}

    def trainable(self, weights: PyTree) -> PyTree:
        names = [_dotted(path) for path, _ in jax.tree.leaves_with_path(weights.get("params"))]
        for part in self.frozen:
            if not any(_within(part, name) for name in names):
                raise ValueError(f"the model has no part {part!r} to freeze. Its weights are {', '.join(names)}")
        return jax.tree.map_with_path(
            lambda path, leaf: leaf if path[0].key == "params" and not self._is_frozen(path[1:]) else None, weights
        )

    def _is_frozen(self, path: Sequence[Any]) -> bool:
        return any(_within(part, _dotted(path)) for part in self.frozen)


class Linen(Model):
    """A Flax linen module. A bound one starts from its own variables."""

    def init(self, key: Array, example: PyTree) -> PyTree:
        if self.variables is not None or self.build:
            return super().init(key, example)
        return self._call(self.structure.init, False, {"params": key, "dropout": key}, _batch_of_one(example))

    def forward(self, weights: PyTree, point: PyTree, key: Array, training: bool) -> tuple[Array, PyTree]:
        # Flax draws any stream that it is not given from "params".
        options = {"rngs": {"params": key}, "mutable": [name for name in weights if name != "params"]}
        outputs, changed = self._call(self.structure.apply, training, weights, _batch_of_one(point), **options)
        return outputs, {**weights, **changed}

    def _call(self, method: Callable[..., Any], training: bool, *arguments: Any, **options: Any) -> Any:
        from flax import linen

        def set_mode(call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], context: Any) -> Any:
            layer = context.module
            if context.method_name != "__call__" or not isinstance(layer, linen.Dropout | linen.BatchNorm):
                return call(*args, **kwargs)
            # Whether the model fixed the mode, passes it on or left it open, the layer ends up in the right one.
            flag = "deterministic" if isinstance(layer, linen.Dropout) else "use_running_average"
            asked = any([getattr(layer, flag), kwargs.pop(flag, None), *args[1:2]])
            vars(layer)[flag] = asked or not training or self._is_frozen(layer.path)
            if training and isinstance(layer, linen.BatchNorm):
                vars(layer)["axis_name"] = self.axis
            return call(*args[:1], *(None for _ in args[1:2]), *args[2:], **kwargs)

        with linen.intercept_methods(set_mode):
            return method(*arguments, **options, **_arguments(self.structure, training))


class NNX(Model):
    """A Flax NNX module. It is copied, so yours is never changed."""

    def forward(self, weights: PyTree, point: PyTree, key: Array, training: bool) -> tuple[Array, PyTree]:
        from flax import nnx

        model = self.restore(weights)
        for index, (path, node) in enumerate(nnx.iter_graph(model)):
            if isinstance(node, nnx.RngKey):
                node[...] = jax.random.split(jax.random.fold_in(key, index), node.shape)
            elif isinstance(node, nnx.Module) and (not training or self._is_frozen(path)):
                node.eval()
            elif isinstance(node, nnx.BatchNorm):
                node.axis_name = self.axis
        outputs = model(_batch_of_one(point), **_arguments(model, training, rngs=nnx.Rngs(key)))
        return outputs, {**weights, "state": nnx.state(model, nnx.Not(nnx.Param))}

    def restore(self, weights: PyTree) -> Any:
        """The model with these weights."""
        from flax import nnx

        return nnx.merge(self.structure, weights["params"], weights["state"], copy=True)


class Equinox(Model):
    """An Equinox module, with its `State` if it has stateful layers."""

    def forward(self, weights: PyTree, point: PyTree, key: Array, training: bool) -> tuple[Array, PyTree]:
        def set_mode(path: Sequence[Any], leaf: Any) -> Any:
            return True if _dotted(path[-1:]) == "inference" and (not training or self._is_frozen(path)) else leaf

        model, state = jax.tree.map_with_path(set_mode, self.restore(weights)), weights["state"]
        arguments = _arguments(model, training, key=key)
        if state is None:
            return model(point, **arguments), weights
        outputs, state = model(point, jax.tree.map(lambda leaf: leaf, state), **arguments)  # a call uses a state up
        return outputs, {**weights, "state": state}

    def restore(self, weights: PyTree) -> Any:
        """The model with these weights. Its state is `weights["state"]`."""
        import equinox as eqx

        return eqx.combine(weights["params"], weights["constants"], self.structure)


def as_network(model: Any, frozen: str | Sequence[str] = ()) -> Network:
    """The network that a recipe's argument describes."""
    frozen = (frozen,) if isinstance(frozen, str) else tuple(frozen)
    parts = model if isinstance(model, tuple | list) and len(model) == 2 else (model, None)
    if is_a(model, "flax.linen", "Module"):
        module, variables = (model, None) if model.scope is None else model.unbind()
        return Linen(module, variables and dict(variables), frozen)
    if is_a(model, "flax.nnx", "Module"):
        nnx = sys.modules["flax.nnx"]
        structure, params, state = nnx.split(nnx.clone(model), nnx.Param, ...)
        return NNX(structure, {"params": params, "state": state}, frozen)
    if is_a(parts[0], "equinox", "Module") and not callable(parts[1]):
        return _from_equinox(parts[0], parts[1], frozen)
    if callable(model) and not isinstance(model, type | Network):
        return _built(model, jax.random.key(0), frozen).replace(variables=None, build=model)
    if frozen:
        raise TypeError("frozen names parts of a Flax or Equinox model. For another network, use optax.partition")
    if isinstance(model, Network):
        return model
    if all(map(callable, parts)):
        return Custom(*parts)
    raise TypeError(f"{_EXPECTED}, not {model!r:.200}")


def _built(build: Callable[[Array], Any], key: Array, frozen: tuple[str, ...]) -> Model:
    try:
        model = build(key)
    except (TypeError, ValueError, IndexError) as error:
        raise TypeError(f"{_EXPECTED}, but {build!r:.200} failed on a random key") from error
    if not is_module(model[0] if isinstance(model, tuple) else model):
        raise TypeError(f"{_EXPECTED}, but {build!r:.200} gave {model!r:.80}")
    return cast(Model, as_network(model, frozen))


def _from_equinox(model: Any, state: Any, frozen: tuple[str, ...]) -> Equinox:
    import equinox as eqx

    def layers(kind: type) -> list[Any]:
        nodes = jax.tree.leaves(model, is_leaf=lambda node: isinstance(node, kind))
        return [node for node in nodes if isinstance(node, kind)]

    if state is None and layers(eqx.nn.StateIndex):
        try:
            model, state = eqx.nn.make_with_state(lambda: model)()
        except (TypeError, ValueError):
            raise ValueError("this model was parted from its state: pass both, as (model, state)") from None
    norms, state = layers(eqx.nn.BatchNorm), jax.tree.map(lambda leaf: leaf, state)
    for norm in (norm for norm in norms if norm.mode == "ema"):
        # Until its first batch, which overwrites it, the variance is 0. The first scores would be huge.
        mean, variance = state.get(norm.ema_state_index)
        state = state.set(norm.ema_state_index, (mean, jnp.where(state.get(norm.ema_first_time_index), 1, variance)))
    arrays, structure = eqx.partition(model, eqx.is_array)
    params, constants = eqx.partition(arrays, eqx.is_inexact_array)
    variables = {"params": params, "constants": constants, "state": state}
    return Equinox(structure, variables, frozen, norms[0].axis_name if norms else Model.axis)


def _arguments(model: Any, training: bool, **others: Any) -> dict[str, Any]:
    """The mode, and any of `others`, under the names that the model's call asks for."""
    offered = {name: value == training for name, value in _MODES.items()} | others
    return {name: offered[name] for name in inspect.signature(type(model).__call__).parameters if name in offered}


def _narrowed(points: PyTree, weights: PyTree) -> PyTree:
    """Tables arrive in float64, which a float32 model's running statistics could not hold."""
    dtype = float_dtype(weights.get("params"))
    return jax.tree.map(lambda leaf: leaf.astype(dtype) if leaf.dtype == jnp.float64 else leaf, points)


def _batch_of_one(point: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], point)


def _dotted(path: Sequence[Any]) -> str:
    return jax.tree_util.keystr(tuple(path), simple=True, separator=".")


def _within(part: str, name: str) -> bool:
    return f".{part}." in f".{name}."
