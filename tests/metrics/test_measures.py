"""The running summaries behind the effects, against slow, obviously right versions."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from betjax.design.samples import Sample
from betjax.metrics.sketch import Sketch
from betjax.metrics.sums import MeanSums, round_powers

VALUES = st.sampled_from([0.0, 0.25, 1.0, -3.0])


@given(arrays(float, st.integers(2, 5), elements=VALUES), arrays(float, 2, elements=VALUES), st.booleans())
def test_round_powers_average_over_every_deal(many, few, many_first):
    sizes, expected = np.diff(np.arange(3) * len(many) // 2), 0
    for size in sizes:
        gaps = [lone - np.mean(crowd) for lone in few for crowd in itertools.product(many, repeat=size)]
        expected += np.mean(np.power.outer(np.multiply(gaps, 1 if many_first else -1), np.arange(5)), axis=0)
    sums = np.array([np.power.outer(own, np.arange(5)).sum(axis=0) for own in (many, few)])
    assert_allclose(round_powers(sums if many_first else sums[::-1]), expected, atol=1e-9)


def test_independent_rows_are_clusters_of_one(rng):
    x, y = (Sample(rng.normal(1e6, size=(1, rows)), ("number",), 1) for rows in (30, 70))
    x.columns[0, :3] = np.nan, np.inf, np.nan
    plain, clustered = (
        MeanSums.empty(1).add((x, y), np.arange(1), clusters)
        for clusters in ({}, {0: ((np.arange(30), np.arange(70)), False)})
    )
    for fast, slow in zip(plain[:4], clustered[:4], strict=True):
        assert_allclose(fast, slow, atol=1e-6)


@pytest.mark.parametrize("batch", [700, 30_000])
def test_a_sketch_of_a_drifting_stream_stays_within_its_error(rng, batch):
    rows, sketch = rng.normal(np.linspace(0, 4, 60_000)).round(2), Sketch.empty(1)
    for piece in np.split(rows, range(batch, len(rows), batch)):
        sketch = sketch.add([piece], len(piece))
    values, shares = sketch.distribution(0)
    last = np.append(np.diff(values) > 0, True)
    assert abs(shares - np.searchsorted(np.sort(rows), values, "right") / len(rows))[last].max() < sketch.error < 0.004
    assert len(values) < 4096
    assert sketch.rows == pytest.approx(len(rows))
