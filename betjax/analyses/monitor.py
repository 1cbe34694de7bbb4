"""The two-sample test for data that keeps arriving."""

import os
import threading
import warnings
from collections.abc import Mapping
from typing import Any

from betjax.checkpoints import checkpoint
from betjax.comparison.comparison import Comparison
from betjax.core.protocol import BettingTest
from betjax.reports.result import Result
from betjax.sampling.row_order import stamp
from betjax.tables.options import Names, check_options, check_test
from betjax.tables.schema import Pair
from betjax.tables.tables import as_table

_STAMPS_KEPT = 256


class Monitor:
    """A test to feed batch by batch. Look after every batch: the chance of ever a false alarm stays within `alpha`.

    Its memory is constant, the first batch fixes the columns, and threads that share it take turns.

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
    ) -> None:
        options = check_options(alpha, seed, shuffle, paired, columns, ignore, types)
        self._comparison = Comparison.start(check_test(test), options)
        self._turn = threading.Lock()

    @property
    def result(self) -> Result:
        """The result for everything so far."""
        return Result(self._comparison)

    def update(self, x: Any, y: Any) -> Result:
        """Bet on one more batch, and return the result for everything so far. If it raises, nothing changes.

        Rounds are made within the batch, and any rows left over are counted as unused. A number, or a dict
        of values, is one row. A batch that starts as a recent one did has the rows given before left out.
        """
        tables = as_table([] if x is None else x, "x"), as_table([] if y is None else y, "y")
        with self._turn:
            if tables[0].rows or tables[1].rows:
                _require_both(tables)
                self._comparison = self._advanced(tables)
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

    def _advanced(self, tables: Pair) -> Comparison:
        comparison = self._comparison
        schema, (x, y) = comparison.aligned(tables)
        stamps = {table.side: stamp(table, schema) for table in (x, y)}
        old_x, old_y = (min(comparison.stamps.get(stamps[table.side] or "", 0), table.rows) for table in (x, y))
        if old_x or old_y:
            _report_repeats((x, y), old_x, old_y)
            comparison = comparison._replace(repeated=comparison.repeated + old_x + old_y)
        if old_x == x.rows:
            return comparison
        known = comparison.stamps | {key: table.rows for table in (x, y) if (key := stamps[table.side])}
        fresh = x.after(old_x), y.after(old_y)
        comparison = comparison.absorb(schema, fresh, comparison.planned(schema, fresh))
        return comparison._replace(
            stamps=known if len(known) <= _STAMPS_KEPT else dict([*known.items()][-_STAMPS_KEPT:])
        )


def _require_both(tables: Pair) -> None:
    for empty, other in (tables, tables[::-1]):
        if not empty.rows:
            raise ValueError(
                f"{other.side} has {other.rows:,} rows but {empty.side} has none, so they cannot be paired. "
                "Hold them until both samples have rows from the same period"
            )


def _report_repeats(tables: Pair, old_x: int, old_y: int) -> None:
    """Old rows can be left out if both samples have them, and either both or neither have new ones too."""
    novelty = [(table.rows > old) + (not old) for table, old in zip(tables, (old_x, old_y), strict=True)]
    if novelty[0] != novelty[1]:
        side = "x" if novelty[0] < novelty[1] else "y"
        raise ValueError(
            f"{side} repeats rows of an earlier batch, and betting on a row twice raises false alarms. "
            "Give each batch its own part of a reference sample, and stop when that runs out"
        )
    message = f"the first {old_x:,} rows of x and {old_y:,} of y were given in an earlier batch, so they are left out"
    warnings.warn(message, stacklevel=4)
