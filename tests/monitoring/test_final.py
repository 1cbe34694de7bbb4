"""`final=True`, through the front door."""

import numpy as np
import pandas as pd
import pytest

import betjax as bj


def conversions(yes, rows):
    return pd.DataFrame({"converted": np.random.default_rng(rows).permutation(rows) < yes})


@pytest.mark.slow
def test_it_settles_an_experiment_that_the_default_leaves_open_and_points_to_it():
    x, y = conversions(1000, 5000), conversions(880, 5001)
    open_ended, final = bj.two_sample_test(x, y), bj.two_sample_test(x, y, final=True)
    assert not open_ended.rejected
    assert "final=True" in repr(open_ended)
    assert final.rejected
    assert final.pvalue < 0.03
    assert final.stopping_time == final.rounds
    assert final.explain()["differs"].all()
    assert "final=True" not in repr(bj.two_sample_test(x[:2500], x[2500:], final=True))
    assert "final=True" not in repr(bj.Monitor().update(x[:2500], x[2500:]))


@pytest.mark.slow
def test_false_alarms_are_near_alpha():
    rngs = map(np.random.default_rng, range(60))
    pvalues = [bj.two_sample_test(*rng.normal(size=(2, 30)), alpha=0.3, final=True).pvalue for rng in rngs]
    assert 8 <= np.sum(np.less_equal(pvalues, 0.3)) <= 27


def test_a_gross_difference_keeps_its_tiny_pvalue():
    x, y = np.random.default_rng(0).normal(size=(2, 2000))
    assert bj.two_sample_test(x, y + 30, final=True).pvalue < 1e-100


def test_a_series_is_not_shuffled_as_if_its_rows_were_independent():
    for seed in range(5):
        x, y = np.random.default_rng(seed).normal(size=(2, 1000)).cumsum(axis=1)
        assert not bj.two_sample_test(x, y, final=True).rejected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"final": "yes"}, "True or False"),
        ({"final": True, "stop_early": True}, "cannot also stop early"),
        ({"final": True, "test": bj.bounded_mean(0, 1)}, "equal means"),
    ],
)
def test_what_makes_no_sense_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bj.two_sample_test([0.1, 0.2], [0.3, 0.4], **options)


def test_a_mixed_table_of_unequal_samples_is_shuffled_too():
    rng = np.random.default_rng(0)
    x, y = (pd.DataFrame({"size": rng.normal(size=rows), "kind": rng.choice(list("abc"), rows)}) for rows in (60, 110))
    assert 0.05 < bj.two_sample_test(x, y, final=True).pvalue <= 1
