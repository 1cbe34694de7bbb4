"""The boundary-crossing tests: their thresholds by known values, their statistics against the definitions."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import spatial, special, stats

import betjax as bj
from betjax import competitors
from betjax.competitors import boundaries

X, Y = np.array([0, 0.5, -0.3, 1]), np.array([1, 1.5, 0.8, 0.2])
PAIRS = [100, 1000, 10000]


def products(xs, ys, bandwidth):
    def gram(a, b):
        return np.exp(-spatial.distance.cdist(a, b, "sqeuclidean") / (2 * bandwidth**2))

    return gram(xs, xs) + gram(ys, ys) - gram(xs, ys) - gram(ys, xs)


def running_mmd(xs, ys, bandwidth):
    return np.sqrt(np.diag(products(xs, ys, bandwidth).cumsum(0).cumsum(1))) / np.arange(1, len(xs) + 1)


@pytest.mark.parametrize(
    ("boundary", "times", "expected"),
    [
        (boundaries.darling_robbins_dkw, PAIRS, [0.52158062, 0.19078017, 0.06753193]),
        (boundaries.darling_robbins, PAIRS, [0.36108533, 0.13237407, 0.04702326]),
        (boundaries.manole_ramdas_mmd, PAIRS, [0.64518770, 0.23588780, 0.06075621]),
        (boundaries.manole_ramdas_ks, PAIRS, [0.55449754, 0.20101228, 0.05149681]),
        (boundaries.manole_ramdas_mmd_published, PAIRS, [2.23106101, 0.72960983, 0.23593103]),
        (boundaries.manole_ramdas_ks_published, PAIRS, [1.01605826, 0.33262813, 0.10761896]),
        (boundaries.stitched, [1, 10, 100], [2.91690000, 11.28316174, 37.91564240]),
    ],
)
def test_boundary_values(boundary, times, expected, x64):
    np.testing.assert_allclose(boundary(jnp.array(times, float), 0.05), expected, atol=1e-8)


def test_howard_ramdas_values(x64):
    times = jnp.array(PAIRS, float)
    np.testing.assert_allclose(boundaries.lil_constant(jnp.array([0.05, 0.025])), [8.122719, 8.622649], atol=2e-5)
    assert boundaries.lil_band(1000.0, boundaries.lil_constant(0.05), 100) == pytest.approx(0.082048, abs=1e-6)
    closed_form = 2 * boundaries.lil_band(times, 0.8 * math.log(1612 / 0.025), 10)
    np.testing.assert_allclose(closed_form, [0.53903657, 0.17488512, 0.05619556], atol=1e-8)
    assert np.all(boundaries.howard_ramdas(times, 0.05) < closed_form)


@pytest.mark.parametrize("alpha", [0.5, 0.05, 1e-6])
def test_the_mixture_martingale_has_reached_its_threshold_on_the_boundary(alpha, x64):
    spread = np.sqrt(np.geomspace(1e-3, 1e8, 50) + 1)
    z = boundaries.normal_mixture(spread**2 - 1, alpha) / spread
    assert np.all(np.log(2 / spread) + z**2 / 2 + special.log_ndtr(z) >= -np.log(alpha))


@pytest.mark.parametrize(
    "boundary", [boundaries.darling_robbins, boundaries.howard_ramdas, boundaries.manole_ramdas_ks]
)
def test_ks_boundary_keeps_its_level_by_the_exact_law_at_each_size(boundary):
    """A necessary condition that a wrong constant breaks long before a simulation would show it."""
    for size in (30, 64, 500, 4096):
        steps = math.floor(size * float(boundary(jnp.array(float(size)), 0.05))) + 1
        assert steps > size or 2 * math.comb(2 * size, size - steps) / math.comb(2 * size, size) < 0.05 / 100


@pytest.mark.parametrize("decimals", [0, 1, 6])
def test_ks_statistic_is_scipys_at_every_pair(decimals):
    xs, ys = (np.random.default_rng(0).normal([[0], [0.3]], size=(2, 1100))).round(decimals).astype("f")
    counts = [(np.cumsum(rows[:, None] <= np.r_[xs, ys], axis=0)) for rows in (xs, ys)]
    expected = abs(counts[0] - counts[1]).max(axis=1) / np.arange(1, 1101)
    assert expected[-1] == pytest.approx(stats.ks_2samp(xs, ys, method="asymp").statistic)
    np.testing.assert_allclose(bj.run(competitors.darling_robbins(), xs, ys).statistic, expected, atol=1e-6)


def test_kernel_statistics_known_values(x64):
    assert bj.run(competitors.manole_ramdas_mmd(1.0), X, Y).statistic[-1] == pytest.approx(0.42370091)
    info = bj.run(competitors.balsubramani_ramdas(1.0), X, Y)
    np.testing.assert_allclose(np.diff(info.statistic, prepend=0), [0, 0.55784444, 0, -0.59786801], atol=1e-8)


def test_kernel_statistics_follow_their_definitions_far_from_the_origin():
    xs, ys = (np.random.default_rng(0).normal([[[1000]], [[1000.5]]], size=(2, 600, 3))).astype("f")
    info = bj.run(competitors.manole_ramdas_mmd(2.0), xs, ys)
    np.testing.assert_allclose(info.statistic, running_mmd(xs, ys, 2.0), atol=1e-4)
    terms = np.diag(products(xs, ys, 2.0), 1)[::2]
    info = bj.run(competitors.balsubramani_ramdas(2.0), xs, ys)
    np.testing.assert_allclose(info.statistic[1::2], terms.cumsum(), atol=1e-3)
    np.testing.assert_allclose(info.time[1::2], (terms**2).cumsum(), atol=1e-3)


def test_mmd_sets_aside_the_pairs_that_chose_its_bandwidth():
    xs, ys = (1e-3 * np.random.default_rng(0).normal([[[50]], [[50.5]]], size=(2, 256, 3))).astype("f")
    xs[:70] = ys[:70] = 0.05
    state, info = bj.run_with_state(competitors.manole_ramdas_mmd(capacity=256), xs, ys)
    bandwidth = float(state[0].median.update(np.stack([xs, ys], 1)[-1:], False)[1][0])
    np.testing.assert_array_equal(info.time, np.maximum(np.arange(1, 257) - 86, 0))
    np.testing.assert_allclose(info.statistic[86:], running_mmd(xs[86:], ys[86:], bandwidth), atol=1e-4)


def test_linear_mmd_is_a_sum_of_fair_signs_even_while_it_learns_its_bandwidth():
    pairs = np.random.default_rng(0).normal(size=(6, 2, 3)).astype("f")
    swaps = np.array(list(itertools.product([0, 1], repeat=6)))
    xs, ys = pairs[np.arange(6), swaps], pairs[np.arange(6), 1 - swaps]
    info = jax.vmap(bj.run, (None, 0, 0))(competitors.balsubramani_ramdas(), xs, ys)
    terms = np.diff(info.statistic, prepend=0)[:, 1::2]
    np.testing.assert_allclose(terms, terms[0] * (-1) ** (swaps[:, ::2] + swaps[:, 1::2]), atol=1e-6)
    assert abs(terms).min() > 1e-3


def test_settings_that_would_void_the_guarantee_are_refused():
    with pytest.raises(ValueError, match=r"within \[0, 1\]"):
        competitors.manole_ramdas_mmd(kernel="polynomial")
    with pytest.raises(ValueError, match="one column"):
        bj.run(competitors.howard_ramdas(), np.zeros((5, 2)), np.zeros((5, 2)))
    with pytest.raises(ValueError, match="function of time and alpha"):
        competitors.darling_robbins(boundary="dkw")
