"""What a sampling design found, in plain values that a report can word and a checkpoint can hold."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from betjax.sampling.precision import Rounding

FEWEST_STRETCHES = 20
"""With fewer independent units or stretches than this, not rejecting says nothing."""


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
    matched: bool = False
    slow: Mapping[int, float] = {}
    """The columns whose rows depend on earlier ones, each with about how many independent stretches it holds."""
    roundings: Mapping[int, Rounding] = {}
    means: Mapping[int, Means] = {}

    @property
    def hidden(self) -> list[int]:
        """The columns that the rounds must not see."""
        return sorted({*self.names, *self.slow})

    def mixed(self, log_wealth: np.ndarray, columns: int) -> np.ndarray:
        """The rounds' log-wealth mixed with the evidence from means, which comes in at the last round."""
        if not self.means:
            return log_wealth
        logs, _, shares = np.transpose(list(self.means.values()))
        shares /= columns - sum(column < columns for column in self.names)
        means = np.full(len(log_wealth), np.log(shares.sum()))
        means[-1] = np.logaddexp.reduce(logs + np.log(shares))
        with np.errstate(divide="ignore"):
            return np.logaddexp(log_wealth + np.log(max(1 - shares.sum(), 0)), means)
