"""The bookkeeping that competitors share: counting pairs, and keeping a wealth."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import KahanSum, flatten_rows, take_rows
from betjax.core.protocol import Fault

UNLIMITED = 2**31 - 1


class Clock(NamedTuple):
    """How many pairs have been read, and the first `Fault` among them."""

    pairs: Array
    fault: Array

    @classmethod
    def start(cls) -> "Clock":
        """Before any pair."""
        return cls(jnp.zeros((), jnp.int32), jnp.zeros((), jnp.int32))

    def tick(self, admitted: Array, values: Array, capacity: int = UNLIMITED) -> tuple["Clock", "Clock"]:
        """The clock after a block and at each of its pairs, given the value computed at each."""
        rows = jnp.arange(len(admitted), dtype=jnp.int32)
        pairs = self.pairs + 1 + rows
        faults = jnp.where(jnp.isfinite(values), Fault.NONE.value, Fault.NOT_FINITE.value)
        faults = jnp.where(admitted, faults, Fault.BAD_VALUE.value)
        faults = jnp.where((pairs < 0) | (pairs > capacity), Fault.TOO_LONG.value, faults)
        first = jnp.argmax(faults != 0)
        faults = jnp.where(self.fault == 0, faults[first] * (rows >= first), self.fault)
        each = Clock(pairs, faults.astype(jnp.int32))
        return take_rows(each, -1), each


def stack_pairs(xs: PyTree, ys: PyTree) -> Array:
    """A block as one float array, `(n, 2, d)`."""
    return jnp.stack([flatten_rows(xs), flatten_rows(ys)], axis=1)


def accumulate(total: KahanSum, terms: Array) -> tuple[KahanSum, Array]:
    """The sum after all rows of `terms`, and its value after each."""

    def add(total: KahanSum, term: Array) -> tuple[KahanSum, Array]:
        total = total.add(term)
        return total, total.total

    return jax.lax.scan(add, total, terms.astype(total.total.dtype))


class Account(NamedTuple):
    """A wealth whose factors, unlike a game's, may exceed 2."""

    log_wealth: KahanSum
    clock: Clock

    @classmethod
    def open(cls, dtype: jnp.dtype) -> "Account":
        """Wealth 1, before any pair."""
        return cls(KahanSum.zero(dtype), Clock.start())

    def settle(self, log_factors: Array, admitted: Array, capacity: int = UNLIMITED) -> tuple["Account", Array, Array]:
        """The account after a block, and each pair's log-wealth and fault. A fault freezes the wealth."""
        clock, each = self.clock.tick(admitted, log_factors, capacity)
        total, path = accumulate(self.log_wealth, jnp.where(each.fault == 0, log_factors, 0))
        return Account(total, clock), path, each.fault
