"""One local file to one table."""

import csv
import glob
import io
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pandas.io.common import get_handle  # type: ignore[import-not-found,unused-ignore]

from betjax.files import settings as limits
from betjax.files.layout import Layout, find_layout
from betjax.files.settings import Settings, check_size, listing, name_columns

_FEWEST_LINES, _HEAD_CHARACTERS = 12, 2**16
_SEPARATORS = ";\t|,"  # Where two would do, commas are the likelier to be decimal marks.


class Table(NamedTuple):
    """A file's columns, with plain numbers parsed and other cells still text, and what was assumed to read them."""

    path: str
    frame: pd.DataFrame
    decimal: str | None
    notes: list[str]


def read_table(path: str, settings: Settings) -> Table:
    """Read a delimited text file, compressed or not, or a Parquet file."""
    with blaming(path), tempfile.TemporaryDirectory(prefix="betjax-") as scratch:
        file = _regular_file(Path(path).absolute(), Path(scratch))
        if file.suffix.lower() in (".parquet", ".pq", ".parq"):
            table = Table(path, _read_parquet(file), settings.decimal, [])
        else:
            table = Table(path, *_read_delimited(file, settings))
        if table.frame.empty:
            raise ValueError("has no rows of data")
        return table


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Turn any failure into a `ValueError` that names the file."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path}: is not {getattr(error, 'encoding', 'plain')} text: name its encoding, such as --encoding "
            "cp1252 or --encoding utf-16. Compressed and Parquet files need their usual endings (.gz, .parquet)"
        ) from error
    except Exception as error:  # Each decompressor and parser has exception types of its own.
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0] or type(error).__name__
        raise ValueError(f"{path}: {cause}") from error


def _regular_file(file: Path, scratch: Path) -> Path:
    if file.suffix.lower() in (".xls", ".xlsx", ".ods", ".json", ".jsonl", ".npy", ".feather", ".pkl"):
        raise ValueError(f"{file.suffix} files cannot be read: save the table as CSV, TSV or Parquet")
    if file.is_fifo():  # A pipe can be read only once.
        with file.open("rb") as pipe, (file := scratch / f"piped-{file.name}").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    if file.stat().st_size > limits.MAX_BYTES:
        raise ValueError(f"is over the limit of {limits.MAX_BYTES >> 30} GiB: compare a random sample of its rows")
    return file


def _read_parquet(file: Path) -> pd.DataFrame:
    import duckdb

    file.open("rb").close()
    with duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}) as database:
        # DuckDB would otherwise expand * and [] in the path, and add a column for a folder named like day=1.
        table = database.read_parquet(glob.escape(str(file)), hive_partitioning=False)
        check_size(*table.shape)
        frame = table.df()
    # pandas stores a frame's index under such names, and an index is not data.
    frame = frame.drop(columns=frame.filter(regex=r"^__index_level_\d+__$").columns)
    return frame.set_axis(name_columns(list(frame.columns)), axis=1)


def _read_delimited(file: Path, settings: Settings) -> tuple[pd.DataFrame, str | None, list[str]]:
    head = _head(file, settings)
    sep = settings.sep or _sniff(head[settings.skip :])
    dialect: dict[str, Any] = {"delimiter": sep, "skipinitialspace": True}
    layout = find_layout(list(csv.reader(head, **dialect)), dialect, settings)
    # Half the rows that the file's size suggests: enough to refuse a vast file without reading it.
    check_size(len(head) * file.stat().st_size // sum(map(len, head)) // 2, len(layout.names))
    try:
        frame = _parse(file, dialect, layout, settings)
    except (pd.errors.ParserError, pd.errors.ParserWarning):
        _check_rows(file, dialect, layout, settings)
        raise
    check_size(*frame.shape)
    if late := {name for name, dtype in frame.dtypes.items() if dtype.kind == "O"}.difference(layout.text):
        # Text further down leaves such a column part parsed and part not, so its spellings are read again.
        frame = _parse(file, dialect, layout._replace(text=[*layout.text, *map(str, late)]), settings)
    if frame.iloc[:, -1].isna().any():  # pandas pads a short row without a word.
        _check_rows(file, dialect, layout, settings)
    notes = layout.notes
    if markers := sorted(layout.cells.intersection(settings.missing) - {""}):
        notes = [*notes, f"read {listing(markers)} as missing (--missing changes this)"]
    return frame, layout.decimal, notes


def _lines(file: Path, settings: Settings) -> Iterator[str]:
    csv.field_size_limit(limits.MAX_LINE)
    with get_handle(file, "rb", compression="infer", is_text=False) as opened:
        text = io.TextIOWrapper(opened.handle, settings.encoding)
        while line := text.readline(limits.MAX_LINE):
            if len(line) == limits.MAX_LINE:
                raise ValueError(f"has a line over the limit of {limits.MAX_LINE:,} characters")
            yield line


def _head(file: Path, settings: Settings) -> list[str]:
    """The first lines, ending outside quotes if they can."""
    lines = _lines(file, settings)
    skipped, head, size, quotes = list(islice(lines, settings.skip)), [], 0, 0
    for line in lines:
        head.append(line)
        size, quotes = size + len(line), quotes + line.count('"')
        slack = 4 if quotes % 2 else 1
        if len(head) >= _FEWEST_LINES * slack and size > _HEAD_CHARACTERS * slack:
            break
    if not "".join(head).strip():
        raise ValueError("is empty" + (f" after the {settings.skip} lines of --skip" if settings.skip else ""))
    if "".join(head).count("\0") > size / 4:
        raise UnicodeError
    return skipped + head


def _sniff(head: list[str]) -> str:
    """The separator, by the sniffer that pandas' reader uses. That would show it the first line alone, title or not."""
    # Quoted text says nothing of the separator, and the sniffer can take minutes over it.
    lines = re.sub(r"\"[^\"]*\"|[\"']", "", "".join(filter(str.strip, head))).split("\n")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    for sample in (lines, lines[len(lines) // 2 :]):  # A long title can outweigh a short table.
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(sample), _SEPARATORS).delimiter
    return ","


def _parse(file: Path, dialect: dict[str, Any], layout: Layout, settings: Settings) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        return pd.read_csv(
            file,
            **dialect,
            encoding=settings.encoding,
            skiprows=layout.start,
            nrows=limits.MAX_CELLS // len(layout.names) + 1,
            header=None,
            names=layout.names,
            index_col=False,
            dtype=dict.fromkeys(layout.text, object),
            decimal=layout.decimal or ".",
            na_values=["", *settings.missing],
            keep_default_na=False,
            skip_blank_lines=len(layout.names) > 1,
        )


def _check_rows(file: Path, dialect: dict[str, Any], layout: Layout, settings: Settings) -> None:
    """Name the first row whose fields do not line up with the columns."""
    rows, width = csv.reader(_lines(file, settings), **dialect), len(layout.names)
    for row in islice(rows, layout.start, None):
        if len(row) != width and (len(row) > width or any(map(str.strip, row))):
            raise ValueError(
                f"line {rows.line_num:,} has {len(row)} field{'s' * (len(row) > 1)} where the table has {width} "
                f"({listing(row, 4)}): mend or remove that line, or pass --sep if the separator is not "
                f"{dialect['delimiter']!r}"
            )
