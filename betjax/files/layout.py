"""Checks on a file's first rows: where the table starts, whether it has names, and which columns are numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from betjax.files.numbers import PLAIN, decimal_mark
from betjax.files.settings import MISSING, Settings, check_size, listing, name_columns

_VALUE = re.compile(r"[-+\u2212($€£]*[.,]?\d[-+\d.,:/ eETZ%)]*|true|false|-?inf", re.IGNORECASE)
_CUT = re.compile(r"\d+([;\t|]).*", re.DOTALL)
_WHOLE = re.compile(r"[-+]?[0-9]{1,15}")


class Layout(NamedTuple):
    """How to read the rest of the file."""

    start: int
    """The number of rows above the data."""
    names: list[str]
    text: list[str]
    """The columns that are not plain numbers."""
    decimal: str | None
    cells: set[str]
    notes: list[str]


def find_layout(rows: list[list[str]], dialect: dict[str, Any], settings: Settings) -> Layout:
    """Lay out a file from its first rows, split into fields."""
    filled = {at: [cell.strip() for cell in row] for at, row in enumerate(rows) if at >= settings.skip}
    filled = {at: row for at, row in filled.items() if any(row)}
    if not filled:
        raise ValueError("has separators but no values")
    width = Counter(len(row) for row in reversed(filled.values())).most_common(1)[0][0]
    check_size(0, width)
    _check_separator(list(filled.values()), width, dialect["delimiter"], settings)
    top, named = _find_top(filled, width, settings)
    header = [*filled[top], *[""] * width][: max(width, len(filled[top]))] if named else [""] * width
    names = name_columns(header)
    body = [row for at, row in filled.items() if at >= top + named]
    blank = {"", *settings.missing}
    columns = {name: set(cells) - blank for name, cells in zip(names, zip_longest(*body, fillvalue=""), strict=False)}
    decimal = settings.decimal or decimal_mark(columns.values(), dialect["delimiter"])
    plain = PLAIN[decimal] if decimal else _WHOLE
    text = [name for name, cells in columns.items() if not all(map(plain.fullmatch, cells))]
    notes = _notes([row for at, row in filled.items() if at < top], named, width)
    return Layout(top + named, names, text, decimal, {cell for row in body for cell in row}, notes)


def _check_separator(rows: list[list[str]], width: int, sep: str, settings: Settings) -> None:
    """Refuse a table that was cut at its decimal commas, or that came back as one column of whole lines."""
    if settings.sep:
        return
    cut = [found for row in rows if (found := next(filter(None, map(_CUT.fullmatch, row[1:])), None))]
    if sep == "," and len(cut) > len(rows) / 2:
        raise ValueError(
            f"has fields such as {listing([cut[0][0]])} between its commas: pass --sep "
            f"{'tab' if cut[0][1] == chr(9) else repr(cut[0][1])} if the commas are decimal marks, or else --sep ,"
        )
    if width > 1:
        return
    for other in ",;\t| ":
        split = [[cell for cell in row[0].split(other) if cell] for row in rows]
        count, agree = Counter(map(len, split)).most_common(1)[0]
        numeric = sum(any(map(_VALUE.fullmatch, cells)) for cells in split) > len(rows) / 2
        if count > 1 and agree > len(rows) / 2 and len(split[0]) == count and (numeric or other != " "):
            raise ValueError(
                f"reads as a single column of text ({listing(rows[-1])}): pass --sep {other!r} if that separates "
                "its columns, remove any quotes around whole lines, or pass --sep tab if it is one column"
            )


def _find_top(rows: dict[int, list[str]], width: int, settings: Settings) -> tuple[int, bool]:
    """The table's first row, and whether it holds the names."""
    first = next(iter(rows))
    if settings.header is False:
        return first, False
    used = sum(any(cells) for cells in zip_longest(*(row for row in rows.values() if len(row) >= width)))
    # Titles and export details leave cells empty, where a header at most leaves out the name of an index.
    titles = {at for at, row in rows.items() if sum(map(bool, row)) < used - (row[0] == "" and len(row) == width)}
    below = [at for at in rows if at not in titles or at == first]
    for top in [first] if first not in titles else [*below[1:2], first]:
        body = [row for at, row in rows.items() if at > top]
        if top != first and _has_names(rows[top], body) and any(map(_VALUE.fullmatch, body[0] if body else ())):
            return top, True
    if any(any(row[len(rows[first]) :]) for row in rows.values() if len(row) == width) or (
        first in titles and sum(map(bool, rows[first])) <= used / 2 and not any(map(_VALUE.fullmatch, rows[first]))
    ):
        raise ValueError(
            f"line {first + 1} ({listing(filter(None, rows[first]), 4)}) does not name the {used} columns below it: "
            "pass --skip N to start lower, or --sep ';' if commas are decimal marks, or name every column"
        )
    named = settings.header or _has_names(rows[first], [row for at, row in rows.items() if at > first])
    if named is None:
        raise ValueError(
            f"cannot tell whether line {first + 1} ({listing(rows[first], 4)}) holds column names or data: "
            "pass --header or --no-header"
        )
    return first, named


def _has_names(row: list[str], body: list[list[str]]) -> bool | None:
    """Whether a row differs in kind from those below it; None if that cannot be told."""
    columns = [(cell, set(below) - {"", *MISSING}) for cell, *below in zip_longest(row, *body, fillvalue="")]
    columns = [(cell, below) for cell, below in columns if cell not in ("", *MISSING)]
    over_values = [cell for cell, below in columns if 2 * sum(map(bool, map(_VALUE.fullmatch, below))) > len(below)]
    if not over_values:
        return not all(cell in below if body else _VALUE.fullmatch(cell) for cell, below in columns)
    values = [cell for cell in over_values if _VALUE.fullmatch(cell)]
    if len(values) < len(over_values):
        return None if len(values) > len(over_values) / 2 and not _evenly_spaced(values) else True
    if len(row) > 1 and values == [str(number) for number in range(len(values))] and len(values) >= len(row) - 1:
        # The names that pandas gives an array's columns, unless such whole numbers go on below.
        return None if all(cell in below for cell, below in columns) or len(values) < 2 else True
    return None if _evenly_spaced(values) and not all(cell in below for cell, below in columns) else False


def _evenly_spaced(cells: Sequence[str]) -> bool:
    """Years or wavelengths, say, which may well be names."""
    if not all(map(PLAIN["."].fullmatch, cells)):
        return False
    steps = np.diff(np.nan_to_num(np.array(cells, float)))
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)
    return bool(len(steps) >= 2 - years and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.1))


def _notes(skipped: list[list[str]], named: bool, width: int) -> list[str]:
    notes = []
    if skipped:
        notes.append(f"skipped {listing(' '.join(filter(None, row)) for row in skipped)} above the column names")
    if not named:
        notes.append(f"has no header, so its columns are column1 to column{width} (--header changes this)")
    return notes
