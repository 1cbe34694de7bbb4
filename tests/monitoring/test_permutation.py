"""The calibrated p-value: its level, its stopping rule, and the shuffles behind it."""

import itertools

import numpy as np
import pytest

import betjax as bj
from betjax.data.block import Block
from betjax.monitoring.engine import Program
from betjax.monitoring.permutation import calibrated_pvalue, sequential_pvalue, shuffled


def never():
    raise AssertionError("no resampling was needed")


def test_the_level_holds_even_if_the_e_value_is_large_as_often_as_it_may_be_and_independently():
    rng = np.random.default_rng(0)
    log_e_values = np.where(rng.random(20_000) < 0.002, np.log(500), -np.inf)
    pvalues = np.array([sequential_pvalue(rng.random, rng.random, log_e, 0.1) for log_e in log_e_values])
    for level in (0.002, 0.012, 0.05, 0.1, 0.5):
        assert np.mean(pvalues <= level + 1e-12) <= level + 3 * np.sqrt(level / 20_000)
    assert np.mean(pvalues <= 0.1) > 0.09


@pytest.mark.parametrize(
    ("rivals", "shuffles", "expected"),
    [((), 204, 1 / 205), (range(9), 204, 10 / 205), (range(0, 99, 2), 19, 10 / 19), (range(99), 10, 0.999)],
)
def test_shuffling_stops_at_the_tenth_rival(rivals, shuffles, expected):
    calls = itertools.count()
    assert sequential_pvalue(lambda: 1, lambda: next(calls) in rivals, 0, 0.05) == pytest.approx(expected + 0.001)
    assert next(calls) == shuffles


def test_a_large_e_value_or_a_level_beyond_reach_needs_no_shuffles():
    assert sequential_pvalue(never, never, np.log(2000), 0.05) == pytest.approx(1 / 2000)
    assert sequential_pvalue(never, never, np.log(3), 1e-6) == pytest.approx(1 / 3)
    assert sequential_pvalue(never, never, -2, 1e-6) == 1


def test_shuffles_are_uniform_within_each_round_and_leave_absent_rows_alone():
    sides = np.repeat(np.array([[1], [-1], [-1], [0]], np.int8), 6000, axis=1)
    rows = (np.arange(4)[:, None] + 10 * np.arange(6000))[..., None]
    mixed = shuffled(Block(rows, sides), np.random.default_rng(0)).rows[..., 0]
    assert (mixed // 10 == np.arange(6000)).all()
    orders, counts = np.unique(mixed.T % 10, axis=0, return_counts=True)
    assert orders.tolist() == [[*order, 3] for order in itertools.permutations(range(3))]
    assert (abs(counts - 1000) < 100).all()


@pytest.mark.slow
def test_it_finds_a_shift_that_the_wealth_alone_does_not_and_is_quiet_on_equal_rows():
    rows = np.random.default_rng(3).normal(size=(2, 128, 4)).astype(np.float32)
    rows[:, :, 1:] = 0
    rows[..., 0] += np.float32([[0], [0.38]]) - rows[..., 0].mean(axis=1, keepdims=True)
    program, block = Program(bj.auto(), (4,), 4, False), Block.of_pairs(rows)
    log_wealth = program.play(program.start(0), block)[1][0]
    assert log_wealth[-1] < np.log(20)
    assert calibrated_pvalue(program, block, log_wealth[-1], 0.05, 0) < 0.05
    assert calibrated_pvalue(program, Block.of_pairs(rows[[0, 0]]), 0, 0.05, 0) == 1
