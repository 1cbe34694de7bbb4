"""An expert on how columns go together, two at a time."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import count_columns, float_dtype
from betjax.experts.base import LOG_ODDS_TO_GAP, Expert, summed
from betjax.experts.ranks import Ranked
from betjax.experts.trend import Tally
from betjax.witnesses.base import Offer


class ColumnPairs(Expert):
    """Compares products of two columns' normal scores.

    Attributes:
        product_share: For `a * b` on each pair of columns, which changes with their correlation.
        bend_share: For `(a² - 1) * b` in both orders, which changes when one curves with the other.
        overall_share: For the sum of all products, which changes when the columns move together more, or less.
        learned_share: For a sum of products with learned weights, which finds many small changes of either sign.
        effect: The length that those weights are expected to have.
        budget: Every pair of columns is watched while there are at most this many pairs. In wider data each column
            is paired with its nearest neighbours in the table, and always with one on each side.
        bend_budget: The same for bends.
    """

    product_share: float | Array
    bend_share: float | Array
    overall_share: float | Array
    learned_share: float | Array
    effect: float | Array = 0.9
    budget: int = 2048
    bend_budget: int = 256

    def pairs(self, width: int) -> np.ndarray:
        """The pairs of columns whose product is watched, `(count, 2)`."""
        lag, first = np.divmod(np.arange(_count(width, self.budget)), width)
        return np.sort(np.stack([first, (first + lag + 1) % width], axis=1))

    def offers(self, example: PyTree) -> tuple[Offer, ...]:
        width = count_columns(example)
        return (
            Offer(_count(width, self.budget), self.product_share, pairs=self.pairs(width)),
            Offer(2 * _count(width, self.bend_budget), self.bend_share),
            Offer(1, self.overall_share, rescaled=True),
            Offer(1, self.learned_share, directed=True),
        )

    def init(self, key: Array, example: PyTree) -> Tally:
        return Tally.empty(_count(count_columns(example), self.budget), float_dtype(example))

    def compare_ranked(self, state: Tally, block: Ranked) -> tuple[Tally, Array]:
        empty = block.missing & (block.unit == 0)  # Such a column, as in padding, must draw no share.
        normal, squares = block.normal, jnp.where(empty, 0, 0.6 * (block.normal**2 - 1))
        products = _products(block, normal, normal, self.budget)
        bends = [_products(block, a, b, self.bend_budget) for a, b in ((squares, normal), (normal, squares))]
        state, log_odds = state.predict(products, block.rounds, self.effect)
        return state, jnp.concatenate([products, *bends, summed(products), LOG_ODDS_TO_GAP * log_odds], axis=-1)


def _count(width: int, budget: int) -> int:
    return min(width * (width - 1) // 2, -(-budget // width) * width)


def _products(block: Ranked, first: Array, second: Array, budget: int) -> Array:
    """The gaps in the products of columns that are 1, 2, 3, ... apart, cyclically."""
    size, rounds, width = first.shape
    count = _count(width, budget)
    doubled = jnp.concatenate([second, second], axis=-1)
    lags = max(1, -(-count // width))

    def fill(lag: Array, products: Array) -> Array:
        shifted = jax.lax.dynamic_slice_in_dim(doubled, lag + 1, width, axis=2)
        return jax.lax.dynamic_update_slice_in_dim(products, block.gaps(first * shifted), lag * width, axis=2)

    # A gather, or a stack and a reshape, compiles to index arithmetic that is ten times slower than this loop.
    return jax.lax.fori_loop(0, lags, fill, jnp.zeros((size - 1, rounds, lags * width), first.dtype))[..., :count]
