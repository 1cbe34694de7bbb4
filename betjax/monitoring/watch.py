"""A detector under way: its epochs, its alarms, and what it compares with after one."""

from typing import NamedTuple

import numpy as np

from betjax.data import holding
from betjax.data.tables import Table
from betjax.design.findings import Findings
from betjax.design.keys import find_keys
from betjax.design.memory import Memory
from betjax.design.rounds import generator
from betjax.monitoring import intake
from betjax.monitoring.batch import Batch
from betjax.monitoring.clocks import unclocked
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.epochs import Budget, Epoch
from betjax.monitoring.in_hand import designed, judged
from betjax.monitoring.reference import FEWEST_UNITS, Reference
from betjax.monitoring.trace import Recent, Trace
from betjax.reports.alarm import Alarm
from betjax.reports.result import Result

_FIRST_REFERENCE, _OWN_REFERENCE = 64, 2048
_FEWEST_EXPLAINED, _EXAMINED_ROWS = 100, 32


class Watch(NamedTuple):
    """Immutable, so that a batch that fails changes nothing.

    After an alarm the rows that follow become the reference, so one change is one alarm and the next can be seen.
    The baseline stays, to tell whether the change persists.
    """

    gate: Comparison
    """Types and checks each batch. Its test has the tolerance, if there is one."""
    budget: Budget
    baseline: Table | None = None
    """The reference that the user gave or accepted; None while that is still the one in use."""
    reference: Reference | None = None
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
    memory: Memory = Memory()
    recent: Recent | None = None
    trace: Trace | None = None
    sources: tuple[str, ...] = ()
    """Digests of the files that the command line has read, the reference first."""

    def against(self, table: Table) -> "Watch":
        """With this as the reference and the baseline."""
        self = self._replace(gate=unclocked(self.gate, table))
        batch = self.gate.read((table,))
        self = self._replace(gate=self.gate.opened(batch, lasting=True), baseline=None, epochs=())
        table = holding.stacked([holding.copied(table, batch.schema.given)])
        return self._replace(reference=Reference.of(table, self.gate, None), gathered=None, room=0)

    def advanced(self, table: Table, shuffle: bool) -> "Watch":
        """After one more batch."""
        self = self._replace(gate=unclocked(self.gate, table))
        batch = self.gate.read((table,))
        self = self._replace(gate=self.gate.opened(batch, lasting=True), batches=self.batches + 1)
        memory, old = (
            (self.memory, 0) if self.gate.options.independent else intake.old_rows(self.memory, batch.samples[0])
        )
        self = self._replace(
            memory=memory, repeated=self.repeated + old, trace=self.trace or Trace.empty(batch.samples[0])
        )
        if old == table.rows:
            return self
        table = holding.stacked([holding.taken(holding.copied(table, batch.schema.given), slice(old, None))])
        self = self._with_key(table) if self.rows < _EXAMINED_ROWS <= table.rows else self
        rng = generator(4, self.rows, self.gate.options.seed)
        memory, rows = intake.new_units(self.memory, self._read(table), self.reference, self.gate.options, rng)
        places, order = self.rows + 1 + np.sort(rows), rng.permutation(len(rows)) if shuffle else np.arange(len(rows))
        units = Recent(holding.taken(table, rows[order]), places[order], places)
        self, counts = self._replace(memory=memory, rows=self.rows + table.rows), self.units + order
        while len(counts):
            self, done = self._through(units, counts, shuffle)
            units, counts = units.cut(slice(done, None)), counts[done:]
        return self

    def compared(self, reference: Table, rows: Table, tolerant: bool = False) -> Comparison:
        """An ordinary test of some rows, in rounds of a size that is likely to be compiled already."""
        test, ratio = self.gate.test if tolerant else self.gate.given_test, 8 if reference.rows >= 8 * rows.rows else 2
        options = self.gate.options._replace(shuffle=True, tolerance=self.gate.options.tolerance if tolerant else None)
        comparison = Comparison(test, self.gate.domain, options, ratio=ratio)
        rows = holding.taken(rows, slice(-(reference.rows // 2), None))
        batch = comparison.read((reference._replace(side="x"), rows._replace(side="y")))
        return judged(comparison, *designed(comparison, batch), measured=not tolerant)

    def _with_key(self, table: Table) -> "Watch":
        """Units whose rows are scattered through the reference show only beside the stream, which has others."""
        reference = self.reference
        if not reference or reference.key is not None or self.room or self.gate.options.independent:
            return self
        keys = find_keys(self._read(table).samples)
        found = Findings(key=keys[0].column if keys else None, names=tuple(own.column for own in keys if own.is_name))
        amended = reference.amended(found, table.rows, self.gate)
        return self._replace(reference=amended, epochs=()) if amended and amended.table.rows >= FEWEST_UNITS else self

    def _read(self, table: Table) -> Batch:
        reference = self.reference.table if self.reference and self.reference.table.rows else table
        return self.gate.read((reference._replace(side="the reference"), table._replace(side="the batch")))

    def _through(self, units: Recent, counts: np.ndarray, shuffled: bool) -> tuple["Watch", int]:
        """Read units until the reference grows or there is an alarm. `counts` numbers them in order of time."""
        gathered = self.gathered.rows if self.gathered else 0
        wanted = (
            min(max(_FIRST_REFERENCE, 1 << gathered.bit_length()), self.room) - gathered if self.room else len(counts)
        )
        piece, start = units.cut(slice(wanted)), self.units
        batch = self._read(piece.table)
        self, path, winner = self._played(batch, counts[:wanted])
        done = len(counts) if winner and shuffled else len(path)
        if winner:  # The report reads a little further, since the rows are here.
            delay = start + len(path) - winner.onset()
            shown = units.cut(slice(len(counts) if shuffled else len(path) + max(delay, _FEWEST_EXPLAINED)))
            self = self._alarmed(
                self._remembering(shown), delay + len(shown.read) - len(path), int(piece.read[len(path) - 1])
            )
        elif self.room:
            self = self._gathering(piece.as_given(), done == wanted)
        assert self.trace
        scores = self.trace.scores(batch.samples[-1], slice(len(path)))
        trace = self.trace.extended(piece.read[: len(path)], path, scores)
        return self._replace(units=start + done, recent=self._remembering(units.cut(slice(done))), trace=trace), done

    def _played(self, batch: Batch, counts: np.ndarray) -> tuple["Watch", np.ndarray, Epoch | None]:
        """The highest log-wealth after each unit, up to the first alarm; and the epoch that raised it."""
        lanes = self.reference.lanes(len(batch.schema.names), self.gate.test.takes_rounds) if self.reference else []
        path, kept, winner = np.full(len(counts), -np.inf), [], None
        for number, lane in enumerate(lanes):
            rows = np.flatnonzero(counts % lane.stride == 0)
            queue = [(epoch, 0) for epoch in self.epochs if epoch.lane == number]
            begin = max([0, *(epoch.feeds for epoch, _ in queue)])
            while queue or (begin < len(rows) and rows[begin] < len(path)):
                if not queue:
                    epoch = Epoch.begun(number, lanes, self.units + int(rows[begin]), self.budget, self.gate, batch)
                    queue, begin = [(epoch, begin)], begin + epoch.feeds
                epoch, first = queue.pop(0)
                if len(own := rows[first:][rows[first:] < len(path)]):
                    epoch, wealth = epoch.played(batch, own)
                    path[own[: len(wealth)]] = np.maximum(path[own[: len(wealth)]], wealth)
                    if (wealth >= 0).any():
                        path, winner = path[: own[np.argmax(wealth >= 0)] + 1], epoch
                kept += [epoch] * bool(len(epoch.spare))
        return self._replace(epochs=tuple(kept)), path, winner

    def _alarmed(self, recent: Recent, since: int, row: int) -> "Watch":
        """After an epoch's alarm at `row`, for a change that began `since` units before the last of `recent`."""
        assert self.reference
        recent = recent.cut(slice(-max(since, int((recent.read >= row).sum())), None))
        judgement = self.compared(self.reference.table, recent.as_given())
        result = Result(judgement)
        if not result.rejected and (amended := self.reference.amended(judgement.findings, len(recent.read), self.gate)):
            return self._replace(reference=amended, epochs=())  # Dependence explains it, which the reference hid.
        alarm = Alarm.of(row, self.batches, int(recent.read[0]), result)
        known = self.baseline is not None and alarm.repeats(Result(self.compared(self.baseline, self.reference.table)))
        baseline = self.baseline or self.reference.table
        emptied = self.reference._replace(table=holding.taken(baseline, slice(0)))
        self = self._replace(alarms=self.alarms if known else (*self.alarms, alarm), baseline=baseline, epochs=())
        return self._replace(reference=emptied, gathered=None, room=max(baseline.rows, _OWN_REFERENCE))

    def _gathering(self, rows: Table, ripe: bool) -> "Watch":
        """Rows join a growing reference, which comes into use each time that it has doubled."""
        gathered = holding.stacked([self.gathered, rows] if self.gathered else [rows])
        if not ripe:
            return self._replace(gathered=gathered)
        full, reference = gathered.rows >= self.room, Reference.of(gathered, self.gate, self.reference)
        self = self._replace(gathered=None if full else gathered, room=0 if full else self.room)
        return self._replace(reference=reference, epochs=())

    def _remembering(self, units: Recent) -> Recent:
        return self.recent.followed_by(units) if self.recent else units
