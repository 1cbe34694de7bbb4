"""What the user says about the files, the limits on them, and how their column names are matched."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from betjax.data.schema import MAX_COLUMNS
from betjax.data.spellings import tidy
from betjax.data.tables import listing

MAX_BYTES = 16 * 2**30
MAX_CELLS = 1_000_000_000
MAX_LINE = 4 * 2**20
MAX_EXPANSION, SMALL_FILE = 200, 2**27

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "\\N", "?")


class EmptyError(ValueError):
    """A file has no rows."""


class Settings(NamedTuple):
    """Answers to what a file leaves open. The fields follow the options of `betjax compare`."""

    sep: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    skip: int = 0
    sheet: str | None = None
    encoding: str = "utf-8-sig"
    missing: Sequence[str] = MISSING
    dates: Literal["day-first", "month-first"] | None = None
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    types: Mapping[str, str] = {}
    paired: bool = False


@dataclass
class File:
    """A file's Arrow table, what was assumed or left out in reading it, and its usual decimal mark if it has one."""

    table: Any
    notes: list[str]
    decimal: str | None = None
    path: str = ""
    units: dict[str, str] = field(default_factory=dict)


def check_size(rows: int, columns: int) -> None:
    """Refuse a table past the limits."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"has {columns:,} columns, and the limit is {MAX_COLUMNS:,}: save fewer of them")
    if rows * columns > MAX_CELLS:
        raise ValueError(f"has more than the limit of {MAX_CELLS:,} values: compare a random sample of its rows")


def check_bytes(unpacked: int, packed: int = MAX_BYTES) -> None:
    """Refuse a file that is too large, or that is small but would fill the memory."""
    if unpacked > MAX_BYTES:
        raise ValueError(f"is over the limit of {MAX_BYTES >> 30} GiB: compare a random sample of its rows")
    if unpacked > max(SMALL_FILE, MAX_EXPANSION * packed):
        raise ValueError(f"expands past the limit of {MAX_EXPANSION} times its size: save it without compression")


def respellings(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """For each name that is not known, the one otherwise unmatched known name that differs only in letter case."""
    names, known = set(names), set(known)
    counts = Counter(name.casefold() for name in names ^ known)
    spare = {name.casefold(): name for name in known - names if counts[name.casefold()] == 2}
    return {name: spare[name.casefold()] for name in names - known if name.casefold() in spare}


def find_name(name: str, known: Sequence[str], noun: str = "column") -> str:
    """The name that the user means, in any letter case."""
    name = name if name in known else respellings([tidy(name)], known).get(tidy(name), tidy(name))
    if name not in known:
        raise ValueError(f"there is no {noun} {name!r}; the {noun}s are {listing(known, 30)}")
    return name
