"""Games on one stream: goodness of fit, model-X, a user's own null, and the checks that take them all."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import betjax as bj
from betjax import testing
from betjax.witnesses import stein

KEY = jax.random.key(0)


def normal(z):
    return 7 - jnp.sum(z**2) / 2


def exponential(z):
    return jnp.where(z[0] > 0, -z[0], -jnp.inf)


def x_given_z(key, z):
    return z[:1] + jax.random.normal(key, (1,))


class Normal(bj.sources.Source):
    scale: float = 1.0

    def draw(self, key, times):
        return self.scale * jax.random.normal(key, (len(times), 1))


class Confounded(bj.Component):
    effect: float

    def __call__(self, key, n):
        z, x_noise, y_noise = jax.random.normal(key, (3, n, 1))
        return z + x_noise, z + self.effect * x_noise + y_noise, z


def product(point):
    x, y, z = point
    return jnp.sum((x - z) * (y - z))


@pytest.mark.slow
def test_goodness_of_fit_keeps_the_contract():
    testing.check(lambda: bj.goodness_of_fit(normal))


def test_it_stays_fair_on_a_bounded_support_and_an_impossible_row_rejects():
    test, rows = bj.goodness_of_fit(exponential), np.random.default_rng(0).gamma(4, 0.5, (32, 1)).astype(np.float32)
    state, info = bj.run_with_state(test, rows)
    grid = np.arange(0.0005, 30, 0.001, dtype=np.float32)[:, None]
    means = np.mean(np.exp(jax.jit(bj.Game.scores)(test, state, grid) - grid), axis=0) * 30
    assert means.min() < 0.99  # mass is lost over the edge
    assert means.max() < 1.002
    assert info.log_wealth[-1] > 3
    assert bj.run_with_state(test, -rows)[1].log_wealth[0] > 20


@pytest.mark.parametrize("field", bj.goodness_of_fit(normal).witness.fields, ids=repr)
def test_each_field_keeps_within_its_lipschitz_bound(field):
    rng = np.random.default_rng(0)
    weights, points = jnp.asarray(rng.normal(size=field.shape(3))), rng.normal(size=(500, 3)).astype(np.float32)
    slopes = jax.jit(jax.vmap(jax.jacfwd(lambda u: field.apply(weights, u))))(points)
    steepest, bound = np.linalg.norm(slopes, 2, axis=(1, 2)).max(), field.lipschitz(weights)
    assert bound / 5 <= steepest <= bound


def test_the_check_catches_a_field_that_folds_the_line():
    class Unbounded(stein.Stretch):
        def apply(self, weights, u):
            return 2 * jnp.sin(3 * u)

    with pytest.raises(AssertionError, match="not fair: over the density"):
        testing.check(bj.witnesses.KernelStein(bj.nulls.Stein(normal), (Unbounded(),)))


def test_a_small_step_is_steins_operator(x64):
    z, null = np.array([0.3, -1.2]), bj.nulls.Stein(normal)
    gaps = jax.jit(lambda z: null.gaps(z, lambda z: 1e-6 * jnp.sin(z)[None]))(z)
    assert float(gaps[0]) / 1e-6 == pytest.approx(np.sum(-z * np.sin(z) + np.cos(z)), rel=1e-4)


@pytest.mark.slow
def test_goodness_of_fit_keeps_its_level_and_finds_a_wrong_scale():
    null, wide = (bj.simulate(bj.goodness_of_fit(normal), Normal(scale), KEY, 200, 200, 0.2) for scale in (1, 1.5))
    assert 0 < null.rejection_rate <= 0.2
    assert wide.rejection_rate > 0.95
    assert "200 observations" in repr(wide)


@pytest.mark.slow
def test_model_x_ignores_a_confounder_and_finds_an_effect():
    test = bj.conditional_independence(x_given_z, bj.witnesses.Fixed(product))
    testing.check(test)
    null, effect = (bj.simulate(test, Confounded(effect), KEY, 200, 200, 0.2) for effect in (0, 0.5))
    assert 0 < null.rejection_rate <= 0.2
    assert effect.rejection_rate > 0.95
    data_key, test_key = bj.trial_keys(KEY, 3)
    crossed = test.run(Confounded(0.5)(data_key, 200), key=test_key).log_wealth >= np.log(5)
    assert crossed.argmax() + 1 == effect.stopping_time[3]


def quarter_turn(z):
    return jnp.stack([-z[1], z[0]])


def unchanged(z):
    return z


def cubes(point):
    return sum(jnp.sum(leaf) for leaf in jax.tree.leaves(point)) ** 3 + jnp.prod(jax.tree.leaves(point)[0])


CUBES = bj.witnesses.Fixed(cubes)


@pytest.mark.parametrize(
    "test",
    [
        bj.symmetry(CUBES),
        bj.independence(CUBES),
        bj.independence(CUBES, crossed=True),
        bj.invariance(unchanged, quarter_turn, CUBES),
        bj.competitors.howard_ramdas(),
    ],
    ids=["symmetry", "independence", "crossed", "quarter turn", "no wealth"],
)
def test_the_check_takes_every_kind_of_test(test):
    testing.check(test, width=2 if isinstance(test, bj.InvarianceTest) else 1, length=24)


def test_the_check_catches_a_false_promise_of_exchangeability():
    with pytest.raises(AssertionError, match="orbit"):
        testing.check(bj.invariance(unchanged, quarter_turn, CUBES, exchangeable=True), width=2, length=24)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda z: bj.run(bj.goodness_of_fit(normal), z, z), "reads one stream"),
        (lambda z: bj.run(bj.kernel_mmd(), z), "both xs and ys"),
        (lambda z: bj.run(bj.goodness_of_fit(jnp.square), z), "sum over the columns"),
        (lambda z: bj.Game(CUBES, under=bj.nulls.Stein(normal)), "give it to the witness"),
        (lambda z: bj.pool(bj.goodness_of_fit(normal), bj.auto()), "cannot mix"),
        (lambda z: bj.conditional_independence(x_given_z).run((z, z)), r"\(x, y, z\)"),
        (lambda z: bj.conditional_independence(x_given_z).run((z, z, z)), r"of shape \(2,\), not \(1,\)"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises((TypeError, ValueError), match=message):
        attempt(np.ones((8, 2), np.float32))


class Sign(bj.Null):
    streams = 1

    def payoff(self, squash, gaps, present):
        return jnp.sign(gaps[0])


class Unlisted(Sign):
    def lotteries(self, rounds):
        return []


@pytest.mark.parametrize(("null", "error"), [(Sign(), NotImplementedError), (Unlisted(), AssertionError)])
def test_a_null_without_lotteries_does_not_pass(null, error):
    with pytest.raises(error, match="lotteries"):
        testing.check(bj.Game(bj.witnesses.Fixed(jnp.sum), under=null))


def test_a_source_of_two_streams_is_refused():
    with pytest.raises(ValueError, match="reads one stream, but GaussianShift gives two"):
        bj.simulate(bj.Game(bj.witnesses.Fixed(jnp.sum), under=Sign()), bj.sources.GaussianShift(), KEY, 2, 10)
