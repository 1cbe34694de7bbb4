"""What the cells of a column hold, and the same cells as numbers or as labels."""

import contextlib
import datetime
import decimal
import enum
import functools
import numbers
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

ZONED, VECTORS = "dates with a time zone", "lists of"

_PLAIN = dict.fromkeys("biuf", "numbers") | {"M": "dates", "m": "durations"}
_BY_CLASS: tuple[tuple[Any, str], ...] = (
    (datetime.timedelta | np.timedelta64 | datetime.time, "durations"),
    (numbers.Real | decimal.Decimal | np.bool_, "numbers"),
    (datetime.date | np.datetime64, "dates"),
    (numbers.Complex, "complex numbers"),
    (str | bytes | enum.Enum, "text"),
    (Collection, "collections"),
)
_WHOLE_DECIMAL = re.compile(r"(-?\d+)\.0+")


@dataclass(eq=False)
class Distinct:
    """A column's distinct cells. Each reading of them is worked out once, and ends in an entry for code -1."""

    cells: np.ndarray
    zoned: bool
    declared: bool
    """Whether the column's dtype says that it holds labels."""
    _numbers: dict[str, np.ndarray] = field(default_factory=dict)

    @functools.cached_property
    def contents(self) -> dict[str, Any]:
        """See `contents`."""
        found = contents(self.cells) if self.cells.dtype.kind in _PLAIN else _examples(self.cells.tolist())
        if found.keys() == {"collections"} and self.vectors.size:
            return {f"{VECTORS} {self.vectors.shape[1]} numbers": found["collections"]}
        return {ZONED if self.zoned else sort: example for sort, example in found.items()}

    @functools.cached_property
    def vectors(self) -> np.ndarray:
        """A row for each cell, if they are all lists of numbers of one length. Otherwise empty."""
        present = [not is_missing(cell) for cell in self.cells]
        with contextlib.suppress(ValueError, TypeError):
            stacked = np.array(self.cells[present].tolist())
            if stacked.ndim == 2 and stacked.dtype.kind in "biufO":
                vectors = np.full((len(present) + 1, stacked.shape[1]), np.nan)
                vectors[:-1][present] = stacked
                return vectors
        return np.zeros((0, 0))

    @functools.cached_property
    def labels(self) -> np.ndarray:
        """Each cell's label, or None."""
        cells, kind = self.cells, self.cells.dtype.kind
        if kind in "Mm":
            spelled = (spell_seconds(time, _PLAIN[kind][:-1]) for time in np.add(*as_numbers(cells)).tolist())
            return np.array([*np.where(np.isnat(cells), None, np.fromiter(spelled, object)), None])  # type: ignore[call-overload]
        if kind == "f" and cells.itemsize < 8:  # by their shortest spelling, so that 0.1 stays 0.1
            cells = cells.astype(str).astype(float)
        return np.array([*map(label, cells.tolist()), None], object)

    def numbers(self, kind: str) -> np.ndarray:
        """`(2, cells + 1)`: the two parts that `as_numbers` gives."""
        if kind not in self._numbers:
            parts = np.array([[np.nan], [0]]).repeat(len(self.cells) + 1, axis=1)
            plain = self.cells.dtype.kind in _PLAIN
            at = np.arange(len(self.cells)) if plain else np.flatnonzero([not is_missing(cell) for cell in self.cells])
            if len(at):
                parts[0, at], parts[1, at] = as_numbers(self.cells) if plain else self._converted(at, kind)
            self._numbers[kind] = parts
        return self._numbers[kind]

    def _converted(self, at: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray | float]:
        if kind == "embedding":  # One fixed mix of the coordinates, by which rows can be told apart.
            return self.vectors[at] @ np.cos(np.arange(self.vectors.shape[1]) ** 2), 0.0
        if "text" not in self.contents:
            return _from_objects(self.cells[at], kind)
        from betjax.data.parsing import parse_labels

        return as_numbers(parse_labels(self.labels[at], kind), kind)


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as each row's place among its distinct cells, so that any choice of rows is cheap to read."""

    codes: np.ndarray
    distinct: Distinct

    @property
    def dtype(self) -> np.dtype:
        """That of the distinct cells."""
        return self.distinct.cells.dtype

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.codes[rows], self.distinct)


def typed(cells: Any) -> np.ndarray | Coded:
    """A NumPy array of numbers or times as it is, and any other NumPy or pandas array coded."""
    return cells if isinstance(cells, np.ndarray) and cells.dtype.kind in _PLAIN else coded(cells)


def coded(cells: Any) -> Coded:
    """Any column, coded."""
    if isinstance(cells, Coded):
        return cells
    try:
        codes, distinct = _factorised(cells) if isinstance(cells, np.ndarray) else cells.factorize()
    except (TypeError, NotImplementedError):  # Lists have no hash.
        codes, distinct = np.arange(len(cells)), np.fromiter(cells, object)
    zoned = getattr(distinct, "tz", None) is not None
    declared = cells.dtype.name in ("category", "str", "string")
    return Coded(codes, Distinct(np.asarray(distinct.tz_convert(None) if zoned else distinct), zoned, declared))


def _factorised(cells: np.ndarray) -> tuple[np.ndarray, Any]:
    if cells.dtype.kind in _PLAIN:
        return np.unique(cells, return_inverse=True)[::-1]
    listed = cells.tolist()
    places = {cell: place for place, cell in enumerate(dict.fromkeys(listed))}
    return np.fromiter(map(places.__getitem__, listed), np.int32), np.fromiter(places, object)


def is_missing(value: Any) -> bool:
    """Whether a cell is None, NaN, NaT, `pd.NA` or empty text."""
    if isinstance(value, str | bytes):
        return not value
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return True
    return not isinstance(value, Collection) and bool(value != value)


def contents(column: Any) -> dict[str, Any]:
    """Each sort of thing that a column holds, such as "numbers" or "text", with an example. Missing cells are none."""
    if isinstance(column := typed(column), Coded):
        return column.distinct.contents
    present = column[:1] if (column[:1] == column[:1]).all() else column[column == column]
    return {_PLAIN[column.dtype.kind]: present[0]} if len(present) else {}


def _examples(cells: list[Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for cls in dict.fromkeys(map(type, cells)):
        for cell in (cell for cell in cells if type(cell) is cls and not is_missing(cell)):
            sort = _sort_of(cls)
            found.setdefault(ZONED if sort == "dates" and getattr(cell, "tzinfo", None) else sort, cell)
            if sort != "dates":
                break
    return found


@functools.cache
def _sort_of(cls: type) -> str:
    if cls.__name__ == "Period":
        return "dates"
    # Any other object is labelled by how it prints, unless that is just its address.
    prints = any(getattr(cls, method) is not getattr(object, method) for method in ("__repr__", "__str__"))
    return next((sort for base, sort in _BY_CLASS if issubclass(cls, base)), "text" if prints else "objects")


def as_numbers(cells: Any, kind: str = "number") -> tuple[np.ndarray, np.ndarray | float]:
    """Cells as the sum of two floats, which keeps 64-bit integers and nanoseconds exact. Times are in seconds."""
    if isinstance(cells := typed(cells), Coded):
        high, low = cells.distinct.numbers(kind)
        return high[cells.codes], low[cells.codes]
    if cells.dtype.kind in "Mm":
        missing, whole = np.isnat(cells), cells.astype(f"{cells.dtype.kind}8[s]")
        fraction = (cells - whole).astype("m8[ns]").astype(np.int64) / 1e9
        return np.where(missing, np.nan, whole.astype(np.int64)), np.where(missing, 0.0, fraction)
    if cells.dtype.kind in "iu" and cells.dtype.itemsize == 8:
        low = np.where((cells >= 2**53) | (cells <= -(2**53)), cells & 2047, 0).astype(cells.dtype)
        return (cells - low).astype(float), low.astype(float)
    return cells.astype(float), 0.0


def _from_objects(cells: Collection[Any], kind: str) -> tuple[np.ndarray, np.ndarray | float]:
    if kind == "number":
        whole = [int(cell) if isinstance(cell, numbers.Integral) else cell for cell in cells]
        low = [cell % 2048 if type(cell) is int and abs(cell) >= 2**53 else 0 for cell in whole]
        return np.array([cell - rest for cell, rest in zip(whole, low, strict=True)], float), np.array(low, float)
    import pandas as pd

    if kind == "duration":
        times = [str(cell.replace(tzinfo=None)) if isinstance(cell, datetime.time) else cell for cell in cells]
        return as_numbers(pd.to_timedelta(times).to_numpy())
    dates = [cell.to_timestamp() if isinstance(cell, pd.Period) else cell for cell in cells]
    return as_numbers(pd.to_datetime(dates, utc=True).tz_convert(None).to_numpy())


def as_labels(cells: Any) -> list[str | None]:
    """The label of each cell."""
    column = coded(cells)
    return column.distinct.labels[column.codes].tolist()


def count_labels(cells: Any) -> Counter[str | None]:
    """How often each label occurs."""
    column, counts = coded(cells), Counter[str | None]()
    tally = np.bincount(column.codes % len(column.distinct.labels))
    for name, count in zip(column.distinct.labels[np.flatnonzero(tally)], tally[tally > 0].tolist(), strict=True):
        counts[name] = counts.get(name, 0) + count
    return counts


def as_vectors(cells: Any, size: int) -> np.ndarray:
    """A row for each cell of a column of embeddings; NaN where it is missing."""
    column = coded(cells)
    return column.distinct.vectors[column.codes] if column.distinct.contents else np.full((len(column), size), np.nan)


def vector_size(sort: str) -> int:
    """The length of the lists that `contents` speaks of; 0 for anything else."""
    return int(sort.split()[2]) if sort.startswith(VECTORS) else 0


def label(cell: Any) -> str | None:
    """A cell as a category's label, or None if it is missing. 1, 1.0, "1" and "1.0" are one label."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if isinstance(cell, str):
        whole = cell.endswith("0") and _WHOLE_DECIMAL.fullmatch(cell)
        return whole[1] if whole else str.__str__(cell) or None
    if is_missing(cell):
        return None
    sort = _sort_of(cell.__class__)
    if sort == "numbers":  # To 15 digits, so that 0.1 + 0.2 is 0.3.
        return str(int(cell)) if abs(cell) < np.inf and cell == int(cell) else f"{float(cell):.15g}"
    if sort in ("dates", "durations"):
        return spell_seconds(np.add(*_from_objects([cell], sort[:-1])).item(), sort[:-1])
    return str(cell)


def is_numeral(text: Any) -> bool:
    """Whether text spells a number."""
    try:
        float(text)
    except (TypeError, ValueError):
        return False
    return True


def spell_seconds(seconds: float, kind: str) -> str:
    """A date or a duration, as people write it."""
    if not abs(seconds) < 9e12:
        return f"{seconds:.3g} s"
    if kind == "date":
        return str(np.datetime_as_string(np.datetime64(round(seconds * 1e6), "us"), "auto")).replace("T", " ")
    if abs(seconds) < 60:
        return f"{seconds:.9g} s"
    return "-" * int(seconds < 0) + str(datetime.timedelta(seconds=abs(seconds)))
