"""A detected change: when it came, and what it was."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

from betjax.reports.effects import in_words
from betjax.reports.forms import effects_frame, findings_frame, json_finding
from betjax.reports.report import Finding, Link, Report
from betjax.reports.result import Result
from betjax.reports.summaries import shorten
from betjax.reports.wording import Page, findings_table, what_differs

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS_KEPT = 64


class Alarm(NamedTuple):
    """Its report sets the rows since the onset, as y, against the reference that was in use, as x.

    Those rows were picked because they looked different, so the report describes them and carries no guarantee.
    """

    row: int
    """The row of the stream at which it was raised, counted from 1."""
    batch: int
    """The call of `update` that brought that row, counted from 1."""
    onset: int
    """An estimate of the first changed row. In shuffled batches, only its batch means anything."""
    report: Report
    sizes: dict[Hashable, dict[str, Any]]

    @classmethod
    def of(cls, row: int, batch: int, onset: int, result: Result) -> "Alarm":
        """Keeps the columns with the most evidence, and none of the rows."""
        report, effects = (
            result.report._replace(findings=result.report.findings[:_COLUMNS_KEPT]),
            result.effects_by_name(),
        )
        return cls(row, batch, onset, report, {found.name: effects[found.name] for found in report.findings})

    @property
    def page(self) -> Page:
        """What printing shows."""
        headline = f"Alarm at row {self.row:,}, in batch {self.batch:,}: a change from about row {self.onset:,}."
        (table, remarks), named = findings_table(self.report), [own for own in self.report.findings if own.differs]
        texts = [(own.name, in_words(self.sizes[own.name], own.type)) for own in named[: len(table) - 1]]
        sizes = [f"  {shorten(name, 40)}: {text}" for name, text in texts if text]
        sentences = ["x is the reference, and y the rows since then.", *what_differs(self.report)]
        return Page(
            headline,
            sentences,
            table,
            ["y less x, with intervals that describe and do not prove:"] * bool(sizes) + sizes + remarks,
        )

    @property
    def columns(self) -> list[Hashable]:
        """Those that can be named, strongest first."""
        return [finding.name for finding in self.report.findings if finding.differs]

    @property
    def link(self) -> Link | None:
        """As for a `Result`."""
        return self.report.link

    def explain(self) -> "pd.DataFrame":
        """The column report, as for a `Result`."""
        return findings_frame(self.report)

    def effects(self) -> "pd.DataFrame":
        """How much each column moved, as for a `Result`."""
        return effects_frame(self.sizes)

    def repeats(self, standing: Result) -> bool:
        """Whether it only shows a standing difference from the baseline to have grown, shrunk or gone."""
        known = [finding.name for finding in standing.report.findings if finding.differs]
        lead: Finding = self.report.findings[0]
        return standing.rejected and (lead.name in known or not (known or self.columns))

    def to_dict(self) -> dict[str, Any]:
        """In types that strict JSON can hold."""
        columns = [json_finding(finding, self.sizes[finding.name]) for finding in self.report.findings]
        return {"row": self.row, "batch": self.batch, "onset": self.onset, "columns": columns}

    def __repr__(self) -> str:
        return self.page.as_text()

    def _repr_html_(self) -> str:
        return self.page.as_html()
