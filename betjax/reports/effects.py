"""How much the columns differ: a comparison's measures as intervals, and those in words."""

import functools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from betjax.core import bounds
from betjax.data.tables import listing
from betjax.metrics import estimates
from betjax.metrics.estimates import Effect
from betjax.metrics.measures import Measures
from betjax.monitoring.comparison import Comparison
from betjax.reports import wording
from betjax.reports.summaries import shorten, spell

_COLUMNS_SHOWN, _FEW_COLUMNS = 12, 3

Bounds = Mapping[Hashable, tuple[float, float]]


class Sizes:
    """The effects of a comparison's columns, which are known by position."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._alpha = comparison, comparison.options.alpha
        schema = comparison.pipeline and comparison.pipeline.schema
        self.names, self._kinds = (schema.names, schema.kinds) if schema else ((), ())
        self._measures = (comparison.measures or Measures.empty(self._kinds)).for_intervals()
        # A stream's batches say nothing of how a dependent column hangs together across them.
        unmeasured = {*comparison.design.identifiers, *(comparison.design.dependent if comparison.batches > 1 else ())}
        measured = {at for at, name in enumerate(self.names) if name not in unmeasured and self._measures.rows.all()}
        self._labels = {at: sums for at, sums in self._measures.labels.items() if at in measured and sums}
        numeric = enumerate(self._measures.numeric.tolist())
        self._numeric = {at: index for index, at in numeric if at in measured and self._kinds[at] != "category"}

    def table(self, alpha: float, quantiles: Iterable[float] = (), known: Bounds | None = None) -> list[dict[str, Any]]:
        """A row for each column."""
        known, quantiles = known or {}, [float(share) for share in np.atleast_1d(np.array(quantiles))]
        if unknown := [name for name in known if name not in self.names]:
            raise ValueError(f"bounds names {listing(unknown)}, but the columns are {listing(self.names, 20)}")
        if not all(0 < share < 1 for share in quantiles):
            raise ValueError(f"quantiles must lie between 0 and 1, such as 0.99, not {quantiles}")
        rows = []
        for at, name in enumerate(self.names):
            label, effect = self.effect(at, alpha, known.get(name))
            row = effect._asdict() | dict(zip(("distance_low", "distance_high"), self.distance(at, alpha), strict=True))
            for share in quantiles:
                names = (f"q{100 * share:g}_{end}" for end in ("difference", "low", "high"))
                row |= dict(zip(names, self._quantile(at, share, alpha), strict=True))
            rows.append(row | {"label": label})
        return rows

    def effect(self, at: int, alpha: float, known: tuple[float, float] | None = None) -> tuple[str | None, Effect]:
        """A column's effect. For labels it is that of the one that moved most, which is allowed for."""
        if at in self._labels:
            count = len(self._labels[at].labels)
            shares = self.shares(at, alpha / (count if count > 2 else 1))
            return max(shares.items(), key=lambda item: (round(abs(item[1].difference), 12), item[1].difference))
        if at not in self._numeric:
            return None, Effect()
        index, sums = self._numeric[at], self._measures.means
        with np.errstate(all="ignore"):
            effect = estimates.mean_effect(sums, index, alpha, self._span(at, known), self._unusual(index))
        return None, effect._replace(lift=np.nan, lift_low=-np.inf, lift_high=np.inf) if self._kinds[
            at
        ] == "date" else effect

    def shares(self, at: int, alpha: float) -> dict[str | None, Effect]:
        """The effect on each label's share."""
        if at not in self._labels:
            raise ValueError(f"column {self.names[at]!r} holds no labels, or too many for their shares to be kept")
        exact = bool((self._measures.units[at] == self._measures.rows).all())
        with np.errstate(all="ignore"):
            return dict(
                zip(self._labels[at].labels, estimates.share_effects(self._labels[at], alpha, exact), strict=True)
            )

    def distance(self, at: int, alpha: float) -> tuple[float, float]:
        """Bounds on a column's Kolmogorov distance; for labels, on its total variation distance."""
        if at in self._labels:
            return estimates.total_variation(self._labels[at], self._measures.units[at], alpha)
        if at in self._numeric:
            return estimates.kolmogorov(self._measures.sketches, self._numeric[at], self._measures.units[at], alpha)
        return 0.0, 1.0

    @functools.cached_property
    def changed(self) -> float:
        """Half of alpha goes to the columns' distances, and half to the test, which also sees columns together."""
        comparison, half = self._comparison, self._alpha / 2
        if tolerance := comparison.options.tolerance:
            by_test = tolerance * (comparison.history.peak >= -np.log(half))
        else:
            lead = bounds.lower_bound(
                bounds.sign_sums(*np.multiply(comparison.outcomes, 1.0 * comparison.test.swaps_rows)), half
            )
            by_test = 1 - np.sqrt(1 - max(lead, 0))  # see `Tolerant`
        return float(max([by_test, *(self.distance(at, half / len(self.names))[0] for at in range(len(self.names)))]))

    @functools.cached_property
    def within_tolerance(self) -> bool:
        """The claim is wrong only if the furthest column's bound is, so the number of columns costs nothing."""
        comparison, tolerance = self._comparison, self._comparison.options.tolerance
        compared = [at for at, name in enumerate(self.names) if name not in comparison.design.identifiers]
        if tolerance is None or comparison.history.stopping_time or not compared:
            return False
        return all(self.distance(at, self._alpha)[1] < tolerance for at in compared)

    def means_agree(self, at: int) -> bool:
        """Whether the means are shown to be closer than the medians, as when a column changes its shape."""
        _, effect = self.effect(at, self._alpha)
        medians = self._quantile(at, 0.5, self._alpha)[0]
        return (
            effect.low < 0 < effect.high
            and abs(effect.difference) < abs(medians) / 2
            and effect.high - effect.low < 8 * abs(medians)
        )

    def in_words(self, at: int, brief: bool = False) -> str:
        """A column's effect, for a reader."""
        label, effect = self.effect(at, self._alpha)
        return in_words(effect._asdict() | {"label": label}, self._kinds[at], brief)

    def _quantile(self, at: int, share: float, alpha: float) -> tuple[float, float, float]:
        if at not in self._numeric:
            return np.nan, -np.inf, np.inf
        index, measures = self._numeric[at], self._measures
        counts = measures.units[at] * measures.means.rows[index] / measures.rows
        with np.errstate(all="ignore"):
            return estimates.quantile_effect(measures.sketches, index, share, counts, alpha)

    def _span(self, at: int, known: tuple[float, float] | None) -> float | None:
        """The range of a column, if it is known in advance: stated, declared by the test, or that of yes and no."""
        index, declared = self._numeric[at], self._comparison.domain.bounds
        seen = np.concatenate([sketch.distribution(index)[0] for sketch in self._measures.sketches])
        if known is None and declared is not None:
            low, high = (float(np.broadcast_to(np.ravel(end), len(self.names))[at]) for end in declared)
            return high - low
        if known is None:
            return 1.0 if self._measures.binary[index] and (seen == 1).any() else None
        if not -np.inf < known[0] < known[1] < np.inf or (seen < known[0]).any() or (seen > known[1]).any():
            raise ValueError(f"the bounds {known} of column {self.names[at]!r} must be finite, and hold all its values")
        return known[1] - known[0]

    def _unusual(self, index: int) -> float:
        """How many values differ from the median, in the sample with fewer. A mostly-zero mean rests on those alone."""
        counts = []
        for sketch in self._measures.sketches:
            values, shares = sketch.distribution(index)
            finite = np.isfinite(values)
            unusual = finite & (values != np.median(values[finite] if finite.any() else 0))
            counts.append(sketch.rows * np.diff(shares, prepend=0)[unusual].sum())
        return min(counts)


def in_words(row: Mapping[str, Any], column_type: str, brief: bool = False) -> str:
    """A row of effects, such as "+1.52 (0.31 to 2.73), or +12% (2.4% to 23%)". Empty if there is no estimate."""
    effect, label = Effect(*(row[field] for field in Effect._fields)), row["label"]
    if not np.isfinite(effect.difference):
        return ""
    kind, width = "duration" if column_type in ("date", "duration") else "number", effect.high - effect.low
    size, low, high = (
        _signed(spell(value, kind, min(width, abs(effect.difference) + width / 4))) for value in effect[2:5]
    )
    subject = f"share of {'missing' if label is None else repr(shorten(label, 21))} " * (
        column_type in ("category", "text")
    )
    if brief:
        return f"{subject or 'mean '}{size}" + f" ({low} to {high})" * bool(np.isfinite(width))
    if not np.isfinite(width):
        return f"{subject}{size} (too few independent values for an interval)"
    lifts = (f"{100 * lift:+.{3 if abs(lift) < 10 else 6}g}%" for lift in effect[5:8])
    lift = ", or {} ({} to {})".format(*lifts) if np.isfinite(effect[5:8]).all() and effect.x > 0 else ""
    return f"{subject}{size} ({low} to {high}{'' if effect.exact else ', asymptotic'}){lift}"


def with_sizes(
    page: wording.Page, comparison: Comparison, sizes: Sizes, named: list[Hashable], all_columns: bool = False
) -> wording.Page:
    """The page with the effects on the columns `named`, on the others if they are few, and a tolerance's verdict."""
    others = sizes.names if len(sizes.names) <= (_COLUMNS_SHOWN if all_columns else _FEW_COLUMNS * (not named)) else ()
    shown = list(dict.fromkeys([*(name for name in named if name in sizes.names), *others]))[:_COLUMNS_SHOWN]
    texts = {name: text for name in shown if (text := sizes.in_words(sizes.names.index(name)))}
    level, options, history = f"{100 * (1 - comparison.options.alpha):.4g}%", comparison.options, comparison.history
    lines = [f"y less x, with {level} intervals that hold at every look, one at a time:"] * bool(texts)
    lines += [f"  {shorten(name, 40)}: {text}" for name, text in texts.items()]
    effects = [sizes.effect(sizes.names.index(name), options.alpha)[1] for name in texts]
    if not (history.stopping_time or options.tolerance) and any(own.low > 0 or own.high < 0 for own in effects):
        lines.append(
            "An interval that leaves out 0 is evidence if you chose that column's mean beforehand. "
            "The verdict takes more, since it allows for every column and every kind of difference."
        )
    page = page._replace(notes=[*lines, *page.notes])
    if not options.tolerance:
        return page
    share, figures = (
        f"{100 * options.tolerance:g}%",
        f"{wording.stated(np.exp(-history.peak))}, alpha = {options.alpha:g}",
    )
    if history.stopping_time:
        least = f": at least {100 * sizes.changed:.3g}%" * (sizes.changed > options.tolerance)
        return page._replace(verdict=f"More than {share} of the rows have changed{least} ({figures}).")
    verdict = f"Cannot tell yet whether the difference is within the tolerance of {share} ({figures})."
    if sizes.within_tolerance:
        verdict = f"Within tolerance: every column's distance is below {share} (alpha = {options.alpha:g})."
    return page._replace(verdict=verdict, sentences=[wording.rows_used(comparison)])


def _signed(text: str) -> str:
    return text if text.startswith("-") else f"+{text}"
