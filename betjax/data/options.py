"""The settings of a comparison, checked before any data is read."""

import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from betjax.core.protocol import BettingTest, SequentialTest, checked_alpha
from betjax.data.tables import plain_name
from betjax.recipes.auto import auto

TYPES = ("number", "category", "date", "duration")

Names = Iterable[Hashable] | Hashable
"""One column name, or several."""


class Options(NamedTuple):
    """The arguments that `two_sample_test` and `Monitor` share, in plain types."""

    alpha: float
    seed: int
    shuffle: bool
    paired: bool
    columns: tuple[Hashable, ...] | None
    ignore: tuple[Hashable, ...]
    """The columns that are not compared, those of `unit` and `time` among them."""
    types: dict[Hashable, str]
    unit: Hashable | None = None
    time: Hashable | None = None
    independent: bool = False
    tolerance: float | None = None


def check_options(
    alpha: Any,
    seed: Any,
    shuffle: Any,
    paired: Any,
    columns: Names | None = None,
    ignore: Names = (),
    types: Any = None,
    unit: Any = None,
    time: Any = None,
    independent: Any = False,
    tolerance: Any = None,
) -> Options:
    """Raise on the first setting that makes no sense."""
    alpha = checked_alpha(alpha)
    if not isinstance(seed, numbers.Integral) or int(seed) < 0:
        raise ValueError(f"seed must be a whole number, 0 or above, not {seed!r}")
    for name, flag in (("shuffle", shuffle), ("paired", paired), ("independent", independent)):
        if not isinstance(flag, numbers.Integral | np.bool_):
            raise TypeError(f"{name} must be True or False, not {flag!r}")
    if tolerance is not None and not (isinstance(tolerance, numbers.Real) and 0 < float(tolerance) < 1):
        raise ValueError(f"tolerance must be a share of the rows between 0 and 1, such as 0.05, not {tolerance!r}")
    chosen = None if columns is None else as_names(columns)
    unit, time = _column("unit", unit), _column("time", time)
    ignored = as_names([*as_names(ignore), *(name for name in (unit, time) if name is not None)])
    reading = bool(shuffle), bool(paired), chosen, ignored, _types(types)
    return Options(
        alpha, int(seed), *reading, unit, time, bool(independent), None if tolerance is None else float(tolerance)
    )


def check_test(test: Any) -> BettingTest:
    """The test to run: `auto()` unless another is given."""
    if test is None:
        return auto()
    if isinstance(test, BettingTest):
        return test
    if isinstance(test, SequentialTest):
        raise TypeError(
            f"{type(test).__name__} keeps no wealth, so it has no p-value or e-value to report. "
            "Run it with betjax.run or betjax.simulate instead"
        )
    raise TypeError(f"test must be a betting test such as betjax.kernel_mmd(), with the brackets, not {test!r}")


def as_names(names: Names) -> tuple[Hashable, ...]:
    """One column name or several, as a tuple."""
    if names is None:
        return ()
    several = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    return tuple(dict.fromkeys(map(plain_name, several)))


def _column(option: str, name: Any) -> Hashable | None:
    if name is not None and (not isinstance(name, Hashable) or isinstance(name, bool)):
        raise TypeError(f"{option} must name one column of the tables, not be a {type(name).__name__}")
    return None if name is None else plain_name(name)


def _types(types: Any) -> dict[Hashable, str]:
    if types is None:
        return {}
    if not isinstance(types, Mapping):
        raise TypeError(f"types must map column names to types, as in {{'zip': 'category'}}, not {types!r}")
    for name, kind in types.items():
        if not isinstance(kind, str) or kind not in TYPES:
            raise ValueError(f"the type of column {name!r} must be one of {', '.join(TYPES)}, not {kind!r}")
    return {plain_name(name): kind for name, kind in types.items()}
