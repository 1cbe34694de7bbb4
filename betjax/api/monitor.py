"""The two-sample test for data that keeps arriving."""

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from betjax.api.shared import Shared
from betjax.checkpoints import checkpoint
from betjax.core.protocol import BettingTest
from betjax.data.options import Names, as_names, check_options, check_test
from betjax.data.schema import Pair
from betjax.data.tables import as_table
from betjax.monitoring.arms import Log
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.stream import advanced
from betjax.reports.arms import ArmsResult
from betjax.reports.result import Result


class Monitor(Shared):
    """A test to feed batch by batch. Look after every batch: the chance of ever a false alarm stays within `alpha`.

    Its memory is bounded, the first batch fixes the columns, and threads that share it take turns.

    Args:
        test: Any betting test; `auto()` by default.
        alpha: The largest acceptable chance of ever raising a false alarm.
        seed: For the shuffling and the test's own randomness.
        shuffle: Put each sample of each batch in its own random order. Without this, sorted batches raise false
            alarms, but the wealth does not depend on how a stream is cut into batches.
        paired: Keep row i of `x` with row i of `y`.
        columns: Compare only these columns.
        ignore: Leave these columns out.
        types: Overrides by column name: `"number"`, `"category"`, `"date"` or `"duration"`.
        unit: The column whose value is shared by the rows of one independent unit, such as a user. Not compared.
        time: The column that orders the rows. Samples that cover the same times are matched by it. Not compared.
        independent: Vouch for the rows, or for the units: nothing is then taken for a copy, a key or a series.
        tolerance: Reject only if more than this share of the rows must have changed.
        by: Read one labelled log instead of two samples. This column names each row's group, as for `compare`.
        control: With `by`, the group that the others are set against. With two groups, the first in sorted order.
        arms: With `by`, all the other groups, if they are known. Otherwise a tenth of `alpha` is kept for late ones.
    """

    def __init__(
        self,
        test: BettingTest | None = None,
        alpha: float = 0.05,
        seed: int = 0,
        shuffle: bool = True,
        paired: bool = False,
        *,
        columns: Names | None = None,
        ignore: Names = (),
        types: Mapping[Any, str] | None = None,
        unit: Hashable | None = None,
        time: Hashable | None = None,
        independent: bool = False,
        tolerance: float | None = None,
        by: Hashable | None = None,
        control: Any = None,
        arms: Iterable[Any] = (),
    ) -> None:
        options = check_options(
            alpha, seed, shuffle, paired, columns, ignore, types, unit, time, independent, tolerance
        )
        super().__init__()
        comparison = Comparison.start(check_test(test), options)
        if by is None and (control is not None or as_names(arms)):
            raise ValueError("control and arms are values of the column of groups, so they need by=")
        self._state = comparison if by is None else Log.start(comparison, by, control, as_names(arms))

    @property
    def result(self) -> Any:
        """For everything so far: a `Result`, or with `by` an `ArmsResult`."""
        state = self._state
        return Result(state) if isinstance(state, Comparison) else ArmsResult.of(state)

    def update(self, x: Any, y: Any = None) -> Any:
        """Bet on one more batch, and return the result for everything so far. If it raises, nothing changes.

        Rounds are made within the batch, and any rows left over are counted as unused. A number, or a dict
        of values, is one row. Rows that came in an earlier batch are left out.
        A unit that returns is summarised with all its rows.

        With `by`, give one table. Batches of under 32 events wait until 128 have gathered.
        """
        tables = as_table([] if x is None else x, "x"), as_table([] if y is None else y, "y")
        with self._turn:
            state = self._state
            if isinstance(state, Log) and y is not None:
                raise TypeError("a monitor with by= takes one table, whose column of groups says which row is which")
            if isinstance(state, Log) and tables[0].rows:
                self._state = state.advanced(tables[0]._replace(side="the batch"))
            elif isinstance(state, Comparison) and (tables[0].rows or tables[1].rows):
                _require_both(tables)
                self._state = advanced(state, state.read(tables))
            return self.result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint. If this is interrupted, the previous one at `path` is left whole."""
        state = self._state
        state, comparison = (state, state) if isinstance(state, Comparison) else (state.packed(), state.gate)
        checkpoint.save(state, comparison.given_test, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], test: BettingTest | None = None) -> "Monitor":
        """Resume exactly where `save` left off. Nothing in the file is unpickled or imported.

        Args:
            path: The checkpoint.
            test: Needed only if the saved test holds your own function, class or network. A different test is refused.
        """
        monitor, state = cls(), checkpoint.load(path, None if test is None else check_test(test))
        if not isinstance(state, Comparison | Log):
            raise ValueError(f"{path} holds a Detector: open it with Detector.load")
        monitor._state = state
        return monitor

    def __repr__(self) -> str:
        read = (
            f"{self.result.rounds:,} rounds" if isinstance(self._state, Comparison) else f"{len(self._state.arms)} arms"
        )
        return f"<Monitor: {read}, {'rejected' if self.result.rejected else 'not rejected'}>"


def _require_both(tables: Pair) -> None:
    for empty, other in (tables, tables[::-1]):
        if not empty.rows:
            raise ValueError(
                f"{other.side} has {other.rows:,} rows but {empty.side} has none, so they cannot be paired. "
                "Hold them until both samples have rows from the same period"
            )
