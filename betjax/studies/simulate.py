"""Spreading a study's trials over cores, devices and machines."""

import functools
import math
import numbers
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import multihost_utils
from jax.sharding import Mesh, PartitionSpec

from betjax.drivers.invariance import InvarianceTest
from betjax.drivers.protocol import BettingTest, Fault, SequentialTest
from betjax.foundations.component import Component, PyTree
from betjax.foundations.numerics import take_rows
from betjax.studies.source import Draw
from betjax.studies.study import Study
from betjax.studies.trial import GROUP_AXIS, Outcome, Trial

_DEVICE_AXIS = "devices"
_CHUNK_TRIALS = 1024
_CHUNK_PATH_VALUES = 2**22
_CHUNKS_PER_STUDY = 32
_GROUP_BYTES = 2**31
_LONGEST = 2**30

_CAUSES = {
    Fault.BAD_VALUE: "the source gave a value that is missing, infinite or outside the test's bounds",
    Fault.NOT_FINITE: "a score was NaN or overflowed",
    Fault.TOO_LONG: "the horizon is beyond the test's capacity",
}


def simulate(
    test: SequentialTest | InvarianceTest,
    source: Draw,
    key: Array,
    trials: int = 1000,
    horizon: int = 600,
    alpha: float = 0.05,
    *,
    paths: bool = False,
    progress: bool | None = None,
) -> Study:
    """Run a test on many independent draws from a source, using every device.

    A trial's result depends on `key` and its index alone, so a larger study extends a smaller one. After
    `jax.distributed.initialize`, every process makes the same call and gets the whole study.

    Args:
        test: A betting test or a competitor. An invariance test takes whatever the source gives as its
            observations, and counts time in rounds.
        source: One of `betjax.sources`, or any pure JAX function `(key, n) -> (xs, ys)`.
        key: A JAX random key.
        trials: The number of trials.
        horizon: The most pairs that a trial reads.
        alpha: The level of the test.
        paths: Keep each trial's log-wealth. Every trial then runs to the horizon.
        progress: Whether to show a bar once the study has run for two seconds. By default, only in a terminal.

    Raises:
        ValueError: If a setting is out of range, or the test broke down on some trial's data.
    """
    _check(test.test if isinstance(test, InvarianceTest) else test, source, key, trials, horizon, alpha, paths)
    # A plain function is no pytree; a Partial of it is one, equal to any other Partial of the same function.
    source = jax.tree_util.Partial(source) if jax.tree_util.all_leaves([source]) else source
    if isinstance(test, InvarianceTest):
        source = _Paired(test, source)
        test = test.test
    trial = Trial(test.within(int(horizon)), source, alpha, int(horizon), bool(paths))
    chunks = list(_with_progress(_play_chunks(trial, key, int(trials)), trials, progress))
    outcome, log_wealth = jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)
    return Study(outcome.rejected, outcome.accepted, outcome.stopping_time, int(horizon), float(alpha), log_wealth)


class _Paired(Component):
    """A source of observations as a source of an invariance test's pairs."""

    test: InvarianceTest
    source: Draw

    def __call__(self, key: Array, n: int) -> tuple[PyTree, PyTree]:
        return self.test.pairs(self.source(key, self.test.pairing.observations_for(n)))


def _check(
    test: SequentialTest, source: Draw, key: Array, trials: int, horizon: int, alpha: float, paths: bool
) -> None:
    if not isinstance(test, SequentialTest):
        raise TypeError(f"test must be a sequential test, such as betjax.kernel_mmd(), not {test!r}")
    if not callable(source) or isinstance(source, type):
        raise TypeError(f"source must be a function (key, n) -> (xs, ys), such as sources.Blobs(), not {source!r:.80}")
    if not hasattr(key, "shape") or (key.dtype != np.uint32 and not jnp.issubdtype(key.dtype, jax.dtypes.prng_key)):
        raise TypeError(f"key must be a JAX random key, such as jax.random.key(0), not {key!r}")
    for name, count in (("trials", trials), ("horizon", horizon)):
        if not isinstance(count, numbers.Integral) or not 1 <= count <= _LONGEST:
            raise ValueError(f"{name} must be an integer from 1 to {_LONGEST:,}, not {count!r}")
    if not isinstance(alpha, numbers.Real | jax.Array) or not 0 < float(alpha) < 1:
        raise ValueError(f"alpha must be a number between 0 and 1, not {alpha!r}")
    if paths and not isinstance(test, BettingTest):
        raise ValueError(f"{type(test).__name__} has no wealth, so it has no paths to keep")


def _play_chunks(trial: Trial, key: Array, trials: int) -> Iterator[tuple[Outcome, np.ndarray | None]]:
    """The results of consecutive runs of trials. Each run is one call on all devices."""
    mesh = Mesh(jax.devices(), (_DEVICE_AXIS,))
    room = min(_CHUNK_TRIALS, max(1, _CHUNK_PATH_VALUES // trial.horizon)) if trial.paths else _CHUNK_TRIALS
    group = min(room, _group_size(trial, key, math.ceil(trials / mesh.size)))
    groups = min(room // group, math.ceil(trials / (mesh.size * group * _CHUNKS_PER_STUDY)))
    share = groups * group
    # Compiled here, since other threads would not see a surrounding `jax.enable_x64`.
    trial, key = jax.tree.map(jnp.asarray, (trial, key))
    compiled = _play_chunk.lower(trial, key, np.int32(0), np.int32(0), mesh, room // group, group).compile()

    def play(first: int) -> PyTree:
        return jax.block_until_ready(compiled(trial, key, np.int32(first), np.int32(groups)))

    firsts = range(0, trials, share * mesh.size)
    with ThreadPoolExecutor(_threads(mesh)) as threads:
        for first, played in zip(firsts, threads.map(play, firsts), strict=True):
            gathered = multihost_utils.process_allgather(played, tiled=True)
            rows = jax.tree.map(lambda leaf: leaf[:, :groups].reshape(-1, *leaf.shape[3:]).copy(), gathered)
            outcome, log_wealth = take_rows(rows, slice(trials - first))
            _raise_on_fault(outcome, first)
            yield outcome, log_wealth


@functools.partial(jax.jit, static_argnames=("mesh", "room", "group"))
def _play_chunk(trial: Trial, key: Array, first: Array, groups: Array, mesh: Mesh, room: int, group: int) -> PyTree:
    """On each device, fill the first `groups` of `room` slots with a group of trials. Their number is not compiled."""

    def on_device(trial: Trial, key: Array, first: Array, groups: Array) -> PyTree:
        @jax.jit  # so that it is traced once, for its shapes and for the loop
        def play_group(slot: Array) -> PyTree:
            start = first + (jax.lax.axis_index(_DEVICE_AXIS) * groups + slot) * group
            if group == 1:
                return take_rows(trial.play(key, start), None)
            indices = start + jnp.arange(group, dtype=jnp.int32)
            return jax.vmap(lambda index: trial.play(key, index, in_group=True), axis_name=GROUP_AXIS)(indices)

        def fill(slot: Array, slots: PyTree) -> PyTree:
            return jax.tree.map(lambda leaf, played: leaf.at[0, slot].set(played), slots, play_group(slot))

        empty = jax.tree.map(lambda leaf: jnp.zeros((1, room, *leaf.shape), leaf.dtype), play_group.eval_shape(first))
        return jax.lax.fori_loop(jnp.int32(0), groups, fill, empty)

    sharded = jax.shard_map(
        on_device, mesh=mesh, in_specs=PartitionSpec(), out_specs=PartitionSpec(_DEVICE_AXIS), check_vma=False
    )
    return sharded(trial, key, first, groups)


def _group_size(trial: Trial, key: Array, trials: int) -> int:
    """How many trials a device plays in step. A CPU plays one, which can then stop without waiting for others."""
    if _on_cpu():
        return 1
    memory = jax.jit(Trial.play).lower(trial, key, np.int32(0)).compile().memory_analysis()
    fitting = _GROUP_BYTES // max(1, memory.temp_size_in_bytes + memory.output_size_in_bytes) if memory else 1
    return max(1, min(fitting, 1 << (trials - 1).bit_length()))


def _threads(mesh: Mesh) -> int:
    """How many chunks to run at once. A CPU device uses one core a call, so more calls fill the other cores."""
    if not _on_cpu() or jax.process_count() > 1:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(cores / mesh.size)


def _on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def _raise_on_fault(outcome: Outcome, first: int) -> None:
    if outcome.fault.any():
        index = np.flatnonzero(outcome.fault)[0]
        fault = Fault(int(outcome.fault[index]))
        raise ValueError(f"the test broke down in trial {first + index} with {fault.name}: {_CAUSES[fault]}")


def _with_progress(chunks: Iterator[PyTree], trials: int, progress: bool | None) -> Iterator[PyTree]:
    from tqdm import tqdm

    hidden = True if jax.process_index() else None if progress is None else not progress
    with tqdm(total=trials, unit="trial", delay=2, disable=hidden, leave=False) as bar:
        for chunk in chunks:
            bar.update(len(chunk[0].rejected))
            yield chunk
