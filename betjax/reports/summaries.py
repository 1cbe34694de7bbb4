"""Each sample's side of a column, in a few words and in the user's own units."""

import math

import numpy as np

from betjax.comparison.comparison import Pipeline
from betjax.encoding.categories import Tally
from betjax.tables.values import spell_seconds

_LABELS_SHOWN = 3
_LABEL_LENGTH = 21
_MANY_LABELS = 30
_DAY = 86400


class Summaries:
    """Describes the rows that were bet on. Columns are known by position."""

    def __init__(self, pipeline: Pipeline, used: tuple[int, int]) -> None:
        self._kinds, self._tallies, self._used = pipeline.schema.kinds, pipeline.encoder.tallies, used
        self._index = {position: index for index, position in enumerate(pipeline.encoder.numeric)}
        with np.errstate(all="ignore"):
            self._moments = pipeline.encoder.moments.settled()

    def is_empty(self, position: int) -> bool:
        """Whether the column has had no value in either sample."""
        return tuple(self._missing(position)) == self._used

    def clarify(self, position: int, kind: str) -> str:
        """The kind of difference as a reader would name it, given the kind of bet that won most."""
        if position in self._tallies or kind == "missingness":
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
        tally = self._tallies.get(position)
        sides = self._numbers(position, kind) if tally is None else self._labels(tally)
        missing = self._missing(position)
        if any(missing):
            sides = [[*parts, f"{self._share(missing[side], side)} missing"] for side, parts in enumerate(sides)]
        return ", ".join(sides[0]), ", ".join(sides[1])

    def _two_values(self, at: int) -> tuple[float, float] | None:
        """A column's lowest and highest value, if it has no others. Only then is its variance this large."""
        moments = self._moments
        low, high = float(moments.lowest[:, at].min()), float(moments.highest[:, at].max())
        sides = zip(moments.mean[:, at].tolist(), moments.sd[:, at].tolist(), strict=True)
        extreme = all(math.isclose(sd * sd, (mean - low) * (high - mean), rel_tol=1e-6) for mean, sd in sides)
        return (low, high) if extreme else None

    def _missing(self, position: int) -> list[int]:
        if position in self._tallies:
            return list(self._tallies[position].get(None, (0, 0)))
        return self._moments.missing[:, self._index[position]].tolist()

    def _labels(self, tally: Tally) -> list[list[str]]:
        x_rows, y_rows = self._used
        labels = sorted(
            filter(None, tally), key=lambda label: (-abs(tally[label][0] * y_rows - tally[label][1] * x_rows), label)
        )
        if len(labels) > _MANY_LABELS and max(max(tally[label]) for label in labels) <= 2:
            return [["many labels, none common"]] * 2
        return [
            [
                f"{shorten(label, _LABEL_LENGTH)} {self._share(tally[label][side], side)}"
                for label in labels[:_LABELS_SHOWN]
            ]
            for side in (0, 1)
        ]

    def _numbers(self, position: int, kind: str) -> list[list[str]]:
        moments, at, unit = self._moments, self._index[position], self._kinds[position]
        means, sds = moments.mean[:, at].tolist(), moments.sd[:, at].tolist()
        finest = min(filter(None, sds), default=0) or abs(means[0] - means[1])
        sides: list[list[str]] = [[], []]
        for side, parts in enumerate(sides):
            detail = max(finest, sds[side] / 100)
            if moments.finite[side, at] and unit == "number" and self._two_values(at) == (0, 1):
                parts.append(f"{self._share(means[side] * moments.finite[side, at], side)} are 1")
            elif moments.finite[side, at]:
                parts.append(f"mean {_spell(means[side], unit, detail)}")
                parts.append(f"sd {_spell(sds[side], 'number' if unit == 'number' else 'duration', sds[side])}")
                if kind == "tails":
                    low, high = (
                        _spell(float(end[side, at]), unit, detail) for end in (moments.lowest, moments.highest)
                    )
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


def _spell(value: float, kind: str, detail: float) -> str:
    """A value with enough digits to show a hundredth of `detail`."""
    if not math.isfinite(value + detail):
        return f"{value:.3g}"
    decimals = 2 - math.floor(math.log10(detail)) if detail else 6
    if kind == "duration" and abs(value) >= _DAY:
        return f"{_spell(value / _DAY, 'number', detail / _DAY)} days"
    if kind != "number":
        return spell_seconds(
            value // _DAY * _DAY if kind == "date" and detail > 30 * _DAY else round(value, max(decimals, 0)), kind
        )
    digits = min(max(math.floor(math.log10(abs(value))) + 1 + decimals, 2), 17) if value else 1
    return f"{value:,.0f}" if 10 <= abs(value) < 1e12 and decimals <= 0 else f"{value:,.{digits}g}"
