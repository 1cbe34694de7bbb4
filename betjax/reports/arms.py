"""The outcome of comparing several arms with a control."""

import dataclasses
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from betjax.design.design import Design
from betjax.monitoring.arms import Log, control_of
from betjax.reports.forms import json_name
from betjax.reports.result import Result
from betjax.reports.summaries import shorten
from betjax.reports.wording import Page, counted, stated

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ArmsResult:
    """What `compare` and `Monitor(by=...)` return. The chance that any arm is rejected wrongly is at most `alpha`."""

    arms: dict[Hashable, Result]
    """Each arm as y, against the control as x, at its own share of `alpha`."""
    control: Hashable | None
    alpha: float
    left_out: int = 0
    """The rows that had no label, or nobody to be compared with."""
    waiting: int = 0
    """A monitor's latest events, which are bet on once they fill a window."""

    @classmethod
    def of(cls, log: Log) -> "ArmsResult":
        """For a labelled stream."""
        arms = {log.groups[label]: Result(comparison) for label, comparison in log.arms.items()}
        control = log.groups.get(control_of(log.groups, log.by, log.control) or "", log.control)
        return cls(arms, control, log.gate.options.alpha, log.left_out, len(log.labels))

    @property
    def rejected(self) -> bool:
        """Whether any arm differs from the control."""
        return any(arm.rejected for arm in self.arms.values())

    @property
    def undecided(self) -> bool:
        """Whether the verdict is "cannot tell": no arm differs, and some arm could not have shown a gross change."""
        return not self.rejected and any(arm.undecided for arm in self.arms.values())

    @property
    def design(self) -> dict[Hashable, Design]:
        """The sampling design of each arm against the control."""
        return {name: arm.design for name, arm in self.arms.items()}

    @property
    def pvalue(self) -> float:
        """For "no arm differs", adjusted for their number."""
        return min([1.0, *(arm.pvalue * self.alpha / arm.alpha for arm in self.arms.values())])

    @property
    def evalue(self) -> float:
        """The arms' e-values, weighted by their shares of `alpha`."""
        return 1 + sum((arm.evalue - 1) * (arm.alpha / self.alpha) for arm in self.arms.values())

    @property
    def within_tolerance(self) -> bool:
        """With `tolerance=`: whether every arm is shown to be close to the control."""
        return bool(self.arms) and all(arm.within_tolerance for arm in self.arms.values())

    def effects(self, *args: Any, **kwargs: Any) -> "pd.DataFrame":
        """`Result.effects` for every arm, indexed by arm and column. For each column they hold in all arms together."""
        import pandas as pd

        frames = {name: arm.effects(*args, **kwargs) for name, arm in self.arms.items()}
        return pd.concat(frames, names=["arm"]) if frames else pd.DataFrame()

    def plot(self) -> "Figure":
        """`Result.plot` for every arm, one below the other."""
        from betjax.reports.figure import panels

        figure, rows = panels(max(len(self.arms), 1))
        for (name, arm), row in zip(self.arms.items(), rows, strict=False):
            arm.draw(row, f"{shorten(name, 40)} against {shorten(self.control, 40)}. ")
        return figure

    def to_dict(self) -> dict[str, Any]:
        """Everything but the wealth paths, in types that strict JSON can hold."""
        verdict = ("rejected", "undecided", "within_tolerance", "pvalue", "alpha", "left_out", "waiting")
        arms = {str(name): arm.to_dict() for name, arm in self.arms.items()}
        return {name: getattr(self, name) for name in verdict} | {"control": json_name(self.control), "arms": arms}

    def __repr__(self) -> str:
        return "\n\n".join(page.as_text() for page in self._pages())

    def _repr_html_(self) -> str:
        return "".join(page.as_html() for page in self._pages())

    def _pages(self) -> list[Page]:
        control, differing = (
            shorten(self.control, 40),
            [shorten(name, 40) for name, arm in self.arms.items() if arm.rejected],
        )
        figures = f"{stated(self.pvalue)}, alpha = {self.alpha:g} over {counted(len(self.arms), 'arm')}"
        verdict = (
            f"Differing from {control}: {', '.join(differing)}"
            if differing
            else f"Cannot tell whether any arm differs from {control}"
            if self.undecided
            else f"No arm found to differ from {control}"
        )
        remarks = [
            f"Left out {counted(self.left_out, 'row')} with no label, or with nobody to be compared with."
        ] * bool(self.left_out)
        remarks += [f"The latest {counted(self.waiting, 'event')} will count once they fill a window."] * bool(
            self.waiting
        )
        pages = ((shorten(name, 40), arm.page(all_columns=True)) for name, arm in self.arms.items())
        arms = [page._replace(verdict=f"{name} (y) against {control} (x). {page.verdict}") for name, page in pages]
        return [Page(f"{verdict} ({figures})." if arms else "Nothing has been compared yet.", remarks, [], []), *arms]
