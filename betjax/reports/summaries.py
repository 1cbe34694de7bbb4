"""Each sample's side of a column, as numbers and in a few words, in the user's own units."""

import math
from typing import Any

import numpy as np

from betjax.data.values import spell_seconds
from betjax.data.words import Words
from betjax.monitoring.comparison import Pipeline

_LABELS_SHOWN, _LABELS_LISTED = 3, 20
_LABEL_LENGTH = 21
_MANY_LABELS = 30
_DAY = 86400


class Summaries:
    """Describes the rows that were bet on. Columns are known by position."""

    def __init__(self, pipeline: Pipeline, used: tuple[int, int]) -> None:
        encoder = pipeline.encoder
        self._used, self._tallies, self._embeddings = used, encoder.tallies, encoder.embeddings
        self._index = {position: index for index, position in enumerate(encoder.numeric)}
        self.types = [
            "text" if isinstance(encoder.categories.get(position), Words) else kind
            for position, kind in enumerate(pipeline.schema.kinds)
        ]
        with np.errstate(all="ignore"):
            self._moments = encoder.moments.settled()

    def is_empty(self, position: int) -> bool:
        """Whether the column has had no value in either sample."""
        return tuple(self._missing(position)) == self._used

    def clarify(self, position: int, kind: str) -> str:
        """The kind of difference as a reader would name it, given the kind of bet that won most."""
        if position in self._tallies or position in self._embeddings or kind == "missingness":
            return kind
        moments, at = self._moments, self._index[position]
        if not moments.finite[:, at].all():
            return kind
        (x_mean, y_mean), (x_sd, y_sd) = moments.mean[:, at].tolist(), moments.sd[:, at].tolist()
        # A column of two values, or a shift that dwarfs the spread, lets bets of every kind win.
        if not moments.infinite[:, at].any() and (self._two_values(at) or abs(x_mean - y_mean) > max(x_sd, y_sd)):
            return "level"
        return "tails" if kind == "skew" else kind

    def describe(self, position: int, kind: str) -> tuple[str, str]:
        """The summary of x and of y, with the detail that shows this `kind` of difference."""
        if position in self._embeddings:
            rows = (self._embeddings[position].typical_rows(side)[:_LABELS_SHOWN] for side in (0, 1))
            sides = [[f"typical rows {', '.join(map(str, own))}"] if own else [] for own in rows]
        else:
            sides = self._labels(position) if position in self._tallies else self._numbers(position, kind)
        missing = self._missing(position)
        if any(missing):
            sides = [[*parts, f"{self._share(missing[side], side)} missing"] for side, parts in enumerate(sides)]
        return ", ".join(sides[0]), ", ".join(sides[1])

    def figures(self, position: int, side: int) -> dict[str, Any]:
        """One sample's summary for a program. Times are in seconds, and dates count from 1970 in UTC."""
        found: dict[str, Any] = {"rows": self._used[side], "missing": int(self._missing(position)[side])}
        if position in self._embeddings:
            return found | {"typical_rows": self._embeddings[position].typical_rows(side)[:_LABELS_LISTED]}
        if position in self._tallies:
            labels = self._telling(position)[:_LABELS_LISTED]
            return found | {"counts": {label: self._tallies[position][label][side] for label in labels}}
        moments, at = self._moments, (side, self._index[position])
        statistics = {"mean": moments.mean, "sd": moments.sd, "min": moments.lowest, "max": moments.highest}
        found |= {name: float(own[at]) if moments.finite[at] else None for name, own in statistics.items()}
        return found | {"infinite": int(moments.infinite[at])}

    def _two_values(self, at: int) -> tuple[float, float] | None:
        """A column's lowest and highest value, if it has no others. Only then is its variance this large."""
        moments = self._moments
        low, high = float(moments.lowest[:, at].min()), float(moments.highest[:, at].max())
        sides = zip(moments.mean[:, at].tolist(), moments.sd[:, at].tolist(), strict=True)
        extreme = all(math.isclose(sd * sd, (mean - low) * (high - mean), rel_tol=1e-6) for mean, sd in sides)
        return (low, high) if extreme else None

    def _missing(self, position: int) -> list[int]:
        if position in self._embeddings:
            return self._embeddings[position].moments.missing.min(axis=1).tolist()
        if position in self._tallies:
            return list(self._tallies[position].get(None, (0, 0)))
        return self._moments.missing[:, self._index[position]].tolist()

    def _telling(self, position: int) -> list[str]:
        """Labels by how far apart their shares are. Words go by z-score, since the commonest differ most by chance."""
        tally, is_text = self._tallies[position], self.types[position] == "text"

        def gap(label: str) -> float:
            (in_x, in_y), (x_rows, y_rows) = tally[label], self._used
            variance = (in_x + in_y) * (x_rows + y_rows + 1 - in_x - in_y) if is_text else 1
            return abs(in_x * y_rows - in_y * x_rows) / math.sqrt(variance)

        labels = sorted(filter(None, tally), key=lambda label: (-gap(label), label))
        return [label for label in labels if not is_text or gap(label) >= gap(labels[0]) / 3]

    def _labels(self, position: int) -> list[list[str]]:
        tally, labels = self._tallies[position], self._telling(position)
        if len(labels) > _MANY_LABELS and max(max(tally[label]) for label in labels) <= 2:
            return [["many labels, none common"]] * 2
        shown = labels[: _LABELS_SHOWN * (1 + (self.types[position] == "text"))]
        return [
            [f"{shorten(label, _LABEL_LENGTH)} {self._share(tally[label][side], side)}" for label in shown]
            for side in (0, 1)
        ]

    def _numbers(self, position: int, kind: str) -> list[list[str]]:
        moments, at, unit = self._moments, self._index[position], self.types[position]
        means, sds = moments.mean[:, at].tolist(), moments.sd[:, at].tolist()
        finest = min(filter(None, sds), default=0) or abs(means[0] - means[1])
        sides: list[list[str]] = [[], []]
        for side, parts in enumerate(sides):
            detail = max(finest, sds[side] / 100)
            if moments.finite[side, at] and unit == "number" and self._two_values(at) == (0, 1):
                parts.append(f"{self._share(means[side] * moments.finite[side, at], side)} are 1")
            elif moments.finite[side, at]:
                parts.append(f"mean {spell(means[side], unit, detail)}")
                parts.append(f"sd {spell(sds[side], 'number' if unit == 'number' else 'duration', sds[side])}")
                if kind == "tails":
                    low, high = (spell(float(end[side, at]), unit, detail) for end in (moments.lowest, moments.highest))
                    parts.append(f"from {low} to {high}")
            if moments.infinite[:, at].any():
                parts.append(f"{self._share(moments.infinite[side, at], side)} infinite")
        return sides

    def _share(self, count: float, side: int) -> str:
        percent = 100 * count / self._used[side]
        return f"{percent:.2g}%" if percent < 1 else f"{percent:.1f}%".replace(".0%", "%")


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
