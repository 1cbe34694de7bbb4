"""The rows that a stream keeps of its past, in bounded space, so that its design can look across batches."""

from typing import NamedTuple

import numpy as np

from betjax.design.samples import Both, Sample, Samples, both

TICK = ("tick",)
"""The name of the record's own clock, which no user's column has."""

_MOST_ROWS, _FEWEST_ROWS, _CELLS = 8192, 256, 1 << 18  # of both samples together
_RUN = 32  # ticks that are kept or dropped together, so that quick dependence still shows
_MANY_UNITS = 256  # With fewer, dropping units would cost more than dropping some of each one's rows.
_PIECES = 64


class Record(NamedTuple):
    """Every row at first. When it is full, half of the units go, or else half of the runs of neighbouring rows."""

    pieces: tuple[Both, ...] = ()
    """For each sample, `(columns, rows)`. The last column is a tick, which rows of the same time share."""
    ticks: int = 0
    stride: int = 1
    """One run of ticks in so many is kept."""
    unit_stride: int = 1
    """One unit in so many is."""
    examined_at: int = 0
    """The number of ticks at the last look."""
    looks: int = 0

    def adding(self, samples: Samples, ticks: Both, key: int | None) -> "Record":
        """With a batch's rows, whose ticks count from 0. A row with tick -1 has nobody of its time, and is not kept."""
        like, room = samples[0], np.clip(_CELLS // len(samples[0].kinds), _FEWEST_ROWS, _MOST_ROWS)
        new = [
            _ticking(sample)._replace(columns=[*sample.columns, np.where(side < 0, -1, self.ticks + side)])
            for sample, side in zip(samples, ticks, strict=True)
        ]
        record = self._replace(ticks=self.ticks + int(max(map(np.max, ticks))) + 1)
        while True:
            kept = [record._kept(sample, key) for sample in new]
            held = sum(side.shape[1] for piece in record.pieces for side in piece)
            if held + sum(map(len, kept)) <= room or record.stride * _RUN > record.ticks:
                break
            old = record.samples(like)
            sides = zip(old, new, kept, strict=True)
            if (
                key is not None
                and min(len({*was.column(key), *now.column(key)[rows]}) for was, now, rows in sides) > _MANY_UNITS
            ):
                record = record._replace(unit_stride=2 * record.unit_stride)
            else:
                record = record._replace(stride=2 * record.stride)
            record = record._replace(pieces=(both(sample.cells(record._kept(sample, key)) for sample in old),))
        record = record._replace(pieces=(*record.pieces, both(map(Sample.cells, new, kept))))
        return record.packed() if len(record.pieces) > _PIECES else record

    def packed(self) -> "Record":
        """In one piece."""
        return self._replace(pieces=(both(map(np.hstack, zip(*self.pieces, strict=True))),)) if self.pieces else self

    def samples(self, like: Sample) -> Samples:
        """The rows, with the columns of a batch's sample and then the tick."""
        like = _ticking(like)
        x, y = self.packed().pieces[0] if self.pieces else [np.zeros((len(like.kinds), 0))] * 2
        return like._replace(columns=x), like._replace(columns=y)

    def _kept(self, sample: Sample, key: int | None) -> np.ndarray:
        ticks = sample.columns[-1]
        kept = (ticks >= 0) & (ticks // _RUN % self.stride == 0)
        if key is not None and self.unit_stride > 1:
            units = np.where(np.isnan(sample.column(key)), ticks, sample.identities([key]) >> np.uint64(16))
            kept &= units % self.unit_stride == 0
        return np.flatnonzero(kept)


def _ticking(sample: Sample) -> Sample:
    return sample._replace(kinds=(*sample.kinds, "number"), names=(*sample.names, TICK))
