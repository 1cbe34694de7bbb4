"""How much samples differ, as users ask it: effects, a tolerance, and the share that changed."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import betjax as bj
from experiments import traps


def shop(rng, rows, lift=1.0):
    return pd.DataFrame(
        {
            "bought": rng.random(rows) < 0.2 * lift,
            "minutes": rng.normal(10 * lift, 2, rows),
            "plan": rng.choice(["free", "team", None], rows, p=[0.9 - 0.3 * lift, 0.3 * lift, 0.1]),
        }
    )


def test_effects_are_in_the_columns_units_and_hold_the_truth(rng):
    x, y = shop(rng, 3000), shop(rng, 3000, lift=1.5)
    result = bj.two_sample_test(x, y)
    effects = result.effects([0.9])
    for name, truth in (("bought", 0.1), ("minutes", 5)):
        row = effects.loc[name]
        assert row["difference"] == pytest.approx(y[name].mean() - x[name].mean())
        assert row["lift"] == pytest.approx(y[name].mean() / x[name].mean() - 1)
        assert 0 < row["low"] < truth < row["high"] < 2 * truth
        assert 0 < row["lift_low"] < 0.5 < row["lift_high"] < 1
    assert effects["exact"].tolist() == [True, False, True]
    assert 4.3 < effects.loc["minutes", "q90_low"] < 5 < effects.loc["minutes", "q90_high"] < 5.7
    assert (
        0.65
        < effects.loc["minutes", "distance_low"]
        < 2 * stats.norm.cdf(1.25) - 1
        < effects.loc["minutes", "distance_high"]
        < 0.86
    )
    assert result.shares("plan").loc["team", "low"] < 0.15 < result.shares("plan").loc["team", "high"] < 0.22
    assert (result.effects(together=True)["low"] < effects["low"]).all()
    assert "minutes: +5" in str(result) or "minutes: +4.9" in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["columns"][0]["effect"]["low"] > 4


def test_declared_bounds_make_an_interval_exact(rng):
    result = bj.two_sample_test(*rng.integers(1, 6, (2, 25, 2)))
    assert np.isinf(result.effects()["high"]).all()
    assert result.effects(bounds={0: (1, 5)})["high"].between(0, 4).tolist() == [True, False]
    with pytest.raises(ValueError, match="hold all its values"):
        result.effects(bounds={0: (2, 5)})


def test_a_change_in_the_split_under_a_trend_is_no_effect(rng):
    monitor = bj.Monitor(independent=True)
    for level, rows in ((0, (400, 200)), (5, (200, 400))):
        result = monitor.update(*(rng.normal(level, size=(count, 2)) for count in rows))
    assert (abs(result.effects()["difference"]) < 0.25).all()


def test_single_pairs_give_the_effect_of_all_of_them(rng):
    x, y = rng.random((2, 150, 2)) < [[[0.2]], [[0.7]]]
    monitor = bj.Monitor()
    for pair in zip(x[:, None], y[:, None], strict=True):
        result = monitor.update(*pair)
    pd.testing.assert_frame_equal(result.effects(), bj.two_sample_test(x, y, paired=True).effects())
    assert (result.effects()["low"] > 0.2).all()


def test_intervals_respect_users_with_many_rows():
    def misses(seed, **options):
        rng = np.random.default_rng(seed)
        users = np.repeat(np.arange(300), 60)
        rows = pd.DataFrame({"user": users, "spend": rng.normal(size=300)[users] + rng.normal(size=18_000)})
        row = bj.two_sample_test(rows[:9000], rows[9000:], stop_early=True, **options).effects().loc["spend"]
        assert np.isfinite(row["high"])
        return not row["low"] < 0 < row["high"]

    assert sum(misses(seed, unit="user") for seed in range(12)) <= 1
    assert sum(misses(seed, ignore="user", independent=True) for seed in range(12)) >= 3


def test_equal_means_are_not_called_a_change_of_level(rng):
    result = bj.two_sample_test(rng.normal(size=6000), rng.exponential(size=6000) ** 2 / 20**0.5 - 0.2**0.5)
    assert result.rejected
    assert result.explain()["kind"].iloc[0] != "level"


@pytest.mark.parametrize(
    ("shift", "outcome", "words"),
    [
        (0.02, (False, True), "Within tolerance"),
        (0.25, (False, False), "Cannot tell"),
        (0.6, (True, False), "More than 10%"),
    ],
)
def test_a_tolerance_has_three_outcomes(compare, rng, shift, outcome, words):
    result = compare(rng.normal(size=(5000, 2)), rng.normal([shift, 0], size=(5000, 2)), tolerance=0.1)
    assert (result.rejected, result.within_tolerance) == outcome
    assert (result.to_dict()["rejected"], result.to_dict()["within_tolerance"]) == outcome
    assert str(result).startswith(words)
    assert 0.1 * result.rejected <= result.changed <= 2 * stats.norm.cdf(shift / 2) - 1


def test_a_change_that_no_column_shows_counts_as_changed_rows(rng):
    x, y = rng.normal(size=(2, 3000, 2))
    y[:, 1] = 0.95 * y[:, 0] + 0.312 * y[:, 1]
    assert bj.two_sample_test(x, y).changed > 0.3
    assert bj.two_sample_test(x, y, tolerance=0.1).rejected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": 5}, "share of the rows"),
        ({"tolerance": 0.1, "final": True}, "leave one out"),
        ({"tolerance": 0.1, "test": bj.bounded_mean()}, "whole distributions"),
    ],
)
def test_a_tolerance_that_means_nothing_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bj.two_sample_test([0.5], [0.5], **options)


def test_intervals_allow_for_a_faint_slow_component():
    draws = ((traps.faint(rng), traps.faint(rng)) for rng in map(np.random.default_rng, range(20)))
    effects = pd.concat(bj.two_sample_test(x, y).effects() for x, y in draws)
    assert ((effects["low"] > 0) | (effects["high"] < 0)).sum() <= 4
    assert np.isfinite(effects["low"]).mean() > 0.9
