"""Feeding a test any number of pairs through one compiled function."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.evidence import Evidence
from betjax.core.protocol import BettingTest, Fault, advance
from betjax.tables.tables import Shape

# A call allocates its working memory anew, so it should read several blocks; an update pays for a whole chunk.
_CHUNK_PAIRS, _CHUNK_CELLS = 512, 1 << 20

_FAULTS = {
    Fault.BAD_VALUE: "a value is missing, infinite or out of bounds, and this test cannot take that",
    Fault.NOT_FINITE: "its witness, payoff or bettor gave NaN or overflowed. Rescale the data, or use the default test",
    Fault.TOO_LONG: "a stream can hold at most 2**31 - 1 pairs",
}


class Program:
    """A test bound to one shape and precision of observation. Equal programs share their compiled code."""

    def __init__(self, test: BettingTest, shape: Shape, width: int, precise: bool) -> None:
        self.test, self.shape, self.width, self.precise = test, shape, width, precise
        self.dtype = np.float64 if precise else np.float32
        self.block = test.block_size
        self.chunk = self.block * max(min(_CHUNK_PAIRS, _CHUNK_CELLS // width) // self.block, 1)
        # Flattened and moved to the device once: doing so at each call would cost more than a block.
        leaves, self._structure = jax.tree.flatten(test)
        with jax.enable_x64(precise):
            self._leaves = jax.device_put(leaves)

    def start(self, seed: int) -> PyTree:
        """The test's state before any pair."""
        return self._call(_start, np.uint32(seed % 2**32), np.zeros((1, self.width), self.dtype))

    def outline(self) -> PyTree:
        """The shapes and dtypes of a state, found without compiling."""
        return self._call(_start.eval_shape, np.uint32(0), np.zeros((1, self.width), self.dtype))

    def play(self, state: PyTree, pairs: np.ndarray) -> tuple[PyTree, np.ndarray]:
        """Read at most a chunk. Gives the log-wealth, saturation and fault at each pair, as rows of one array."""
        count = pairs.shape[1]
        blocks = -(-count // self.block)
        chunk = np.zeros((2, self.chunk, self.width), self.dtype)
        chunk[:, :count] = pairs
        chunk[:, count : blocks * self.block] = pairs[0, -1]  # a pair of equal rows adds no evidence
        state, reports = self._call(_play, state, chunk, np.int32(blocks))
        return state, np.asarray(reports)[:, :count]

    def evidence(self, state: PyTree) -> Evidence | None:
        """The test's evidence about each channel, as NumPy arrays."""
        return jax.device_get(self._call(_evidence, state))

    def keeps_evidence(self, state: PyTree) -> bool:
        """Whether there is any, found without compiling."""
        return self._call(_evidence.eval_shape, state) is not None

    def _call(self, function: Any, *arguments: Any) -> Any:
        with jax.enable_x64(self.precise):
            return function(self._structure, self.shape, self._leaves, *arguments)


class Engine(NamedTuple):
    """A test part of the way through a stream. Blocks are cut by the pair count, never by the caller's batches."""

    program: Program
    state: PyTree
    """After the last whole block."""
    pending: np.ndarray
    """The pairs since then, `(2, pairs, width)`."""
    latest: PyTree
    """After those too, padded to a block. Only for reading the evidence."""

    @classmethod
    def start(cls, program: Program, seed: int) -> "Engine":
        """The engine before any pair."""
        state = program.start(seed)
        return cls(program, state, np.zeros((2, 0, program.width), program.dtype), state)

    def feed(self, pairs: np.ndarray) -> tuple["Engine", np.ndarray, bool]:
        """Read at least one pair. Gives the log-wealth after each, and whether the test is past its capacity."""
        program, state, reports = self.program, self.state, []
        queue = np.concatenate([self.pending, pairs], axis=1)
        whole = queue.shape[1] // program.block * program.block
        for start in range(0, whole, program.chunk):
            state, report = program.play(state, queue[:, start : min(start + program.chunk, whole)])
            reports.append(report)
        latest, pending = state, queue[:, whole:].copy()
        if pending.size:
            latest, report = program.play(state, pending)
            reports.append(report)
        log_wealth, saturated, faults = np.concatenate(reports, axis=1)[:, self.pending.shape[1] :]
        fault = Fault.NOT_FINITE if np.isnan(log_wealth).any() else int(faults[-1])
        if fault:
            raise ValueError(f"the test could not go on: {_FAULTS[Fault(fault)]}")
        return Engine(program, state, pending, latest), log_wealth, bool(saturated[-1])


def _observations(rows: Array, shape: Any) -> PyTree:
    if not isinstance(shape[0], tuple):
        return rows.reshape(-1, *shape)
    leaves = jnp.split(rows, np.cumsum([math.prod(axes) for _, axes in shape[:-1]], dtype=int), axis=1)
    return {key: leaf.reshape(-1, *axes) for (key, axes), leaf in zip(shape, leaves, strict=True)}


@functools.partial(jax.jit, static_argnums=(0, 1))
def _start(structure: Any, shape: Shape, leaves: list[Array], seed: Array, row: Array) -> PyTree:
    example = jax.tree.map(lambda leaf: leaf[0], _observations(jnp.zeros_like(row), shape))
    state = structure.unflatten(leaves).init(jax.random.key(seed), example)
    # A weakly typed leaf would come back from the first block strongly typed, and compile a second time.
    return jax.tree.map(
        lambda leaf: jax.lax.convert_element_type(leaf, leaf.dtype) if leaf.weak_type else leaf,
        jax.tree.map(jnp.asarray, state),
    )


@functools.partial(jax.jit, static_argnums=(0, 1))
def _play(
    structure: Any, shape: Shape, leaves: list[Array], state: PyTree, chunk: Array, blocks: Array
) -> tuple[PyTree, Array]:
    test = structure.unflatten(leaves)
    pairs = chunk.reshape(2, -1, test.block_size, chunk.shape[-1])

    def one_block(index: Array, carry: tuple[PyTree, Array]) -> tuple[PyTree, Array]:
        state, info = advance(test, carry[0], *(_observations(side[index], shape) for side in pairs))
        report = jnp.stack([info.log_wealth, info.saturated, info.fault], dtype=chunk.dtype)
        return state, carry[1].at[:, index].set(report)

    state, reports = jax.lax.fori_loop(0, blocks, one_block, (state, jnp.zeros((3, *pairs.shape[1:3]), chunk.dtype)))
    return state, reports.reshape(3, -1)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _evidence(structure: Any, shape: Shape, leaves: list[Array], state: PyTree) -> Evidence | None:
    return structure.unflatten(leaves).evidence(state)
