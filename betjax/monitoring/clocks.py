"""Columns that only count along a stream, such as its dates and its order numbers.

Every batch lies beyond the reference in them, so watching them would raise an alarm that says nothing. Worse, they
would make each day look like one unit, of which a single row is read.
"""

from collections.abc import Hashable

import numpy as np

from betjax.data.tables import Table
from betjax.design.sorting import ticks
from betjax.monitoring.batch import Batch
from betjax.monitoring.comparison import Comparison

_FEWEST_ROWS = 24


def clocks(batch: Batch) -> dict[Hashable, str]:
    """The dates that never go back along the rows, and the whole numbers that steadily rise; with their types."""
    sample, found = batch.samples[0], {}
    for at, name in enumerate((*batch.schema.names, *batch.context) if sample.size >= _FEWEST_ROWS else ()):
        kind, values = sample.kinds[at], sample.column(at)
        with np.errstate(invalid="ignore"):
            steps = np.diff(values)
            counts = kind == "number" and (steps > 0).all() and (values % 1 == 0).all() and ticks(sample, at)
        if counts or (kind == "date" and (steps >= 0).all()):
            found[name] = kind
    return found


def unclocked(gate: Comparison, first: Table) -> Comparison:
    """A detector's gate that leaves out the clocks of its first table, unless the user has chosen the columns."""
    options = gate.options
    if gate.pipeline or options.columns is not None:
        return gate
    batch = gate.read((first,))
    found = clocks(batch)
    if not found or not set(batch.schema.names) - set(found):
        return gate
    dates = [name for name, kind in found.items() if kind == "date" and name != options.unit]
    time = dates[0] if dates and options.time is None else options.time
    return gate._replace(options=options._replace(ignore=tuple(dict.fromkeys([*options.ignore, *found])), time=time))
