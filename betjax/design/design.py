"""The sampling design: the one step that turns two samples into exchangeable units.

Copies count once. Rows that share a key are one unit, of which a round sees one drawn row. Samples that share a clock
are matched in time. A column whose rows depend on the rows before them is hidden from the rounds, and judged by the
means of its stretches. The verdict rests on a mixture, in fixed shares, of the rounds' wealth and the means' e-values.
"""

from typing import NamedTuple

import numpy as np

from betjax.design.copies import without_copies, without_overlap
from betjax.design.findings import Declared, Findings, Means
from betjax.design.grouping import Grouping
from betjax.design.keys import find_keys, find_paired_keys, one_each, units_of
from betjax.design.matching import Windows
from betjax.design.repeats import Tally
from betjax.design.rounds import Plan, generator
from betjax.design.samples import Both, Samples
from betjax.design.sorting import Sorting, salt
from betjax.design.timing import along_clock, hidden_clock, timing

_MEANS_SHARE = 0.5
_STRETCHES_PER_BLOCK, _MOST_BLOCKS = 4, 11  # Few and long, so that a faint slow component shows between blocks.


class Design(NamedTuple):
    """Which rows count, and what may be exchanged with what. Arrays have an entry for each row that counts."""

    samples: Samples
    """Those rows."""
    rows: Both | None = None
    """Where they are in the tables; None if they are all the rows, in order."""
    units: Both | None = None
    """Each one's unit, numbered from 0 in each sample; None if every row is a unit."""
    windows: Windows | None = None
    """Each unit's window in time. Units are exchangeable only within a window."""
    groupings: tuple[Grouping, ...] = ()
    """The comparisons of means that stand beside the rounds."""
    findings: Findings = Findings()
    salt: int = 0
    """For the seed of the shuffle."""
    in_sequence: bool = False
    """Whether the rows are known not to be sorted by a value, so that their order may be that of time."""

    @classmethod
    def of(cls, samples: Samples, declared: Declared, rng: np.random.Generator) -> "Design":
        """Take the declared design, and the cautious reading of whatever else the rows show."""
        return cls(samples).completed(declared, rng)

    def completed(self, declared: Declared, rng: np.random.Generator) -> "Design":
        """The same, for the rows that this design has kept."""
        self = self if declared.independent else self.counted_once(declared.paired, declared.recorded)
        if declared.time is not None and min(self.sizes):
            self = self.ordered_by(declared.time, declared.paired)
        self = self.in_units(declared, rng) if min(self.sizes) else self
        return self.in_time(declared, rng) if min(self.sizes) else self

    @property
    def sizes(self) -> tuple[int, int]:
        """The number of units in each sample."""
        if self.units is None:
            return self.samples[0].size, self.samples[1].size
        return int(self.units[0].max(initial=-1)) + 1, int(self.units[1].max(initial=-1)) + 1

    def plan(self, ratio: int, shuffle: bool, paired: bool, *seeds: int) -> Plan:
        """Rounds of at most `ratio` units against one, with a drawn row of the tables for each unit."""
        if self.samples[0].size == self.samples[1].size == 1:  # A stream's single rows must be quick.
            return Plan((np.arange(1), np.arange(1))).of_rows(self.rows)
        rng = generator(self.salt * shuffle, *seeds)
        if self.windows:
            plan = Plan.within(self.windows, ratio, shuffle, rng)
        else:
            plan = Plan.drawn(self.sizes, ratio, shuffle, paired, rng)
        return plan.of_rows(self.units and one_each(self.units, rng, paired)).of_rows(self.rows)

    def clusters(self, column: int) -> Both:
        """For each row that counts, its independent unit or block in this column, numbered within its sample."""
        x, y = self.units or (np.arange(sample.size) for sample in self.samples)
        for grouping in (own for own in self.groupings if column in own.columns and column in self.findings.slow):
            blocks = np.clip(self.findings.slow[column] // _STRETCHES_PER_BLOCK, 2, _MOST_BLOCKS)
            scale = min(blocks / grouping.windows.size, 1) if grouping.stretches else 1
            x, y = (np.floor(windows * scale).astype(int) for windows in grouping.windows.of_rows)
        return x, y

    def means(self, linear: bool) -> dict[int, Means]:
        """The evidence from means, by column. Where rows hang together in several ways, the least of it counts."""
        rows, units = sum(sample.size for sample in self.samples), sum(self.sizes)
        share = _MEANS_SHARE if self.windows else min(_MEANS_SHARE, 1 - units / max(rows, 1))
        found = dict(self.findings.means)
        for grouping in self.groupings:
            for column, evidence in grouping.evidence(linear).items():
                means = Means(*evidence, 1.0 if column in self.findings.slow else share)
                found[column] = min(found.get(column, means), means)
        return {column: means for column, means in found.items() if means.share}

    def keeping(self, chosen: Both | list[np.ndarray]) -> "Design":
        """The design with these of its rows alone, given by a mask or in a new order."""
        x, y = (np.flatnonzero(rows) if rows.dtype == bool else rows for rows in chosen)
        rows = (x, y) if self.rows is None else (self.rows[0][x], self.rows[1][y])
        return self._replace(samples=(self.samples[0].take(x), self.samples[1].take(y)), rows=rows)

    def counted_once(self, paired: bool, recorded: bool = False) -> "Design":
        """Without the second copy of any row, in the other sample or in its own."""
        firsts = self.samples[0].column(0), self.samples[1].column(0)
        if not len(Tally.of(*firsts).values) and np.isfinite(firsts[0]).all():  # Then no whole row repeats either.
            return self
        compared, everything = range(self.samples[0].compared), range(len(self.samples[0].kinds) - recorded)
        for columns in dict.fromkeys([compared] if paired else [everything, compared]):
            identities = self.samples[0].identities(columns), self.samples[1].identities(columns)
            tally = Tally.of(*identities)
            if not paired and (kept := without_overlap(self.samples, columns, identities, tally)):
                return self.keeping(kept).noting(shared=_dropped(kept))
        if kept := without_copies(self.samples, identities, tally):
            kept = (kept[0] | kept[1],) * 2 if paired else kept
            return self.keeping(kept).noting(copies=self.findings.copies + _dropped(kept))
        return self

    def in_units(self, declared: Declared, rng: np.random.Generator) -> "Design":
        """With rows grouped by the declared key or a found one. A unit in both samples goes to one at random."""
        key = declared.unit
        if key is None and not declared.independent:
            found = (find_paired_keys if declared.paired else find_keys)(self.samples)
            keys = [own for own in found if own.column != declared.time or not own.is_name]
            key = keys[0].column if keys else None
            self = self.noting(names=(*self.findings.names, *(own.column for own in keys if own.is_name)))
        if key is None:
            return self
        x, y = (sample.column(key) for sample in self.samples)
        if not declared.paired and len(both := np.intersect1d(x, y)):
            to_x = rng.permutation(len(both)) % 2 == rng.integers(2)
            self = self.keeping((~np.isin(x, both[~to_x]), ~np.isin(y, both[to_x]))).noting(straddling=len(both))
            x, y = (sample.column(key) for sample in self.samples)
        self = self._replace(units=(units_of(x), units_of(x if declared.paired else y)))
        return self.noting(key=key, units=self.sizes)

    def in_time(self, declared: Declared, rng: np.random.Generator, look_again: bool = True) -> "Design":
        """With units matched by the clock, and the slow columns set apart."""
        samples, sortings = self.samples, (Sorting.of(self.samples[0]), Sorting.of(self.samples[1]))
        self = self._replace(salt=sum(salt(own) for own, by in zip(samples, sortings, strict=True) if by.columns))
        self = self._replace(in_sequence=not any(sorting.opens[1:].any() for sorting in sortings))
        if not len(columns := np.setdiff1d(np.arange(samples[0].compared), self.findings.names)):
            return self
        found = timing(samples, self.units, columns, sortings, declared, rng)
        known = declared.independent or declared.paired or declared.time is not None or declared.unit is not None
        clock = hidden_clock(samples, columns, sortings) if look_again and not known else None
        if clock is not None and found.groupings:
            found = along_clock(found, clock, samples, self.units, declared, columns, rng)
        elif clock is not None:
            ordered = self.ordered_by(clock, paired=False).in_time(declared, rng, look_again=False)
            # A number that other columns merely follow may be no time at all.
            if ordered.findings.slow or (ordered.windows and samples[0].kinds[clock] == "date"):
                return ordered
        return self._replace(windows=found.windows, groupings=found.groupings).noting(
            clock=found.clock, slow=found.slow
        )

    def ordered_by(self, clock: int, paired: bool) -> "Design":
        """With the rows in the order of this column. Pairs follow their x."""
        clocks = self.samples[:1] * 2 if paired else self.samples
        return self.keeping([np.argsort(sample.column(clock), kind="stable") for sample in clocks])

    def noting(self, **found: object) -> "Design":
        """The design with more findings."""
        return self._replace(findings=self.findings._replace(**found))  # type: ignore[arg-type]


def _dropped(kept: Both) -> int:
    return int(sum(np.count_nonzero(~rows) for rows in kept))
