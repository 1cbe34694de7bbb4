"""A result in plain words, for a terminal and for a notebook."""

import html
import math
import textwrap
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from betjax.data import values
from betjax.data.options import Options
from betjax.design.design import Design
from betjax.monitoring.comparison import Comparison, Pipeline
from betjax.reports.report import Report
from betjax.reports.summaries import figures, shorten, spell

FEW_PAIRS = 20
TOO_LITTLE_DATA = "This is too little data to tell."

# On a gross change, the default test wins at least this much log-wealth in each round after the first few.
_GROSS_GROWTH, _SETTLING_ROUNDS = 0.3, 8
_FEW_NAMES = 60  # Fewer values than this, with over 20 rows each, are as likely labels as units.
_COLUMNS_SHOWN = 12
_NAME_LENGTH = 40
_LINE_LENGTH = 100


class Page(NamedTuple):
    """A verdict, then sentences, a table of columns with its header, and notes. All of it is plain text."""

    verdict: str
    sentences: list[str]
    table: list[tuple[str, ...]]
    notes: list[str]

    def as_text(self) -> str:
        """For a terminal."""
        table = _aligned(self.table)
        if any(len(line) > _LINE_LENGTH for line in table):
            table = _stacked(self.table)
        before, after = (
            [textwrap.fill(line, _LINE_LENGTH, break_long_words=False, break_on_hyphens=False) for line in lines]
            for lines in ([self.verdict, *self.sentences], self.notes)
        )
        return "\n\n".join("\n".join(lines) for lines in (before, table, after) if lines)

    def as_html(self) -> str:
        """For a notebook."""
        rows = [
            "".join(_element("td" if index else "th", cell) for cell in row) for index, row in enumerate(self.table)
        ]
        table = f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>" if rows else ""
        before, after = ("".join(_element("p", line) for line in lines) for lines in (self.sentences, self.notes))
        # The classes keep a notebook from typesetting whatever stands between two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{_element("strong", self.verdict)}{before}{table}{after}</div>'
        )


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _stacked(table: list[tuple[str, ...]]) -> list[str]:
    """The table with each sample's summary on a line of its own."""
    header, *leads = _aligned([row[:-2] for row in table])
    rows = [(lead, f"      x: {row[-2]}", f"      y: {row[-1]}") for lead, row in zip(leads, table[1:], strict=True)]
    return [header, *(line for row in rows for line in row)]


def page(comparison: Comparison, report: Report) -> Page:
    """Everything that printing a result shows."""
    table, remarks = findings_table(report)
    sentences = [*_caveat(comparison), *_drifts(comparison, report), rows_used(comparison), *what_differs(report)]
    return Page(verdict(comparison), sentences, table, [*remarks, *(f"Note: {note}" for note in notes(comparison))])


def findings_table(report: Report) -> tuple[list[tuple[str, ...]], list[str]]:
    """The columns that differ under a header, and remarks on them."""
    differing = [finding for finding in report.findings if finding.differs]
    table = [
        (shorten(found.name, _NAME_LENGTH), found.kind, _probability(found.pvalue), found.x, found.y)
        for found in differing[:_COLUMNS_SHOWN]
    ]
    remarks: list[str] = []
    if codes := [found.name for found in differing if (found.type, found.kind) == ("number", "category mix")]:
        advice = "If the numbers are codes, state the type category to see which."
        remarks.insert(0, f"Particular values grew more or less common in {listed(codes)}. {advice}")
    if dates := [found.name for found in differing if (found.type, found.kind) == ("date", "level")]:
        remarks.insert(0, f"If {listed(dates)} only says when the rows were made, it is bound to differ: ignore it.")
    if len(differing) > len(table):
        remarks.insert(0, f"Also differing: {listed([finding.name for finding in differing[len(table) :]], 12)}.")
    header = [("column", "difference", "adjusted p", "x", "y")] if table else []
    return [*header, *table], remarks


def verdict(comparison: Comparison) -> str:
    """The outcome in one sentence."""
    history, subject, unit = comparison.history, comparison.test.null, round_word(comparison)
    basis = f" from all {history.rounds:,}" if history.rounds > (history.stopping_time or math.inf) else ""
    figures = f"{stated(math.exp(-history.peak))}{basis}, alpha = {comparison.options.alpha:g}"
    figures += ", at one final look" * bool(comparison.one_look)
    if reason := why_undecided(comparison):
        return f"Cannot tell whether the {subject} differ: {reason} ({figures})."
    if comparison.design.equal and history.stopping_time is None:
        return f"No difference found: the samples hold the same rows ({figures})."
    if history.stopping_time is None:
        return (
            f"No difference{' in means' * (subject == 'means')} found in {counted(history.rounds, unit)} ({figures})."
        )
    return f"The {subject} differ: rejected after {counted(history.stopping_time, unit)} ({figures})."


def why_undecided(comparison: Comparison) -> str | None:
    """Why some column could not have shown even a gross change, if there is one."""
    design, history, pipeline = comparison.design, comparison.history, comparison.pipeline
    if history.stopping_time is not None or pipeline is None or design.equal or design.shared >= FEW_PAIRS:
        return None
    names, needed = pipeline.schema.names, -math.log(comparison.options.alpha)
    if history.last >= needed and not comparison.one_look:
        return "the first few rows hint at a time series, so the alarm waits for more"
    reach, by_rounds = (
        comparison.summaries.reach,
        history.rounds >= _SETTLING_ROUNDS + (needed + math.log(len(names))) / _GROSS_GROWTH,
    )
    compared = [name for name in names if name not in design.identifiers]
    if not by_rounds and (blind := [name for name in compared if reach.get(name, 0) < needed]):
        played = counted(history.rounds, "unit" if design.units else round_word(comparison))
        return f"{played} cannot show even a gross change in {listed(blind)}"
    if blind := [name for name in design.dependent if reach.get(name, needed) < needed]:
        return f"too few independent stretches remain to show even a gross change in {listed(blind)}"
    if (
        design.identifiers
        and design.units
        and max(design.units) < _FEW_NAMES < min(comparison.rows) / max(design.units) * 3
    ):
        return f"{listed(design.identifiers)} has new values throughout, which may name units or be labels that changed"
    return None


def used(comparison: Comparison) -> tuple[int, int]:
    """The rows in the rounds; or all that count, if the summaries of units or strata have read them."""
    if comparison.summaries.columns and comparison.design.units and comparison.measures:
        x, y = comparison.measures.described.astype(int).tolist()
        return x, y
    return comparison.used


def round_word(comparison: Comparison) -> str:
    """What to call a round: a pair, if every one was."""
    return "pair" if max(comparison.used) == comparison.history.rounds else "round"


def notes(comparison: Comparison) -> list[str]:
    """What could make the verdict mislead, or the test weaker than expected."""
    pipeline, found = comparison.pipeline, []
    if pipeline is None:
        return []
    found += design_notes(comparison.design, comparison.options)
    summaries = figures(comparison).items() if comparison.history.rounds else ()
    if empty := [name for name, sides in summaries if all(0 < own["rows"] == own["missing"] for own in sides.values())]:
        found.append(f"Every value is missing, in both samples, in {listed(empty)}.")
    if numerals := _numerals(pipeline, comparison):
        found.append(
            f"Numbers written as text were compared as labels in {listed(numerals)}. State a type to change that."
        )
    if comparison.repeated:
        found.append(f"{comparison.repeated:,} rows repeated an earlier batch, and were left out.")
    if comparison.saturated:
        found.append("The test is past its capacity and forgets old rounds. It stays valid.")
    if comparison.test.null == "means" and comparison.history.stopping_time:
        found.append("The verdict is about means, but the column report compares whole distributions.")
    return found


def design_notes(design: Design, options: Options) -> list[str]:
    """For each finding of the sampling design: what it saw, what it did, and which keyword would settle it."""
    found, vouch = [], "if they are separate observations, pass independent=True"
    if design.shared:
        found.append(f"{counted(design.shared, 'row')} repeated the other sample's, and counted once; {vouch}.")
    if design.copies:
        found.append(f"{counted(design.copies, 'row')} duplicated others, and counted as one unit with them; {vouch}.")
    if design.unit is not None and options.unit is None:
        found.append(
            f"Rows that share a value of {listed([design.unit])} are alike, so they counted as one unit; "
            "name the true unit with unit=, or pass independent=True."
        )
    if design.identifiers:
        found.append(f"Only the missing values of {listed(design.identifiers)} were compared, since it names units.")
    if design.straddling:
        found.append(f"{counted(design.straddling, 'unit')} had rows in both samples.")
    if design.time is not None and options.time is None:
        found.append(
            f"The rows change along {listed([design.time])}, which matched them; name the true clock with time=."
        )
    if design.dependent:
        advice = "name a clock that the samples share with time=, a unit with unit=, or " * (options.time is None)
        found.append(
            f"Neighbouring rows are alike in {listed(list(design.dependent))}, as in a time series, and are worth as "
            f"few as {min(design.dependent.values()):,.0f} independent ones. Their summaries were compared against "
            f"how much they vary from stretch to stretch; {advice}pass independent=True if the rows are independent."
        )
    return found + [_rounding_note(name, *own) for name, own in design.rounded.items() if own.is_visible][:3]


def _rounding_note(column: Hashable, unit: str, amount: int, side: int, matters: bool) -> str:
    precision = {"digits": counted(amount, "significant digit"), "bytes": f"float{8 * amount}"}.get(unit) or (
        counted(amount, "decimal") if amount > 0 else f"multiples of {10**-amount:,}" if amount else "whole numbers"
    )
    outcome = "rounding this coarse is a difference" if matters else "both samples were compared at that precision"
    return f"In {'xy'[side]}, {listed([column])} is rounded to {precision}: {outcome}."


def _drifts(comparison: Comparison, report: Report) -> list[str]:
    named, sizes = {finding.name for finding in report.findings if finding.differs}, []
    summaries = figures(comparison) if comparison.summaries.drifts else {}
    for name, (plain, sd) in comparison.summaries.drifts.items():
        x, y = (side["mean"] or 0.0 for side in summaries[name].values())
        if name not in named and abs(y - x) > plain:
            gap = spell(y - x, "number", abs(y - x))
            sizes.append(f"{listed([name])} by {gap}, where stretches have an sd of {spell(sd, 'number', sd)}")
    lead = (
        "These rows differ in their means, but by no more than a drift like that of each sample's own stretches could: "
    )
    return [lead + "; ".join(sizes[:3]) + f"; and {len(sizes) - 3} more" * (len(sizes) > 3) + "."] if sizes else []


def _caveat(comparison: Comparison) -> list[str]:
    if comparison.history.stopping_time is not None or comparison.design.equal:
        return []
    if why_undecided(comparison) or comparison.pipeline is None:
        return [TOO_LITTLE_DATA]
    advice = " If no more rows will ever come, final=True (--final) can find a smaller one."
    return ["This does not rule one out: a small difference needs more data." + advice * (comparison.one_look is False)]


def rows_used(comparison: Comparison) -> str:
    """How many rows were bet on, and why any were not."""
    (x_used, y_used), (x_rows, y_rows) = used(comparison), comparison.rows
    text = f"Used {counted(x_used, 'row')} of " + ("each sample" if x_used == y_used else f"x and {y_used:,} of y")
    if units := comparison.design.units:
        text += f", as {units[0]:,} and {units[1]:,} units. Means are over rows"
    if (x_used, y_used) == comparison.rows:
        return f"{text}; none unused."
    reason = "This test reads rows in pairs, and none twice"
    if comparison.largest_ratio > 1:
        reason = f"Past {comparison.largest_ratio} rows for each of the smaller sample, more add almost nothing"
    if x_rows > x_used and y_rows > y_used:
        reason = "The test stopped early" if comparison.batches == 1 else "Rows meet only within a batch"
    if comparison.design.shared:
        reason = "Shared rows count once"
    elif comparison.design.time is not None:
        reason = "Rows meet only others of their time"
    return f"{text}; unused: {x_rows - x_used:,} of {x_rows:,} in x, {y_rows - y_used:,} of {y_rows:,} in y. {reason}."


def what_differs(report: Report) -> list[str]:
    """The sentences that lead to the table of columns."""
    columns, differing, sentences = len(report.findings), sum(found.differs for found in report.findings), []
    if report.link:
        first, second = (listed([name]) for name in report.link.columns)
        lead = "Columns also differ" if differing else "No column was found to differ alone. The difference lies"
        pvalue = _probability(report.link.pvalue)
        sentences.append(f"{lead} in how columns go together: {first} with {second} (adjusted p {pvalue}).")
    if differing:
        sentences.append(f"{differing:,} of {counted(columns, 'column')} {'differs' if differing == 1 else 'differ'}:")
    elif columns > 1 and not report.link:
        strongest = report.findings[0]
        lead = f" The likeliest is {listed([strongest.name])}." if strongest.evalue > columns else ""
        sentences.append(
            "No single column can be named yet: the difference may be spread thinly, "
            f"or lie only in how columns go together.{lead}"
        )
    return sentences


def _numerals(pipeline: Pipeline, comparison: Comparison) -> list[Hashable]:
    names, found = pipeline.schema.names, []
    for position in comparison.measures.tallies if comparison.measures else ():
        assert comparison.measures
        labels = [label for label in comparison.measures.tallies[position] if label]
        numerals = sum(map(values.is_numeral, labels))
        inferred = pipeline.schema.holds[position] == "text" and names[position] not in comparison.options.types
        if inferred and numerals >= max(10, 0.8 * len(labels)):
            found.append(names[position])
    return found


def listed(names: Sequence[Hashable], limit: int = 3) -> str:
    shown = ", ".join(
        f"'{shorten(name, _NAME_LENGTH)}'" if isinstance(name, str) else f"column {name}" for name in names[:limit]
    )
    return shown + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def stated(pvalue: float) -> str:
    """Such as "p = 0.03" or "p < 1e-300"."""
    text = _probability(pvalue)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def _probability(value: float) -> str:
    """Two significant digits, and never a bare 0."""
    return "< 1e-300" if value < 1e-300 else f"{value:.2g}"


def _element(tag: str, text: str) -> str:
    return f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>'
