"""The third verdict, the design as users read it, and what a stream's state promises."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import betjax as bj
from betjax import cli
from experiments import traps
from experiments.traps import noise


def text(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("width", [1, 3, 20])
def test_it_cannot_tell_only_while_a_gross_change_could_not_show(compare, rng, width):
    verdicts = []
    for rows in range(2, 42, 3):
        x, y = rng.lognormal(size=(2, rows, width))
        gross = compare(x, y * np.append(1000, np.ones(width - 1))).rejected
        verdicts.append((compare(x, y).undecided, gross))
    assert verdicts[0] == (True, False)
    assert verdicts[-1] == (False, True)
    assert (False, False) not in verdicts
    assert verdicts.count((True, True)) <= 4


def test_a_series_that_would_show_a_gross_change_is_not_undecided(rng):
    x, y = 100 + noise(rng, 300).cumsum(axis=0), 100 + noise(rng, 300).cumsum(axis=0)
    result = bj.two_sample_test(x, y)
    assert (result.rejected, result.undecided) == (False, False)
    assert "each sample's own stretches could: column" in text(result)
    assert all(keyword in result.notes[0] for keyword in ("time=", "unit=", "independent=True"))
    gap = y.mean(axis=0) - x.mean(axis=0)
    assert f"column {abs(gap).argmax()} by {gap[abs(gap).argmax()]:.3g}, where" in text(result)


def test_a_gross_change_in_too_few_stretches_cannot_be_told(compare, rng):
    x, y = (traps.quick_series(rng) for _ in "xy")
    y[800:1400, 0] = np.nan
    labels = [
        np.array(pair)[1 * (traps.autoregression(rng, 0.995, 600)[:, 0] > 0)] for pair in (["a", "b"], ["c", "d"])
    ]
    codes = [
        pd.DataFrame({"code": prefix + pd.Series(own).astype(str), "a": rng.normal(own % 7)})
        for prefix in "aA"
        for own in [rng.integers(40, size=2000)]
    ]
    for result in (compare(x, y), compare(*labels), compare(*codes)):
        assert result.rejected or result.undecided


def test_columns_that_rise_together_are_not_called_independent(rng):
    grid = np.linspace(0, 1, 1000)
    assert bj.independence_test(grid, 10 * grid + rng.normal(size=1000)).rejected
    trends = bj.independence_test(*(grid + rng.normal(0, 0.05, (2, 1000))))
    assert trends.rejected or trends.undecided


def test_labels_of_a_few_units_cannot_show_a_change(rng):
    x, y = (traps.hosts(rng, 3).assign(kind="web") for _ in "xy")
    assert text(bj.two_sample_test(x, y, unit="host")).startswith("Cannot tell")


@pytest.mark.parametrize("rows", [4, 300])
def test_equal_snapshots_do_not_differ(rng, rows):
    result = bj.two_sample_test(table := noise(rng, rows), table.copy())
    assert (result.undecided, result.rejected, result.pvalue) == (False, False, 1)


def test_the_command_exits_with_three_if_it_cannot_tell(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in "xy":
        pd.DataFrame(noise(rng, 6), columns=list("abc")).assign(arm=list("ABC") * 2).to_csv(name, index=False)
    assert cli.main(["compare", "x", "y"]) == cli.main(["compare", "x", "--by", "arm", "--control", "A"]) == 3
    assert cli.main(["compare", "x", "x"]) == 0


def test_every_entry_point_shows_its_design(rng):
    x, y = (pd.DataFrame(traps.slow_series(rng), columns=list("abc")).assign(c=rng.normal(size=2000)) for _ in "xy")
    log = traps.Trap(None).logged(x, y)
    designs = [
        bj.two_sample_test(x, y).design,
        bj.Monitor().update(x, y).design,
        bj.compare(log, by="arm").design["B"],
        bj.Detector(x).update(y).design,
        bj.symmetry_test(x).design,
    ]
    assert [list(design.dependent) for design in designs] == [["a", "b"]] * 5
    assert list(bj.independence_test(x["a"], y["b"]).design.dependent) == ["x[a]"]
    assert bj.two_sample_test(noise(rng), noise(rng)).design == bj.Design()


def test_a_report_shows_the_means_that_its_effects_are_made_from(rng):
    for x, y, options in (
        (*traps.ramped(rng), {"time": "row"}),
        (traps.users(rng), traps.users(rng), {"unit": "user"}),
    ):
        for column in bj.two_sample_test(x, y, **options).to_dict()["columns"]:
            assert [column["summary"][side]["mean"] for side in "xy"] == [column["effect"][side] for side in "xy"]


def test_a_rare_label_among_units_is_no_error():
    for rng in map(np.random.default_rng, range(6)):
        x, y = (traps.users(rng, shift=shift) for shift in (0, 2))
        x, y = (own.assign(plan=rng.choice(["free", "team"], len(own), p=[0.99, 0.01])) for own in (x, y))
        assert bj.two_sample_test(x, y, unit="user").explain().index[0] == "a"


def test_rounding_does_not_make_the_wealth_depend_on_the_cut(rng):
    x, y = rng.integers(30, size=(2, 300)) / 7
    whole, *others = (traps.streamed(x, y.round(6), size, shuffle=False) for size in (300, 1, 7, 50))
    assert (whole.design.rounded[0].amount, whole.rejected) == (6, False)
    for result in others:
        np.testing.assert_allclose(result.log_wealth, whole.log_wealth, atol=1e-5)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))])
def test_a_copy_goes_on_alone(rng, duplicate):
    for running, width in ((bj.Monitor(), 2), (bj.Detector(noise(rng, 300)), 1)):
        running.update(*(noise(rng, 100) for _ in range(width)))
        twin, batch = duplicate(running), [noise(rng, 100) for _ in range(width)]
        assert twin.update(*batch).to_dict() == running.update(*batch).to_dict()


def test_a_monitor_remembers_units_and_series_through_a_checkpoint(rng, tmp_path):
    for draw, options in ((traps.users, {"ignore": "user"}), (traps.quick_series, {})):
        x, y, monitor = draw(rng), draw(rng), bj.Monitor(**options)
        monitor.update(x[:500], y[:500])
        monitor.save(tmp_path / "monitor")
        resumed = bj.Monitor.load(tmp_path / "monitor").update(x[500:], y[500:])
        assert resumed.to_dict() == monitor.update(x[500:], y[500:]).to_dict()
        assert resumed.notes
        assert not options or resumed.rounds <= 100


def test_a_monitors_intervals_allow_for_units_that_return(rng):
    x, y = (traps.users(rng, 300) for _ in "xy")
    whole, cut = (traps.streamed(x, y, size, unit="user").effects() for size in (3000, 300))
    np.testing.assert_allclose(cut["difference"], whole["difference"])
    assert ((cut["high"] - cut["low"]) / (whole["high"] - whole["low"])).between(0.7, 2).all()


def test_an_early_alarm_on_independent_rows_marks_no_column_dependent():
    for rng in map(np.random.default_rng, range(4)):
        result = traps.streamed(*(rng.random((2, 64, 2)) < [[[0.2]], [[0.7]]]), size=1)
        assert (result.rejected, result.notes) == (True, [])


@pytest.mark.parametrize("size", [40, 100])
def test_sorted_batches_are_no_series(rng, size):
    monitor, detector = bj.Monitor(), bj.Detector(traps.sorted_rows(rng))
    for _ in range(1200 // size):
        x, y = (traps.sorted_rows(rng, rows=size) for _ in "xy")
        result, status = monitor.update(x, y), detector.update(y)
    assert (result.rejected, result.notes, status.alarms, status.notes) == (False, [], [], [])


def test_a_reference_in_a_new_order_points_to_the_detector(rng):
    monitor, reference = bj.Monitor(), noise(rng, 200)
    monitor.update(reference, noise(rng, 200))
    with pytest.raises(ValueError, match=r"x repeats rows.*Detector"):
        monitor.update(rng.permutation(reference), noise(rng, 200))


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


def test_a_snapshots_new_rows_are_what_is_tested(rng):
    rows = noise(rng, 400)
    rows[200:, 1] *= 1000
    assert bj.two_sample_test(rows[:200], rows).explain().query("differs").index.tolist() == [1]


def test_coarse_rounding_is_a_difference_and_is_called_rounding(rng):
    result = bj.two_sample_test(noise(rng, 500), np.where(traps.FIRST, noise(rng, 500).round(), noise(rng, 500)))
    assert result.explain().query("differs")["kind"].to_dict() == {0: "rounding"}
    assert "rounded to whole numbers" in result.notes[0]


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
