"""The account that every betting test keeps: its wealth, its clock and its first fault."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from betjax.core.numerics import KahanSum
from betjax.core.protocol import Fault


class Ledger(NamedTuple):
    """Log-wealth summed with compensation, so that it stays accurate over tens of millions of pairs."""

    log_wealth: KahanSum
    pairs: Array
    fault: Array

    @classmethod
    def open(cls, dtype: jnp.dtype) -> "Ledger":
        """Wealth 1, before any pair."""
        return cls(KahanSum.zero(dtype), jnp.zeros((), jnp.int32), jnp.zeros((), jnp.int32))

    def settle(self, gain: Array, admitted: Array) -> "Ledger":
        """Multiply the wealth by `1 + gain` for one pair, unless this pair or an earlier one was at fault."""
        pairs = self.pairs + 1
        fault = jnp.where(pairs < 0, Fault.TOO_LONG.value, Fault.NONE.value)
        fault = jnp.where(jnp.isnan(gain), Fault.NOT_FINITE.value, fault)
        fault = jnp.where(admitted, fault, Fault.BAD_VALUE.value)
        fault = jnp.where(self.fault == 0, fault, self.fault).astype(jnp.int32)
        # Cutting both ends alike keeps the bet fair, and keeps the wealth above 0.
        dtype = self.log_wealth.total.dtype
        limit = 1 - float(jnp.finfo(dtype).eps)
        gain = jnp.clip(jnp.where(fault == 0, gain, 0), -limit, limit).astype(dtype)
        return Ledger(self.log_wealth.add(jnp.log1p(gain)), pairs, fault)
