"""Running a test over whole streams, a block at a time."""

import functools
import itertools
import math
import numbers
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import count_rows, float_dtype, take_rows
from betjax.core.protocol import BettingTest, SequentialTest, play
from betjax.core.rounds import Rounds

# Once a state for every block would fill so many bytes, a gradient keeps nothing else; then, only some of the states.
_FEW_BYTES, _MANY_BYTES = 2**21, 2**26

_forgetful = functools.partial(jax.checkpoint, prevent_cse=False)


def run(
    test: SequentialTest,
    xs: PyTree,
    ys: PyTree = None,
    *,
    key: Array | None = None,
    remat: bool | None = None,
    truncate: int | None = None,
) -> PyTree:
    """The reports of scanning `test.step` over all rounds, computed faster. Fit for `jit`, `vmap` and `grad`.

    Args:
        test: Any sequential test.
        xs: The first stream: an array or a pytree of arrays, with rows on the leading axis. Or ready-made `Rounds`.
        ys: The second stream, if the test has one. If one has m times the rows of the other, each round takes m.
        key: The test's randomness; `jax.random.key(0)` if left out.
        remat: Whether a gradient works things out again instead of keeping them. Its memory then grows with the
            square root of the length. By default it does so as far as the test's size and length call for.
        truncate: Let a gradient treat what the test has learned as a constant after every so many rounds, rounded
            up to whole blocks. Each round's own bet still counts. The reports do not change.

    Returns:
        The test's report with one entry per round; for a betting test, an `Info`. Compiled code cannot
        raise on bad values, so check its `fault`. Each new length compiles anew.
    """
    return _run(test, _as_rounds(test, xs, ys), key, remat, truncate)


def run_with_state(
    test: SequentialTest,
    xs: PyTree,
    ys: PyTree = None,
    *,
    key: Array | None = None,
    remat: bool | None = None,
) -> tuple[PyTree, PyTree]:
    """Like `run`, but return `(state, reports)`, to inspect what was learned or go on with `step`."""
    return _run_with_state(test, _as_rounds(test, xs, ys), key, remat)


def scan_blocks(
    test: SequentialTest, state: PyTree, rounds: Rounds, segment: int = 0, truncate: int | None = None
) -> tuple[PyTree, PyTree]:
    """Advance by a whole number of blocks, from a state that has itself read a whole number of them.

    If they make whole segments of `segment` blocks, a gradient keeps one state for each segment, and one for each
    block of the segment that it is working on. With `segment=0` it keeps every value.
    """
    read: Callable[..., PyTree] = functools.partial(play, test)
    carry = state
    if truncate is not None:
        read, carry = _truncated(test, truncate), (state, jnp.int32(0), jnp.zeros((), float_dtype(rounds.example)))
    read, axes = _forgetful(read) if segment else read, [test.block_size]
    if segment > 1:
        read, axes = _forgetful(functools.partial(jax.lax.scan, read)), [segment, *axes]
    blocks = jax.tree.map(lambda leaf: leaf.reshape(-1, *axes, *leaf.shape[1:]), rounds)
    carry, info = jax.lax.scan(read, carry, blocks)
    info = jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 1 + len(axes)), info)
    return carry if truncate is None else carry[0], info


def pad_to_blocks(rows: PyTree, block_size: int) -> PyTree:
    """Repeat the last row up to a whole number of blocks. No report depends on a later row, so none changes."""
    missing = -count_rows(rows) % block_size
    return jax.tree.map(lambda leaf: jnp.concatenate([leaf, jnp.repeat(leaf[-1:], missing, axis=0)]), rows)


def checked_streams(xs: PyTree, ys: PyTree) -> tuple[PyTree, PyTree]:
    """Lists as arrays. Raises unless the streams make pairs."""
    rounds = Rounds.of(xs, ys)
    if rounds.size == 1:
        raise ValueError("this needs two streams, xs and ys")
    if rounds.size > 2:
        raise ValueError(f"xs and ys must have the same shapes, but one has {rounds.size - 1} times the rows")
    return rounds.xs, rounds.ys


def _as_rounds(test: SequentialTest, xs: PyTree, ys: PyTree) -> Rounds:
    if not isinstance(test, SequentialTest):
        raise TypeError(f"run takes a sequential test, not {test!r:.80}. An invariance test has a run of its own")
    return xs if isinstance(xs, Rounds) else Rounds.of(xs, ys)


@functools.partial(jax.jit, static_argnames=("remat", "truncate"))
def _run(test: SequentialTest, rounds: Rounds, key: Array | None, remat: bool | None, truncate: int | None) -> PyTree:
    count = count_rows(rounds)
    test = test.within(count)
    state = _start(test, rounds, key)
    segment = _segment(state, -(-count // test.block_size), remat)
    _, info = scan_blocks(test, state, pad_to_blocks(rounds, test.block_size * max(segment, 1)), segment, truncate)
    return take_rows(info, slice(count))


@functools.partial(jax.jit, static_argnames="remat")
def _run_with_state(test: SequentialTest, rounds: Rounds, key: Array | None, remat: bool | None) -> tuple[PyTree, ...]:
    state, infos = _start(test, rounds, key), []
    blocks = count_rows(rounds) // test.block_size
    segment = _segment(state, blocks, remat)
    edges = 0, (blocks // segment * segment if segment else 0) * test.block_size, blocks * test.block_size, None
    readers: tuple[Callable[..., PyTree], ...] = functools.partial(scan_blocks, segment=segment), scan_blocks, play
    for read, rows in zip(readers, itertools.pairwise(edges), strict=True):
        if count_rows(part := take_rows(rounds, slice(*rows))):
            state, info = read(test, state, part)
            infos.append(info)
    return state, jax.tree.map(lambda *parts: jnp.concatenate(parts), *infos)


def _segment(state: PyTree, blocks: int, remat: bool | None) -> int:
    """How many blocks make a segment: about the square root of their number, and a divisor if one is near."""
    kept = blocks * sum(leaf.size * leaf.dtype.itemsize for leaf in map(jnp.asarray, jax.tree.leaves(state)))
    if remat is False or (remat is None and kept < _MANY_BYTES):
        return int(remat is None and kept > _FEW_BYTES)
    root = max(math.isqrt(blocks), 1)
    return min(range(-(-root // 2), 2 * root), key=lambda size: (-blocks % size, abs(size - root)))


def _truncated(test: SequentialTest, rounds: int) -> Callable[[PyTree, Rounds], tuple[PyTree, PyTree]]:
    """`play` on a carry of the state, the blocks read, and a 0 that holds the gradient of the wealth won earlier."""
    if not isinstance(test, BettingTest) or not isinstance(rounds, numbers.Integral) or rounds < 1:
        raise ValueError(f"truncate takes a positive number of rounds and a test with a wealth, not {rounds!r}")
    period = -(-rounds // test.block_size)

    def read(carry: PyTree, block: Rounds) -> tuple[PyTree, PyTree]:
        state, blocks, earlier = carry
        state, info = play(test, state, block)
        info = info._replace(log_wealth=info.log_wealth + earlier)
        won = (info.log_wealth[-1] - jax.lax.stop_gradient(info.log_wealth[-1])).astype(earlier.dtype)
        cut = jax.lax.stop_gradient(state), won
        if period > 1:  # otherwise nothing of the learning is differentiated, or compiled for it
            cut = jax.lax.cond((blocks + 1) % period == 0, lambda: cut, lambda: (state, earlier))
        return (cut[0], blocks + 1, cut[1]), info

    return read


def _start(test: SequentialTest, rounds: Rounds, key: Array | None) -> PyTree:
    return test.init(jax.random.key(0) if key is None else key, rounds.example)
