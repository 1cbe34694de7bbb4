"""What the cells of a column hold, and the same cells as numbers or as labels."""

import datetime
import decimal
import enum
import functools
import numbers
import re
from collections.abc import Collection
from typing import Any

import numpy as np

_BY_DTYPE = {"f": "numbers", "M": "dates", "m": "durations"}
_BY_CLASS: tuple[tuple[Any, str], ...] = (
    (datetime.timedelta | np.timedelta64 | datetime.time, "durations"),
    (numbers.Real | decimal.Decimal | np.bool_, "numbers"),
    (datetime.date | np.datetime64, "dates"),
    (numbers.Complex, "complex numbers"),
    (str | bytes | enum.Enum, "text"),
    (Collection, "collections"),
)
_WHOLE_DECIMAL = re.compile(r"(-?\d+)\.0+")
_EPOCH = datetime.datetime(1970, 1, 1)
_SLICE = 1 << 14

ZONED = "dates with a time zone"


def is_missing(value: Any) -> bool:
    """Whether a cell is None, NaN, NaT, `pd.NA` or empty text."""
    if isinstance(value, str | bytes):
        return not value
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return True
    return not isinstance(value, Collection) and bool(value != value)


def is_categorical(column: Any) -> bool:
    """Whether the user declared this column a pandas categorical."""
    return hasattr(column, "categories")


def contents(column: Any) -> dict[str, Any]:
    """Each sort of thing that a column holds, such as "numbers" or "text", with an example. Missing cells are none."""
    if is_categorical(column):
        return contents(np.asarray(column.categories, object))
    if isinstance(column, np.ndarray) and column.dtype.kind in "biu":
        return {"numbers": column[0]}
    if hasattr(column, "isna") and column.dtype.kind in "biufMm":
        return _examples([column[int(np.argmin(np.asarray(column.isna())))]])
    found: dict[str, Any] = {}
    for start in range(0, len(column), _SLICE):
        cells = column[start : start + _SLICE]
        if isinstance(cells, np.ndarray) and cells.dtype.kind in _BY_DTYPE:
            if (present := cells[cells == cells]).size:
                return {_BY_DTYPE[cells.dtype.kind]: present[0]}
        else:
            found = _examples(np.asarray(cells, object).tolist()) | found
    return found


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


def is_numeral(text: Any) -> bool:
    """Whether text spells a number."""
    try:
        float(text)
    except (TypeError, ValueError):
        return False
    return True


def respells_number(cell: Any) -> bool:
    """Whether a cell is text, such as "007" or "True", whose label is not that of the number it spells."""
    if not isinstance(cell, str):
        return False
    if is_numeral(cell):
        return label(cell) != label(int(cell) if cell.isdecimal() else float(cell))
    return cell.lower() in ("true", "false")


def as_numbers(cells: Any, kind: str = "number") -> tuple[np.ndarray, np.ndarray | float]:
    """Cells as the sum of two floats, which keeps 64-bit integers and nanoseconds exact. Times are in seconds."""
    if not isinstance(cells, np.ndarray):
        return _extension_as_numbers(cells, kind)
    if cells.dtype.kind in "Mm":
        return _as_seconds(cells)
    if cells.dtype.kind not in "biuf":
        high, low = np.array([_split(cell, kind) for cell in cells.tolist()], float).reshape(-1, 2).T
        return high, low
    if cells.dtype.kind in "iu" and cells.dtype.itemsize == 8:
        low = np.where((cells >= 2**53) | (cells <= -(2**53)), cells & 2047, 0).astype(cells.dtype)
        return (cells - low).astype(float), low.astype(float)
    return cells.astype(float), 0.0


def _extension_as_numbers(cells: Any, kind: str) -> tuple[np.ndarray, np.ndarray | float]:
    if hasattr(cells, "tz_convert"):
        return _as_seconds(np.asarray(cells.tz_convert(None)))
    if cells.dtype.kind not in "biuf" or not hasattr(cells.dtype, "numpy_dtype"):
        return as_numbers(np.asarray(cells.astype(object)), kind)
    dtype = cells.dtype.numpy_dtype
    high, low = as_numbers(cells.to_numpy(dtype, na_value=dtype.type(0).item()))
    return np.where(cells.isna(), np.nan, high), low


def _as_seconds(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    missing = np.isnat(times)
    whole = times.astype(f"{times.dtype.kind}8[s]")
    fraction = (times - whole).astype("m8[ns]").astype(np.int64) / 1e9
    return np.where(missing, np.nan, whole.astype(np.int64)), np.where(missing, 0.0, fraction)


def _split(cell: Any, kind: str) -> tuple[float, float]:
    if type(cell) is float:
        return cell, 0.0
    if is_missing(cell):
        return np.nan, 0.0
    if isinstance(cell, str | bytes):
        return _split(_parse(label(cell) or "", kind), kind)
    if kind != "number":
        return _split_time(cell)
    if isinstance(cell, numbers.Integral) and abs(whole := int(cell)) >= 2**53:
        return float(whole - whole % 2048), float(whole % 2048)
    return float(cell), 0.0


def _split_time(cell: Any) -> tuple[float, float]:
    if isinstance(cell, np.datetime64 | np.timedelta64):
        whole, fraction = _as_seconds(np.array([cell]))
        return whole[0], fraction[0]
    cell = cell.to_timestamp() if hasattr(cell, "to_timestamp") else cell
    nanoseconds = getattr(cell, "nanosecond", getattr(cell, "nanoseconds", 0))
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(_EPOCH, cell, None)
    if isinstance(cell, datetime.datetime):
        cell = cell.replace(tzinfo=None) - _EPOCH - (cell.utcoffset() or datetime.timedelta())
    elif isinstance(cell, datetime.date):
        cell = cell - _EPOCH.date()
    return cell.days * 86400.0 + cell.seconds, (cell.microseconds * 1000 + nanoseconds) / 1e9


def _parse(text: str, kind: str) -> Any:
    try:
        if kind == "number":
            return int(text) if text.lstrip("-").isdigit() else float(text)
        if kind == "date":
            return datetime.datetime.fromisoformat(text)
        import pandas as pd

        return pd.Timedelta(text)
    except ValueError:
        form = " in ISO form (2024-01-31)" if kind == "date" else ""
        raise ValueError(f"{text!r} is not a {kind}{form}; if it means missing, replace it with None") from None


def label(cell: Any) -> str | None:
    """A cell as a category's label, or None if it is missing. 1, 1.0, "1" and "1.0" are one label."""
    if is_missing(cell):
        return None
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if isinstance(cell, str):
        whole = cell.endswith("0") and _WHOLE_DECIMAL.fullmatch(cell)
        return whole[1] if whole else str.__str__(cell)
    sort = _sort_of(cell.__class__)
    if sort == "numbers":
        return str(int(cell)) if abs(cell) < np.inf and cell == int(cell) else repr(float(cell))
    return spell_seconds(sum(_split_time(cell)), sort[:-1]) if sort in ("dates", "durations") else str(cell)


def as_labels(cells: Any) -> list[str | None]:
    """The label of each cell."""
    if cells.dtype.kind == "f" and cells.dtype.itemsize < 8:  # by their shortest spelling, so that 0.1 stays 0.1
        cells = as_numbers(cells)[0].astype(f"f{cells.dtype.itemsize}").astype(str).astype(float)
    listed = list(cells) if cells.dtype.kind in "Mm" else np.asarray(cells.astype(object)).tolist()
    labels = {cell: label(cell) for cell in set(listed)}
    return [labels[cell] for cell in listed]


def spell_seconds(seconds: float, kind: str) -> str:
    """A date or a duration, as people write it."""
    if not abs(seconds) < 9e12:
        return f"{seconds:.3g} s"
    if kind == "date":
        return str(np.datetime_as_string(np.datetime64(round(seconds * 1e6), "us"), "auto")).replace("T", " ")
    if abs(seconds) < 60:
        return f"{seconds:.9g} s"
    return "-" * int(seconds < 0) + str(datetime.timedelta(seconds=abs(seconds)))
