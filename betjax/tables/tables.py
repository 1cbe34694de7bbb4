"""Whatever a user hands over, seen as columns of equal length. Large inputs are viewed, not copied."""

import math
import os
import sys
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

Shape = tuple[int, ...] | tuple[tuple[str, tuple[int, ...]], ...]
"""One observation's shape; for a dict of arrays, each key with its shape."""

_SMALL = 1 << 20  # cells that may be copied whole


class Table(NamedTuple):
    """One sample or batch."""

    side: str
    rows: int
    names: Sequence[Hashable]
    columns: Any
    """A sequence of 1-D NumPy or pandas arrays. A matrix, one row per column, if they share a dtype."""
    named: bool = True
    """Whether columns are matched by name rather than by position."""
    shape: Shape | None = None
    """Set when an observation is more than a vector."""

    def after(self, rows: int) -> "Table":
        """The table without its first rows."""
        if not rows:
            return self
        return self._replace(rows=self.rows - rows, columns=[column[rows:] for column in self.columns])

    def select(self, positions: Sequence[int], names: Sequence[Hashable]) -> "Table":
        """Some of the columns, under the names given."""
        if isinstance(self.columns, np.ndarray) and self.columns.size <= _SMALL:
            return self._replace(names=names, columns=self.columns[list(positions)])
        return self._replace(names=names, columns=[self.columns[position] for position in positions])


def as_sample(data: Any, side: str) -> Table:
    """A table that is a whole sample, and so cannot be empty."""
    if data is None or isinstance(data, str | bytes | os.PathLike):
        raise TypeError(f"{side} must be the data itself, not {data!r}. Read a file first, or use `betjax compare`")
    table = as_table(data, side)
    if not table.rows or not table.names:
        raise ValueError(f"{side} is empty: it has {table.rows} rows and {len(table.names)} columns")
    return table


def as_table(data: Any, side: str) -> Table:
    """View `data` as a table, or say why it is none. A lone value, or a dict of them, is one row."""
    if isinstance(data, np.ndarray):
        return _from_array(data, side)
    if isinstance(data, Mapping):
        return _from_mapping(data, side)
    if isinstance(data, list | tuple | range | deque):
        return _from_rows(data, side)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        return _from_frame(data, side)
    if pandas and isinstance(data, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        name = getattr(data, "name", None)
        return Table(side, len(data), [0 if name is None else plain_name(name)], [_column(data, side)], named=False)
    if hasattr(data, "to_pandas"):
        return as_table(data.to_pandas(), side)
    if hasattr(data, "toarray"):
        raise TypeError(f"{side} is a sparse matrix: pass {side}.toarray()")
    if hasattr(data, "__array__") or not _is_collection(data):
        return _from_array(np.asarray(data), side)
    raise TypeError(f"{side} is a {type(data).__name__}: pass an array, a list, a dict of columns or a pandas object")


def plain_name(name: Any) -> Hashable:
    """A column name in a type that a checkpoint can hold."""
    if isinstance(name, np.generic):
        name = name.item()
    if isinstance(name, tuple):
        return tuple(map(plain_name, name))
    return name if type(name) in (str, int, bool) or (type(name) is float and name == name) else str(name)


def _is_collection(value: Any) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def _from_array(array: np.ndarray, side: str) -> Table:
    array = array if array.ndim else array.reshape(1)
    if array.dtype.names:
        return _from_mapping({name: array[name] for name in array.dtype.names}, side)
    array = _unmasked(array)
    width = math.prod(array.shape[1:])
    shape = array.shape[1:] if array.ndim > 2 else None
    return Table(side, len(array), range(width), array.reshape(len(array), width).T, named=False, shape=shape)


def _unmasked(array: np.ndarray) -> np.ndarray:
    if type(array) is np.ndarray or not np.ma.is_masked(array):
        return np.asarray(array)
    blank: Any = {"f": np.nan, "M": np.datetime64("NaT"), "m": np.timedelta64("NaT")}.get(array.dtype.kind)
    return np.where(np.ma.getmaskarray(array), blank, np.asarray(array))


def _from_rows(rows: Sequence[Any] | deque[Any], side: str) -> Table:
    if rows and all(hasattr(row, "_asdict") for row in rows):
        rows = [row._asdict() for row in rows]
    if rows and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _from_mapping({name: [row.get(name) for row in rows] for name in names}, side)
    return _from_array(_stacked(rows, side), side)


def _stacked(rows: Any, where: str) -> np.ndarray:
    try:
        array = np.asarray(rows)
    except ValueError:
        sizes = [len(row) if _is_collection(row) else 1 for row in rows]
        odd = next((index for index, size in enumerate(sizes) if size != sizes[0]), None)
        detail = "" if odd is None else f": row 0 has {sizes[0]} values and row {odd} has {sizes[odd]}"
        raise ValueError(f"{where} is ragged{detail}. Every row needs the same shape; fill gaps with None") from None
    # NumPy turns numbers that stand beside text into text, and rounds large integers that stand beside floats.
    altered = array.dtype.kind in "US" or (array.dtype.kind == "f" and (np.abs(array) >= np.float64(2**53)).any())
    return np.asarray(rows, object) if altered else array


def _from_mapping(data: Mapping[Any, Any], side: str) -> Table:
    names = [plain_name(name) for name in data]
    if not any(map(_is_collection, data.values())):
        cells = [np.asarray(cell)[()] if isinstance(cell, np.ndarray | jax.Array) else cell for cell in data.values()]
        row = _stacked(cells, side)
        row = row if row.dtype.kind in "biuf" else np.array(cells, object)
        return Table(side, min(len(names), 1), names, row[:, None])
    columns = [_column(values, f"column {name!r} of {side}") for name, values in data.items()]
    if len({len(column) for column in columns}) > 1:
        lengths = ", ".join(f"{name!r} has {len(column)}" for name, column in zip(names, columns, strict=True))
        raise ValueError(f"the columns of {side} must have the same number of rows, but {lengths}")
    if all(column.ndim == 1 for column in columns):
        return Table(side, len(columns[0]), names, columns)
    return _from_leaves(dict(zip(map(str, names), columns, strict=True)), side)


def _from_leaves(leaves: dict[str, np.ndarray], side: str) -> Table:
    """Observations that are dicts of arrays, flattened in the order that JAX uses."""
    shape = tuple((key, leaves[key].shape[1:]) for key in sorted(leaves))
    names = [key + (str(list(index)) if index else "") for key, axes in shape for index in np.ndindex(axes)]
    columns = [column for key, _ in shape for column in _from_array(np.asarray(leaves[key]), side).columns]
    return Table(side, len(leaves[shape[0][0]]), names, columns, shape=shape)


def _from_frame(frame: Any, side: str) -> Table:
    names = [plain_name(name) for name in frame.columns.tolist()]
    if 0 < frame.size <= _SMALL:
        dtype, *others = set(frame.dtypes.tolist())
        if not others and isinstance(dtype, np.dtype):
            return Table(side, len(frame), names, frame.to_numpy().T)
    return Table(side, len(frame), names, [_column(series, side) for _, series in frame.items()])


def _column(values: Any, where: str) -> Any:
    if isinstance(values, np.ndarray | jax.Array) and values.ndim:
        return _unmasked(values)  # type: ignore[arg-type]
    if hasattr(values, "isna"):
        return values.to_numpy() if isinstance(values.dtype, np.dtype) else getattr(values, "array", values)
    if isinstance(values, Mapping):
        raise TypeError(f"{where} is itself a dict: give each column or array a key of its own")
    return _stacked(values if _is_collection(values) else [values], where)
