"""Running a test over whole streams, a block at a time."""

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import count_rows, take_rows
from betjax.core.protocol import SequentialTest, play
from betjax.core.rounds import Rounds


def run(test: SequentialTest, xs: PyTree, ys: PyTree = None, *, key: Array | None = None) -> PyTree:
    """The reports of scanning `test.step` over all rounds, computed faster. Fit for `jit`, `vmap` and `grad`.

    Args:
        test: Any sequential test.
        xs: The first stream: an array or a pytree of arrays, with rows on the leading axis. Or ready-made `Rounds`.
        ys: The second stream. If one has m times the rows of the other, each round takes m of them.
        key: The test's randomness; `jax.random.key(0)` if left out.

    Returns:
        The test's report with one entry per round; for a betting test, an `Info`. Compiled code cannot
        raise on bad values, so check its `fault`. Each new length compiles anew.
    """
    return _run(test, _as_rounds(xs, ys), key)


def run_with_state(
    test: SequentialTest, xs: PyTree, ys: PyTree = None, *, key: Array | None = None
) -> tuple[PyTree, PyTree]:
    """Like `run`, but return `(state, reports)`, to inspect what was learned or go on with `step`."""
    return _run_with_state(test, _as_rounds(xs, ys), key)


def scan_blocks(test: SequentialTest, state: PyTree, rounds: Rounds) -> tuple[PyTree, PyTree]:
    """Advance by a whole number of blocks, from a state that has itself read a whole number of them."""
    blocks = jax.tree.map(lambda leaf: leaf.reshape(-1, test.block_size, *leaf.shape[1:]), rounds)
    state, info = jax.lax.scan(lambda state, block: play(test, state, block), state, blocks)
    return state, jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), info)


def pad_to_blocks(rows: PyTree, block_size: int) -> PyTree:
    """Repeat the last row up to a whole number of blocks. No report depends on a later row, so none changes."""
    missing = -count_rows(rows) % block_size
    return jax.tree.map(lambda leaf: jnp.concatenate([leaf, jnp.repeat(leaf[-1:], missing, axis=0)]), rows)


def checked_streams(xs: PyTree, ys: PyTree) -> tuple[PyTree, PyTree]:
    """Lists as arrays. Raises unless the streams make pairs."""
    rounds = Rounds.of(xs, ys)
    if rounds.size > 2:
        raise ValueError(f"xs and ys must have the same shapes, but one has {rounds.size - 1} times the rows")
    return rounds.xs, rounds.ys


def _as_rounds(xs: PyTree, ys: PyTree) -> Rounds:
    return xs if isinstance(xs, Rounds) else Rounds.of(xs, ys)


@jax.jit
def _run(test: SequentialTest, rounds: Rounds, key: Array | None) -> PyTree:
    count = count_rows(rounds)
    test = test.within(count)
    _, info = scan_blocks(test, _start(test, rounds, key), pad_to_blocks(rounds, test.block_size))
    return take_rows(info, slice(count))


@jax.jit
def _run_with_state(test: SequentialTest, rounds: Rounds, key: Array | None) -> tuple[PyTree, PyTree]:
    state, infos = _start(test, rounds, key), []
    whole = count_rows(rounds) // test.block_size * test.block_size
    for read, rows in ((scan_blocks, slice(whole)), (play, slice(whole, None))):
        if count_rows(part := take_rows(rounds, rows)):
            state, info = read(test, state, part)
            infos.append(info)
    return state, jax.tree.map(lambda *parts: jnp.concatenate(parts), *infos)


def _start(test: SequentialTest, rounds: Rounds, key: Array | None) -> PyTree:
    return test.init(jax.random.key(0) if key is None else key, rounds.example)
