"""Signs that rows are not independent draws: neighbours that are alike, and batches that were seen before."""

import hashlib
from typing import NamedTuple

import numpy as np

HEAD_ROWS = 32
"""A batch is recognised by this many rows at its start."""

_DISTINCT_ROWS = 24  # fewer could recur by chance
_ALIKE = 0.3
_FEWEST_UNUSUAL = 20


def opening_rows(width: int) -> int:
    """How many of each sample's first rows are kept, to compare neighbours."""
    return min(max((1 << 16) // width, 64), 512)


def neighbour_correlation(rows: np.ndarray) -> np.ndarray:
    """Each column's rank correlation between consecutive rows; 0 where it is weak or could be chance."""
    found = np.zeros(rows.shape[1])
    for index, column in enumerate(rows.T if len(rows) > _FEWEST_UNUSUAL else ()):
        _, positions, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(column) - counts.max() >= _FEWEST_UNUSUAL:
            ranks = (np.cumsum(counts) - counts / 2)[positions] - len(column) / 2
            found[index] = ranks[1:] @ ranks[:-1] / (ranks @ ranks)
    return np.where(np.abs(found) > max(_ALIKE, 5 / max(len(rows), 1) ** 0.5), found, 0)


class Stamp(NamedTuple):
    """Digests by which one sample of a batch is known again."""

    head: str
    whole: str


def is_distinctive(head: np.ndarray) -> bool:
    """Whether these rows vary too much to come up a second time by chance."""
    return len({row.tobytes() for row in head}) >= _DISTINCT_ROWS


def digest(*pieces: np.ndarray | str) -> str:
    """A short hash that is the same in every process."""
    data = (piece.encode() if isinstance(piece, str) else piece.tobytes() for piece in pieces)
    return hashlib.blake2b(b"".join(data), digest_size=12).hexdigest()
