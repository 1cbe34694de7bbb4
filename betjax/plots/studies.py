"""Power, stopping times and wealth across the trials of a study."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from betjax.plots.canvas import add_legend, axes_or_new, style
from betjax.studies.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
    named, ax, entries = _by_name(studies), axes_or_new(ax), []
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
    add_legend(ax, entries)
    return ax


def stopping_times(studies: Study | Mapping[str, Study], *, bins: int = 40, ax: "Axes | None" = None) -> "Axes":
    """A histogram of when trials stopped. Those that the horizon cut off are counted in the legend, not drawn.

    Args:
        studies: One study, or several by name.
        bins: The most bins to use. Each holds the same whole number of pairs.
        ax: Where to draw.
    """
    named, ax, entries = _by_name(studies), axes_or_new(ax), []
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
    add_legend(ax, entries)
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
    ax, pairs = axes_or_new(ax), _some_pairs(study.horizon)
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
    add_legend(ax, list(zip((line, inner, outer, threshold), labels, strict=True)))
    return ax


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
