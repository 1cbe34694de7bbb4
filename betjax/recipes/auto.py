"""The default test. `python -m experiments.tuning` learns its numbers."""

from betjax.experts import AllColumns, ColumnPairs, Conditionals, EachColumn, Harmonics, Landmarks, Missingness, columns
from betjax.games.panel import Panel
from betjax.witnesses import Witness

_SLOPES = (1.6, 0.62, 0.28, 0.1, 0.03)
_SLOPE_SHARES = (0.08, 0.65, 0.18, 0.05, 0.04)

# Shares are relative. An expert with `busy` draws its share only on data that keep it so.
_ONE_COLUMN = (
    EachColumn("level", 0.33, columns.location, gain=0.8),
    EachColumn("spread", 0.03, columns.spread, gain=0.9),
    EachColumn("spread", 0.02, columns.concentration, gain=1.0),
    EachColumn("tails", 0.03, columns.high, gain=0.6),
    EachColumn("tails", 0.025, columns.low, gain=0.9),
    EachColumn("tails", 0.12, columns.far_above, busy=2.0, gain=1.0),
    EachColumn("tails", 0.1, columns.far_below, busy=2.0, gain=1.0),
    # Betting against these two would win on samples that share rows, such as a table and its copy.
    EachColumn("category mix", 0.07, columns.repeats, busy=0.5, directed=True, gain=0.6),
    EachColumn("category mix", 0.15, columns.exclusive, busy=1.5, directed=True, gain=1.0),
    Missingness("missingness", 0.1),
)
_JOINT = (
    AllColumns(0.05, columns.level),
    ColumnPairs(product_share=0.045, bend_share=0, overall_share=0.015, learned_share=0.035, effect=0.7, bend_budget=0),
    Conditionals(
        mean_share=0.14,
        prediction_share=0.1,
        residual_share=0.1,
        size_share=0.12,
        surprise_share=0.12,
        radius_share=0.02,
        overall_share=0.01,
        doubt=5,
        ridge=0.2,
        raw=0.3,
        gains=(2.5, 3.5),
        bend=3,
        far=8,
        busy=(5, 4),
    ),
    Landmarks(scales=(0.0035, 0.02), shares=(0.22, 0.12), widening=1.3, doubt=4, busy=0.35),
    Harmonics(share=0.05, effect=0.25, odds=5, smoothness=1.2),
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
