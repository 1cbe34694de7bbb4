"""The column report, and how a result reads."""

import io
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot

from betjax.api.monitor import Monitor
from betjax.api.two_sample import two_sample_test
from betjax.metrics.moments import Moments
from betjax.reports.report import holm
from experiments import attribution


def frame(values):
    return pd.DataFrame(values, columns=["a", "b", "c"])


@pytest.mark.parametrize("kind", attribution.CHANGES)
def test_the_kind_of_difference_is_named(detects, kind):
    def changed(rng):
        y = frame(rng.normal(size=(900, 3)))
        return y.assign(c=attribution.CHANGES[kind](y["c"].to_numpy(), rng))

    result = detects(lambda rng: frame(rng.normal(size=(900, 3))), changed, "c", kind)
    assert result.explain()["evalue"].is_monotonic_decreasing


def test_other_columns_are_seldom_named(rng):
    results = (two_sample_test(*rng.normal([[[0, 0, 0]], [[1, 0, 0]]], size=(2, 200, 3)), alpha=0.2) for _ in range(60))
    assert sum(attribution.named(result) != {0} for result in results) <= 12


@pytest.mark.slow
def test_the_attribution_experiment_runs(tmp_path):
    attribution.main(["--quick", "--output", str(tmp_path)])
    overall = pd.read_csv(tmp_path / "attribution.csv").iloc[-1]
    assert overall["named right"] > 0.8 > 0.2 > overall["named wrong at any look"]


def test_a_difference_in_dependence_alone_names_the_pair(compare, rng):
    x, y = (rng.multivariate_normal([0, 0, 0], [[1, 0, r], [0, 1, 0], [r, 0, 1]], 400) for r in (0.6, -0.6))
    result = compare(frame(x), frame(y))
    assert result.link.columns == ("a", "c") == result.explain().attrs["link"]["columns"]
    assert not result.explain()["differs"].any()
    assert "go together: 'a' with 'c'" in " ".join(str(result).split())


@given(st.lists(st.floats(-5, 30), min_size=1, max_size=8))
def test_holm_matches_its_definition(log_evalues):
    raw = np.exp(-np.array(log_evalues))
    expected = [min(1, max(p * (raw >= p).sum() for p in raw if p <= own)) for own in raw]
    np.testing.assert_allclose(holm(np.array(log_evalues)), expected)


@pytest.mark.parametrize("scale", [1, 1e300, 1e-300])
def test_running_moments_match_numpy(rng, scale):
    pairs = rng.normal(5, 2, (2, 200, 4))
    pairs[rng.random(pairs.shape) < 0.1] = np.nan
    moments = Moments.empty(2, 4)
    for piece in np.split(pairs * scale, [1, 3, 90, 190], axis=1):
        moments = moments.add(*piece)
    for found, slow in ((moments.mean, np.nanmean), (moments.sd, np.nanstd), (moments.highest, np.nanmax)):
        np.testing.assert_allclose(found / scale, slow(pairs, axis=1))
    np.testing.assert_array_equal(moments.missing, np.isnan(pairs).sum(axis=1))


def test_summaries_are_in_the_users_units():
    def sample(price, day, wait):
        days, waits = pd.to_datetime([day, None]), pd.to_timedelta([wait, wait])
        return pd.DataFrame({"price": [price - 2, price + 2], "day": days, "wait": waits})

    report = two_sample_test(sample(1e6 + 0.5, "2024-03-01", "90min"), sample(7, "2024-03-09 12:30", "2s")).explain()
    assert report.loc["price", ["x", "y"]].tolist() == ["mean 1,000,000.5, sd 2", "mean 7, sd 2"]
    assert report.loc["day", "y"] == "mean 2024-03-09 12:30, sd 0 s, 50% missing"
    assert report.loc["wait", "x"] == "mean 1:30:00, sd 0 s"


@pytest.mark.parametrize(("rows", "phrase"), [(1, "too little data"), (300, "does not rule one out")])
def test_no_rejection_is_never_called_the_same(compare, rng, rows, phrase):
    result = compare(*rng.normal(size=(2, rows, 3)))
    assert (result.rejected, result.stopping_time, result.notes) == (False, None, [])
    assert phrase in str(result)
    assert "same" not in str(result) + result._repr_html_()


def test_neighbours_that_are_alike_are_noted(compare, rng):
    x, y = (frame(rng.normal(size=(300, 3))).assign(b=rng.normal(size=300).cumsum()) for _ in "xy")
    assert "are alike in 'b'," in compare(x, y).notes[0]
    monitor = Monitor()
    for row in range(100):
        monitor.update(x[row : row + 1], y[row : row + 1])
    assert "are alike in 'b'," in monitor.result.notes[0]


def test_a_result_is_strict_json_and_can_be_pickled(rng):
    names = pd.Index([("a", 1), np.int64(7), pd.Timestamp(0)], tupleize_cols=False)
    x, y = (pd.DataFrame(rng.normal(shift, size=(1500, 3)), columns=names) for shift in (0, 9))
    result = two_sample_test(x, y)
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert found["log_evalue"] > 710
    assert {column["name"] for column in found["columns"]} == {"('a', 1)", 7, "1970-01-01 00:00:00"}
    assert pickle.loads(pickle.dumps(result)).to_dict() == found


def test_names_and_labels_stay_text(rng):
    name, label = r"<b>$\oops_$</b>" + "\x1b[2J", "<img src=x>"
    result = two_sample_test({name: [label] * 99, "n": rng.random(99)}, {name: ["other"] * 99, "n": rng.random(99)})
    page = result._repr_html_()
    assert "&lt;b&gt;" in page
    assert "&lt;img" in page
    assert not any(raw in page + str(result).replace("<", "") for raw in ("<b>", "<img", "\x1b"))
    figure = result.plot()
    figure.savefig(io.BytesIO())  # would fail if the name were typeset
    assert figure.axes[1].get_yticklabels()[0].get_text().startswith(r"<b>$\oops_$")
    pyplot.close(figure)


def test_names_in_any_script_are_drawn_without_warnings(rng):
    x, y = (
        pd.DataFrame(rng.normal(shift, size=(99, 3)), columns=["温度", "तापमान", "θερμό \u2312"]) for shift in (0, 2)
    )
    with warnings.catch_warnings(action="error"):
        figure = two_sample_test(x, y).plot()
        figure.savefig(io.BytesIO())
    names = {label.get_text() for label in figure.axes[1].get_yticklabels()}
    assert "θερμό \u2312" in names  # The last is in another font that comes with Matplotlib.
    assert names & {"温度", r"\u6e29\u5ea6"}
    pyplot.close(figure)


def test_summaries_come_as_numbers_too(compare):
    x = pd.DataFrame({"a": [1, 3, np.inf, None], "b": ["u", "u", "v", None], "c": pd.to_datetime([9] * 4, unit="s")})
    found = {column["name"]: column["summary"] for column in compare(x, x.assign(a=np.nan)).to_dict()["columns"]}
    assert found["a"]["x"] == {"rows": 4, "missing": 1, "infinite": 1, "mean": 2, "sd": 1, "min": 1, "max": 3}
    assert (found["a"]["y"]["missing"], found["a"]["y"]["mean"]) == (4, None)
    assert found["b"]["y"] == {"rows": 4, "missing": 1, "counts": {"u": 2, "v": 1}}
    assert found["c"]["x"]["mean"] == 9


def test_the_plot_shows_the_wealth_the_threshold_and_the_stop(rng):
    result = two_sample_test(*rng.normal([[[0]], [[1]]], size=(2, 99, 3)), alpha=0.01)
    figure, empty = result.plot(), Monitor().result.plot()
    wealth, threshold, stop = figure.axes[0].lines
    np.testing.assert_allclose(wealth.get_ydata()[1:], result.log_wealth / np.log(10))
    assert (threshold.get_ydata()[0], stop.get_xdata()[0]) == (2, result.stopping_time)
    assert len(empty.axes[0].lines) == 2
    assert figure.axes[1].texts[0].get_text().startswith("level\nmean +")
    pyplot.close(figure), pyplot.close(empty)


def test_a_report_fits_a_terminal_and_reads_plainly(rng):
    def sample(shift):
        labels = [f"quite a long label, no. {number}" for number in range(3)]
        return {
            "label": rng.choice(labels, 600, p=np.roll([0.6, 0.3, 0.1], shift)),
            "money": rng.exponential(700 + 3000 * shift, 600),
            "flag": np.arange(600) < 60 + 240 * shift,
        }

    text = str(two_sample_test(sample(0), sample(1)))
    assert max(map(len, text.splitlines())) <= 100
    assert "x: 10% are 1" in text
    assert "e+0" not in text
