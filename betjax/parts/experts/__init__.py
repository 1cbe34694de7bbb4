"""Experts: cheap witnesses on ranked data, many of which a `Panel` bets on at once."""

from betjax.parts.experts import columns
from betjax.parts.experts.base import BLOCK_SIZE, Expert, Offer
from betjax.parts.experts.columns import AllColumns, EachColumn, Marginal, Missingness
from betjax.parts.experts.dependence import ColumnPairs
from betjax.parts.experts.neighbours import Neighbours
from betjax.parts.experts.regression import Regression
from betjax.parts.experts.trend import MeanShift

__all__ = [
    "BLOCK_SIZE",
    "AllColumns",
    "ColumnPairs",
    "EachColumn",
    "Expert",
    "Marginal",
    "MeanShift",
    "Missingness",
    "Neighbours",
    "Offer",
    "Regression",
    "columns",
]
