"""Cutting a stream into blocks that cross no multiple of a test's block size, wherever it starts and ends."""

import functools
import itertools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from betjax.core.component import PyTree
from betjax.core.numerics import count_rows, take_rows

Read = Callable[[PyTree, PyTree], tuple[PyTree, PyTree]]
"""From a state and a block of rows, the next state and a report on each row."""

# Once a state for every block would fill so many bytes, a gradient keeps nothing else; then, only some of the states.
_FEW_BYTES, _MANY_BYTES = 2**21, 2**26

_forgetful = functools.partial(jax.checkpoint, prevent_cse=False)


def read_from_start(read: Read, state: PyTree, rows: PyTree, size: int, remat: bool | None) -> tuple[PyTree, PyTree]:
    """Read whole blocks from a state that has read nothing, and then the rows left over as one short block."""
    blocks = count_rows(rows) // size
    segment = _segment(state, blocks, remat)
    in_segments = blocks - blocks % max(segment, 1)
    reports = []
    for (start, stop), group in zip(itertools.pairwise((0, in_segments, blocks)), (segment, 1), strict=True):
        if stop > start:
            state, report = _scan(read, state, _grouped(take_rows(rows, slice(start * size, stop * size)), size), group)
            reports.append(_ungrouped(report))
    if count_rows(rest := take_rows(rows, slice(blocks * size, None))):
        state, report = read(state, rest)
        reports.append(report)
    return state, _joined(reports)


def read_from(
    position: Array | None, read: Read, state: PyTree, rows: PyTree, size: int, remat: bool | None = None
) -> tuple[PyTree, PyTree]:
    """Read on from a state that has read `position` rows: singly up to a block's edge, in blocks, and singly again.

    The position is data, so that one program serves every cut. If it is unknown, every row is read singly.
    """
    count = count_rows(rows)
    singly = functools.partial(_read_span, read, rows, 1, remat)
    if position is None or count < size or size == 1:
        return singly(state, 0, count, count)
    first = -position % size
    last = count - (count - first) % size
    state, head = singly(state, 0, first, size - 1)
    state, body = _read_span(read, rows, size, remat, state, first, last, count // size)
    state, tail = singly(state, last, count, size - 1)
    # Each part has room for the most rows that it could read, and its reports come first in that room.
    index = jnp.arange(count)
    in_body, in_tail = count_rows(head) + index - first, count_rows(head) + count_rows(body) + index - last
    places = jnp.where(index < first, index, jnp.where(index < last, in_body, in_tail))
    return state, take_rows(_joined([head, body, tail]), places)


def pad_to_blocks(rows: PyTree, block_size: int) -> PyTree:
    """Repeat the last row up to a whole number of blocks. No report depends on a later row, so none changes.

    A gradient can: an infinite slope at a repeated row, times the weight 0 of its report, is NaN.
    """
    missing = -count_rows(rows) % block_size
    return jax.tree.map(lambda leaf: jnp.concatenate([leaf, jnp.repeat(leaf[-1:], missing, axis=0)]), rows)


def _read_span(
    read: Read, rows: PyTree, size: int, remat: bool | None, state: PyTree, start: ArrayLike, stop: ArrayLike, room: int
) -> tuple[PyTree, PyTree]:
    """Read the blocks from row `start` to row `stop`, which are at most `room`. Zeros follow their reports."""

    @jax.jit  # so that it is traced once, for its shapes and for the loop
    def read_at(state: PyTree, row: Array) -> tuple[PyTree, PyTree]:
        return read(state, jax.tree.map(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, row, size), rows))

    def read_if_due(state: PyTree, row: Array) -> tuple[PyTree, PyTree]:
        blank = jax.tree.map(jnp.zeros_like, read_at.eval_shape(state, row)[1])
        return jax.lax.cond(row < stop, read_at, lambda state, _: (state, blank), state, row)

    segment = _segment(state, room, remat)
    starts = start + size * jnp.arange(room + -room % max(segment, 1))
    state, reports = _scan(read_if_due, state, starts, segment)
    return state, take_rows(_ungrouped(reports), slice(room * size))


def _scan(read: Read, state: PyTree, blocks: PyTree, segment: int) -> tuple[PyTree, PyTree]:
    """`lax.scan` over whole segments of `segment` blocks.

    A gradient keeps one state for each segment, and one for each block of the segment that it is working on.
    With `segment=0` it keeps every value.
    """
    if segment <= 1:
        return jax.lax.scan(_forgetful(read) if segment else read, state, blocks)
    read_segment = _forgetful(functools.partial(jax.lax.scan, _forgetful(read)))
    state, reports = jax.lax.scan(read_segment, state, _grouped(blocks, segment))
    return state, _ungrouped(reports)


def _segment(state: PyTree, blocks: int, remat: bool | None) -> int:
    """How many blocks make a segment: about the square root of their number, and a divisor if one is near."""
    kept = blocks * sum(leaf.size * leaf.dtype.itemsize for leaf in map(jnp.asarray, jax.tree.leaves(state)))
    if remat is False or (remat is None and kept < _MANY_BYTES):
        return int(remat is None and kept > _FEW_BYTES)
    root = max(math.isqrt(blocks), 1)
    return min(range(-(-root // 2), 2 * root), key=lambda size: (blocks % size, abs(size - root)))


def _grouped(rows: PyTree, size: int) -> PyTree:
    return jax.tree.map(lambda leaf: leaf.reshape(len(leaf) // size, size, *leaf.shape[1:]), rows)


def _ungrouped(groups: PyTree) -> PyTree:
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), groups)


def _joined(parts: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *parts)
