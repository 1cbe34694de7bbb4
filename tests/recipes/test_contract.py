"""Every recipe passes the one contract suite, and the suite catches tests that break it."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import betjax as bj
from betjax import bettors, payoffs, testing, witnesses


def first_column(point):
    return point[0]


def cauchy_kernel(a, b):
    return 1 / (1 + jnp.sum((a - b) ** 2))


# name: (how to build it, the number of columns)
RECIPES = {
    "auto": (bj.auto, 3),
    "columnwise": (bj.columnwise, 1),
    "auto-with-guests": (lambda: bj.auto(witnesses.Fixed(jnp.sin), bj.neural(replay=16).witness), 2),
    "many-scores": (lambda: bj.Game(witnesses.Fixed(jnp.cos), bettor=bettors.AGRAPA()), 3),
    "neural": (bj.neural, 3),
    "deep-kernel": (lambda: bj.deep_kernel(trainer=bj.Trainer(batch_size=8, replay=24)), 3),
    "on-features": (lambda: bj.Game(witnesses.OnFeatures(witnesses.Fixed(first_column), jnp.sin)), 3),
    "kernel": (bj.kernel_mmd, 3),
    "kernel-erm": (lambda: bj.kernel_mmd("erm", 1.0), 3),
    "kernel-oga-laplace-past-capacity": (lambda: bj.kernel_mmd("oga", capacity=8, kernel="laplace"), 3),
    "kernel-own-past-capacity": (lambda: bj.kernel_mmd("rescaled", capacity=8, kernel=cauchy_kernel), 3),
    "kernel-polynomial": (lambda: bj.kernel_mmd("erm", kernel="polynomial", payoff=payoffs.Sigmoid(slope=0.1)), 3),
    "ks-past-capacity": (lambda: bj.kolmogorov_smirnov(capacity=50), 1),
    "ks-grid": (lambda: bj.kolmogorov_smirnov(thresholds=[-1, 0, 1], bettor=bettors.UniversalPortfolio()), 1),
    "bounded-mean": (lambda: bj.bounded_mean([0, -5, 2], 7), 3),
    "pool": (
        lambda: bj.pool(bj.Game(witnesses.Fixed(first_column)), bj.kernel_mmd(kernel="linear"), weights=[1, 3]),
        3,
    ),
}


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.slow
def test_recipe_keeps_the_contract(name):
    build, width = RECIPES[name]
    testing.check(build, width=width, sizes=(3, 5))
    test = build()
    assert np.ptp(bj.run(test, *testing.example_pairs(test, width)).log_wealth) > 0.1, "it never bet"


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_precision_follows_the_data_in_64_bit_mode(name, dtype, x64):
    build, width = RECIPES[name]
    test = build()
    xs = jax.ShapeDtypeStruct((10, width), dtype)
    assert jax.eval_shape(bj.run, test, xs, xs).log_wealth.dtype == dtype


def standard_normal(z):
    return -jnp.sum(z**2) / 2


def x_given_z(key, z):
    return z + jax.random.normal(key, z.shape)


def two_streams(test, xs, ys):
    return bj.run(test, xs, ys)


SMALL = bj.Trainer(steps=1, batch_size=8)
ODD = witnesses.Fixed(lambda point: jnp.prod(jnp.stack(jax.tree.leaves(point)), axis=0).sum())

# name: (the test, how to run it on two arrays). Finer checks of the networks and of `auto` lie with their own tests.
SMOOTH = {
    **{name: (RECIPES[name][0](), two_streams) for name in ("kernel", "kernel-erm", "pool")},
    "kernel-oga": (bj.kernel_mmd("oga", kernel="laplace"), two_streams),
    "kernel-rescaled": (bj.kernel_mmd("rescaled", kernel="polynomial"), two_streams),
    "bounded-mean": (bj.bounded_mean(-6, 6), two_streams),
    "neural": (bj.neural((lambda key, z: jnp.ones(z.shape), jnp.dot), steps=1, batch_size=8), two_streams),
    "deep-kernel": (bj.deep_kernel(bj.networks.Embedding(4, 1), trainer=SMALL), two_streams),
    "goodness-of-fit": (bj.goodness_of_fit(standard_normal), lambda test, xs, ys: bj.run(test, ys)),
    "symmetry": (bj.symmetry(ODD), lambda test, xs, ys: test.run(ys)),
    "independence": (bj.independence(ODD), lambda test, xs, ys: test.run((xs, xs + ys))),
    "model-x": (bj.conditional_independence(x_given_z, ODD), lambda test, xs, ys: test.run((ys, ys, xs))),
}


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.slow
def test_gradients_in_data_and_settings_match_finite_differences(name, x64):
    test, run = SMOOTH[name]
    rng = np.random.default_rng(0)
    xs, ys = rng.normal(size=(2, 24, 2))
    inputs = jax.tree.map(lambda leaf: np.asarray(leaf, float), (test, xs, 1.3 * ys + 0.6))

    @jax.jit
    def along(inputs, direction):
        return jax.jvp(lambda inputs: run(*inputs).log_wealth[-1], (inputs,), (direction,))

    for moved in (slice(1), slice(1, None)) if jax.tree.leaves(test) else (slice(1, None),):
        direction = list(jax.tree.map(np.zeros_like, inputs))
        direction[moved] = jax.tree.map(lambda leaf: leaf * rng.normal(size=leaf.shape), inputs[moved])
        direction = tuple(direction)
        up, down = (along(optax.tree.add_scale(inputs, step, direction), direction)[0] for step in (1e-6, -1e-6))
        slope = float(along(inputs, direction)[1])
        assert abs(slope) > 1e-4
        assert slope == pytest.approx(float(up - down) / 2e-6, rel=1e-3)


def test_the_gradient_of_ranks_follows_a_shift_and_a_scaling():
    test = bj.auto()  # which holds all of columnwise()
    xs, ys = np.random.default_rng(0).normal(size=(2, 256, 1)).astype(np.float32)

    @jax.jit
    def along(change, direction):
        def final(change):
            return bj.run(test, xs, ys * (1 + change[0]) + change[1]).log_wealth[-1]

        return jax.jvp(final, (change,), (direction,))

    for direction in np.eye(2, dtype=np.float32):
        (down, _), (_, slope), (up, _) = (along(size * direction, direction) for size in (0.7, 0.8, 0.9))
        assert 0.5 < slope / ((up - down) / 0.2) < 2


@pytest.mark.parametrize(
    "test",
    [
        bj.kolmogorov_smirnov(),
        bj.kolmogorov_smirnov(thresholds=[0.0]),
        bj.competitors.nearest_neighbours(),
        bj.competitors.kd_switch(2),
    ],
    ids=["ks", "ks-grid", "nearest-neighbours", "kd-switch"],
)
def test_a_step_function_refuses_its_gradient(test):
    with pytest.raises(TypeError, match="no useful gradient"):
        jax.eval_shape(jax.grad(lambda ys: bj.run(test, np.zeros(8), ys).log_wealth[-1]), np.ones(8, np.float32))


class LearnsFirst(bj.Witness):
    """Scores each pair with a direction that has already seen it."""

    def init(self, key, example):
        return jnp.zeros_like(example)

    def gaps(self, state, xs, ys):
        directions = state + jnp.cumsum(xs - ys, axis=0)
        return directions[-1], jnp.sum(directions * (xs - ys), axis=1) / 100


class ScalesByTheBlock(bj.Witness):
    """Fair, but reads later rows of its block."""

    def gaps(self, state, xs, ys):
        return state, (xs - ys)[:, 0] / jnp.sqrt(jnp.mean(xs**2 + ys**2))


class SquashedMean(witnesses.BoundedMean):
    """Fair under swaps, but not when only the means are equal."""

    def gaps(self, state, xs, ys):
        state, gaps = super().gaps(state, xs, ys)
        return state, jnp.tanh(5 * gaps)


class Lopsided(bj.Payoff):
    def squash(self, state, gap):
        return 3 * jnp.exp(gap / 4)


class Reckless(bj.Bettor):
    def bet(self, state):
        return jnp.array(7.0)


class Hoarder(bj.Witness):
    """Does its worst within the per-pair protocol."""

    def init(self, key, example):
        return example

    def score(self, state, point):
        return 1 + jnp.sum(jnp.abs(point - state))

    def learn(self, state, x, y):
        return x


def test_suite_catches_a_witness_that_learns_before_it_bets():
    with pytest.raises(AssertionError, match="not fair"):
        testing.check(LearnsFirst())


def test_suite_catches_lookahead_and_disagreement_with_step():
    test = bj.Game(ScalesByTheBlock())
    pairs = testing.example_pairs(test)
    testing.check_fairness(test, pairs)
    with pytest.raises(AssertionError, match="later rows"):
        testing.check_no_lookahead(test, pairs)
    with pytest.raises(AssertionError, match="run and step disagree"):
        testing.check_run_matches_step(test, pairs)


def test_suite_catches_a_squashed_payoff_under_equal_means():
    with pytest.raises(AssertionError, match="equal means"):
        testing.check(SquashedMean())


def test_suite_catches_a_recipe_that_retraces():
    with pytest.raises(AssertionError, match="traced again"):
        testing.check_no_retrace(lambda: bj.Game(witnesses.Fixed(lambda point: point[0])), (np.ones((8, 1)),) * 2)


def test_the_game_makes_careless_parts_fair():
    testing.check(bj.Game(Hoarder(), Lopsided(), Reckless()), sizes=(3, 5))


def test_suite_catches_a_cheat_that_only_larger_rounds_allow():
    class CentresOnTheCrowd(bj.Witness):
        def compare(self, state, rounds):
            rows = rounds.flat()
            centre = rows[2:].mean(axis=0) if rounds.size > 2 else 0
            return state, rounds.gaps(jnp.sum((rows - centre) ** 2, axis=-1, keepdims=True))

    test = bj.Game(CentresOnTheCrowd(), bettor=bettors.Constant())
    testing.check(test)
    with pytest.raises(AssertionError, match="not fair"):
        testing.check(test, sizes=(3,))


def test_a_longer_check_catches_a_late_cheat():
    class LateCheat(bj.Witness):
        def init(self, key, example):
            return 0

        def gaps(self, seen, xs, ys):
            gaps = (ys - xs)[:, 0]
            return seen + len(xs), jnp.where(seen + jnp.arange(len(xs)) < 300, gaps, abs(gaps))

    bj.testing.check(LateCheat())
    with pytest.raises(AssertionError, match="not fair"):
        bj.testing.check(LateCheat(), length=400)


class InBlocksOfEight(bj.Witness):
    @property
    def block_size(self):
        return 8


def test_suite_catches_a_witness_that_takes_every_block_for_a_whole_one():
    class Rounding(InBlocksOfEight):
        def init(self, key, example):
            return 0

        def gaps(self, seen, xs, ys):
            gaps = (xs - ys)[:, 0] * jnp.cos(seen + jnp.arange(len(xs)))
            return seen + (1 if len(xs) == 1 else self.block_size), gaps

    with pytest.raises(AssertionError, match="depends on where the stream is cut"):
        testing.check(Rounding())


class MasksTooLate(InBlocksOfEight):
    """Its block holds each row's distance from itself, which it never uses. A single step holds none."""

    def gaps(self, state, xs, ys):
        centres = xs + ys
        distances = jnp.linalg.norm(centres[1:, None] - centres[None, :-1], axis=-1)
        return state, (xs - ys)[:, 0] + 0 * distances.sum()


class LearnsUnseen(InBlocksOfEight):
    """Within a block, its gradient misses what it learns."""

    def init(self, key, example):
        return jnp.zeros(example.shape)

    def gaps(self, total, xs, ys):
        earlier = total + jnp.tri(len(xs), k=-1) @ jax.lax.stop_gradient(xs - ys)
        return total + (xs - ys).sum(axis=0), jnp.sum(earlier * (xs - ys), axis=1) / 10


@pytest.mark.parametrize(
    ("witness", "message"),
    [(MasksTooLate(), "finite by step, but not by run"), (LearnsUnseen(), "gradients.*disagree")],
)
@pytest.mark.slow
def test_suite_catches_a_gradient_that_blocks_spoil(witness, message):
    with pytest.raises(AssertionError, match=message):
        testing.check(witness)
    testing.check(witness, gradients=False)


@pytest.mark.parametrize(
    ("witness", "message"),
    [
        (witnesses.Fixed(lambda point: jnp.sqrt(jnp.maximum(point[0], 0))), "not finite"),
        (witnesses.KolmogorovSmirnov(16), "cannot be differentiated"),
    ],
)
@pytest.mark.slow
def test_a_gradient_is_required_only_on_request(witness, message):
    testing.check(witness, width=1, length=12)
    with pytest.raises(AssertionError, match=message):
        testing.check(witness, width=1, length=12, gradients=True)


class Overflows(bj.Bettor):
    def init(self, dtype):
        return jnp.zeros((), dtype)

    def bet(self, state):
        return state

    def learn(self, state, payoff):
        return jnp.log(payoff)


class Rooted(bj.Payoff):
    def squash(self, state, gap):
        return jnp.sqrt(gap)


@pytest.mark.parametrize(("sound", "broken"), [(bettors.AGRAPA(), Overflows()), (payoffs.Linear(), Rooted())])
@pytest.mark.slow
def test_suite_takes_a_bettor_or_a_payoff_alone(sound, broken):
    testing.check(sound, gradients=True)
    with pytest.raises(AssertionError, match="NOT_FINITE"):
        testing.check(broken)


def test_suite_names_what_it_takes():
    with pytest.raises(TypeError, match="a payoff or a bettor"):
        testing.check(bj.kernels.Gaussian())
