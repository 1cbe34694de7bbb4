"""A design applied to the rows in hand: which of them count, and the units, strata and series that they form."""

from typing import NamedTuple

import numpy as np

from betjax.design.design import Design
from betjax.design.keys import one_each
from betjax.design.rounds import Plan, generator
from betjax.design.samples import Both, Samples, both
from betjax.design.strata import Windows

_ROWS_PER_BLOCK, _MOST_BLOCKS = 4, 11  # effective rows. Blocks are few and long, so that slow drift shows between them.


class Ordering(NamedTuple):
    """An order of the rows in which some columns are dependent."""

    sizes: dict[int, float]
    """Those columns, by position, each with its effective sample size."""
    echoes: dict[int, float]
    """The design effect of each in which rows far apart resemble each other."""
    places: Windows
    """Each row's place in its own sample's order; or if `matched`, its window."""
    matched: bool


class Partition(NamedTuple):
    """Arrays have an entry for each row that counts."""

    samples: Samples
    """Those rows."""
    design: Design = Design()
    rows: Both | None = None
    """Where they are in the tables; None if they are all the rows, in order."""
    units: Both | None = None
    """Each one's unit, numbered from 0 in each sample; None if every row is a unit."""
    playing: Both | None = None
    """The units that the rounds may use, if not all. One with rows in both samples plays for only one."""
    strata: Windows | None = None
    """Each unit's window in time, or its pair. Units are exchangeable only within one."""
    paired: bool = False
    orderings: tuple[Ordering, ...] = ()
    salt: int = 0
    """For the seed of the shuffle."""
    growing: bool = False
    """Whether these are a stream's rows so far, which will be looked at again."""

    @property
    def sizes(self) -> tuple[int, int]:
        """The number of units that the rounds may use, in each sample."""
        x, y = map(len, self.playing) if self.playing else self.counts
        return x, y

    @property
    def counts(self) -> tuple[int, int]:
        """The number of units in each sample."""
        x, y = (
            (int(side.max(initial=-1)) + 1 for side in self.units) if self.units else (own.size for own in self.samples)
        )
        return x, y

    @property
    def weights(self) -> Both | None:
        """Each row's share of its unit."""
        return self.units and both(1 / np.bincount(side)[side] for side in self.units)

    def keeping(self, chosen: Both) -> "Partition":
        """With these of its rows alone, given by a mask or in a new order."""
        x, y = (np.flatnonzero(rows) if rows.dtype == bool else rows for rows in chosen)
        rows = (x, y) if self.rows is None else (self.rows[0][x], self.rows[1][y])
        return self._replace(samples=(self.samples[0].take(x), self.samples[1].take(y)), rows=rows)

    def noting(self, **found: object) -> "Partition":
        """With more in its design."""
        return self._replace(design=self.design._replace(**found))  # type: ignore[arg-type]

    def plan(self, ratio: int, shuffle: bool, *seeds: int) -> Plan:
        """Rounds of at most `ratio` units against one, with a drawn row of the tables standing for each unit."""
        if self.samples[0].size == self.samples[1].size == 1:  # A stream's single rows must be quick.
            return Plan((np.arange(1), np.arange(1))).of_rows(self.rows)
        rng = generator(self.salt * shuffle, *seeds)
        if self.strata and not self.paired:
            plan = Plan.within(self.strata.at(self.playing), ratio, shuffle, rng)
        else:
            plan = Plan.drawn(self.sizes, ratio, shuffle, self.paired, rng)
        return (
            plan.of_rows(self.playing).of_rows(self.units and one_each(self.units, rng, self.paired)).of_rows(self.rows)
        )

    def clusters(self, column: int) -> tuple[Both, bool] | None:
        """Each row's independent unit, stratum or block in this column, and whether the samples share them; if any."""
        for sizes, _, places, matched in self.orderings:
            if column in sizes:
                blocks = int(np.clip(sizes[column] // _ROWS_PER_BLOCK, 2, _MOST_BLOCKS))
                lengths = (places.size,) * 2 if matched else map(len, places.of_rows)
                return both(
                    side * blocks // length for side, length in zip(places.of_rows, lengths, strict=True)
                ), matched
        return (self.strata.at(self.units).of_rows, True) if self.strata else self.units and (self.units, False)
