"""Experts: cheap witnesses on ranked data, many of which a `Panel` bets on at once."""

from betjax.experts import columns
from betjax.experts.base import BLOCK_SIZE, Expert
from betjax.experts.columns import AllColumns, EachColumn, Marginal, Missingness
from betjax.experts.dependence import ColumnPairs
from betjax.experts.ensemble import Ensemble
from betjax.experts.neighbours import Neighbours
from betjax.experts.regression import Regression
from betjax.experts.trend import MeanShift
from betjax.witnesses.base import Offer

__all__ = [
    "BLOCK_SIZE",
    "AllColumns",
    "ColumnPairs",
    "EachColumn",
    "Ensemble",
    "Expert",
    "Marginal",
    "MeanShift",
    "Missingness",
    "Neighbours",
    "Offer",
    "Regression",
    "columns",
]
