"""Which units meet in which round. No unit is used twice, and none waits for a later batch."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from betjax.design.strata import Windows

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
    """Rounds with one unit of the smaller sample each, among which the larger one's are shared out."""

    units: tuple[np.ndarray, ...]
    """For each table, the units to use, in the order of reading."""
    edges: np.ndarray | None = None
    """Where each round starts and ends among the larger sample's units; None if they are shared out evenly."""

    @classmethod
    def drawn(cls, sizes: tuple[int, ...], ratio: int, shuffle: bool, paired: bool, rng: Generator) -> "Plan":
        """For samples of these sizes, with at most `ratio` units of the larger in a round."""
        fewest = min(sizes)
        if not shuffle and max(sizes) <= ratio * fewest:
            return cls(tuple(map(np.arange, sizes)))
        choose = _shuffled if shuffle else _spread_evenly
        orders = tuple(choose(rng, size, min(size, ratio * fewest)) for size in sizes[: 1 if paired else None])
        return cls(orders * len(sizes) if paired else orders)

    @classmethod
    def within(cls, windows: Windows, ratio: int, shuffle: bool, rng: Generator) -> "Plan":
        """Rounds drawn at random from the units of one window each."""
        counts = [np.bincount(own + 1, minlength=windows.size + 1) for own in windows.of_rows]
        larger = int(counts[1][1:].sum() > counts[0][1:].sum())
        few, many = counts[1 - larger][1:], counts[larger][1:]
        rounds = np.minimum(few, many)
        many = np.minimum(many, rounds * min(ratio, -(-many.sum() // few.sum())))
        window, place = _ranges(rounds)
        order = rng.permutation(len(window)) if shuffle else slice(None)
        window, place = window[order], place[order]
        starts, stops = (at * many[window] // rounds[window] for at in (place, place + 1))
        member, offset = _ranges(stops - starts)
        places = (window, place), (window[member], starts[member] + offset)
        units = [
            np.lexsort([rng.random(len(own)), own])[np.cumsum(count)[at] + nth]
            for own, count, (at, nth) in zip(windows.of_rows, counts, places[:: 1 if larger else -1], strict=True)
        ]
        return cls(tuple(units), np.append(0, np.cumsum(stops - starts)))

    @property
    def count(self) -> int:
        """The number of rounds."""
        return min(map(len, self.units))

    @property
    def size(self) -> int:
        """The units in the largest round."""
        most = -(-max(map(len, self.units)) // self.count) if self.edges is None else np.diff(self.edges).max()
        return 1 + int(most)

    def of_rows(self, rows: Sequence[np.ndarray] | None) -> "Plan":
        """The same rounds, with each unit replaced by its row."""
        units = self.units if rows is None else tuple(own[at] for own, at in zip(rows, self.units, strict=True))
        return dataclasses.replace(self, units=units)

    def pairs(self, rounds: np.ndarray) -> list[np.ndarray]:
        """The first unit of each table in these rounds."""
        return [own[self._starts(own, rounds)] for own in self.units]

    def deal(self, piece: slice) -> Deal:
        """These rounds."""
        x_edges, y_edges = (self._starts(own, np.arange(piece.start, piece.stop + 1)) for own in self.units)
        units = self.units[0][x_edges[0] : x_edges[-1]], self.units[1][y_edges[0] : y_edges[-1]]
        firsts = np.stack([x_edges[:-1] - x_edges[0], y_edges[:-1] - y_edges[0] + len(units[0])])
        larger, size = int(len(units[1]) > len(units[0])), self.size
        further = np.arange(1, size - 1)[:, None]
        there = further < np.diff((x_edges, y_edges)[larger])
        sides = np.empty((size, len(firsts[0])), np.int8)
        sides[0], sides[1], sides[2:] = 1, -1, there * (1 - 2 * larger)
        return Deal(units, np.concatenate([firsts, np.where(there, firsts[larger] + further, firsts[0])]), sides)

    def _starts(self, units: np.ndarray, rounds: np.ndarray) -> np.ndarray:
        evenly = self.edges is None or len(units) == self.count
        return rounds * len(units) // self.count if evenly else self.edges[rounds]  # type: ignore[index]


class RowPlan(Plan):
    """Rounds that are each one unit of a single table."""

    @property
    def size(self) -> int:
        return 1

    def deal(self, piece: slice) -> Deal:
        units = self.units[0][piece]
        return Deal((units,), np.arange(len(units))[None], np.ones((1, len(units)), np.int8))


class ChainPlan(RowPlan):
    """Rounds that each read one unit of a single table, and look at the next."""

    @property
    def count(self) -> int:
        return len(self.units[0]) - 1

    @property
    def size(self) -> int:
        return 2

    def deal(self, piece: slice) -> Deal:
        return super().deal(slice(piece.start, piece.stop + 1))


def generator(salt: int, *seeds: int) -> Generator:
    """The source of a plan's randomness."""
    return np.random.default_rng([_STREAM + salt, *seeds])


def _ranges(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For ranges of these lengths laid end to end: each entry's range, and its place within it."""
    which = np.repeat(np.arange(len(lengths)), lengths)
    return which, np.arange(len(which)) - (np.cumsum(lengths) - lengths)[which]


def _shuffled(rng: Generator, size: int, wanted: int) -> np.ndarray:
    order = np.arange(size, dtype=np.min_scalar_type(-size))
    rng.shuffle(order)
    return order[:wanted]


def _spread_evenly(rng: Generator, size: int, wanted: int) -> np.ndarray:
    """One unit from each of `wanted` equal stretches. The first ones alone would lag behind a shared trend."""
    edges = np.arange(wanted + 1) * size // wanted
    return rng.integers(edges[:-1], edges[1:])
