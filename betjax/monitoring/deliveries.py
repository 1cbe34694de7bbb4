"""Which of a stream's rows and units have come before, in bounded space."""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from betjax.design.design import Design
from betjax.design.repeats import FEW_COPIES, Tally, counts_in, occurrence
from betjax.design.samples import Sample, both
from betjax.design.sorting import Sorting

_MOST_SEEN, _MOST_RECENT = 1 << 20, 1 << 10
_BATCHES_KEPT, _ROWS_KEPT = 256, 8192
_HEAD_ROWS = (32, 128, 256, 512, 1024)
_DISTINCT_ROWS, _IRREGULAR_BYTES = 24, 64
_RUN_LENGTHS, _DISTINCT_RUNS = (1, 4, 16, 64), 0.99
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Seen(NamedTuple):
    """The hashes of the units that have come up.

    When it is full it keeps those below a ceiling, and units above it count as seen. The rounds then read a random
    share of the new units, and stay valid for ever.
    """

    settled: np.ndarray = np.zeros(0, np.uint64)
    """Sorted."""
    recent: np.ndarray = np.zeros(0, np.uint64)
    halvings: int = 0

    def lacks(self, hashes: np.ndarray) -> np.ndarray:
        """Whether each unit is new, and to be read."""
        known = np.searchsorted(self.settled, hashes, "right") > np.searchsorted(self.settled, hashes)
        return ~known & ~np.isin(hashes, self.recent) & (hashes <= self._ceiling)

    def adding(self, hashes: np.ndarray) -> "Seen":
        """With more units."""
        seen = self._replace(recent=np.append(self.recent, hashes[self.lacks(hashes)]))
        if len(seen.recent) <= _MOST_RECENT:
            return seen
        seen = Seen(np.sort(np.append(seen.settled, np.unique(seen.recent)), kind="stable"), halvings=seen.halvings)
        while len(seen.settled) > _MOST_SEEN:
            seen = seen._replace(halvings=seen.halvings + 1)
            seen = seen._replace(settled=seen.settled[seen.settled <= seen._ceiling])
        return seen

    def seeing(self, samples: Sequence[Sample], design: Design) -> "Seen":
        """With the units of these rows."""
        return self.adding(np.concatenate([unit_hashes(sample, design) for sample in samples]))

    def new_rows(self, sample: Sample, design: Design, known: Sequence[Sample] = ()) -> np.ndarray:
        """Whether each row is of a new unit, and is no copy of an earlier row.

        A row with no key is a unit by itself. So is one that is too common to be a copy, here or in the `known` rows.
        """
        hashes = unit_hashes(sample, design)
        if design.unit is not None:
            return self.lacks(hashes) | np.isnan(sample.column(sample.names.index(design.unit)))
        pooled = np.sort(np.concatenate([hashes, *(unit_hashes(other, design) for other in known)]))
        return (self.lacks(hashes) & (occurrence(hashes) == 0)) | (counts_in(pooled, hashes) > FEW_COPIES**2)

    @property
    def _ceiling(self) -> np.uint64:
        return np.uint64((2**64 - 1) >> self.halvings)


class Deliveries(NamedTuple):
    """Digests of what a stream has brought."""

    batches: Mapping[str, tuple[int, int | None]] = {}
    """Recent batches, known by their first rows or by all in any order. Each has its size and its rows' checksum."""
    rows: np.ndarray = np.zeros(0, np.uint64)
    """The latest rows, in order."""
    units: Seen | None = None
    """None until the design has units."""

    def old_start(self, sample: Sample) -> tuple["Deliveries", int, bool]:
        """Remember a batch. Gives how many of its first rows were a recent one's, and whether that could be told."""
        if sample.size < _HEAD_ROWS[0] or not (digest := _head_digest(sample)):
            return self, 0, False
        checksums = np.cumsum(sample.identities(range(sample.compared)))
        size, checksum = self.batches.get(digest, (0, None))
        if checksum is not None and size <= sample.size and checksum != checksums[size - 1]:
            size = 0  # It starts alike, but has been rewritten.
        if size >= sample.size:
            return self, sample.size, True
        return self._with(digest, sample.size, int(checksums[-1])), size, True

    def new_rows(self, sample: Sample) -> tuple["Deliveries", np.ndarray]:
        """Remember a batch, and tell which rows are new, however it overlaps, repeats or corrects the latest ones."""
        hashes = sample.identities(range(len(sample.kinds)))
        after, old, _ = self.old_start(sample)
        unchecked = self.batches.get(_head_digest(sample) or "", (0, 0))[0] > sample.size and len(self.rows)
        new = np.arange(sample.size) >= (0 if unchecked else old)
        if len(np.unique(hashes)) >= max(FEW_COPIES, 0.9 * sample.size):
            new &= (digest := f"{hashes.sum():x}") not in self.batches
            after = after._with(digest, sample.size, None)
        if sample.size >= 2 * FEW_COPIES and len(self.rows):
            new &= _unshared(self.rows, hashes, not Sorting.of(sample).by_value)
        # A row that came again moves to its new place.
        kept = np.append(
            self.rows[occurrence(self.rows[::-1])[::-1] >= counts_in(np.sort(hashes[~new]), self.rows)], hashes
        )
        return after._replace(rows=kept[-max(_ROWS_KEPT, sample.size) :]), new

    def _with(self, digest: str, size: int, checksum: int | None) -> "Deliveries":
        return self._replace(batches=dict([*{**self.batches, digest: (size, checksum)}.items()][-_BATCHES_KEPT:]))


def unit_hashes(sample: Sample, design: Design) -> np.ndarray:
    """Each row's unit: its key, or else the row itself."""
    return sample.identities(range(sample.compared) if design.unit is None else [sample.names.index(design.unit)])


def _unshared(old: np.ndarray, new: np.ndarray, in_sequence: bool) -> np.ndarray:
    """Where single rows match by chance, runs of consecutive rows still show an overlap, unless the rows are sorted."""
    for length in (*_RUN_LENGTHS, 0) if in_sequence else (0,):  # Single rows are the last resort too.
        if (size := max(length, 1)) <= min(len(old), len(new) // 2):
            powers = _ODD ** np.arange(size, dtype=np.uint64)
            runs = both(np.lib.stride_tricks.sliding_window_view(side, size) @ powers for side in (old, new))
            is_telling = not length or len(np.unique(runs[1])) > _DISTINCT_RUNS * len(runs[1])
            if is_telling and (unshared := Tally.of(*runs).unshared(runs)) is not None:
                return np.convolve(~unshared[1], np.ones(size)) == 0
    return np.ones(len(new), bool)


def _head_digest(sample: Sample) -> str | None:
    """Of a batch's first rows, if they vary too much to come up a second time by chance."""
    for count in (count for count in _HEAD_ROWS if count <= sample.size):
        rows = [row.tobytes() for row in sample.cells(slice(count), range(sample.compared)).T]
        codes = {row: code for code, row in enumerate(dict.fromkeys(rows))}
        # Few distinct rows, as with yes and no, can still come in an order too irregular to recur.
        if len(codes) >= _DISTINCT_ROWS or len(zlib.compress(bytes(map(codes.__getitem__, rows)))) >= _IRREGULAR_BYTES:
            return hashlib.blake2b(b"".join(rows), digest_size=12).hexdigest()
    return None
