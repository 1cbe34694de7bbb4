"""Spreading a study's trials over cores, devices and machines."""

import functools
import math
import os
import re
import weakref
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import multihost_utils
from jax.sharding import Mesh, PartitionSpec

from betjax.core import compiler
from betjax.core.component import PyTree
from betjax.core.numerics import take_rows
from betjax.studies.trial import Outcome, Trial

_DEVICE_AXIS = "devices"
_CHUNK_TRIALS = 1024
_CHUNK_PATH_VALUES = 2**22
_CHUNKS_PER_THREAD, _FEWEST_CHUNKS = 4, 8  # enough to share the work out evenly, and to show progress
_GROUP_BYTES = 2**31
_BATCHED_LAPACK = re.compile(r'@lapack_.*num_batch_dims = "[1-9]')

_inspected: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()


def play_chunks(trial: Trial, key: Array, trials: int) -> Generator[tuple[Outcome, dict[str, np.ndarray]], None, None]:
    """The results of consecutive runs of trials. Each run is one call on all devices."""
    trial, key = jax.tree.map(jnp.asarray, (trial, key))
    room = min(_CHUNK_TRIALS, max(1, _CHUNK_PATH_VALUES // trial.horizon)) if trial.paths else _CHUNK_TRIALS
    group = min(room, _group_size(trial, key, math.ceil(trials / jax.device_count())))
    compiled, devices, threads = _compile(trial, key, room // group, group)
    chunks = max(_CHUNKS_PER_THREAD * threads, _FEWEST_CHUNKS)
    groups = min(room // group, math.ceil(trials / (devices * group * chunks)))

    def play(first: int) -> PyTree:
        return jax.block_until_ready(compiled(trial, key, np.int32(first), np.int32(groups)))

    firsts = range(0, trials, devices * groups * group)
    with ThreadPoolExecutor(threads) as pool:
        for first, played in zip(firsts, pool.map(play, firsts), strict=True):
            gathered = multihost_utils.process_allgather(played, tiled=True)
            rows = jax.tree.map(lambda leaf: leaf[:, :groups].reshape(-1, *leaf.shape[3:]).copy(), gathered)
            yield take_rows(rows, slice(trials - first))


def _compile(trial: Trial, key: Array, room: int, group: int) -> tuple[jax.stages.Compiled, int, int]:
    """A chunk's program, the number of devices that it spans, and how many calls of it may run at once.

    It is compiled ahead, since the threads that call it would not see a surrounding `jax.enable_x64`.
    """

    def trace(devices: Sequence[Any]) -> jax.stages.Traced:
        return _play_chunk.trace(trial, key, np.int32(0), np.int32(0), Mesh(devices, (_DEVICE_AXIS,)), room, group)

    devices, traced = jax.devices(), trace(jax.devices())
    if _may_deadlock(traced):
        devices = list({device.process_index: device for device in reversed(devices)}.values())[::-1]
        return trace(devices).lower().compile(), len(devices), 1
    return traced.lower().compile(), len(devices), _threads(len(devices))


def _may_deadlock(traced: jax.stages.Traced) -> bool:
    """Whether the program has batched LAPACK calls, and so must run once at a time in each process.

    On a CPU such a call holds one of XLA's threads while it waits for the others. One call a core hangs for good.
    """
    if traced.jaxpr not in _inspected:
        _inspected[traced.jaxpr] = bool(_BATCHED_LAPACK.search(traced.lower().as_text()))
    return _inspected[traced.jaxpr]


@functools.partial(jax.jit, static_argnames=("mesh", "room", "group"), compiler_options=compiler.options(one_core=True))
def _play_chunk(trial: Trial, key: Array, first: Array, groups: Array, mesh: Mesh, room: int, group: int) -> PyTree:
    """On each device, fill the first `groups` of `room` slots with a group of trials. Their number is not compiled."""

    def on_device(trial: Trial, key: Array, first: Array, groups: Array) -> PyTree:
        @jax.jit  # so that it is traced once, for its shapes and for the loop
        def play_group(slot: Array) -> PyTree:
            start = first + (jax.lax.axis_index(_DEVICE_AXIS) * groups + slot) * group
            if group == 1:
                return take_rows(trial.play(key, start), None)
            indices = start + jnp.arange(group, dtype=jnp.int32)
            return jax.vmap(trial.play, (None, 0))(key, indices)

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


def _threads(devices: int) -> int:
    """How many chunks to run at once. A CPU device uses one core a call, so more calls fill the other cores."""
    if not _on_cpu() or jax.process_count() > 1:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(cores / devices)


def _on_cpu() -> bool:
    return jax.default_backend() == "cpu"
