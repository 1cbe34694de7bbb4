"""Running a test over whole streams, a block at a time."""

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.component import PyTree
from betjax.core.numerics import count_rows, take_rows
from betjax.core.protocol import SequentialTest, advance


def run(test: SequentialTest, xs: PyTree, ys: PyTree, *, key: Array | None = None) -> PyTree:
    """The reports of scanning `test.step` over all pairs, computed faster. Fit for `jit`, `vmap` and `grad`.

    Args:
        test: Any sequential test.
        xs: The first stream: an array or a pytree of arrays, with rows on the leading axis.
        ys: The second stream, with the same shapes.
        key: The test's randomness; `jax.random.key(0)` if left out.

    Returns:
        The test's report with one entry per pair; for a betting test, an `Info`. Compiled code cannot
        raise on bad values, so check its `fault`. Each new length compiles anew.
    """
    return _run(test, *checked_streams(xs, ys), key)


def run_with_state(test: SequentialTest, xs: PyTree, ys: PyTree, *, key: Array | None = None) -> tuple[PyTree, PyTree]:
    """Like `run`, but return `(state, reports)`, to inspect what was learned or go on with `step`."""
    return _run_with_state(test, *checked_streams(xs, ys), key)


def scan_blocks(test: SequentialTest, state: PyTree, xs: PyTree, ys: PyTree) -> tuple[PyTree, PyTree]:
    """Advance by a whole number of blocks, from a state that has itself read a whole number of them."""
    blocks = jax.tree.map(lambda leaf: leaf.reshape(-1, test.block_size, *leaf.shape[1:]), (xs, ys))
    state, info = jax.lax.scan(lambda state, block: advance(test, state, *block), state, blocks)
    return state, jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), info)


def pad_to_blocks(rows: PyTree, block_size: int) -> PyTree:
    """Repeat the last row up to a whole number of blocks. No report depends on a later row, so none changes."""
    missing = -count_rows(rows) % block_size
    return jax.tree.map(lambda leaf: jnp.concatenate([leaf, jnp.repeat(leaf[-1:], missing, axis=0)]), rows)


@jax.jit
def _run(test: SequentialTest, xs: PyTree, ys: PyTree, key: Array | None) -> PyTree:
    pairs = count_rows(xs)
    test = test.within(pairs)
    _, info = scan_blocks(test, _start(test, xs, ys, key), *pad_to_blocks((xs, ys), test.block_size))
    return take_rows(info, slice(pairs))


@jax.jit
def _run_with_state(test: SequentialTest, xs: PyTree, ys: PyTree, key: Array | None) -> tuple[PyTree, PyTree]:
    state, infos = _start(test, xs, ys, key), []
    whole = count_rows(xs) // test.block_size * test.block_size
    for read, rows in ((scan_blocks, slice(whole)), (advance, slice(whole, None))):
        pairs = take_rows((xs, ys), rows)
        if count_rows(pairs):
            state, info = read(test, state, *pairs)
            infos.append(info)
    return state, jax.tree.map(lambda *parts: jnp.concatenate(parts), *infos)


def _start(test: SequentialTest, xs: PyTree, ys: PyTree, key: Array | None) -> PyTree:
    # Zeros, so that no `init` can learn anything about the first pair before it is bet on.
    example = jax.tree.map(lambda x, y: jnp.zeros(x.shape[1:], jnp.result_type(x, y)), xs, ys)
    return test.init(jax.random.key(0) if key is None else key, example)


def checked_streams(xs: PyTree, ys: PyTree) -> tuple[PyTree, PyTree]:
    """Lists as arrays. Raises unless the streams have the same shapes and at least one row."""
    xs, ys = (jnp.asarray(rows) if isinstance(rows, list) else rows for rows in (xs, ys))
    shapes = [jax.tree.map(jnp.shape, rows) for rows in (xs, ys)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"xs and ys must have the same shapes, not {shapes[0]} and {shapes[1]}")
    lengths = {jnp.shape(leaf)[:1] for leaf in jax.tree.leaves(xs)}
    if len(lengths) != 1 or lengths & {(), (0,)}:
        raise ValueError(f"each stream needs one leading axis of at least one row, but has shape {shapes[0]}")
    return xs, ys
