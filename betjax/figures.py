"""What the plots share: axes made on first use, styles that survive grey print, and labels that stay text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Otherwise "$5 to $10" would be typeset as a formula, and a stray "_" or "\" could fail to draw.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

# Okabe and Ito's colours, which colour-blind readers tell apart, dark and light by turns.
_COLOURS = ("#0072B2", "#E69F00", "#000000", "#56B4E9", "#D55E00", "#009E73", "#CC79A7")
_DASHES = ("-", "--", ":", "-.", (0, (2, 2)), (0, (4, 1, 1, 1, 1, 1)))
_LONGEST_ESCAPED = 28


def style(position: int) -> dict[str, Any]:
    """A colour and a dash pattern for the curve at this position. Either alone tells it from its neighbours."""
    return {"color": _COLOURS[position % len(_COLOURS)], "linestyle": _DASHES[position % len(_DASHES)]}


def new_figure(width: float, height: float) -> "Figure":
    """A figure to be returned to the caller."""
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(width, height), layout="constrained")
    if "inline" in pyplot.get_backend():
        pyplot.close(figure)  # else a notebook would show it twice
    return figure


def axes_or_new(ax: "Axes | None") -> "Axes":
    """`ax`, or the axes of a new figure whose text stays legible when it is shrunk to a journal's column."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(4.4, 3.1), layout="constrained")[1]


def add_legend(ax: "Axes", entries: Sequence[tuple[Any, object]]) -> None:
    """A legend of `(artist, label)` entries, with each label shown exactly as given."""
    # Matplotlib hides a label that starts with "_", so the real ones are set afterwards.
    artists = [artist for artist, _ in entries]
    legend = ax.legend(artists, ["entry"] * len(entries), fontsize="small", handlelength=2.6, labelspacing=0.25)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=str(label), **LITERAL)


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
