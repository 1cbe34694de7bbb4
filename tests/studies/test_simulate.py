"""`simulate` gives what running each trial alone gives, however the trials are spread."""

import os
import socket
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import betjax as bj
from betjax import competitors
from betjax.studies import sources, spread
from betjax.studies.simulate import simulate
from betjax.studies.trial import Trial, trial_keys

KEY = jax.random.key(7)
SHIFT = sources.GaussianShift(0.4, dimension=1)
ORACLE = competitors.oracle(SHIFT.log_ratio)


def ramp(key, n):
    """Every row depends on the length asked for."""
    xs, ys = jax.random.normal(key, (2, n, 1))
    return xs, ys + jnp.linspace(0, 0.8, n)[:, None]


def replay(test, source, trials, horizon):
    keys = [trial_keys(KEY, index) for index in range(trials)]
    infos = [bj.run(test, *source(data, horizon), key=own) for data, own in keys]
    return jax.tree.map(lambda *rows: np.stack(rows), *infos)


def first(events, horizon):
    return np.where(events.any(axis=1), events.argmax(axis=1) + 1, horizon)


@pytest.mark.parametrize(
    ("test", "source"),
    [(bj.kernel_mmd(), SHIFT), (ORACLE, ramp), (competitors.kd_switch(2), sources.GaussianShift(0.7, 1))],
    ids=["paged source", "plain function", "randomised test"],
)
def test_trials_match_running_each_alone(test, source):
    study = simulate(test, source, KEY, trials=23, horizon=150, alpha=0.01)
    crossed = replay(test, source, 23, 150).log_wealth >= np.log(100)
    assert 0 < study.rejection_rate < 1
    np.testing.assert_array_equal(study.rejected, crossed.any(axis=1))
    np.testing.assert_array_equal(study.stopping_time, first(crossed, 150))
    assert study.log_wealth is None


def test_paths_run_past_the_stopping_time():
    study = simulate(ORACLE, SHIFT, KEY, trials=9, horizon=150, paths=True)
    np.testing.assert_allclose(study.log_wealth, replay(ORACLE, SHIFT, 9, 150).log_wealth, atol=1e-4)
    np.testing.assert_array_equal(study.stopping_time, first(study.log_wealth >= np.log(20), 150))


def test_a_larger_study_extends_a_smaller_one_without_tracing_again(monkeypatch):
    small = simulate(ORACLE, SHIFT, KEY, trials=5, horizon=150)
    monkeypatch.setattr(Trial, "play", None)
    large = simulate(ORACLE, sources.GaussianShift(0.4, 1), KEY, trials=70_001, horizon=150)
    np.testing.assert_array_equal(large.stopping_time[:5], small.stopping_time)
    assert large.trials == 70_001
    assert simulate(ORACLE, SHIFT.replace(shift=0), KEY, 4000, 150, alpha=0.1).rejection_rate <= 0.1


def test_groups_as_on_an_accelerator_change_nothing(monkeypatch):
    key = jax.random.key(7, impl="rbg")  # whose draws under vmap depend on the rest of the batch
    alone = simulate(ORACLE, SHIFT, key, trials=37, horizon=150)
    monkeypatch.setattr(spread, "_on_cpu", lambda: False)
    np.testing.assert_array_equal(simulate(ORACLE, SHIFT, key, 37, 150).stopping_time, alone.stopping_time)


@pytest.mark.parametrize(("batch", "devices"), [((), 2), ((50,), 1)])
def test_batched_linear_algebra_runs_once_at_a_time_or_it_could_hang(batch, devices):
    def rotated(key, n):
        turn = jax.random.orthogonal(key, 64, batch).reshape(-1, 64).mean(axis=0)
        return jax.tree.map(lambda rows: rows + turn, SHIFT(key, n))

    trial = Trial(ORACLE, jax.tree_util.Partial(rotated), 0.05, 64, False)
    _, spanned, threads = spread._compile(jax.tree.map(jnp.asarray, trial), KEY, 1024, 1)
    assert spanned == devices
    assert threads == 1 or not batch
    assert simulate(ORACLE, rotated, KEY, 40, 64).rejected.any()


def test_a_stopped_trial_draws_no_more_pairs():
    pages = []

    class Counted(sources.Source):
        def draw(self, key, times):
            jax.debug.callback(pages.append, times[0])
            return jnp.zeros((len(times), 1)), jnp.full((len(times), 1), 9.0)

    assert simulate(ORACLE, Counted(), KEY, trials=2, horizon=10**6).rejected.all()
    jax.effects_barrier()
    assert 0 <= max(pages) < ORACLE.block_size


def test_the_sprt_can_stop_without_rejecting():
    test, null = competitors.sprt(lambda x, y: -SHIFT.log_ratio(y)), SHIFT.replace(shift=0.15)
    study, path = simulate(test, null, KEY, 40, 100), replay(test, null, 40, 100).log_wealth
    np.testing.assert_array_equal(study.stopping_time, first(abs(path) >= np.log(20), 100))
    at_stop = path[np.arange(40), study.stopping_time - 1]
    np.testing.assert_array_equal(study.accepted, at_stop <= -np.log(20))
    np.testing.assert_array_equal(study.rejected, at_stop >= np.log(20))
    assert min(study.accepted.mean(), study.rejection_rate, study.censored_share) > 0


def test_crossed_rounds_are_printed_as_the_observations_that_they_read():
    study = simulate(
        bj.independence(bj.witnesses.Fixed(lambda z: (z[0] * z[1]).sum()), crossed=True), SHIFT, KEY, 2, 30
    )
    assert "up to 60 observations, 2 to a round" in repr(study)
    assert study.summary()["mean_stopping_time"] == 2 * study.mean_stopping_time


def spoiled(shift, key, n):
    xs, ys = jax.random.normal(key, (2, n, 1))
    return xs.at[50].set(jnp.nan), ys + shift


def test_a_fault_is_an_error_unless_the_trial_had_stopped():
    with pytest.raises(ValueError, match="trial 0 with BAD_VALUE"):
        simulate(ORACLE, jax.tree_util.Partial(spoiled, 0.0), KEY, 4, 100, alpha=1e-6)
    assert simulate(ORACLE, jax.tree_util.Partial(spoiled, 9.0), KEY, 4, 100).rejected.all()


def test_a_test_without_a_wealth_runs_but_has_no_paths():
    test = competitors.howard_ramdas()
    assert simulate(test, SHIFT.replace(shift=4), KEY, 4, 100).rejected.all()
    with pytest.raises(ValueError, match="no wealth"):
        simulate(test, SHIFT, KEY, paths=True)


def test_64_bit_mode_and_old_style_keys(x64):
    study = simulate(ORACLE, SHIFT, jax.random.PRNGKey(0), trials=70, horizon=20, paths=True)
    assert study.log_wealth.dtype == np.float64


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trials": 0}, "trials must be"),
        ({"horizon": 2.5}, "horizon must be"),
        ({"alpha": float("nan")}, "alpha must be"),
        ({"key": 0}, "key must be"),
        ({"test": bj.kernel_mmd}, "test must be"),
        ({"source": sources.GaussianShift}, "source must be"),
        ({"source": lambda key, n: (jnp.ones((n, 2)), jnp.ones((n, 3)))}, "of one shape"),
        ({"source": lambda key, n: (jnp.ones((5, 1)), jnp.ones((5, 1)))}, "with 600 rows"),
        ({"source": sources.IID(lambda key, n: (jnp.ones((5, 1)), jnp.ones((5, 1))))}, "with 64 rows"),
    ],
)
def test_bad_settings_name_their_cause(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        simulate(**{"test": ORACLE, "source": SHIFT, "key": KEY} | changes)


WORKER = """
import sys
import jax, numpy as np

address, rank, path = sys.argv[1:]
if address:
    jax.config.update("jax_num_cpu_devices", 2)
    jax.distributed.initialize(
        address, 2, int(rank), coordinator_bind_address=address,
        cluster_detection_method="deactivate", initialization_timeout=90,
    )
    assert jax.device_count() == 4

from betjax import competitors
from betjax.studies import sources
from betjax.studies.simulate import simulate

source = sources.GaussianShift(0.4, dimension=1)
np.save(path, simulate(competitors.oracle(source.log_ratio), source, jax.random.key(7), 301, 150).stopping_time)
jax.distributed.shutdown()
"""


@pytest.mark.slow
def test_two_processes_and_a_lone_device_give_the_same_trials(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    paths = [tmp_path / f"{rank}.npy" for rank in range(3)]
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, where, str(rank), paths[rank]], env=environment)
        for rank, where in enumerate([address, address, ""])
    ]
    try:
        assert [worker.wait(timeout=180) for worker in workers] == [0, 0, 0]
    finally:
        for worker in workers:
            worker.kill()
    for path in paths:
        np.testing.assert_array_equal(np.load(path), simulate(ORACLE, SHIFT, KEY, 301, 150).stopping_time)
