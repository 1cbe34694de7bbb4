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
_MOST_DOTS = 500


def witness(
    game: Game,
    state: State,
    xs: ArrayLike,
    ys: ArrayLike,
    *,
    names: tuple[str, str] = ("x", "y"),
    columns: Sequence[str] = ("column 0", "column 1"),
    ax: "Axes | None" = None,
) -> "Axes":
    """The witness over the range of the data: a curve for one column, a map for two. It is high where x is denser.

    Args:
        game: A test with one witness, such as `kernel_mmd()` or `neural()`.
        state: Its state, as from `run_with_state`.
        xs: Rows of the first stream, of one or two columns. They set the range, and the first 500 are drawn.
        ys: Rows of the second stream.
        names: What to call the two streams.
        columns: What to call the columns.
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
    dots = (_draw_curve if grid.shape[-1] == 1 else _draw_map)(ax, grid, scores, samples)
    ax.set_xlabel(columns[0], **LITERAL)
    ax.set_ylabel("witness" if grid.shape[-1] == 1 else columns[1], **LITERAL)
    ax.set_xlim(grid[..., 0].min(), grid[..., 0].max())
    add_legend(ax, list(zip(dots, names, strict=True)))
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


def _draw_curve(ax: "Axes", grid: np.ndarray, scores: np.ndarray, samples: list[np.ndarray]) -> list:
    ax.plot(grid[:, 0], scores, color="black")
    ax.axhline(0, color="0.7", linewidth=0.8, zorder=0)
    ax.margins(y=0.12)
    rugs = []
    for rows, colour, height in zip(samples, _COLOURS, (0.97, 0.03), strict=True):
        at = rows[:_MOST_DOTS, 0]
        rugs += ax.plot(at, np.full_like(at, height), "|", color=colour, alpha=0.5, transform=ax.get_xaxis_transform())
    return rugs


def _draw_map(ax: "Axes", grid: np.ndarray, scores: np.ndarray, samples: list[np.ndarray]) -> list:
    reach = np.abs(scores[np.isfinite(scores)]).max(initial=0) or 1.0
    field = ax.pcolormesh(
        grid[..., 0], grid[..., 1], scores, cmap="RdBu_r", vmin=-reach, vmax=reach, shading="gouraud", rasterized=True
    )
    ax.figure.colorbar(field, ax=ax, label="witness")
    ax.set_ylim(grid[..., 1].min(), grid[..., 1].max())
    return [
        ax.plot(*rows[:_MOST_DOTS].T, marker, color=colour, markersize=3.5, mec="white", mew=0.4)[0]
        for rows, colour, marker in zip(samples, _COLOURS, "o^", strict=True)
    ]
