"""What a sample is sorted by: a clock, along which rows may depend on each other, or a mere value."""

import zlib
from typing import NamedTuple

import numpy as np

from betjax.design.samples import Sample

_HEAD_ROWS, _SUBSAMPLE = 64, 1024
_FEWEST_SORTED = 8
_FEWEST_TICKS = 7
_UNEVENNESS = 0.1
_SALT_CELLS = 1 << 14


class Sorting(NamedTuple):
    """The columns that a sample is sorted by, in their order of precedence."""

    columns: tuple[int, ...]
    opens: np.ndarray
    """Whether each row starts a new stratum: a run of rows that tie in all those columns that are no clock."""
    clock: int | None
    """The finest clock along which all the rows are in order, if there is one."""

    @property
    def by_value(self) -> bool:
        """Whether the order of the rows is that of a mere value, and so not that of time."""
        return bool(self.opens[1:].any())

    @classmethod
    def of(cls, sample: Sample) -> "Sorting":
        """Find the column that is sorted, then the one that breaks its ties, and so on."""
        opens, found = np.arange(sample.size) == 0, list[int]()
        while runs := _sorted_within(sample, opens, found):
            # Ties in the coarsest column are broken by the finer ones, and never the reverse.
            by_ties = sorted(runs, key=lambda column: np.count_nonzero(runs[column]))
            if clocks := [at for at in by_ties if at >= sample.compared or ticks(sample, at)]:
                # Whatever else rises along a clock is a trend in time.
                readable = [at for at in clocks if sample.kinds[at] != "category" and not found]
                return cls((*found, *by_ties), opens, readable[-1] if readable else None)
            found, opens = [*found, by_ties[0]], runs[by_ties[0]]
        return cls(tuple(found), opens, None)


def ticks(sample: Sample, column: int) -> bool:
    """Whether a column holds dates, or numbers that are evenly spread or advance in steady steps."""
    if sample.kinds[column] != "number":
        return sample.kinds[column] == "date"
    values = np.sort(sample.column(column)[:: sample.size // _SUBSAMPLE + 1])
    steps = np.diff(values[np.isfinite(values)])
    if np.count_nonzero(steps) < _FEWEST_TICKS - 1:
        return False
    # Between sorted random values, only a third of neighbouring steps are within a factor of 2.
    steady = np.minimum(steps[1:], steps[:-1]) > np.maximum(steps[1:], steps[:-1]) / 2
    return evenly_spread(values) or bool(steady.mean() > 0.6)


def evenly_spread(ordered: np.ndarray, slack: float = 1.0) -> bool:
    """Whether sorted values cover their range about uniformly, as times and serial numbers do."""
    values = ordered[np.isfinite(ordered)]
    if len(values) < 2 or values[0] == values[-1]:
        return False
    ticks = 1 + np.count_nonzero(np.diff(values))
    gaps = abs((values - values[0]) / (values[-1] - values[0]) - np.linspace(0, 1, len(values)))
    return bool(gaps.max() < slack * (_UNEVENNESS + 1 / ticks))


def salt(sample: Sample) -> int:
    """A number made from the ups and downs of a sample's columns, whatever their units and their order.

    Under a fixed shuffle, sorted samples of a given size would always bring the same ranks together, and a few
    sizes would raise a false alarm every time. This makes the shuffle as random as the data.
    """
    cells = sample.cells(sample.subsample(max(_SALT_CELLS // sample.compared, _HEAD_ROWS)), range(sample.compared))
    with np.errstate(all="ignore"):
        steps = np.diff(cells, axis=1)
        labelled = np.equal(sample.kinds[: sample.compared], "category")[:, None]
        sizes = np.where(labelled, steps != 0, abs(steps))
        return zlib.crc32((sizes[:, 1:] > 1.001 * sizes[:, :-1]).sum(axis=0, dtype=np.int32).tobytes())


def _sorted_within(sample: Sample, opens: np.ndarray, known: list[int]) -> dict[int, np.ndarray]:
    """For each further column that varies and is sorted within the strata, the finer strata that it makes."""
    if np.count_nonzero(~opens) < _FEWEST_SORTED - 1:
        return {}
    head = _steps(sample.cells(slice(_HEAD_ROWS)), opens[:_HEAD_ROWS])
    may_be = _one_way(head) | np.equal(sample.kinds, "category")
    found = {}
    for column in np.setdiff1d(np.flatnonzero(may_be), known).tolist():
        values = sample.column(column)
        steps = _steps(values, opens)
        finer = opens | np.append(False, steps != 0)
        if steps.any() and (_in_runs(values, opens, finer) if sample.kinds[column] == "category" else _one_way(steps)):
            found[column] = finer
    return found


def _steps(values: np.ndarray, opens: np.ndarray) -> np.ndarray:
    """The sign of each step within a stratum."""
    later, earlier = values[..., 1:], values[..., :-1]
    return ((later > earlier).astype(np.int8) - (later < earlier)) * ~opens[1:]


def _one_way(steps: np.ndarray) -> np.ndarray:
    return np.asarray((steps >= 0).all(axis=-1) | (steps <= 0).all(axis=-1))


def _in_runs(labels: np.ndarray, opens: np.ndarray, runs: np.ndarray) -> bool:
    """Whether labels come in runs, and none comes back within its stratum."""
    if np.count_nonzero(runs) > len(labels) / 2:
        return False
    pairs = labels[runs] + 1j * np.cumsum(opens)[runs]
    return len(np.unique(pairs)) == len(pairs)
