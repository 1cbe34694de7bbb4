"""Rows that must outlive the call that brought them: as copies, in types that a checkpoint can hold."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from betjax.data import values
from betjax.data.tables import Table


def taken(table: Table, rows: np.ndarray | slice) -> Table:
    """Some rows of a table."""
    count = len(range(table.rows)[rows] if isinstance(rows, slice) else rows)
    columns = table.columns
    return table._replace(
        rows=count, columns=columns[:, rows] if isinstance(columns, np.ndarray) else [own[rows] for own in columns]
    )


def copied(table: Table, names: Sequence[Hashable]) -> Table:
    """The columns of these names, in their order. Any that the table lacks is empty."""
    columns = dict(zip(table.names if table.named else names, table.columns, strict=False))
    cells = [_cells(columns[name]) if name in columns else np.full(table.rows, None) for name in names]
    return table._replace(names=tuple(names), columns=cells)


def stacked(tables: Sequence[Table]) -> Table:
    """Copied tables, one below the other."""
    columns = [_plain(_joined(parts)) for parts in zip(*(table.columns for table in tables), strict=True)]
    numeric = len({own.dtype for own in columns}) == 1 and columns[0].dtype.kind in "biuf"
    return tables[0]._replace(
        rows=sum(table.rows for table in tables), columns=np.array(columns) if numeric else columns
    )


def _cells(column: Any) -> np.ndarray:
    if isinstance(column, np.ndarray):
        return column.copy()
    column = values.coded(column)
    if column.distinct.declared:
        return column.distinct.labels[column.codes]
    return _plain(column) if (column.codes < 0).any() else column.distinct.cells[column.codes]


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    kinds = {part.dtype.kind for part in parts}
    if len(kinds) == 1 or kinds <= set("biuf"):
        return np.concatenate(parts)
    return np.concatenate([np.fromiter(part, object) for part in parts])


def _plain(column: Any) -> np.ndarray:
    """Numbers, times in UTC, vectors or labels."""
    if isinstance(column := values.typed(column), np.ndarray):
        return column
    distinct, sorts = column.distinct, set(column.distinct.contents)
    if sorts and (sorts <= {"dates", values.ZONED} or sorts == {"durations"}):
        whole, fraction = values.as_numbers(column, "duration" if sorts == {"durations"} else "date")
        micros = np.where(np.isnan(whole), np.iinfo(np.int64).min, np.round(whole * 1e6 + fraction * 1e6))
        return micros.astype(np.int64).view("m8[us]" if sorts == {"durations"} else "M8[us]")
    if sorts == {"numbers"}:
        cells = (None if values.is_missing(cell) else _number(cell) for cell in distinct.cells)
        found = np.fromiter([*cells, None], object)[column.codes]
        exact = all(cell is None or abs(cell) < 2**53 for cell in found)
        return found.astype(float) if exact else found
    if len(sorts) == 1 and (size := values.vector_size(*sorts)):
        return np.fromiter(values.as_vectors(column, size), object)
    return distinct.labels[column.codes]


def _number(cell: Any) -> int | float:
    return int(cell) if isinstance(cell, int | np.integer) else float(cell)
