"""Two samples from two files, or from two groups of rows in one."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from betjax.host.reading.cells import as_labels, interpret
from betjax.host.reading.files import Table, blaming, read_table
from betjax.host.reading.settings import Settings, find_column, listing, respellings

_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


class Samples(NamedTuple):
    """Two frames with the same columns, what to call them, and everything assumed or left out in reading them."""

    x: pd.DataFrame
    y: pd.DataFrame
    names: tuple[str, str]
    notes: list[str]


def read_pair(first: str, second: str, settings: Settings) -> Samples:
    """Read two files, and match their columns by name."""
    x, y = read_table(first, settings), read_table(second, settings)
    y = y._replace(frame=y.frame.rename(columns=respellings(y.frame.columns, x.frame.columns)))
    x, y = _select(_drop_filler([x, y], settings.paired), settings)
    _check_columns(x, y)
    x, y = _interpret([x, y], settings)
    _match_label_case(x, y)
    notes = [f"{table.path}: {note}" for table in (x, y) for note in table.notes]
    return Samples(x.frame, y.frame[x.frame.columns], (first, second), notes)


def read_groups(path: str, by: str, groups: Sequence[str] | None, settings: Settings) -> Samples:
    """Read one file, and split it by the column `by`, which is dropped. `groups` picks two of its values."""
    [table] = _drop_filler([read_table(path, settings)], settings.paired)
    with blaming(path):
        by = find_column(by, list(table.frame.columns))
        labels = as_labels(table.frame[by], table.decimal, settings)
        first, second = _choose_groups(labels, groups, settings)
    [table] = _interpret(_select([table], settings._replace(ignore=[*settings.ignore, by])), settings)
    if others := int((~labels.isin([first, second])).sum()):
        table.notes.append(f"left out {_rows(others)} where {by} is neither {first} nor {second}")
    names = f"{by} = {first}", f"{by} = {second}"
    notes = [f"{path}: {note}" for note in table.notes]
    return Samples(table.frame[labels == first], table.frame[labels == second], names, notes)


def _choose_groups(labels: pd.Series, groups: Sequence[str] | None, settings: Settings) -> list[str]:
    found = sorted(labels.dropna().unique())
    if groups is None:
        if len(found) != 2:
            advice = "pick two with --groups A B" if len(found) > 2 else "it needs two"
            raise ValueError(
                f"column {labels.name!r} has {len(found):,} group{'s' * (len(found) != 1)} ({listing(found)}): {advice}"
            )
        return found
    asked = list(as_labels(pd.Series(groups, dtype=object), None, settings).fillna(""))
    chosen = [respellings([group], found).get(group, group) for group in asked]
    if chosen[0] == chosen[1] or not set(chosen) <= set(found):
        raise ValueError(
            f"--groups needs two different values of {labels.name!r} ({listing(found)}), not {listing(groups)}"
        )
    return chosen


def _drop_filler(tables: list[Table], paired: bool) -> list[Table]:
    """Drop empty rows and a row of totals. Empty rows that may be observations stay, in both files alike."""
    empties = [table.frame.isna().all(axis=1).to_numpy() for table in tables]
    spacers = all(
        _inner(empty) <= (0 if paired or table.frame.shape[1] == 1 else max(5, len(empty) / 20))
        for table, empty in zip(tables, empties, strict=True)
    )
    for position, (table, empty) in enumerate(zip(tables, empties, strict=True)):
        if spacers and empty.any() and not empty.all():
            table.notes.append(f"left out {_rows(empty.sum())} with no values")
            table = table._replace(frame=table.frame[~empty])
        if _ends_in_totals(table.frame):
            table.notes.append("left out the last row, which holds totals")
            table = table._replace(frame=table.frame.iloc[:-1])
        tables[position] = table
    return tables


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


def _select(tables: list[Table], settings: Settings) -> list[Table]:
    """Keep the chosen columns. The others are not looked at again, so nothing in them can be an error."""
    known = list(dict.fromkeys(name for table in tables for name in table.frame.columns))
    chosen = {find_column(name, known) for name in settings.columns} or set(known)
    chosen -= {find_column(name, known) for name in settings.ignore}
    if not chosen:
        raise ValueError("no column is left to compare")
    return [table._replace(frame=table.frame.loc[:, table.frame.columns.isin(chosen)]) for table in tables]


def _check_columns(x: Table, y: Table) -> None:
    extras = [
        (one.path, one.frame.columns.difference(other.frame.columns, sort=False)) for one, other in ((x, y), (y, x))
    ]
    if sides := [f"only {path} has {listing(names, 20)}" for path, names in extras if len(names)]:
        shared = len(x.frame.columns.intersection(y.frame.columns))
        advice = "rename them or pass --ignore COLUMN" if shared else "give both the same header, or both none"
        raise ValueError(f"the columns differ: {'; '.join(sides)}: {advice}")


def _interpret(tables: list[Table], settings: Settings) -> list[Table]:
    """Turn text into values, and refuse a column that comes out as one kind of thing here and another there."""
    labels = {find_column(name, list(tables[0].frame.columns)) for name in settings.labels}
    columns: list[dict[str, pd.Series]] = [{} for _ in tables]
    for name in tables[0].frame.columns:
        kinds = {}
        for table, done in zip(tables, columns, strict=True):
            with blaming(table.path):
                if name in labels:
                    done[name] = as_labels(table.frame[name], table.decimal, settings)
                    continue
                done[name], kind, gaps = interpret(table.frame[name], table.decimal, settings)
            if gaps:
                table.notes.append(f"read {listing(gaps)} in column {name!r} as missing")
            if kind:
                kinds[kind] = f"{kind} in {table.path} ({listing(table.frame[name].dropna().unique()[:3])})"
        if len(kinds) > 1:
            raise ValueError(
                f"column {name!r} holds {' but '.join(kinds.values())}: write it the same way in both, or pass "
                f"--missing TEXT, --type {shlex.quote(name)}=category or --ignore {shlex.quote(name)}"
            )
    return [table._replace(frame=pd.DataFrame(done, copy=False)) for table, done in zip(tables, columns, strict=True)]


def _match_label_case(x: Table, y: Table) -> None:
    """Spell y's labels as x does, where "Yes" throughout one file is "YES" throughout the other."""
    for name in x.frame.columns[x.frame.dtypes.map(lambda dtype: dtype.kind == "O")]:
        if spelling := respellings(
            map(str, y.frame[name].dropna().unique()), map(str, x.frame[name].dropna().unique())
        ):
            y.frame[name] = y.frame[name].map(spelling).fillna(y.frame[name])
            y.notes.append(f"matched {listing(sorted(spelling), 3)} in column {name!r} regardless of letter case")


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * bool(count != 1)}"
