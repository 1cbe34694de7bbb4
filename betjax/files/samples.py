"""Two samples from two files, or from two groups of rows in one."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from betjax.files.cells import as_labels, interpret
from betjax.files.files import Table, blaming, read_table
from betjax.files.settings import Settings, find_column, listing, respellings
from betjax.files.tidying import count_rows, drop_filler, match_labels


class Samples(NamedTuple):
    """Two frames with the same columns, what to call them, and everything assumed or left out in reading them."""

    x: pd.DataFrame
    y: pd.DataFrame
    names: tuple[str, str]
    notes: list[str]

    def column(self, name: str) -> str:
        """The column that `name` means, in any letter case."""
        return find_column(name, list(self.x.columns))


def read_pair(first: str, second: str, settings: Settings) -> Samples:
    """Read two files, and match their columns by name."""
    x, y = read_table(first, settings), read_table(second, settings)
    y = y._replace(frame=y.frame.rename(columns=respellings(y.frame.columns, x.frame.columns)))
    x, y = _select(drop_filler([x, y], settings.paired), settings)
    _check_columns(x, y)
    x, y = _interpret([x, y], settings)
    notes = [f"{'each file' if note in y.notes else first}: {note}" for note in x.notes]
    notes += [f"{second}: {note}" for note in y.notes if note not in x.notes]
    return Samples(x.frame, y.frame[x.frame.columns], (first, second), notes)


def read_groups(path: str, by: str, groups: Sequence[str] | None, settings: Settings) -> Samples:
    """Read one file, and split it by the column `by`, which is dropped. `groups` picks two of its values."""
    [table] = drop_filler([read_table(path, settings)], settings.paired)
    with blaming(path):
        by = find_column(by, list(table.frame.columns))
        labels = as_labels(table.frame[by], table.decimal, settings)
        first, second = _choose_groups(labels, groups, settings)
    [table] = _interpret(_select([table], settings._replace(ignore=[*settings.ignore, by])), settings)
    if others := int((~labels.isin([first, second])).sum()):
        table.notes.append(f"left out {count_rows(others)} where {by} is neither {first} nor {second}")
    names = f"{by} = {first}", f"{by} = {second}"
    notes = [f"{path}: {note}" for note in table.notes]
    return Samples(table.frame[labels == first], table.frame[labels == second], names, notes)


def _choose_groups(labels: pd.Series, groups: Sequence[str] | None, settings: Settings) -> list[str]:
    found = sorted(labels.dropna().unique())
    blanks = int(labels.isna().sum())
    hint = f". It is missing in {count_rows(blanks)}; if NA or the like is a group, pass --missing ''" * bool(blanks)
    if groups is None:
        if len(found) != 2:
            count = f"{len(found):,} group{'s' * (len(found) != 1)}"
            advice = "pick two with --groups A B" if len(found) > 2 else "it needs two"
            raise ValueError(f"column {labels.name!r} has {count} ({listing(found)}): {advice}{hint}")
        return found
    asked = list(as_labels(pd.Series(groups, dtype=object), None, settings).fillna(""))
    chosen = [respellings([group], found).get(group, group) for group in asked]
    if chosen[0] == chosen[1] or not set(chosen) <= set(found):
        raise ValueError(
            f"--groups needs two different values of {labels.name!r} ({listing(found)}), not {listing(groups)}{hint}"
        )
    return chosen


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
        advice = (
            "rename them or pass --ignore COLUMN" if shared else "give both the same header, or both none (see --skip)"
        )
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
    tables = [table._replace(frame=pd.DataFrame(done, copy=False)) for table, done in zip(tables, columns, strict=True)]
    match_labels(tables, labels)
    return tables
