"""An expert that searches: ripples in one column, and patterns in any two, however fine or far apart."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.compiler import stored
from betjax.core.component import PyTree
from betjax.core.numerics import count_columns, float_dtype, matmul
from betjax.experts.base import LOG_ODDS_TO_GAP, Expert, at_block_end, frame_of, in_frame, summed
from betjax.experts.ranks import Ranked
from betjax.witnesses.base import Offer

_SPAN = 4  # standard deviations, over which the first harmonic falls from 1 to -1
_CONSTANT_SHARE = 0.3  # in the prior of the products that are a single wave
_FOUND = 20  # in the expected log Bayes factor, where each product counts twice
_STRETCH = 15  # the most by which a later epoch multiplies the frequencies; half do by under 3
_MIXING = 0.3  # further columns in a drawn wave, on average


class _State(NamedTuple):
    ends: Array  # the round at which the epoch does, which also seeds its waves
    frame: Array  # fixed for the epoch, so that the waves stand still
    tallies: Array  # (2, waves, waves): each product's contrasts, summed, and their variance
    coefficients: Array  # (waves, waves), as of the last whole block


class Harmonics(Expert):
    """Regresses the labels on all products of two cosines, with a prior that nearly every coefficient is 0.

    The first epoch takes the lowest harmonics of every column. Unless it has found something, each later epoch
    lasts longer and draws new waves, of any frequency and across any columns. Two distributions that differ have
    different characteristic functions, so some epoch draws a wave that shows it, and is long enough to tell.

    Attributes:
        share: Its share of the wealth.
        effect: The size that a coefficient is expected to have, if it is not 0.
        odds: The prior odds that it is not, before they are divided by the columns and the orders.
        smoothness: A wave's prior odds fall as this power of its order.
        fewest: The number of waves in narrow data.
        most: Wider data have one for each column, up to this many.
        epoch: The rounds in the first epoch. The kth lasts about k times as long. If there are more columns than
            waves, epochs are an eighth of this, so that each pair of columns gets its turn sooner.
    """

    share: float | Array
    effect: float | Array = 0.3
    odds: float | Array = 4.0
    smoothness: float | Array = 1.5
    fewest: int = 48
    most: int = 256
    epoch: int = 16384

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return (Offer(1, self.share, directed=True),)

    def init(self, key: Array, example: PyTree) -> _State:
        width, dtype = count_columns(example), float_dtype(example)
        count = int(np.clip(width + 1, self.fewest, self.most))
        tallies = jnp.zeros((2, count, count), dtype)
        return _State(jnp.zeros((), jnp.int32), jnp.zeros((2, width), dtype), tallies, tallies[0])

    def compare_ranked(self, state: _State, block: Ranked) -> tuple[_State, Array]:
        frequencies, phases, log_odds = self._waves(state)
        waves = stored(_wave(matmul(in_frame(state.frame, block.value), frequencies) + phases))
        scores = summed(matmul(waves, state.coefficients) * waves).reshape(*block.value.shape[:2], 1) / 2

        powers, weights = jnp.stack([waves, waves**2]), jnp.stack([block.labels, block.information]).reshape(2, 1, -1)
        totals, squares = tallies = state.tallies + matmul(stored(powers.mT * weights), powers)
        # Spike and slab: each coefficient's chance of not being 0, and its mean if it is normal instead.
        kept = 1 / (1 + self.effect**2 / 4 * squares)
        means = self.effect**2 / 2 * kept * totals
        log_bayes_factors = means * totals / 4 + jnp.log(kept) / 2
        chances = jax.nn.sigmoid(log_odds + log_bayes_factors)

        now = block.earlier[-1]
        going_on = (now < state.ends) | (matmul(chances.ravel(), log_bayes_factors.ravel()) > _FOUND)
        length = jnp.sqrt(self._first(state) * (self._first(state) + 3.0 * now)).astype(jnp.int32)
        refitted = _State(
            jnp.where(going_on, state.ends, now + length),
            jnp.where(going_on, state.frame, frame_of(block)),
            going_on * tallies,
            going_on * chances * means,
        )
        return at_block_end(block, refitted, state._replace(tallies=tallies)), LOG_ODDS_TO_GAP * block.gaps(scores)

    def _first(self, state: _State) -> int:
        return self.epoch // (8 if state.frame.shape[1] >= self.most else 1)

    def _waves(self, state: _State) -> tuple[Array, Array, Array]:
        """Each wave's frequency in each column `(d, waves)` and its phase, in half turns; each product's log prior."""
        dtype, drawn = state.frame.dtype, state.ends > 2 * self._first(state)
        places = jnp.cumsum(state.frame[1] > 0, dtype=jnp.int32)[:, None]  # among the columns that vary
        count, slots = jnp.maximum(places[-1], 1), jnp.arange(len(state.coefficients), dtype=jnp.int32)
        orders = jax.lax.div(slots + count - 1, count)  # the first wave has order 0: it is constant
        columns = slots - 1 - (orders - 1) * count

        def uniform(*counters: Array | int) -> Array:
            return _uniform(state.ends, *counters).astype(dtype)

        columns = jnp.where(drawn & (count >= len(slots)), (uniform(0, slots) * count).astype(jnp.int32), columns)
        mixed = uniform(1, slots, places) * count / _MIXING
        further = jnp.where(drawn & (mixed < 1) & (slots > 0), 8 * mixed - 4, 0)
        stretch = (1 + drawn * _STRETCH * uniform(2) ** 3) / _SPAN
        frequencies = jnp.where(places == columns + 1, orders.astype(dtype), further) * stretch
        phases = jnp.where(drawn & (slots > 0), 2 * uniform(3, slots), jnp.where(slots > 0, orders / 2, 0.25))

        log_shares = jnp.log(jnp.where(slots > 0, (orders + 1.0) ** -self.smoothness / count, _CONSTANT_SHARE))
        # Constant columns must add no waves. Two waves of one column multiply to others, which have their own places.
        used = slots < jnp.maximum(self.fewest, count + 1)
        repeated = (columns[:, None] == columns) & ((slots[:, None] > 0) == (slots > 0))
        log_odds = jnp.log(self.odds) + log_shares[:, None] + log_shares
        return frequencies, phases.astype(dtype), jnp.where(used[:, None] & used & ~repeated, log_odds, -jnp.inf)


def _wave(half_turns: Array) -> Array:
    """`sqrt(2) cos(pi t)` to within 0.03, at a fraction of the cost."""
    zigzag = 1 - 2 * abs(half_turns - 2 * jnp.floor(half_turns / 2 + 0.5))
    return 2**0.5 * zigzag * (1.5 - zigzag**2 / 2)


def _uniform(*counters: Array | int) -> Array:
    """A hash of some integers, in (0, 1). `jax.random` would take longer to compile than the whole expert."""
    bits = jnp.uint32(1)
    for counter in counters:
        bits += jnp.asarray(counter).astype(jnp.uint32)
        for multiplier in (0x7FEB352D, 0x846CA68B):
            bits = (bits ^ bits >> 16) * np.uint32(multiplier)
    return ((bits >> 9) + 0.5) / 2**23
