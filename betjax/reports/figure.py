"""The picture of a result."""

import math
import textwrap
from typing import TYPE_CHECKING

import numpy as np

from betjax.figures import legible, new_figure
from betjax.monitoring.comparison import Comparison
from betjax.reports import wording
from betjax.reports.effects import Sizes
from betjax.reports.report import Finding, Report
from betjax.reports.summaries import shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

_COLUMNS_SHOWN = 10
_POINTS_DRAWN = 20_000
_EVIDENCE, _ALARM, _QUIET = "tab:blue", "tab:red", "0.7"
_DECADE = math.log(10)


def panels(rows: int) -> tuple["Figure", list["SubFigure"]]:
    """A new figure, with room for so many results."""
    figure = new_figure(11, 4.2 * rows)
    return figure, list(figure.subfigures(rows, 1, squeeze=False)[:, 0])


def draw(
    figure: "SubFigure",
    title: str,
    comparison: Comparison,
    report: Report,
    sizes: Sizes,
    times: np.ndarray,
    log_wealth: np.ndarray,
) -> None:
    """Two panels under the verdict."""
    left, right = figure.subplots(1, 2, width_ratios=(5, 5))
    [title], font = legible([textwrap.fill(title, 110)])
    figure.suptitle(title, **font)
    step = len(times) // _POINTS_DRAWN + 1
    _draw_wealth(left, comparison, np.r_[0, times[::-step][::-1]], np.r_[0, log_wealth[::-step][::-1]])
    _draw_columns(right, report.findings, sizes)
    if report.link:
        first, second = (shorten(name, 20) for name in report.link.columns)
        [title], font = legible([f"{first} and {second} go together differently"])
        right.set_title(title, **font)


def _draw_wealth(ax: "Axes", comparison: Comparison, times: np.ndarray, log_wealth: np.ndarray) -> None:
    history, alpha = comparison.history, comparison.options.alpha
    if history.stopping_time and history.stopping_time not in times:
        at = np.searchsorted(times, history.stopping_time)
        times, log_wealth = np.insert(times, at, history.stopping_time), np.insert(log_wealth, at, history.at_stop)
    ax.plot(times, log_wealth / _DECADE, color=_EVIDENCE, label="wealth")
    ax.axhline(
        -math.log10(alpha),
        color=_ALARM,
        linestyle="--",
        linewidth=1,
        label=f"threshold: wealth 1/alpha = {1 / alpha:.4g}",
    )
    if history.stopping_time:
        label = f"rejected at {wording.round_word(comparison)} {history.stopping_time:,}"
        ax.plot(history.stopping_time, history.at_stop / _DECADE, "o", color=_ALARM, label=label)
    if history.peak > 30 * _DECADE:
        # Otherwise the threshold and the stopping point would be lost in a corner.
        ax.set_yscale("symlog", linthresh=1)
        ax.set_ylim(bottom=min(log_wealth.min() / _DECADE * 1.2, -0.5))
        ax.yaxis.set_major_formatter("{x:,g}")
    ax.set(
        xlabel=f"{wording.round_word(comparison)}s read",
        ylabel="evidence: log10 of the wealth",
        title="Evidence over time",
    )
    ax.legend(fontsize="small")


def _draw_columns(ax: "Axes", columns: list[Finding], sizes: Sizes) -> None:
    findings = columns[:_COLUMNS_SHOWN]
    lengths = [max(finding.log_evalue, 0) / _DECADE for finding in findings]
    colours = [_ALARM if finding.differs else _QUIET for finding in findings]
    bars = ax.barh(range(len(findings)), lengths, color=colours or None)
    effects = [
        sizes.in_words(sizes.names.index(found.name), brief=True) if found.differs and found.name in sizes.names else ""
        for found in findings
    ]
    texts = [f"{found.kind * found.differs}\n{effect}".strip() for found, effect in zip(findings, effects, strict=True)]
    texts, font = legible(texts)
    ax.bar_label(bars, texts, padding=3, fontsize="x-small", **font)
    names, font = legible([shorten(finding.name, 28) for finding in findings])
    ax.set_yticks(range(len(findings)), names, **font)
    ax.set_xlim(0, max([2, *lengths]) * 1.7)
    ax.set_ylim(max(len(findings), 4) - 0.4, -0.6)
    named = any(finding.differs for finding in findings)
    ax.set(
        xlabel="log10 of the column's e-value" + f" (top {len(findings)} of {len(columns):,})" * (findings != columns),
        title="Columns that differ (red)" if named else "No single column found to differ",
    )
