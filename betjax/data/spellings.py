"""Numbers and dates as people write them, respelled the one way that the parsers know."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

TRUTH = {"true": True, "false": False}

_GROUPS = {".": ", '\u2019", ",": ". '\u2019"}
_DIGITS = {
    mark: re.compile(rf"(\d+|[1-9]\d{{0,2}}([{group}]\d\d\d?)*[{group}]\d{{3}}|(?=[{mark}]\d))([{mark}]\d*)?"
                     r"([eE][-+]?\d+)?|[iI]nf(inity)?", re.ASCII)
    for mark, group in _GROUPS.items()
}  # fmt: skip
_ADDRESS = re.compile(r"((1?\d?\d|2[0-4]\d|25[0-5])(\.|$)){4}")  # 192.168.100.200 is no number of thousands.
_ACCOUNTING_ZERO = re.compile(r"(?<=^[$€£¥₹]) *-\?*$|^- *(?=[$€£¥₹]$)")
_NUMBER = re.compile(
    r"(?P<sign>[-+(]?)(?P<before>[$€£¥₹]?) *(?P<inner>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d., '\u2019]*\d)?\.?(?:[eE][-+]?\d+)?|[iI]nf(?:inity)?)"
    r"(?P<after> ?[%$€£¥₹]| ?°[CF]?| [^\W\d_]{1,8}(?:/[^\W\d_]{1,3})?|(?:[kmcμ]?[gm]|[mμ]?s|[kKMG]B))?(?P<end>[-)]?)"
)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DATES = [
    re.compile(rf"(?:[a-z]{{3,9}},? )??{form}(?:(?:T|,? +)(?P<time>\d.*))?", re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|(?<!\.\d\.)\d\d)",
        rf"(?P<day>\d\d?)[- ]{_MONTH}[- ](?P<year>(\d\d)?\d\d)",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>(\d\d)?\d\d)",
    )
] + [  # as C's ctime and the Unix date command write it, and as web servers' logs do
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?:[a-z]{{3}} )?{_MONTH} +(?P<day>\d\d?) (?P<time>\d\d:[\d:.]+)(?: UTC| GMT)? (?P<year>\d{{4}})",
        rf"(?P<day>\d\d?)/{_MONTH}/(?P<year>\d{{4}}):(?P<time>\d.*)",
    )
]
_OFFSET = re.compile(r" ?(?:GMT|UTC)([-+])(\d\d?):?(\d\d)?(?: \(.*\))?$")


def tidy(text: str) -> str:
    """The text without stray spaces, and with accents stored one way."""
    return unicodedata.normalize("NFC", text.strip())


def read_number(text: str, mark: str) -> tuple[str, str] | None:
    """The number in plain spelling and its unit, or None if the text is no number with this decimal mark."""
    parts = _NUMBER.fullmatch(_ACCOUNTING_ZERO.sub("0", unicodedata.normalize("NFKC", text).replace("\u2212", "-")))
    if not parts or not _DIGITS[mark].fullmatch(parts["digits"]) or ("(" in text) != (parts["end"] == ")"):
        return None
    negative = parts["sign"] == "-" or parts["inner"] or parts["end"]
    digits = re.sub(f"[{_GROUPS[mark]}]", "", parts["digits"]).replace(",", ".")
    return "-" * bool(negative) + digits, parts["before"] + (parts["after"] or "").strip()


def plain_label(text: str, mark: str = ".") -> str:
    """One spelling for each number and truth value, so that the label 1 in one sample is 1.0 in another."""
    number = read_number(text, mark)
    if not number or number[1] or "e" in text.lower():
        return text.lower() if text.lower() in TRUTH else text
    return re.sub(r"^0+(?=\d)|(?<=\d)\.0*$", "", re.sub(r"(\.\d*?)0+$", r"\1", number[0]))


def fitting_marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    return [] if _ADDRESS.fullmatch(text) else [mark for mark in _GROUPS if read_number(text, mark)]


def needed_marks(texts: Iterable[str]) -> Counter[str]:
    """How many of the texts are numbers only with each decimal mark."""
    marked = (text for text in texts if not text.isalnum())  # Any other reads the same with both.
    return Counter(marks[0] for marks in map(fitting_marks, marked) if len(marks) == 1)


def date_parts(text: str) -> dict[str, str] | None:
    """A date's fields. Where the spelling does not say which is the day, they are `first` and `second`."""
    return next((found.groupdict() for form in _DATES if (found := form.fullmatch(text))), None)


def is_day_first(dates: list[dict[str, str]]) -> bool:
    """Whether a column's dates have the day before the month. Raises if that matters and cannot be told."""
    fields = [(int(date["first"]), int(date["second"]), date) for date in dates if "first" in date]
    day_first = any(first > 12 or date["mark"] == "." for first, _, date in fields)
    if day_first == any(second > 12 for _, second, _ in fields):
        for date in (date for first, second, date in fields if first != second):
            raise ValueError(
                f"the date {date['mark'].join([date['first'], date['second'], date['year']])!r} may have its day or "
                "its month first: write the year first, or read the file with --dates day-first or --dates month-first"
            )
    return day_first


def iso_date(date: dict[str, str], day_first: bool) -> str:
    """The date with its year first and in full. As in POSIX, 69 to 99 are years of the 1900s."""
    order = ("day", "month") if "day" in date else ("first", "second") if day_first else ("second", "first")
    day, month, year = (date[field] for field in (*order, "year"))
    month = month if month.isdigit() else str(_MONTHS.index(month.lower()) + 1)
    century = "" if len(year) == 4 else "19" if year >= "69" else "20"
    # dateutil would take GMT+2 for two hours behind.
    time = _OFFSET.sub(lambda zone: f"{zone[1]}{zone[2]:0>2}:{zone[3] or '00'}", date["time"] or "")
    return f"{century}{year}-{month:0>2}-{day:0>2} {time}".rstrip()
