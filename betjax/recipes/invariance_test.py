"""Invariance tests: turn one stream of observations into pairs that are alike under the null, and bet on those."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import Component, PyTree, static
from betjax.core.nulls import Lottery
from betjax.core.numerics import count_rows, flatten_rows, take_rows
from betjax.core.protocol import BettingTest, Info
from betjax.core.rounds import LARGEST_RATIO, Rounds
from betjax.core.run import run

Operator = Callable[[PyTree], PyTree]

_LONGEST_ORBIT = 12
_REDRAWS = 0x6265746A  # sets these draws apart from any that a user made the data with, from the same key


class Pairing(Component):
    """A way to make a two-sample test's pairs from one stream. A pair reads no observation of a later round."""

    def pairs(self, observations: PyTree) -> tuple[PyTree, PyTree]:
        """The streams `(xs, ys)`, with a row for each round."""
        raise NotImplementedError

    def rounds(self, observations: PyTree, key: Array) -> Rounds:
        """What the test reads. Override this instead of `pairs` to draw at random, or to make larger rounds."""
        return Rounds(*self.pairs(observations))

    def observations_for(self, rounds: int) -> int:
        """How many observations this many rounds read."""
        return rounds

    def lotteries(self, rounds: Rounds) -> Iterator[Lottery]:
        """Laws of the rounds that the null allows, to check what the pairing promises its test."""
        yield from ()

    def example(self, first: Array, second: Array) -> PyTree:
        """Observations of the form that it takes, from two arrays of rows."""
        return second


class Operators(Pairing):
    """Each round bets on `(first(z), second(z))`, where z stacks `group` fresh observations if that is above 1."""

    first: Operator = static()
    second: Operator = static()
    group: int = 1

    def validate(self) -> None:
        self.require_count("group")

    def pairs(self, observations: PyTree) -> tuple[PyTree, PyTree]:
        if self.group > 1:
            rounds = count_rows(observations) // self.group
            observations = take_rows(observations, np.arange(rounds * self.group).reshape(rounds, self.group))
        return jax.vmap(self.first)(observations), jax.vmap(self.second)(observations)

    def observations_for(self, rounds: int) -> int:
        return rounds * self.group

    def lotteries(self, rounds: Rounds) -> Iterator[Lottery]:
        # If `first` changes nothing and `second` comes full circle, a random point of the circle obeys the null.
        def alike(a: PyTree, b: PyTree) -> bool:
            return np.allclose(flatten_rows(a), flatten_rows(b), rtol=1e-4, atol=1e-4, equal_nan=True)

        orbit = [rounds.xs]
        if not alike(jax.vmap(self.second)(rounds.xs), rounds.ys):
            return
        while len(orbit) <= _LONGEST_ORBIT and alike(jax.vmap(self.first)(orbit[-1]), orbit[-1]):
            orbit.append(jax.vmap(self.second)(orbit[-1]))
            if alike(orbit[-1], orbit[0]):
                outcomes = [Rounds(*pair) for pair in itertools.pairwise(orbit)]
                yield Lottery("over each observation's orbit", outcomes, [1 / len(outcomes)] * len(outcomes))
                return

    def example(self, first: Array, second: Array) -> PyTree:
        return (second, first + second) if self.group > 1 else second


class Chain(Pairing):
    """Sets each observation `(x, y)` against itself with one half taken from the next: y and x by turns.

    Round 1 tells `(x1, y1)` from `(x1, y2)`, round 2 tells `(x2, y2)` from `(x3, y2)`, and so on. The two
    values that differ are new to the test, so if the rows are i.i.d. and x is independent of y, either
    order is as likely as the other. That gives one fair bet a row, which any betting test can place.
    """

    def pairs(self, observations: PyTree) -> tuple[PyTree, PyTree]:
        x, y = observations
        rows = np.arange(count_rows(observations) - 1)
        return take_rows((x, y), rows), (take_rows(x, rows + rows % 2), take_rows(y, rows + 1 - rows % 2))

    def observations_for(self, rounds: int) -> int:
        return rounds + 1

    def example(self, first: Array, second: Array) -> PyTree:
        return first, first + second


class ModelX(Pairing):
    """Sets each observation `(x, y, z)` against copies whose x is drawn afresh from its known law given z.

    If x is independent of y given z, the real row and the copies are exchangeable (Candès et al., 2018).
    """

    sample: Callable[[Array, PyTree], PyTree] = static()
    copies: int = 1

    def validate(self) -> None:
        self.require("copies", lambda copies: copies in range(1, LARGEST_RATIO + 1), f"from 1 to {LARGEST_RATIO}")

    def rounds(self, observations: PyTree, key: Array) -> Rounds:
        if not isinstance(observations, tuple) or len(observations) != 3:
            raise ValueError("a model-X test reads observations (x, y, z), with a row of each for every unit")
        rows = np.arange(count_rows(observations) * self.copies)
        x, y, z = take_rows(observations, rows // self.copies)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(key, _REDRAWS), rows)
        drawn = jax.vmap(self.sample)(keys, z)
        if jax.tree.map(jnp.shape, drawn) != jax.tree.map(jnp.shape, x):
            wanted, given = (jax.tree.map(lambda leaf: leaf.shape[1:], rows) for rows in (x, drawn))
            raise ValueError(f"sample must give one x, of shape {wanted}, not {given}")
        return Rounds.of(observations, (drawn, y, z))

    def example(self, first: Array, second: Array) -> PyTree:
        return jax.vmap(self.sample)(jax.random.split(jax.random.key(0), len(first)), first), second, first


def require_paired(test: BettingTest) -> None:
    """Raise if `test` needs two independent streams, which a pairing never gives."""
    if not isinstance(test, BettingTest):
        raise TypeError(f"an invariance test needs a witness or a betting test, not {type(test).__name__}")
    if not test.takes_paired_rows:
        raise TypeError(f"this {type(test).__name__} needs independent streams: build it with paired=True")


class InvarianceTest(Component):
    """A betting test on the pairs that a pairing makes. `simulate` takes it with a source of observations."""

    test: BettingTest
    pairing: Pairing

    def validate(self) -> None:
        require_paired(self.test)

    def pairs(self, observations: PyTree, key: Array | None = None) -> tuple[PyTree, ...]:
        """The leading pair of each round. Keep their order."""
        return self.rounds(observations, key).leading

    def rounds(self, observations: PyTree, key: Array | None = None) -> Rounds:
        """What `test` reads."""
        observations = jax.tree.map(jnp.asarray, observations, is_leaf=lambda node: isinstance(node, list))
        lengths, fewest = {leaf.shape[:1] for leaf in jax.tree.leaves(observations)}, self.pairing.observations_for(1)
        if len(lengths) != 1 or min(lengths) < (fewest,):
            raise ValueError(
                f"the observations need one leading axis of at least {fewest} rows, "
                f"but have shape {jax.tree.map(jnp.shape, observations)}"
            )
        return self.pairing.rounds(observations, jax.random.key(0) if key is None else key)

    def run(self, observations: PyTree, *, key: Array | None = None, **options: Any) -> Info:
        """The reports after each round. Fit for `jit`, `vmap` and `grad`; `options` are those of `betjax.run`."""
        return run(self.test, self.rounds(observations, key), key=key, **options)
