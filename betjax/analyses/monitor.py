"""The two-sample test for data that keeps arriving."""

import os
import threading
from collections.abc import Hashable, Mapping
from typing import Any

from betjax.checkpoints import checkpoint
from betjax.comparison.comparison import Comparison
from betjax.comparison.stream import advanced
from betjax.core.protocol import BettingTest
from betjax.reports.result import Result
from betjax.tables.options import Names, check_options, check_test
from betjax.tables.schema import Pair
from betjax.tables.tables import as_table


class Monitor:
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
    ) -> None:
        options = check_options(alpha, seed, shuffle, paired, columns, ignore, types, unit, time, independent)
        self._comparison = Comparison.start(check_test(test), options)
        self._turn = threading.Lock()

    @property
    def result(self) -> Result:
        """The result for everything so far."""
        return Result(self._comparison)

    def update(self, x: Any, y: Any) -> Result:
        """Bet on one more batch, and return the result for everything so far. If it raises, nothing changes.

        Rounds are made within the batch, and any rows left over are counted as unused. A number, or a dict
        of values, is one row. Rows and units that came up in an earlier batch are left out.
        """
        tables = as_table([] if x is None else x, "x"), as_table([] if y is None else y, "y")
        with self._turn:
            if tables[0].rows or tables[1].rows:
                _require_both(tables)
                self._comparison = advanced(self._comparison, self._comparison.read(tables))
            return self.result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint. If this is interrupted, the previous one at `path` is left whole."""
        checkpoint.save(self._comparison, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], test: BettingTest | None = None) -> "Monitor":
        """Resume exactly where `save` left off. Nothing in the file is unpickled or imported.

        Args:
            path: The checkpoint.
            test: Needed only if the saved test holds your own function, class or network. A different test is refused.
        """
        monitor = cls()
        monitor._comparison = checkpoint.load(path, None if test is None else check_test(test))
        return monitor

    def __copy__(self) -> "Monitor":
        twin = Monitor()
        twin._comparison = self._comparison
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> "Monitor":
        return self.__copy__()  # the comparison is immutable, and a lock cannot be copied

    def __repr__(self) -> str:
        return f"<Monitor: {self.result.rounds:,} rounds, {'rejected' if self.result.rejected else 'not rejected'}>"


def _require_both(tables: Pair) -> None:
    for empty, other in (tables, tables[::-1]):
        if not empty.rows:
            raise ValueError(
                f"{other.side} has {other.rows:,} rows but {empty.side} has none, so they cannot be paired. "
                "Hold them until both samples have rows from the same period"
            )
