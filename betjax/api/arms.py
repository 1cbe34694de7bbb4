"""The test of several arms against a control, for one table in hand."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from betjax.api.two_sample import two_sample_test
from betjax.core.protocol import checked_alpha
from betjax.data import values
from betjax.data.options import Names, as_names
from betjax.data.tables import as_sample, listing, plain_name
from betjax.monitoring import arms
from betjax.reports.arms import ArmsResult


def compare(
    table: Any, by: Hashable, control: Any = None, alpha: float = 0.05, *, ignore: Names = (), **options: Any
) -> ArmsResult:
    """Test each group of a table's rows against a control group, with `alpha` held over all of them.

    Args:
        table: In any form that `two_sample_test` takes. Keep its rows in the order of arrival: groups that share a
            trend are then matched in time.
        by: The column of group labels. It is not compared, and rows without a label are left out.
        control: The label of the group that the others are set against. With two groups, the first in sorted order.
        alpha: The largest acceptable chance of a false alarm in any arm.
        ignore: Leave these columns out.
        **options: As for `two_sample_test`, such as `unit`, `time`, `tolerance` and `final`.
    """
    alpha, by = checked_alpha(alpha), plain_name(by)
    rows, column = arms.without_labels(as_sample(table, "the table"), by)
    groups, labels = arms.groups_of(column, by, {}), np.array(values.as_labels(column), object)
    first = arms.control_of(groups, by, control)
    if first is None or first not in groups or len(groups) < 2:
        wanted = "it needs two or more" if len(groups) < 2 else f"the control {control!r} is not among them"
        raise ValueError(f"column {by!r} has the groups {listing(sorted(groups))}: {wanted}")
    tables = arms.split(rows, labels, sorted(groups))
    usual, left_out = tables.pop(first), rows.rows - sum(np.count_nonzero(labels == label) for label in groups)
    options |= {"alpha": alpha / len(tables), "ignore": (*set(as_names(ignore)) - {by}, arms.ROW_NUMBER)}
    results = {groups[label]: two_sample_test(usual, own, **options) for label, own in tables.items()}
    return ArmsResult(results, groups[first], alpha, int(left_out))
