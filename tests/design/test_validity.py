"""Small versions of the validity experiment, and what the reports say."""

import numpy as np
import pandas as pd
import pytest

import betjax as bj
from experiments import traps, validity
from experiments.traps import noise

# Without the design, each of these alarms in most runs.
QUIET = [
    "AR(0.99)",
    "faint slow component, 600 rows",
    "ten hosts interleaved, each at its own level",
    "ten stores end to end, no clock",
    "ten stores end to end, of unequal lengths, dates ignored",
    "random walks",
    "10% of rows duplicated",
    "users, id ignored",
    "a ramped experiment under a trend",
    "rounded to 6 decimals",
    "Monitor: one time grid, bounded_mean",
    "Monitor: AR(0.99), batches of 100",
    "symmetry: AR(0.9)",
    "independence: random walks",
]
FOUND = [
    "AR(0.9), all shifted by 1 sd",
    "a shift of 0.2 beside slow columns",
    "a shift of 0.3 under a shared trend, time=",
    "an arm shifted by 0.6 under a shared trend",
    "new rows times 10, beside edited ones",
    "Monitor: a shift of 0.5 from row 1,000",
    "Monitor: AR(0.9), all shifted by 1 sd",
    "independence: AR(0.9) and itself in noise",
]


@pytest.mark.parametrize("name", QUIET)
@pytest.mark.slow
def test_traps_are_quiet(name):
    assert validity.rates(name, traps.QUIET[name], runs=5, seed=0)[0] <= 0.2


@pytest.mark.parametrize("name", FOUND)
@pytest.mark.slow
def test_differences_are_still_found(name):
    assert validity.rates(name, traps.FOUND[name], runs=4, seed=0)[0] >= 0.75


def test_the_experiment_writes_its_table(tmp_path):
    validity.main(["--quick", "--output", str(tmp_path)])
    assert pd.read_csv(tmp_path / "validity.csv")["truth"].tolist() == ["same", "same, but cannot be seen", "different"]


def test_a_shuffled_verdict_rests_on_the_end_of_the_path():
    results = [
        bj.two_sample_test(noise(rng, 300), noise(rng, 300) + 0.17) for rng in map(np.random.default_rng, range(20))
    ]
    for result in results:
        assert result.pvalue == pytest.approx(min(1, 1 / result.evalue))
        assert result.rejected == (result.pvalue <= 0.05) == (result.stopping_time is not None)
    assert 0 < sum(result.rejected for result in results) < 20


def test_the_seed_matters_less_than_for_one_path(rng):
    x, y = noise(rng, 300), noise(rng, 300) + 0.3
    averaged = [bj.two_sample_test(x, y, seed=seed).log_wealth[-1] for seed in range(15)]
    single = [bj.Monitor(seed=seed).update(x, y).log_wealth[-1] for seed in range(15)]
    assert np.std(averaged) < 0.8 * np.std(single)


def test_too_few_stretches_cannot_tell_and_the_report_names_the_keywords(compare, rng):
    result = compare(noise(rng, 300).cumsum(axis=0), noise(rng, 300).cumsum(axis=0))
    assert result.undecided
    assert str(result).startswith("Cannot tell")
    assert all(keyword in result.notes[0] for keyword in ("time=", "unit=", "independent=True"))


def test_a_table_and_its_copy_leave_nothing_to_test(compare, rng):
    result = compare(rows := noise(rng, 300), rows.copy())
    assert (result.undecided, result.rejected, result.pvalue) == (True, False, 1)
    assert "counted once" in str(result)
    assert result.to_dict()["undecided"]


def test_a_slow_column_is_named_by_its_means(rng):
    report = bj.two_sample_test(traps.quick_series(rng), traps.quick_series(rng) + 2 * traps.FIRST).explain()
    assert report.loc[report["differs"], "kind"].to_dict() == {0: "level"}


def test_a_snapshots_new_rows_are_what_is_tested(rng):
    rows = noise(rng, 400)
    rows[200:, 1] *= 1000
    assert bj.two_sample_test(rows[:200], rows).explain().query("differs").index.tolist() == [1]


def test_coarse_rounding_is_a_difference_and_is_called_rounding(rng):
    result = bj.two_sample_test(noise(rng, 500), np.where(traps.FIRST, noise(rng, 500).round(), noise(rng, 500)))
    assert result.explain().query("differs")["kind"].to_dict() == {0: "rounding"}
    assert "rounded to whole numbers" in result.notes[0]


def test_a_monitor_remembers_units_and_series_through_a_checkpoint(rng, tmp_path):
    for draw, options in ((traps.users, {"ignore": "user"}), (traps.quick_series, {})):
        x, y, monitor = draw(rng), draw(rng), bj.Monitor(**options)
        monitor.update(x[:500], y[:500])
        monitor.save(tmp_path / "monitor")
        resumed = bj.Monitor.load(tmp_path / "monitor").update(x[500:], y[500:])
        assert resumed.to_dict() == monitor.update(x[500:], y[500:]).to_dict()
        assert resumed.notes
        assert not options or resumed.rounds <= 100


def test_an_early_alarm_on_independent_rows_marks_no_column_slow():
    for rng in map(np.random.default_rng, range(4)):
        result = traps.streamed(*(rng.random((2, 64, 2)) < [[[0.2]], [[0.7]]]), size=1)
        assert (result.rejected, result.notes) == (True, [])


def test_an_alarm_waits_while_a_wandering_would_explain_it_and_comes_if_the_gap_lasts():
    rng, monitor = np.random.default_rng(0), bj.Monitor()
    hint, gap = 0.17 * np.cos(np.linspace(0, np.pi, 200))[:, None], np.array([0.5, -0.4, 0.4])
    held = monitor.update(noise(rng, 200) + hint, noise(rng, 200) + hint * [1, -1, -1] + gap)
    assert (held.evalue > 20, held.rejected, held.undecided, held.pvalue > 0.05) == (True, False, True, True)
    assert "the alarm waits" in str(held).replace("\n", " ")
    assert monitor.update(noise(rng, 600), noise(rng, 600) + gap).rejected


@pytest.mark.parametrize("size", [40, 100])
def test_sorted_batches_are_no_series(rng, size):
    monitor = bj.Monitor()
    for _ in range(1200 // size):
        result = monitor.update(*(traps.sorted_rows(rng, rows=size) for _ in "xy"))
    assert (result.rejected, result.notes) == (False, [])


def test_a_reference_in_a_new_order_points_to_the_detector(rng):
    monitor, reference = bj.Monitor(), noise(rng, 200)
    monitor.update(reference, noise(rng, 200))
    with pytest.raises(ValueError, match=r"x repeats rows.*Detector"):
        monitor.update(rng.permutation(reference), noise(rng, 200))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit": "person"}, "unit names 'person', but the columns are"),
        ({"unit": [1, 2]}, "unit must name one column"),
        ({"time": "user"}, "column 'user' cannot be the time"),
        ({"independent": "yes"}, "independent must be True or False"),
    ],
)
def test_a_bad_design_names_its_cause(compare, rng, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(traps.named_users(rng), traps.named_users(rng), **options)
