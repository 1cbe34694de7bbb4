import contextlib
import json
import os

import numpy as np
import pandas as pd
import pytest

from betjax import cli
from betjax.api.two_sample import two_sample_test
from experiments import traps


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(cli, "compilation_cache", contextlib.nullcontext)


def table(seed, rows=300, **changes):
    """Always three columns of numbers, so that one compilation serves most tests."""
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 3)).round(3), columns=list("abc")).assign(
        **changes
    )


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = cli.main(["compare", *arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def compare(run):
    def compare(x, y, *options, **saving):
        x.to_csv("x.csv", index=False)
        y.to_csv("y.csv", index=False, **saving)
        status, out, err = run("x.csv", "y.csv", "--json", *options)
        assert status != cli.ERROR, err
        report = json.loads(out, parse_constant=pytest.fail)
        assert status == report["rejected"] + 3 * report["undecided"]
        return report

    return compare


def named(report):
    return [column["name"] for column in report["columns"] if column["differs"]]


def test_the_command_gives_what_the_front_door_gives(compare):
    x, y = table(0), table(1, b=lambda frame: frame.b + 1).round(3)
    report = compare(x, y, "--alpha", "0.01", "--seed", "3")
    expected = two_sample_test(x, y, alpha=0.01, seed=3)
    assert (report["stopping_time"], report["pvalue"]) == (
        expected.stopping_time,
        pytest.approx(expected.pvalue, abs=0),
    )
    assert named(report) == ["b"]
    assert report["samples"] == {"x": "x.csv", "y": "y.csv"}


def test_how_a_file_was_saved_changes_nothing(compare):
    x, y = table(0), table(1, a=lambda frame: frame.a.mask(frame.b > 1))
    clean = compare(x, y)
    other = compare(
        x, y[["c", "a", "b"]].rename(columns=str.upper), sep=";", decimal=",", na_rep="?", lineterminator="\r\n"
    )
    assert other | {"notes": clean["notes"]} == clean
    assert "'?'" in other["notes"][-1]


def test_sorted_files_are_quiet_unless_shuffling_is_turned_off(compare):
    pairs = [(table(seed).sort_values("a"), table(seed + 100).sort_values("a")) for seed in range(10)]
    assert sum(compare(*pair)["rejected"] for pair in pairs) <= 1
    assert sum(compare(*pair, "--no-shuffle")["rejected"] for pair in pairs) >= 8


@pytest.mark.parametrize(
    ("in_x", "in_y"),
    [
        pytest.param(7, 8, id="constants"),
        pytest.param(lambda f: f.b, np.nan, id="all missing"),
        pytest.param(lambda f: f.b.mask(f.b > 2), lambda f: f.b.mask(f.index % 3 == 0), id="more missing"),
        pytest.param(lambda f: f.b, lambda f: f.b.mask(f.index % 3 == 0, np.inf), id="infinite"),
        pytest.param(lambda f: f.b * 1e-6, lambda f: (f.b + 1) * 1e-6, id="tiny"),
        pytest.param(lambda f: f.b.mask(f.index == 0, 1e300), lambda f: f.b + 1, id="one huge value"),
        pytest.param(lambda f: 2**60 + f.index % 4, lambda f: 2**60 + 3 + f.index % 4, id="long integers"),
        pytest.param(lambda f: f.index, lambda f: f.index + 300, id="running index"),
        pytest.param(lambda f: f.b > 1.6, lambda f: f.b > 0.5, id="truth values"),
        pytest.param(
            lambda f: pd.to_datetime(1_700_000_000 + f.index % 60, unit="s"),
            lambda f: pd.to_datetime(1_700_000_030 + f.index % 60, unit="s"),
            id="times",
        ),
        pytest.param(
            lambda f: pd.to_timedelta(f.index, "s"), lambda f: pd.to_timedelta(f.index * 2, "s"), id="durations"
        ),
        pytest.param(lambda f: np.where(f.b > 0, "u", "v"), lambda f: np.where(f.b > 0, "u", "w"), id="a new label"),
    ],
)
def test_a_difference_survives_the_trip_through_a_file(compare, in_x, in_y):
    assert named(compare(table(0, b=in_x), table(1, b=in_y))) == ["b"]


def test_equal_constants_leave_the_wealth_at_one(compare):
    report = compare(table(0, a=7, b=7, c=np.nan), table(1, a=7.0, b=7, c=np.nan))
    assert (report["pvalue"], report["evalue"]) == (pytest.approx(1), pytest.approx(1))


def test_an_ignored_column_has_no_effect(compare):
    x, y = table(0), table(1)
    clean = compare(x, y)
    assert compare(x.assign(id=1), y.assign(id="?!", more=2), "--ignore", "ID", "--ignore", "more") == clean
    assert compare(x.assign(id=1), y, "--only", "a", "--only", "b", "--only", "c") == clean


def test_a_type_can_be_overridden(compare):
    x, y = table(0, b=lambda f: f.index % 2), table(1, b=lambda f: f.index % 2 * 1.0)
    report = compare(x, y, "--type", "B=category")
    [column] = [column for column in report["columns"] if column["name"] == "b"]
    assert (column["type"], column["x"]) == ("category", column["y"])


def test_paired_rows_and_stopping_early(compare):
    x = table(0)
    y = x.assign(a=(x.a + 0.1).round(3))
    report = compare(x, y, "--paired", "--stop-early")
    assert report["pairs"] == report["stopping_time"] < 300


def test_by_drops_its_column_and_the_report_counts_the_rows(run):
    pd.concat([table(0, 50, arm="old"), table(1, 500, arm="new")]).to_csv("t.csv", index=False)
    status, out, _ = run("t.csv", "--by", "arm")
    assert status == cli.NO_DIFFERENCE
    assert out.startswith("x: arm = new\ny: arm = old\n")
    assert "500 rows of x and 50 of y" in out


@pytest.mark.parametrize(
    "test", [["kolmogorov_smirnov"], ["kernel_mmd"], ["neural"], ["bounded_mean", "--bounds", "-9", "9"]]
)
@pytest.mark.slow
def test_each_test_on_offer(compare, test):
    assert compare(table(0)[["a"]], table(1)[["a"]] + 3, "--test", *test)["rejected"]


def test_names_stay_text_in_the_terminal_and_the_plot(run):
    name = "\x1b[2J$\\frac{$"
    for seed, group in enumerate(("\x1b[31mred", "$b^$")):
        frame = table(seed, b=seed, arm=group).rename(columns={"b": name})
        frame.to_csv("t.csv", index=False, mode="a", header=not seed)
    status, out, err = run("t.csv", "--by", "arm", "--plot", "t.png")
    assert (status, err) == (cli.DIFFERENT, "")
    assert "\x1b" not in out
    assert "\\x1b[31mred" in out
    assert os.path.getsize("t.png") > 10_000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("x.csv", "two files"),
        ("x.csv x.csv --by a", "two files"),
        ("x.csv gone.csv", "gone.csv: No such file"),
        ("x.csv .", "Is a directory"),
        ("x.csv gone.xlsx", "gone.xlsx: No such file"),
        *((f"gone.csv gone.csv --alpha={alpha}", "alpha") for alpha in ("0", "1", "5", "-0.1", "nan", "low")),
        ("x.csv x.csv --frobnicate", "unrecognized"),
        ("x.csv x.csv --ignore d", "no column 'd'"),
        ("x.csv x.csv --ignore a --ignore b --ignore c", "0 columns to compare"),
        ("x.csv x.csv --type a=colour", "category"),
        ("x.csv x.csv --encoding morse", "encoding"),
        ("x.csv x.csv --groups 1 2", "needs --by"),
        ("x.csv --by a", "--groups"),
        ("x.csv x.csv --plot x.csv", "--plot"),
        ("x.csv x.csv --plot gone/p.png", "--plot"),
        ("x.csv x.csv --test bounded_mean", "--bounds"),
        ("x.csv x.csv --test bounded_mean --bounds 0 1", "outside the declared bounds"),
    ],
)
def test_an_error_is_one_line_and_status_two(run, arguments, cause):
    table(0).to_csv("x.csv", index=False)
    status, out, err = run(*arguments.split())
    assert (status, out, err.count("\n")) == (cli.ERROR, "", 1)
    assert cause in err


@pytest.mark.parametrize("crash", [MemoryError, KeyError, KeyboardInterrupt])
def test_a_crash_is_never_taken_for_a_verdict(run, monkeypatch, crash):
    def fail(_):
        raise crash

    monkeypatch.setattr(cli.compare, "_two_files", fail)
    assert run("x.csv", "y.csv") == (cli.ERROR, "", f"betjax: stopped by {crash.__name__}\n")


def test_help(run):
    status, out, _ = run("--help")
    assert status == 0
    assert "Exit status" in out


def test_the_design_sees_ignored_columns_and_takes_its_options(compare):
    rng = np.random.default_rng(0)
    x, y = (traps.users(rng) for _ in "xy")
    declared, guessed = compare(x, y, "--unit", "USER", "--only", "a"), compare(x, y, "--ignore", "user")
    assert declared["pairs"] == guessed["pairs"] == min(x["user"].nunique(), y["user"].nunique())
    assert "share a value of 'user'" in guessed["notes"][0]
    assert compare(x, y, "--ignore", "user", "--independent")["pairs"] == len(x)
    assert compare(traps.timed(rng), traps.timed(rng, shift=0.5), "--time", "time")["rejected"]
