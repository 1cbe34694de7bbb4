"""What spreadsheets and typists leave in a table that is not data. All files get the same treatment, and a note."""

import re
import shlex
import unicodedata
from collections import defaultdict
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from betjax.data.file_settings import File
from betjax.data.layout import ROW_NAMES
from betjax.data.spellings import tidy
from betjax.data.tables import STORED_INDEX, listing

_TOTAL = r"(?i:(grand )?totals?:?)"
_NO_TOTALS = "left out the last row, which holds totals"


def name_columns(file: File) -> None:
    """Tidy the names. A column without one is left out if it is empty or numbers the rows, and else is `columnN`."""
    kept: dict[int, str] = {}
    for at, (name, column) in enumerate(zip(map(tidy, file.table.column_names), file.table.columns, strict=True)):
        first_unnamed = not at and name in ("", "Unnamed: 0") and file.table.num_columns > 1
        if name == ROW_NAMES or (first_unnamed and _matches(column, r"\d+").all()):
            file.notes.append("left out the first column, which has no name and only labels the rows")
        elif not name and _matches(column, "").all():
            file.notes.append(f"left out column {at + 1}: no name and no values")
        elif not name.startswith(STORED_INDEX):
            kept[at] = name or f"column{len(kept) + 1}"
    file.table = file.table.select(list(kept)).rename_columns(list(kept.values()))


def drop_filler(files: list[File], paired: bool) -> None:
    """Drop empty rows that only space the others out, and a last row that is labelled as the total."""
    empties = [_empty_rows(file.table) for file in files]
    # Many empty rows, or any in a lone column or between paired rows, are observations with every value missing.
    spacers = all(
        (~np.trim_zeros(~empty, "b")).sum() <= (0 if paired or file.table.num_columns == 1 else max(5, len(empty) / 20))
        for file, empty in zip(files, empties, strict=True)
    )
    for file, empty in zip(files, empties, strict=True):
        if empty.any():
            file.table = file.table.filter(~empty) if spacers and not empty.all() else file.table
            verb = "kept" if len(file.table) == len(empty) else "left out"
            file.notes.append(f"{verb} {count_rows(empty.sum())} with no values")
        totals = (column for column in file.table.columns if re.fullmatch(_TOTAL, str(column[-1]).strip()))
        if len(file.table) > 1 and any(_matches(column, _TOTAL).sum() == 1 for column in totals):
            file.table = file.table[:-1]
            file.notes.append(_NO_TOTALS)


def _matches(column: Any, pattern: str) -> np.ndarray:
    """Which cells, as text, fit a pattern. A null is empty text, and lists fit nothing."""
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return np.zeros(len(column), bool)
    text = column.cast(pa.large_string()).fill_null("")
    return pc.match_substring_regex(text, rf"^\s*({pattern})\s*$").to_numpy()


def _empty_rows(table: pa.Table) -> np.ndarray:
    """Which rows hold nothing, or only dashes, as a ruled line or a row of units may."""
    empty = np.ones(len(table), bool)
    for column in table.columns:
        empty[empty] = _matches(column.filter(empty), "-*")
        if not empty.any():
            break
    return empty


def drop_sums(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop the last row if most of its numbers are the sums of those above."""
    numbers = (column for _, column in frame.iloc[:, :32].items() if column.dtype.kind in "iuf")
    with np.errstate(invalid="ignore", over="ignore"):
        columns = (column.to_numpy(float, na_value=np.nan) for column in numbers)
        sums = [_is_sum(cells[-1], cells[:-1]) for cells in columns if not np.isnan(cells[-1])]
    if sum(sums) <= len(sums) / 2:
        return frame
    notes.append(_NO_TOTALS)
    return frame.iloc[:-1]


def _is_sum(last: float, above: np.ndarray) -> bool:
    return bool(np.isclose(np.nansum(above), last, 1e-6, 0) and abs(last) > 3 * np.fmax.reduce(abs(above), initial=0))


def match_labels(frames: list[pd.DataFrame], files: list[File], name: str, rare: float) -> None:
    """In place, give one spelling to a column's labels that differ only in case, width or a full stop."""
    spelling = _usual_spellings([frame[name].value_counts(sort=False).to_dict() for frame in frames], rare)
    for frame, file in zip(frames, files, strict=True):
        if (odd := frame[name].isin(spelling)).any():
            label = frame[name][odd].iloc[0]
            frame[name] = frame[name].mask(odd, frame[name].map(spelling))
            file.notes.append(
                f"read {listing([label])} as {listing([spelling[label]])} in column {name!r}, and others alike "
                f"({count_rows(odd.sum())}; --type {shlex.quote(name)}=category keeps them apart)"
            )


def _usual_spellings(counts: list[dict], rare: float) -> dict[str, str]:
    """The usual spelling of each slip and of each file's own style. Two that a file often uses are two labels."""
    groups = defaultdict(list)
    for label in dict.fromkeys(chain(*counts)):
        groups[unicodedata.normalize("NFKC", label).casefold().removesuffix(".")].append(label)
    spelling: dict[str, str] = {}
    for labels in (labels for labels in groups.values() if len(labels) > 1):
        uses = [sorted(count.get(label, 0) for label in labels) for count in counts]
        if all(second <= max(1, first * rare) for *_, second, first in uses):
            usual = max(labels, key=lambda label: [count.get(label, 0) for count in counts])
            spelling |= {label: usual for label in labels if label != usual}
    return spelling


def count_rows(count: int) -> str:
    """A number of rows, in words."""
    return f"{count:,} row{'s' * bool(count != 1)}"
