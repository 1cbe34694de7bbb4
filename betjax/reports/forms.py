"""Findings and effects as data frames, and in types that strict JSON can hold."""

import math
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from betjax.metrics.estimates import Effect
from betjax.reports.report import Finding, Report

if TYPE_CHECKING:
    import pandas as pd


def findings_frame(report: Report) -> "pd.DataFrame":
    """A row for each column."""
    import pandas as pd

    names = pd.Index([finding.name for finding in report.findings], name="column", tupleize_cols=False)
    frame = pd.DataFrame([finding[1:-1] for finding in report.findings], names, list(Finding._fields[1:-1]))
    frame.attrs["link"] = report.link and report.link._asdict()
    return frame


def effects_frame(rows: Mapping[Any, dict[str, Any]], index: str = "column") -> "pd.DataFrame":
    """A row for each column, or for each label."""
    import pandas as pd

    names = pd.Index(list(rows), name=index, tupleize_cols=False)
    return pd.DataFrame(list(rows.values()), names, None if rows else list(Effect._fields))


def json_finding(finding: Finding, effect: dict[str, Any]) -> dict[str, Any]:
    """A figure that is withheld or has no value is null."""
    figures = {name: _finite(value) if isinstance(value, float) else value for name, value in effect.items()}
    return finding._asdict() | {"name": json_name(finding.name), "effect": figures}


def json_name(name: Hashable) -> str | int | None:
    """A column's or a group's name."""
    return name if isinstance(name, str | int | None) else str(name)


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
