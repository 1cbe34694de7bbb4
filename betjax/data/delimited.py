"""Delimited text to a table of text."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from betjax.data import file_settings as limits
from betjax.data.file_settings import EmptyError, File, Settings, check_size
from betjax.data.layout import find_layout
from betjax.data.spellings import needed_marks
from betjax.data.tables import listing

_FEWEST_LINES, _HEAD_CHARACTERS = 12, 2**16
_SEPARATORS = ";\t|,"  # Where two would do, commas are the likelier to be decimal marks.
_MARKUP = re.compile(rb"\s*<(!doctype|!--|\?xml|html|head|body|table|meta|div)", re.IGNORECASE)


def read_delimited(text: bytes, settings: Settings) -> File:
    """Split UTF-8 text with Unix line ends into its fields."""
    if _MARKUP.match(text):
        raise ValueError("is HTML or XML, not a table: if it is a web page, download the file that it links to")
    head = list(_head(text, settings.skip))
    sep = settings.sep or _sniff(head[settings.skip :])
    if sep == " " or any(f'{sep} "' in line for line in head):  # Arrow takes such spaces for part of a field.
        text = re.sub(rf'(?m)("[^"]*")|(?<=[{re.escape(sep)}]) +|^ +| +$'.encode(), rb"\1", text)
        head = list(_head(text, settings.skip))
    csv.field_size_limit(limits.MAX_LINE)
    reader = csv.reader(head, delimiter=sep)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    start, names, notes = find_layout(rows, settings, sep, quoted=head[0].startswith('"'))
    if start == len(rows):
        raise EmptyError("has no rows of data")
    check_size(text.count(b"\n") - start, len(names))
    table = _fields(text, len("".join(head[: (0, *ends)[start]]).encode()), sep, names)
    marks = needed_marks(islice((cell.strip() for row in rows[start:] for cell in row), 20_000))
    return File(table, notes, next(iter(marks)) if len(marks) == 1 else "." if sep == "," and not marks else None)


def _fields(text: bytes, offset: int, sep: str, names: list[str]) -> pa.Table:
    """The rows from `offset` on. Names the first whose fields do not line up with the columns."""
    misfits = []

    def judge(row: Any) -> str:
        misfits.append(row)
        return "error" if row.text.strip(sep + " \t") else "skip"

    bad_rows = {"ignore_empty_lines": len(names) > 1, "invalid_row_handler": judge}
    try:
        table = read_csv(
            pa.py_buffer(text)[offset:],
            ReadOptions(column_names=names, block_size=limits.MAX_LINE, use_threads=False),
            ParseOptions(delimiter=sep, newlines_in_values=True, **bad_rows),
            ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        for row in misfits[-1:]:
            line = text.count(b"\n", 0, text.find(f"\n{row.text.rstrip(chr(10))}\n".encode()) + 1) + 1
            raise ValueError(
                f"line {line:,} has {row.actual_columns} field{'s' * (row.actual_columns > 1)} where the table has "
                f"{len(names)} ({listing([row.text])}): mend or remove it, or pass --sep if that is not {sep!r}"
            ) from None
        raise
    if len(table) and (last := table.columns[-1][-1].as_py()).endswith("\n") and text.endswith(last[-2:].encode()):
        raise ValueError(f"has a quote that is never closed, before {listing([last])}")
    return table


def _head(text: bytes, skip: int) -> Iterator[str]:
    """The first lines, ending outside quotes if they can."""
    size = quotes = 0
    for count, line in enumerate(io.BytesIO(text), 1 - skip):
        yield line.decode()
        size, quotes = size + len(line) * (count > 0), quotes + line.count(b'"')
        slack = 4 if quotes % 2 else 1
        if count >= _FEWEST_LINES * slack and size > _HEAD_CHARACTERS * slack:
            return


def _sniff(head: list[str]) -> str:
    """The separator, by Python's sniffer. A space counts only after a quoted field, as R writes them."""
    if sum(bool(re.match(r'"[^"]*" +[^\s,;|]', line)) for line in head) >= len(head) / 2:
        return " "
    # Quoted text says nothing of the separator, and the sniffer can take minutes over it.
    lines = re.sub(r"\"[^\"]*\"|[\"']", "", "".join(filter(str.strip, head))).split("\n")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    for sample in (lines, lines[len(lines) // 2 :]):  # A long title can outweigh a short table.
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(sample), _SEPARATORS).delimiter
    return ","
