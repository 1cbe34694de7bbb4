"""Numbers as people write them: with either decimal mark, grouped thousands, a unit or an accountant's minus."""

import re
import unicodedata
from collections.abc import Iterable

_GROUPS = {".": ",", ",": "."}
_TAIL = r"(?:[eE][-+]?\d+)?"

# Up to 15 digits before the mark: longer integers do not survive as floats.
PLAIN = {
    mark: re.compile(rf"[-+]?(?:(?:\d{{1,15}}(?:[{mark}]\d*)?|[{mark}]\d+){_TAIL}|[iI]nf(?:inity)?)", re.ASCII)
    for mark in _GROUPS
}
_DIGITS = {
    mark: re.compile(rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} '\u2019]\d\d\d?)*[{group} '\u2019]\d{{3}}|(?=[{mark}]\d))"
                     rf"(?:[{mark}]\d*)?{_TAIL}|[iI]nf(?:inity)?", re.ASCII)
    for mark, group in _GROUPS.items()
}  # fmt: skip
_ADDRESS = re.compile(r"((1?\d?\d|2[0-4]\d|25[0-5])(\.|$)){4}")  # 192.168.100.200 is no number of thousands.
_WRITTEN = re.compile(
    r"(?P<sign>[-+(]?)(?P<before>[$€£¥₹]?) ?(?P<inner>-?)"
    r"(?P<digits>[.,]?\d(?:[\d., '\u2019]*\d)?\.?(?:[eE][-+]?\d+)?|[iI]nf(?:inity)?)"
    r"(?P<after> ?[%$€£¥₹]| ?°[CF]?| [^\W\d_]{1,8}(?:/[^\W\d_]{1,3})?|(?:[kmcμ]?[gm]|[mμ]?s|[kKMG]B))?(?P<end>[-)]?)"
)


def _parts(text: str) -> re.Match[str] | None:
    parts = _WRITTEN.fullmatch(unicodedata.normalize("NFKC", text).replace("\u2212", "-"))
    return parts if parts and (parts["sign"] == "(") == (parts["end"] == ")") else None


def read_number(text: str, mark: str) -> tuple[str, str] | None:
    """The number in plain spelling and its unit, or None if the text is no number with this decimal mark."""
    if PLAIN[mark].fullmatch(text):
        return text.replace(",", "."), ""
    parts = _parts(text)
    if not parts or not _DIGITS[mark].fullmatch(parts["digits"]):
        return None
    negative = parts["sign"] in ("-", "(") or parts["inner"] or parts["end"]
    digits = re.sub(f"[{_GROUPS[mark]} '\u2019]", "", parts["digits"]).replace(",", ".")
    return "-" * bool(negative) + digits, parts["before"] + (parts["after"] or "").strip()


def decimal_mark(columns: Iterable[Iterable[str]], sep: str | None = None) -> str | None:
    """The one decimal mark that fits the columns of numbers; None if each column must settle it."""
    marks: set[str] = set()
    for cells in columns:
        fits = fitting_marks([cell for cell in cells if "." in cell or "," in cell])
        marks.update(fits if len(fits) == 1 else ())
    if len(marks) == 1:
        return marks.pop()
    return "." if sep == "," and not marks else None


def fitting_marks(cells: list[str]) -> list[str]:
    """The decimal marks under which every cell is a number."""
    if cells and all(map(_ADDRESS.fullmatch, cells)):
        return []
    return [mark for mark in _GROUPS if all(read_number(cell, mark) for cell in cells)]
