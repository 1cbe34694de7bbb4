"""Witnesses made from another: on fixed features, or for rounds whose rows are views of the same observations."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree, static
from betjax.core.domain import Domain
from betjax.core.numerics import cast_like, take_rows
from betjax.core.rounds import Blinding, Rounds
from betjax.witnesses.base import Witness


class OnFeatures(Witness):
    """A witness that sees only fixed features of each observation, such as a pretrained network's.

    Attributes:
        witness: Any witness. It keeps the features, not the observations, so it never works them out again.
        features: A JAX function of one observation, which has not seen the data to be tested.
    """

    witness: Witness
    features: Callable[[PyTree], PyTree] = static()

    def init(self, key: Array, example: PyTree) -> PyTree:
        return self.witness.init(key, jax.tree.map(jnp.zeros_like, jax.eval_shape(self._extract, example)))

    def score(self, state: PyTree, point: PyTree) -> Array:
        return self.witness.score(state, self._extract(point))

    def gaps(self, state: PyTree, xs: PyTree, ys: PyTree) -> tuple[PyTree, Array]:
        state, gaps = self.compare(state, Rounds(xs, ys))
        return state, gaps[0]

    def compare(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, Array]:
        blinding = Blinding.of(rounds.flat(), rounds.present)
        hidden = jax.vmap(jax.vmap(self._extract))(jax.tree.map(blinding.hide, rounds.stacked()))
        return self.witness.compare(state, Rounds.unstacked(jax.tree.map(blinding.reveal, hidden), rounds.sides))

    def _extract(self, point: PyTree) -> PyTree:
        return self.features(point)  # JAX would hash the function itself, which a model full of arrays cannot be

    @property
    def directed(self) -> bool:
        return self.witness.directed

    @property
    def bounded(self) -> bool:
        return self.witness.bounded

    @property
    def block_size(self) -> int:
        return self.witness.block_size

    @property
    def capacity(self) -> int | None:
        return self.witness.capacity

    def within(self, horizon: int) -> "OnFeatures":
        return self.replace(witness=self.witness.within(horizon))


class _Wrapper(Witness):
    """Asks another witness for scores before it sees the round, so nothing of the round can shape them."""

    witness: Witness

    def _teach(self, state: PyTree, xs: PyTree, ys: PyTree) -> PyTree:
        def one_pair(state: PyTree, pair: tuple[PyTree, PyTree]) -> tuple[PyTree, None]:
            return cast_like(self.witness.gaps(state, *take_rows(pair, None))[0], state), None

        return jax.lax.scan(one_pair, state, (xs, ys))[0]

    @property
    def domain(self) -> Domain:
        return Domain(takes_missing=self.witness.domain.takes_missing)


class Squashed(_Wrapper):
    """A witness whose every score is squashed into [-1/2, 1/2].

    The gap then has mean 0 whenever the two points have the same law, even if they cannot be swapped.
    """

    def init(self, key: Array, example: PyTree) -> PyTree:
        return self.witness.init(key, example)

    def score(self, state: PyTree, point: PyTree) -> Array:
        return jnp.tanh(2 * self.witness.score(state, point)) / 2

    def learn(self, state: PyTree, x: PyTree, y: PyTree) -> PyTree:
        return self._teach(state, *take_rows((x, y), None))

    @property
    def bounded(self) -> bool:
        return True

    @property
    def capacity(self) -> int | None:
        return self.witness.capacity

    def within(self, horizon: int) -> "Squashed":
        return self.replace(witness=self.witness.within(horizon))


class Averaged(_Wrapper):
    """A witness's mean score over a stack of two points."""

    def init(self, key: Array, example: PyTree) -> PyTree:
        return self.witness.init(key, take_rows(example, 0))

    def score(self, state: PyTree, point: PyTree) -> Array:
        return jax.vmap(self.witness.score, (None, 0))(state, point).mean(axis=0)

    def learn(self, state: PyTree, x: PyTree, y: PyTree) -> PyTree:
        return self._teach(state, x, y)

    @property
    def bounded(self) -> bool:
        return self.witness.bounded

    @property
    def capacity(self) -> int | None:
        return self.witness.capacity and max(1, self.witness.capacity // 2)

    def within(self, horizon: int) -> "Averaged":
        return self.replace(witness=self.witness.within(2 * horizon))
