"""The outcome of a test of symmetry or of independence."""

import dataclasses
from typing import Literal

import numpy as np

from betjax.design.design import Design
from betjax.monitoring.comparison import Comparison
from betjax.reports.result import Result
from betjax.reports.wording import TOO_LITTLE_DATA, Page, counted, design_notes, stated, why_undecided

Question = Literal["symmetry", "independence", "fit"]

_WORDS = {
    "symmetry": ("The distribution is not symmetric about the centre", "asymmetry"),
    "independence": ("x and y are not independent", "dependence"),
    "fit": ("The sample does not fit the density", "misfit"),
}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class InvarianceResult:
    """What `symmetry_test` and `independence_test` return. Print it for the verdict in plain words."""

    question: Question
    rejected: bool
    """Whether `pvalue` is at most `alpha`. False is no proof of symmetry or of independence."""
    stopping_time: int | None
    """The row at which the wealth first reached `1 / alpha`, counted from 1 as read; None unless `rejected`."""
    pvalue: float
    """One over the last wealth; over the highest with `shuffle=False` or `stop_early`."""
    evalue: float
    """The last wealth, capped at the largest float."""
    log_wealth: np.ndarray
    """After each row used."""
    alpha: float
    unused: int
    """How many rows were not bet on."""
    notes: list[str]
    undecided: str | None
    """Why the verdict is "cannot tell", if it is."""
    design: Design
    """What was taken for units and series, and why."""

    @classmethod
    def of(cls, question: Question, played: Comparison) -> "InvarianceResult":
        """Put a finished game in terms of rows. A test of independence places no bet on its first."""
        result, lag = Result(played), int(question == "independence")
        time, path = result.stopping_time, np.pad(result.log_wealth, (lag, 0))
        remarks = design_notes(played.design, played.options), why_undecided(played), played.design
        verdict = result.rejected, time and time + lag, result.pvalue, result.evalue
        return cls(question, *verdict, path, result.alpha, played.rows[0] - len(path), *remarks)

    def __repr__(self) -> str:
        return self._page().as_text()

    def _repr_html_(self) -> str:
        return self._page().as_html()

    def _page(self) -> Page:
        (finding, sought), used = _WORDS[self.question], len(self.log_wealth)
        figures = f"{stated(self.pvalue)}, alpha = {self.alpha:g}"
        sentences = [f"Used {counted(used, 'row')}; {f'{self.unused:,}' if self.unused else 'none'} unused."]
        if self.stopping_time:
            verdict = f"{finding}: rejected after {counted(self.stopping_time, 'row')} ({figures})."
        elif self.undecided:
            verdict = f"Cannot tell whether there is any {sought}: {self.undecided} ({figures})."
            sentences.insert(0, TOO_LITTLE_DATA)
        else:
            verdict = f"No {sought} found in {counted(used, 'row')} ({figures})."
            weak = f"This does not rule it out: a slight {sought} needs more data."
            sentences.insert(0, weak)
        return Page(verdict, sentences, [], [f"Note: {note}" for note in self.notes])
