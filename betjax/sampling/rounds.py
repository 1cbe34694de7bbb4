"""Which units meet in which round. No unit is used twice, and none waits for a later batch."""

import dataclasses
from typing import NamedTuple

import numpy as np

_STREAM = 0x6265746A  # sets these draws apart from a user's own `default_rng(seed)`


class Deal(NamedTuple):
    """Some rounds, as units of the tables."""

    units: tuple[np.ndarray, ...]
    """For each table, the units that they hold."""
    places: np.ndarray
    """`(size, n)`: each row's position among all of those. An absent row repeats its round's first."""
    sides: np.ndarray
    """`(size, n)`: 1 for an x, -1 for a y, 0 where a row is absent. Every round starts with an x and a y."""


@dataclasses.dataclass(frozen=True)
class Plan:
    """Rounds with one unit of the smaller sample each, among which the larger one's are shared out evenly."""

    units: tuple[np.ndarray, ...]
    """For each table, the units to use, in the order of reading."""

    @classmethod
    def drawn(cls, sizes: tuple[int, ...], ratio: int, shuffle: bool, paired: bool, *seeds: int) -> "Plan":
        """For samples of these sizes, with at most `ratio` units of the larger in a round."""
        if paired and len(set(sizes)) > 1:
            raise ValueError(f"paired=True needs equally many rows, but x has {sizes[0]:,} and y has {sizes[1]:,}")
        fewest = min(sizes)
        if max(sizes) == 1 or (not shuffle and max(sizes) <= ratio * fewest):
            return cls(tuple(map(np.arange, sizes)))
        rng = np.random.default_rng([_STREAM + seeds[0], *seeds[1:]])
        choose = _shuffled if shuffle else _spread_evenly
        orders = tuple(choose(rng, size, min(size, ratio * fewest)) for size in sizes[: 1 if paired else None])
        return cls(orders * len(sizes) if paired else orders)

    @property
    def count(self) -> int:
        """The number of rounds."""
        return min(map(len, self.units))

    @property
    def size(self) -> int:
        """The units in the largest round."""
        return 1 - (-max(map(len, self.units)) // self.count)

    def deal(self, piece: slice) -> Deal:
        """These rounds."""
        x_edges, y_edges = (np.arange(piece.start, piece.stop + 1) * len(own) // self.count for own in self.units)
        units = self.units[0][x_edges[0] : x_edges[-1]], self.units[1][y_edges[0] : y_edges[-1]]
        firsts = np.stack([x_edges[:-1] - x_edges[0], y_edges[:-1] - y_edges[0] + len(units[0])])
        larger = int(len(units[1]) > len(units[0]))
        further = np.arange(1, self.size - 1)[:, None]
        there = further < np.diff((x_edges, y_edges)[larger])
        sides = np.empty((self.size, len(firsts[0])), np.int8)
        sides[0], sides[1], sides[2:] = 1, -1, there * (1 - 2 * larger)
        return Deal(units, np.concatenate([firsts, np.where(there, firsts[larger] + further, firsts[0])]), sides)


class ChainPlan(Plan):
    """Rounds that each read one unit of a single table, and look at the next."""

    @property
    def count(self) -> int:
        return len(self.units[0]) - 1

    @property
    def size(self) -> int:
        return 2

    def deal(self, piece: slice) -> Deal:
        units = self.units[0][piece.start : piece.stop + 1]
        return Deal((units,), np.arange(len(units))[None], np.ones((1, len(units)), np.int8))


def _shuffled(rng: np.random.Generator, size: int, wanted: int) -> np.ndarray:
    order = np.arange(size, dtype=np.min_scalar_type(-size))
    rng.shuffle(order)
    return order[:wanted]


def _spread_evenly(rng: np.random.Generator, size: int, wanted: int) -> np.ndarray:
    """One unit from each of `wanted` equal stretches. The first ones alone would lag behind a shared trend."""
    edges = np.arange(wanted + 1) * size // wanted
    return rng.integers(edges[:-1], edges[1:])
