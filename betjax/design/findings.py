"""What a sampling design is told, and what it finds, in values that a report can word and a checkpoint hold."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from betjax.design.precision import Rounding
from betjax.design.scores import KINDS

FEWEST_STRETCHES = 20
"""With fewer independent units or stretches than this, not rejecting says nothing."""


class Declared(NamedTuple):
    """What is known in advance about how the rows were sampled. Columns are known by their place in a `Sample`."""

    unit: int | None = None
    time: int | None = None
    independent: bool = False
    paired: bool = False
    slow: tuple[int, ...] = ()
    """Columns that earlier batches showed to be slow."""
    least_step: float = 7.0
    """A lone step along the rows with this standard score is a change, and no sign of dependence."""
    limit: float | None = None
    """The standard score that shows dependence, if not the usual one."""
    recorded: bool = False
    """Whether the rows are a stream's record. Its clock is made up, and a doubtful alarm can wait for more rows."""


class Means(NamedTuple):
    """One column's evidence from the means of units or stretches."""

    log_evalue: float
    kind: int
    """The kind of score that holds most of it."""
    share: float
    """How much of the column's stake is on this. The rest is on the rounds."""


class Findings(NamedTuple):
    """Columns are known by their place in a `Sample`."""

    copies: int = 0
    """Rows left out as duplicates within a sample."""
    shared: int = 0
    """Rows left out because the other sample has them."""
    key: int | None = None
    names: tuple[int, ...] = ()
    """Columns that merely name units, and are not compared."""
    units: tuple[int, int] = (0, 0)
    """How many the key makes in each sample."""
    straddling: int = 0
    """Units with rows in both samples, each of which was given to one."""
    clock: int | None = None
    """The column by which the samples were matched in time."""
    slow: Mapping[int, float] = {}
    """The columns whose rows depend on earlier ones, each with about how many independent stretches it holds."""
    roundings: Mapping[int, Rounding] = {}
    means: Mapping[int, Means] = {}

    @property
    def hidden(self) -> set[int]:
        """The columns that the rounds must not see."""
        return {*self.names, *self.slow}

    def joined(self, later: "Findings") -> "Findings":
        """Those of a stream, after one more batch. What was found once stays found."""
        return self._replace(
            copies=self.copies + later.copies,
            shared=self.shared + later.shared,
            key=later.key if self.key is None else self.key,
            names=tuple(sorted({*self.names, *later.names})),
            units=(self.units[0] + later.units[0], self.units[1] + later.units[1]),
            straddling=self.straddling + later.straddling,
            clock=later.clock if self.clock is None else self.clock,
            slow={**later.slow, **self.slow},
            roundings={**self.roundings, **later.roundings},
        )

    def without_evidence(self) -> "Findings":
        """With the same shares on the means, before those have been looked at."""
        return self._replace(means={column: own._replace(log_evalue=0.0) for column, own in self.means.items()})

    def mixed(self, log_wealth: np.ndarray, columns: int, earlier: "Findings | None" = None) -> np.ndarray:
        """The rounds' log-wealth, mixed with the e-values of the means; with what those were `earlier`, if given."""
        if not self.means:
            return log_wealth
        known = (earlier or self).means
        logs = [known[column].log_evalue if column in known else 0.0 for column in self.means]
        shares = np.array([own.share for own in self.means.values()]) / (
            columns - sum(at < columns for at in self.names)
        )
        return _mixture(log_wealth, np.logaddexp.reduce(logs + np.log(shares)), shares.sum()).astype(log_wealth.dtype)

    def restated(self, log_evalues: np.ndarray, kinds: list[str]) -> tuple[np.ndarray, list[str]]:
        """The rounds' evidence about each column and its kind, with that of the means mixed in."""
        log_evalues, kinds = log_evalues.copy(), list(kinds)
        for column, (log_evalue, kind, share) in self.means.items():
            if share == 1 or log_evalue > log_evalues[column]:
                kinds[column] = KINDS[kind]
            log_evalues[column] = _mixture(log_evalues[column], log_evalue + np.log(share), share)
        for column in (column for column, rounding in self.roundings.items() if rounding.matters):
            kinds[column] = kinds[column] if kinds[column] in ("level", "missingness") else "rounding"
        return log_evalues, kinds


def _mixture(log_wealth: np.ndarray, log_means: float, share: float) -> np.ndarray:
    """The means' part has its `share` in it already."""
    return np.logaddexp(log_wealth + (np.log1p(-share) if share < 1 - 1e-9 else -np.inf), log_means)
