"""A column of text to the numbers, dates or durations that it spells. Files and frames both come through here."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from betjax.data import spellings
from betjax.data.spellings import tidy

_DURATION = re.compile(r"(-?\d+ days?,? \+?)?\d+:\d\d(:\d\d(\.\d+)?)?")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)? ?([AP]M|(GMT|UTC)([-+][\d:]+)?)", re.IGNORECASE)
_PROBED = 200
_TEXT = (pa.string(), pa.large_string(), pa.string_view())


class Style(NamedTuple):
    """How values are written."""

    decimal: str | None = "."
    usual_decimal: str | None = None
    """The mark for a column that does not show its own, where `decimal` is None."""
    dates: str | None = None
    gaps: Sequence[str] = ()
    """In lower case, what means "no value" among numbers or dates, but is a label among labels."""
    missing: Sequence[str] = ()
    """What means "no value" anywhere."""


class Parsed(NamedTuple):
    """An Arrow array of values, their unit if they were numbers in text, and the gaps among them as written."""

    values: Any
    unit: str | None = None
    gaps: Sequence[str] = ()


class StrayError(ValueError):
    """Text where a value belongs. The arguments are the text, its row, and the kind of value."""


def parse_labels(labels: np.ndarray, kind: str) -> np.ndarray:
    """Labels as values of the kind that the user stated."""
    try:
        return parse(pa.array(labels, pa.large_string()), kind, Style()).values.to_numpy(zero_copy_only=False)
    except StrayError as stray:
        raise ValueError(f"{stray.args[0]!r} is not a {kind}; if it means missing, replace it with None") from None


def parse(column: Any, kind: str | None, style: Style) -> Parsed:
    """An Arrow column with its text as values of `kind`, or else of the kind that it mostly spells, or as labels."""
    column = column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
    if column.type not in _TEXT and kind != "category":
        return Parsed(_without_sentinels(column, style))
    mark = (style.decimal or style.usual_decimal) if column.type in _TEXT else "."
    text = column if column.type == pa.string() else column.cast(pa.large_string())
    found, markers = _cast(text, kind, mark), []
    if not found:
        text = pc.utf8_trim_whitespace(text)
        marked = pc.is_in(text, pa.array(["", *style.missing], text.type))
        text, markers = pc.if_else(marked, None, text), pc.unique(text.filter(marked)).to_pylist()
        found = _cast(text, kind, mark) or _vectors(text, kind) or _interpret(text, kind, style, mark or ".")
    return Parsed(_without_sentinels(found.values, style), found.unit, [*markers, *found.gaps])


def _without_sentinels(column: Any, style: Style) -> Any:
    """A number such as -999 may mean "missing", however it is written or stored."""
    sentinels = [float(text) for text in style.missing if re.fullmatch(r"-?\d+(\.\d+)?", text)]
    if not sentinels or not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return column
    return pc.if_else(pc.is_in(column.cast(pa.float64(), safe=False), pa.array(sentinels)), None, column)


def _cast(text: Any, kind: str | None, mark: str | None) -> Parsed | None:
    """The fast path: Arrow's own parsers, if every cell is a plain number or an ISO date."""
    if mark == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "thousands"), ",", ".")
    numbers = [pa.int64(), pa.uint64(), *[pa.float64()] * bool(mark)] * (kind in (None, "number"))
    for target in numbers + [pa.timestamp("us"), pa.timestamp("us", "UTC")] * (kind in (None, "date")):
        with suppress(pa.ArrowInvalid):
            text[:32].cast(target)  # A cast that fails still reads every cell.
            return Parsed(text.cast(target), "" if target in numbers and text.null_count < len(text) else None)
    return None


def _interpret(text: Any, kind: str | None, style: Style, mark: str) -> Parsed:
    """The general path, which reads each distinct text once."""
    distinct = pc.unique(text).drop_null()
    codes, texts = pc.index_in(text, distinct), pd.Series(list(map(tidy, distinct.to_pylist())), dtype="str")
    gaps = texts.str.lower().isin(style.gaps)
    if kind == "category":
        texts = texts.map(lambda label: spellings.plain_label(label, mark))
    elif found := kind or _likely_kind(texts[~gaps]):
        values, unit = _CONVERTERS[found](texts[~gaps], style)
        values = values.reindex(texts.index)
        rows, odd = pa.array(values).take(codes), values.isna() & ~gaps
        strays = np.flatnonzero(pa.array(odd).take(codes).fill_null(False))
        if not len(strays):
            return Parsed(rows, unit, list(texts[gaps]))
        if kind or _is_blemish(texts[~gaps], odd.sum(), len(strays), len(rows) - rows.null_count):
            raise StrayError(tidy(text[strays[0]].as_py()), strays[0], found)
    return Parsed(pa.array(texts).take(codes))


def _vectors(text: Any, kind: str | None) -> Parsed | None:
    """Lists of numbers of one length, such as embeddings, written in brackets."""
    if not kind and pc.all(pc.starts_with(text, "[")).as_py():
        lists = pc.split_pattern_regex(pc.utf8_trim(text, "[] \n"), r"[,\s]+")
        with suppress(pa.ArrowInvalid):
            if pc.count_distinct(pc.list_value_length(lists)).as_py() == 1:
                return Parsed(lists.cast(pa.list_(pa.float64())))
    return None


def _likely_kind(texts: pd.Series) -> str | None:
    probe = list(texts.iloc[:: len(texts) // _PROBED + 1])
    tests = {
        "date": spellings.date_parts,
        "duration": lambda text: _DURATION.fullmatch(text) or _CLOCK.fullmatch(text),
        "number": lambda text: text.lower() in spellings.TRUTH or spellings.fitting_marks(text),
    }
    common = (kind for kind, fits in tests.items() if sum(map(bool, map(fits, probe))) >= max(1, len(probe) / 4))
    return next(common, None)


def _is_blemish(texts: pd.Series, odd_texts: int, odd_rows: int, good_rows: int) -> bool:
    """Whether text spoils a column of values, rather than one of codes (113803, A/5) or a short scale (1, 2, 3+)."""
    scale = len(texts) <= 20 and odd_rows >= 5 and not texts.str.contains("[.,]").any()
    return not scale and (good_rows >= 9 * odd_rows or (good_rows > odd_rows and odd_texts <= 3))


def _numbers(texts: pd.Series, style: Style) -> tuple[pd.Series, str | None]:
    truths = texts.str.lower().map(spellings.TRUTH).astype("boolean")
    if truths.count() > len(texts) / 2:
        return truths, None
    mark = style.decimal or _own_mark(texts, style.usual_decimal)
    read = [spellings.read_number(text, mark) or (None, None) for text in texts.tolist()]
    numbers, units = (pd.Series(part, texts.index, "str") for part in zip(*read, strict=True))
    if numbers.isna().all() and spellings.fitting_marks(texts.iloc[0]):
        raise ValueError(f"{texts.iloc[0]!r} is no number with {mark!r} as its decimal mark: see --decimal")
    unit = next(iter(units.mode()), "")
    plain = _cast(pa.array(numbers.where(units == unit)), "number", ".")
    assert plain
    return pd.Series(pd.arrays.ArrowExtensionArray(plain.values), texts.index), unit


def _own_mark(texts: pd.Series, usual: str | None) -> str:
    """The decimal mark that most of a column needs, or the usual one where either would do."""
    marked = texts[texts.str.contains("[.,]")]
    marked = marked.iloc[:: len(marked) // 1000 + 1]
    if votes := spellings.needed_marks(marked):
        return votes.most_common(1)[0][0]
    if not usual and (doubtful := next(filter(spellings.fitting_marks, marked), None)):
        raise ValueError(f"the mark in {doubtful!r} may set off decimals or thousands: pass --decimal . or --decimal ,")
    return usual or "."


def _dates(texts: pd.Series, style: Style) -> tuple[pd.Series, str | None]:
    """Dates in UTC, which is also the zone of those that name none."""
    parts = texts.astype(object).map(spellings.date_parts).dropna()
    day_first = style.dates == "day-first" if style.dates else spellings.is_day_first(list(parts))
    iso = parts.map(lambda date: spellings.iso_date(date, day_first)).astype("str")
    dates = pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    # Times such as 9:30 PM are far slower to read. There, a month past 12 would be taken for a day.
    rest = iso[dates.isna() & (iso.str[5:7] <= "12")]
    return dates.fillna(pd.to_datetime(rest, format="mixed", errors="coerce", utc=True).dt.as_unit("us")), None


def _durations(texts: pd.Series, style: Style) -> tuple[pd.Series, str | None]:
    """Lengths of time, and times of day as the time since midnight."""
    clock = texts.map(_CLOCK.fullmatch).notna()
    instants, _ = _dates("2000-01-01 " + texts[clock], style)
    lengths = texts.mask(texts.str.count(":") == 1, texts + ":00").mask(clock | texts.str.fullmatch(r"[-+\d.,]+"))
    return pd.to_timedelta(lengths, errors="coerce").dt.as_unit("ns").fillna(instants - instants.dt.normalize()), None


_CONVERTERS = {"number": _numbers, "date": _dates, "duration": _durations}
