"""Lhéritier and Cazals's tests: draw a point from a stream chosen by a coin, and bet on which it was."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.competitors.neighbours import Neighbours
from betjax.competitors.predictor import Predictor
from betjax.competitors.trees import KDSwitch
from betjax.core.component import PyTree
from betjax.core.numerics import cast_like, flatten, stack_pairs
from betjax.core.protocol import BettingTest, Fault
from betjax.core.rounds import Rounds
from betjax.core.wealth import Wealth
from betjax.witnesses.threshold import without_gradient

# Points are drawn this many at a time, since under vmap each turn of an open-ended loop copies the whole state.
_DRAWS = 16


class LabelInfo(NamedTuple):
    """The fields of `Info`, and the number of points behind the wealth."""

    log_wealth: Array
    saturated: Array
    fault: Array
    """`TOO_LONG` past the capacity, after which the wealth stays as it is."""
    points: Array
    """The points used so far. The literature reports half of this, which is a few percent below the pairs read."""
    payoff: None = None
    bet: None = None


class _LabelState(NamedTuple):
    queue: Array  # (capacity, 2, d): every pair read
    used: Array  # (2,): the points taken from each stream
    coin: Array
    predictor: PyTree
    wealth: Wealth


class LabelPrediction(BettingTest):
    """Each point multiplies the wealth by twice the probability that the predictor gave to its true stream.

    After each pair, coins are tossed and points taken until one stream has none left. Stopping then, before the
    next toss, keeps the wealth a martingale from pair to pair. Feeding both points of each pair would not:
    the first label gives the second away.
    """

    predictor: Predictor
    capacity: int
    paired: bool = False

    def validate(self) -> None:
        self.require_count("capacity")

    def init(self, key: Array, example: PyTree) -> _LabelState:
        point = jnp.zeros_like(flatten(example))
        coin, own = jax.random.split(key)
        queue = jnp.zeros((self.capacity, 2, point.size), point.dtype)
        predictor = self.predictor.init(own, point, self.capacity * (1 if self.paired else 2))
        return _LabelState(queue, jnp.zeros(2, jnp.int32), coin, predictor, Wealth.start(point.dtype))

    def advance(self, state: _LabelState, xs: PyTree, ys: PyTree) -> tuple[_LabelState, LabelInfo]:
        admitted, pairs = self.domain.screen(Rounds(xs, ys))
        rows = state.wealth.clock.rounds + jnp.arange(len(admitted), dtype=jnp.int32)
        points = without_gradient(stack_pairs(pairs.xs, pairs.ys))
        queue = state.queue.at[rows].set(points.astype(state.queue.dtype), mode="drop")
        arrived = jnp.minimum(rows[-1] + 1, self.capacity)

        def draw(carry: tuple[Array, PyTree, Array, Array]) -> tuple[Array, PyTree, Array, Array]:
            used, predictor, log_factors, points = carry
            labels, sources, due = self._schedule(state.coin, used, min(_DRAWS, 4 * len(rows)))
            seen, active = used.sum(dtype=jnp.int32), due < arrived
            predictor, chances = self.predictor.play(predictor, seen, queue[sources, labels], labels, active)
            log_factors += jnp.where(active & (due == rows[:, None]), jnp.log(2 * chances), 0).sum(axis=1)
            points += jnp.sum(active & (due <= rows[:, None]), axis=1)
            used += jnp.sum(active & (labels == jnp.arange(2)[:, None]), axis=1)
            return cast_like((used, predictor, log_factors, points), carry)

        start = state.used, state.predictor, jnp.zeros_like(rows, queue.dtype), jnp.full_like(rows, state.used.sum())
        used, predictor, log_factors, points = jax.lax.while_loop(
            lambda carry: self._pairs_spent(carry[0]) < arrived, draw, start
        )
        wealth, log_wealth, fault = state.wealth.multiply(log_factors, admitted, self.capacity)
        info = LabelInfo(log_wealth, fault == Fault.TOO_LONG.value, fault, points)
        return _LabelState(queue, used, state.coin, predictor, wealth), info

    def rounds_read(self, state: _LabelState) -> Array:
        return state.wealth.clock.rounds

    def _schedule(self, coin: Array, used: Array, count: int) -> tuple[Array, Array, Array]:
        """For each of the next points: its stream, its row there, and the row whose arrival allows its toss."""
        numbers = used.sum() + jnp.arange(count)
        labels = jax.vmap(lambda number: jax.random.bits(jax.random.fold_in(coin, number), dtype="uint32"))(numbers) % 2
        taken = jax.nn.one_hot(labels, 2, dtype=jnp.int32)
        before = used + jnp.cumsum(taken, axis=0) - taken
        sources = numbers if self.paired else jnp.sum(before * taken, axis=1)
        return labels.astype(jnp.int32), sources, self._pairs_spent(before)

    def _pairs_spent(self, used: Array) -> Array:
        return used.sum(axis=-1) if self.paired else used.max(axis=-1)

    @property
    def takes_paired_rows(self) -> bool:
        return self.paired

    @property
    def block_size(self) -> int:
        return 32

    def within(self, horizon: int) -> "LabelPrediction":
        return self.replace(capacity=min(self.capacity, horizon))


def nearest_neighbours(capacity: int = 32768, *, paired: bool = False) -> LabelPrediction:
    """Lhéritier and Cazals's (2018) test, which predicts a point's stream from its nearest neighbours.

    Args:
        capacity: The most pairs that it can read. Past that it reports `Fault.TOO_LONG` and stops betting.
        paired: Keep one point of each pair and drop the other. Needed unless the streams are independent.
    """
    return LabelPrediction(Neighbours(), capacity, paired)


def kd_switch(trees: int = 50, capacity: int = 32768, *, rotate: bool = True, paired: bool = False) -> LabelPrediction:
    """Lhéritier and Cazals's (2019) test, which predicts a point's stream with random k-d trees.

    Args:
        trees: How many trees share the wealth.
        capacity: The most pairs that it can read. Past that it reports `Fault.TOO_LONG` and stops betting.
        rotate: Give each tree its own random rotation of the data, as their two-sample experiments do.
            Without, it ignores each column's units and does better when few columns differ.
        paired: Keep one point of each pair and drop the other. Needed unless the streams are independent.
    """
    return LabelPrediction(KDSwitch(trees, rotate), capacity, paired)
