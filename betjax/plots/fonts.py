"""Users' text in any script, drawn without warnings."""

from collections.abc import Sequence
from typing import Any

from betjax.plots.canvas import LITERAL

_LONGEST_ESCAPED = 28


def legible(texts: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """The texts, and the properties to draw them with. A character that no installed font has is spelled as a code."""
    from matplotlib import font_manager, rcParams

    families = list(rcParams["font.family"])
    lacking = _not_in(font_manager.findfont(font_manager.FontProperties()), set("".join(texts)))
    for font in font_manager.fontManager.ttflist:
        usable = font.style == "normal" and font.weight == 280 and "Last Resort" not in font.name
        if lacking and usable and (rest := _not_in(font.fname, lacking)) != lacking:
            families, lacking = [*families, font.name], rest
    return [_escaped(text, lacking) for text in texts], LITERAL | {"fontfamily": families}


def _not_in(path: str, characters: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    try:
        return {character for character in characters if not get_font(path).get_char_index(ord(character))}
    except (OSError, RuntimeError):  # Matplotlib's list of fonts outlives their files.
        return characters


def _escaped(text: str, lacking: set[str]) -> str:
    escaped, room = text.translate({ord(char): ascii(char)[1:-1] for char in lacking}), max(len(text), _LONGEST_ESCAPED)
    return escaped if len(escaped) <= room else escaped[: room - 3] + "..."
