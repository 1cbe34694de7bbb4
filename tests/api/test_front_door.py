"""Pairing, the engine, and tests other than the default."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import betjax as bj
from betjax.api.two_sample import two_sample_test
from betjax.data.options import check_options
from betjax.data.tables import as_table
from betjax.design.rounds import Plan
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.in_hand import designed
from betjax.recipes.auto import auto


def fixed(function):
    return bj.Game(bj.witnesses.Fixed(function), bj.payoffs.Sigmoid(), bj.bettors.ONS())


@pytest.mark.parametrize("test", [auto(), bj.kernel_mmd(capacity=256)], ids=["auto", "kernel"])
def test_the_wealth_is_that_of_run(compare, rng, test):
    x, y = rng.normal([[[0]], [[0.2]]], size=(2, 700, 3)).astype(np.float32)
    result, expected = (
        compare(x, y, test=test, shuffle=False, seed=4),
        bj.run(test.one_sided(), x, y, key=jax.random.key(4)),
    )
    np.testing.assert_allclose(result.log_wealth, expected.log_wealth, atol=2e-3)
    assert result.stopping_time == np.argmax(result.log_wealth >= np.log(20)) + 1
    assert result.pvalue == pytest.approx(np.exp(-result.log_wealth.max()))
    assert result.evalue == pytest.approx(np.exp(result.log_wealth[-1]))
    assert result.saturated == expected.saturated[-1] == any("capacity" in note for note in result.notes)


@pytest.mark.slow
def test_sorted_samples_are_quiet(quiet):
    def draw(rng):
        batches = rng.exponential(size=(100, 3)), rng.exponential(size=(200, 3))
        return np.concatenate([rows[np.argsort(rows[:, 0])] for rows in batches])

    quiet(draw)


def test_paired_rows_stay_together(compare, rng):
    x = np.sort(rng.normal(size=(300, 3)), axis=0)
    paired, unpaired = (abs(compare(x, x, paired=flag, independent=True).log_wealth).max() for flag in (True, False))
    assert paired < 1e-6 < 0.01 < unpaired
    with pytest.raises(ValueError, match="paired=True needs equally many rows"):
        compare(x, x[:150], paired=True)


def paired_rows(x, y, shuffle=True):
    options = check_options(0.05, 0, shuffle, False, None, (), None)
    comparison = Comparison.start(bj.auto(), options)
    return comparison.plan(designed(comparison, comparison.read((as_table(x, "x"), as_table(y, "y"))))[1]).units


@pytest.mark.parametrize(
    "draw", [lambda rng: rng.normal(size=400), lambda rng: rng.choice(list("abcde"), 400)], ids=["numbers", "labels"]
)
def test_one_seed_does_not_always_bring_the_same_ranks_of_sorted_samples_together(draw, rng):
    firsts = {paired_rows(np.sort(draw(rng)), np.sort(draw(rng)))[0][0] for _ in range(20)}
    assert len(firsts) > 15
    assert len({paired_rows(draw(rng), draw(rng))[0][0] for _ in range(20)}) == 1


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("sizes", [(50, 5000), (129, 128), (128, 128), (32_769, 7)])
def test_no_row_is_used_twice_and_the_surplus_is_left_out_at_random(sizes, shuffle):
    for rows, size in zip(paired_rows(*map(np.zeros, sizes), shuffle=shuffle), sizes, strict=True):
        assert len(set(rows.tolist())) == len(rows) == min(size, 32 * min(sizes))
        assert 0 <= rows.min() < size / 2 < rows.max() < size


def test_unused_rows_are_reported(compare, rng):
    result = compare(rng.normal(size=(50, 3)), rng.normal(size=(5000, 3)))
    assert (result.pairs, result.unused, len(result.log_wealth)) == (50, (0, 3400), 50)
    assert "3,400 of 5,000 in y" in str(result)


@pytest.mark.parametrize("test", [auto(), bj.bounded_mean(-9, 9)], ids=["auto", "means"])
def test_unequal_samples_give_the_wealth_of_run(compare, rng, test):
    x, y = rng.normal(size=(150, 3)).astype(np.float32), rng.normal(0.3, size=(600, 3)).astype(np.float32)
    result = compare(x, y, test=test, shuffle=False)
    np.testing.assert_allclose(result.log_wealth, bj.run(test.one_sided(), x, y).log_wealth, atol=2e-3)
    assert (result.rounds, result.used, result.unused) == (150, (150, 600), (0, 0))
    assert "150 rows of x and 600 of y; none unused" in str(result)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 39))
def test_every_row_is_dealt_once_wherever_the_rounds_are_cut(x_rows, y_rows, cut):
    plan, cut = Plan((np.arange(x_rows), 100 + np.arange(y_rows))), cut % min(x_rows, y_rows)
    deals = [plan.deal(piece) for piece in (slice(0, cut), slice(cut, plan.count))]
    rows = np.hstack([np.concatenate(deal.units)[deal.places] for deal in deals])
    sides = np.hstack([deal.sides for deal in deals])
    assert [sorted(rows[sides == side]) for side in (1, -1)] == [list(units) for units in plan.units]
    assert np.ptp((sides != 0).sum(axis=0)) <= 1 == np.minimum((sides > 0).sum(axis=0), (sides < 0).sum(axis=0)).max()


@pytest.mark.slow
def test_unequal_samples_are_quiet_and_summarised_by_their_own_sizes(quiet, compare, rng):
    def draw(rows):
        return lambda rng: pd.DataFrame({"a": rng.normal(size=rows), "b": rng.choice(["p", "q", None], rows)})

    quiet(draw(350), draw(100))
    x, y = draw(360)(rng).assign(b="p"), draw(90)(rng).assign(b=["p", None] * 45)
    assert compare(x, y).explain().loc["b", ["x", "y"]].tolist() == ["p 100%, 0% missing", "p 50%, 50% missing"]


def test_a_test_of_pairs_says_why_rows_are_left(rng):
    result = two_sample_test(
        rng.normal(size=40), rng.normal(size=90), test=bj.competitors.likelihood_ratio(jnp.minimum)
    )
    assert result.unused == (0, 50)
    assert "reads rows in pairs" in " ".join(str(result).split())


def test_stopping_early_reads_no_further(rng):
    x, y = rng.normal([[[0]], [[0.5]]], size=(2, 900, 3))
    full, early = (two_sample_test(x, y, shuffle=False, stop_early=stop) for stop in (False, True))
    stop = full.stopping_time
    assert (early.stopping_time, early.pairs, early.unused) == (stop, stop, (900 - stop,) * 2)
    pd.testing.assert_frame_equal(early.explain(), two_sample_test(x[:stop], y[:stop], shuffle=False).explain())


@pytest.mark.slow
def test_memory_beyond_the_input_is_only_the_order_and_the_path(rng):
    def peak(rows):
        x, y = rng.normal(size=(2, rows, 3))
        tracemalloc.start()
        two_sample_test(x, y)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10), peak(110_000)  # Short and long tables are compiled apart.
    assert peak(110_000) - peak(10_000) < 100_000 * 24  # the input takes 48 bytes a pair


def test_the_progress_bar_changes_nothing_and_spares_short_runs(rng, capsys):
    x, y = rng.normal(size=(2, 99, 3))
    assert two_sample_test(x, y).to_dict() == two_sample_test(x, y, progress=True).to_dict()
    assert capsys.readouterr() == ("", "")


@pytest.mark.slow
def test_equal_means_with_different_shapes_are_quiet(quiet):
    skewed, even = (lambda rng: (rng.random((300, 3)) < 0.1) * 1.0), (lambda rng: rng.uniform(0, 0.2, (300, 3)))
    quiet(lambda rng: 1e9 + skewed(rng), lambda rng: 1e9 + even(rng), test=bj.bounded_mean(1e9, 1e9 + 1))


def test_a_test_without_evidence_of_its_own_still_names_the_column(detects):
    x, y = (lambda rng, low=low: rng.uniform([0, 0, low], 1, (300, 3)) for low in (0, 0.5))
    assert str(detects(x, y, 2, test=bj.bounded_mean(0, 1))).startswith("The means differ")


@pytest.mark.parametrize(
    ("value", "test", "message"),
    [
        (1.5, bj.bounded_mean(0, 1), r"of y, column 2, holds 1.5, outside the declared bounds \[0, 1\]"),
        (np.nan, bj.bounded_mean(0, 1), "of y, column 2, holds a missing value"),
        (np.nan, bj.kernel_mmd(), "of y, column 2, holds a missing value"),
        (-np.inf, bj.kernel_mmd(), "of y, column 2, holds an infinite value"),
        (0.5, bj.bounded_mean([0, 0], [1, 1]), "one for each of the 3 columns"),
    ],
)
def test_values_that_a_test_cannot_take_are_refused_even_in_unused_rows(compare, rng, value, test, message):
    x, y = rng.random((6, 3)), rng.random((600, 3))
    y[500, 2] = value
    with pytest.raises(ValueError, match=message):
        compare(x, y, test=test)


def test_a_test_of_means_refuses_categories(compare):
    with pytest.raises(TypeError, match="column 'k' holds categories"):
        compare({"k": ["a"]}, {"k": ["b"]}, test=bj.bounded_mean())


def test_a_witness_that_gives_nan_is_an_error_not_a_verdict(rng):
    with pytest.raises(ValueError, match="was NaN"):
        two_sample_test(*rng.normal(size=(2, 50)), test=fixed(lambda point: jnp.log(point[0])))


@pytest.mark.parametrize(("scale", "offset"), [(1, 1.7e9), (1e-40, 0), (1e40, 0)])
def test_a_kernel_test_keeps_its_precision(rng, scale, offset):
    x, y = rng.normal([[[0]], [[0.5]]], size=(2, 200, 3))
    plain, moved = (
        two_sample_test(x * factor + shift, y * factor + shift, test=bj.kernel_mmd(capacity=256))
        for factor, shift in ((1, 0), (scale, offset))
    )
    np.testing.assert_allclose(moved.log_wealth, plain.log_wealth, atol=0.01)


def test_images_and_dicts_of_arrays_keep_their_shape(rng):
    x, y = rng.normal(size=(2, 200, 2, 3))
    y[:, 1, 0] -= 1
    image = two_sample_test(x, y, test=fixed(lambda image: image[1, 0]))
    parts = two_sample_test(
        {"z": x, "a": x[:, 0, 0]}, {"a": y[:, 0, 0], "z": y}, test=fixed(lambda parts: parts["z"][1, 0])
    )
    assert image.rejected
    np.testing.assert_allclose(parts.log_wealth, image.log_wealth)
    assert parts.explain().index[0] == "z[1, 0]"


def test_a_test_that_needs_independent_streams_refuses_paired_rows(compare, rng):
    with pytest.raises(TypeError, match="build it with paired=True"):
        compare(*rng.normal(size=(2, 50, 2)), test=bj.competitors.nearest_neighbours(), paired=True)


def test_kolmogorov_smirnov_keeps_huge_integers_apart(compare, rng):
    x, y = 2**62 + rng.integers(0, 6, (2, 200))
    assert compare(x, y + 3, test=bj.kolmogorov_smirnov()).rejected
