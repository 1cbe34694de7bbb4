"""Columns that only count along a stream, such as its dates and its order numbers.

Every batch lies beyond the reference in them, so watching them would raise an alarm that says nothing.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np

from betjax.data import values as data_values
from betjax.data.spellings import date_parts, iso_date
from betjax.data.tables import Table
from betjax.design.sorting import ticks
from betjax.monitoring.batch import spells_dates
from betjax.monitoring.comparison import Comparison

_FEWEST_ROWS, _ROWS_READ = 24, 1024
_IN_ORDER = 0.9  # of the rows. Logs have a few that come late.
_UNIX_TIME = 1e9  # seconds, in 2001


def clocks(gate: Comparison, table: Table) -> dict[Hashable, str]:
    """The dates that run one way along the rows, and the whole numbers that steadily rise; with their types."""
    sample, found = gate.read((table,)).samples[0], {}
    for at, name in enumerate(sample.names if sample.size >= _FEWEST_ROWS else ()):
        kind, values = sample.kinds[at], sample.column(at)
        if (
            kind == "category"
            and name in table.names
            and spells_dates(column := table.columns[table.names.index(name)])
        ):
            readings = [_spelled_order(column, day_first) for day_first in (False, True)]
        elif kind == "number" and len(values := values[np.isfinite(values)]) and (values % 1 == 0).all():
            rises = np.mean(np.diff(values, prepend=-np.inf) > 0) > _IN_ORDER or values.min() > _UNIX_TIME
            readings = [values] * (bool(rises) and ticks(sample, at))
        else:
            readings = [values[np.isfinite(values)]] * (kind == "date")
        if any(map(_runs_one_way, readings)):
            found[name] = kind
    return found


def _runs_one_way(times: np.ndarray) -> bool:
    """Whether nearly all rows come after, or nearly all before, the row that is a tenth of the table further on."""
    lag = len(times) // 10 + 1
    earlier, later = times[:-lag], times[lag:]
    return len(times) >= _FEWEST_ROWS and float(max(np.mean(later >= earlier), np.mean(later <= earlier))) > _IN_ORDER


def _spelled_order(column: Any, day_first: bool) -> np.ndarray:
    coded = data_values.coded(column)
    rows = coded.distinct.labels[coded.codes[:: len(coded) // _ROWS_READ + 1]]
    return np.array([iso_date(parts, day_first) for label in rows if (parts := date_parts(label or ""))])


def unclocked(gate: Comparison, first: Table) -> Comparison:
    """A detector's gate that leaves out the clocks of its first table, unless the user has chosen the columns."""
    options = gate.options
    if gate.pipeline or options.columns is not None:
        return gate
    found = clocks(gate, first)
    if not found or not set(gate.read((first,)).schema.names) - set(found):
        return gate
    dates = [name for name, kind in found.items() if kind == "date" and name != options.unit]
    time = dates[0] if dates and options.time is None else options.time
    return gate._replace(options=options._replace(ignore=tuple(dict.fromkeys([*options.ignore, *found])), time=time))
