"""What a stream keeps of its past."""

import numpy as np

from betjax.design.samples import Sample
from betjax.monitoring import deliveries
from betjax.monitoring.record import Record


def recorded(batches, key):
    record = Record()
    for cells in batches:
        sample = Sample(cells, ("number",), 1, ("user",))
        record = record.adding((sample, sample), (np.arange(sample.size),) * 2, key)
    return record.samples(sample)[0]


def test_a_full_record_keeps_whole_runs_from_all_over_the_stream():
    rows, ticks = recorded(np.arange(50_000.0).reshape(50, 1, 1000), None).columns
    assert 2000 < len(rows) <= 4096
    assert rows.tolist() == ticks.tolist()
    assert np.mean(np.diff(rows) == 1) > 0.95
    assert rows[-1] > 49_000


def test_a_full_record_keeps_all_the_rows_of_the_units_that_it_keeps(rng):
    users = rng.integers(3000, size=(30, 1, 1000)).astype(float)
    kept, counts = np.unique(recorded(users, 0).column(0), return_counts=True)
    assert 150 < len(kept) < 450
    assert counts.tolist() == np.bincount(users.ravel().astype(int))[kept.astype(int)].tolist()


def test_a_full_set_of_units_stays_bounded_and_never_takes_an_old_one_for_new(rng, monkeypatch):
    monkeypatch.setattr(deliveries, "_MOST_SEEN", 2000)
    seen, hashes = deliveries.Seen(), rng.integers(2**64, size=(21, 700), dtype=np.uint64)
    for batch in hashes[:20]:
        seen = seen.adding(batch)
    assert len(seen.settled) + len(seen.recent) <= 2000 + 1024
    assert not seen.lacks(hashes[:20].ravel()).any()
    assert 0.05 < seen.lacks(hashes[20]).mean() < 0.3
