"""Findings and effects as data frames, and in types that strict JSON can hold."""

import math
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from betjax.design.design import Design
from betjax.metrics.estimates import Effect
from betjax.reports.report import Finding, Report

if TYPE_CHECKING:
    import pandas as pd

_FIELDS = ["differs", "kind", "pvalue", "evalue", "log_evalue", "type", "x", "y"]


def findings_frame(report: Report) -> "pd.DataFrame":
    """A row for each column."""
    import pandas as pd

    names = pd.Index([finding.name for finding in report.findings], name="column", tupleize_cols=False)
    frame = pd.DataFrame(
        [[getattr(finding, field) for field in _FIELDS] for finding in report.findings], names, _FIELDS
    )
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
    fields = {field: getattr(finding, field) for field in (*_FIELDS, "summary")}
    return {"name": json_name(finding.name), **fields, "effect": figures}


def json_design(design: Design) -> dict[str, Any]:
    """With lists for its tuples and mappings."""
    named = {
        "unit": json_name(design.unit),
        "time": json_name(design.time),
        "identifiers": list(map(json_name, design.identifiers)),
    }
    return (
        design._asdict()
        | named
        | {
            "units": design.units and list(design.units),
            "dependent": [{"name": json_name(name), "effective_size": size} for name, size in design.dependent.items()],
            "rounded": [{"name": json_name(name), **rounding._asdict()} for name, rounding in design.rounded.items()],
        }
    )


def json_name(name: Hashable) -> str | int | None:
    """A column's or a group's name."""
    return name if isinstance(name, str | int | None) else str(name)


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
