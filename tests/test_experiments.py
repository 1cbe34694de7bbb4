"""Each experiment runs in its quick mode, writes its figure and table, and the table says what it should."""

import importlib

import numpy as np
import pandas as pd
import pytest

import betjax as bj
from experiments import demo, speed
from experiments.timing import baselines

pytestmark = pytest.mark.slow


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


def test_false_alarms(table_of):
    table = table_of("false_alarms")
    assert list(table["test"]) == ["auto", "neural"]
    assert (table["false alarms"] <= 0.05).all()


def test_ablation_finds_the_expert_that_a_problem_needs(table_of):
    table = table_of("ablation").set_index("without")
    assert table["pairs, at worst"].idxmax() == "Missingness: share"


def test_kernel_variants(table_of):
    [pairs] = table_of("kernel_variants")["geometric mean"]
    assert 120 < pairs < 300  # of at most 512


def test_demo_tells_real_differences_from_a_random_split(tmp_path, capsys):
    demo.main(["--quick", "--output", str(tmp_path)])
    _, split, real, classes = capsys.readouterr().out.split("\n== ")
    assert "No difference found" in split
    assert "The distributions differ" in real
    assert "Differing from regular: small (" in classes
    assert (tmp_path / "demo.png").exists()


def test_speed_writes_both_tables(tmp_path):
    speed.main(["--quick", "--output", str(tmp_path)])
    assert list(pd.read_csv(tmp_path / "speed_cases.csv")["test"]) == ["bounded_mean"]
    assert pd.read_csv(tmp_path / "speed_ratios.csv")["ratio"].notna().all()


def test_the_numpy_baseline_is_the_same_test():
    xs, ys = np.random.default_rng(0).normal([[[0]], [[0.3]]], size=(2, 200, 4))
    test = bj.kernel_mmd("rescaled", bandwidth=baselines.median_bandwidth(xs, ys))
    np.testing.assert_allclose(bj.run(test, xs, ys).log_wealth, baselines.numpy_kernel_test(xs, ys), atol=2e-3)
