"""The sampling design: the one step that turns two samples into exchangeable units.

Copies count once. Rows that share a key are one unit, of which a round sees one drawn row. Samples that share a clock
are matched in time. A column whose rows depend on the rows before them is hidden from the rounds, and judged by the
means of its stretches. The verdict rests on a mixture, in fixed shares, of the rounds' wealth and the means' e-values.
"""

from typing import NamedTuple

import numpy as np

from betjax.sampling import dependence
from betjax.sampling.copies import without_copies, without_overlap
from betjax.sampling.dependence import Grouping
from betjax.sampling.findings import Findings, Means
from betjax.sampling.keys import find_keys, find_paired_keys, units_of
from betjax.sampling.matching import Windows
from betjax.sampling.repeats import Tally
from betjax.sampling.rounds import Plan, generator
from betjax.sampling.samples import Both, Samples
from betjax.sampling.sorting import Sorting, salt

_MEANS_SHARE = 0.5
_STRETCHES_PER_BLOCK, _MOST_BLOCKS = 4, 32


class Declared(NamedTuple):
    """What is known in advance about how the rows were sampled. Columns are known by their place in a `Sample`."""

    unit: int | None = None
    time: int | None = None
    independent: bool = False
    paired: bool = False
    slow: tuple[int, ...] = ()
    """Columns that earlier batches showed to be slow."""
    least_step: float = 7.0
    """A lone step along the rows with this standard score is a change, and no sign of dependence."""
    limit: float | None = None
    """The standard score that shows dependence in matched rows, if not the usual one."""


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

    @classmethod
    def of(cls, samples: Samples, declared: Declared, rng: np.random.Generator) -> "Design":
        """Take the declared design, and the cautious reading of whatever else the rows show."""
        return cls(samples).completed(declared, rng)

    def completed(self, declared: Declared, rng: np.random.Generator) -> "Design":
        """The same, for the rows that this design has kept."""
        self = self if declared.independent else self.counted_once(declared.paired)
        if declared.time is not None and min(self.sizes):
            clocks = self.samples[:1] * 2 if declared.paired else self.samples
            self = self.keeping([np.argsort(sample.column(declared.time), kind="stable") for sample in clocks])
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
        rng = generator(self.salt * shuffle, *seeds)
        if self.windows:
            plan = Plan.within(self.windows, ratio, shuffle, rng)
        else:
            plan = Plan.drawn(self.sizes, ratio, shuffle, paired, rng)
        return plan.of_rows(self.units and self.one_each(rng, paired)).of_rows(self.rows)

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

    def counted_once(self, paired: bool) -> "Design":
        """Without the second copy of any row, in the other sample or in its own."""
        if (
            not len(Tally.of(*(sample.column(0) for sample in self.samples)).values)
            and np.isfinite(self.samples[0].column(0)).all()
        ):
            return self
        compared, everything = range(self.samples[0].compared), range(len(self.samples[0].kinds))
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

    def in_time(self, declared: Declared, rng: np.random.Generator) -> "Design":
        """With units matched by the clock, and the slow columns set apart."""
        samples, sortings = self.samples, (Sorting.of(self.samples[0]), Sorting.of(self.samples[1]))
        self = self._replace(salt=sum(salt(own) for own, by in zip(samples, sortings, strict=True) if by.columns))
        columns = np.setdiff1d(np.arange(samples[0].compared), self.findings.names)
        weights = self.units and (_shares(self.units[0]), _shares(self.units[1]))
        trusted = declared.independent or (declared.unit is not None and declared.time is None)
        if not len(columns):
            return self
        if windows := self._matching(declared):
            sorted_apart = declared.paired and dependence.sorted_apart(samples, sortings)
            return self._matched(windows, columns, weights, declared._replace(independent=trusted or sorted_apart))
        beside = [Grouping(samples, columns, Windows.by_unit(self.units, rng), {}, weights)] if self.units else []
        if trusted:
            return self._grouped(beside, [])
        if self.units:
            return self._among_units(beside[0], sortings, declared.least_step, rng)
        series = dependence.along_rows(samples, columns, sortings, declared.least_step)
        if series.clock is not None and series.clock >= samples[0].compared:
            return self.in_time(declared._replace(time=series.clock), rng)
        return self._grouped([], [series, dependence.taking_turns(samples, columns)])

    def _matched(self, windows: Windows, columns: np.ndarray, weights: Both | None, declared: Declared) -> "Design":
        """Only what remains of the differences within windows can make a column slow."""
        self = self if declared.paired else self._replace(windows=windows).noting(clock=declared.time)
        x_units, y_units = self.units or (slice(None), slice(None))
        by_row = Windows((windows.of_rows[0][x_units], windows.of_rows[1][y_units]), windows.size)
        whole = dependence.matched(self.samples, columns, by_row, weights)
        beside = [whole] if self.windows or self.units else []
        if declared.independent:
            return self._grouped(beside, [])
        known = np.intersect1d(columns, declared.slow).astype(int)
        found = whole._replace(columns=np.setdiff1d(columns, known)).slow_columns(declared.limit, declared.least_step)
        turns = [] if self.units else [dependence.taking_turns(self.samples, columns)]
        slow = np.union1d(known, found)
        beside = [own._replace(columns=np.setdiff1d(columns, slow)) for own in beside]
        return self._grouped(beside, [whole.as_series(slow), *turns])

    def _among_units(
        self, units: Grouping, sortings: tuple[Sorting, Sorting], least_step: float, rng: np.random.Generator
    ) -> "Design":
        """The rounds see one row of each unit. The units' means see all rows, and so fainter dependence."""
        samples, columns, beside = self.samples, units.columns, [units]
        x, y = (sample.take(np.sort(rows)) for sample, rows in zip(samples, self.one_each(rng), strict=True))
        drawn = dependence.along_rows((x, y), columns, (Sorting.of(x), Sorting.of(y)), least_step)
        if any(np.count_nonzero(np.diff(own)) > 2 * own.max() for own in self.units or ()):
            beside.append(dependence.along_rows(samples, columns, sortings, least_step))
        by_position = Grouping(samples, columns, Windows.by_position((samples[0].size, samples[1].size)), {})
        return self._grouped(beside, [by_position.as_series(drawn.columns)])

    def noting(self, **found: object) -> "Design":
        """The design with more findings."""
        return self._replace(findings=self.findings._replace(**found))  # type: ignore[arg-type]

    def _matching(self, declared: Declared) -> Windows | None:
        """Windows of units. Pairs are their own, and a unit's time is that of its first row."""
        if declared.paired:
            count = self.sizes[0]
            firsts = np.arange(count) if self.units is None else np.unique(self.units[0], return_index=True)[1]
            return Windows((np.argsort(np.argsort(firsts)),) * 2, count)
        if declared.time is None:
            return None
        clocks = [sample.column(declared.time) for sample in self.samples]
        if self.units:
            clocks = [
                times[np.unique(own, return_index=True)[1]] for times, own in zip(clocks, self.units, strict=True)
            ]
        return Windows.by_clock(*clocks)

    def _grouped(self, beside: list[Grouping], instead: list[Grouping]) -> "Design":
        """With comparisons of means that stand beside the rounds, and others that replace them for their columns."""
        slow: dict[int, float] = {}
        for grouping in instead:
            for column in grouping.columns.tolist():
                slow[column] = min(slow.get(column, np.inf), grouping.stretches.get(column, grouping.windows.size))
        groupings = tuple(grouping for grouping in (*beside, *instead) if len(grouping.columns))
        return self._replace(groupings=groupings).noting(slow=slow)

    def one_each(self, rng: np.random.Generator, paired: bool = False) -> Both:
        """One row of each unit, drawn at random from those that count."""
        assert self.units
        orders = [rng.permutation(len(own)) for own in self.units]
        x, y = (rows[np.unique(own[rows], return_index=True)[1]] for own, rows in zip(self.units, orders, strict=True))
        return x, x if paired else y


def _shares(units: np.ndarray) -> np.ndarray:
    """Each row's share of its unit."""
    return 1 / np.bincount(units)[units]


def _dropped(kept: Both) -> int:
    return int(sum(np.count_nonzero(~rows) for rows in kept))
