"""A stream gives the same reports however it is cut, and the same gradient however long it is."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import betjax as bj

KEY = jax.random.key(0)
XS, YS = np.random.default_rng(0).normal(size=(2, 200, 2)).astype(np.float32) * np.float32([[[1]], [[2]]])


class FromTheLast(bj.Witness):
    """The distance from the last x, which has no slope if a row is repeated."""

    scale: float = 0.5

    def init(self, key, example):
        return jnp.ones(example.shape)

    def score(self, last, point):
        return -jnp.linalg.norm(self.scale * (point - last))

    def learn(self, last, x, y):
        return x

    @property
    def block_size(self):
        return 8


class Lagging(bj.Witness):
    """Takes up what it has learned only at the end of a block, so a block that crosses one would show."""

    def init(self, key, example):
        return jnp.zeros(example.shape), jnp.zeros(example.shape), 0

    def gaps(self, state, xs, ys):
        used, learned, seen = state
        contrasts, seen = abs(xs) - abs(ys), seen + len(xs)
        learned += contrasts.sum(axis=0) / 20
        return (jnp.where(seen % 8 == 0, learned, used), learned, seen), contrasts @ used

    @property
    def block_size(self):
        return 8


class Unclocked(bj.BettingTest):
    """A test that does not say how many rounds it has read."""

    inner: bj.Game = bj.Game(Lagging())

    def init(self, key, example):
        return self.inner.init(key, example)

    def advance(self, state, xs, ys):
        return self.inner.play(state, bj.Rounds(xs, ys))

    @property
    def block_size(self):
        return 8


LAST, LAGGING = bj.Game(FromTheLast()), bj.Game(Lagging())


def stepped(test, xs, ys):
    return jax.lax.scan(test.step, test.init(KEY, xs[0]), (xs, ys))[1]


def in_pieces(test, xs, ys, cuts, **options):
    state, reports = None, []
    for start, stop in itertools.pairwise([0, *cuts, len(xs)]):
        state, info = bj.run_with_state(test, xs[start:stop], ys[start:stop], state=state, **options)
        reports.append(info)
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), *reports)


def slopes(run, length=21, test=LAST):
    found = jax.grad(lambda test, xs: run(test, xs, YS[:length]).log_wealth[-1], (0, 1))(test, XS[:length])
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(found)])


@pytest.mark.parametrize(
    ("length", "run"),
    [(5, bj.run), (21, bj.run), (21, jax.jit(bj.run)), (59, lambda *given: bj.run(*given, remat=True))],
    ids=["short", "plain", "under jit", "remat"],
)
@pytest.mark.slow
def test_the_gradient_is_that_of_stepping_at_any_length(length, run):
    assert_allclose(slopes(run, length), slopes(stepped, length), atol=1e-4, equal_nan=False)


def test_the_gradient_reaches_a_value_that_a_function_closes_over():
    def final(scale, run):
        class Closed(FromTheLast):
            def score(self, last, point):
                return -jnp.linalg.norm(scale * (point - last))

        return run(bj.Game(Closed()), XS[:5], YS[:5]).log_wealth[-1]

    assert_allclose(jax.grad(final)(0.5, bj.run), jax.grad(final)(0.5, stepped), atol=1e-5, equal_nan=False)


def test_the_smooth_stopping_time_has_a_gradient_at_any_length():
    slope = jax.grad(bj.smooth_stopping_time)(LAST, XS[:5], YS[:5], 0.5).witness.scale
    up, down = (bj.smooth_stopping_time(bj.Game(FromTheLast(0.5 + h)), XS[:5], YS[:5], 0.5) for h in (0.01, -0.01))
    assert_allclose(slope, (up - down) / 0.02, rtol=0.02, equal_nan=False)


@pytest.mark.parametrize("test", [LAGGING, Unclocked()], ids=["game", "no clock"])
def test_a_run_resumes_at_every_place_in_a_block(test):
    resumed = in_pieces(test, XS[:189], YS[:189], range(21, 189, 21))
    assert_allclose(resumed.log_wealth, bj.run(test, XS[:189], YS[:189]).log_wealth, atol=1e-4)


@pytest.mark.parametrize(
    "test",
    [
        bj.neural(),
        bj.auto(),
        bj.kernel_mmd(capacity=32),
        bj.pool(LAGGING, bj.kernel_mmd(capacity=32)),
        bj.Tolerant(LAGGING, 0.05),
        bj.ShiryaevRoberts(LAGGING, 100),
        bj.competitors.manole_ramdas_mmd(capacity=200),
        bj.intervals.MMD(bandwidth=1.0, capacity=32),
    ],
    ids=["neural", "auto", "kernel", "pool", "tolerant", "detector", "crossing", "interval"],
)
@pytest.mark.slow
def test_advance_takes_chunks_of_any_size(test):
    chunks = XS.reshape(4, 50, 2), YS.reshape(4, 50, 2)
    _, info = jax.lax.scan(lambda state, chunk: test.advance(state, *chunk), test.init(KEY, XS[0]), chunks)
    whole = bj.run(test, XS, YS)
    assert not info.fault.any()
    assert_allclose(info[0].reshape(whole[0].shape), whole[0], rtol=1e-3, atol=5e-3)


def test_playing_across_the_end_of_a_block_is_a_fault():
    state, play = LAGGING.init(KEY, XS[0]), jax.jit(bj.Game.play)
    state, first = play(LAGGING, state, bj.Rounds(XS[:5], YS[:5]))
    _, second = play(LAGGING, state, bj.Rounds(XS[5:10], YS[5:10]))
    assert not first.fault.any()
    assert (second.fault == bj.Fault.BAD_CUT).all()


@pytest.mark.slow
def test_a_gradient_passes_through_a_cut():
    resumed = slopes(lambda *given: in_pieces(*given, [3], remat=True), 62)
    assert_allclose(resumed, slopes(stepped, 62), atol=1e-4, equal_nan=False)


@pytest.mark.slow
def test_a_resumed_gradient_is_truncated_where_an_unbroken_one_is():
    state, _ = bj.run_with_state(LAST, XS[:3], YS[:3])

    def resumed(xs):
        return bj.run_with_state(LAST, xs[3:], YS[3:40], state=state, truncate=16)[1].log_wealth[-1]

    whole = jax.grad(lambda xs: bj.run(LAST, xs, YS[:40], truncate=16).log_wealth[-1])(XS[:40])
    assert_allclose(jax.grad(resumed)(XS[:40])[3:], whole[3:], atol=1e-5, equal_nan=False)
    assert not np.allclose(whole.ravel(), slopes(stepped, 40)[-80:], atol=1e-3)


def test_a_state_that_does_not_fit_is_refused():
    state = LAST.init(KEY, XS[0])
    with pytest.raises(ValueError, match="either state or key"):
        bj.run_with_state(LAST, XS, YS, state=state, key=KEY)
    for test, width in ((LAGGING, 2), (LAST, 1)):
        with pytest.raises(ValueError, match="not a state of this Game"):
            bj.run_with_state(test, XS[:, :width], YS[:, :width], state=state)
