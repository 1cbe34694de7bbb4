"""The blocked and incremental witnesses against slow, obviously right ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import betjax as bj
from betjax import kernels, witnesses
from betjax.witnesses.bandwidth import StreamingMedian


def shifted(n, width=2, shift=0.5, seed=0):
    xs, ys = np.random.default_rng(seed).normal(size=(2, n, width))
    return xs, ys + shift


def products(xs, ys, width=1.5):
    def k(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean") / (2 * width**2))

    return k(xs, xs) + k(ys, ys) - k(xs, ys) - k(ys, xs)


def slow_erm(h):
    return [0] + [h[t, :t].sum() / (2 * np.sqrt(h[:t, :t].sum())) for t in range(1, len(h))]


def slow_oga(h):
    weights, gaps = np.zeros(len(h)), []
    for t in range(len(h)):
        gaps.append(weights @ h[t])
        weights[t] = (2 * np.trace(h[: t + 1, : t + 1])) ** -0.5
        weights /= max(1, 2 * np.sqrt(weights @ h @ weights))
    return gaps


@pytest.mark.parametrize(("strategy", "slow"), [("erm", slow_erm), ("oga", slow_oga)])
def test_kernel_strategies_match_the_full_gram_matrix_far_from_the_origin(strategy, slow):
    xs, ys = (np.float32(rows + 1e4) for rows in shifted(200))
    assert_allclose(bj.run(bj.kernel_mmd(strategy, 1.5), xs, ys).payoff, slow(products(xs, ys)), atol=2e-5)


def test_past_capacity_the_kernel_witness_is_a_sliding_window():
    xs, ys = shifted(70)
    test = bj.kernel_mmd(bandwidth=1.5, capacity=16, payoff=bj.payoffs.Sigmoid(bj.payoffs.clip, 0.5))
    state, info = bj.run_with_state(test, xs, ys)
    h = products(xs, ys)
    assert_allclose(2 * info.payoff[1:], [h[t, max(0, t // 16 * 16 - 16) : t].mean() for t in range(1, 70)], atol=1e-5)
    assert (info.saturated == (np.arange(1, 71) > 16)).all()
    assert state.witness.weights.size == 32


@pytest.mark.parametrize(
    "test", [bj.kernel_mmd(capacity=64), bj.kernel_mmd("erm", capacity=64), bj.kolmogorov_smirnov(64)]
)
def test_a_difference_that_starts_past_capacity_is_found(test):
    xs, ys = shifted(1500, width=1, shift=2.0 * (np.arange(1500)[:, None] >= 500))
    log_wealth = bj.run(test, xs, ys).log_wealth
    assert log_wealth[-1] - log_wealth[500] > 30


@pytest.mark.parametrize(
    ("kernel", "slow"),
    [
        (kernels.Gaussian(2), lambda a, b: np.exp(-cdist(a, b, "sqeuclidean") / 8)),
        (kernels.Laplace(2), lambda a, b: np.exp(-cdist(a, b) / 2)),
        (kernels.Linear(), lambda a, b: a @ b.T),
        (kernels.Polynomial(3, 0.5), lambda a, b: (0.5 + a @ b.T) ** 3),
        (kernels.Custom(jnp.dot), lambda a, b: a @ b.T),
    ],
)
def test_kernels(kernel, slow):
    a, b = shifted(7, 3)
    assert_allclose(kernel.gram(jnp.asarray(a), jnp.asarray(b[:5])), slow(a, b[:5]), atol=1e-4)


@pytest.mark.parametrize("wild", [1e4, 1e9, 1e15])
def test_repeated_outliers_do_not_overflow_the_gaussian_kernel(wild):
    xs, ys = shifted(200, 10)
    xs[::7], ys[3::7] = wild * np.linspace(1, 2, 10), wild * np.linspace(1, 2, 10)
    info = bj.run(bj.kernel_mmd(bandwidth=3), xs, ys)
    assert not info.fault.any()
    assert info.log_wealth[-1] > 3


@given(arrays(np.float32, (40, 2, 1), elements=st.sampled_from([0, 0, 0, 0, 1, 2.5, 7])))
def test_streaming_median_is_the_median_of_nonzero_distances(pairs):
    _, bandwidths = jax.jit(StreamingMedian.update)(StreamingMedian.empty(1, np.float32), pairs, True)
    groups, expected = [], []
    for t, pair in enumerate(pairs):
        distances = cdist(pair, pairs[max(t - 1, 0)]).ravel()
        groups += [distances[distances > 0]] if distances.any() else []
        expected.append(np.quantile(np.concatenate(groups[:16]), 0.5, method="lower") if groups else 1)
    assert_allclose(bandwidths, expected, rtol=1e-6)


def test_median_bandwidth_waits_out_constant_data():
    xs, ys = (1e-3 * rows * (np.arange(400)[:, None] >= 200) for rows in shifted(400, shift=1))
    log_wealth = bj.run(bj.kernel_mmd(), xs + 7, ys + 7).log_wealth
    assert (log_wealth[:200] == 0).all()
    assert log_wealth[-1] > 10


@given(arrays(np.float32, (2, 30), elements=st.integers(0, 6)))
def test_kolmogorov_smirnov_matches_a_search_over_thresholds(data):
    xs, ys = data
    expected = [0]
    for t in range(1, 30):
        past = data[:, max(0, t - 12) : t]
        thresholds = np.unique(past)
        excess = np.array([(past[0] <= u).sum() - (past[1] <= u).sum() for u in thresholds])
        best = abs(excess).argmax()
        expected.append(np.sign(excess[best]) * (int(xs[t] <= thresholds[best]) - int(ys[t] <= thresholds[best])))
    assert_allclose(bj.run(bj.kolmogorov_smirnov(12), xs, ys).payoff, expected)


@pytest.mark.parametrize("strategy", [witnesses.ERM(), witnesses.OGA(), witnesses.MeanEmbedding()])
def test_a_kernel_witness_taken_from_a_state_scores_the_next_pair(strategy):
    xs, ys = shifted(21)
    test = bj.Game(witnesses.KernelMMD(strategy=strategy, memory=64), bj.payoffs.Sigmoid(bj.payoffs.clip))
    state, _ = bj.run_with_state(test, xs[:20], ys[:20])
    scores = test.scores(state, np.stack([xs[20], ys[20]]))
    assert_allclose(scores[0] - scores[1], test.step(state, (xs[20], ys[20]))[1].payoff, atol=1e-6)


def test_no_gram_matrix_is_held_even_for_a_gradient():
    xs = jax.ShapeDtypeStruct((6000, 10), np.float32)
    final = jax.grad(lambda test, xs, ys: bj.run(test, xs, ys).log_wealth[-1])
    for function, share in ((bj.run, 0.05), (final, 0.5)):
        memory = jax.jit(function).lower(bj.kernel_mmd(bandwidth=1), xs, xs).compile().memory_analysis()
        assert memory.temp_size_in_bytes < share * 4 * 6000**2


def test_streams_whose_bandwidths_settle_at_different_times_can_be_batched():
    xs, ys = np.random.default_rng(0).normal([[[[0]]], [[[0.5]]]], size=(2, 2, 200, 3))
    xs[1, :100] = ys[1, :100] = 1

    def final(x, y):
        return bj.run(bj.kernel_mmd(), x, y).log_wealth[-1]

    values, slopes = jax.vmap(jax.value_and_grad(final))(xs, ys)
    np.testing.assert_allclose(values, [final(x, y) for x, y in zip(xs, ys, strict=True)], atol=1e-3)
    np.testing.assert_allclose(jax.grad(lambda xs: jax.vmap(final)(xs, ys).sum())(xs), slopes, atol=1e-3)
