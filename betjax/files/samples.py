"""Typed frames from files, and two samples from two files or from two groups of rows in one."""

import functools
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from betjax.files import tidying
from betjax.files.formats import blaming, read_file
from betjax.files.settings import File, Settings, find_name, respellings
from betjax.tables.options import Options, check_options
from betjax.tables.parsing import StrayError, Style, parse
from betjax.tables.schema import Schema
from betjax.tables.spellings import plain_label
from betjax.tables.tables import Table, as_table, from_arrow, listing

_RARE_LABEL, _RARE_GROUP = 1 / 50, 1 / 4  # of a label's usual spelling, below which another is a slip
_MOST_ASIDE = 64
_GAPS = ("?", "-", "--", ".", "none", "na", "n/a", "nan", "null", "#div/0!", "#value!", "#ref!", "#num!", "#n/a")

Frames = list[pd.DataFrame]


class Samples(NamedTuple):
    """Two frames with the same columns, what to call them, and everything assumed or left out in reading them."""

    x: pd.DataFrame
    y: pd.DataFrame
    names: tuple[str, str]
    notes: list[str]
    aside: tuple[pd.DataFrame, pd.DataFrame]
    """The same rows of the columns that are not compared, which may show how they were sampled."""

    def column(self, name: str) -> str:
        """The column that `name` means, in any letter case."""
        return find_name(name, list(self.x.columns))


def read_pair(first: str, second: str, settings: Settings) -> Samples:
    """Read two files, and match their columns by name."""
    (x, y), asides, notes = read_frames([first, second], settings)
    return Samples(x, y, (first, second), notes, (asides[0], asides[1]))


def read_groups(path: str, by: str, groups: Sequence[str] | None, settings: Settings) -> Samples:
    """Read one file, and split it by the column `by`, which is dropped. `groups` picks two of its values."""
    [frame], [aside], notes = read_frames([path], settings, by)
    labels = frame.pop(by := find_name(by, list(frame.columns)))
    with blaming(path):
        first, second = _choose_groups(labels, groups)
    if others := int((~labels.isin([first, second])).sum()):
        notes.append(f"{path}: left out {tidying.count_rows(others)} where {by} is neither {first} nor {second}")
    x, y = labels == first, labels == second
    return Samples(frame[x], frame[y], (f"{by} = {first}", f"{by} = {second}"), notes, (aside[x], aside[y]))


def read_frames(paths: Sequence[str], settings: Settings, by: str = "") -> tuple[Frames, Frames, list[str]]:
    """The compared columns of one file or two, with `by` as labels; the other columns that they share; and notes."""
    files = [read_file(path, settings) for path in paths]
    for file in files:
        tidying.name_columns(file)
    tidying.drop_filler(files, settings.paired)
    schema, options, tables = _matched(files, settings, by)
    names = list(map(str, schema.names))
    kinds: dict[Any, str] = {find_name(by, names): "category"} if by else {}
    frames = [_frame(file, table, kinds | options.types, settings) for file, table in zip(files, tables, strict=True)]
    typed = [as_table(frame, path).typed() for frame, path in zip(frames, paths, strict=True)]
    for name, kind in zip(names, schema.typed(typed, options).kinds, strict=True):
        if kind == "category" and name not in options.types:
            tidying.match_labels(frames, files, name, _RARE_GROUP if name in kinds else _RARE_LABEL)
    for name in files[0].units.keys() & files[-1].units.keys():
        if files[0].units[name] != files[-1].units[name]:
            sides = (f"numbers in {file.units[name] or 'no unit'} in {file.path}" for file in files)
            raise ValueError(
                f"column {name!r} holds {' but '.join(sides)}: write it the same way in both, or ignore it"
            )
    shared = set(files[0].notes) & set(files[1].notes) if files[1:] else ()
    notes = (f"{'each file' if note in shared else file.path}: {note}" for file in files for note in file.notes)
    others = set(files[0].table.column_names) & set(files[-1].table.column_names) - set(names)
    asides = [
        _aside(file, sorted(others), settings).reindex(frame.index) for file, frame in zip(files, frames, strict=True)
    ]
    return frames, asides, list(dict.fromkeys(notes))


def _matched(files: list[File], settings: Settings, by: str) -> tuple[Schema, Options, list[Table]]:
    """The chosen columns of each file, with names taken in any letter case. Nothing in the others can be an error."""
    first, last = files[0].table.column_names, files[-1].table.column_names
    respelled = respellings(last, first)
    headers = first, [respelled.get(name, name) for name in last]
    find = functools.partial(find_name, known=list(dict.fromkeys(headers[0] + headers[1])))
    kept = [find(by)] if by else []
    columns = [*map(find, settings.columns), *kept] if settings.columns else None
    types = {find(name): kind for name, kind in settings.types.items()}
    options = check_options(0.05, 0, True, False, columns, set(map(find, settings.ignore)) - set(kept), types)
    tables = [
        Table(file.path, len(file.table), names, file.table.columns)
        for file, names in zip(files, headers, strict=False)
    ]
    schema = Schema.of(tables, options, sort=False)
    return schema, options, [schema.match(table, options) for table in tables]


def _frame(file: File, table: Table, kinds: dict[Any, str], settings: Settings) -> pd.DataFrame:
    style, columns, gaps = _style(file, settings), {}, set()
    for name, column in zip(map(str, table.names), table.columns, strict=True):
        with blaming(file.path):
            try:
                found = parse(column, kinds.get(name), style)
            except StrayError as stray:
                raise ValueError(_stray_message(name, *stray.args)) from None
        zoned = getattr(found.values.type, "tz", None)  # A file's dates are all in UTC, with or without a zone.
        columns[name] = found.values.cast(pa.timestamp(found.values.type.unit)) if zoned else found.values
        gaps |= set(found.gaps) - {""}
        if found.unit is not None:
            file.units[name] = found.unit
    if gaps:
        file.notes.append(f"read {listing(sorted(gaps))} as missing (see --missing)")
    return tidying.drop_sums(from_arrow(columns), file.notes)


def _aside(file: File, names: list[str], settings: Settings) -> pd.DataFrame:
    """Columns typed where that works, and as they are where it does not."""
    columns = {name: file.table.column(file.table.column_names.index(name)) for name in names[:_MOST_ASIDE]}
    for name, column in columns.items():
        with suppress(ValueError, pa.ArrowException):
            columns[name] = parse(column, None, _style(file, settings)).values
    return from_arrow(columns)


def _style(file: File, settings: Settings) -> Style:
    return Style(settings.decimal, file.decimal, settings.dates, _GAPS, settings.missing)


def _stray_message(name: str, text: str, row: int, kind: str) -> str:
    return (
        f"column {name!r} holds {kind}s, but data row {row + 1:,} has {listing([text])}: mend or remove it, or pass "
        f"--missing {shlex.quote(text[:60])} if it means no value, --type {shlex.quote(name)}=category or "
        f"--ignore {shlex.quote(name)}{' (or --skip N, if the column names are further down)' * int(row < 3)}"
    )


def _choose_groups(labels: pd.Series, groups: Sequence[str] | None) -> list[str]:
    found, blanks = sorted(labels.dropna().unique()), int(labels.isna().sum())
    hint = f". It is missing in {tidying.count_rows(blanks)}; if NA or the like is a group, pass --missing ''"
    if groups is None and len(found) == 2:
        return found
    asked = [plain_label(group) for group in groups or ()]
    chosen = [respellings([group], found).get(group, group) for group in asked]
    if len(set(chosen) & set(found)) != 2:
        count = f"{len(found):,} group{'s' * (len(found) != 1)}"
        advice = f"pick two with --groups A B{f', not {listing(asked)}' * bool(asked)}" if found[1:] else "it needs two"
        raise ValueError(f"column {labels.name!r} has {count} ({listing(found)}): {advice}{hint * bool(blanks)}")
    return chosen
