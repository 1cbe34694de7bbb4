"""Where a detector stands, in words and in a picture."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from betjax.data.tables import listing
from betjax.design.design import Design
from betjax.figures import legible, new_figure
from betjax.monitoring.clocks import clocks
from betjax.monitoring.watch import Watch
from betjax.reports.alarm import Alarm
from betjax.reports.forms import json_design
from betjax.reports.summaries import shorten
from betjax.reports.wording import Page, counted, design_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FEWEST_LATEST, _COLUMNS_SHOWN = 200, 12


class Status:
    """What `Detector.update` returns. It never changes. Print it for the state of affairs in plain words."""

    def __init__(self, watch: Watch, earlier: int) -> None:
        self._watch, self._earlier = watch, earlier

    @property
    def alarms(self) -> list[Alarm]:
        """All so far."""
        return list(self._watch.alarms)

    @property
    def new_alarms(self) -> list[Alarm]:
        """Those that this update raised."""
        return self.alarms[self._earlier :]

    @property
    def rows(self) -> int:
        """How many the stream has had, not counting any that were delivered again."""
        return self._watch.rows

    @property
    def design(self) -> Design:
        """What was taken for units and series at the last look, with the reference as x and the latest rows as y."""
        return self._watch.gate.design

    @functools.cached_property
    def persists(self) -> bool:
        """After an alarm, until a new reference is accepted: whether the latest rows still differ from the old one."""
        baseline, recent = self._watch.baseline, self._watch.recent
        if baseline is None or recent is None:
            return False
        last = self.alarms[-1]
        latest = min(max(4 * (last.row - last.onset), _FEWEST_LATEST), int((recent.read >= last.onset).sum()))
        if self.rows - last.row < last.row - last.onset:  # too soon to tell otherwise
            return True
        return (
            self._watch.compared(
                baseline, recent.cut(slice(-latest, None)).as_given(), tolerant=True
            ).history.stopping_time
            is not None
        )

    @property
    def notes(self) -> list[str]:
        """What the sampling design saw and did."""
        watch, pipeline, found = self._watch, self._watch.gate.pipeline, []
        if watch.reference is None:
            found.append("It is gathering rows to compare later ones with.")
        elif pipeline:
            counting = clocks(watch.gate, watch.baseline or watch.reference)
            if unwatched := [name for name in counting if name in pipeline.context]:
                found.append(f"Not watched, since the rows only count along in them: {listing(unwatched)}.")
        if (unit := watch.gate.options.unit) is not None:
            found.append(f"Rows that share a value of {listing([unit])} counted as one unit.")
        found += design_notes(self.design, watch.gate.options)
        if watch.repeated:
            found.append(f"{counted(watch.repeated, 'row')} repeated an earlier batch, and counted once.")
        return found

    def plot(self) -> "Figure":
        """The evidence and the alarms over time, above the mean of each column that moved most."""
        if self._watch.trace is None or not self.rows:
            raise ValueError("there is nothing to plot before the first batch")
        figure = new_figure(9, 6)
        top, bottom = figure.subplots(2, 1, sharex=True)
        trace = self._watch.trace
        edges = np.minimum(
            np.arange(min(-(-self.rows // trace.length), len(trace.peaks)) + 1) * trace.length, self.rows
        )
        peaks = trace.peaks[: len(edges) - 1] / math.log(10)
        top.plot(edges[1:], np.where(np.isfinite(peaks), peaks, np.nan), label="wealth")
        top.axhline(0, color="tab:red", linestyle="--", linewidth=1, label="threshold")
        for number, alarm in enumerate(self.alarms):
            top.axvspan(alarm.onset, alarm.row, color="tab:red", alpha=0.2, linewidth=0)
            top.plot(alarm.row, 0, "o", color="tab:red", label=None if number else "alarm, shaded from its onset")
        top.set(ylabel="evidence: log10 of the wealth", title=self._headline())
        top.legend(fontsize="small")
        self._draw_columns(bottom, edges)
        return figure

    def to_dict(self) -> dict[str, Any]:
        """In types that strict JSON can hold."""
        alarms = {"alarms": [alarm.to_dict() for alarm in self.alarms], "new_alarms": len(self.new_alarms)}
        return {
            "rows": self.rows,
            "batches": self._watch.batches,
            "persists": self.persists,
            "design": json_design(self.design),
            "notes": self.notes,
        } | alarms

    def __repr__(self) -> str:
        return "\n\n".join(page.as_text() for page in self._pages())

    def _repr_html_(self) -> str:
        return "".join(page.as_html() for page in self._pages())

    def _headline(self) -> str:
        budget = self._watch.budget
        rate = f"one false alarm in {budget.every:,.0f} rows at most" if budget.every else f"alpha = {budget.alpha:g}"
        alarms = counted(len(self.alarms), "alarm") if self.alarms else "No alarm"
        return f"{alarms} in {counted(self.rows, 'row')} ({rate})."

    def _pages(self) -> list[Page]:
        state = "still differ from the reference" if self.persists else "no longer differ visibly from the reference"
        sentences = [f"The latest rows {state}."] if self._watch.baseline else []
        summary = Page(self._headline(), sentences, [], [f"Note: {note}" for note in self.notes])
        return [summary, *(alarm.page for alarm in self.new_alarms or self.alarms[-1:])]

    def _draw_columns(self, ax: "Axes", edges: np.ndarray) -> None:
        watch, trace = self._watch, self._watch.trace
        table = watch.baseline or watch.reference or watch.gathered
        assert trace
        assert table
        batch = watch.gate.read((table,))
        usual = np.ma.masked_invalid(trace.scores(batch.samples[0], slice(None)))
        counts, totals = trace.sums[:, : len(edges) - 1]
        shifts = (np.ma.divide(totals, counts) - usual.mean(axis=0)) / usual.std(axis=0)
        shown = np.argsort(-(shifts**2).mean(axis=0).filled(0), kind="stable")[:_COLUMNS_SHOWN]
        reach = np.quantile(abs(shifts[:, shown]).filled(0), 0.995) or 1
        mesh = ax.pcolormesh(edges, np.arange(len(shown) + 1), shifts.T[shown], cmap="RdBu_r", vmin=-reach, vmax=reach)
        ax.figure.colorbar(mesh, ax=ax, label="mean less the reference's, in its sd")
        labels = [shorten(batch.schema.names[at], 24) + " (usual label)" * bool(trace.usual[at] >= 0) for at in shown]
        names, font = legible(labels)
        ax.set_yticks(np.arange(len(shown)) + 0.5, names, **font)
        ax.set(xlabel="rows of the stream", ylim=(len(shown), 0))
