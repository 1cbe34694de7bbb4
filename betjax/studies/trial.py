"""One trial: a test reads a source, a block at a time, until it stops."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.blocks import pad_to_blocks
from betjax.core.component import Component, PyTree, static
from betjax.core.numerics import cast_like, throughout_batch
from betjax.core.protocol import SequentialTest, play
from betjax.core.rounds import Rounds
from betjax.recipes.invariance_test import Pairing
from betjax.studies.source import IID, Draw, Source, checked_rows

_THREEFRY = "threefry2x32"


class Outcome(NamedTuple):
    """How a trial ended. Unless `fault` is 0, the rest means nothing."""

    stopping_time: Array
    rejected: Array
    accepted: Array
    fault: Array

    @property
    def stopped(self) -> Array:
        """Whether the trial ended by itself, rather than at the horizon."""
        return self.rejected | self.accepted | (self.fault != 0)


def trial_keys(key: Array, index: int | Array) -> tuple[Array, Array]:
    """The keys that `simulate` gives to the source and to the test in trial `index`, to replay it with `run`."""
    if jax.random.key_impl(key) != _THREEFRY:  # under vmap, other generators draw a whole batch from its first key
        key = jax.random.wrap_key_data(jax.random.bits(key, (2,), jnp.uint32), impl=_THREEFRY)
    source_key, test_key = jax.random.split(jax.random.fold_in(key, index))
    return source_key, test_key


class Trial(Component):
    """Everything that the trials of a study share."""

    test: SequentialTest
    source: Draw
    alpha: float | Array
    horizon: int
    paths: bool
    rows: tuple[int, int] = static(default=(1, 1))
    pairing: Pairing | None = None

    def play(self, key: Array, index: Array) -> tuple[Outcome, dict[str, Array]]:
        """The outcome of trial `index`, and its paths if they are kept."""
        source_key, test_key = trial_keys(key, index)
        read, size = self._dealer(source_key, test_key), self.test.block_size

        def one_block(carry: tuple[Array, PyTree, Outcome]) -> tuple[tuple[Array, PyTree, Outcome], PyTree]:
            start, state, outcome = carry
            state, info = play(self.test, state, read(start))
            return (start + size, state, self._judge(outcome, info, start)), info

        def unfinished(carry: tuple[Array, PyTree, Outcome]) -> Array:
            start, _, outcome = carry
            # A group leaves the loop as one. Otherwise its clock is batched, and every cond runs both branches.
            return (start < self.horizon) & ~throughout_batch(outcome.stopped)

        state = self.test.init(test_key, jax.eval_shape(read, jnp.int32(0)).example)
        undecided = Outcome(jnp.int32(self.horizon), jnp.bool(False), jnp.bool(False), jnp.int32(0))
        carry = jnp.int32(0), cast_like(state, state), undecided
        if not self.paths:
            return jax.lax.while_loop(unfinished, lambda carry: one_block(carry)[0], carry)[2], {}
        (_, _, outcome), info = jax.lax.scan(lambda carry, _: one_block(carry), carry, length=-(-self.horizon // size))
        # A fault after the stopping time leaves the verdict alone, but spoils the path.
        fault = jnp.ravel(self.test.faults(info))[: self.horizon].max().astype(jnp.int32)
        paths = jax.vmap(self.test.paths, (0, None))(info, self.alpha)
        if not paths:
            raise ValueError(f"{type(self.test).__name__} has no wealth, so it has no paths to keep")
        return outcome._replace(fault=fault), {name: path.ravel()[: self.horizon] for name, path in paths.items()}

    def _dealer(self, key: Array, test_key: Array) -> Callable[[Array], Rounds]:
        """A function from a block's first round to its rounds. Further rows are further draws for the same times."""
        if self.pairing:
            count = self.pairing.observations_for(self.horizon)
            return self._sliced(self.pairing.rounds(checked_rows(self.source(key, count), count), test_key))
        leading, (x_rows, y_rows) = self._reader(key), self.rows
        if self.test.streams == 1:
            return lambda start: Rounds(_one_stream(leading(start), self.source))
        if x_rows == y_rows:
            return lambda start: _checked_pairs(leading(start))
        # Far from the numbers that a source folds in for its pages.
        further = [self._reader(jax.random.fold_in(key, 2**32 - draw)) for draw in range(1, max(self.rows))]
        sides = jnp.full((self.test.block_size, len(further)), 1 if x_rows > y_rows else -1, jnp.int8)

        def deal(start: Array) -> Rounds:
            extras = [read(start)[y_rows > x_rows] for read in further]
            return _checked_pairs(leading(start))._replace(extras=jax.tree.map(_side_by_side, *extras), sides=sides)

        return deal

    def _reader(self, key: Array) -> Callable[[Array], PyTree]:
        """A function from a block's first row to its rows. Only a `Source` can skip the rows that go unread."""
        source, size = self.source, self.test.block_size
        if isinstance(source, Source):
            return lambda start: source.block(key, start // size, size)
        return self._sliced(checked_rows(source(key, self.horizon), self.horizon))

    def _sliced(self, rows: PyTree) -> Callable[[Array], PyTree]:
        size, padded = self.test.block_size, pad_to_blocks(rows, self.test.block_size)
        return lambda start: jax.tree.map(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, start, size), padded)

    def _judge(self, outcome: Outcome, info: PyTree, start: Array) -> Outcome:
        """The outcome after one more block of reports."""
        rejects, accepts = self.test.rejects(info, self.alpha), self.test.accepts(info, self.alpha)
        fault = self.test.faults(info)
        pairs = start + jnp.arange(1, len(rejects) + 1, dtype=jnp.int32)
        stops = (rejects | accepts | (fault != 0)) & (pairs <= self.horizon) & ~outcome.stopped
        time = jnp.min(jnp.where(stops, pairs, outcome.stopping_time))
        now = stops & (pairs == time)
        fault = jnp.max(jnp.where(now, fault, outcome.fault)).astype(jnp.int32)
        rejected = outcome.rejected | jnp.any(now & rejects)
        return Outcome(time, rejected, outcome.accepted | jnp.any(now & accepts & ~rejects), fault)


def _one_stream(drawn: PyTree, source: Draw) -> PyTree:
    if isinstance(source, Source) and isinstance(drawn, tuple) and not isinstance(source, IID):
        raise ValueError(
            f"this test reads one stream, but {type(source).__name__} gives two: use lambda key, n: source(key, n)[1]"
        )
    return drawn


def _checked_pairs(drawn: PyTree) -> Rounds:
    shapes = jax.tree.map(jnp.shape, drawn)
    if not isinstance(drawn, tuple | list) or len(drawn) != 2 or shapes[0] != shapes[1]:
        raise ValueError(f"the source must give xs and ys of one shape, but gave {shapes}")
    return Rounds(*drawn)


def _side_by_side(*rows: Array) -> Array:
    return jnp.stack(rows, axis=1)
