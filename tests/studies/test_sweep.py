"""A sweep is its cells' studies, in one table."""

import jax
import pytest

import betjax as bj

KEY = jax.random.key(7)


def test_cells_that_differ_in_numbers_compile_once_and_match_simulate(caplog):
    tests = {high: bj.bounded_mean(-1, high) for high in (1, 9)}
    sources = {(shift, "uniform"): bj.sources.Bounded(shift) for shift in (0.0, 0.5)}
    alone = bj.simulate(tests[9], sources[0.5, "uniform"], KEY, 20, 60)
    with jax.log_compiles():
        table = bj.sweep(tests, sources, KEY, 20, 60, names=("high", ("shift", "law")), studies=True)
    assert "Compiling" not in caplog.text
    assert table[["high", "shift"]].to_numpy().tolist() == [[1, 0], [1, 0.5], [9, 0], [9, 0.5]]
    assert table.iloc[3][list(alone.summary())].to_dict() == alone.summary() == table.study[3].summary()
    assert table.rejection_high[0] < table.rejection_low[1]


def test_a_test_can_be_built_from_each_source():
    sources = {shift: bj.sources.GaussianShift(shift, 1) for shift in (0.4, -1.0)}
    table = bj.sweep({"oracle": lambda source: bj.competitors.oracle(source.log_ratio)}, sources, KEY, 20, 150)
    assert table.mean_stopping_time[0] > 3 * table.mean_stopping_time[1]


def test_times_are_in_the_unit_that_is_named():
    test = bj.independence(bj.witnesses.Fixed(lambda z: (z[0] * z[1]).sum()), crossed=True)

    def dependent(key, n):
        x, noise = jax.random.normal(key, (2, n, 1))
        return x, x + noise

    [row] = bj.sweep({"crossed": test}, {"linear": dependent}, KEY, 10, 100, studies=True).itertuples()
    assert (row.unit, row.horizon) == ("observations", 200)
    assert row.mean_stopping_time == 2 * row.study.stopping_time.mean()
    assert row.standard_error == 2 * row.study.standard_error > 0


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="dict"):
        bj.sweep([bj.auto()], {"blobs": bj.sources.Blobs()}, KEY)
    with pytest.raises(ValueError, match="one part for each"):
        bj.sweep({"auto": bj.auto()}, {1: bj.sources.Blobs()}, KEY, names=("test", ("a", "b")))
