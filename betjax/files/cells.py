"""A column of text to the numbers, truth values, dates or labels that it spells."""

import functools
import re
import shlex
import warnings
from collections import Counter

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from betjax.files.numbers import PLAIN, fitting_marks, read_number
from betjax.files.settings import Settings, listing, tidy

# Labels in a column of text, but among numbers or dates they can only mean "no value".
_GAPS = {"?", "-", "--", ".", "none", "na", "n/a", "nan", "null", "#div/0!", "#value!", "#ref!", "#num!", "#n/a"}
_TRUTH = {"true": True, "false": False}
_YEAR_LAST = re.compile(r"^(\d\d?)([-/.])(\d\d?)\2(\d{4}|(?<!\.\d\.)\d\d)(?=$|,? \d)")
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?($|[T ]\d)")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = re.compile(rf"(\w+, )?(\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )(\d\d)?\d\d($|,? \d)", re.IGNORECASE)
_DATE_FORMS = (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED)
_DURATION = re.compile(r"(\d+ days? )?\d+:\d\d(:\d\d(\.\d+)?)?")


def interpret(column: pd.Series, decimal: str | None, settings: Settings) -> tuple[pd.Series, str, list[str]]:
    """A column's values, their kind in words, and the spellings that were taken to mean "missing"."""
    if column.dtype.kind in "iuf" and (sentinels := _sentinels(tuple(settings.missing))):
        column = column.mask(column.isin(sentinels))
    if column.isna().all():
        return column.astype(float) if column.dtype == object else column, "", []
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(None)
    if column.dtype.kind != "O":
        return column, {"M": "dates", "m": "durations"}.get(column.dtype.kind, "numbers"), []
    codes, texts = _distinct(column, settings)
    gaps = texts.str.lower().isin(_GAPS)
    filled = texts[~gaps].dropna()
    if not filled.empty and (found := _convert(filled, decimal, settings)):
        values, kind = found
        stray = values.reindex(codes).isna().to_numpy() & pd.Series(codes).isin(filled.index).to_numpy()
        if not stray.any():
            return _spread(values, codes, column), kind, list(texts[gaps])
        if _mostly(values, codes, stray.sum()) and not _graded(filled, stray.sum()):
            row = int(stray.argmax())
            raise ValueError(_stray_message(column, kind, texts[codes[row]], row))
    return _spread(texts, codes, column), "text" if texts.notna().any() else "", []


def as_labels(column: pd.Series, decimal: str | None, settings: Settings) -> pd.Series:
    """A column as text, with one spelling for each number, so that 1 in one file is 1.0 in another."""
    codes, texts = _distinct(column, settings)
    mark = (decimal or ".") if column.dtype.kind == "O" else "."

    def label(text: str) -> str:
        number = read_number(text, mark)
        if not number or number[1]:
            return text.lower() if text.lower() in _TRUTH else text
        return re.sub(r"^0+(?=\d)|(?<=\d)\.0*$", "", re.sub(r"(\.\d*?)0+$", r"\1", number[0]))

    return _spread(texts.map(label, na_action="ignore"), codes, column)


@functools.cache
def _sentinels(missing: tuple[str, ...]) -> list[float]:
    """The numbers, such as -999, that mean "missing". A Parquet file holds them as numbers, not as text."""
    return [float(text) for text in missing if PLAIN["."].fullmatch(text)]


def _distinct(column: pd.Series, settings: Settings) -> tuple[pd.Index, pd.Series]:
    """Each row's place among the distinct texts, so that the work is done once for each."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise ValueError(
            f"column {column.name!r} holds lists or records: give each part its own column, "
            f"or pass --ignore {shlex.quote(str(column.name))}"
        ) from None
    texts = pd.Series([tidy(str(value)) for value in distinct], dtype=object)
    return pd.Index(codes), texts.mask(texts.isin(["", *settings.missing]))


def _spread(values: pd.Series, codes: pd.Index, column: pd.Series) -> pd.Series:
    return pd.Series(values.reindex(codes).set_axis(column.index), name=column.name)


def _mostly(values: pd.Series, codes: pd.Index, strays: int) -> bool:
    """Whether the text is a blemish on a column of values, and the column not one of codes such as 113803 and A/5."""
    good = values.reindex(codes).count()
    return good >= 9 * strays or (good > strays and values.isna().sum() <= 3)


def _graded(texts: pd.Series, strays: int) -> bool:
    """Whether the column is a short scale such as 1, 2, 3, 4+, which loses nothing as labels."""
    return len(texts) <= 20 and strays >= 5 and not texts.str.contains("[.,]").any()


def _stray_message(column: pd.Series, kind: str, text: str, row: int) -> str:
    name = shlex.quote(str(column.name))
    return (
        f"column {column.name!r} holds {kind}, but data row {row + 1:,} has {listing([text])}: mend or remove it, "
        f"or pass --missing {shlex.quote(text[:60])} if it means no value, --type {name}=category or --ignore {name}"
        + " (or --skip N, if the column names are further down)"
        * (row < 3)
    )


def _convert(texts: pd.Series, decimal: str | None, settings: Settings) -> tuple[pd.Series, str] | None:
    """The values, missing where a text is not of the kind, by the first kind that a fair share of the texts have."""
    probe = list(texts.iloc[:: len(texts) // 200 + 1])

    def common(matches: int) -> bool:
        return matches >= max(1, len(probe) / 4)

    if common(sum(text.lower() in _TRUTH for text in probe)):
        return texts.str.lower().map(_TRUTH).astype("boolean"), "numbers"
    if common(sum(map(_is_date, probe))):
        return _dates(texts, settings), "dates"
    if common(sum(bool(_DURATION.fullmatch(text)) for text in probe)):
        with_seconds = texts.mask(texts.str.count(":") == 1, texts + ":00")
        return pd.to_timedelta(with_seconds.where(texts.str.fullmatch(_DURATION)), errors="coerce"), "durations"
    if common(sum(bool(fitting_marks([text])) for text in probe)):
        return _numbers(texts, settings.decimal or _own_mark(texts, decimal))
    return None


def _numbers(texts: pd.Series, mark: str) -> tuple[pd.Series, str]:
    read = pd.DataFrame([read_number(text, mark) or (None, None) for text in texts], texts.index, ["number", "unit"])
    if read["number"].isna().all():
        raise ValueError(f"{texts.iloc[0]!r} is no number with {mark!r} as its decimal mark: see --decimal")
    unit = read["unit"].mode()[0]
    numbers = read["number"].where(read["unit"] == unit).dropna()
    whole = numbers.str.fullmatch(r"[-+]?\d{1,19}").all() and max(map(abs, map(int, numbers))) < 2**63
    values = numbers.map(int).astype("Int64") if whole else numbers.map(float)
    return values.reindex(texts.index), f"numbers in {unit}" if unit else "numbers"


def _own_mark(texts: pd.Series, usual: str | None) -> str:
    """The decimal mark that most of a column needs, or the file's usual one where either would do."""
    marked = texts[texts.str.contains("[.,]")]
    fits = {text: fitting_marks([text]) for text in marked.iloc[:: len(marked) // 1000 + 1]}
    if votes := Counter(marks[0] for marks in fits.values() if len(marks) == 1):
        return votes.most_common(1)[0][0]
    if not usual and (doubtful := next((text for text, marks in fits.items() if marks), None)):
        raise ValueError(f"the mark in {doubtful!r} may set off decimals or thousands: pass --decimal . or --decimal ,")
    return usual or "."


def _dates(texts: pd.Series, settings: Settings) -> pd.Series:
    """Dates in UTC, which is also the zone of those that name none."""
    order = settings.dates or _date_order(texts)
    swap = r"\3/\1/\4" if order == "day-first" else r"\1/\3/\4"
    texts = texts.str.replace(_YEAR_LAST, swap, regex=True)
    rest = texts[texts.map(_is_date)]
    dates = pd.Series(pd.NaT, texts.index, "datetime64[us]")
    with warnings.catch_warnings(action="ignore"):
        guess = guess_datetime_format(rest.iloc[0]) if len(rest) else None
        for form in ("ISO8601", guess, "mixed"):  # Any one format is far faster than "mixed".
            if form and not re.match(r"%d/|%Y.%d", form):
                parsed = pd.to_datetime(rest, format=form, errors="coerce", utc=True)
                dates = dates.fillna(parsed.dt.tz_convert(None).dt.as_unit("us"))
                rest = rest[parsed.isna()]
    return dates


def _is_date(text: str) -> bool:
    return any(form.match(text) for form in _DATE_FORMS)


def _date_order(texts: pd.Series) -> str:
    parts = texts.str.extract(_YEAR_LAST).dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    day_first, month_first = (first > 12).any() or (parts[1] == ".").any(), (second > 12).any()
    if day_first == month_first and (first != second).any():
        raise ValueError(
            f"the date {texts[parts.index[first != second][0]]!r} may have its day or its month first: "
            "pass --dates day-first or --dates month-first"
        )
    return "day-first" if day_first else "month-first"
