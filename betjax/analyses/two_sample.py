"""The two-sample test for data in hand."""

import functools
from collections.abc import Mapping
from typing import Any

from betjax.comparison.comparison import Comparison
from betjax.core.protocol import BettingTest
from betjax.reports.result import Result
from betjax.tables.options import Names, check_options, check_test
from betjax.tables.tables import as_sample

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
    progress: bool = False,
) -> Result:
    """Test whether two samples come from the same distribution, and find out what differs.

    If they do, and their rows are independent, the chance of a rejection is at most `alpha`.

    Args:
        x: The first sample: a pandas object, an array, a list or a dict of columns, with rows on the leading axis.
        y: The second. Named columns are matched by name, others by position. The sizes may differ.
        alpha: The largest acceptable chance of a false alarm.
        test: Any betting test; `auto()` by default.
        seed: For the shuffling and the test's own randomness. Choose it before seeing a result.
        shuffle: Put each sample in its own random order. Without this, sorted rows raise false alarms.
        paired: Keep row i of `x` with row i of `y`. The null is then that swapping the two changes nothing.
        stop_early: Stop at the rejection. Faster, but the p-value and the column report then hold less evidence.
        columns: Compare only these columns.
        ignore: Leave these columns out.
        types: Overrides by column name: `"number"`, `"category"`, `"date"` or `"duration"`.
        progress: Show a bar on stderr if the test takes more than a moment.

    Raises:
        ValueError: If a setting or the data cannot be used. The message names the cause.
        TypeError: Likewise, for a value of the wrong type.
    """
    options = check_options(alpha, seed, shuffle, paired, columns, ignore, types)
    comparison = Comparison.start(check_test(test), options)
    schema, tables = comparison.aligned((as_sample(x, "x"), as_sample(y, "y")))
    plan = comparison.planned(schema, tables)
    absorb = functools.partial(comparison.absorb, schema, tables, plan, final=True, stop_early=stop_early)
    if not progress:
        return Result(absorb())
    from tqdm import tqdm

    with tqdm(total=plan.count, unit=" rounds", unit_scale=True, delay=_PROGRESS_DELAY, leave=False) as bar:
        return Result(absorb(on_rounds=bar.update))
