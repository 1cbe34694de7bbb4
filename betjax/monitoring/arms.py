"""One table whose rows carry a group's label, as comparisons of each arm with a control."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from betjax.data import holding, values
from betjax.data.options import Options
from betjax.data.schema import Schema
from betjax.data.tables import Table, listing, plain_name
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.stream import advanced

ROW_NUMBER = "(row number)"
"""The order of one table's rows is a clock that its groups share, so the sampling design gets to see it."""

MOST_ARMS = 100

_WINDOW, _BATCH = 128, 32
_LATE_SHARE = 0.1

Groups = dict[str, Hashable]
"""Each group's label, and the value that it stands for."""


def for_arms(options: Options) -> Options:
    """The options for the tables that `split` gives."""
    return options._replace(ignore=(*options.ignore, ROW_NUMBER))


def without_labels(table: Table, by: Hashable) -> tuple[Table, values.Coded]:
    """The table without its column of groups, and that column."""
    names = list(table.names)
    if names.count(by) != 1:
        raise ValueError(
            f"by must name one column, but it is {listing([by])}, and the columns are {listing(names, 20)}"
        )
    others = [at for at, name in enumerate(names) if name != by]
    rest = table.select(others, [names[at] for at in others])._replace(named=True, shape=None)
    return rest, values.coded(table.columns[names.index(by)])


def groups_of(column: values.Coded, by: Hashable, known: Groups) -> Groups:
    """The known groups, and any more in this column. A slip of the keyboard must not pass for an arm."""
    present = np.unique(column.codes[column.codes >= 0])
    found = zip(column.distinct.labels[present], column.distinct.cells[present], strict=True)
    groups = {label: plain_name(cell) for label, cell in found if label is not None} | known
    if len(groups) == len(known):
        return known
    if len(groups) > MOST_ARMS:
        raise ValueError(
            f"column {by!r} has {len(groups):,} groups, and the limit is {MOST_ARMS}: is it the right one?"
        )
    spellings = defaultdict(list)
    for label in groups:
        spellings[label.strip().casefold()].append(label)
    for alike in (alike for alike in spellings.values() if len(alike) > 1):
        raise ValueError(
            f"the groups {listing(alike)} of column {by!r} differ only in case or spaces: mend or rename one"
        )
    return groups


def control_of(groups: Iterable[str], by: Hashable, control: Any) -> str | None:
    """The control's label: the one named, or the first of two. None until there are two."""
    found = sorted(groups)
    if control is None and len(found) > 2:
        raise ValueError(f"column {by!r} has {len(found)} groups ({listing(found)}): say which is the control")
    return values.label(control) if control is not None else found[0] if len(found) == 2 else None


def split(table: Table, labels: np.ndarray, groups: Iterable[str], first_row: int = 0) -> dict[str, Table]:
    """Each group's rows, with their numbers."""
    columns = [*map(values.typed, table.columns), first_row + np.arange(table.rows)]
    table = table._replace(names=(*table.names, ROW_NUMBER), columns=columns)
    return {group: holding.taken(table, np.flatnonzero(labels == group)) for group in groups}


class Log(NamedTuple):
    """A labelled stream. Events wait until they fill a window, whose length owes nothing to their labels.

    Closing a window when a rare arm turns up would make that arm's row always the latest, and a trend an alarm.
    """

    by: Hashable
    control: Hashable | None
    gate: Comparison
    """Checks each event as it comes, so that a bad one cannot spoil its window. It bets on nothing."""
    groups: Groups
    planned: bool
    """Whether every arm was named in advance."""
    arms: dict[str, Comparison]
    waiting: tuple[Table, ...] = ()
    labels: tuple[str | None, ...] = ()
    """Those of the rows that wait."""
    events: int = 0
    left_out: int = 0
    """The events that had no label, or nobody to be compared with in their window."""

    @classmethod
    def start(cls, gate: Comparison, by: Hashable, control: Any, arms: tuple[Hashable, ...]) -> "Log":
        """Before any event."""
        if gate.options.paired or (arms and control is None):
            raise ValueError("a monitor with by= cannot pair its rows, and arms needs a control")
        control = None if control is None else plain_name(control)
        groups = {str(values.label(name)): name for name in (*arms, control)} if arms else {}
        return cls(plain_name(by), control, gate, groups, bool(arms), {})

    def advanced(self, table: Table) -> "Log":
        """The log with more events."""
        table, column = without_labels(table, self.by)
        groups = groups_of(column, self.by, self.groups)
        if self.planned and groups is not self.groups:
            raise ValueError(
                f"column {self.by!r} has {listing(groups.keys() - self.groups.keys())}, which is not among arms"
            )
        control_of(groups, self.by, self.control)
        batch = self.gate.read((table,))
        if self.gate.pipeline:
            _refuse_text(self.gate.pipeline.schema, batch.schema)
        waiting = (*self.waiting, holding.copied(table, batch.schema.given))
        labels = (*self.labels, *values.as_labels(column))
        self = self._replace(gate=self.gate.opened(batch, lasting=True), groups=groups, waiting=waiting, labels=labels)
        return self._flushed() if table.rows >= _BATCH or len(labels) >= _WINDOW else self

    def packed(self) -> "Log":
        """With the waiting events as one table of plain values."""
        return self._replace(waiting=(holding.stacked(self.waiting),) if self.waiting else ())

    def _flushed(self) -> "Log":
        control, count = control_of(self.groups, self.by, self.control), len(self.labels)
        if control and control not in self.groups and self.events + count >= 8 * _WINDOW:
            raise ValueError(f"column {self.by!r} has {listing(sorted(self.groups))}, but no control {control!r}")
        tables = split(holding.stacked(self.waiting), np.array(self.labels, object), self.groups, self.events)
        arms, usual = self._with_new_arms(control), tables.pop(control or "", None)
        met = {label: table for label, table in tables.items() if table.rows and usual and usual.rows}
        for label, table in met.items():
            assert usual
            arms[label] = advanced(arms[label], arms[label].read((usual._replace(side="x"), table._replace(side="y"))))
        used = sum(table.rows for table in met.values()) + (usual.rows if usual and met else 0)
        counts = {"events": self.events + count, "left_out": self.left_out + count - used}
        return self._replace(arms=arms, waiting=(), labels=(), **counts)  # type: ignore[arg-type]

    def _with_new_arms(self, control: str | None) -> dict[str, Comparison]:
        """The first arms share most of alpha. Each time that more turn up, they share half of what is left."""
        new, options = sorted(self.groups.keys() - {control, *self.arms}) if control else [], self.gate.options
        left = options.alpha - sum(arm.options.alpha for arm in self.arms.values())
        share = 1 if self.planned or self.control is None else 0.5 if self.arms else 1 - _LATE_SHARE
        options = for_arms(options)._replace(alpha=left * share / max(len(new), 1))
        return self.arms | dict.fromkeys(new, Comparison(self.gate.test, self.gate.domain, options))


def _refuse_text(before: Schema, after: Schema) -> None:
    """One stray word must not turn a column of numbers into labels."""
    for name, held, was, now in zip(before.names, before.holds, before.kinds, after.kinds, strict=True):
        if held and was != now:
            raise TypeError(f"column {name!r} has held {held}, but has text in the batch: a gap should be None")
