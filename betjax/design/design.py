"""What is known about how the rows were sampled: what the user declared, and what the rows showed."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from betjax.design.precision import Rounding


class Declared(NamedTuple):
    """What is known before the rows are examined. Columns are known by their place in a `Sample`."""

    unit: int | None = None
    time: int | None = None
    independent: bool = False
    paired: bool = False
    suspected: tuple[int, ...] = ()
    """Columns that earlier rows showed to be dependent. It takes less to believe that again."""
    single: bool = False
    """Whether the two samples are one table, each of whose rows is judged by itself."""
    rounded: Mapping[Hashable, Rounding] | None = {}
    """The roundings that earlier rows showed; None if no value may be moved, as in a test of means."""
    limit: float | None = None
    """The standard score that shows dependence, if not the usual one."""
    looks: int = 1
    """How many times a stream has been examined. Each time is one more chance of a false finding."""


class Design(NamedTuple):
    """What was taken for units and strata, and why. `Design()` stands for independent rows. Columns go by name."""

    unit: Hashable | None = None
    """The column whose equal values mark the rows of one unit."""
    units: tuple[int, int] | None = None
    """How many units x and y have, if a unit can hold several rows."""
    identifiers: tuple[Hashable, ...] = ()
    """Columns that only name units. Nothing but their missing values is compared."""
    straddling: int = 0
    """How many units have rows in both samples."""
    copies: int = 0
    """How many rows duplicate another of their sample. A row and its copies are one unit."""
    shared: int = 0
    """How many rows count once because the other sample has them too."""
    equal: bool = False
    """Whether the samples hold exactly the same rows."""
    time: Hashable | None = None
    """The clock whose windows are the strata. Rows are compared only within a stratum."""
    dependent: Mapping[Hashable, float] = {}
    """The columns whose rows depend on other rows, each with its effective sample size."""
    rounded: Mapping[Hashable, Rounding] = {}
    """The columns in which one sample has less precision."""

    @property
    def withheld(self) -> set[Hashable]:
        """The columns in which no bet on a round would be fair. Their summaries are compared instead."""
        return {*self.identifiers, *self.dependent}

    @property
    def has_units(self) -> bool:
        """Whether a unit can hold several rows."""
        return self.unit is not None or self.copies > 0

    @property
    def treatment(self) -> set[tuple[str, object]]:
        """What it does to the rounds. A stream's bets start afresh when that grows."""
        rounded = {("rounded", (name, rounding)) for name, rounding in self.rounded.items() if not rounding.matters}
        return {*(("withheld", name) for name in self.withheld), *[("unit", self.unit)] * self.has_units, *rounded}
