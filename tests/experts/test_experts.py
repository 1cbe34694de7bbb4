"""The blocked experts against slow, obviously right ones."""

import itertools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

import betjax as bj
from betjax import experts
from betjax.experts import conditionals
from betjax.experts.ranks import RankWindow, compressed

PAIRS = np.random.default_rng(0).normal(size=(2, 96, 3)) @ np.triu(np.ones((3, 3))) + np.array([0, 0.4])[:, None, None]


def play(expert, rows=PAIRS):
    """The ranked rounds, with their normal scores in the rounds' own order, and each offer's gaps on leading pairs.

    Any rows after the first two are xs.
    """

    def advance(carry, rows):
        window, state, seen = carry
        window, block = window.update(bj.Rounds.unstacked(rows, jnp.ones((32, len(rows) - 2), jnp.int8)), seen)
        state, gaps = expert.compare_ranked(state, block)
        return (window, state, seen + 32), (block.blinding.reveal(block.normal), block.centre, block.unit, gaps[0])

    size, _, width = rows.shape
    example = np.zeros(width, np.float32)
    start = RankWindow.empty(40, width, np.float32), expert.init(jax.random.key(0), example), jnp.int32(0)
    played = jax.lax.scan(advance, start, rows.reshape(size, -1, 32, width).swapaxes(0, 1))[1]
    normal, centre, unit, gaps = (np.concatenate(np.asarray(blocks), axis=-2) for blocks in played)
    edges = np.cumsum([offer.gaps for offer in expert.offers(example)])
    return SimpleNamespace(normal=normal, centre=centre, unit=unit), np.split(gaps, edges[:-1], axis=1)


@pytest.mark.parametrize("size", [2, 4])
@given(arrays(np.float32, (4, 12, 1), elements=st.sampled_from([np.nan, -np.inf, 2.0**-99, 0, 0, 1, 2, 1e9, np.inf])))
def test_ranks_are_midranks_among_the_round_and_recent_leading_pairs(size, rows):
    rounds = bj.Rounds.unstacked(rows[:size], np.ones((12, size - 2), np.int8))
    _, block = jax.jit(RankWindow.update)(RankWindow.empty(5, 1, np.float32), rounds, 0)
    for place, t in np.ndindex(size, 12):
        recent, value = np.append(rows[:2, max(0, t - 4) : t], rows[:size, t]), np.sort(rows[:size, t, 0])[place]
        from_x, from_y = (rows[:2, max(0, t - 5) : t, 0] == value).sum(axis=1)
        assert_allclose(block.lean[place, t, 0], (from_x - from_y) / (from_x + from_y + 2), atol=1e-6)
        assert block.copies[place, t, 0] == from_x + from_y
        expected = ((recent < value).sum() - (recent > value).sum()) / max(1, (~np.isnan(recent)).sum())
        assert_allclose(block.rank[place, t, 0], expected, atol=1e-6)
    assert not any(np.isnan(leaf).any() for leaf in jax.tree.leaves(block._replace(rounds=None)))


def test_regression_matches_a_fresh_solve_at_every_pair():
    block, (predictions, residuals, radii) = play(experts.Regression(1, 1, 1, ridge=2))
    strength = 2 * (3 + (block.unit > 0).sum(axis=1, keepdims=True))
    points = block.normal / np.sqrt(strength)
    differences = points[0] - points[1]
    for t in range(96):
        covariance = np.linalg.inv(np.eye(3) + differences[:t].T @ differences[:t])
        growth = strength[t, 0] + 2 * t
        radius = [np.log1p(growth * point @ covariance @ point) for point in points[:, t]]
        assert_allclose(predictions[t] / 1.7, 2 * differences[:t].sum(axis=0) @ covariance @ differences[t], atol=1e-4)
        assert_allclose(residuals[t], growth * covariance @ differences[t], atol=2e-3)
        assert_allclose(radii[t], radius[0] - radius[1], atol=1e-3)


def test_mean_shift_matches_its_formula():
    block, (gaps,) = play(experts.MeanShift(1, effect=0.5))
    differences = block.normal[0] - block.normal[1]
    past = [differences[:t] for t in range(96)]
    coefficients = np.array([2 * rows.sum(axis=0) / ((rows**2).sum(axis=0) + 4 * 3 / 0.25) for rows in past])
    assert_allclose(gaps[:, 0] / 1.7, (coefficients * differences).sum(axis=1), atol=1e-5)


def test_mean_shift_learns_from_every_row_of_a_round():
    rows = np.concatenate([PAIRS, np.random.default_rng(1).normal(size=(2, 96, 3))])
    block, (gaps,) = play(experts.MeanShift(1, effect=0.5), rows)
    slopes, curvatures = block.normal.mean(axis=0) - block.normal[1], block.normal.var(axis=0)
    coefficients = np.array([slopes[:t].sum(axis=0) / (curvatures[:t].sum(axis=0) + 3 / 0.25) for t in range(96)])
    assert_allclose(gaps[:, 0] / 1.7, (coefficients * (block.normal[0] - block.normal[1])).sum(axis=1), atol=1e-5)


def test_neighbours_vote_among_the_remembered_points():
    block, (gaps,) = play(experts.Neighbours((0.05,), (1,), blocks=2))
    for t in range(32, 96):
        start = t // 32 * 32
        offsets = (PAIRS[:, None, t, None] - PAIRS[:, start - 32 : t]) / block.unit[start - 1]
        near = np.exp(-(offsets**2).sum(axis=-1) / (2 * 0.05 * 2 * 3)).sum(axis=-1)
        votes = (near[:, 0] - near[:, 1]) / (near.sum(axis=1) + 4)
        assert_allclose(gaps[t, 0], 4 * (votes[0] - votes[1]), atol=1e-3)


def test_conditionals_match_a_fresh_fit_to_the_earlier_blocks():
    expert = experts.Conditionals(*[1] * 7, doubt=5, ridge=0.5, raw=0, gains=(2, 2), bend=3)
    block, (_, predictions, residuals, sizes, *_) = play(expert)
    points = np.concatenate([block.normal, np.ones((2, 96, 1))], axis=-1)
    earlier = points[:, :32].reshape(64, 4)
    moments = earlier.T @ earlier / 64
    precision = np.linalg.inv(moments + np.eye(4) * (0.5 * (1 + 9 / 64) / 64 + 1e-4))
    weighted = (points[:, 32:64] @ precision)[..., :3]
    expected = weighted / np.sqrt(np.diag(precision)[:3])
    assert_allclose(residuals[32:64], np.subtract(*expected.clip(-4, 4)), atol=1e-3)
    for t in range(32):
        shift = np.subtract(*block.normal[:, : 32 + t]).sum(axis=0) / (32 + t + 5 * 3)
        assert_allclose(predictions[32 + t] / 1.7, shift @ np.subtract(*weighted[:, t]), atol=1e-3)
        typical = np.exp((np.log(expected[:, : t + 1] ** 2 + 0.002) + 1.16).sum(axis=(0, 1)) / (2 * t + 4))
        assert_allclose(sizes[32 + t], np.subtract(*2 * np.log1p(expected[:, t] ** 2 / typical / 3)), atol=3e-3)


def test_landmarks_vote_with_their_own_labels_and_then_with_later_rows_too():
    block, (gaps,) = play(experts.Landmarks((0.05,), (1,), widening=1, doubt=4, blocks=1))
    leads, totals = np.repeat([1.0, -1.0], 32), np.ones(64)
    for start in (32, 64):
        rows = np.asarray(compressed((PAIRS - block.centre[start - 1]) / block.unit[start - 1]))
        offsets = rows[:, start : start + 32, None] - rows[:, :32].reshape(64, 3)
        near = np.exp(-(offsets**2).sum(axis=-1) / (2 * 0.05 * 3))
        assert_allclose(gaps[start : start + 32, 0], np.subtract(*4 * (near @ leads) / (near @ totals + 4)), atol=1e-3)
        given = (near / (near.sum(axis=-1, keepdims=True) + 0.01)).sum(axis=1)
        leads, totals = leads + given[0] - given[1], totals + given[0] + given[1]


def test_harmonics_match_a_spike_and_slab_fit_to_each_product():
    block, (gaps,) = play(experts.Harmonics(1, effect=0.5, odds=20, smoothness=1, fewest=7))
    orders, columns = np.repeat([1, 2], 3), np.tile(np.arange(3), 2)
    waves = 2**0.5 * np.cos(np.pi * orders * ((PAIRS - block.centre[31]) / block.unit[31] / 4 + 0.5)[..., columns])
    waves, shares = np.concatenate([waves, np.ones((2, 96, 1))], axis=-1), np.r_[1 / (orders + 1) / 3, 0.3]
    expected, columns = np.zeros(32), np.r_[columns, -1]
    for first, second in itertools.combinations(range(7), 2):
        product = waves[..., first] * waves[..., second]
        slope, curvature = np.subtract(*product[:, 32:64]).sum() / 2, (product[:, 32:64] ** 2).sum() / 4
        variance = 1 / (curvature + 1 / 0.25)
        odds = 20 * shares[first] * shares[second] * np.sqrt(variance / 0.25) * np.exp(slope**2 * variance / 2)
        coefficient = (columns[first] != columns[second]) * odds / (1 + odds) * slope * variance
        expected += coefficient * np.subtract(*product[:, 64:])
    assert not gaps[:64].any()
    assert_allclose(gaps[64:, 0] / 1.7, expected, atol=0.06 * abs(expected).max())


@pytest.mark.parametrize(("width", "budget", "count"), [(1, 99, 0), (2, 99, 1), (6, 99, 15), (9, 12, 18)])
def test_column_pairs_are_the_ones_named(width, budget, count):
    expert = experts.ColumnPairs(1, 1, 1, 1, budget=budget)
    block, (products, *_) = play(expert, np.random.default_rng(0).normal(size=(2, 32, width)))
    named = expert.pairs(width)
    assert len({*map(tuple, named)} & {*itertools.combinations(range(width), 2)}) == len(named) == count
    assert_allclose(products, np.subtract(*block.normal[..., named].prod(axis=-1)), atol=1e-5)


def test_a_panel_is_the_mean_of_its_gamblers_wealths():
    expert = experts.EachColumn("level", 1, experts.columns.level)
    panel = bj.Panel((expert,), slopes=(0.3, 1.0, 1e-9), slope_shares=(3, 1, 4), reserve=0.2, window=40)
    _, (gaps,) = play(expert)
    opening = np.array([3, 1, 4, 3, 1, 4])[:, None] / 16
    stakes, reserve, expected = 0.8 * opening * np.ones(3), 0.2, []
    for t, gap in enumerate(gaps):
        stakes = stakes * (1 + 0.98 * np.tanh(np.array([0.3, 1, 0, -0.3, -1, 0])[:, None] * gap / 2))
        expected.append(stakes.sum(axis=0).mean() + reserve)
        if t % 32 == 31:
            released = reserve / ((t // 32 + 8) * (1 + np.log1p(t // 32 / 8)))
            stakes, reserve = stakes + released * opening, reserve - released
    assert_allclose(np.exp(bj.run(panel, *PAIRS).log_wealth), expected, rtol=1e-4)


def test_the_sine_is_numpys():
    turns = np.linspace(-1, 1, 201, dtype=np.float32)
    assert_allclose(experts.columns._sine(turns), np.sin(np.pi * turns), atol=1e-6)


@pytest.mark.parametrize("scale", [1e-2, 1, 30])
def test_the_inverse_is_numpys(scale, rng):
    rows = rng.normal(size=(40, 9)) @ rng.normal(size=(9, 9))
    matrix = (scale * (rows.T @ rows / 360 + 0.01 * np.eye(9))).astype(np.float32)
    expected = np.linalg.inv(matrix.astype(float))
    assert_allclose(jax.jit(conditionals._inverse)(matrix), expected, atol=1e-3 * abs(expected).max())
