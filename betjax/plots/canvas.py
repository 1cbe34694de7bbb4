"""What the plots share: axes made on first use, and labels that stay text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Otherwise "$5 to $10" would be typeset as a formula, and a stray "_" or "\" could fail to draw.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_figure(width: float, height: float) -> "Figure":
    """A figure to be returned to the caller."""
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(width, height), layout="constrained")
    if "inline" in pyplot.get_backend():
        pyplot.close(figure)  # else a notebook would show it twice
    return figure


def axes_or_new(ax: "Axes | None") -> "Axes":
    """`ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.4, 4.0), layout="constrained")[1]


def add_legend(ax: "Axes", entries: Sequence[tuple[Any, object]]) -> None:
    """A legend of `(artist, label)` entries, with each label shown exactly as given."""
    # Matplotlib hides a label that starts with "_", so the real ones are set afterwards.
    legend = ax.legend([artist for artist, _ in entries], ["entry"] * len(entries), fontsize="small")
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=str(label), **LITERAL)
