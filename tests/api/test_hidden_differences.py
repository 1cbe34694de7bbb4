"""Plain differences that a guess about the sampling must not hide."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

import betjax as bj
from experiments import traps
from experiments.traps import noise


def named(result):
    return result.explain().query("differs").index.tolist()


def weather(rng, rows=720):
    """Three series with a daily cycle, of which two go together."""
    warmth, damp, error = traps.slow_series(rng, rows=rows).T
    cycle = np.sin(np.arange(rows) * np.pi / 12)
    temp = 15 + 4 * warmth + 3 * cycle
    return pd.DataFrame({"temp": temp, "felt": temp + 0.3 * error, "humidity": 60 + 10 * damp - 5 * warmth - 8 * cycle})


ACCIDENTS = {
    "times 1,000": lambda rng, values: values * 1000,
    "times 10": lambda rng, values: values * 10,
    "zeros": lambda rng, values: values * 0,
    "all missing": lambda rng, values: values * np.nan,
    "a third missing": lambda rng, values: values.mask(rng.random(len(values)) < 1 / 3),
    "a quarter imputed": lambda rng, values: values.mask(rng.random(len(values)) < 1 / 4, 15.25),
    "the middle third times 1,000": lambda rng, values: values.mask(values.index // 240 == 1, values * 1000),
}


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_a_gross_change_shows_in_a_series(compare, rng, accident):
    x, y = weather(rng), weather(rng)
    result = compare(x, y.assign(temp=ACCIDENTS[accident](rng, y["temp"])))
    assert named(result) == ["temp"]
    assert "humidity" in result.design.dependent


def test_a_column_that_is_joined_to_the_wrong_rows_is_named_and_its_partner_is_not(rng):
    for shuffle in (False, True):
        x, y = (weather(rng, 2000).sample(frac=1, random_state=rng) if shuffle else weather(rng, 2000) for _ in "xy")
        result = bj.two_sample_test(x, y.assign(temp=rng.permutation(y["temp"])))
        assert result.explain().loc["temp", "differs"]
        assert shuffle or (named(result), result.link.columns) == (["temp"], ("felt", "temp"))


@pytest.mark.parametrize(
    ("draw", "change"),
    [
        pytest.param(lambda rng: traps.wave(rng, 300) / 10, lambda y: y * 10, id="a sine times 10"),
        pytest.param(lambda rng: 100 + rng.normal(size=300).cumsum(), lambda y: y * 100, id="a walk times 100"),
        pytest.param(lambda rng: 100 + rng.normal(size=300).cumsum(), lambda y: y + 9900, id="a walk moved"),
        pytest.param(lambda rng: 100 + rng.normal(size=300).cumsum(), lambda y: y * np.nan, id="a walk missing"),
        pytest.param(lambda rng: rng.choice(np.geomspace(2, 40, 30).round(2), 2000), lambda y: y * 1.25, id="prices"),
        pytest.param(lambda rng: rng.choice([0, 0, 0.2, 0.4, 0.6, 0.8, 1], 900), np.round, id="fifths against 0 or 1"),
        pytest.param(lambda rng: rng.poisson(30, 500), lambda y: y * 60, id="minutes as seconds"),
    ],
)
def test_one_column_that_changed_is_named(compare, rng, draw, change):
    assert named(compare(draw(rng), change(draw(rng)))) == [0]


def test_a_series_that_breaks_late_in_a_stream_is_found(rng):
    for accident in ("times 1,000", "all missing"):
        monitor, x, y = bj.Monitor(), weather(rng, 2400), weather(rng, 2400)
        y.loc[2200:, "temp"] = ACCIDENTS[accident](rng, y["temp"][2200:])
        results = [monitor.update(x[start:][:200], y[start:][:200]) for start in range(0, 2400, 200)]
        assert (results[-2].rejected, named(results[-1])) == (False, ["temp"])


@pytest.mark.parametrize("value", [np.nan, 0.0, 14.0])
def test_an_outage_in_the_middle_of_independent_rows_is_a_change(rng, value):
    x, y = rng.normal(9, size=(2, 3000))
    y[1200:2100] = value
    assert bj.two_sample_test(x, y).rejected


def test_a_break_shows_however_far_from_zero_a_series_lies(rng):
    x, y = (1000 + traps.quick_series(rng, rows=3000) for _ in "xy")
    y[2000:, 0] += 100
    assert named(bj.two_sample_test(x, y)) == named(traps.streamed(x, y, 500)) == [0]


def test_a_tolerance_passes_a_small_change_in_a_series_and_not_a_gross_one(rng):
    x, y = (20 + traps.quick_series(rng, rows=20_000) for _ in "xy")
    assert not bj.two_sample_test(x, y + 0.4, tolerance=0.25).rejected
    assert bj.two_sample_test(x, y + 0.4).rejected
    assert bj.Detector(x[:3000], tolerance=0.25).update(y[:400] * 1000).alarms


def test_dates_that_go_missing_are_named(compare, rng):
    x, y = (weather(rng).assign(at=pd.date_range("2024", periods=720, freq="h")) for _ in "xy")
    assert named(compare(x, y.assign(at=pd.NaT))) == ["at"]


@pytest.mark.parametrize("independent", [False, True])
def test_a_mean_that_fills_gaps_is_no_rounding(compare, rng, independent):
    x, y = rng.poisson(2.4, (2, 1000))
    result = compare(x, np.where(rng.random(1000) < 1 / 12, 2.4, y), independent=independent)
    assert (result.rejected, result.design.rounded) == (True, {})


def test_vouching_for_the_rows_leaves_only_the_last_bits_to_be_matched(rng):
    x, y = rng.integers(30, size=(2, 1000))
    assert bj.two_sample_test(x / 7, (y / 7).round(6), independent=True).rejected
    assert not bj.two_sample_test(x / 10, y * 0.1, independent=True).rejected


def test_prices_that_products_fix_are_no_identifiers(rng):
    prices = rng.permutation(np.arange(30) * 160 + 199)

    def sales(factor):
        product, count = rng.integers(30, size=2000), 1 + rng.poisson(1, 2000)
        cents = (prices[product] * factor).astype(int)
        return pd.DataFrame({"product": product.astype(str), "cents": cents, "total": cents * count})

    result = bj.two_sample_test(sales(1), sales(1.25))
    assert (result.design.units, "cents" in named(result)) == (None, True)


def test_a_few_units_show_a_gross_change(compare, rng):
    assert named(compare(traps.hosts(rng), traps.hosts(rng, 3, factor=10), unit="host")) == ["latency"]


def visits(rng, first_user, rows_each, users=200):
    user = first_user + rng.permutation(np.repeat(np.arange(users), 1 + rng.poisson(rows_each - 1, users)))
    return pd.DataFrame({"user": user, "minutes": rng.normal(size=len(user))})


def test_units_with_more_rows_differ(compare, rng):
    result = compare(visits(rng, 0, 2), visits(rng, 1000, 6), unit="user")
    assert (named(result), result.unused) == (["(rows)"], (0, 0))
    assert "for each unit" in str(result)
    assert result.to_dict()["columns"][0]["summary"]["y"]["mean"] == pytest.approx(6, rel=0.1)


def test_a_monitor_counts_a_returning_units_later_rows(rng):
    monitor, batches = bj.Monitor(unit="user"), [(visits(rng, 0, 1), visits(rng, 1000, 1)) for _ in "12"]
    assert not monitor.update(*batches[0]).rejected
    result = monitor.update(batches[1][0], batches[1][1].eval("minutes = minutes + 3"))
    assert (named(result), result.rounds, result.used) == (["minutes"], 200, (400, 400))
    assert result.effects().loc["minutes", "difference"] == pytest.approx(1.5, abs=0.2)


def test_a_log_sorted_by_its_outcome_is_not_matched_by_it(rng):
    log = pd.DataFrame({"arm": ["A", "B"] * 500, "spend": rng.normal([0, 0.5] * 500)}).sort_values("spend")
    assert bj.compare(log, by="arm").rejected


def test_many_columns_that_moved_a_little_are_no_series(rng):
    results = [bj.two_sample_test(*rng.normal([[[0]], [[0.15]]], size=(2, 300, 40))) for _ in range(30)]
    assert all(result.rejected for result in results)
    assert sum(len(result.design.dependent) for result in results) <= 6


def test_independent_patients_are_all_used():
    tumours = load_breast_cancer(as_frame=True)
    result = bj.two_sample_test(*(tumours.data[tumours.target == kind] for kind in (0, 1)))
    assert (result.design.units, result.unused, result.rejected) == (None, (0, 0), True)


def test_the_only_column_is_named_at_any_rejection(compare):
    results = [compare(*np.random.default_rng(seed).normal([[0], [0.3]], size=(2, 300))) for seed in range(20)]
    assert sum(result.rejected for result in results) > 5
    assert all(named(result) == [0] for result in results if result.rejected)


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_detector_sees_a_batch_that_is_mostly_one_value(rng, value):
    detector = bj.Detector(traps.duplicated(rng))
    detector.update(traps.duplicated(rng)[:300])
    assert detector.update(np.where(rng.random((200, 1)) < 0.9, value, noise(rng, 200))).new_alarms


def test_a_file_rewritten_after_its_first_rows_is_no_repeat(rng):
    detector, monitor, (x, y) = bj.Detector(noise(rng, 800)), bj.Monitor(), (noise(rng, 300) for _ in "xy")
    detector.update(y), monitor.update(x, y)
    x, y = np.vstack([x[:32], noise(rng, 268)]), np.vstack([y[:32], noise(rng, 268) + 2 * traps.FIRST])
    assert detector.update(y).new_alarms[0].columns == [0]
    assert monitor.update(x, y).rejected


def test_a_detector_sees_a_gross_change_in_a_series(rng):
    series = weather(rng, 3000)
    detector = bj.Detector(series[:2000])
    assert not detector.update(series[2000:2500]).alarms
    status = detector.update(series[2500:].eval("temp = temp * 10"))
    assert (status.new_alarms[0].columns, len(status.design.dependent)) == (["temp"], 3)
