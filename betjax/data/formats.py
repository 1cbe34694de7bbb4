"""One local file, in any format, to one Arrow table."""

import csv
import io
import json
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from betjax.data import file_settings as limits
from betjax.data.delimited import read_delimited
from betjax.data.file_settings import EmptyError, File, Settings, check_bytes, check_size, find_name
from betjax.data.tables import listing

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}


def read_file(path: str, settings: Settings) -> File:
    """Read a file by the ending of its name. Text is left as text."""
    with blaming(path), Path(path).open("rb") as source:
        check_bytes(size := Path(path).stat().st_size or limits.MAX_BYTES)  # A pipe has no size.
        file = _READERS.get(Path(path).suffix.lower(), _read_text)(source, size, settings)
        check_size(*file.table.shape)
        if not all(file.table.shape):
            raise EmptyError("has no rows of data")
        file.path = path
        return file


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Turn any failure into a `ValueError` that names the file."""
    try:
        yield
    except UnicodeError as error:
        raise ValueError(
            f"{path}: is not {getattr(error, 'encoding', 'plain')} text: name its encoding, such as --encoding "
            "cp1252 or --encoding utf-16. Other formats need their usual endings (.gz, .parquet, .xlsx)"
        ) from error
    except MemoryError as error:
        raise ValueError(f"{path}: does not fit in memory: compare a random sample of its rows") from error
    except Exception as error:  # Each decompressor and parser has exception types of its own.
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0] or type(error).__name__
        raise ValueError(f"{path}: {cause}") from error


def _read_parquet(source: Any, size: int, _: Settings) -> File:
    file = parquet.ParquetFile(source, pre_buffer=False)
    check_size(file.metadata.num_rows, file.metadata.num_columns)
    return _gathered(file.iter_batches(4096, use_threads=False), file.schema_arrow, size)


def _read_arrow(source: Any, size: int, _: Settings) -> File:
    if not source.peek().startswith(b"ARROW1"):
        return _gathered(stream := pa.ipc.open_stream(source), stream.schema, size)
    file = pa.ipc.open_file(source)
    return _gathered(map(file.get_batch, range(file.num_record_batches)), file.schema, size)


def _gathered(batches: Iterator[Any], schema: pa.Schema, size: int) -> File:
    kept, total = [], 0
    for batch in batches:
        kept.append(batch)
        check_bytes(total := total + batch.nbytes, size)
    return File(pa.Table.from_batches(kept, schema).flatten(), [])


def _read_sheet(source: Any, size: int, settings: Settings) -> File:
    """A sheet is read as the text that saving it as CSV would give, with every digit of its numbers."""
    if zipfile.is_zipfile(source):
        check_bytes(sum(member.file_size for member in zipfile.ZipFile(source).infolist()), size)
    book, text = CalamineWorkbook.from_path(source.name), io.StringIO()
    shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    name = find_name(settings.sheet or shown[0], book.sheet_names, "sheet")
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False) or [[""]]
    csv.writer(text, lineterminator="\n").writerows([_spelled(cell, settings) for cell in row] for row in rows)
    file = read_delimited(text.getvalue().encode(), settings._replace(sep=","))
    file.notes += [f"read the sheet {name!r} (--sheet picks another)"] * (len(shown) > 1 and not settings.sheet)
    return file


def _read_json(text: str, settings: Settings) -> File:
    """A record on each line, or a list of them. Arrow's reader would refuse NaN, and a key with mixed types."""
    listed = text if text.lstrip().startswith("[") else "[" + re.sub(r"}(\s*\n\s*){", r"},\1{", text) + "]"
    try:
        records = [dict(_flattened(record)) for record in json.loads(listed)]
    except (json.JSONDecodeError, AttributeError) as error:
        raise ValueError(f"needs one JSON object on each line (see line {getattr(error, 'lineno', 1):,})") from error
    if len(records) == 1 and re.search(r'":\s*[\[{]', text):
        raise ValueError('is one nested JSON object: save an object for each row, as with to_json(orient="records")')
    names = dict.fromkeys(name for record in records for name in record)
    check_size(len(records), len(names))
    return File(pa.table({name: [_spelled(row.get(name), settings) for row in records] for name in names}), [], ".")


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, cell in record.items():
        yield from _flattened(cell, f"{prefix}{name}.") if isinstance(cell, dict) else [(prefix + name, cell)]


def _spelled(cell: Any, settings: Settings) -> str:
    """A cell as text, so that it is typed with the text around it. 1.125 gets a zero, lest it be taken for 1,125."""
    if type(cell) is not float:
        return "" if cell is None else str(cell)
    return re.sub(r"(?<=\.\d{3})$", "0", repr(cell).removesuffix(".0")).replace(".", settings.decimal or ".")


def _read_text(source: Any, size: int, settings: Settings) -> File:
    stream, name = _unpacked(source)
    text = io.BytesIO()
    with io.TextIOWrapper(stream, settings.encoding) as lines:
        while piece := lines.read(limits.MAX_LINE // 4) + lines.readline(limits.MAX_LINE):
            if len(piece) - piece.rfind("\n", 0, -1) > limits.MAX_LINE:
                raise ValueError(f"has a line over the limit of {limits.MAX_LINE:,} characters")
            if "\0" in piece:
                raise UnicodeError
            text.write(piece.encode() + b"\n" * (piece[-1] != "\n"))
            check_bytes(text.tell(), size)
    if {".json", ".jsonl", ".ndjson"}.isdisjoint(Path(name.lower()).suffixes[-2:]):
        return read_delimited(text.getvalue() or b"\n", settings)
    return _read_json(text.getvalue().decode(), settings)


def _unpacked(source: Any) -> tuple[Any, str]:
    """The bytes within a file, and their name."""
    ending = Path(source.name).suffix.lower()
    if ending == ".zip":
        archive = zipfile.ZipFile(source)
        names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
        if len(names) != 1:
            raise ValueError(f"holds {len(names)} files ({listing(names)}): unzip it, and name one")
        return archive.open(names[0]), names[0]
    if ending in _CODECS:
        return pa.CompressedInputStream(source, _CODECS[ending]), source.name
    return lzma.LZMAFile(source) if ending == ".xz" else source, source.name


_READERS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), _read_parquet),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), _read_arrow),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _read_sheet),
}
