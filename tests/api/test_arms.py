"""One labelled table, in hand or an event at a time."""

import json

import numpy as np
import pandas as pd
import pytest

import betjax as bj


def log(rng, rows, shift=0.0, split=(0.4, 0.2, 0.2, 0.2)):
    arms = rng.choice(list("ABCD"), rows, p=split)
    return pd.DataFrame({"arm": arms, "value": rng.normal(np.linspace(0, 3, rows) + shift * (arms == "C"))})


def test_the_shifted_arm_is_named_under_a_shared_trend(rng):
    result = bj.compare(log(rng, 3000, shift=0.6), by="arm", control="A")
    assert [name for name, arm in result.arms.items() if arm.rejected] == ["C"]
    assert result.rejected
    assert result.pvalue == pytest.approx(3 * result.arms["C"].pvalue)
    assert sum(arm.alpha for arm in result.arms.values()) == pytest.approx(0.05)
    assert 0.2 < result.effects().loc[("C", "value"), "low"] < 0.6
    assert str(result).startswith("Differing from A: C")
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["arms"]["C"]["rejected"]


@pytest.mark.slow
def test_arms_that_share_a_trend_are_quiet():
    results = [bj.compare(log(np.random.default_rng(seed), 800), "arm", "A") for seed in range(20)]
    assert sum(result.rejected for result in results) <= 2


def test_two_groups_need_no_control_and_keep_their_values(rng):
    table = {"dose": [0, 50, None] * 60, "value": rng.normal([0, 2, 9] * 60)}
    result = bj.compare(table, by="dose")
    assert (result.control, list(result.arms), result.left_out, result.rejected) == (0, [50], 60, True)


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        ("ABC", {}, "say which is the control"),
        ("ABC", {"control": "Z"}, "not among them"),
        ("AAA", {}, "two or more"),
        ("ABb", {"control": "A"}, "differ only in case"),
        ("ABA", {"by": "group"}, "must name one column"),
    ],
)
def test_groups_that_cannot_be_compared_are_refused(arms, options, message):
    with pytest.raises(ValueError, match=message):
        bj.compare({"arm": list(arms), "value": [1, 2, 3]}, **{"by": "arm"} | options)


def test_single_events_survive_a_bad_one_and_a_checkpoint(rng, tmp_path):
    table = log(rng, 1100, shift=1.5).assign(day=pd.Timestamp("2026-01-01", tz="UTC"), user=2**60 + np.arange(1100))
    events, straight = table.to_dict("records"), bj.Monitor(by="arm", control="A", unit="user")
    troubled = bj.Monitor(by="arm", control="A", unit="user")
    for number, event in enumerate(events):
        result = straight.update(event)
        troubled.update(event)
        if number == 300:
            with pytest.raises(TypeError, match="text in the batch"):
                troubled.update(event | {"value": "n/a"})
            troubled.save(tmp_path / "log")
            troubled = bj.Monitor.load(tmp_path / "log")
    assert troubled.result.to_dict() == result.to_dict()
    assert [name for name, arm in result.arms.items() if arm.rejected] == ["C"]
    assert (result.waiting, result.arms["C"].used[1]) == (76, (table["arm"][:1024] == "C").sum())


def test_late_arms_share_what_is_left_of_alpha(rng):
    monitor = bj.Monitor(by="arm", control="A")
    for split in ((0.5, 0.5, 0, 0), (0.4, 0.3, 0.3, 0), (0.4, 0.2, 0.2, 0.2)):
        result = monitor.update(log(rng, 60, split=split))
    assert [arm.alpha for arm in result.arms.values()] == pytest.approx([0.045, 0.0025, 0.00125])
    with pytest.raises(ValueError, match="not among arms"):
        bj.Monitor(by="arm", control="A", arms=["B"]).update(log(rng, 60))


def test_a_rejected_arm_shows_every_interval_and_an_interval_alone_is_explained(rng):
    others = {name: rng.normal(size=3000) for name in "uvw"}
    result = bj.compare(log(rng, 3000, shift=0.6).assign(**others), by="arm", control="A")
    [rejected] = [page for page in str(result).split("(y) against") if "distributions differ" in page]
    assert all(f"  {name}: " in rejected for name in ("value", *others))

    x = rng.permutation(5000) < 1000
    faint = bj.two_sample_test(x, rng.permutation(5000) < 865)
    assert not faint.rejected
    assert "chose that column's mean beforehand" in " ".join(str(faint).split())
