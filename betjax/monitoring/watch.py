"""A detector under way: its design, its epochs, its alarms, and what it compares with after one."""

import math
from typing import NamedTuple

import numpy as np

from betjax.data import holding
from betjax.data.tables import Table
from betjax.design.design import Design
from betjax.design.inference import infer_design
from betjax.design.keys import first_rows, units_of
from betjax.design.partition import Partition
from betjax.design.rounds import generator
from betjax.design.samples import Sample
from betjax.design.sorting import Sorting
from betjax.metrics.evidence import summarise
from betjax.monitoring.batch import Batch
from betjax.monitoring.clocks import unclocked
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.deliveries import Deliveries, Seen
from betjax.monitoring.epochs import Budget, Epoch, lane_ratios, play_lanes
from betjax.monitoring.in_hand import judged
from betjax.monitoring.trace import Recent, Trace
from betjax.reports.alarm import Alarm
from betjax.reports.result import Result

_FIRST_REFERENCE, _OWN_REFERENCE = 64, 2048
_FEWEST_EXPLAINED = 100
_WINDOWS = (
    32,
    128,
    512,
    2048,
    8192,
)  # of the latest rows. Short ones see a break at once, and long ones a faint change.


class Watch(NamedTuple):
    """Immutable, so that a batch that fails changes nothing.

    Epochs bet on the units, in the columns whose rows are exchangeable. Where the design calls for summaries, those of
    the latest rows are compared with the reference's. After an alarm the rows that follow become the reference, so one
    change is one alarm and the next can be seen. The baseline stays, to tell whether the change persists.
    """

    gate: Comparison
    """Types and checks each batch, and holds the design. Its test has the tolerance, if there is one."""
    budget: Budget
    baseline: Table | None = None
    """The reference that the user gave or accepted; None while that is still the one in use."""
    reference: Table | None = None
    gathered: Table | None = None
    """The rows of a reference that is still growing."""
    room: int = _OWN_REFERENCE
    """How many it may grow to; 0 once it has."""
    epochs: tuple[Epoch, ...] = ()
    alarms: tuple[Alarm, ...] = ()
    rows: int = 0
    units: int = 0
    batches: int = 0
    repeated: int = 0
    deliveries: Deliveries = Deliveries()
    recent: Recent | None = None
    trace: Trace | None = None
    sources: tuple[str, ...] = ()
    """Digests of the files that the command line has read, the reference first."""
    since: int = 0
    """How many of the stream's rows came before the reference was put to use."""

    def against(self, table: Table) -> "Watch":
        """With this as the reference and the baseline."""
        gate = unclocked(self.gate, table)
        batch = gate.read((table,))
        gate = gate.opened(batch, lasting=True)._replace(design=Design(unit=gate.options.unit))
        reference = holding.stacked([holding.copied(table, batch.schema.given)])
        deliveries = self.deliveries._replace(units=None)
        return self._replace(
            gate=gate,
            baseline=None,
            reference=reference,
            gathered=None,
            room=0,
            epochs=(),
            deliveries=deliveries,
            since=self.rows,
        )

    def advanced(self, table: Table, shuffle: bool) -> "Watch":
        """After one more batch."""
        gate = unclocked(self.gate, table)
        batch = gate.read((table,))
        sample, time = batch.samples[0], gate.declared(batch).time
        deliveries, new = (
            (self.deliveries, np.ones(table.rows, bool))
            if gate.options.independent
            else self.deliveries.new_rows(sample)
        )
        watch = self._replace(
            gate=gate.opened(batch, lasting=True), deliveries=deliveries, trace=self.trace or Trace.empty(sample)
        )
        watch = watch._replace(batches=self.batches + 1, repeated=self.repeated + int((~new).sum()))
        rows, rng = np.flatnonzero(new), generator(4, self.rows, gate.options.seed)
        if time is not None:
            rows = rows[np.argsort(sample.column(time)[rows], kind="stable")]
        places, order = self.rows + 1 + np.arange(len(rows)), rng.permutation(len(rows)) if shuffle else slice(None)
        # Batches that are sorted by a value would look like a cycle if they kept their order.
        is_sorted = shuffle and time is None and not gate.design.dependent and Sorting.of(sample).by_value
        table = (
            holding.stacked([holding.taken(holding.copied(table, batch.schema.given), rows[order])])
            if len(rows)
            else table
        )
        rest = Recent(table, places if is_sorted else places[order], places)
        while len(rest.read):
            watch, done = watch._through(rest, shuffle)
            rest = rest.cut(slice(done, None))
        return watch

    def compared(self, reference: Table, rows: Table, tolerant: bool = False) -> Comparison:
        """An ordinary test of some rows, in rounds of a size that is likely to be compiled already."""
        test, ratio = self.gate.test if tolerant else self.gate.given_test, 8 if reference.rows >= 8 * rows.rows else 2
        options = self.gate.options._replace(shuffle=True, tolerance=self.gate.options.tolerance if tolerant else None)
        comparison = Comparison(test, self.gate.domain, options, ratio=ratio)
        rows = rows if self.gate.summaries.share else holding.taken(rows, slice(-(reference.rows // 2), None))
        batch, partition = self._designed(reference, rows, comparison)
        summaries = summarise(partition, options, test.null == "means", counts=False) if min(partition.sizes) else None
        return judged(comparison, batch, partition, measured=not tolerant, summaries=summaries)

    def _through(self, rest: Recent, shuffled: bool) -> tuple["Watch", int]:
        """Read rows until the reference grows or there is an alarm."""
        gathered, start = self.gathered.rows if self.gathered else 0, self.rows
        wanted = min(max(_FIRST_REFERENCE, 1 << gathered.bit_length()), self.room) - gathered if self.room else None
        piece = rest.cut(slice(wanted))
        watch, path, onset = self._bet_on(piece) if self.reference else (self, np.full(len(piece.read), -np.inf), None)
        done = len(path)
        if onset is not None:  # The report reads a little further, since the rows are here.
            shown = rest if shuffled else rest.cut(slice(done + max(start + done - onset, _FEWEST_EXPLAINED)))
            watch = watch._alarmed(self._remembering(shown), onset, start + done)
            done = len(rest.read) if shuffled else done
        elif watch.room:
            watch = watch._gathering(piece.as_given(), done == wanted, start + done)
        assert self.trace
        read = rest.cut(slice(done))
        scores = self.trace.scores(self.gate.read((read.table,)).samples[0], slice(None))
        trace = self.trace.extended(read.read, np.append(path, np.full(done - len(path), -np.inf)), scores)
        return watch._replace(rows=start + done, recent=self._remembering(read), trace=trace), done

    def _bet_on(self, piece: Recent) -> tuple["Watch", np.ndarray, int | None]:
        """The highest log-wealth after each row, up to the first alarm; and how many rows came before its change."""
        watch, log_evalue, window = self._examined(piece)
        watch, path, onset = watch._played(piece)
        if onset is None:
            path[-1], onset = max(path[-1], log_evalue), self.rows + len(path) - window if log_evalue >= 0 else None
        return watch, path, onset

    def _designed(self, reference: Table, rows: Table, gate: Comparison, looks: int = 1) -> tuple[Batch, Partition]:
        """The design of some rows against a reference. A clock only orders them: they are of different times."""
        batch = gate.read((reference._replace(side="the reference"), rows._replace(side="the batch")))
        declared = self.gate.declared(batch)._replace(looks=looks)
        partition = infer_design(Partition(batch.samples), declared, generator(2, self.rows, gate.options.seed))
        return batch.rounded(partition.design.rounded), partition

    def _examined(self, piece: Recent) -> tuple["Watch", float, int]:
        """Look at the latest rows if that is due. Gives the best log e-value less its threshold, and its window."""
        assert self.reference
        before, after, options = self.rows - self.since, self.rows - self.since + len(piece.read), self.gate.options
        due = sorted({min(max(size, len(piece.read)), after) for size in _WINDOWS if after // size > before // size})
        if not self.gate.summaries.share:  # Then a look is due only when the rows have doubled.
            due = due[:1] * (
                after.bit_length() > before.bit_length() and not (options.independent and options.unit is None)
            )
        watch, best, recent = self, (-np.inf, 0), self._remembering(piece) if due else piece
        for number, window in enumerate(due):
            _, partition = watch._designed(
                self.reference, recent.cut(slice(-window, None)).as_given(), self.gate, after.bit_length()
            )
            if min(partition.sizes):
                summaries = summarise(partition, options, self.gate.test.null == "means", counts=False)
                watch = watch if number else watch._treated(partition.design, summaries.share)
                allowed = self.budget.between(max(self.rows + len(piece.read) - window, 0), self.rows + len(piece.read))
                stake = summaries.share * min(allowed, 1) / (2 * len(_WINDOWS) if number else 2)
                best = max(best, (summaries.log_evalue + math.log(stake), window)) if stake else best
        return watch, *best

    def _treated(self, design: Design, share: float) -> "Watch":
        """With a new design. Epochs that read the rows in another way are given up."""
        known, gate = self.gate.design, self.gate
        design = design._replace(
            copies=design.copies or known.copies,
            identifiers=tuple({*design.identifiers, *known.identifiers}),
            shared=0,
            equal=False,
        )
        gate = gate._replace(design=design, summaries=gate.summaries._replace(share=share))
        if design.treatment == known.treatment:
            return self._replace(gate=gate)
        units = self.deliveries.units if design.unit == known.unit else None
        return self._replace(gate=gate, epochs=(), deliveries=self.deliveries._replace(units=units))

    def _one_each(self, sample: Sample, seen: Seen, known: tuple[Sample, ...] = ()) -> np.ndarray:
        """One drawn row of each unit that has not been seen, in order."""
        design, rng = self.gate.design, generator(5, self.rows, self.gate.options.seed)
        rows = np.flatnonzero(seen.new_rows(sample, design, known)) if design.has_units else np.arange(sample.size)
        if (key := sample.place(design.unit)) is None:
            return rows
        rows = rng.permutation(rows)
        return np.sort(rows[first_rows(units_of(sample.column(key)[rows]))])

    def _played(self, piece: Recent) -> tuple["Watch", np.ndarray, int | None]:
        """The same, from the epochs alone."""
        assert self.reference
        gate, deliveries, design = self.gate, self.deliveries, self.gate.design
        batch = gate.read((self.reference._replace(side="the reference"), piece.table._replace(side="the batch")))
        batch = batch.rounded(design.rounded)
        (reference, sample), seen = batch.samples, Seen()
        if design.has_units:
            seen = deliveries.units or seen.seeing([reference], design)
            deliveries = deliveries._replace(units=seen.seeing([sample], design))
        pool, rows = self._one_each(reference, Seen()), self._one_each(sample, seen, (reference,))
        has_rounds = gate.summaries.share < 1 - 1e-9 and not design.withheld.issuperset(batch.schema.names)
        epochs, wealth, winner = play_lanes(
            self.epochs,
            len(lane_ratios(len(pool), gate.test.takes_rounds)) * has_rounds,
            lambda lane, row: Epoch.begun(lane, pool, self.units + row, self.budget, gate, batch),
            batch,
            rows,
        )
        path, units = np.full(rows[len(wealth) - 1] + 1 if winner else sample.size, -np.inf), self.units + len(wealth)
        path[rows[: len(wealth)]] = wealth
        row = self.rows + len(path)
        onset = row - round((units - winner.onset()) * row / units) if winner else None
        return self._replace(epochs=tuple(epochs), units=units, deliveries=deliveries), path, onset

    def _alarmed(self, recent: Recent, onset: int, row: int) -> "Watch":
        """After an alarm at `row`, for a change that began after row `onset`. `recent` may run on beyond it."""
        assert self.reference
        recent = recent.cut(slice(int(np.searchsorted(recent.read, min(onset + 1, row))), None))
        judgement = self.compared(self.reference, recent.as_given())
        result = Result(judgement)
        if not result.rejected and judgement.design.treatment - self.gate.design.treatment:
            return self._treated(judgement.design, judgement.summaries.share)  # Dependence explains the alarm.
        alarm = Alarm.of(row, self.batches, int(recent.read[0]), result)
        known = self.baseline is not None and alarm.repeats(Result(self.compared(self.baseline, self.reference)))
        baseline = self.baseline or self.reference
        watch = self._replace(alarms=self.alarms if known else (*self.alarms, alarm), baseline=baseline, epochs=())
        return watch._replace(reference=None, gathered=None, room=max(baseline.rows, _OWN_REFERENCE))

    def _gathering(self, rows: Table, ripe: bool, last_row: int) -> "Watch":
        """Rows join a growing reference, which comes into use each time that it has doubled."""
        gathered = holding.stacked([self.gathered, rows] if self.gathered else [rows])
        if not ripe:
            return self._replace(gathered=gathered)
        watch = self._replace(reference=gathered, epochs=(), since=last_row)
        return (
            watch._replace(gathered=None, room=0) if gathered.rows >= self.room else watch._replace(gathered=gathered)
        )

    def _remembering(self, rows: Recent) -> Recent:
        return self.recent.followed_by(rows) if self.recent else rows
