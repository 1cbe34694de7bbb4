"""What a stream keeps of its past, in bounded space, so that its design can look across batches."""

import hashlib
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from betjax.design.design import Design
from betjax.design.findings import Declared, Findings, Means
from betjax.design.precision import find_roundings
from betjax.design.rounds import Plan, generator
from betjax.design.samples import Both, Sample, Samples
from betjax.design.serial import SUSPICIOUS, wanders
from betjax.design.wandering import FEWEST_GROUPS

FEWEST_EXAMINED = 12

_RECORD_PAIRS, _RECORD_CELLS = 2048, 1 << 16
_SHORT_RECORD = FEWEST_GROUPS
_HINT, _HINTED_ODDS = 1.0, 0.5  # a standard score in a short record, and log odds in a longer one
_MOST_SEEN, _MOST_RECENT = 1 << 20, 1 << 10
_STAMPS_KEPT = 256
_HEAD_ROWS = (32, 128, 256, 512, 1024)
_DISTINCT_ROWS, _IRREGULAR_BYTES = 24, 64


class Seen(NamedTuple):
    """The hashes of the units that have come up.

    When it is full it keeps those below a ceiling, and units above it count as seen. The test then reads a random
    share of the new units, and stays valid for ever.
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
        self = self._replace(recent=np.append(self.recent, hashes[self.lacks(hashes)]))
        if len(self.recent) <= _MOST_RECENT:
            return self
        self = Seen(np.sort(np.append(self.settled, np.unique(self.recent)), kind="stable"), halvings=self.halvings)
        while len(self.settled) > _MOST_SEEN:
            self = self._replace(halvings=self.halvings + 1)
            self = self._replace(settled=self.settled[self.settled <= self._ceiling])
        return self

    @property
    def _ceiling(self) -> np.uint64:
        return np.uint64((2**64 - 1) >> self.halvings)


class Memory(NamedTuple):
    """A thinned record of the rounds, to be examined now and then, and what must not be bet on again."""

    stamps: Mapping[str, int] = {}
    """Recent batches, known by their first rows, and how many rows each had."""
    record: np.ndarray | None = None
    """`(2, columns, pairs)`: an x and a y of every `stride`-th round."""
    stride: int = 1
    rounds: int = 0
    examined_at: int = 0
    seen: Seen | None = None
    """None until rows are known to repeat, or to share units."""

    def stamped(self, batches: Iterable[tuple[str | None, int]]) -> "Memory":
        """With more stamps, and their batches' sizes."""
        stamps = {**self.stamps, **{stamp: rows for stamp, rows in batches if stamp}}
        return self._replace(stamps=dict([*stamps.items()][-_STAMPS_KEPT:]))

    def recording(self, samples: Samples, plan: Plan) -> "Memory":
        """With more rounds."""
        record, stride, rounds = self.record, self.stride, self.rounds + plan.count
        while rounds > stride * np.clip(_RECORD_CELLS // len(samples[0].kinds), _SHORT_RECORD, _RECORD_PAIRS):
            record, stride = None if record is None else record[..., ::2].copy(), 2 * stride
        if len(chosen := np.arange(-self.rounds % stride, plan.count, stride)):
            pairs = np.array([sample.cells(rows) for sample, rows in zip(samples, plan.pairs(chosen), strict=True)])
            record = pairs if record is None else np.concatenate([record, pairs], axis=2)
        return self._replace(record=record, stride=stride, rounds=rounds)

    def is_due(self, findings: Findings) -> bool:
        """Whether the record has grown enough to be examined again. Slow columns get their evidence that way."""
        if findings.slow:
            return self.rounds >= 1.1 * self.examined_at or findings.slow.keys() != findings.means.keys()
        return self.rounds >= max(2 * self.examined_at, 2 * FEWEST_EXAMINED)

    def examined(
        self, like: Sample, known: Findings, declared: Declared, alarmed: bool, linear: bool
    ) -> tuple["Memory", Findings]:
        """What the record shows, with its rounds as the clock. A step in it may be the change that is awaited."""
        # Once some columns are slow, it takes less to believe that of one which raises an alarm.
        design = self._design(like, known, declared.paired, SUSPICIOUS if alarmed and known.slow else None)
        slow = {**known.slow, **design.findings.slow}
        means = design._replace(groupings=design.groupings if slow else ()).means(linear)
        means = {column: means.get(column, Means(0.0, 0, 1.0)) for column in slow}
        found = design.findings._replace(slow=slow, means=means, roundings=find_roundings(design.samples))
        return self._replace(examined_at=self.rounds), found

    def doubts(self, like: Sample, known: Findings, paired: bool, batch_rows: int) -> bool:
        """Whether the record hints at dependence that would explain an alarm, and is too short to show it."""
        if self.record is None:
            return False
        if self.rounds < _SHORT_RECORD:  # A batch of any size has been examined by itself.
            hinted = self._design(like, known, paired, _HINT).findings.slow
            return batch_rows < FEWEST_EXAMINED and hinted.keys() != known.slow.keys()
        columns = np.setdiff1d(np.arange(like.compared), list(known.hidden))
        return len(columns) > 0 and wanders([like._replace(columns=own) for own in self.record], columns, _HINTED_ODDS)

    def counting_once(self, like: Sample, key: int | None) -> "Memory":
        """The memory that knows each value of `key`, or else each row, starting with those in the record."""
        fresh = Memory(self.stamps, seen=Seen())
        if self.record is None:
            return fresh
        return fresh.seeing((like._replace(columns=self.record[0]), like._replace(columns=self.record[1])), key)

    def unseen(self, samples: Samples, key: int | None) -> Both:
        """Which rows belong to no earlier unit. One with no key is a unit by itself."""
        assert self.seen is not None
        x, y = (self.seen.lacks(_hashes(own, key)) | (key is not None and np.isnan(own.column(key))) for own in samples)
        return x, y

    def seeing(self, samples: Samples, key: int | None) -> "Memory":
        """With these rows' units among those seen, if any are kept."""
        if self.seen is None:
            return self
        return self._replace(seen=self.seen.adding(np.concatenate([_hashes(sample, key) for sample in samples])))

    def _design(self, like: Sample, known: Findings, paired: bool, limit: float | None) -> Design:
        assert self.record is not None
        width, pairs = self.record.shape[1:]
        x, y = (Sample([*own, np.arange(pairs)], (*like.kinds, "number"), like.compared) for own in self.record)
        least_step = np.inf if pairs < _SHORT_RECORD else 0
        declared = Declared(None, width, False, paired, tuple(known.slow), least_step, limit, recorded=True)
        return Design((x, y)).noting(names=known.names).completed(declared, generator(2, self.rounds))


def stamp(sample: Sample) -> str | None:
    """A digest of a batch's first rows, if they vary too much to come up a second time by chance."""
    for count in (count for count in _HEAD_ROWS if count <= sample.size):
        rows = [row.tobytes() for row in sample.cells(slice(count), range(sample.compared)).T]
        codes = {row: code for code, row in enumerate(dict.fromkeys(rows))}
        # Few distinct rows, as with yes and no, can still come in an order too irregular to recur.
        if len(codes) >= _DISTINCT_ROWS or len(zlib.compress(bytes(map(codes.__getitem__, rows)))) >= _IRREGULAR_BYTES:
            return hashlib.blake2b(b"".join(rows), digest_size=12).hexdigest()
    return None


def _hashes(sample: Sample, key: int | None) -> np.ndarray:
    return sample.identities(range(sample.compared) if key is None else [key])
