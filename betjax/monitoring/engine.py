"""Feeding a test any number of rounds through a few compiled functions."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core import compiler
from betjax.core.component import PyTree
from betjax.core.evidence import Evidence
from betjax.core.protocol import CAUSES, BettingTest, Fault, play
from betjax.core.rounds import LARGEST_RATIO, Rounds
from betjax.data.block import Block
from betjax.data.tables import Shape

# A call allocates its working memory anew, so it should read several blocks; an update pays for a whole chunk.
_CHUNK_ROUNDS, _CHUNK_CELLS = 512, 1 << 21
_SIZES = (1, 2, 3, 5, 9, 11, 17, LARGEST_RATIO + 1)  # each is compiled when first needed
_NARROW_WIDTHS = (1, 8, 16, 24, 32, 48, 64)
_LIGHT_WIDTH = 256  # up to which one core is the quickest
_LONG_ROUNDS = 20_000  # from here on, wide padding would cost more than sharing saves
# Each holds hundreds of memory maps, and Linux allows a process 65,530.
_FUNCTIONS_KEPT = 64
_SETTINGS_KEPT = 1024

_ADVICE = {
    Fault.NOT_FINITE: ". Rescale the data, or use the default test",
    Fault.TOO_LONG: ". Build it with a larger `capacity`, or use a test that forgets",
}


class Program:
    """A test bound to one shape and precision of observation. Equal programs share their compiled code."""

    def __init__(self, test: BettingTest, shape: Shape, width: int, precise: bool) -> None:
        self.test, self.shape, self.width, self.precise = test, shape, width, precise
        self.dtype = np.float64 if precise else np.float32
        self.block = test.block_size
        self._is_light = width <= _LIGHT_WIDTH
        # Flattened and moved to the device once: doing so at each call would cost more than a block.
        leaves, self._structure = jax.tree.flatten(test)
        with jax.enable_x64(precise):
            self._leaves = [_setting(leaf, precise) if type(leaf) is float else jax.device_put(leaf) for leaf in leaves]

    @classmethod
    def shared(cls, test: BettingTest, width: int, precise: bool, rounds: float = 0) -> "Program":
        """For a test that takes missing values and anonymous columns: one padded to serve many widths."""
        step = 1 << max((width - 1).bit_length() - 3, 0)  # at most a quarter wider
        narrow = _NARROW_WIDTHS if rounds < _LONG_ROUNDS else ()
        width = next((wider for wider in narrow if wider >= width), -(-width // step) * step)
        return cls(test, (width,), width, precise)

    def start(self, seed: int) -> PyTree:
        """The test's state before any round."""
        return self._call(self._compiled(_start), np.uint32(seed % 2**32), np.zeros((1, self.width), self.dtype))

    def outline(self) -> PyTree:
        """The shapes and dtypes of a state, found without compiling."""
        return self._call(self._compiled(_start).eval_shape, np.uint32(0), np.zeros((1, self.width), self.dtype))

    def play(self, state: PyTree, block: Block) -> tuple[PyTree, np.ndarray]:
        """Read rounds from the start of a block. Gives each one's log-wealth, saturation and fault, as three rows."""
        size = next(size for size in _SIZES if size >= len(block.rows))
        room = self.block * max(min(_CHUNK_ROUNDS, _CHUNK_CELLS // (size * self.width)) // self.block, 1)
        reports = []
        for start in range(0, block.rounds, room):
            chunk = block.cut(start, start + room)
            state, report = self._call(
                self._compiled(_play, size), state, chunk.padded(size, room), np.int32(-(-chunk.rounds // self.block))
            )
            reports.append(report)  # Not waiting for it, the host readies the next chunk meanwhile.
        return state, np.concatenate(reports, axis=1)[:, : block.rounds]

    def evidence(self, state: PyTree) -> Evidence | None:
        """The test's evidence about each channel, as NumPy arrays."""
        return jax.device_get(self._call(self._compiled(_evidence), state))

    def keeps_evidence(self, state: PyTree) -> bool:
        """Whether there is any, found without compiling."""
        return self._call(self._compiled(_evidence).eval_shape, state) is not None

    def _compiled(self, function: Callable[..., Any], size: int = 0) -> Any:
        return _jitted(function, self._structure, self.shape, self._is_light, self.precise, size)

    def _call(self, function: Any, *arguments: Any) -> Any:
        with jax.enable_x64(self.precise):
            return function(self._leaves, *arguments)


class Engine(NamedTuple):
    """A test part of the way through a stream. Blocks are cut by the round count, never by the caller's batches."""

    program: Program
    state: PyTree
    """After the last whole block."""
    pending: Block
    """The rounds since then."""
    latest: PyTree
    """After those too, padded to a block. Only for reading the evidence."""
    level: float = 0.0
    """The test's own log-wealth at the last round."""

    @classmethod
    def start(cls, program: Program, seed: int) -> "Engine":
        """The engine before any round."""
        state = program.start(seed)
        sides = np.zeros((program.test.streams, 0), np.int8)
        return cls(program, state, Block(np.zeros((*sides.shape, program.width), program.dtype), sides), state)

    def feed(self, block: Block) -> tuple["Engine", np.ndarray, bool]:
        """Read at least one round. Gives the growth in log-wealth up to each, and whether the test is past capacity."""
        program, state, reports = self.program, self.state, []
        queue, replayed = self.pending.followed_by(block.widened(program.width)), self.pending.rounds
        whole = queue.rounds // program.block * program.block
        if whole:
            state, report = program.play(state, queue.cut(0, whole))
            reports.append(report)
        latest, pending = state, Block(*map(np.copy, queue.cut(whole)))
        if pending.rounds:
            latest, report = program.play(state, pending)
            reports.append(report)
        log_wealth, saturated, faults = np.concatenate(reports, axis=1)
        fault = Fault.NOT_FINITE if np.isnan(log_wealth).any() else Fault(int(faults[-1]))
        if fault:
            raise ValueError(f"the test could not go on: {CAUSES[fault]}{_ADVICE.get(fault, '')}")
        # A pair that is replayed among larger rounds may be bet on differently. What it won the first time stands.
        growth = log_wealth[replayed:].astype(float) - (log_wealth[replayed - 1] if replayed else self.level)
        return Engine(program, state, pending, latest, float(log_wealth[-1])), growth, bool(saturated[-1])


@functools.lru_cache(_FUNCTIONS_KEPT)
def _jitted(function: Callable[..., Any], structure: Any, shape: Shape, one_core: bool, *variant: object) -> Any:
    """JAX keeps compiled code for as long as its function lives, so each variant gets a function that can die."""
    return jax.jit(functools.partial(function, structure, shape), compiler_options=compiler.options(one_core))


@functools.lru_cache(_SETTINGS_KEPT)
def _setting(value: float, precise: bool) -> Array:
    """Moving the default test's settings anew would take a quarter of a small call."""
    with jax.ensure_compile_time_eval():
        return jax.device_put(value)


def _observations(rows: Array, shape: Any) -> PyTree:
    if not isinstance(shape[0], tuple):
        return rows.reshape(-1, *shape)
    leaves = jnp.split(rows, np.cumsum([math.prod(axes) for _, axes in shape[:-1]], dtype=int), axis=1)
    return {key: leaf.reshape(-1, *axes) for (key, axes), leaf in zip(shape, leaves, strict=True)}


def _start(structure: Any, shape: Shape, leaves: list[Array], seed: Array, row: Array) -> PyTree:
    example = jax.tree.map(lambda leaf: leaf[0], _observations(jnp.zeros_like(row), shape))
    state = structure.unflatten(leaves).init(jax.random.key(seed), example)
    # A weakly typed leaf would come back from the first block strongly typed, and compile a second time.
    return jax.tree.map(
        lambda leaf: jax.lax.convert_element_type(leaf, leaf.dtype) if leaf.weak_type else leaf,
        jax.tree.map(jnp.asarray, state),
    )


def _play(
    structure: Any, shape: Shape, leaves: list[Array], state: PyTree, chunk: Block, blocks: Array
) -> tuple[PyTree, Array]:
    test = structure.unflatten(leaves)
    dtype = chunk.rows.dtype
    rows, sides = (part.reshape(len(part), -1, test.block_size, *part.shape[2:]) for part in chunk)

    def one_block(index: Array, carry: tuple[PyTree, Array]) -> tuple[PyTree, Array]:
        observations = jax.vmap(lambda rows: _observations(rows, shape))(rows[:, index])
        state, info = play(test, carry[0], Rounds.unstacked(observations, sides[2:, index].T))
        return state, carry[1].at[:, index].set(jnp.stack([info.log_wealth, info.saturated, info.fault], dtype=dtype))

    state, reports = jax.lax.fori_loop(0, blocks, one_block, (state, jnp.zeros((3, *rows.shape[1:3]), dtype)))
    return state, reports.reshape(3, -1)


def _evidence(structure: Any, shape: Shape, leaves: list[Array], state: PyTree) -> Evidence | None:
    return structure.unflatten(leaves).evidence(state)
