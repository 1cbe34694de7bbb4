"""Each experiment runs in its quick mode, writes its figure and table, and the table says what it should."""

import importlib

import pandas as pd
import pytest


@pytest.fixture
def table_of(tmp_path):
    def run(name):
        importlib.import_module(f"experiments.{name}").main(["--quick", "--output", str(tmp_path)])
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return pd.read_csv(tmp_path / f"{name}.csv")

    return run


def test_power(table_of):
    oracle, kernel = table_of("power").itertuples()
    assert oracle.mean_stopping_time == pytest.approx(53.5, abs=3 * oracle.standard_error)
    assert oracle.mean_stopping_time < kernel.mean_stopping_time < 200


@pytest.mark.parametrize("name", ["adaptivity", "unbounded_kernel"])
def test_larger_shifts_stop_sooner(name, table_of):
    times = table_of(name)["mean_stopping_time"]
    assert times.is_monotonic_decreasing
    assert times.iloc[-1] < times.iloc[0] / 3


def test_peeking_harms_the_batch_test_alone(table_of):
    peeked, once, betting = table_of("peeking")["false_alarms"]
    assert peeked > max(once, 0.05)
    assert betting <= 0.05


def test_shared_drift_is_quiet_and_a_moving_difference_is_found(table_of):
    shared, moving = table_of("drift")["rejection_rate"]
    assert shared <= 0.08
    assert moving >= 0.9


def test_measurements_lie_between_the_theorem_and_the_limits(table_of):
    table = table_of("theorem")
    assert table["growth"].between(table["growth_promised"], table["growth_limit"]).all()
    assert table["mean_stopping_time"].between(table["stopping_time_limit"], table["n0"]).all()


def test_comparison(table_of):
    times = table_of("comparison").set_index("test")["mean_stopping_time"]
    assert times["oracle"] < times["auto"] < times["Howard-Ramdas"]
