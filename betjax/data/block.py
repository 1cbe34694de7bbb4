"""Encoded rounds, as the host holds them."""

from typing import NamedTuple

import numpy as np


class Block(NamedTuple):
    """Any number of rounds. Each is a single row, or starts with an x and a y. Absent rows come last."""

    rows: np.ndarray
    """`(size, n, width)`."""
    sides: np.ndarray
    """`(size, n)`: 1 for an x, -1 for a y, 0 where a row is absent."""

    @classmethod
    def of_pairs(cls, rows: np.ndarray) -> "Block":
        """From `(2, n, width)`."""
        return cls(rows, np.repeat(np.array([[1], [-1]], np.int8), rows.shape[1], axis=1))

    @property
    def rounds(self) -> int:
        """How many there are."""
        return self.rows.shape[1]

    def cut(self, start: int, stop: int | None = None) -> "Block":
        """Some of the rounds, with no more room than they need."""
        sides = self.sides[:, start:stop]
        size = 2 + int(sides[2:].any(axis=1).sum()) if len(sides) > 2 else len(sides)
        return Block(self.rows[:size, start:stop], sides[:size])

    def padded(self, size: int, rounds: int) -> "Block":
        """With room for `size` rows, and with pairs of equal rows, which add no evidence, up to `rounds` rounds."""
        rows = np.empty((size, rounds, self.rows.shape[2]), self.rows.dtype)
        rows[: len(self.rows), : self.rounds], rows[len(self.rows) :, : self.rounds] = self.rows, self.rows[0]
        rows[:, self.rounds :] = self.rows[0, -1] if self.rounds else 0
        sides = np.zeros((size, rounds), np.int8)
        sides[0], sides[1:2], sides[2 : len(self.sides), : self.rounds] = 1, -1, self.sides[2:]
        return Block(rows, sides)

    def widened(self, width: int) -> "Block":
        """With channels of missing values after its own."""
        rows = np.full((*self.rows.shape[:2], width), np.nan, self.rows.dtype)
        rows[..., : self.rows.shape[2]] = self.rows
        return Block(rows, self.sides)

    def followed_by(self, other: "Block") -> "Block":
        """Both, in order."""
        size = max(len(self.rows), len(other.rows))
        parts = (block if len(block.rows) == size else block.padded(size, block.rounds) for block in (self, other))
        return Block(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)))
