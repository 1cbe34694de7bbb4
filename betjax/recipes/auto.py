"""The default test."""

from betjax.drivers.panel import Panel
from betjax.parts.experts import columns
from betjax.parts.experts.base import Expert

_SLOPES = {1.6: 0.1, 0.8: 0.2, 0.4: 0.35, 0.2: 0.2, 0.08: 0.1, 0.025: 0.05}

_ONE_COLUMN: dict[Expert, float] = {
    columns.EachColumn(columns.level, "level"): 0.3,
    columns.EachColumn(columns.spread, "spread"): 0.12,
    columns.EachColumn(columns.middle, "skew"): 0.05,
    columns.EachColumn(columns.upper_tail, "tails"): 0.05,
    columns.EachColumn(columns.lower_tail, "tails"): 0.03,
    columns.Missingness(): 0.1,
}
_JOINT: dict[Expert, float] = {columns.ColumnPairs(): 0.1}


def auto() -> Panel:
    """The default test: many kinds of bet, pooled. It needs no tuning and takes missing values."""
    return _panel(_ONE_COLUMN | _JOINT)


def columnwise() -> Panel:
    """The part of `auto` that looks at one column at a time. Cheaper, and blind to how columns go together."""
    return _panel(_ONE_COLUMN)


def _panel(shares: dict[Expert, float]) -> Panel:
    return Panel(tuple(shares), tuple(shares.values()), tuple(_SLOPES), tuple(_SLOPES.values()))
