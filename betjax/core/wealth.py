"""The product of the factors, `K_t = f_1 ... f_t`, with its clock and its first fault.

If every factor has mean at most 1 given the past, K reaches `1 / alpha` with chance at most alpha (Ville, 1939).
"""

from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import KahanSum, take_rows
from betjax.core.protocol import Fault, SequentialTest

UNLIMITED = 2**31 - 1


def room_in_block(test: SequentialTest, state: PyTree) -> int | Array:
    """How many rounds the test may read at once from this state."""
    position = test.rounds_read(state)
    return UNLIMITED if position is None else test.block_size - position % test.block_size


class Clock(NamedTuple):
    """How many rounds have been read, and the first `Fault` among them."""

    rounds: Array
    fault: Array

    @classmethod
    def start(cls) -> "Clock":
        """Before any round."""
        return cls(jnp.zeros((), jnp.int32), jnp.zeros((), jnp.int32))

    def tick(
        self, admitted: Array, values: Array, capacity: int = UNLIMITED, room: int | Array = UNLIMITED
    ) -> tuple["Clock", "Clock"]:
        """The clock after a block and at each of its rounds, given the value computed at each.

        `room` is the most rounds that the block may have, from `room_in_block`.
        """
        chex.assert_equal_shape([admitted, values])
        rows = jnp.arange(len(admitted), dtype=jnp.int32)
        rounds = self.rounds + 1 + rows
        faults = jnp.where(jnp.isfinite(values), Fault.NONE.value, Fault.NOT_FINITE.value)
        faults = jnp.where(admitted, faults, Fault.BAD_VALUE.value)
        faults = jnp.where((rounds < 0) | (rounds > capacity), Fault.TOO_LONG.value, faults)
        faults = jnp.where(len(rows) > room, Fault.BAD_CUT.value, faults)
        # One minimum finds both the first round at fault and its code.
        first, code = jnp.divmod(jnp.min(jnp.where(faults != 0, rows, len(rows)) * len(Fault) + faults), len(Fault))
        each = Clock(rounds, jnp.where(self.fault == 0, code * (rows >= first), self.fault).astype(jnp.int32))
        return take_rows(each, -1), each


class Wealth(NamedTuple):
    """Its log is summed with compensation, so that it stays accurate over tens of millions of rounds."""

    log: KahanSum
    clock: Clock

    @classmethod
    def start(cls, dtype: jnp.dtype) -> "Wealth":
        """Wealth 1, before any round."""
        return cls(KahanSum.zero(dtype), Clock.start())

    def multiply(
        self, log_factors: Array, admitted: Array, capacity: int = UNLIMITED, room: int | Array = UNLIMITED
    ) -> tuple["Wealth", Array, Array]:
        """The wealth after a block, and each round's log-wealth and fault. A fault freezes the wealth."""
        clock, each = self.clock.tick(admitted, log_factors, capacity, room)
        total, path = self.log.add(jnp.where(each.fault == 0, log_factors, 0))
        return Wealth(total, clock), path, each.fault
