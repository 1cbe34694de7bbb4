"""The books of a crowd of gamblers: for each gap, one at each slope and sign, sharing a reserve."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_STAKE = 0.98


class Gamblers(NamedTuple):
    """Each gap's wealth is `exp(log_scale) * (stakes.sum() + reserve)`, and is a test martingale of its own."""

    stakes: Array  # (2, slopes, gaps): betting along the gap, and against it
    reserve: Array  # (gaps,)
    log_scale: Array  # (gaps,)

    @classmethod
    def fund(cls, opening: Array, reserve: float | Array) -> "Gamblers":
        """Wealth 1 for each gap, with the part in play split as `opening` says."""
        zeros = jnp.zeros_like(opening[0, 0])
        return cls(opening * (1 - reserve), zeros + reserve, zeros)

    @property
    def log_wealth(self) -> Array:
        """For each gap."""
        return self.log_scale + jnp.log(self.stakes.sum(axis=(0, 1)) + self.reserve)

    def play(self, gaps: Array, slopes: Array) -> tuple["Gamblers", Array, Array]:
        """Bet on `(n, gaps)`. Also gives each gap's wealth before each pair and its gain, in units of its scale."""
        signs = np.array([1, -1], gaps.dtype)[:, None, None]

        def one_pair(stakes: Array, gap: Array) -> tuple[Array, Array]:
            stakes *= 1 + signs * (_STAKE * jnp.tanh(slopes[:, None] / 2 * gap))
            return stakes, _total(stakes)

        stakes, after = jax.lax.scan(one_pair, self.stakes, gaps)
        before = jnp.concatenate([_total(self.stakes)[None], after[:-1]])
        return self._replace(stakes=stakes), before + self.reserve, jnp.where(gaps == 0, 0, after - before)

    def refill(self, opening: Array, part: Array) -> "Gamblers":
        """Move a part of the reserve into play, and rescale so that float32 can hold the next block's wealth."""
        stakes, reserve = self.stakes + part * self.reserve * opening, (1 - part) * self.reserve
        total = jnp.maximum(_total(stakes) + reserve, jnp.finfo(stakes.dtype).tiny)
        return Gamblers(stakes / total, reserve / total, self.log_scale + jnp.log(total))


def _total(stakes: Array) -> Array:
    # Spelled out, this fuses with its neighbours; a reduction would be a kernel of its own for every pair.
    return sum((stakes[sign, slope] for sign, slope in np.ndindex(stakes.shape[:2])), jnp.zeros((), stakes.dtype))
