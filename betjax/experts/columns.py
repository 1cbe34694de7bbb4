"""Experts with nothing to learn, on one column at a time or on the sum over columns."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.compiler import stored
from betjax.core.component import PyTree, static
from betjax.core.numerics import count_columns
from betjax.experts.base import Expert
from betjax.experts.ranks import Ranked
from betjax.witnesses.base import Offer

_SINE = (0.0059746, -0.0744613, 0.5237813, -2.0260839, 3.1415913)

Feature = Callable[[Ranked], Array]
"""Maps each column to one number of its own: `(size, n, d)`."""


def level(block: Ranked) -> Array:
    """The normal score, which is best for a shift of a bell-shaped column."""
    return block.normal


def location(block: Ranked) -> Array:
    """The normal score, turning into the score for a shift of a Cauchy column as both tails get heavy."""
    heavy = jnp.clip((block.outlying - 0.005) / 0.025, 0, 1)
    return (1 - heavy) * block.normal + heavy * 1.2 * _sine(block.rank)


def spread(block: Ranked) -> Array:
    """The squared normal score."""
    return block.normal**2


def concentration(block: Ranked) -> Array:
    """Nearness to the median, which changes with the shape even if the variance does not."""
    return 1.2 * _sine(0.5 - abs(block.rank))


def skew(block: Ranked) -> Array:
    """The third Hermite polynomial of the normal score."""
    return (block.normal**3 - 3 * block.normal) / 2


def repeats(block: Ranked) -> Array:
    """Which stream has had this very value more often, which sees codes that have no useful order."""
    return 4 * block.lean


def exclusive(block: Ranked) -> Array:
    """Whether only one stream has had this very value, and often, as when it stands in for missing ones."""
    unanimous = abs(block.lean) * (block.copies + 2) > block.copies - 0.5
    return 5 * jnp.sign(block.lean) * unanimous * jax.nn.sigmoid(0.7 * block.copies - 3.5)


def high(block: Ranked) -> Array:
    """How far into the top fifth of the ranks a value lies, which finds more rows from one end of a population."""
    return 2.5 * jnp.maximum(block.normal - 0.8, 0)


def low(block: Ranked) -> Array:
    """The same for the bottom fifth."""
    return high(block._replace(normal=-block.normal))


def upper_tail(block: Ranked) -> Array:
    """How far beyond the bulk a high value lies. Ranks cannot tell a far outlier from a near one."""
    return 6 * jnp.clip(block.standard - 2.3, 0, 1.2)


def lower_tail(block: Ranked) -> Array:
    """The same for a low value."""
    return upper_tail(block._replace(standard=-block.standard))


def either_tail(block: Ranked) -> Array:
    """The same for both."""
    return upper_tail(block._replace(standard=abs(block.standard)))


def far_above(block: Ranked) -> Array:
    """`upper_tail`, going on like a logarithm, so that it can see past a tail that is heavy anyway."""
    return upper_tail(block) + 4 * jnp.log((block.standard / 3.5).clip(1, 30))


def far_below(block: Ranked) -> Array:
    """The same for a low value."""
    return far_above(block._replace(standard=-block.standard))


def _sine(half_turns: Array) -> Array:
    """`sin(pi t)` on [-1, 1], to within 1e-6. The library's is not vectorised."""
    squares = half_turns**2
    return half_turns * (1 - squares) * sum(term * squares**power for power, term in enumerate(reversed(_SINE)))


def _gaps(feature: Feature, block: Ranked) -> Array:
    """A missing value scores the mean of the others in its round, so that the gaps speak of values alone."""
    scores, known = stored(feature(block)), block.present & ~block.missing
    if len(scores) == 2:
        return jnp.where(block.missing.any(axis=0), 0, block.gaps(scores))
    usual = jnp.sum(scores, axis=0, where=known) / jnp.maximum(known.sum(axis=0, dtype=scores.dtype), 1)
    return block.gaps(jnp.where(block.missing, usual, scores))


class Marginal(Expert):
    """An expert with one gap for each column that depends on that column alone, and so is evidence about it.

    Attributes:
        kind: The name under which that evidence is reported.
        share: Its share of the wealth.
    """

    kind: str
    share: float | Array

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return (Offer(count_columns(example), self.share, kind=self.kind),)


class EachColumn(Marginal):
    """Compares a feature of each column.

    Attributes:
        feature: What is compared. A typical difference should be 1 or 2.
        busy: Above 0, the share goes to the columns where the feature moves most. See `Offer`.
        directed: Bet only that the feature is higher in x.
        gain: Multiplies the feature, and so each of the panel's slopes.
    """

    feature: Feature = static()
    busy: float | Array = 0.0
    directed: bool = False
    gain: float | Array = 1.0

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return (Offer(count_columns(example), self.share, self.directed, busy=self.busy, kind=self.kind),)

    def compare_ranked(self, state: PyTree, block: Ranked) -> tuple[PyTree, Array]:
        return state, self.gain * _gaps(self.feature, block)


class Missingness(Marginal):
    """Compares whether each column is missing."""

    def compare_ranked(self, state: PyTree, block: Ranked) -> tuple[PyTree, Array]:
        return state, block.gaps(2 * block.missing.astype(block.rank.dtype))


class AllColumns(Expert):
    """Compares the sum of a feature over columns, which finds small changes that all go one way."""

    share: float | Array
    feature: Feature = static()

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        return (Offer(1, self.share, rescaled=True),)

    def compare_ranked(self, state: PyTree, block: Ranked) -> tuple[PyTree, Array]:
        return state, _gaps(self.feature, block).sum(axis=-1, keepdims=True)
