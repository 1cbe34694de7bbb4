"""Which fields of a component are structure and which are leaves, a library's modules included."""

import copy
from collections.abc import Sequence
from typing import Any, Literal, Optional

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose

import betjax as bj

KEY = jax.random.key(0)
XS, YS = np.random.default_rng(0).normal(size=(2, 8, 2)).astype(np.float32)


def holding(annotation, value):
    return type("Holder", (bj.Component,), {"__annotations__": {"field": annotation}})(value)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (int | None, 3),
        (Optional[int], 3),  # noqa: UP045
        (tuple[int, ...], (3, 4)),
        (Sequence[int], [3, 4]),
        (tuple[bool, str] | None, (True, "a")),
        (Literal["sum", "float"], "sum"),
        ("int | None", 3),
        ("typing.Tuple[int, ...]", (3, 4)),
    ],
    ids=str,
)
def test_whole_numbers_and_names_are_structure_however_they_are_annotated(annotation, value):
    holder = holding(annotation, value)
    assert jax.tree.leaves(holder) == []
    assert repr(jax.jit(lambda holder: holder)(holder).field) == repr(value)


@pytest.mark.parametrize("annotation", [float | None, int | float, "int | jax.Array", Any, tuple], ids=str)
def test_any_other_number_is_a_leaf(annotation):
    assert jax.tree.leaves(holding(annotation, 3)) == [3.0]


class Holds(bj.Witness):
    module: Any
    call: Any = bj.static(default=lambda module, point: module(point))

    def score(self, state, point):
        return self.call(self.module, point).sum()


def attend(module, point):
    return module(*[point[:, None]] * 3)


def in_turn(modules, point):
    return modules["last"](modules["first"][0](point))


def linen():
    return nn.Sequential([nn.Dense(4), nn.relu, nn.Dense(1)])


def with_own_weights(module, point):
    return module.init_with_output(KEY, point)[0]


WITNESSES = {
    "equinox": lambda: Holds(eqx.nn.MLP(2, 1, 4, 1, key=KEY)),
    "attention": lambda: Holds(eqx.nn.MultiheadAttention(1, 1, key=KEY), attend),
    "nested": lambda: Holds({"first": [eqx.nn.MLP(2, 2, 4, 1, key=KEY)], "last": eqx.nn.Lambda(jnp.sin)}, in_turn),
    "nnx": lambda: Holds(nnx.Sequential(nnx.Linear(2, 4, rngs=nnx.Rngs(0)), nnx.relu)),
    "bound linen": lambda: Holds(linen().bind(linen().init(KEY, XS[0]))),
    "linen": lambda: Holds(linen(), with_own_weights),
}


def game(witness):
    return bj.Game(witness, bettor=bj.bettors.Constant())


def final(witness):
    return bj.run(game(witness), XS, YS).log_wealth[-1]


@pytest.mark.parametrize("name", WITNESSES)
def test_a_module_is_an_ordinary_field(name):
    witness = WITNESSES[name]()
    gaps = jax.vmap(lambda x, y: witness.score((), x) - witness.score((), y))(XS, YS)
    assert_allclose(final(witness), np.log1p(np.tanh(gaps) / 2).sum(), atol=1e-5)
    assert jax.tree.structure(witness) == jax.tree.structure(WITNESSES[name]())
    assert final(witness.replace()) == final(copy.deepcopy(witness)) == final(witness)


@pytest.mark.parametrize("name", [name for name in WITNESSES if name != "linen"])
def test_a_module_that_is_a_field_can_be_trained(name):
    witness = WITNESSES[name]()
    step = jax.tree.map(lambda slope: slope / 100, eqx.filter_grad(final)(witness))
    assert final(eqx.apply_updates(witness, step)) > final(witness)


def test_a_module_s_arrays_can_be_named_replaced_and_swept():
    witness = WITNESSES["equinox"]()
    assert jax.tree_util.keystr(jax.tree.leaves_with_path(witness)[0][0]) == ".module.layers[0].weight"
    silent = eqx.tree_at(lambda witness: witness.module.layers[1].weight, witness, jnp.zeros((1, 4)))
    both = jax.tree.map(lambda *leaves: jnp.stack(leaves), witness, silent)
    assert_allclose(jax.vmap(final)(both), [final(witness), 0], atol=1e-6)


def test_a_module_that_hides_its_arrays_is_refused():
    class Opaque(nnx.Module, pytree=False):
        pass

    with pytest.raises(TypeError, match="must be a pytree"):
        Holds(Opaque())


@pytest.mark.parametrize("annotation", [jax.Array, float | jax.Array], ids=["Array", "float or Array"])
def test_a_scalar_array_stays_one_and_is_trained(annotation):
    assert eqx.filter_grad(lambda holder: holder.field**2)(holding(annotation, jnp.array(3.0))).field == 6


def test_a_field_for_arrays_keeps_their_dtypes():
    for value in (KEY, jnp.int32(3), jnp.bfloat16(1)):
        assert holding(jax.Array, value).field.dtype == value.dtype
