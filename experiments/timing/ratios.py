"""The headline ratios. Each divides two times taken side by side in this run."""

import importlib.util
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import betjax as bj
from betjax.core.numerics import take_rows
from experiments.timing import baselines, cases, clock

Ratios = Iterator[tuple[str, float, float]]
"""What is compared, and the times of the numerator and the denominator."""


def batched_kernel(sizes: tuple[tuple[int, int], ...] = ((600, 64), (6000, 4))) -> Ratios:
    run = jax.jit(jax.vmap(lambda xs, ys: bj.run(bj.kernel_mmd(), xs, ys).log_wealth))
    for pairs, trials in sizes:
        data = cases.draw(pairs * trials, 10).reshape(2, trials, pairs, 10)
        xs, ys = jnp.asarray(data)
        slow, fast = clock.side_by_side(
            lambda data=data: baselines.numpy_kernel_test(*data[:, 0]), lambda xs=xs, ys=ys: run(xs, ys)
        )
        yield f"NumPy kernel test / jit(vmap(run)), a trial of {pairs:,} pairs", slow, fast / trials


def kernel_study() -> Ratios:
    source, rng, trials = bj.sources.GaussianShift(), np.random.default_rng(0), 2000

    def study() -> bj.Study:
        return bj.simulate(bj.kernel_mmd(), source, jax.random.key(0), trials, 600)

    slow, fast = clock.side_by_side(lambda: baselines.numpy_kernel_test(*rng.normal(size=(2, 600, 10))), study)
    yield "NumPy kernel test / simulate, a trial of Experiment 1", slow, fast / trials

    block = bj.kernel_mmd().within(600).block_size
    blocks = np.ceil(study().stopping_time / block)
    values = np.sum(blocks * (blocks + 1) / 2) * (2 * block) ** 2
    tile = jnp.asarray(-rng.random((2 * block, 2 * block)), jnp.float32)
    bare = jax.jit(lambda tile: jax.lax.fori_loop(0, 2000, lambda _, tile: jnp.exp(-tile), tile))
    exp = clock.side_by_side(lambda: bare(tile))[0] / (2000 * tile.size)
    yield "that study, per kernel value and core / one bare float32 exp", fast * os.cpu_count() / values, exp


def front_door() -> Ratios:
    xs, ys = cases.draw(6000, 10)

    def ours() -> bj.Result:
        return bj.two_sample_test(xs, ys)

    for peer in (baselines.numpy_kernel_test, baselines.numpy_permutation_mmd, baselines.columnwise_ks):
        slow, fast = clock.side_by_side(lambda peer=peer: peer(xs, ys), ours, rounds=3)
        yield f"{peer.__name__} / two_sample_test, 6,000 pairs", slow, fast
    if importlib.util.find_spec("hyppo"):
        baselines.hyppo_permutation_mmd(xs[:50], ys[:50])  # Numba compiles
        slow = clock.seconds(lambda: baselines.hyppo_permutation_mmd(xs, ys, permutations=2))
        yield "hyppo's MMD with just 2 permutations / two_sample_test, 6,000 pairs", slow, clock.steady(ours)


def scaling() -> Ratios:
    lengths = [(10**power, 10) for power in (3, 4, 5, 6)]
    for shapes in (
        lengths,
        [(1500, width) for width in (1, 10, 100, 1000)],
        [(1500, width) for width in (4, 41, 410, 4096)],
    ):
        calls = [lambda data=cases.draw(*shape): bj.two_sample_test(*data) for shape in shapes]  # noqa: B008
        timed = zip(shapes, clock.side_by_side(*calls, rounds=3, budget=0.5), strict=True)
        for (small, fast), (large, slow) in itertools.pairwise(timed):
            yield f"two_sample_test on {large} / on {small}", slow, fast


def one_pair_updates() -> Ratios:
    xs, ys = cases.draw(600, 10)
    rng = np.random.default_rng(1)
    for start in (100, 100_000):
        monitor = bj.Monitor()
        monitor.update(*cases.draw(start, 10))
        slow, fast = clock.side_by_side(
            lambda: baselines.numpy_kernel_test(xs, ys),
            lambda monitor=monitor: monitor.update(*rng.normal(size=(2, 1, 10))),
            budget=0.03,
        )
        yield f"NumPy kernel test on 600 pairs / a one-pair Monitor.update at pair {start:,}", slow, fast


def cold_starts() -> Ratios:
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments: str) -> clock.Call:
            environment = os.environ | {"XDG_CACHE_HOME": folder}
            return lambda: subprocess.run(
                [sys.executable, *arguments], env=environment, check=True, capture_output=True
            )

        first = "import betjax, numpy; x, y = numpy.random.default_rng(0).normal(size=(2, 999, 10))\n"
        first += "print(betjax.two_sample_test(x, y))"
        files = cases.write_csvs(list(cases.draw(1000, 10)), Path(folder))
        imports, library, command = clock.side_by_side(
            python("-c", "import jax, pandas"), python("-c", first), python("-m", "betjax", "compare", *files)
        )
    yield "a new process's first two_sample_test / importing jax and pandas", library, imports
    yield "a repeated betjax compare / importing jax and pandas", command, imports


def neural_study() -> Ratios:
    source, horizon, trials, key = bj.sources.GaussianShift(), 600, 200, jax.random.key(0)
    test = bj.neural().within(horizon)
    init, draw, update = jax.jit(test.init), jax.jit(lambda key: source(key, horizon)), jax.jit(test.advance)

    def loop() -> None:
        """The quickest plain loop: one jitted call bets on a round of pairs and makes all that round's updates."""
        for trial_key in jax.random.split(key, trials):
            pairs = jax.device_get(draw(trial_key))
            state = init(trial_key, pairs[0][0])
            for start in range(0, horizon - test.block_size + 1, test.block_size):
                state, info = update(state, *take_rows(pairs, slice(start, start + test.block_size)))
                if np.max(np.asarray(info.log_wealth)) >= np.log(20):
                    break

    slow, fast = clock.side_by_side(loop, lambda: bj.simulate(test, source, key, trials, horizon), rounds=3)
    yield "a Python loop over a jitted update / simulate, 200 trials of neural", slow, fast


ALL = (batched_kernel, kernel_study, front_door, scaling, one_pair_updates, cold_starts, neural_study)
