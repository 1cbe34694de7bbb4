"""Copies of a test that start again from time to time, so that one of them is young whenever a change comes."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import Component, PyTree
from betjax.core.numerics import cast_like, count_rows, float_dtype
from betjax.core.protocol import BettingTest, Info, Strands
from betjax.core.rounds import Rounds

# In rounds; the first copy never restarts. Each further one costs a run of the test, and dilutes the others' wealth.
_PERIODS = np.array([0, 64, 256, 1024], np.int32)
_SHORTEST = int(_PERIODS[1])


class _Copy(NamedTuple):
    state: PyTree
    level: Array  # its log-wealth
    mark: Array  # the same when its period began
    key: Array


class Restarts(Component):
    """A learner that has read a long quiet stretch is slow to change its mind. So each copy has a period, at the end
    of which it starts again, unless it has won over that period. That depends on the past alone, so its bets stay fair.
    """

    test: BettingTest

    def init(self, key: Array, example: PyTree) -> _Copy:
        """The copies before any round, on a leading axis."""
        return jax.lax.map(lambda key: self._fresh(key, example), jax.random.split(key, len(_PERIODS)))

    def strands(self, copies: _Copy, rounds: Rounds, seen: Array) -> tuple[_Copy, Strands]:
        """The bets of all copies, side by side, on a block that follows `seen` rounds."""
        count = count_rows(rounds)

        def play(entry: tuple[_Copy, Array]) -> tuple[_Copy, Strands]:
            copy, period = entry
            state, (gains, shares, info) = self.test.strands(copy.state, rounds, copy.level)
            due = (period > 0) & ((seen + count) % jnp.maximum(period, 1) == 0)
            level = info.log_wealth[-1]
            played = cast_like(_Copy(state, level, jnp.where(due, level, copy.mark), copy.key), copy)
            restarts = due & (level <= copy.mark) & (info.fault[-1] == 0)
            copy = jax.lax.cond(
                restarts, lambda: cast_like(self._fresh(copy.key, rounds.example), copy), lambda: played
            )
            return copy, Strands(gains, jnp.broadcast_to(shares / len(_PERIODS), gains.shape), info)

        # One after another, since under vmap their clocks would be batched and every cond would run both branches.
        copies, (gains, shares, info) = jax.lax.map(play, (copies, _PERIODS))
        gains, shares = (values.swapaxes(0, 1).reshape(count, -1) for values in (gains, shares))
        return copies, Strands(gains, shares, Info(info.log_wealth[0], info.saturated[0], info.fault.max(axis=0)))

    def _fresh(self, key: Array, example: PyTree) -> _Copy:
        own, later = jax.random.split(key)
        state, zero = self.test.init(own, example), jnp.zeros((), float_dtype(example))
        return _Copy(cast_like(state, state), zero, zero, later)

    @property
    def block_size(self) -> int:
        """A restart falls between two blocks."""
        return math.gcd(_SHORTEST, self.test.block_size)
