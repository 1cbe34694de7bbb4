"""Checkpoints written in each format open whole, and go on as they would have then."""

import json
from pathlib import Path

import pytest

import betjax as bj
from tests.checkpoints.fixtures import CASES, summary

FORMATS = sorted(Path(__file__).parent.glob("format_*"))


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", CASES)
def test_it_opens_with_its_result_and_resumes_with_what_it_had_learned(name, folder):
    case, expected = CASES[name], json.loads((folder / "expected.json").read_text())[name]
    monitor = bj.Monitor.load(folder / f"{name}.npz", case.build() if case.own else None)
    for stage, result in (("saved", monitor.result), ("resumed", monitor.update(*case.batch(1)))):
        for what, found in summary(result).items():
            assert found == pytest.approx(expected[stage][what], abs=5e-3), (stage, what)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_monitor_saved_before_any_data_opens(folder):
    result = bj.Monitor.load(folder / "unused.npz").update(*CASES["auto"].batch(0))
    assert (result.alpha, result.pairs, result.rejected) == (0.2, 75, True)
