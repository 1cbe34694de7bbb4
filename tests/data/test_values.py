"""Awkward values, through both interfaces. Nearly every table has three columns, so that little is compiled."""

import datetime
import decimal

import jax
import numpy as np
import pandas as pd
import pytest

N = 240


def table(column=None, other=0.0):
    """A draw of three columns: "a" from `column(rng)`, and two Gaussian ones, of which "b" has mean `other`."""

    def draw(rng):
        first = rng.normal(size=N) if column is None else column(rng)
        return pd.DataFrame({"a": first, "b": rng.normal(other, size=N), "c": rng.normal(size=N)})

    return draw


def spoiled(share, *values):
    return lambda rng: np.where(rng.random(N) < share, rng.choice(values, N), rng.normal(size=N))


def constant(value):
    return lambda rng: np.full(N, value)


def seconds(shift):
    return lambda rng: 1_700_000_000 + shift + rng.integers(0, 60, N)


def mostly_zero(share):
    return lambda rng: rng.exponential(size=N) * (rng.random(N) < share)


def dates(shift, unit):
    return lambda rng: pd.to_datetime(seconds(shift)(rng), unit="s").as_unit(unit)


@pytest.mark.parametrize(
    "column",
    [
        pytest.param(lambda rng: np.r_[np.nan, rng.normal(size=N - 1)], id="one NaN"),
        pytest.param(spoiled(0.2, np.nan), id="a fifth missing"),
        pytest.param(constant(np.nan), id="all missing"),
        pytest.param(spoiled(0.04, np.inf, -np.inf), id="infinities"),
        pytest.param(spoiled(0.1, 1.7e308, -1.7e308, 5e-324), id="extremes"),
        pytest.param(constant(7), id="constant"),
        pytest.param(lambda rng: rng.random(N) < 0.5, id="binary"),
        pytest.param(mostly_zero(0.05), id="mostly zero"),
        pytest.param(lambda rng: rng.integers(1, 6, N), id="ratings"),
        pytest.param(seconds(0), id="unix time"),
        pytest.param(lambda rng: 2**62 + rng.integers(0, 9, N), id="huge integers"),
    ],
)
@pytest.mark.slow
def test_equal_distributions_are_quiet(quiet, column):
    quiet(table(column))


@pytest.mark.parametrize(
    ("x", "y", "kind"),
    [
        pytest.param(spoiled(0.02, np.nan), spoiled(0.3, np.nan), "missingness", id="more missing"),
        pytest.param(None, constant(np.nan), "missingness", id="all missing in y"),
        pytest.param(None, spoiled(1 / 3, np.inf), None, id="infinite in y"),
        pytest.param(spoiled(0.4, np.nan), spoiled(0.4, np.inf), None, id="infinite is not missing"),
        pytest.param(constant(7), constant(8), "level", id="7 against 8"),
        pytest.param(constant(1e300), constant(2e300), "level", id="two huge constants"),
        pytest.param(constant(0.0), None, "spread", id="constant against varying"),
        pytest.param(mostly_zero(0.05), mostly_zero(0.3), None, id="fewer zeros"),
        pytest.param(lambda r: r.random(N) < 0.05, lambda r: r.random(N) < 0.3, "level", id="binary"),
        pytest.param(lambda r: r.integers(1, 6, N), lambda r: r.integers(2, 7, N), None, id="ratings"),
        pytest.param(lambda r: r.normal(0, 1e-60, N), lambda r: r.normal(1e-60, 1e-60, N), "level", id="tiny"),
        pytest.param(lambda r: r.normal(0, 1e200, N), lambda r: r.normal(1e200, 1e200, N), "level", id="vast"),
        pytest.param(lambda r: np.r_[1e300, r.normal(size=N - 1)], lambda r: r.normal(1, 1, N), None, id="one 1e300"),
        pytest.param(seconds(0), seconds(30), "level", id="unix time"),
        pytest.param(lambda r: seconds(0)(r) * 1.0, lambda r: seconds(30)(r) * 1.0, "level", id="float unix time"),
        pytest.param(dates(0, "ns"), dates(30, "s"), "level", id="dates"),
        pytest.param(lambda r: np.arange(N), lambda r: N + np.arange(N), None, id="running index"),
    ],
)
@pytest.mark.slow
def test_differences_are_found_and_named(detects, x, y, kind):
    detects(table(x), table(y), "a", kind)


@pytest.mark.parametrize(
    "build",
    [
        pytest.param(lambda steps: 2**62 + steps, id="int64"),
        pytest.param(lambda steps: -(2**62) - steps, id="negative"),
        pytest.param(lambda steps: np.uint64(2**64 - 99) + steps.astype(np.uint64), id="uint64"),
        pytest.param(lambda steps: [10**25 + int(step) for step in steps], id="Python"),
        pytest.param(lambda steps: pd.array([None, *(2**62 + steps[1:])], "Int64"), id="nullable"),
        pytest.param(lambda steps: pd.to_datetime(1_700_000_000_500_000_000 + steps), id="nanoseconds"),
        pytest.param(lambda steps: pd.to_timedelta(10**17 + steps), id="durations"),
    ],
)
def test_values_a_few_units_apart_are_not_merged(detects, build):
    detects(table(lambda rng: build(rng.integers(0, 6, N))), table(lambda rng: build(rng.integers(3, 9, N))), "a")


def test_unix_time_in_64_bit_mode(detects):
    with jax.enable_x64(True):
        detects(table(seconds(0)), table(seconds(30)), "a")


@pytest.mark.parametrize(
    "column", [constant(7), constant(np.nan), spoiled(0.04, np.inf), lambda r: r.normal(1e9, 1e9, N)]
)
def test_an_awkward_column_hides_no_shift_in_another(detects, column):
    def small(draw):
        return lambda rng: draw(rng) * [1, 1e-6, 1]

    detects(small(table(column)), small(table(column, other=1.0)), "b", "level")


def test_a_column_with_no_values_is_noted(compare, rng):
    draw = table(constant(np.nan))
    assert "missing, in both samples, in 'a'" in compare(draw(rng), draw(rng)).notes[0]


def test_identical_constants_leave_the_wealth_at_one(compare):
    result = compare(np.full((N, 3), 7), np.full((N, 3), 7))
    assert (result.rejected, result.pvalue, result.evalue) == (False, 1, 1)
    assert not result.log_wealth.any()


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (2.0**-200, 0), (1e30, 0), (1, 1e9)])
def test_units_do_not_matter(compare, rng, scale, offset):
    x, y = table()(rng), table(other=0.6)(rng)
    moved = compare(*(side * [1, scale, 1] + [0, offset, 0] for side in (x, y)))
    np.testing.assert_allclose(moved.log_wealth, compare(x, y).log_wealth, atol=0.05)


@pytest.mark.parametrize("dtype", [int, np.uint8, np.float16, np.float32, object, "Int64", "Float64", "UInt8"])
def test_the_dtype_does_not_matter(compare, rng, dtype):
    x, y = (pd.DataFrame(rng.integers(low, 256, (N, 3))) for low in (0, 60))
    assert compare(x.astype(dtype), y.astype(dtype)).to_dict() == compare(x * 1.0, y * 1.0).to_dict()


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
def test_booleans_are_zeros_and_ones(compare, rng, dtype):
    x, y = (pd.DataFrame(rng.random((N, 3)) < rate) for rate in (0.3, 0.5))
    assert compare(x.astype(dtype), y * 1).to_dict() == compare(x * 1.0, y * 1.0).to_dict()


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.slow
def test_a_coarser_copy_of_the_same_values_is_quiet(quiet, dtype):
    def levels(rng):
        return rng.choice([1000.1, 1000.2], N)

    quiet(table(levels), table(lambda rng: levels(rng).astype(dtype)))


@pytest.mark.parametrize("blank", [None, pd.NA, pd.NaT, "", np.datetime64("NaT"), decimal.Decimal("NaN")], ids=repr)
def test_every_spelling_of_missing_is_the_same(compare, rng, blank):
    x, y = table(spoiled(0.1, np.nan))(rng), table(spoiled(0.3, np.nan))(rng)
    respelled = y.assign(a=pd.Series([blank if value != value else value for value in y["a"]], dtype=object))
    assert compare(x, respelled).to_dict() == compare(x, y).to_dict()


def test_nullable_and_masked_columns_are_the_plain_type_with_gaps(compare, rng):
    x, y = (np.where(rng.random((N, 3)) < rate, np.nan, rng.integers(0, 2, (N, 3))) for rate in (0.1, 0.3))
    expected = compare(x, y).to_dict()
    nullable = pd.DataFrame(y).astype({0: "Int64", 1: "Float64", 2: "boolean"})
    masked = np.ma.array(np.nan_to_num(y, nan=99).astype(int), mask=np.isnan(y))
    assert compare(x, nullable).to_dict() == compare(x, masked).to_dict() == expected


@pytest.mark.parametrize(
    "respell",
    [
        lambda times: times.dt.as_unit("ns"),
        lambda times: times.astype(object),
        lambda times: times.dt.date,
        lambda times: times.dt.to_period("D"),
    ],
    ids=["nanoseconds", "objects", "dates", "periods"],
)
def test_every_spelling_of_a_date_is_the_same(compare, rng, respell):
    x, y = (table(lambda rng: pd.to_datetime(rng.integers(19_000, 19_030, N), unit="D"))(rng) for _ in "xy")
    y.loc[::7, "a"] = pd.NaT
    assert compare(x, y.assign(a=respell(y["a"]))).to_dict() == compare(x, y).to_dict()


def test_time_zones_are_compared_as_instants(compare, rng):
    x, y = (table(lambda rng: dates(0, "us")(rng).tz_localize("UTC"))(rng) for _ in "xy")
    east = y["a"].dt.tz_convert(datetime.timezone(datetime.timedelta(hours=9)))
    for respelled in (east, east.astype(object)):
        assert compare(x, y.assign(a=respelled)).to_dict() == compare(x, y).to_dict()
    with pytest.raises(TypeError, match=r"'a' holds dates with a time zone in x .* and dates in y"):
        compare(x, y.assign(a=y["a"].dt.tz_localize(None)))


@pytest.mark.parametrize(
    ("kind", "build"),
    [
        ("number", lambda steps: steps / 4),
        ("date", lambda steps: pd.to_datetime(steps, unit="D")),
        ("duration", lambda steps: pd.to_timedelta(steps, unit="min")),
    ],
)
def test_text_is_parsed_when_its_type_is_stated(compare, rng, kind, build):
    x, y = (table(lambda rng: build(rng.integers(0, 900, N)))(rng) for _ in "xy")
    text = y.astype({"a": str})
    assert compare(x, text, types={"a": kind}).to_dict() == compare(x, y).to_dict()
    text.loc[5, "a"] = "soon"
    with pytest.raises(ValueError, match=f"column 'a' of y: 'soon' is not a {kind}"):
        compare(x, text, types={"a": kind})
