"""What the user says about the files, the limits on them, and how their column names are matched."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from betjax.tables.schema import MAX_COLUMNS

MAX_BYTES = 16 * 2**30
MAX_CELLS = 1_000_000_000
MAX_LINE = 4 * 2**20

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "\\N", "?")


class Settings(NamedTuple):
    """Answers to what a file leaves open. The fields follow the options of `betjax compare`."""

    sep: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    skip: int = 0
    encoding: str = "utf-8-sig"
    missing: Sequence[str] = MISSING
    dates: Literal["day-first", "month-first"] | None = None
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    labels: Sequence[str] = ()
    """Columns declared to hold categories, whatever they look like."""
    paired: bool = False


def check_size(rows: int, columns: int) -> None:
    """Refuse a table past the limits."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"has {columns:,} columns, and the limit is {MAX_COLUMNS:,}: save fewer of them")
    if rows * columns > MAX_CELLS:
        raise ValueError(f"has more than the limit of {MAX_CELLS:,} values: compare a random sample of its rows")


def tidy(text: str) -> str:
    """The text without stray spaces, and with accents stored one way."""
    return unicodedata.normalize("NFC", text.strip())


def name_columns(header: Sequence[str]) -> list[str]:
    """Tidy names, with `column1`, `column2`, ... where there is none."""
    names = [tidy(name) or f"column{position}" for position, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"has more than one column named {listing(repeated)}: give each its own name, "
            "or pass --no-header if that row is data, or --skip N if the names are further down"
        )
    return names


def respellings(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """For each name that is not known, the one otherwise unmatched known name that differs only in letter case."""
    names, known = set(names), set(known)
    counts = Counter(name.casefold() for name in names ^ known)
    spare = {name.casefold(): name for name in known - names}
    return {
        name: spare[name.casefold()]
        for name in names - known
        if name.casefold() in spare and counts[name.casefold()] == 2
    }


def find_column(name: str, columns: Sequence[str]) -> str:
    """The column that the user means, in any letter case."""
    name = respellings([tidy(name)], columns).get(tidy(name), tidy(name))
    if name not in columns:
        raise ValueError(f"there is no column {name!r}; the columns are {listing(columns, 30)}")
    return name


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted and cut short, for a message."""
    values = list(values)
    shown = ", ".join(repr(str(value)[:60]) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")
