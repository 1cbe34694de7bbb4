"""The test of fit on data in hand: as they come, sorted, from Markov chains, and wrongly given."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import betjax as bj
from betjax.api.support import find_edges


def normal(z):
    return 1e9 - jnp.sum((z - 1e6) ** 2) / 2


def fit(z, **options):
    return bj.goodness_of_fit_test(z + 1e6, normal, **options)


def chain(rng, rows=2000, memory=0.9, chains=1):
    noise = rng.normal(size=(rows // chains + 1000, chains)) * (1 - memory**2) ** 0.5
    return signal.lfilter([1], [1, -memory], noise, axis=0)[1000:].ravel()


def metropolis(rng, rows=1000):
    states = [rng.normal()]
    for step, luck in zip(6 * rng.normal(size=rows), rng.exponential(size=rows), strict=True):
        states.append(states[-1] + step * ((states[-1] + step) ** 2 - states[-1] ** 2 < 2 * luck))
    return np.array(states)


NULLS = {
    "independent": lambda rng: rng.normal(size=300),
    "sorted": lambda rng: np.sort(rng.normal(size=300)),
    "chain": chain,
    "slow chain": lambda rng: chain(rng, 500, 0.99),
    "long slow chain": lambda rng: chain(rng, 5000, 0.99),
    "short chain": lambda rng: chain(rng, 30),
    "chains by turns": lambda rng: chain(rng, memory=0.98, chains=50),
    "metropolis": metropolis,
    "sorted metropolis": lambda rng: np.sort(metropolis(rng)),
    "every row thrice": lambda rng: np.tile(rng.normal(size=200), 3),
}


@pytest.mark.parametrize("name", NULLS)
@pytest.mark.slow
def test_draws_from_the_density_are_quiet(name):
    assert sum(fit(NULLS[name](np.random.default_rng(seed))).rejected for seed in range(20)) <= 1


def test_the_same_chains_raise_alarms_if_vouched_for():
    assert sum(fit(chain(np.random.default_rng(seed), 500, 0.99), independent=True).rejected for seed in range(5)) > 2


def test_a_misfit_is_found_in_any_order_and_in_a_chain(rng):
    skewed = rng.exponential(size=400) - 1
    assert "does not fit the density" in repr(fit(skewed))
    assert fit(np.sort(skewed)).rejected
    shifted = fit(chain(rng, 4000) + 1)
    assert shifted.rejected
    assert "Markov chain" in shifted.notes[0]
    assert "Cannot tell" in repr(fit(np.cumsum(rng.normal(size=300))))


def in_a_box(z):
    """Uniform on (2, 5), exponential above 0, and exponential below 1."""
    return jnp.where((z[0] > 2) & (z[0] < 5) & (z[1] > 0) & (z[2] < 1), z[2] - z[1], -jnp.inf)


@pytest.mark.slow
def test_edges_of_the_support_cost_neither_level_nor_power():
    def draw(seed, shape=1.0, above=1.0, below=1.0):
        rng = np.random.default_rng(seed)
        return np.c_[2 + 3 * rng.beta(shape, shape, 400), rng.exponential(above, 400), 1 - rng.exponential(below, 400)]

    assert sum(bj.goodness_of_fit_test(draw(seed), in_a_box).rejected for seed in range(20)) <= 1
    for change in ({"shape": 0.6}, {"above": 1.6}, {"below": 0.6}):
        assert bj.goodness_of_fit_test(draw(0, **change), in_a_box).rejected, change
    assert bj.goodness_of_fit_test(draw(0, above=1) - [0, 0.05, 0], in_a_box).rejected


def test_a_slanted_edge_is_not_taken_for_a_box(rng):
    triangle = rng.dirichlet([1, 1, 1], 300)[:, :2]
    edges = find_edges(triangle, lambda rows: (rows > 0).all(axis=1) & (rows.sum(axis=1) < 1))
    assert edges.tolist() == [[0, 0], [np.inf, np.inf]]


def test_a_declared_unit_counts_once(rng):
    table = pd.DataFrame({"user": np.arange(500) % 50, "z": np.tile(rng.normal(size=50), 10) + 1e6})
    assert len(bj.goodness_of_fit_test(table, normal, unit="user").log_wealth) == 50
    timed = table.assign(step=rng.permutation(500))
    assert len(bj.goodness_of_fit_test(timed, normal, unit="user", time="step").log_wealth) == 50


def test_a_declared_clock_puts_a_shuffled_chain_back_in_order(rng):
    table = pd.DataFrame({"step": np.arange(2000), "z": chain(rng) + 1e6}).sample(frac=1, random_state=0)
    assert "Markov chain" in bj.goodness_of_fit_test(table, normal, time="step").notes[0]


@pytest.mark.parametrize(
    ("z", "log_density", "message"),
    [
        ([1.0, -2.0, 3.0], jnp.log, "NaN at row 1"),
        ([1.0, np.nan, 3.0], normal, "row 1 of z.*missing"),
        ([1.0, 2.0], stats.norm.logpdf, "written in JAX"),
        (np.ones((9, 2)), jnp.square, "sum over the columns"),
        (["a", "b"], normal, "only numbers"),
        (np.ones((2, 300)), normal, "at most 256"),
        ([1.0, 2.0], 0.5, "JAX function"),
    ],
)
def test_mistakes_are_named(z, log_density, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bj.goodness_of_fit_test(z, log_density)
