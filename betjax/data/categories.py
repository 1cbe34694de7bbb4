"""Columns of labels, as indicator channels. A label's channel never depends on which sample it came from."""

import heapq
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betjax.data import values
from betjax.data.numeric import LARGEST
from betjax.design.rounds import Deal

MISSING, ORDER, CODE, ALL_EXTRAS = range(4)
"""The channels that may come before a category's slots: whether it is missing; and for labels without a slot of
their own, where they sort in their round, and a hash by which a repeat is known."""

_STREAM_SLOTS, _STREAM_RING, _REMEMBERED = 20, 6, 1024
_MOST_SLOTS = 60
_CODES = 2**20
_EVEN_CHANNELS = 8


class Labels(NamedTuple):
    """The labels of some units of each table."""

    distinct: list
    """None, for missing, and then the others in order."""
    codes: list[np.ndarray]
    """For each table, its units' places among those."""

    @classmethod
    def of(cls, columns: Sequence[np.ndarray | values.Coded]) -> "Labels":
        """From each table's cells."""
        seen = [_seen(column) for column in columns]
        distinct = [None, *sorted({label for labels, _ in seen for label in labels} - {None})]
        places = {label: place for place, label in enumerate(distinct)}
        return cls(distinct, [np.array([places[label] for label in labels], int)[codes] for labels, codes in seen])

    def dealt(self, deal: Deal) -> np.ndarray:
        """The codes as `(size, n)`."""
        return np.concatenate(self.codes)[deal.places]


class Category(NamedTuple):
    """One column's labels. Those that are listed first get a slot each, and any others share the slots by hash."""

    slots: int
    labels: tuple[str, ...] = ()
    compact: bool = False
    """Whether there is just one channel, because the column had no label in a stream's first batch."""
    extras: int = ALL_EXTRAS
    """How many channels come before the slots."""
    ring: int = 0
    """How many of the slots go in turn to the latest labels to appear, and are not shared."""

    @classmethod
    def for_stream(cls, compact: bool = False) -> "Category":
        """A stream cannot know its labels in advance, so it keeps slots ready."""
        return cls(_STREAM_SLOTS, compact=compact, ring=_STREAM_RING)

    @classmethod
    def fitted(cls, counts: Counter[str | None]) -> "Category":
        """No more channels than all the data need, given each label's count in the samples pooled."""
        found = heapq.nsmallest(_MOST_SLOTS + 1, filter(None, counts), key=lambda label: (-counts[label], label))
        if len(found) <= _MOST_SLOTS:
            return cls(max(len(found), 1), tuple(found), extras=int(None in counts))
        # Among identifiers, more slots would cost time and show nothing.
        slots = _STREAM_SLOTS if counts[found[_STREAM_SLOTS]] == 1 else _MOST_SLOTS
        return cls(slots, tuple(found[:slots]))

    @property
    def width(self) -> int:
        """The number of channels."""
        return 1 if self.compact else self.extras + self.slots

    @property
    def weights(self) -> np.ndarray:
        """Each channel's part in the column's evidence. Later slots hold rarer labels, or none."""
        return 1 / np.maximum(np.arange(self.width), _EVEN_CHANNELS)

    def kind_of(self, channel: int, bet: str) -> str:
        """The kind of difference that a winning `bet` on a channel shows."""
        missing = bet == "missingness" if self.compact else channel == MISSING < self.extras
        return "missingness" if missing else "category mix"

    def encode(self, labels: Labels, deal: Deal, out: np.ndarray) -> "Category":
        """Write the channels of a deal's units to `out`, zeros of shape `(size, n, width)`, and keep any new labels."""
        codes, known = labels.dealt(deal), len(self.labels)
        self = self._with_arrivals(labels.distinct, codes)
        places: dict[str | None, int] = {None: -1} | dict(zip(self.labels, range(len(self.labels)), strict=True))
        place = np.array([places.get(label, -2) for label in labels.distinct])[codes]
        shared, latest = self.slots - self.ring, np.maximum.accumulate(place.max(axis=0, initial=known - 1))
        slots = np.where(place < shared, place, shared + (place - shared) % max(self.ring, 1))
        unslotted = (place == -2) | ((place >= shared) & (place <= latest - self.ring))
        if unslotted.any():
            hashes = np.array(list(map(fingerprint, labels.distinct)))[codes]
            slots = np.where(unslotted, hashes % shared, slots)
        if self.compact:  # Numbers keep their order, and other labels take values that codes seldom have.
            numbers = np.array([float(label) if values.is_numeral(label) else np.nan for label in labels.distinct])
            numbers = numbers.clip(-LARGEST, LARGEST)[codes]
            out[..., 0] = np.where(np.isnan(numbers) & (slots >= 0), -1.5 - slots, numbers)
            return self
        np.put_along_axis(out, np.where(slots < 0, MISSING, self.extras + slots)[..., None], 1, axis=-1)
        if unslotted.any():
            out[..., ORDER] = _order(codes, unslotted, (codes > 0) & (deal.sides != 0))
            out[..., CODE] = unslotted * (1 + hashes % _CODES)
        return self

    def _with_arrivals(self, distinct: list, codes: np.ndarray) -> "Category":
        """Listing new labels by round, and in a round by their order, hides which sample had them."""
        room = _REMEMBERED if self.ring else self.slots
        if len(self.labels) >= room or {None, *self.labels}.issuperset(distinct):
            return self
        arrivals = filter(None, map(distinct.__getitem__, dict.fromkeys(np.sort(codes.T).ravel().tolist())))
        return self._replace(labels=tuple(dict.fromkeys([*self.labels, *arrivals]))[:room])


def fingerprint(label: str | None) -> int:
    """A hash that is the same in every process, unlike Python's."""
    # A CRC is linear, so similar labels would fall into a pattern of slots without the multiplication.
    return (zlib.crc32((label or "").encode(errors="surrogatepass")) * 0x9E3779B97F4A7C15 % 2**64) >> 32


def _seen(cells: np.ndarray | values.Coded) -> tuple[list, np.ndarray]:
    """The labels that occur among some cells, and each cell's place among them."""
    column = values.coded(cells)
    used, codes = np.unique(column.codes, return_inverse=True)
    return column.distinct.labels[used].tolist(), codes


def _order(codes: np.ndarray, unslotted: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Hashing hides most of a difference among many labels. Their order shows it for dates and serial numbers."""
    rows = zip(codes, unslotted, known, strict=True)
    later = sum(np.sign(codes - code) * (unslotted | also) * there for code, also, there in rows)
    return known * later / np.maximum(2 * known.sum(axis=0) - 2, 1)
