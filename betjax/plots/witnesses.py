"""What a witness has learned, over a line or a plane."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from betjax.games.base import State
from betjax.games.game import Game
from betjax.plots.canvas import LITERAL, add_legend, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = ("tab:red", "tab:blue")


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
    ax = axes_or_new(ax)
    if grid.shape[-1] == 1:
        marks = _draw_curve(ax, grid, scores, [rows[:dots] for rows in samples])
    else:
        shown = np.ma.masked_where(~_near(grid, np.concatenate(samples)) | ~np.isfinite(scores), scores)
        marks = _draw_map(ax, grid, shown, [rows[:dots] for rows in samples])
    ax.set_xlabel(columns[0], **LITERAL)
    ax.set_ylabel("witness" if grid.shape[-1] == 1 else columns[1], **LITERAL)
    ax.set_xlim(grid[..., 0].min(), grid[..., 0].max())
    if dots:
        add_legend(ax, list(zip(marks, names, strict=True)))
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
