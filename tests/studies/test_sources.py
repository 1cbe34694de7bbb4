"""Sources draw what they say, and their density ratios belong to what they draw."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from betjax.studies import sources

KEY = jax.random.key(0)
N = 40_000


def sample(source, n=N):
    return tuple(map(np.asarray, source(KEY, n)))


@pytest.mark.parametrize(
    "source",
    [
        sources.GaussianShift(1.0, 2, scale=2.0),
        sources.GaussianScale(2.0, 2),
        sources.GaussianCorrelation(0.7, 2),
        sources.HeavyTails(1.0, 2, freedom=2.0),
        sources.Contamination(0.2, 3.0, 2),
        sources.Blobs(),
        sources.Bounded(0.3, 2),
    ],
    ids=lambda source: type(source).__name__,
)
def test_log_ratio_is_the_true_log_odds_of_the_stream(source):
    log_odds = np.asarray(jax.jit(jax.vmap(source.log_ratio))(np.concatenate(sample(source))), float)
    chance, is_x = special.expit(log_odds), np.arange(2 * N) < N
    assert chance[is_x].mean() > 0.51
    for part in np.array_split(np.argsort(log_odds + np.random.default_rng(0).normal(0, 1e-6, 2 * N)), 5):
        assert is_x[part].mean() == pytest.approx(chance[part].mean(), abs=0.015)


@pytest.mark.parametrize("freedom", [1.0, 5.0])
def test_heavy_tails_are_students_t(freedom):
    xs, _ = sample(sources.HeavyTails(1.0, 2, freedom))
    assert stats.kstest(xs.ravel(), stats.t(freedom).cdf).pvalue > 0.001


def test_bounded_keeps_its_range_and_has_its_mean():
    xs, ys = sample(sources.Bounded(0.3, 2))
    assert abs(np.stack([xs, ys])).max() <= 1
    np.testing.assert_allclose([xs.mean(0), ys.mean(0)], [[0, 0], [0.3, 0]], atol=0.01)


@pytest.mark.parametrize("size", [16, 100, 128])
def test_blocks_are_slices_of_one_stream(size):
    source = sources.Drifting()
    block = jax.jit(lambda index: source.block(KEY, index, size))
    blocks = np.concatenate([block(index) for index in range(9)], axis=1)
    np.testing.assert_allclose(blocks, np.stack(sample(source, 1200))[:, : 9 * size], atol=1e-5)


def test_drift_turns_once_a_period():
    xs, ys = sample(sources.Drifting(shared=100, difference=50, period=400), 1200)
    np.testing.assert_allclose(xs[[0, 100, 200, 400]], [[100, 0], [0, 100], [-100, 0], [100, 0]], atol=5)
    np.testing.assert_allclose(ys, 1.5 * xs, atol=10)


def test_change_point():
    _, ys = sample(sources.ChangePoint(sources.GaussianShift(0, 1), sources.GaussianShift(100, 1), at=70), 100)
    np.testing.assert_array_equal(ys[:, 0] > 50, np.arange(100) >= 70)


def test_resample_draws_whole_rows_evenly_and_matches_columns_by_name():
    x, y = pd.DataFrame({"a": [1, 2], "b": [10, 20]}), pd.DataFrame({"b": [30, 40, 50], "a": [3, 4, 5]})
    for drawn, table in zip(sample(sources.Resample(x, y), 6000), (x, y), strict=True):
        rows, counts = np.unique(drawn, axis=0, return_counts=True)
        np.testing.assert_array_equal(rows, table[["a", "b"]])
        assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sources.GaussianShift(dimension=0), "dimension"),
        (lambda: sources.GaussianCorrelation(1.0), "correlation"),
        (lambda: sources.Resample(np.ones((5, 2)), np.ones((5, 3))), "same columns"),
        (lambda: sources.Resample(pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]})), "one table only"),
        (lambda: sources.Resample(pd.DataFrame({"a": ["red"]})), "numbers"),
        (lambda: sources.Resample(1.7e9 + np.arange(60.0)), "subtract"),
    ],
)
def test_bad_settings_name_their_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()
