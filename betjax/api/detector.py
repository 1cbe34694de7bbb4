"""The change detector, for a stream without end."""

import math
import numbers
import os
from collections.abc import Hashable, Mapping
from typing import Any

from betjax.api.shared import Shared
from betjax.checkpoints import checkpoint
from betjax.core.protocol import BettingTest
from betjax.data.options import Names, check_options, check_test
from betjax.data.tables import Table, as_sample, as_table
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.epochs import FEWEST_UNITS, Budget
from betjax.monitoring.watch import Watch
from betjax.recipes.auto import auto
from betjax.reports.status import Status

# A detector has only the rows since the change to win on, so it leans further towards large effects than a test.
_SLOPES, _SLOPE_SHARES = (1.4, 0.8, 0.45, 0.22, 0.1), (0.3, 0.3, 0.2, 0.12, 0.08)


class Detector(Shared):
    """Watches a stream of batches for a change from one reference, for as long as it runs, in constant memory.

    Args:
        reference: Rows from before any change, in any form that `two_sample_test` takes. A thousand or more work
            well, and more show fainter changes. By default, the start of the stream.
        alpha: The largest acceptable chance of ever a false alarm. The delay then grows slowly with time.
        false_alarm_every: In place of `alpha`: at most one false alarm in so many rows, on average.
        test: Any betting test; by default, `auto()` with its bets leaning towards larger effects.
        seed: For the shuffling and the test's own randomness.
        shuffle: Read each batch in random order. Without this, sorted batches raise false alarms, but an alarm's
            row and onset are exact to the row.
        tolerance: Alarm only if more than this share of the rows must have changed.
        columns: Watch only these columns.
        ignore: Leave these columns out.
        types: Overrides by column name, as for `two_sample_test`.
        unit: The column whose value is shared by the rows of one unit, such as a user.
        time: The column that orders the rows. Not watched.
        independent: Vouch for the rows, or for the units: nothing is then taken for a copy, a key or a series.
    """

    def __init__(
        self,
        reference: Any = None,
        alpha: float = 0.05,
        *,
        false_alarm_every: float | None = None,
        test: BettingTest | None = None,
        seed: int = 0,
        shuffle: bool = True,
        tolerance: float | None = None,
        columns: Names | None = None,
        ignore: Names = (),
        types: Mapping[Any, str] | None = None,
        unit: Hashable | None = None,
        time: Hashable | None = None,
        independent: bool = False,
    ) -> None:
        options = check_options(alpha, seed, shuffle, False, columns, ignore, types, unit, time, independent, tolerance)
        every = false_alarm_every
        if every is not None and not (isinstance(every, numbers.Real) and 1 < every < math.inf):
            raise ValueError(f"false_alarm_every must be a number of rows above 1, such as 100_000, not {every!r}")
        test = auto().replace(slopes=_SLOPES, slope_shares=_SLOPE_SHARES) if test is None else check_test(test)
        gate = Comparison.start(test, options)
        self.watch = Watch(gate, Budget(options.alpha, every and float(every)))
        super().__init__()
        if reference is not None:
            self.accept(reference)

    @property
    def status(self) -> Status:
        """Where things stand."""
        return Status(self.watch, len(self.watch.alarms))

    def update(self, batch: Any, shuffle: bool | None = None) -> Status:
        """Read one more batch, of any size. If it raises, nothing changes, and a batch given again counts once.

        Args:
            batch: A table, or a dict of values or a number for one row.
            shuffle: For this batch, in place of the detector's own setting.
        """
        table = as_table([] if batch is None else batch, "the batch")
        with self._turn:
            before = self.watch
            if table.rows:
                self.watch = before.advanced(table, before.gate.options.shuffle if shuffle is None else shuffle)
            return Status(self.watch, len(before.alarms))

    def accept(self, reference: Any = None) -> None:
        """Take the state since the last alarm for the normal one, or take a new `reference`. Alarms stay listed."""
        with self._turn:
            given = None if reference is None else as_sample(reference, "the reference")
            self.watch = self.watch._replace(baseline=None) if given is None else _checked(self.watch, given)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint, which holds the reference. If this is interrupted, the previous one is left whole."""
        watch = self.watch
        checkpoint.save(watch, watch.gate.given_test, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], test: BettingTest | None = None) -> "Detector":
        """Resume exactly where `save` left off. `test` is needed only if it is your own, as for `Monitor.load`."""
        detector, watch = cls(), checkpoint.load(path, None if test is None else check_test(test))
        if not isinstance(watch, Watch):
            raise ValueError(f"{path} holds a Monitor: open it with Monitor.load")
        detector.watch = watch
        return detector

    def __repr__(self) -> str:
        return f"<Detector: {self.watch.rows:,} rows, {len(self.watch.alarms)} alarms>"


def _checked(watch: Watch, reference: Table) -> Watch:
    if reference.rows < FEWEST_UNITS:
        raise ValueError(f"the reference needs at least {FEWEST_UNITS} rows, but has {reference.rows}")
    return watch.against(reference)
