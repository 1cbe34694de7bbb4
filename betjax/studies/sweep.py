"""Every test against every source, in one tidy table."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from jax import Array

from betjax.core.protocol import SequentialTest
from betjax.recipes.invariance_test import InvarianceTest
from betjax.studies.simulate import simulate
from betjax.studies.source import Draw

if TYPE_CHECKING:
    import pandas as pd

Test = SequentialTest | InvarianceTest


def sweep(
    tests: Mapping[Any, Test | Callable[[Any], Test]],
    sources: Mapping[Any, Draw],
    key: Array,
    trials: int = 1000,
    horizon: int = 600,
    alpha: float = 0.05,
    *,
    names: tuple[str | Sequence[str], str | Sequence[str]] = ("test", "source"),
    studies: bool = False,
    **options: Any,
) -> "pd.DataFrame":
    """`simulate` each test on each source, with a row for each such cell. All tests read the same data.

    Cells that differ only in numbers, such as a shift or a bandwidth, share their compiled code.

    Args:
        tests: By label. A function stands for the test that it builds from each source, such as an oracle.
        sources: By label, which may be a number.
        key: A JAX random key.
        trials: The number of trials in each cell.
        horizon: The most rounds that a trial reads.
        alpha: The level of the tests.
        names: What to call the columns of labels. Labels that are tuples can be given a name for each part.
        studies: Add a column `study` that holds each cell's `Study`, for the plots.
        options: Passed on to `simulate`.

    Returns:
        The labels, `Study.summary()`, Wilson's 95% interval for the rejection rate, and the `unit` of its times.
    """
    import pandas as pd

    if not all(isinstance(labelled, Mapping) and labelled for labelled in (tests, sources)):
        raise TypeError("tests and sources must each be a dict with at least one entry, such as {'auto': bj.auto()}")
    labelled: list[list[tuple[dict[str, Any], Any]]] = [
        [(_columns(name, label), value) for label, value in side.items()]
        for name, side in zip(names, (tests, sources), strict=True)
    ]
    cells = []
    for (test_labels, test), (source_labels, source) in itertools.product(*labelled):
        study = simulate(test(source) if callable(test) else test, source, key, trials, horizon, alpha, **options)
        low, high = map(float, study.power_band(horizon))
        figures = {**study.summary(), "rejection_low": low, "rejection_high": high, "unit": study.unit}
        cells.append(test_labels | source_labels | figures | ({"study": study} if studies else {}))
    return pd.DataFrame(cells)


def _columns(names: str | Sequence[str], label: Hashable) -> dict[str, Any]:
    if isinstance(names, str):
        return {names: label}
    if not isinstance(label, tuple) or len(label) != len(names):
        raise ValueError(f"the label {label!r} needs one part for each of {', '.join(names)}")
    return dict(zip(names, label, strict=True))
