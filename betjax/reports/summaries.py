"""Each sample's side of a column, as numbers and in a few words, in the user's own units."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from betjax.data.values import spell_seconds
from betjax.metrics.evidence import ROWS
from betjax.metrics.measures import Measures
from betjax.metrics.tally import Tally
from betjax.monitoring.comparison import Comparison, Pipeline

_LABELS_SHOWN, _LABELS_LISTED = 3, 20
_LABEL_LENGTH = 21
_DAY = 86400

Summary = dict[str, dict[str, Any]]
"""A column's figures for "x" and for "y". Times are in seconds, and dates count from 1970 in UTC."""


def types_of(pipeline: Pipeline) -> dict[Hashable, str]:
    """How each column was read."""
    schema, texts = pipeline.schema, pipeline.encoder.texts
    return {name: "text" if at in texts else schema.kinds[at] for at, name in enumerate(schema.names)}


def figures(comparison: Comparison) -> dict[Hashable, Summary]:
    """Each column's summary. Its means and shares are those that the effects are made from."""
    assert comparison.pipeline
    schema, encoder = comparison.pipeline.schema, comparison.pipeline.encoder
    measures, found = (comparison.measures or Measures.empty(schema.kinds)).settled(), dict[Hashable, Summary]()
    rows, numeric = measures.described.astype(int).tolist(), {at: index for index, at in enumerate(measures.numeric)}
    for at, name in enumerate(schema.names):
        if embedding := encoder.embeddings.get(at):
            missing = embedding.moments.missing.min(axis=1).astype(int).tolist()
            sides = [
                {"missing": missing[side], "typical_rows": embedding.typical_rows(side)[:_LABELS_LISTED]}
                for side in (0, -1)
            ]
        elif schema.kinds[at] == "category":
            sides = _labels(measures, at, at in encoder.texts)
        else:
            sides = [_numbers(measures, numeric[at], side) for side in (0, 1)]
        found[name] = {side: {"rows": count, **own} for side, count, own in zip("xy", rows, sides, strict=True)}
    if comparison.design.units and ROWS not in found:
        blank = dict.fromkeys(("sd", "min", "max")) | {"missing": 0, "infinite": 0}
        units = zip("xy", rows, comparison.design.units, strict=True)
        found[ROWS] = {side: blank | {"rows": count, "mean": total / max(count, 1)} for side, total, count in units}
    return found


def clarify(summary: Summary, column_type: str, kind: str) -> str:
    """The kind of difference as a reader would name it, given the kind of bet that won most."""
    x, y = summary.values()
    if (
        column_type in ("category", "text", "embedding")
        or kind in ("missingness", "link")
        or None in (x["sd"], y["sd"])
    ):
        return kind
    # A column of two values, or a shift that dwarfs the spread, lets bets of every kind win.
    if not (x["infinite"] or y["infinite"]) and (
        _two_values(summary) or abs(x["mean"] - y["mean"]) > max(x["sd"], y["sd"])
    ):
        return "level"
    return "tails" if kind == "skew" else kind


def describe(summary: Summary, column_type: str, kind: str) -> list[str]:
    """The summary of x and of y in words, with the detail that shows this `kind` of difference."""
    sides, found = list(summary.values()), []
    for side in sides:
        if column_type == "embedding":
            parts = [f"typical rows {', '.join(map(str, side['typical_rows'][:_LABELS_SHOWN]))}"] * bool(
                side["typical_rows"]
            )
        elif "counts" not in side:
            parts = _described(side, summary, column_type, kind)
        elif len(side["counts"]) == _LABELS_LISTED and max(max(own["counts"].values()) for own in sides) <= 2:
            parts = ["many labels, none common"]
        else:
            shown = list(side["counts"].items())[: _LABELS_SHOWN * (1 + (column_type == "text"))]
            shares = side.get("shares") or {label: count / side["rows"] for label, count in shown}
            parts = [f"{shorten(label, _LABEL_LENGTH)} {_percent(shares[label])}" for label, _ in shown]
        if any(own["missing"] for own in sides):
            parts.append(f"{_percent(side['missing'] / side['rows'])} missing")
        found.append(", ".join(parts))
    return found


def _numbers(measures: Measures, index: int, side: int) -> dict[str, Any]:
    moments, at, (weight, total) = measures.moments, (side, index), measures.means.totals[index].reshape(2, 2)[side]
    found = {"mean": moments.mean[at], "sd": moments.sd[at], "min": moments.lowest[at], "max": moments.highest[at]}
    if weight and np.isfinite(total) and (measures.rows == measures.described).all():
        found["mean"] = total / weight + measures.means.origin[index]
    statistics = {name: float(value) if moments.finite[at] else None for name, value in found.items()}
    return {"missing": int(moments.missing[at]), **statistics, "infinite": int(moments.infinite[at])}


def _labels(measures: Measures, at: int, is_text: bool) -> list[dict[str, Any]]:
    tally, sums = measures.tallies.get(at, {}), measures.labels.get(at)
    labels = _telling(tally, measures.described, is_text)[:_LABELS_LISTED]
    sides: list[dict[str, Any]] = [
        {"missing": tally.get(None, (0, 0))[side], "counts": {label: tally[label][side] for label in labels}}
        for side in (0, 1)
    ]
    if sums and not is_text and set(labels) <= set(sums.labels) and (measures.rows == measures.described).all():
        for side, rows, totals in zip(sides, measures.rows, sums.totals.T.tolist(), strict=True):
            shares = {label: totals[sums.labels.index(label)] / sums.weight for label in labels}
            if not np.allclose(
                [*shares.values()], np.divide([*side["counts"].values()], rows)
            ):  # Strata reweight them.
                side["shares"] = shares
    return sides


def _telling(tally: Tally, rows: np.ndarray, is_text: bool) -> list[str]:
    """Labels by how far apart their shares are. Words go by z-score, since the commonest differ most by chance."""

    def gap(label: str) -> float:
        (in_x, in_y), (x_rows, y_rows) = tally[label], rows.tolist()
        variance = (in_x + in_y) * (x_rows + y_rows + 1 - in_x - in_y) if is_text else 1
        return abs(in_x * y_rows - in_y * x_rows) / math.sqrt(variance)

    labels = sorted(filter(None, tally), key=lambda label: (-gap(label), label))
    return [label for label in labels if not is_text or gap(label) >= gap(labels[0]) / 3]


def _two_values(summary: Summary) -> tuple[float, float] | None:
    """A column's lowest and highest value, if it has no others. Only then is its variance this large."""
    sides = [side for side in summary.values() if side["sd"] is not None]
    low, high = min(side["min"] for side in sides), max(side["max"] for side in sides)
    largest = ((side["sd"] * side["sd"], (side["mean"] - low) * (high - side["mean"])) for side in sides)
    return (low, high) if all(math.isclose(*variances, rel_tol=1e-6) for variances in largest) else None


def _described(side: dict[str, Any], summary: Summary, unit: str, kind: str) -> list[str]:
    x, y, parts = *summary.values(), []
    if side["mean"] is not None and side["sd"] is None:
        parts = [f"{side['mean']:.3g} for each unit"]
    elif side["mean"] is not None and unit == "number" and _two_values(summary) == (0, 1):
        parts = [f"{_percent(side['mean'] * (1 - (side['missing'] + side['infinite']) / side['rows']))} are 1"]
    elif side["mean"] is not None:
        finest = min(filter(None, (x["sd"], y["sd"])), default=0) or abs((x["mean"] or 0) - (y["mean"] or 0))
        detail = max(finest, side["sd"] / 100)
        parts = [f"mean {spell(side['mean'], unit, detail)}"]
        parts.append(f"sd {spell(side['sd'], 'number' if unit == 'number' else 'duration', side['sd'])}")
        parts += [f"from {spell(side['min'], unit, detail)} to {spell(side['max'], unit, detail)}"] * (kind == "tails")
    return (
        [*parts, f"{_percent(side['infinite'] / side['rows'])} infinite"] if x["infinite"] or y["infinite"] else parts
    )


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.01 else f"{100 * share:.1f}%".replace(".0%", "%")


def shorten(name: object, length: int) -> str:
    """A user's name or label on one short line, with nothing that a terminal would act on."""
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(name)[: length + 1])
    return text if len(text) <= length else text[: length - 3] + "..."


def spell(value: float, kind: str, detail: float) -> str:
    """A value with enough digits to show a hundredth of `detail`."""
    if not math.isfinite(value + detail):
        return f"{value:.3g}"
    decimals = 2 - math.floor(math.log10(detail)) if detail else 6
    if kind == "duration" and abs(value) >= _DAY:
        return f"{spell(value / _DAY, 'number', detail / _DAY)} days"
    if kind != "number":
        return spell_seconds(
            value // _DAY * _DAY if kind == "date" and detail > 30 * _DAY else round(value, max(decimals, 0)), kind
        )
    digits = min(max(math.floor(math.log10(abs(value))) + 1 + decimals, 2), 17) if value else 1
    return f"{value:,.0f}" if 10 <= abs(value) < 1e12 and decimals <= 0 else f"{value:,.{digits}g}"
