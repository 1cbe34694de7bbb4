"""The outcome of a comparison."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from betjax.comparison.comparison import Comparison
from betjax.reports import wording
from betjax.reports.report import Finding, Link, Report, finite_exp, make_report

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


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
        """Whether the verdict is "cannot tell": the rows hold too few independent units or stretches."""
        return wording.why_undecided(self._comparison) is not None

    @property
    def stopping_time(self) -> int | None:
        """The round at which the wealth first reached `1 / alpha`, counted from 1; None unless `rejected`."""
        return self._comparison.history.stopping_time

    @property
    def pvalue(self) -> float:
        """For shuffled data in hand, one over the last wealth, so that reruns are safe. Else one over the highest."""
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
        """How many rows of x and of y were bet on."""
        return self._comparison.used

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
        return self._report.link

    @property
    def notes(self) -> list[str]:
        """What else a reader should know, such as what the sampling design saw and did."""
        return wording.notes(self._comparison)

    def explain(self) -> "pd.DataFrame":
        """What differs: a row for each column, indexed by name, strongest evidence first.

        `differs` marks the columns that can be named, with at most `alpha` chance of any mistake. `pvalue` is
        anytime-valid and adjusted for the number of columns. `kind` is the likeliest kind of difference: level,
        spread, tails, category mix or missingness. `x` and `y` summarise the rows used. The frame's
        `attrs["link"]` repeats `link`.
        """
        import pandas as pd

        findings = self._report.findings
        names = pd.Index([finding.name for finding in findings], name="column", tupleize_cols=False)
        frame = pd.DataFrame([finding[1:-1] for finding in findings], names, list(Finding._fields[1:-1]))
        frame.attrs["link"] = self.link and self.link._asdict()
        return frame

    def plot(self) -> "Figure":
        """The evidence over time, with the threshold and the stopping point, beside the columns that differ most."""
        from betjax.reports.figure import draw

        return draw(self._comparison, self._report, self.times, self.log_wealth)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the wealth path, in types that strict JSON can hold."""
        verdict = ("rejected", "undecided", "stopping_time", "pvalue", "evalue", "alpha", "pairs", "saturated")
        return {name: getattr(self, name) for name in verdict} | {
            "log_evalue": self._comparison.history.last,
            "used": dict(zip("xy", self.used, strict=True)),
            "unused": dict(zip("xy", self.unused, strict=True)),
            "columns": [finding._asdict() | {"name": _json_name(finding.name)} for finding in self._report.findings],
            "link": self.link and {"columns": list(map(_json_name, self.link.columns)), "pvalue": self.link.pvalue},
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return self._page().as_text()

    def _repr_html_(self) -> str:
        return self._page().as_html()

    def _page(self) -> wording.Page:
        return wording.page(self._comparison, self._report if self.rejected else Report([], None))

    @functools.cached_property
    def _report(self) -> Report:
        return make_report(self._comparison)


def _json_name(name: Any) -> str | int:
    return name if isinstance(name, str | int) else str(name)
