"""The outcome of a comparison."""

import functools
import math
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from betjax.data.tables import listing
from betjax.design.design import Design
from betjax.metrics.estimates import Effect
from betjax.monitoring.comparison import Comparison
from betjax.reports import wording
from betjax.reports.effects import Bounds, Sizes, with_sizes
from betjax.reports.forms import effects_frame, findings_frame, json_design, json_finding, json_name
from betjax.reports.report import Link, Report, finite_exp, make_report

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure, SubFigure


class Result:
    """What `two_sample_test` and `Monitor.update` return. Print it for the verdict in plain words.

    A result never changes, and its column report is worked out only when asked for.
    """

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    @property
    def rejected(self) -> bool:
        """Whether `pvalue` is at most `alpha`. False is no proof that the distributions are equal."""
        return self.stopping_time is not None

    @property
    def undecided(self) -> bool:
        """Whether the verdict is "cannot tell": some column could not have shown even a gross change."""
        return wording.why_undecided(self._comparison) is not None

    @property
    def design(self) -> Design:
        """What was taken for units and strata, and why. `notes` says the same in words."""
        return self._comparison.design

    @property
    def changed(self) -> float:
        """The share of rows that must have changed: a lower confidence bound on the total variation distance."""
        return self._sizes.changed

    @property
    def within_tolerance(self) -> bool:
        """With `tolerance=`: whether every column's distance is shown to lie below it, at level `alpha`."""
        return self._sizes.within_tolerance

    @property
    def stopping_time(self) -> int | None:
        """The round at which the wealth first reached `1 / alpha`, counted from 1; None unless `rejected`."""
        return self._comparison.history.stopping_time

    @property
    def pvalue(self) -> float:
        """For shuffled data in hand, one over the last wealth, so that reruns are safe. Else one over the highest.

        With `final=True`, how often shuffled labels win as much.
        """
        return math.exp(-self._comparison.history.peak)

    @property
    def evalue(self) -> float:
        """The wealth now, capped at the largest float. `log_wealth[-1]` has no cap."""
        return finite_exp(self._comparison.history.last)

    @property
    def alpha(self) -> float:
        """The largest chance of a false alarm."""
        return self._comparison.options.alpha

    @property
    def log_wealth(self) -> np.ndarray:
        """The log-wealth after each round. A long stream's is thinned, and `times` says to which rounds."""
        history = self._comparison.history
        return np.append(history.path, history.last) if history.rounds % history.stride else history.path.astype(float)

    @property
    def times(self) -> np.ndarray:
        """The number of rounds read at each entry of `log_wealth`."""
        history = self._comparison.history
        return np.minimum(np.arange(history.stride, history.rounds + history.stride, history.stride), history.rounds)

    @property
    def rounds(self) -> int:
        """How many rounds were bet on. Each holds one row of the smaller sample."""
        return self._comparison.history.rounds

    @property
    def pairs(self) -> int:
        """The same: with equal samples, a round is a pair."""
        return self.rounds

    @property
    def used(self) -> tuple[int, int]:
        """How many rows of x and of y the evidence rests on. All the rows of a unit count."""
        return wording.used(self._comparison)

    @property
    def unused(self) -> tuple[int, int]:
        """How many rows of x and of y were not."""
        return self._comparison.rows[0] - self.used[0], self._comparison.rows[1] - self.used[1]

    @property
    def saturated(self) -> bool:
        """Whether the test is past its capacity and forgets old rounds. It stays valid."""
        return self._comparison.saturated

    @property
    def link(self) -> Link | None:
        """Two `columns` that go together differently though neither differs alone, with an adjusted `pvalue`."""
        return self.report.link

    @property
    def notes(self) -> list[str]:
        """What else a reader should know, such as what the sampling design saw and did."""
        return wording.notes(self._comparison)

    def explain(self) -> "pd.DataFrame":
        """What differs: a row for each column, indexed by name, strongest evidence first.

        `differs` marks the columns that can be named, with at most `alpha` chance of any mistake. `pvalue` is
        anytime-valid and adjusted for the number of columns. `kind` is the likeliest kind of difference: level,
        shape, spread, tails, category mix, missingness or link. `x` and `y` summarise the rows used. The frame's
        `attrs["link"]` repeats `link`.
        """
        return findings_frame(self.report)

    def effects(
        self, quantiles: Iterable[float] = (), *, bounds: Bounds | None = None, together: bool = False
    ) -> "pd.DataFrame":
        """How much each column differs, with intervals at level `1 - alpha` that hold however often you look.

        `difference`, `low` and `high` are y's mean less x's, and `lift`, `lift_low` and `lift_high` the same over x's
        mean. For labels they are about the share of `label`, the one that moved most. `exact` says that the
        difference's interval holds at every sample size; otherwise it is asymptotic, as a lift's always is. One that
        cannot be trusted yet is infinite. `distance_low` and `distance_high` bound the Kolmogorov distance.

        Args:
            quantiles: Also compare these, such as `[0.5, 0.99]`, in columns like `q99_difference`.
            bounds: For columns whose range is known in advance, as in `{"rating": (1, 5)}`. That makes them exact.
            together: Make each kind of interval hold for all columns at once, not one at a time.
        """
        alpha = self.alpha / max(len(self._sizes.names), 1) if together else self.alpha
        return effects_frame(dict(zip(self._sizes.names, self._sizes.table(alpha, quantiles, bounds), strict=True)))

    def shares(self, column: Hashable) -> "pd.DataFrame":
        """The same for each label of a column, one at a time. Up to 64 labels are kept; None is a missing cell."""
        if column not in self._sizes.names:
            raise ValueError(f"there is no column {column!r}; the columns are {listing(self._sizes.names, 20)}")
        shares = self._sizes.shares(self._sizes.names.index(column), self.alpha)
        return effects_frame({label: effect._asdict() for label, effect in shares.items()}, "label")

    def plot(self) -> "Figure":
        """The evidence over time, with the threshold and the stopping point, beside the columns that differ most."""
        from betjax.reports.figure import panels

        figure, [row] = panels(1)
        self.draw(row)
        return figure

    def draw(self, row: "SubFigure", prefix: str = "") -> None:
        """The same, into part of a figure, with `prefix` before the verdict."""
        from betjax.reports.figure import draw

        title = prefix + self.page(Report([], None)).verdict
        draw(row, title, self._comparison, self.report, self._sizes, self.times, self.log_wealth)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the wealth path, in types that strict JSON can hold."""
        verdict = (
            "rejected",
            "undecided",
            "within_tolerance",
            "changed",
            "stopping_time",
            "pvalue",
            "evalue",
            "alpha",
            "pairs",
            "saturated",
        )
        effects = self.effects_by_name()
        return {name: getattr(self, name) for name in verdict} | {
            "tolerance": self._comparison.options.tolerance,
            "log_evalue": self._comparison.history.last,
            "used": dict(zip("xy", self.used, strict=True)),
            "unused": dict(zip("xy", self.unused, strict=True)),
            "columns": [
                json_finding(finding, effects.get(finding.name, Effect()._asdict())) for finding in self.report.findings
            ],
            "design": json_design(self.design),
            "link": self.link and {"columns": list(map(json_name, self.link.columns)), "pvalue": self.link.pvalue},
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return self.page().as_text()

    def _repr_html_(self) -> str:
        return self.page().as_html()

    def page(self, report: Report | None = None, all_columns: bool = False) -> wording.Page:
        """What printing shows, with the columns of `report` if one is given, and effects on `all_columns` if asked."""
        report = report or (self.report if self.rejected else Report([], None))
        page = wording.page(self._comparison, report)
        named = [finding.name for finding in report.findings if finding.differs]
        return with_sizes(page, self._comparison, self._sizes, named, all_columns)

    def effects_by_name(self) -> dict[Hashable, dict[str, Any]]:
        """The rows of `effects`, without pandas."""
        return dict(zip(self._sizes.names, self._sizes.table(self.alpha), strict=True))

    @functools.cached_property
    def report(self) -> Report:
        """The rows of `explain`, without pandas."""
        findings, link = make_report(self._comparison)
        place = {name: at for at, name in enumerate(self._sizes.names)}
        reshaped = (
            found.differs
            and found.kind == "level"
            and found.name in place
            and self._sizes.means_agree(place[found.name])
            for found in findings
        )
        return Report(
            [found._replace(kind="shape") if own else found for found, own in zip(findings, reshaped, strict=True)],
            link,
        )

    @functools.cached_property
    def _sizes(self) -> Sizes:
        return Sizes(self._comparison)
