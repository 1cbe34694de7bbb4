"""Which columns are compared, and as what. Both are decided once, for both samples together."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from betjax.data import spellings, values
from betjax.data.options import Options
from betjax.data.tables import Shape, Table, listing

MAX_COLUMNS = 32_768

_EARLIER = "earlier batches"
_KINDS = {"numbers": "number", "text": "category", "dates": "date", values.ZONED: "date", "durations": "duration"}

Pair = tuple[Table, Table]


class Schema(NamedTuple):
    """The columns of a comparison."""

    given: tuple[Hashable, ...]
    """The first batch's columns in its own order, which gives names to the columns of a plain array."""
    named: bool
    shape: Shape | None
    names: tuple[Hashable, ...]
    """The columns compared, in the order that the test sees them."""
    kinds: tuple[str, ...]
    """Each one's type. A column with no value yet counts as a number."""
    holds: tuple[str, ...]
    """What each one's cells have held, such as "text"; "" until there is a value."""

    @classmethod
    def of(cls, tables: Sequence[Table], options: Options, sort: bool) -> "Schema":
        """Choose the columns from the first batch. With `sort`, their order in it has no effect."""
        x, y = tables[0], tables[-1]
        lead = y if y.named and not x.named else x
        given = tuple(lead.names) if lead.named or len(x.names) > 1 or x.names == y.names else (0,) * len(x.names)
        known = {*given, *(y.names if y.named else ())}
        for option in ("columns", "ignore", "types"):
            if unknown := [name for name in getattr(options, option) or () if name not in known]:
                raise ValueError(f"{option} names {listing(unknown)}, but the columns are {listing(given, 20)}")
        names = _wanted(given if options.columns is None else options.columns, options)
        if not 0 < len(names) <= MAX_COLUMNS:
            raise ValueError(f"there are {len(names):,} columns to compare; betjax takes from 1 to {MAX_COLUMNS:,}")
        if sort and lead.named and lead.shape is None:
            names.sort(key=_natural_order)
        return cls(given, lead.named, lead.shape, tuple(names), ("number",) * len(names), ("",) * len(names))

    @property
    def observation(self) -> Shape:
        """The shape in which the test gets a row, if every column is one number."""
        return self.shape if self.shape and self.names == self.given else (len(self.names),)

    def require_numbers(self, reason: str, side: str) -> None:
        """Raise unless every column is one number."""
        for name in (name for name, kind in zip(self.names, self.kinds, strict=True) if kind != "number"):
            raise TypeError(f"{reason}, but column {name!r} of {side} holds something else")

    def align(self, table: Table, options: Options) -> Table:
        """The compared columns of `table`, in the schema's order and ready to be read many times."""
        return self.match(table, options).typed()

    def match(self, table: Table, options: Options) -> Table:
        """The same columns, as they were given."""
        if table.shape != self.shape or (not (table.named and self.named) and len(table.names) != len(self.given)):
            mine, theirs = _size(self.shape, len(self.given)), _size(table.shape, len(table.names))
            raise ValueError(
                f"the samples do not match: {mine} against {theirs} in {table.side}. "
                "Rows go on the leading axis, so a single row of d columns has shape (1, d)"
            )
        names = tuple(table.names) if table.named and (self.named or table.names[0] in self.given) else self.given
        if names == self.names:
            return table._replace(names=self.names)
        positions = {name: position for position, name in enumerate(names)}
        compared = set(self.names)
        if repeated := [name for name, count in Counter(names).items() if count > 1 and name in compared]:
            raise ValueError(f"{table.side} has duplicate columns named {listing(repeated)}: rename or drop them")
        missing = [name for name in self.names if name not in positions]
        extra = [name for name in _wanted(names, options) if name not in compared] if options.columns is None else []
        if missing or extra:
            raise ValueError(_mismatch(table.side, missing, extra))
        return table.select([positions[name] for name in self.names], self.names)

    def typed(self, tables: Sequence[Table], options: Options) -> "Schema":
        """The schema with a type for each column that has its first values here. Raises if types conflict."""
        numeric = all(isinstance(t.columns, np.ndarray) and t.columns.dtype.kind in "biuf" for t in tables)
        if numeric and self.holds.count("numbers") == len(self.holds):
            return self
        decided = [self._type_of(position, tables, options) for position in range(len(self.names))]
        kinds, holds = zip(*decided, strict=True)
        return self._replace(kinds=kinds, holds=holds)

    def _type_of(self, position: int, tables: Sequence[Table], options: Options) -> tuple[str, str]:
        name, kind, held = self.names[position], self.kinds[position], self.holds[position]
        columns = {table.side: table.columns[position] for table in tables}
        found = {held: _EARLIER} if held else {}
        for side, column in columns.items():
            for sort, example in values.contents(column).items():
                if not _kind_of(sort) or (values.vector_size(sort) and any(self.holds) and not held):
                    raise TypeError(
                        f"column {name!r} of {side} holds {sort}, such as {example!r:.60}. Give it numbers, labels, "
                        "or lists of numbers that have one length from the first batch on; or ignore it"
                    )
                found.setdefault(sort, side)
        # Text in one sample alone is more likely a slip than a sign that the numbers were codes.
        codes = held == "numbers" and all("text" in values.contents(column) for column in columns.values())
        if name in options.types or (held and kind == "category") or codes:
            kind = options.types.get(name, "category")
            for sort in (sort for sort in found if sort != "text" and kind != _kind_of(sort)):
                if kind != "category" or values.vector_size(sort):
                    raise TypeError(f"column {name!r} holds {sort} in {found[sort]}, so it cannot be a {kind}")
            if kind == "category" and len(found) > 1:
                _check_spellings(name, list(columns.values()))
            return kind, next(iter(found), "")
        if len(found) > 1:
            raise TypeError(_conflict(name, found, columns))
        if held:
            return kind, held
        held = next(iter(found), "")
        declared = any(isinstance(column, values.Coded) and column.distinct.declared for column in columns.values())
        return "category" if declared or kind == "category" else _kind_of(held) or "number", held


def _kind_of(sort: str) -> str | None:
    return "embedding" if values.vector_size(sort) else _KINDS.get(sort)


def _check_spellings(name: Hashable, columns: list[Any]) -> None:
    """Refuse labels that are text here and parsed there, as when a reader saw a stray word in one file only."""
    if not any("numbers" in values.contents(column) for column in columns):
        return
    for text in (text for column in columns for text in _texts(column) if _is_respelled(text)):
        raise TypeError(
            f"column {name!r} holds both numbers and text such as {text!r}, which would not match its number. "
            f"Read it as text in both samples, as with read_csv(dtype={{{name!r}: str}})"
        )


def _texts(column: Any) -> list[str]:
    return [str(cell) for cell in values.coded(column).distinct.cells if isinstance(cell, str) and cell]


def _is_respelled(text: str) -> bool:
    return text.lower() in spellings.TRUTH or spellings.plain_label(text) != values.label(text)


def _wanted(names: Sequence[Hashable], options: Options) -> list[Hashable]:
    ignored = set(options.ignore)
    return [name for name in dict.fromkeys(names) if name not in ignored]


def _natural_order(name: Hashable) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name)), repr(name)


def _size(shape: Shape | None, width: int) -> str:
    return f"observations of shape {shape}" if shape else f"{width} column{'s' * (width != 1)}"


def _mismatch(side: str, missing: list[Hashable], extra: list[Hashable]) -> str:
    problems = [f"{side} lacks {listing(missing, 100)}"] if missing else []
    problems += [f"only {side} has {listing(extra, 100)}"] if extra else []
    return f"the columns do not match: {'; '.join(problems)}. Rename them, or ignore them"


def _conflict(name: Hashable, found: dict[str, str], columns: dict[str, Any]) -> str:
    def describe(sort: str, side: str) -> str:
        if side not in columns:
            return f"{sort} in {side}"
        example = values.contents(columns[side])[sort]
        if sort == "text":
            example = next((text for text in _texts(columns[side]) if not values.is_numeral(text)), example)
        return f"{sort} in {side} (such as {listing([example])})"

    advice = "make it text in both samples" if found.get("numbers") == _EARLIER else "state its type at the start"
    return (
        f"column {name!r} holds {' and '.join(describe(*entry) for entry in found.items())}. Make them agree "
        f"(a stray value that means missing should be None, or in --missing), or {advice}, or ignore it"
    )
