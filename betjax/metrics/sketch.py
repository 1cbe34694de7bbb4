"""A sample's distribution functions, in constant memory."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

_MOST_POINTS, _FEWEST_POINTS, _CELLS = 2048, 128, 1 << 19
_GOLDEN = (5**0.5 - 1) / 2


class Sketch(NamedTuple):
    """Evenly spaced order statistics of each column, and the latest rows as they came. Missing values sort last."""

    points: np.ndarray
    """`(columns, points)`, each standing for `weight` rows."""
    fresh: np.ndarray
    """`(columns, rows)`."""
    weight: float = 0.0
    variance: float = 0.0
    """Of a rank, from all the thinning so far."""

    @classmethod
    def empty(cls, columns: int) -> "Sketch":
        """Of no rows."""
        return cls(np.zeros((columns, 0)), np.zeros((columns, 0)))

    @property
    def rows(self) -> float:
        """How many it stands for."""
        return self.points.shape[1] * self.weight + self.fresh.shape[1]

    @property
    def error(self) -> float:
        """How far thinning may have moved a distribution function."""
        return 3 * self.variance**0.5 / max(self.rows, 1)

    def add(self, columns: Iterable[np.ndarray], rows: int) -> "Sketch":
        """With more rows, given a column at a time."""
        room = np.clip(_CELLS // max(len(self.points), 1), _FEWEST_POINTS, _MOST_POINTS)
        if self.fresh.shape[1] + rows < room:
            return self._replace(fresh=np.hstack([self.fresh, np.reshape([*columns], (len(self.fresh), rows))]))
        # The offset varies, so that errors cancel over many thinnings.
        spots = (np.arange(room) + (self.rows + rows) * _GOLDEN % 1) / room
        points, weights = np.empty((len(self.points), room)), ((self.fresh.shape[1] + rows) / room, self.weight)
        for index, column in enumerate(columns):
            values = np.concatenate([self.fresh[index], column])
            values.sort()
            values, shares = _merged(values[(spots * len(values)).astype(int)], self.points[index], *weights)
            points[index] = values[np.minimum(np.searchsorted(shares, spots, "right"), len(values) - 1)]
        weight = (self.rows + rows) / room
        return Sketch(points, self.fresh[:, :0].copy(), weight, self.variance + (weights[0] ** 2 + weight**2) / 4)

    def distribution(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """A column's values in order, and the share of rows up to each."""
        return _merged(self.fresh[column], self.points[column], 1, self.weight)


def _merged(a: np.ndarray, b: np.ndarray, a_weight: float, b_weight: float) -> tuple[np.ndarray, np.ndarray]:
    values = np.concatenate([a, b])
    order = np.argsort(values, kind="stable")
    totals = np.where(order < len(a), a_weight, b_weight).cumsum()
    return values[order], totals / totals[-1:]
