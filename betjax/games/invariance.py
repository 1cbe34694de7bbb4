"""Invariance tests: turn one stream of observations into pairs that are alike under the null, and bet on those."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import Component, PyTree, static
from betjax.core.numerics import count_rows, take_rows
from betjax.core.protocol import BettingTest, Info
from betjax.core.run import run

Operator = Callable[[PyTree], PyTree]


class Pairing(Component):
    """A way to make a two-sample test's pairs from one stream. A pair reads no observation of a later round."""

    def pairs(self, observations: PyTree) -> tuple[PyTree, PyTree]:
        """The streams `(xs, ys)`, with a row for each round."""
        raise NotImplementedError

    def observations_for(self, rounds: int) -> int:
        """How many observations this many rounds read."""
        return rounds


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

    def pairs(self, observations: PyTree) -> tuple[PyTree, PyTree]:
        """What `test` reads, one row for each round. Keep their order."""
        observations = jax.tree.map(jnp.asarray, observations, is_leaf=lambda node: isinstance(node, list))
        lengths, fewest = {leaf.shape[:1] for leaf in jax.tree.leaves(observations)}, self.pairing.observations_for(1)
        if len(lengths) != 1 or min(lengths) < (fewest,):
            raise ValueError(
                f"the observations need one leading axis of at least {fewest} rows, "
                f"but have shape {jax.tree.map(jnp.shape, observations)}"
            )
        return self.pairing.pairs(observations)

    def run(self, observations: PyTree, *, key: Array | None = None) -> Info:
        """The reports after each round. Fit for `jit`, `vmap` and `grad`."""
        return run(self.test, *self.pairs(observations), key=key)
