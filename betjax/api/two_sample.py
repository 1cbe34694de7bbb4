"""The two-sample test for data in hand."""

from collections.abc import Hashable, Mapping
from typing import Any

from betjax.core.protocol import BettingTest
from betjax.data.options import Names, check_options, check_test
from betjax.data.tables import as_sample
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.in_hand import designed, judged
from betjax.monitoring.permutation import with_looks
from betjax.recipes.auto import auto_final
from betjax.reports.result import Result

_PROGRESS_DELAY = 2.0  # seconds


def two_sample_test(
    x: Any,
    y: Any,
    alpha: float = 0.05,
    test: BettingTest | None = None,
    seed: int = 0,
    shuffle: bool = True,
    paired: bool = False,
    stop_early: bool = False,
    *,
    columns: Names | None = None,
    ignore: Names = (),
    types: Mapping[Any, str] | None = None,
    unit: Hashable | None = None,
    time: Hashable | None = None,
    independent: bool = False,
    tolerance: float | None = None,
    final: bool = False,
    progress: bool = False,
) -> Result:
    """Test whether two samples come from the same distribution, and find out what differs.

    If they do, the chance of a rejection is at most `alpha`, and it is safe to call again as the tables grow. Rows
    that show dependence, such as copies, a user's rows or a time series, are compared by their summaries.

    Args:
        x: The first sample: a pandas object, an array, a list or a dict of columns, with rows on the leading axis.
        y: The second. Named columns are matched by name, others by position. The sizes may differ.
        alpha: The largest acceptable chance of a false alarm.
        test: Any betting test; `auto()` by default, or `auto_final()` with `final`.
        seed: For the shuffling and the test's own randomness. Choose it before seeing a result.
        shuffle: Put each sample in its own random order. Without this, sorted rows raise false alarms.
        paired: Keep row i of `x` with row i of `y`. The null is then that swapping the two changes nothing.
        stop_early: Stop when the wealth first reaches `1 / alpha`. Faster, but not safe to rerun on a growing table.
        columns: Compare only these columns.
        ignore: Leave these columns out.
        types: Overrides by column name: `"number"`, `"category"`, `"date"` or `"duration"`.
        unit: The column whose value is shared by the rows of one independent unit, such as a user. Not compared.
        time: The column that orders the rows. Samples that cover the same times are matched by it. Not compared.
        independent: Vouch for the rows, or for the units: nothing is then taken for a copy, a key or a series.
        tolerance: Reject only if more than this share of the rows must have changed.
        final: The data are complete, and this is the only look. The p-value then comes from shuffling the labels,
            which finds smaller differences, takes up to 200 times as long, and is not safe to rerun on more rows.
        progress: Show a bar on stderr if the test takes more than a moment.

    Raises:
        ValueError: If a setting or the data cannot be used. The message names the cause.
        TypeError: Likewise, for a value of the wrong type.
    """
    options = check_options(alpha, seed, shuffle, paired, columns, ignore, types, unit, time, independent, tolerance)
    test = auto_final() if final and test is None else check_test(test)
    comparison = with_looks(Comparison.start(test, options), final, stop_early)
    batch, partition = designed(comparison, comparison.read((as_sample(x, "x"), as_sample(y, "y"))))
    if not progress:
        return Result(judged(comparison, batch, partition, stop_early, measured=True))
    from tqdm import tqdm

    with tqdm(total=min(partition.sizes), unit=" rounds", unit_scale=True, delay=_PROGRESS_DELAY, leave=False) as bar:
        return Result(judged(comparison, batch, partition, stop_early, on_rounds=bar.update, measured=True))
