"""The witness protocol."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import Component, PyTree, static
from betjax.core.domain import Domain
from betjax.core.nulls import NULLS, Null, Subject
from betjax.core.numerics import cast_like, count_rows, take_rows
from betjax.core.rounds import Blinding, Rounds


class Offer(NamedTuple):
    """A family of a witness's scores, and how a `Panel` should bet on their gaps."""

    gaps: int
    """How many there are."""
    share: float | Array = 0.3
    """Their share of the wealth, split evenly. The default test's own shares add up to between 1 and 2."""
    directed: bool = False
    """Whether they have learned their own sign, so that nobody need bet against them."""
    rescaled: bool = False
    """Whether to divide each by its recent spread. Otherwise a typical gap should be 1 or 2."""
    busy: float | Array = 0.0
    """For gaps that are often idle: the mean square that earns the whole share. Wealth goes to the busy ones."""
    kind: str = ""
    """If there is one for each column, which depends on that column alone: the kind of difference that it shows."""
    pairs: np.ndarray | None = None
    """If there is one for each of some pairs of columns, which depends on those alone: the pairs, `(gaps, 2)`."""


class Witness(Component):
    """A function, learned from past rounds, that tries to score x above y.

    Write `score`, and `init` and `learn` if it has anything to learn. `score` is never told which stream a
    point came from and `learn` runs after the bet, so the test is valid whatever the two do. That ends if you
    override `gaps` or `compare`.
    """

    def init(self, key: Array, example: PyTree) -> PyTree:
        """The state before any round. `example` gives one observation's shape and dtype; ignore its values."""
        return ()

    def score(self, state: PyTree, point: PyTree) -> Array:
        """A number, or a vector of rival scores: high if the point looks like an x, low if it looks like a y."""
        raise NotImplementedError

    def learn(self, state: PyTree, x: PyTree, y: PyTree) -> PyTree:
        """The state after seeing one more pair: the leading pair of a round."""
        return state

    def observe(self, state: PyTree, row: PyTree) -> PyTree:
        """In a game on one stream, which has no pairs to `learn` from: the state after seeing one more row."""
        return state

    def gaps(self, state: PyTree, xs: PyTree, ys: PyTree) -> tuple[PyTree, Array]:
        """`score(x) - score(y)` for a block of pairs, learning from each only after it is scored.

        Override this instead of `learn` to handle a block at once. The block never crosses a multiple of
        `block_size`. Fairness is then yours to keep: check it with `betjax.testing.check`.
        """
        state, gaps = self._scan(state, Rounds(xs, ys), self.learn)
        return state, gaps[0, :, 0] if gaps.shape[-1] == 1 else gaps[0]

    def compare(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, Array]:
        """The next state and the gaps `(others, n, k)` for a block of rounds. This is what a test calls.

        Every row of a round is scored, and then its leading pair is learned from. Override this to learn from all.
        """
        if rounds.size == 1:
            return self._scan(state, rounds, self.observe)
        if rounds.size == 2:
            state, gaps = self.gaps(state, rounds.xs, rounds.ys)
            return state, jnp.reshape(gaps, (1, count_rows(rounds.xs), -1))
        return self._scan(state, rounds, lambda state, *pair: self.gaps(state, *take_rows(pair, None))[0])

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        """Its families of scores, for observations like `example`. Override this to set its share of a `Panel`."""
        pair = take_rows(Rounds(example, example), None)
        _, gaps = jax.eval_shape(lambda: self.compare(self.init(jax.random.key(0), example), pair))
        return (Offer(gaps.shape[-1], directed=self.directed, rescaled=True),)

    def _scan(self, state: PyTree, rounds: Rounds, learn: Callable[..., PyTree]) -> tuple[PyTree, Array]:
        def one_round(state: PyTree, round: tuple[PyTree, ...]) -> tuple[PyTree, Array]:
            rows, *leading = round
            scores = jax.vmap(self.score, (None, 0))(state, rows)
            return cast_like(learn(state, *leading), state), jnp.reshape(scores, (rounds.size, -1))

        blinding = Blinding.of(rounds.flat(), rounds.present)
        hidden = jax.tree.map(lambda leaf: blinding.hide(leaf).swapaxes(0, 1), rounds.stacked())
        state, scores = jax.lax.scan(one_round, state, (hidden, *rounds.leading))
        return state, blinding.gaps(scores.swapaxes(0, 1), rounds)

    @property
    def directed(self) -> bool:
        """Whether it learns its own sign, so that a bet against it can win only on samples that are too alike."""
        return False

    @property
    def bounded(self) -> bool:
        """Whether every gap lies in [-1, 1], as a linear payoff needs."""
        return False

    @property
    def null(self) -> Subject:
        """The null hypothesis that tests built on this witness must be valid for."""
        return "distributions"

    @property
    def hypothesis(self) -> Null:
        """That null as a part. A game takes it unless it is given another."""
        return NULLS[self.null]

    @property
    def domain(self) -> Domain:
        """The data that it can take."""
        return Domain()

    @property
    def block_size(self) -> int:
        """How many rounds it takes at once. A power of two pools best with others."""
        return 128

    @property
    def capacity(self) -> int | None:
        """The number of rounds after which it starts to forget, if there is one."""
        return None

    def within(self, horizon: int) -> "Witness":
        """An equivalent witness for streams of at most `horizon` rounds, which may hold less memory."""
        return self


class Learner(Witness):
    """A witness with one score, which learns its own sign."""

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return (Offer(1, directed=True, rescaled=True),)

    @property
    def directed(self) -> bool:
        return True


class Fixed(Witness):
    """A function chosen before the data were seen.

    Attributes:
        function: `observation -> scalar`, written in JAX.
        in_unit_range: Promise that its values span a range of at most 1, which allows a linear payoff.
    """

    function: Callable[[PyTree], Array] = static()
    in_unit_range: bool = False

    def score(self, state: PyTree, point: PyTree) -> Array:
        return jnp.asarray(self.function(point)) * 1.0

    @property
    def bounded(self) -> bool:
        return self.in_unit_range
