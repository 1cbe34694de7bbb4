"""Differences that only a search finds: far apart, very fine, or in three columns at once."""

import numpy as np
import pytest

import betjax as bj

pytestmark = pytest.mark.slow

SEARCH = bj.Panel((bj.experts.Harmonics(1, fewest=32, most=32, epoch=8192),), (0.6,), (1,))
SURE = np.log(1e6)


def final_log_wealth(change):
    """Of 60,000 uniform pairs, padded to one shape so that one program serves."""
    rng = np.random.default_rng(0)
    xs, ys = (np.pad(rows, ((0, 0), (0, 40 - rows.shape[1]))) for rows in change(rng))
    return bj.run(SEARCH, xs[:60_000].astype(np.float32), ys[:60_000].astype(np.float32)).log_wealth[-1]


def thinned(width, kept):
    def change(rng):
        xs, ys = rng.random((2, 130_000, width))
        return xs, ys[rng.random(len(ys)) < kept(ys)]

    return change


def test_a_ripple_finer_than_any_of_the_first_waves():
    assert final_log_wealth(thinned(1, lambda ys: 0.6 + 0.4 * np.sin(300 * ys[:, 0]))) > SURE


def test_the_parity_of_three_columns():
    assert final_log_wealth(thinned(3, lambda ys: 1 - 0.8 * ((ys > 0.5).sum(axis=1) % 2))) > SURE


def test_a_copied_column_among_more_than_there_are_waves():
    def change(rng):
        xs, ys = rng.random((2, 60_000, 40))
        ys[:, 38] = ys[:, 5]
        return xs, ys

    assert final_log_wealth(change) > SURE


def test_nothing_is_found_where_nothing_differs():
    assert final_log_wealth(thinned(3, lambda ys: 1)) < 0
