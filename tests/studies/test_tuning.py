"""Derivatives of a panel, in its data and its settings, and learning from them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import betjax as bj
from betjax.experts import EachColumn, columns
from betjax.studies.tuning import smooth_stopping_time, tune

pytestmark = pytest.mark.slow

PANEL = bj.Panel((EachColumn("level", 1, columns.level), EachColumn("tails", 1, columns.high)), (0.1, 0.01), (9, 1))
KEY = jax.random.key(0)


def shifted(key, n):
    xs, ys = np.random.default_rng(np.asarray(jax.random.key_data(key))).normal(size=(2, n, 2)).astype(np.float32)
    return xs, ys + np.float32([0.8, 0])


def test_the_gradient_in_the_data_matches_finite_differences_and_survives_odd_values():
    panel = PANEL.replace(experts=(*PANEL.experts, EachColumn("tails", 1, columns.upper_tail)), slopes=(0.5, 0.1))
    xs, ys = shifted(KEY, 256)
    won = jax.jit(jax.value_and_grad(lambda ys: bj.run(panel, xs, ys).log_wealth[-1]))
    for direction in (np.ones_like(ys), ys):
        difference = (won(ys + 0.1 * direction)[0] - won(ys - 0.1 * direction)[0]) / 0.2
        assert (won(ys)[1] * direction).sum() == pytest.approx(difference, rel=0.25)
    ys[::3, 0], ys[5, 0], ys[:, 1] = np.nan, np.inf, 0
    assert jnp.isfinite(won(ys)[1]).all()


def test_tuning_finds_the_expert_and_the_slope_and_leaves_the_rest():
    losses = []
    tuned = tune(PANEL, [shifted], KEY, 30, 256, batch=1, learning_rate=0.2, fixed=["gain"], on_step=losses.append)
    assert np.mean(losses[-8:]) < 0.6 * np.mean(losses[:2])
    assert tuned.experts[0].share > 1 > tuned.experts[1].share
    assert 0.4 < tuned.slopes[0] < 1.6
    assert (tuned.slopes[1], tuned.slope_shares[1], tuned.reserve, tuned.experts[0].gain) == (0.01, 1, 0.03, 1)

    pair = shifted(jax.random.key(1), 250)
    shortfall = np.log(20) - np.maximum.accumulate(np.maximum(bj.run(tuned, *pair).log_wealth, 0))
    assert smooth_stopping_time(tuned, *pair) == pytest.approx(jax.nn.sigmoid(shortfall / 0.4).sum(), abs=0.5)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((bj.kernel_mmd(), [shifted]), {}, "takes a Panel"),
        ((PANEL, shifted), {}, "a list of functions"),
        ((PANEL, []), {}, "at least one source"),
        ((PANEL, [shifted]), {"steps": 0}, "above 0"),
        ((PANEL, [shifted]), {"fixed": ["gian"]}, "no setting called 'gian'"),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tune(*arguments, KEY, **options)
