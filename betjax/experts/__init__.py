"""Experts: cheap witnesses on ranked data, many of which a `Panel` bets on at once."""

from betjax.experts import columns
from betjax.experts.base import BLOCK_SIZE, Expert
from betjax.experts.columns import AllColumns, EachColumn, Marginal, Missingness
from betjax.experts.conditionals import Conditionals
from betjax.experts.dependence import ColumnPairs
from betjax.experts.ensemble import Ensemble
from betjax.experts.harmonics import Harmonics
from betjax.experts.landmarks import Landmarks
from betjax.experts.neighbours import Neighbours
from betjax.experts.regression import Regression
from betjax.experts.trend import MeanShift
from betjax.witnesses.base import Offer

__all__ = [
    "BLOCK_SIZE",
    "AllColumns",
    "ColumnPairs",
    "Conditionals",
    "EachColumn",
    "Ensemble",
    "Expert",
    "Harmonics",
    "Landmarks",
    "Marginal",
    "MeanShift",
    "Missingness",
    "Neighbours",
    "Offer",
    "Regression",
    "columns",
]
