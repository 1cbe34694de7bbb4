"""Users' text in any script, drawn without warnings."""

from collections.abc import Sequence
from typing import Any

from betjax.plots.canvas import LITERAL

_LONGEST_ESCAPED = 28


def legible(texts: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """The texts, and the properties to draw them with. A character that no installed font has is spelled as a code."""
    from matplotlib import font_manager, rcParams

    families, lacking = list(rcParams["font.family"]), _not_in(None, set("".join(texts)) - {"\n"})
    plain = {font.name for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400)}
    for family in sorted(plain):
        if lacking and "Last Resort" not in family and (rest := _not_in([family], lacking)) != lacking:
            families, lacking = [*families, family], rest
    return [_escaped(text, lacking) for text in texts], LITERAL | {"fontfamily": families}


def _not_in(families: list[str] | None, characters: set[str]) -> set[str]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    font = get_font(findfont(FontProperties(family=families)))
    return {character for character in characters if not font.get_char_index(ord(character))}


def _escaped(text: str, lacking: set[str]) -> str:
    escaped, room = text.translate({ord(char): ascii(char)[1:-1] for char in lacking}), max(len(text), _LONGEST_ESCAPED)
    return escaped if len(escaped) <= room else escaped[: room - 3] + "..."
