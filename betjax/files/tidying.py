"""What spreadsheets and typists leave in a table that is not data. Both files get the same treatment, and a note."""

import re
import shlex
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from itertools import chain

import numpy as np
import pandas as pd

from betjax.files.files import Table
from betjax.files.settings import listing

_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


def drop_filler(tables: list[Table], paired: bool) -> list[Table]:
    """Drop empty columns that have no name, empty rows that only space the others out, and a row of totals."""
    unnamed = [table.frame.filter(regex=r"^column\d+$").count() for table in tables]
    blank = pd.concat(unnamed).groupby(level=0).sum().loc[lambda counts: counts == 0].index
    empties = [_empty_rows(table.frame) for table in tables]
    # Many empty rows, or any in a lone column or between paired rows, are observations with every value missing.
    spacers = all(
        _inner(empty) <= (0 if paired or table.frame.shape[1] == 1 else max(5, len(empty) / 20))
        for table, empty in zip(tables, empties, strict=True)
    )
    return [_trim(table, blank, empty, spacers) for table, empty in zip(tables, empties, strict=True)]


def _empty_rows(frame: pd.DataFrame) -> np.ndarray:
    """Which rows hold nothing, or only dashes, as a ruled line or a row of units may."""
    empty = frame.select_dtypes(exclude=["object", "string"]).isna().all(axis=1).to_numpy(copy=True)
    texts = frame[empty].select_dtypes(["object", "string"])
    empty[empty] = (texts.isna() | texts.isin(["-", "--", "---"])).all(axis=1)
    return empty


def _trim(table: Table, blank: pd.Index, empty: np.ndarray, spacers: bool) -> Table:
    frame, notes = table.frame, list(table.notes)
    if len(blank := frame.columns.intersection(blank)):
        frame = frame.drop(columns=blank)
        notes.append(f"left out {listing(blank)}: no name and no values")
    if empty.any():
        spacers = spacers and not empty.all()
        frame = frame[~empty] if spacers else frame
        notes.append(f"{'left out' if spacers else 'kept'} {count_rows(empty.sum())} with no values")
    if _ends_in_totals(frame):
        frame = frame.iloc[:-1]
        notes.append("left out the last row, which holds totals")
    return table._replace(frame=frame, notes=notes)


def _inner(empty: np.ndarray) -> int:
    """How many empty rows have a filled one below them."""
    return int((~np.trim_zeros(~empty, "b")).sum())


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Whether the last row alone is labelled "Total", or most of its numbers are the sums of those above."""
    last = frame.iloc[-1]
    if any(isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) and (frame[name] == cell).sum() == 1
           for name, cell in last.items()):  # fmt: skip
        return len(frame) > 1
    numbers = frame.select_dtypes("number", exclude="timedelta").iloc[:, :32].astype(float)
    above, totals = numbers.iloc[:-1], numbers.iloc[-1]
    with np.errstate(invalid="ignore", over="ignore"):
        sums = np.isclose(above.sum(), totals, rtol=1e-6, atol=0) & (totals.abs() > 3 * above.abs().max())
    return bool(sums.sum() > totals.count() / 2)


def match_labels(tables: list[Table], exact: Collection[str]) -> None:
    """In place, give one spelling to labels that differ only in case, width or a full stop, except in `exact`."""
    for name, dtype in tables[0].frame.dtypes.items():
        if dtype.kind != "O" or name in exact:
            continue
        spelling = _spellings([table.frame[name].value_counts().to_dict() for table in tables])
        for table in tables:
            if (odd := table.frame[name].isin(spelling)).any():
                label = table.frame[name][odd].iloc[0]
                table.frame[name] = table.frame[name].mask(odd, table.frame[name].map(spelling))
                table.notes.append(
                    f"read {listing([label])} as {listing([spelling[label]])} in column {name!r}, and others alike "
                    f"({count_rows(odd.sum())}; --type {shlex.quote(str(name))}=category keeps them apart)"
                )


def _spellings(counts: list[dict]) -> dict[str, str]:
    """The usual spelling of each slip and of each file's own style. Two that a file often uses are two labels."""
    groups = defaultdict(list)
    for label in dict.fromkeys(chain(*counts)):
        groups[unicodedata.normalize("NFKC", label).casefold().removesuffix(".")].append(label)
    spelling: dict[str, str] = {}
    for labels in (labels for labels in groups.values() if len(labels) > 1):
        uses = [sorted(count.get(label, 0) for label in labels) for count in counts]
        if all(second <= max(1, first / 50) for *_, second, first in uses):
            usual = max(labels, key=lambda label: [count.get(label, 0) for count in counts])
            spelling |= {label: usual for label in labels if label != usual}
    return spelling


def count_rows(count: int) -> str:
    """A number of rows, in words."""
    return f"{count:,} row{'s' * bool(count != 1)}"
