"""Whatever a user hands over, seen as columns of equal length. Large inputs are viewed, not copied."""

import math
import os
import sys
from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from betjax.data import values

Shape = tuple[int, ...] | tuple[tuple[str, tuple[int, ...]], ...]
"""One observation's shape; for a dict of arrays, each key with its shape."""

STORED_INDEX = "__index_level_"
"""How the columns start in which pandas stores a frame's index, which is not data."""

_SMALL = 1 << 20  # cells that may be copied whole


class Table(NamedTuple):
    """One sample or batch."""

    side: str
    rows: int
    names: Sequence[Hashable]
    columns: Any
    """A sequence of 1-D NumPy, pandas or coded arrays. A matrix, one row per column, if they share a dtype."""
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

    def typed(self) -> "Table":
        """The table with every column either a NumPy array of numbers or times, or `Coded`."""
        if isinstance(self.columns, np.ndarray) and self.columns.dtype.kind in "biuf":
            return self
        return self._replace(columns=list(map(values.typed, self.columns)))


def as_sample(data: Any, side: str) -> Table:
    """A table that is a whole sample, and so cannot be empty."""
    if data is None or isinstance(data, str | bytes | os.PathLike):
        raise TypeError(f"{side} must be the data itself, not {data!r}. Read a file first, with read_table")
    table = as_table(data, side)
    if not table.rows or not table.names:
        raise ValueError(f"{side} is empty: it has {table.rows} rows and {len(table.names)} columns")
    return table


def as_table(data: Any, side: str) -> Table:
    """View `data` as a table, or say why it is none. A lone value, or a dict of them, is one row."""
    if isinstance(data, Table):
        return data._replace(side=side)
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
    if hasattr(data, "collect"):  # a lazy frame
        return as_table(data.collect(), side)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        frame = from_arrow(data)
        return _from_frame(frame.loc[:, ~frame.columns.str.startswith(STORED_INDEX)], side)
    if hasattr(data, "to_pandas"):
        return as_table(data.to_pandas(), side)
    if hasattr(data, "toarray"):
        raise TypeError(f"{side} is a sparse matrix: pass {side}.toarray()")
    if hasattr(data, "__array__") or not _is_collection(data):
        return _from_array(np.asarray(data), side)
    raise TypeError(f"{side} is a {type(data).__name__}: pass an array, a list, a dict of columns or a data frame")


def from_arrow(data: Any) -> Any:
    """Anything with the Arrow interface as a pandas frame, with every digit of its integers."""
    import pandas as pd
    import pyarrow as pa

    table = pa.table(data)
    gapped = {column.type for column in table.columns if column.null_count and pa.types.is_integer(column.type)}
    nullable = {kind: pd.ArrowDtype(kind) for kind in gapped}
    return table.to_pandas(types_mapper=nullable.get, date_as_object=False, ignore_metadata=True, split_blocks=True)


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few names or values, cut short, for a message."""
    items = list(items)
    shown = ", ".join(repr(str(item)[:60]) if isinstance(item, str) else str(item)[:60] for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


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
        # NumPy would turn numbers that stand beside text into text, and give every text the room of the longest.
        array = np.asarray(rows, object if _has_text(rows) else None)
        if array.dtype == object and array.ndim == 1 and any(map(_is_collection, array)):
            raise ValueError
    except ValueError:
        sizes = [len(row) if _is_collection(row) else 1 for row in rows]
        odd = next((index for index, size in enumerate(sizes) if size != sizes[0]), None)
        detail = "" if odd is None else f": row 0 has {sizes[0]} values and row {odd} has {sizes[odd]}"
        raise ValueError(f"{where} is ragged{detail}. Every row needs the same shape; fill gaps with None") from None
    rounded = array.dtype.kind == "f" and (np.abs(array) >= np.float64(2**53)).any()  # large integers beside floats
    return np.asarray(rows, object) if rounded else array


def _has_text(cells: Iterable[Any]) -> bool:
    classes = set(map(type, cells))
    if classes and classes <= {list, tuple}:
        return _has_text([cell for row in cells for cell in row])
    return any(issubclass(cls, str | bytes) for cls in classes)


def _from_mapping(data: Mapping[Any, Any], side: str) -> Table:
    names = [plain_name(name) for name in data]
    if not any(map(_is_collection, data.values())):
        cells = [np.asarray(cell)[()] if isinstance(cell, np.ndarray | jax.Array) else cell for cell in data.values()]
        row = _stacked(cells, side)
        row = row if row.dtype.kind in "biuf" else np.array(cells, object)
        return Table(side, min(len(names), 1), names, row[:, None])
    columns = [_column(cells, f"column {name!r} of {side}") for name, cells in data.items()]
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


def _column(cells: Any, where: str) -> Any:
    if isinstance(cells, np.ndarray | jax.Array) and cells.ndim:
        return _unmasked(cells)  # type: ignore[arg-type]
    if hasattr(cells, "isna"):
        return cells.to_numpy() if isinstance(cells.dtype, np.dtype) else getattr(cells, "array", cells)
    if isinstance(cells, Mapping):
        raise TypeError(f"{where} is itself a dict: give each column or array a key of its own")
    return _stacked(cells if _is_collection(cells) else [cells], where)
