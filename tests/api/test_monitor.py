"""Streams: batches of any size, failed updates, repeated rows and bounded memory."""

import copy
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from betjax.api.monitor import Monitor
from betjax.api.two_sample import two_sample_test
from betjax.core.history import History
from betjax.monitoring.stream import HISTORY_LIMIT


def mixed(rng, rows, shift=0.0):
    size = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(shift, size=rows))
    return pd.DataFrame({"size": size, "kind": rng.integers(0, 40, rows).astype(str), "count": rng.poisson(3, rows)})


@pytest.mark.parametrize("size", [1, 7, 64])
def test_the_wealth_does_not_depend_on_how_batches_are_cut(rng, size):
    x, y = mixed(rng, 150), mixed(rng, 150, shift=1.0)
    x.loc[0, "size"] = y.loc[0, "size"] = np.nan
    whole, monitor = Monitor(shuffle=False).update(x, y), Monitor(shuffle=False)
    for start in range(0, 150, size):
        cut = monitor.update(x[start : start + size], y[start : start + size])
    np.testing.assert_allclose(cut.log_wealth, whole.log_wealth, atol=1e-5)
    pd.testing.assert_frame_equal(cut.explain(), whole.explain(), rtol=1e-4)


def test_a_number_or_a_dict_is_one_row(rng):
    x, y = mixed(rng, 40), mixed(rng, 40)
    rows, numbers = Monitor(), Monitor()
    for one, other in zip(x.to_dict("records"), y.to_dict("records"), strict=True):
        rows.update(one | {"count": jnp.asarray(one["count"])}, dict(reversed(other.items())))
        numbers.update(one["count"], np.float32(other["count"]))
    np.testing.assert_allclose(rows.result.log_wealth, Monitor(shuffle=False).update(x, y).log_wealth, atol=1e-5)
    expected = two_sample_test(x["count"], y["count"], shuffle=False).log_wealth
    np.testing.assert_allclose(numbers.result.log_wealth, expected, atol=1e-5)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.slow
def test_a_faster_arm_under_a_shared_trend_is_quiet(shuffle):
    def rejects(seed):
        rng, monitor = np.random.default_rng(seed), Monitor(seed=seed, shuffle=shuffle)
        for day in range(5):
            x, y = (rng.normal(3 * (day + np.linspace(0, 1, rows))[:, None], size=(rows, 3)) for rows in (40, 120))
            result = monitor.update(x, y)
        assert result.unused == (0, 0)
        return result.rejected

    assert sum(map(rejects, range(40))) < 7


@pytest.mark.parametrize("draw", [lambda rng, rows: rng.normal(size=rows), lambda rng, rows: rng.random(rows) < 0.1])
def test_a_reference_is_never_used_twice(rng, draw):
    monitor, reference = Monitor(), draw(rng, 1100)
    monitor.update(reference, draw(rng, 1100))
    with pytest.raises(ValueError, match="x repeats rows of an earlier batch"):
        monitor.update(reference.copy(), draw(rng, 1100))
    assert monitor.result.pairs == 1100


def test_equal_values_in_different_rows_are_not_reuse(rng):
    monitor = Monitor()
    for _ in range(30):
        monitor.update(np.zeros(300), np.sort(rng.integers(0, 3, 300)))
    assert monitor.result.pairs == 9000


def test_rows_given_again_are_left_out(rng):
    x, y = rng.normal(size=(2, 200, 3))
    careful, careless = Monitor(), Monitor()
    careful.update(x[:80], y[:90]), careful.update(x[80:], y[90:])
    careless.update(x[:80], y[:90])
    for rows in (slice(None), slice(None), slice(50)):
        with pytest.warns(UserWarning, match="given in an earlier batch"):
            result = careless.update(x[rows], y[rows])
    np.testing.assert_array_equal(result.log_wealth, careful.result.log_wealth)
    assert "670 rows repeated an earlier batch" in result.notes[0]


def test_empty_and_failed_batches_change_nothing(rng):
    first, second = ((mixed(rng, 50), mixed(rng, 60)) for _ in range(2))
    clean, troubled = Monitor(), Monitor()
    for x, y in (first, second):
        for bad, message in (
            ((x, y[:0]), "x has 50 rows but y has none"),
            ((None, y), "y has 60 rows but x has none"),
            ((x, y.drop(columns="size")), "y lacks 'size'"),
            ((x, y.assign(count="?")), "text in y"),
        ):
            with pytest.raises((ValueError, TypeError), match=message):
                troubled.update(*bad)
        troubled.update([], []), troubled.update(x[:0], y[:0])
        assert troubled.update(x, y).to_dict() == clean.update(x, y).to_dict()


def test_threads_that_share_a_monitor_lose_no_batch(rng):
    monitor = Monitor()
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda batch: monitor.update(*batch), rng.normal(size=(40, 2, 20, 3))))
    assert copy.deepcopy(monitor).result.used == (800, 800)


def test_later_batches_match_by_name(rng):
    first, (x, y) = ((mixed(rng, 50), mixed(rng, 50)) for _ in range(2))
    plain, reordered = Monitor(), Monitor()
    plain.update(*first), reordered.update(*first)
    assert reordered.update(x.iloc[:, ::-1], y.to_numpy()).to_dict() == plain.update(x, y).to_dict()


def test_before_any_data_there_is_a_result():
    result = Monitor().result
    assert (result.rejected, result.pvalue, result.evalue, result.pairs, len(result.log_wealth)) == (False, 1, 1, 0, 0)
    assert result.explain().empty
    assert "too little data" in str(result)


def test_a_rejection_is_final_and_earlier_results_stay_as_they_were(rng):
    monitor = Monitor()
    shifts = [5.0] * 6 + [0.0] * 4
    results = [monitor.update(rng.normal(size=(500, 3)), rng.normal(shift, size=(500, 3))) for shift in shifts]
    assert len({result.stopping_time for result in results} - {None}) == 1
    assert all(result.rejected and np.isfinite(result.evalue) for result in results)
    assert results[5].log_wealth[-1] > 710
    assert (np.diff([result.pvalue for result in results]) <= 0).all()
    assert [result.pairs for result in results] == list(range(500, 5001, 500))


def test_overwriting_a_buffer_does_not_reach_the_monitor(rng):
    buffer, reused, fresh = np.empty((2, 5, 3)), Monitor(), Monitor()
    for batch in rng.normal(size=(9, 2, 5, 3)):
        buffer[:] = batch
        reused.update(*buffer), fresh.update(*batch)
    buffer[:] = np.nan
    assert reused.result.to_dict() == fresh.result.to_dict()


@pytest.mark.parametrize(("early", "centre", "spread"), [(7, 7, 1), (0, 1.7e9, 1), (999_999_999, 0, 1), (0, 0, 1e-70)])
def test_a_column_that_was_constant_still_shows_a_later_difference(rng, early, centre, spread):
    monitor = Monitor()
    monitor.update(np.full(100, early), np.full(100, early))
    for _ in range(60):
        x, y = centre + spread * rng.normal([[0], [1.5]], size=(2, 5))
        result = monitor.update(x, y)
    assert result.rejected


def test_a_column_that_starts_to_vary_in_y_only_is_found(rng):
    monitor = Monitor()
    monitor.update(np.full(100, 7.0), np.full(100, 7.0))
    assert monitor.update(np.full(150, 7.0), rng.normal(7, size=150)).rejected


def test_a_thinned_history_is_part_of_the_whole(rng):
    path, history = rng.normal(size=1000).cumsum(), History(np.zeros(0))
    for piece in np.split(path, np.sort(rng.choice(np.arange(1, 1000), 60, replace=False))):
        history = history.extended(piece, np.exp(-path.max()) * 1.001, limit=50)
    np.testing.assert_array_equal(history.path, path[31::32])
    assert (history.peak, history.last, history.stopping_time) == (path.max(), path[-1], path.argmax() + 1)


@pytest.mark.slow
def test_memory_stops_growing(rng, tmp_path):
    monitor, sizes = Monitor(), []
    for rows in (HISTORY_LIMIT, 3 * HISTORY_LIMIT - 1):
        result = monitor.update(*(mixed(rng, rows).assign(kind=rng.random(rows).astype(str)) for _ in "xy"))
        monitor.save(tmp_path / "monitor")
        sizes.append((tmp_path / "monitor").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]
    assert len(result.times) == len(result.log_wealth) <= HISTORY_LIMIT + 1
    assert result.times[-1] == result.pairs
    assert np.log(result.evalue) == pytest.approx(result.log_wealth[-1])


def test_a_column_of_labels_takes_a_batch_of_numbers_and_the_reverse():
    labels, numbers = {"c": ["A", "1"] * 10}, {"c": [1, 2] * 10}
    monitor = Monitor()
    monitor.update(labels, labels)
    assert monitor.update(numbers, numbers).pairs == 40
    monitor = Monitor()
    monitor.update(numbers, numbers)
    assert monitor.update(labels, labels).pairs == 40


def test_a_column_that_starts_empty_is_no_time_series(rng):
    monitor, empty = Monitor(), {"a": [None] * 100, "b": [None] * 100}
    monitor.update(empty, empty)
    x, y = ({"a": rng.normal(size=100), "b": rng.choice(list("pqr"), 100)} for _ in "xy")
    assert not monitor.update(x, y).notes
