"""One batch of tables, as the encoder reads it and as the sampling design does."""

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from betjax.data import values
from betjax.data.categories import fingerprint
from betjax.data.options import Options
from betjax.data.schema import Schema
from betjax.data.spellings import date_parts
from betjax.data.tables import Table, listing
from betjax.design.precision import Rounding, rounded
from betjax.design.samples import Sample, Samples

Tables = tuple[Table, ...]

_CONTEXT_COLUMNS = 64
_EXACT = 2.0**52


class Batch(NamedTuple):
    """The compared columns of one table or two, and the same rows with their context."""

    schema: Schema
    context: tuple[Hashable, ...]
    """The columns that are not compared, but may show how the rows were sampled."""
    tables: Tables
    samples: Samples

    @classmethod
    def read(cls, given: Tables, schema: Schema, context: tuple[Hashable, ...], options: Options) -> "Batch":
        """Match the tables to the schema, and type any column that has its first values here."""
        tables = tuple(schema.align(table, options) for table in given)
        schema = schema.typed((tables[0], tables[-1]), options)
        extras = [_context_column(name, given, schema, options) for name in context]
        kinds = (*schema.kinds, *(kind for kind, _ in extras))
        samples = [
            Sample(
                _joined(_numbers(table, schema.kinds), [own[side] for _, own in extras]),
                kinds,
                len(schema.kinds),
                (*schema.names, *context),
            )
            for side, table in enumerate(tables)
        ]
        return cls(schema, context, tables, (samples[0], samples[-1]))

    def after(self, x_rows: int, y_rows: int) -> "Batch":
        """The batch without its first rows."""
        (x, y), (x_sample, y_sample) = self.tables, self.samples
        samples = x_sample.take(slice(x_rows, None)), y_sample.take(slice(y_rows, None))
        return self._replace(tables=(x.after(x_rows), y.after(y_rows)), samples=samples)

    def rounded(self, roundings: Mapping[Hashable, Rounding]) -> "Batch":
        """The batch with both samples at the precision of the coarser, where that is harmless."""
        if (samples := rounded(self.samples, roundings)) is self.samples:
            return self
        tables = []
        for table, before, after in zip(self.tables, self.samples, samples, strict=False):
            moved = [name in roundings and not roundings[name].matters for name in self.schema.names]
            columns = zip(table.columns, after.columns, moved, before.kinds, strict=False)
            tables.append(
                table._replace(columns=[new if move and kind == "number" else old for old, new, move, kind in columns])
            )
        return self._replace(tables=tuple(tables), samples=samples)

    def showing(self, tables: Sequence[Table]) -> "Batch":
        """The same rows and context, with other values in the compared columns."""
        x, y = (
            sample._replace(columns=_joined(_numbers(table, self.schema.kinds), sample.columns[sample.compared :]))
            for table, sample in zip(tables, self.samples, strict=True)
        )
        return self._replace(tables=tuple(tables), samples=(x, y))


def check_declared(given: Tables, options: Options) -> None:
    """Raise unless the tables have the columns that `unit` and `time` name."""
    for option, name in (("unit", options.unit), ("time", options.time)):
        if name is not None and all(name not in table.names for table in given):
            raise ValueError(f"{option} names {listing([name])}, but the columns are {listing(given[0].names, 20)}")


def context_of(given: Tables, schema: Schema, options: Options) -> tuple[Hashable, ...]:
    """The declared columns, and unless the user vouches for the rows, the others that are not compared."""
    declared, compared = [name for name in (options.unit, options.time) if name is not None], set(schema.names)
    others = [name for name in schema.given if name not in compared and not options.independent]
    return tuple(dict.fromkeys([*declared, *others]))[:_CONTEXT_COLUMNS]


def _context_column(name: Hashable, given: Tables, schema: Schema, options: Options) -> tuple[str, list[np.ndarray]]:
    """Its type, and its cells in each table. Only a declared column can be at fault: any other is then blank."""
    try:
        columns = [values.typed(table.columns[_position(name, table, schema)]) for table in given]
        sorts = {sort for column in columns for sort in values.contents(column)}
        if sorts - {"numbers", "text", "dates", "durations", values.ZONED}:
            raise ValueError("it must hold numbers, dates or text")
        kind = "number" if sorts <= {"numbers"} else "duration" if sorts == {"durations"} else "date"
        if name == options.time:
            kind = options.types.get(name, kind)
        elif "text" in sorts:
            with contextlib.suppress(ValueError):
                if name != options.unit and spells_dates(columns[0]):
                    return "date", [_as_cells(column, "date") for column in columns]
            kind = "category"
        read = _as_unit if name == options.unit and kind == "number" else _as_cells
        return kind, [read(column, kind) for column in columns]
    except (ValueError, TypeError, OverflowError) as error:
        if name in (options.unit, options.time):
            option = "unit" if name == options.unit else "time"
            raise ValueError(f"column {name!r} cannot be the {option}: {error}") from None
        return "number", [np.full(table.rows, np.nan) for table in given]


def spells_dates(column: Any) -> bool:
    """Whether a column of text begins with dates."""
    labels = list(filter(None, values.coded(column).distinct.labels[:8]))
    return bool(labels) and all(map(date_parts, labels))


def _position(name: Hashable, table: Table, schema: Schema) -> int:
    names = list(table.names if table.named else schema.given)
    if name not in names:
        raise ValueError(f"{table.side} lacks it")
    return names.index(name)


def _numbers(table: Table, kinds: tuple[str, ...]) -> Any:
    """The table's columns, each as one array of numbers. Those that already are stay as they are."""
    if isinstance(table.columns, np.ndarray) and table.columns.dtype.kind in "biuf" and "category" not in kinds:
        return table.columns
    columns = []
    for name, column, kind in zip(table.names, table.columns, kinds, strict=True):
        try:
            columns.append(_as_cells(column, kind))
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"column {name!r} of {table.side}: {error}") from None
    return columns


def _as_cells(column: Any, kind: str) -> np.ndarray:
    if kind == "category":
        column = values.coded(column)
        return np.array([np.nan if own is None else fingerprint(own) for own in column.distinct.labels])[column.codes]
    plain = isinstance(column, np.ndarray) and column.dtype.kind in "biuf"
    return column if plain else np.add(*values.as_numbers(column, kind))


def _as_unit(column: Any, kind: str) -> np.ndarray:
    """Identifiers of 64 bits keep their last ones, which a float would lose."""
    high, low = values.as_numbers(column, kind)
    return np.fmod(high, _EXACT) + low


def _joined(columns: Any, more: Sequence[np.ndarray]) -> Any:
    return [*columns, *more] if len(more) else columns
