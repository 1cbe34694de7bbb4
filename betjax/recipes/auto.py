"""The default test. `python -m experiments.tuning` learns its numbers."""

from betjax.experts import AllColumns, ColumnPairs, Conditionals, EachColumn, Harmonics, Landmarks, Missingness, columns
from betjax.recipes.panel import Panel
from betjax.witnesses import Witness

_SLOPES = (1.4, 0.59, 0.34, 0.1, 0.03)
_SLOPE_SHARES = (0.08, 0.65, 0.18, 0.05, 0.04)

# Shares are relative. An expert with `busy` draws its share only on data that keep it so.
_ONE_COLUMN = (
    EachColumn("level", 0.29, columns.location, gain=0.76),
    EachColumn("spread", 0.028, columns.spread, gain=1),
    EachColumn("spread", 0.02, columns.concentration, gain=0.92),
    EachColumn("tails", 0.03, columns.high, gain=0.79),
    EachColumn("tails", 0.027, columns.low, gain=0.91),
    EachColumn("tails", 0.13, columns.far_above, busy=2.1, gain=0.96),
    EachColumn("tails", 0.12, columns.far_below, busy=2, gain=1.1),
    # Betting against these two would win on samples that share rows, such as a table and its copy.
    EachColumn("category mix", 0.08, columns.repeats, busy=0.5, directed=True, gain=0.57),
    EachColumn("category mix", 0.14, columns.exclusive, busy=1.4, directed=True, gain=1.1),
    Missingness("missingness", 0.1),
)
_JOINT = (
    AllColumns(0.053, columns.level),
    ColumnPairs(
        product_share=0.041, bend_share=0, overall_share=0.015, learned_share=0.031, effect=0.61, bend_budget=0
    ),
    Conditionals(
        mean_share=0.11,
        prediction_share=0.089,
        residual_share=0.078,
        size_share=0.12,
        surprise_share=0.14,
        radius_share=0.018,
        overall_share=0.0093,
        doubt=6.6,
        ridge=0.2,
        raw=0.29,
        gains=(2.3, 3.8),
        bend=3.1,
        far=7.7,
        busy=(5.7, 3.4),
    ),
)
_FINE = (
    Landmarks(scales=(0.0029, 0.021), shares=(0.26, 0.12), widening=1.3, doubt=4.3, busy=0.37),
    Harmonics(share=0.058, effect=0.24, odds=5.1, smoothness=1.2),
)
# Set by hand. Shuffles decide only where the wealth is small, so what they have left to find is faint.
_FINE_AND_FAINT = (
    Landmarks(scales=(0.0015, 0.006), shares=(1.0, 1.0), widening=1.6, doubt=30, busy=0.01),
    Harmonics(share=0.15, effect=0.08, odds=60, smoothness=1.0),
)


def auto(*witnesses: Witness) -> Panel:
    """The default test: many kinds of bet, pooled. It needs no tuning and takes missing values.

    Args:
        witnesses: Any of your own, to bet on beside the built-in experts. The test then takes only data that they do.
    """
    return Panel(_ONE_COLUMN + _JOINT + _FINE + witnesses, _SLOPES, _SLOPE_SHARES)


def auto_final() -> Panel:
    """The default test for `final=True`: the experts of `auto`, with those on fine structure expecting less."""
    return Panel(_ONE_COLUMN + _JOINT + _FINE_AND_FAINT, _SLOPES, _SLOPE_SHARES)


def columnwise() -> Panel:
    """The part of `auto` that looks at one column at a time. Cheaper, and blind to how columns go together."""
    return Panel(_ONE_COLUMN, _SLOPES, _SLOPE_SHARES)
