"""Watching batches against a reference."""

import json
import threading

import numpy as np
import pandas as pd
import pytest

import betjax as bj
from betjax import cli
from betjax.monitoring.epochs import Budget


def rows(rng, count, a=0.0, b=0.0):
    return pd.DataFrame({"a": rng.normal(a, size=count), "b": rng.normal(b, size=count), "c": rng.poisson(3, count)})


def fed(detector, *batches):
    return [detector.update(batch) for batch in batches][-1]


def test_an_alarm_says_when_and_what(rng):
    detector = bj.Detector(rows(rng, 800), shuffle=False)
    status = fed(detector, rows(rng, 700), pd.concat([rows(rng, 200), rows(rng, 400, b=-1.2)]))
    [alarm] = status.new_alarms
    assert 900 < alarm.row < 980
    assert abs(alarm.onset - 901) < 25
    assert (alarm.batch, alarm.columns, alarm.explain().index[0]) == (2, ["b"], "b")
    assert alarm.effects().loc["b", "high"] < 0
    assert "b: -1" in str(status)
    assert json.loads(json.dumps(status.to_dict(), allow_nan=False))["alarms"][0]["row"] == alarm.row
    assert len(status.plot().axes) == 3


def test_one_change_is_one_alarm_and_another_column_is_another(rng):
    detector = bj.Detector(rows(rng, 800))
    history = [(0, 0), (1, 0), (0, 0), (1, 0), (1, 1)]
    statuses = [fed(detector, *(rows(rng, 300, *shifts) for _ in range(8))) for shifts in history]
    assert [(len(status.alarms), status.persists) for status in statuses] == [
        (0, False),
        (1, True),
        (1, False),
        (2, True),
        (3, True),
    ]
    assert [alarm.columns for alarm in statuses[-1].alarms] == [["a"], ["a"], ["b"]]
    detector.accept()
    assert not detector.update(rows(rng, 300, 1, 1)).persists
    assert len(fed(detector, *(rows(rng, 300) for _ in range(2))).alarms) == 4


@pytest.mark.slow
def test_false_alarms_keep_to_their_rate_far_beyond_the_reference(rng):
    status = bj.Detector(rows(rng, 200), false_alarm_every=1000).update(rows(rng, 6000), shuffle=False)
    assert len(status.alarms) <= 6
    assert Budget(0.05, None).between(0, 10**12) < 0.05


def test_with_no_reference_it_uses_the_start_of_the_stream(rng):
    [alarm] = bj.Detector(shuffle=False).update(pd.concat([rows(rng, 600), rows(rng, 300, a=2)])).alarms
    assert 600 < alarm.row < 660


def test_a_saved_detector_goes_on_as_it_would_have(rng, tmp_path):
    def mixed(count, **shifts):
        return rows(rng, count, **shifts).assign(c=rng.choice(["p", "q", None], count))

    detector, batches = bj.Detector(mixed(400)), [mixed(150), mixed(200, a=2), mixed(300, a=2)]
    for batch in batches:
        detector.save(tmp_path / "state")
        assert bj.Detector.load(tmp_path / "state").update(batch).to_dict() == detector.update(batch).to_dict()
    assert len(detector.status.alarms) == 1
    with pytest.raises(ValueError, match="holds a Detector"):
        bj.Monitor.load(tmp_path / "state")


@pytest.mark.slow
def test_its_state_stops_growing(rng, tmp_path):
    detector, sizes = bj.Detector(rows(rng, 2000), test=bj.bounded_mean(-20, 20)), []
    for _ in range(2):
        fed(detector, *(rows(rng, 2048) for _ in range(5)))
        detector.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


def test_repeated_and_failed_batches_change_nothing(rng):
    detector, batch = bj.Detector(rows(rng, 800)), rows(rng, 100)
    detector.update(batch)
    with pytest.raises(ValueError, match="lacks 'a'"):
        detector.update(batch.drop(columns="a"))
    status = fed(detector, batch, batch[::-1], pd.concat([batch, rows(rng, 30)]), batch[:0])
    assert (status.rows, status.notes) == (130, ["300 rows repeated an earlier batch, and counted once."])


def series(rng, count):
    noise = rng.normal(size=count)
    return rows(rng, count).assign(a=np.convolve(noise, 0.9 ** np.arange(60))[:count])


def users(rng, count):
    ids = rng.integers(10**9, size=count // 10)
    return (
        rows(rng, count // 10)
        .assign(user=ids)
        .sample(count, replace=True, random_state=rng)
        .assign(b=rng.normal(size=count))
    )


@pytest.mark.parametrize(("draw", "options"), [(series, {}), (users, {}), (users, {"unit": "user"})])
@pytest.mark.slow
def test_dependent_rows_are_quiet_and_other_columns_are_still_watched(draw, options, rng):
    for _ in range(3):
        detector = bj.Detector(draw(rng, 4000), **options)
        assert not fed(detector, *(draw(rng, 1000) for _ in range(4))).alarms
    assert detector.status.notes
    assert detector.update(draw(rng, 1000).eval("b = b + 2")).alarms


@pytest.mark.slow
def test_a_tolerance_lets_a_small_change_pass(rng):
    detector = bj.Detector(rows(rng, 1500), tolerance=0.2)
    assert not detector.update(rows(rng, 3000, a=0.4)).alarms
    assert detector.update(rows(rng, 1000, a=2)).alarms


@pytest.mark.parametrize(
    ("reference", "options", "message"),
    [(np.arange(5), {}, "at least 24"), (np.arange(50), {"false_alarm_every": 0.5}, "number of rows above 1")],
)
def test_bad_settings_are_refused(reference, options, message):
    with pytest.raises(ValueError, match=message):
        bj.Detector(reference, **options)


def test_the_command_takes_new_files_and_loses_none_to_a_second_run(rng, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name, table in {
        "ref": rows(rng, 800),
        "1": rows(rng, 90),
        "2": rows(rng, 110),
        "3": rows(rng, 200, a=2),
    }.items():
        table.to_csv(f"{name}.csv", index=False)

    def watch(*arguments):
        return cli.main(["watch", *arguments, "--state", "state"])

    runs = [threading.Thread(target=watch, args=("ref.csv", f"{day}.csv")) for day in "12"]
    [run.start() for run in runs], [run.join() for run in runs]
    assert bj.Detector.load("state").status.rows == 200
    assert watch("ref.csv", "3.csv", "absent.csv") == watch("1.csv") == watch("ref.csv", "--alpha", "0.1") == 2
    capsys.readouterr()
    assert [watch("ref.csv", "1.csv", "2.csv", "3.csv", "--json") for _ in range(2)] == [1, 0]
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["new_alarms"], second["new_alarms"], second["rows"], second["persists"]) == (1, 0, 400, True)


def orders(rng, day, factor=1.0):
    numbers = {"date": pd.Timestamp("2026-01-01") + pd.Timedelta(days=day), "order": 100 * day + np.arange(100)}
    return pd.DataFrame(numbers).assign(amount=factor * rng.lognormal(size=100), latency=rng.normal(size=100))


def test_dates_and_serial_numbers_are_left_out_and_do_not_blind_it(rng, tmp_path, monkeypatch, capsys):
    reference = pd.concat(orders(rng, day) for day in range(30))
    detector = bj.Detector(reference)
    status = fed(detector, orders(rng, 30), orders(rng, 31))
    assert (status.alarms, status.notes) == (
        [],
        ["Not watched, since the rows only count along in them: 'date', 'order'."],
    )
    assert detector.update(orders(rng, 32, factor=100)).new_alarms[0].columns == ["amount"]

    monkeypatch.chdir(tmp_path)
    for name, table in {"ref": reference, "1": orders(rng, 30), "2": reference[:0], "3": orders(rng, 32, 100)}.items():
        table.to_csv(f"{name}.csv", index=False)
    days = ["1.csv", "2.csv", "3.csv"]
    assert [cli.main(["watch", "ref.csv", *days[:count], "--state", "state"]) for count in (1, 2, 3)] == [0, 0, 1]
    printed = capsys.readouterr().out
    assert "2.csv: has no rows of data" in printed
    assert "read before were skipped" in printed


def test_a_date_that_is_no_clock_is_watched(rng):
    def people(count, year):
        return rows(rng, count).assign(
            born=pd.Timestamp(year, 1, 1) + pd.to_timedelta(rng.integers(9000, size=count), "D")
        )

    assert bj.Detector(people(800, 1970)).update(people(200, 1990)).alarms[0].columns == ["born"]


@pytest.mark.parametrize(
    "spell",
    [
        lambda times: times,
        lambda times: times.strftime("%a %b %d %H:%M:%S %Y"),
        lambda times: times.strftime("%d/%b/%Y:%H:%M:%S +0000"),
        lambda times: times.strftime("%m/%d/%Y %H:%M"),
        lambda times: times.as_unit("s").astype("int64"),
    ],
    ids=["dates", "ctime", "web server", "month first", "Unix time"],
)
def test_a_clock_raises_no_alarm_however_it_is_spelled_or_if_rows_come_late(rng, spell):
    seconds = np.sort(rng.integers(500_000, size=1400)) - 3000 * (rng.random(1400) < 0.02)
    log = rows(rng, 1400).assign(at=spell(pd.Timestamp("2005-12-04") + pd.to_timedelta(seconds, "s")))
    status = fed(bj.Detector(log[:800]), log[800:1100], log[1100:])
    assert (status.alarms, status.notes) == ([], ["Not watched, since the rows only count along in them: 'at'."])


@pytest.mark.parametrize("draw", [rows, lambda rng, count: rng.integers(4, size=count)], ids=["varied", "discrete"])
def test_each_row_counts_once_however_it_is_delivered(rng, draw):
    stream, reference = draw(rng, 1000), draw(rng, 800)
    windows = (stream[start : start + 400] for start in range(0, 700, 200))
    exports = (stream[:stop][::-1] for stop in range(400, 1100, 200))
    for deliveries in (windows, exports):
        assert fed(bj.Detector(reference), *deliveries).rows == pytest.approx(1000, abs=30 * (draw is not rows))


def test_only_the_corrected_row_of_a_batch_is_read_again(rng):
    batch = rows(rng, 200)
    assert fed(bj.Detector(rows(rng, 800)), batch, batch.assign(a=batch["a"].mask(batch.index == 7, 0.5))).rows == 201


def test_an_alarm_in_a_batch_that_outgrows_the_trace_can_be_plotted(rng):
    status = fed(bj.Detector(rows(rng, 800)), rows(rng, 500), rows(rng, 300, a=3))
    assert status.alarms[0].row < 512 + 20 < status.rows
    assert status.plot().axes[0].lines[0].get_xdata()[-1] == status.rows
