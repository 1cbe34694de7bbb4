"""Typed frames from files, and two samples from two files or from two groups of rows in one."""

import functools
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from betjax.data import tidying
from betjax.data.file_settings import File, Settings, find_name, respellings
from betjax.data.formats import blaming, read_file
from betjax.data.options import Options, check_options
from betjax.data.parsing import Parsed, StrayError, Style, parse
from betjax.data.schema import Schema
from betjax.data.spellings import plain_label
from betjax.data.tables import Table, as_table, from_arrow, listing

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


class Groups(NamedTuple):
    """The rows of one file that belong to a group, with the same parts as `Samples`."""

    frame: pd.DataFrame
    aside: pd.DataFrame
    by: str
    control: str
    notes: list[str]


def read_groups(
    path: str, by: str, groups: Sequence[str] | None, settings: Settings, control: str | None = None
) -> Groups:
    """Read one file, with its column `by` as labels. `groups` picks two of them, or `control` the first of all."""
    [frame], [aside], notes = read_frames([path], settings, by)
    labels = frame[by := find_name(by, list(frame.columns))]
    with blaming(path):
        chosen = _choose_groups(labels, groups, control)
    kept = labels.isin(chosen)
    if others := int((~kept).sum()):
        notes.append(f"{path}: left out {tidying.count_rows(others)} where {by} is none of {listing(chosen)}")
    return Groups(frame[kept], aside[kept], by, chosen[0], notes)


def read_frames(paths: Sequence[str], settings: Settings, by: str = "") -> tuple[Frames, Frames, list[str]]:
    """The compared columns of one file or two, with `by` as labels; the other columns that they share; and notes."""
    files = [read_file(path, settings) for path in paths]
    for file in files:
        tidying.name_columns(file)
    tidying.drop_filler(files, settings.paired)
    schema, options = _matched(files, settings, by)
    names = list(map(str, schema.names))
    kinds: dict[Any, str] = {find_name(by, names): "category"} if by else {}
    frames = [_frame(file, names, kinds | options.types, settings) for file in files]
    schema = schema.typed([as_table(frame, path).typed() for frame, path in zip(frames, paths, strict=True)], options)
    for name, kind in zip(names, schema.kinds, strict=True):
        if kind == "category" and name not in options.types:
            tidying.match_labels(frames, files, name, _RARE_GROUP if name in kinds else _RARE_LABEL)
        if len({file.units[name] for file in files if name in file.units}) > 1:
            sides = " but ".join(f"numbers in {file.units[name] or 'no unit'} in {file.path}" for file in files)
            raise ValueError(f"column {name!r} holds {sides}: write it the same way in both, or ignore it")
    others = sorted(set(files[0].table.column_names) & set(files[-1].table.column_names) - set(names))[:_MOST_ASIDE]
    asides = [_aside(file, others, settings).reindex(frame.index) for file, frame in zip(files, frames, strict=True)]
    shared = set(files[0].notes) & set(files[1].notes) if files[1:] else ()
    notes = (f"{'each file' if note in shared else file.path}: {note}" for file in files for note in file.notes)
    return frames, asides, list(dict.fromkeys(notes))


def _matched(files: list[File], settings: Settings, by: str) -> tuple[Schema, Options]:
    """The chosen columns, with names taken in any letter case. Nothing in the others can be an error."""
    respelled = respellings(files[-1].table.column_names, files[0].table.column_names)
    files[-1].table = files[-1].table.rename_columns(respelled)
    tables = [Table(file.path, len(file.table), file.table.column_names, file.table.columns) for file in files]
    find = functools.partial(
        find_name, known=list(dict.fromkeys(str(name) for table in tables for name in table.names))
    )
    kept = [find(by)] if by else []
    columns = [*map(find, settings.columns), *kept] if settings.columns else None
    types = {find(name): kind for name, kind in settings.types.items()}
    options = check_options(0.05, 0, True, False, columns, set(map(find, settings.ignore)) - set(kept), types)
    schema = Schema.of(tables, options, sort=False)
    for table in tables:
        schema.match(table, options)
    return schema, options


def _frame(file: File, names: list[str], kinds: dict[Any, str], settings: Settings) -> pd.DataFrame:
    with blaming(file.path):
        parsed = {name: _parsed(file, name, kinds.get(name), settings) for name in names}
    file.units = {name: found.unit for name, found in parsed.items() if found.unit is not None}
    if gaps := sorted({gap for found in parsed.values() for gap in found.gaps} - {""}):
        file.notes.append(f"read {listing(gaps)} as missing (see --missing)")
    return tidying.drop_sums(from_arrow({name: found.values for name, found in parsed.items()}), file.notes)


def _aside(file: File, names: list[str], settings: Settings) -> pd.DataFrame:
    """Columns typed where that works, and as they are where it does not."""
    columns = {name: file.table[name] for name in names if file.table.column_names.count(name) == 1}
    for name in columns:
        with suppress(ValueError, pa.ArrowException):
            columns[name] = _parsed(file, name, None, settings).values
    return from_arrow(columns)


def _parsed(file: File, name: str, kind: str | None, settings: Settings) -> Parsed:
    style = Style(settings.decimal, file.decimal, settings.dates, _GAPS, settings.missing)
    try:
        found = parse(file.table[name], kind, style)
    except StrayError as stray:
        (text, row, kind), column = stray.args, shlex.quote(name)
        raise ValueError(
            f"column {name!r} holds {kind}s, but data row {row + 1:,} has {listing([text])}: mend or remove it, or "
            f"pass --missing {shlex.quote(text[:60])} if it means no value, --type {column}=category or "
            f"--ignore {column}{' (or --skip N, if the column names are further down)' * int(row < 3)}"
        ) from None
    if pa.types.is_timestamp(found.values.type):  # A file's dates are all in UTC, whether or not they name a zone.
        return found._replace(values=found.values.cast(pa.timestamp(found.values.type.unit)))
    return found


def _choose_groups(labels: pd.Series, groups: Sequence[str] | None, control: str | None) -> list[str]:
    """The control first."""
    found, blanks = sorted(labels.dropna().unique()), int(labels.isna().sum())
    hint = f". It is missing in {tidying.count_rows(blanks)}; if NA or the like is a group, pass --missing ''"
    asked = [plain_label(group) for group in groups or ([] if control is None else [control])]
    chosen = [respellings([group], found).get(group, group) for group in asked]
    chosen += [] if groups else [group for group in found if group not in chosen]
    if len(set(chosen)) < 2 or set(chosen) - set(found) or (len(found) > 2 and not asked):
        count = f"{len(found):,} group{'s' * (len(found) != 1)}"
        advice = f"name one with --control, or two with --groups A B{f', not {listing(asked)}' * bool(asked)}"
        advice = advice if found[1:] else "it needs two"
        raise ValueError(f"column {labels.name!r} has {count} ({listing(found)}): {advice}{hint * bool(blanks)}")
    return chosen
