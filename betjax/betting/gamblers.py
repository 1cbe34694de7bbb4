"""Constant bets on every gap, at several slopes and both signs: a mixture too large to keep in logarithms."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.nulls import Exchangeable
from betjax.core.rounds import Rounds

_STAKE = 0.98


class Gamblers(NamedTuple):
    """Each gap's wealth is `exp(log_scale) * (stakes.sum() + reserve)`, and is a test martingale of its own."""

    stakes: Array  # (2, slopes, k): betting along the gap, and against it
    reserve: Array  # (k,)
    log_scale: Array  # (k,)

    @classmethod
    def fund(cls, opening: Array, reserve: float | Array) -> "Gamblers":
        """Wealth 1 for each gap, with the part in play split as `opening` says."""
        zeros = jnp.zeros_like(opening[0, 0])
        return cls(opening * (1 - reserve), zeros + reserve, zeros)

    @property
    def log_wealth(self) -> Array:
        """For each gap."""
        return self.log_scale + jnp.log(self.stakes.sum(axis=(0, 1)) + self.reserve)

    def play(self, gaps: Array, rounds: Rounds, slopes: Array) -> tuple["Gamblers", Array, Array]:
        """Bet on `(others, n, k)` gaps. Also gives each gap's wealth before each round and its gain, on its scale."""

        def one_round(stakes: Array, round: tuple[Array, Array | np.ndarray]) -> tuple[Array, Array]:
            stakes *= 1 + round_gains(*round, slopes)
            return stakes, _total(stakes)

        # A round can multiply a stake by its size, and a block of large ones by more than float32 can hold.
        headroom = min(1, 2.0**120 / rounds.size ** gaps.shape[1])
        start = self._rescaled(1 / headroom) if headroom < 1 else self
        stakes, after = jax.lax.scan(one_round, start.stakes, (gaps.swapaxes(0, 1), rounds.present[1:].T))
        before = jnp.concatenate([_total(start.stakes)[None], after[:-1]])
        gains = jnp.where((gaps == 0).all(axis=0), 0, after - before)
        return start._replace(stakes=stakes), before + start.reserve, gains

    def refill(self, opening: Array, part: Array) -> "Gamblers":
        """Move a part of the reserve into play, and rescale so that float32 can hold the next block's wealth."""
        stakes, reserve = self.stakes + part * self.reserve * opening, (1 - part) * self.reserve
        total = jnp.maximum(_total(stakes) + reserve, jnp.finfo(stakes.dtype).tiny)
        return Gamblers(stakes, reserve, self.log_scale)._rescaled(total)

    def _rescaled(self, unit: float | Array) -> "Gamblers":
        return Gamblers(self.stakes / unit, self.reserve / unit, self.log_scale + jnp.log(unit))


def round_gains(gaps: Array, present: Array | np.ndarray, slopes: Array) -> Array:
    """`(2, slopes, k)`: each gambler's factor less 1, from one round's `(others, k)` gaps."""
    return _STAKE * Exchangeable().likelihood_gains(slopes[:, None] * gaps[:, None], jnp.asarray(present))


def _total(stakes: Array) -> Array:
    # Spelled out, this fuses with its neighbours; a reduction would be a kernel of its own for every round.
    return sum((stakes[sign, slope] for sign, slope in np.ndindex(stakes.shape[:2])), jnp.zeros((), stakes.dtype))
