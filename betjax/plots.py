"""Plots of studies and witnesses. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from betjax.figures import LITERAL, add_legend, axes_or_new, style
from betjax.recipes.base import State
from betjax.recipes.game import Game
from betjax.studies.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox

__all__ = ["power_curves", "stopping_times", "wealth_fan", "witness"]

_COLOURS = ("tab:red", "tab:blue")
_MOST_POINTS = 1000


def power_curves(
    studies: Study | Mapping[str, Study], *, confidence: float | None = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """The share of trials that have rejected against the number of pairs, with a line at alpha.

    Args:
        studies: One study, or several by name.
        confidence: The level of the pointwise band around each curve; None for no band.
        ax: Where to draw.
    """
    named, ax, entries = _by_name(studies), _axes(ax), []
    for position, (name, study) in enumerate(named.items()):
        pairs = _some_pairs(study.horizon)
        read = pairs * study.per_round
        [line] = ax.plot(read, study.power(pairs), label=name, **style(position))
        if confidence is not None:
            ax.fill_between(read, *study.power_band(pairs, confidence), color=line.get_color(), alpha=0.15, lw=0)
        entries.append((line, name))
    for alpha in sorted({study.alpha for study in named.values()}):
        entries.append((ax.axhline(alpha, color="0.5", linewidth=0.6), f"alpha = {alpha:g}"))
    ax.set(xlabel=f"{_unit(named)} read", ylabel="share rejected")
    ax.set_ylim(bottom=0)
    ax.margins(x=0)
    _clear_legend(ax, entries)
    return ax


def stopping_times(studies: Study | Mapping[str, Study], *, bins: int = 40, ax: "Axes | None" = None) -> "Axes":
    """A histogram of when trials stopped. Those that the horizon cut off are counted in the legend, not drawn.

    Args:
        studies: One study, or several by name.
        bins: The most bins to use. Each holds the same whole number of pairs.
        ax: Where to draw.
    """
    named, ax, entries = _by_name(studies), _axes(ax), []
    stopped = {name: s.stopping_time[s.rejected | s.accepted] * s.per_round for name, s in named.items()}
    longest = max(int(times.max(initial=0)) for times in stopped.values()) or max(s.horizon for s in named.values())
    step = math.lcm(*(study.per_round for study in named.values()))
    width = step * -(-longest // (bins * step))
    edges = np.arange(0, longest + width, width) + 0.5
    for position, (name, study) in enumerate(named.items()):
        shares = np.histogram(stopped[name], edges)[0] / study.trials
        outline = ax.stairs(shares, edges, linewidth=1.5, label=name, **style(position))
        ax.stairs(shares, edges, fill=True, color=outline.get_edgecolor(), alpha=0.12)
        mean, cut = f"{study.mean_stopping_time * study.per_round:,.0f}", study.censored_share
        entries.append((outline, f"{name}: mean over {mean}, {cut:.1%} cut off" if cut else f"{name}: mean {mean}"))
    ax.set(xlabel=f"{_unit(named)} read on stopping", ylabel="share of trials")
    _clear_legend(ax, entries)
    return ax


def wealth_fan(study: Study, *, paths: int = 10, ax: "Axes | None" = None) -> "Axes":
    """The median and spread of the wealth over time, a few single paths, and the threshold 1 / alpha.

    Args:
        study: From `simulate(..., paths=True)`.
        paths: How many trials to draw singly.
        ax: Where to draw.
    """
    if study.log_wealth is None:
        raise ValueError("this study kept no wealth paths: run simulate with paths=True")
    ax, pairs = _axes(ax), _some_pairs(study.horizon)
    # Powers of ten on a linear axis, since the wealth itself soon overflows.
    digits = study.log_wealth[:, pairs - 1] / np.log(10)
    lowest, low, median, high, highest = np.quantile(digits, [0.05, 0.25, 0.5, 0.75, 0.95], axis=0)
    read = pairs * study.per_round
    [line] = ax.plot(read, median, linewidth=2, zorder=3, **style(0))
    outer = ax.fill_between(read, lowest, highest, color=line.get_color(), alpha=0.15, linewidth=0)
    inner = ax.fill_between(read, low, high, color=line.get_color(), alpha=0.3, linewidth=0)
    for path in digits[:paths]:
        ax.plot(read, path, color="0.3", alpha=0.4, linewidth=0.5)
    threshold = ax.axhline(-np.log10(study.alpha), color="black", linestyle="--", linewidth=1)
    ax.set(xlabel=f"{study.unit} read", ylabel="log10 of wealth")
    ax.margins(x=0)
    labels = ("median", "middle 50%", "middle 90%", f"reject at {1 / study.alpha:g}")
    _clear_legend(ax, list(zip((line, inner, outer, threshold), labels, strict=True)))
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    """`ax`, or the axes of a new figure that embeds TrueType fonts. Publishers refuse matplotlib's usual Type 3."""
    if ax is None:
        ax = axes_or_new(None)
        vars(ax.figure)["savefig"] = functools.partial(_save_with_truetype, ax.figure.figure)
    return ax


def _save_with_truetype(figure: "Figure", *arguments: Any, **options: Any) -> None:
    from matplotlib import rc_context

    with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # they are read on saving, and have no other switch
        type(figure).savefig(figure, *arguments, **options)


def _clear_legend(ax: "Axes", entries: Sequence[tuple[Any, object]]) -> None:
    """A legend within the axes if it hides nothing there. Otherwise below them, if the figure will make room."""
    from matplotlib.transforms import ScaledTranslation

    add_legend(ax, entries)
    figure, inside = ax.figure.figure, ax.get_legend()
    if inside is None or figure.get_layout_engine() is None:
        return
    figure.draw_without_rendering()
    if not _hides_data(ax, inside.get_window_extent()):
        return
    depth = (ax.bbox.y0 - ax.xaxis.label.get_window_extent().y0) / figure.dpi
    below = ax.transAxes + ScaledTranslation(0, -depth, figure.dpi_scale_trans)
    columns = max(int(ax.bbox.width // inside.get_window_extent().width), 1)
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    look: dict[str, Any] = {name: getattr(inside, name) for name in ("prop", "handlelength", "labelspacing")}
    artists = [artist for artist, _ in entries]
    outside = ax.legend(
        artists, ["entry"] * len(artists), ncols=columns, columnspacing=1, frameon=False, **place, **look
    )
    for text, (_, label) in zip(outside.get_texts(), entries, strict=True):
        text.set(text=str(label), **LITERAL)


def _hides_data(ax: "Axes", box: "Bbox") -> bool:
    """Whether a curve, a histogram's outline or a dot passes through this box on the screen."""
    curves = [line for line in ax.lines if line.get_linestyle() != "None"]
    dots = (line.get_transform().transform(line.get_xydata()) for line in ax.lines if line not in curves)
    outlines: list[Any] = [*curves, *ax.patches]
    paths = (artist.get_transform().transform_path(artist.get_path()) for artist in outlines)
    return any(map(box.count_contains, dots)) or any(path.intersects_bbox(box, filled=False) for path in paths)


def _by_name(studies: Study | Mapping[str, Study]) -> Mapping[str, Study]:
    named = {f"{studies.trials:,} trials": studies} if isinstance(studies, Study) else studies
    if not isinstance(named, Mapping) or not named or not all(isinstance(study, Study) for study in named.values()):
        raise TypeError("studies must be a Study, or a dict of at least one Study by name")
    return named


def _unit(named: Mapping[str, Study]) -> str:
    return " or ".join(dict.fromkeys(study.unit for study in named.values()))


def _some_pairs(horizon: int) -> np.ndarray:
    """Enough pair counts for a smooth curve on a linear or a logarithmic axis."""
    spaced = np.concatenate([space(1, horizon, _MOST_POINTS) for space in (np.linspace, np.geomspace)])
    return np.unique(spaced.round().astype(int))


def witness(
    game: Game,
    state: State,
    xs: ArrayLike,
    ys: ArrayLike,
    *,
    names: tuple[str, str] = ("x", "y"),
    columns: Sequence[str] = ("column 0", "column 1"),
    dots: int = 500,
    ax: "Axes | None" = None,
) -> "Axes":
    """The witness over the range of the data: a curve for one column, a map for two. It is high where x is denser.

    A map is drawn only near the rows, since no bet depends on the rest. Its contours are dashed where y is denser.

    Args:
        game: A test with one witness, such as `kernel_mmd()` or `neural()`.
        state: Its state, as from `run_with_state`.
        xs: Rows of the first stream, of one or two columns. They set the range.
        ys: Rows of the second stream.
        names: What to call the two streams.
        columns: What to call the columns.
        dots: How many rows of each stream to draw.
        ax: Where to draw.
    """
    if not isinstance(game, Game):
        raise TypeError(f"a {type(game).__name__} has no single witness: pass a Game, such as kernel_mmd()")
    shape = np.shape(xs)[1:]
    if np.prod(shape) not in (1, 2) or np.shape(ys)[1:] != shape:
        raise ValueError(f"a witness is drawn for one or two columns, not shapes {np.shape(xs)} and {np.shape(ys)}")
    samples = [np.asarray(rows, float).reshape(-1, int(np.prod(shape))) for rows in (xs, ys)]
    grid = _grid(np.concatenate(samples))
    scores = np.asarray(game.scores(state, grid.reshape(-1, *shape))).reshape(grid.shape[:-1])
    ax = _axes(ax)
    if grid.shape[-1] == 1:
        marks = _draw_curve(ax, grid, scores, [rows[:dots] for rows in samples])
    else:
        shown = np.ma.masked_where(~_near(grid, np.concatenate(samples)) | ~np.isfinite(scores), scores)
        marks = _draw_map(ax, grid, shown, [rows[:dots] for rows in samples])
    ax.set_xlabel(columns[0], **LITERAL)
    ax.set_ylabel("witness" if grid.shape[-1] == 1 else columns[1], **LITERAL)
    ax.set_xlim(grid[..., 0].min(), grid[..., 0].max())
    if dots:
        _clear_legend(ax, list(zip(marks, names, strict=True)))
    return ax


def _grid(rows: np.ndarray) -> np.ndarray:
    """Points that span the bulk of the rows, so that an outlier does not squeeze the picture."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    if not len(rows):
        raise ValueError("a witness is drawn over the range of the data, but no row is finite")
    low, high = np.quantile(rows, [0.005, 0.995], axis=0)
    margin = np.where(high > low, (high - low) / 10, 1.0)
    sides = np.linspace(low - margin, high + margin, 400 if rows.shape[1] == 1 else 80).T
    return np.stack(np.meshgrid(*sides), axis=-1)


def _near(grid: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which points of a plane's grid have rows around them. The more rows, the closer and the more are asked for."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    counts = np.histogramdd(rows, len(grid), list(zip(grid[0, 0], grid[-1, -1], strict=True)))[0].T
    reach = max(round(len(grid) / len(rows) ** 0.5), 2)
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= reach + 0.5
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(counts, reach), disc.shape)
    return np.einsum("ijkl,kl->ij", windows, disc) > len(rows) // 1000


def _draw_curve(ax: "Axes", grid: np.ndarray, scores: np.ndarray, samples: list[np.ndarray]) -> list:
    ax.plot(grid[:, 0], scores, color="black")
    ax.axhline(0, color="0.7", linewidth=0.8, zorder=0)
    ax.margins(y=0.12)
    rugs = []
    for rows, colour, height in zip(samples, _COLOURS, (0.97, 0.03), strict=True):
        at = rows[:, 0]
        rugs += ax.plot(at, np.full_like(at, height), "|", color=colour, alpha=0.5, transform=ax.get_xaxis_transform())
    return rugs


def _draw_map(ax: "Axes", grid: np.ndarray, scores: np.ma.MaskedArray, samples: list[np.ndarray]) -> list:
    reach = np.abs(scores.compressed()).max(initial=0) or 1.0
    plane = grid[..., 0], grid[..., 1], scores
    field = ax.pcolormesh(*plane, cmap="coolwarm", vmin=-reach, vmax=reach, rasterized=True)
    # In grey both ends of the colours are dark.
    ax.contour(*plane, levels=[-reach / 4, reach / 4], colors="black", linewidths=0.6, linestyles=["dashed", "solid"])
    ax.figure.colorbar(field, ax=ax, label="witness")
    ax.set_ylim(grid[..., 1].min(), grid[..., 1].max())
    return [
        ax.plot(*rows.T, marker, color=colour, markersize=3, mec="white", mew=0.4)[0]
        for rows, colour, marker in zip(samples, _COLOURS, "o^", strict=True)
    ]
