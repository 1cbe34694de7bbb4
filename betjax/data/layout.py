"""Where a table starts among a file's first rows, and whether it has names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from betjax.data.file_settings import MISSING, EmptyError, Settings, check_size
from betjax.data.tables import listing
from betjax.data.values import is_numeral

ROW_NAMES = "\0"
"""Stands in the header for the name that R does not give its column of row names."""

_VALUE = re.compile(r"[-+\u2212($€£]*[.,]?\d[-+\d.,:/ eETZ%)]*|true|false|-?inf", re.IGNORECASE)
_CUT = re.compile(r"\d+([;\t|]).*", re.DOTALL)


def find_layout(
    rows: Sequence[list[str]], settings: Settings, sep: str, quoted: bool
) -> tuple[int, list[str], list[str]]:
    """How many rows stand above the data, the names, and what was assumed. The file may start `quoted`."""
    filled = {at: [cell.strip() for cell in row] for at, row in enumerate(rows) if at >= settings.skip}
    filled = {at: row for at, row in filled.items() if any(row)}
    if not filled:
        raise EmptyError("is empty" + f" after the {settings.skip} lines of --skip" * bool(settings.skip))
    width = Counter(len(row) for row in reversed(filled.values())).most_common(1)[0][0]
    check_size(0, width)
    if not settings.sep:
        _check_separator(list(filled.values()), width, sep)
    first, *body = filled.values()
    if (quoted or sep in ("\t", " ")) and settings.header is not False and _has_row_names(first, body):
        return (next(iter(filled)) + 1, [ROW_NAMES, *first], [])
    top, named = _find_top(filled, width, settings)
    above = [" ".join(filter(None, row)) for at, row in filled.items() if at < top]
    notes = [f"skipped {listing(above)} above the column names"] if above else []
    if named:
        return (top + 1, filled[top] + [""] * (width - len(filled[top])), notes)
    notes.append(f"has no header, so its columns are column1 to column{width} (--header changes this)")
    return (top, [f"column{at + 1}" for at in range(width)], notes)


def _has_row_names(header: list[str], body: list[list[str]]) -> bool:
    """Whether each row starts with a name of its own that the header leaves out, as R's `write.table` does."""
    if {len(row) for row in body} != {len(header) + 1} or len({row[0] for row in body}) < len(body):
        return False
    return any(row[-1] for row in body) and (len(header) > 1 or body[0][0].isdecimal())


def _check_separator(rows: list[list[str]], width: int, sep: str) -> None:
    """Refuse a table that was cut at its decimal commas, or that came back as one column of whole lines."""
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
    if not all(map(is_numeral, cells)):
        return False
    steps = np.diff(np.nan_to_num(np.array(cells, float)))
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)
    return bool(len(steps) >= 2 - years and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.1))
