"""Checkpoints written in each format open whole, and go on as they would have then."""

import json
from pathlib import Path

import pytest

import betjax as bj
from betjax.checkpoints import vocabulary
from tests.checkpoints.fixtures import CASES, STREAMS, flat, in_series, summary

FORMATS = sorted(Path(__file__).parent.glob("format_*"))


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", CASES)
def test_it_opens_with_its_result_and_resumes_with_what_it_had_learned(name, folder):
    case, expected = CASES[name], json.loads((folder / "expected.json").read_text())[name]
    monitor = bj.Monitor.load(folder / f"{name}.npz", case.build() if case.own else None)
    for stage, result in (("saved", monitor.result), ("resumed", monitor.update(*case.batch(1)))):
        for what, found in summary(result).items():
            assert found == pytest.approx(expected[stage][what], abs=5e-3), (stage, what)


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        pytest.param(name, folder, id=f"{name}-{folder.name}")
        for folder in FORMATS[1:]
        for name in STREAMS
        if folder.name != "format_2" or name not in ("series", "alarm")
    ],
)
def test_units_arms_and_detectors_open_and_resume(name, folder):
    stream, expected = STREAMS[name], json.loads((folder / "expected.json").read_text())[name]
    running = getattr(bj, stream.kind).load(folder / f"{name}.npz")
    saved = running.status if stream.kind == "Detector" else running.result
    for stage, report in (("saved", saved), ("resumed", running.update(*stream.batch(2)))):
        found = flat(report.to_dict())
        if (folder.name, name, stage) == ("format_2", "units", "resumed"):
            # It summarised one row of each unit. From here on it summarises all three.
            assert [found[f"/columns/0/summary/{side}/rows"] for side in "xy"] == [300 + 450, 100 + 150]
            expected[stage] = {path: value for path, value in expected[stage].items() if "/summary/" not in path}
        assert {path: found[path] for path in expected[stage]} == pytest.approx(expected[stage], rel=0.02, abs=1e-3)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_monitor_saved_before_any_data_opens(folder):
    result = bj.Monitor.load(folder / "unused.npz").update(*CASES["auto"].batch(0))
    assert (result.alpha, result.pairs, result.rejected) == (0.2, 75, True)


def test_a_detector_of_format_2_keeps_its_alarm_and_goes_on_watching_its_series():
    detector = bj.Detector.load(FORMATS[1] / "alarm_in_series.npz")
    [alarm] = detector.status.alarms
    assert (alarm.batch, alarm.columns, list(detector.status.design.dependent)) == (2, ["b"], ["a"])
    assert "b: +" in str(alarm)
    assert detector.update(in_series(5, shift=2).eval("a = a * 1000")).new_alarms[0].columns == ["a"]


def test_the_manual_gives_every_word_with_its_keys():
    page = (Path(__file__).parents[2] / "docs" / "checkpoints.md").read_text(encoding="utf-8")
    words = vocabulary.PARTS | vocabulary.RECORDS
    rows = {
        f"| `{word}` | {', '.join(key for key in keys.split() if key != '-')} |" for word, (_, keys) in words.items()
    }
    assert rows - set(page.splitlines()) == set()


def test_an_older_default_goes_on_as_saved_when_todays_is_passed_again():
    path = FORMATS[0] / "auto.npz"
    given, plain = (bj.Monitor.load(path, test).update(*CASES["auto"].batch(1)) for test in (bj.auto(), None))
    assert given.to_dict() == plain.to_dict()
