"""The default test."""

from betjax.experts import (
    AllColumns,
    ColumnPairs,
    EachColumn,
    MeanShift,
    Missingness,
    Neighbours,
    Regression,
    columns,
)
from betjax.games.panel import Panel
from betjax.witnesses import Witness

_SLOPES = (1.4, 0.58, 0.3, 0.1, 0.03)
_SLOPE_SHARES = (0.08, 0.62, 0.2, 0.06, 0.04)

# Shares are relative. Tails, repeats and neighbours draw theirs only on data that keep them busy.
_ONE_COLUMN = (
    EachColumn("level", 0.24, columns.location),
    EachColumn("spread", 0.05, columns.spread),
    EachColumn("skew", 0.03, columns.skew),
    EachColumn("spread", 0.025, columns.concentration),
    EachColumn("tails", 0.12, columns.upper_tail, busy=1.5),
    EachColumn("tails", 0.12, columns.lower_tail, busy=1.5),
    # Betting against repeats would win on samples that share rows, such as a table and its copy.
    EachColumn("category mix", 0.05, columns.repeats, busy=1.0, directed=True),
    Missingness("missingness", 0.08),
)
_JOINT = (
    AllColumns(0.045, columns.level),
    AllColumns(0.03, columns.either_tail),
    ColumnPairs(product_share=0.045, bend_share=0.025, overall_share=0.015, learned_share=0.035),
    MeanShift(0.08),
    Regression(prediction_share=0.06, residual_share=0.1, radius_share=0.06),
    Neighbours(scales=(0.004, 0.05), shares=(0.15, 0.07)),
)


def auto(*witnesses: Witness) -> Panel:
    """The default test: many kinds of bet, pooled. It needs no tuning and takes missing values.

    Args:
        witnesses: Any of your own, to bet on beside the built-in experts. The test then takes only data that they do.
    """
    return Panel(_ONE_COLUMN + _JOINT + witnesses, _SLOPES, _SLOPE_SHARES)


def columnwise() -> Panel:
    """The part of `auto` that looks at one column at a time. Cheaper, and blind to how columns go together."""
    return Panel(_ONE_COLUMN, _SLOPES, _SLOPE_SHARES)
