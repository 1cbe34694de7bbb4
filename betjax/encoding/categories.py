"""Columns of labels, as indicator channels. A label's channel never depends on which sample it came from."""

import zlib
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from betjax.sampling.rounds import Deal

MISSING, ORDER, CODE, FIRST_SLOT = range(4)
"""A category's channels: whether it is missing; for labels without a slot of their own, where they sort in their
round, and a hash by which a repeat is known; then one for each slot."""

STREAM_SLOTS = 20
"""A stream cannot know its labels in advance, so it keeps this many slots ready."""

_MOST_SLOTS = 60
_CODES = 2**20
_TALLIED = 256

Labels = list[str | None]


class Category(NamedTuple):
    """One column's labels. The first to be listed get a slot each, and any others share the slots by hash."""

    slots: int
    labels: tuple[str, ...] = ()
    compact: bool = False
    """Whether there is just one channel, holding the slot's number: the column had no label in the first batch."""

    @classmethod
    def surveyed(cls, batches: Iterable[Labels]) -> "Category":
        """Slots for the commonest labels of all the data that there will be, both samples pooled."""
        counts: Counter[str | None] = Counter()
        for labels in batches:
            counts.update(labels)
            counts.pop(None, None)
            if len(counts) > 16 * _TALLIED:
                counts = Counter({label: counts[label] for label in _commonest(counts, _TALLIED)})
        labels = _commonest(counts, _MOST_SLOTS)
        if len(counts) > _MOST_SLOTS and counts[labels[STREAM_SLOTS]] == 1:
            labels = labels[:STREAM_SLOTS]  # identifiers: more slots would cost time and show nothing
        return cls(max(len(labels), 1), tuple(map(str, labels)))

    @property
    def width(self) -> int:
        """The number of channels."""
        return 1 if self.compact else FIRST_SLOT + self.slots

    def encode(self, labels: Labels, deal: Deal, out: np.ndarray) -> "Category":
        """Write the channels of a deal's units to `out`, zeros of shape `(size, n, width)`, and keep any new labels."""
        distinct = [None, *sorted(filter(None, set(labels)))]
        position = {label: code for code, label in enumerate(distinct)}
        codes = np.fromiter(map(position.__getitem__, labels), int, len(labels))[deal.places]
        if len(self.labels) < self.slots and not {None, *self.labels}.issuperset(distinct):
            arrivals = filter(None, map(distinct.__getitem__, dict.fromkeys(np.sort(codes.T).ravel().tolist())))
            self = self._replace(labels=tuple(dict.fromkeys([*self.labels, *arrivals]))[: self.slots])
        slot_of: dict[str | None, int] = {None: -1} | {label: slot for slot, label in enumerate(self.labels)}
        hashes = np.array([-1 if label in slot_of else fingerprint(label) for label in distinct])[codes]
        new = hashes >= 0
        slots = np.where(new, hashes % self.slots, np.array([slot_of.get(label, 0) for label in distinct])[codes])
        if self.compact:
            out[..., 0] = np.where(slots < 0, np.nan, slots)
            return self
        np.put_along_axis(out, np.where(slots < 0, MISSING, FIRST_SLOT + slots)[..., None], 1, axis=-1)
        if new.any():
            # Hashing hides most of a difference among many labels. Their order shows it for dates and serial numbers.
            known = (codes > 0) & (deal.sides != 0)
            later = sum(
                np.sign(codes - code) * (new | fresh) * there
                for code, fresh, there in zip(codes, new, known, strict=True)
            )
            out[..., ORDER] = known * later / np.maximum(2 * known.sum(axis=0) - 2, 1)
            out[..., CODE] = new * (1 + hashes % _CODES)
        return self


def fingerprint(label: str | None) -> int:
    """A hash that is the same in every process, unlike Python's."""
    # A CRC is linear, so similar labels would fall into a pattern of slots without the multiplication.
    return (zlib.crc32((label or "").encode(errors="surrogatepass")) * 0x9E3779B97F4A7C15 % 2**64) >> 32


def _commonest(counts: Counter[str | None], limit: int) -> Labels:
    return sorted(counts, key=lambda label: (-counts[label], label))[:limit]


Tally = dict[str | None, tuple[int, int]]
"""How often each label, or None for missing, was seen in x and in y."""


def tallied(tally: Tally, xs: Labels, ys: Iterable[str | None] = ()) -> Tally:
    """A tally with more rows. Among very many labels the rarest are dropped, so counts are lower bounds."""
    tally, in_x, in_y = dict(tally), Counter(xs), Counter(ys)
    for label in in_x | in_y:
        x_count, y_count = tally.get(label, (0, 0))
        tally[label] = x_count + in_x[label], y_count + in_y[label]
    if len(tally) <= 2 * _TALLIED:
        return tally
    kept = sorted(tally, key=lambda label: (label is not None, -sum(tally[label]), label))[:_TALLIED]
    return {label: tally[label] for label in kept}
