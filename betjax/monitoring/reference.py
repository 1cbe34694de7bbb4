"""A reference's independent units, and the lanes in which they can be used."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from betjax.data import holding
from betjax.data.tables import Table
from betjax.design.design import Design
from betjax.design.findings import Findings
from betjax.design.keys import one_each
from betjax.design.rounds import generator
from betjax.monitoring.comparison import Comparison

FEWEST_UNITS = 24

_QUICK_RATIO, _QUICK_ROUNDS, _LONGEST = 8, 96, 1 << 15
_ROWS_PER_STRETCH = 2


class Lane(NamedTuple):
    """A way to use the reference. Many rows to a round are quick, and few last long enough for a faint change."""

    ratio: int
    rounds: int
    """In each epoch. Wealth is fed in during the first half."""
    stride: int = 1
    """It reads one unit in so many, so that those of a series are nearly independent."""
    hidden: tuple[int, ...] = ()


class Reference(NamedTuple):
    """Rows from before any change, one for each unit, in the order given."""

    table: Table
    key: int | None = None
    """The column that names units, by its place in a `Sample`."""
    names: tuple[int, ...] = ()
    """The compared columns that merely name units."""
    strides: Mapping[int, int] = {}
    """For each slow column, how many units lie between two that are nearly independent."""
    distinct: bool = False
    """Whether rows are so varied that two equal ones in a batch are copies."""

    @classmethod
    def of(cls, table: Table, gate: Comparison, earlier: "Reference | None") -> "Reference":
        """By the sampling design of its two halves. What an `earlier` reference of the stream showed still holds."""
        half, options, rng = table.rows // 2, gate.options, generator(2, gate.options.seed)
        batch = gate.read((holding.taken(table, slice(half)), holding.taken(table, slice(half, None))))
        declared, earlier = batch.declared(options), earlier or cls(table)
        design = Design.of(batch.samples, declared if earlier.key is None else declared._replace(unit=earlier.key), rng)
        x, y = map(np.sort, one_each(design.units, rng) if design.units else map(np.arange, design.sizes))
        x, y = (x, y) if design.rows is None else (design.rows[0][x], design.rows[1][y])
        identities = np.concatenate([own.identities(range(len(own.kinds))) for own in design.samples])
        distinct = not options.independent and len(np.unique(identities)) > 0.9 * len(identities)
        found, table = design.findings, holding.taken(table, np.concatenate([x, half + y]))
        self = cls(table, found.key, tuple({*found.names, *earlier.names}), earlier.strides, distinct)
        return self.slowed(found.slow, min(design.sizes))

    def amended(self, found: Findings, rows: int, gate: Comparison) -> "Reference | None":
        """In the light of a design that also saw so many rows of the stream; None if that showed nothing new."""
        if self.key is None and found.key is not None:
            return Reference.of(self.table, gate, self._replace(key=found.key, names=found.names))
        return self.slowed(found.slow, rows) if found.slow.keys() - self.strides.keys() else None

    def slowed(self, stretches: Mapping[int, float], rows: int) -> "Reference":
        """Knowing how many independent stretches some more columns hold in so many rows."""
        strides = {at: math.ceil(_ROWS_PER_STRETCH * rows / max(count, 1)) for at, count in stretches.items()}
        return self._replace(strides={**self.strides, **strides})

    @property
    def unwatched(self) -> list[int]:
        """The columns that are so slow that the reference holds too few independent rows of them."""
        return [column for column, stride in self.strides.items() if self.table.rows < FEWEST_UNITS * stride]

    def lanes(self, columns: int, takes_rounds: bool) -> list[Lane]:
        """Two for the columns whose rows are independent, if it is large enough, and one for the slow ones."""
        units, hidden = self.table.rows, tuple({*self.names, *self.strides})
        plans = [(2 if units >= 2 * _QUICK_ROUNDS else 1, 1, hidden)] if len(hidden) < columns else []
        plans += [(_QUICK_RATIO, 1, hidden)] * (bool(plans) and takes_rounds and units >= _QUICK_RATIO * _QUICK_ROUNDS)
        if watched := [stride for column, stride in self.strides.items() if column not in self.unwatched]:
            plans.append((1, max(watched), (*self.names, *self.unwatched)))
        plans = [(ratio if takes_rounds else 1, stride, own) for ratio, stride, own in plans if units >= FEWEST_UNITS]
        return [Lane(ratio, min(units // stride // ratio, _LONGEST), stride, own) for ratio, stride, own in plans]
