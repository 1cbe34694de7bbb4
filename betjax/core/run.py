"""Running a test over whole streams, a block at a time."""

import functools
import numbers

import jax
import jax.numpy as jnp
from jax import Array

from betjax.core.blocks import Read, pad_to_blocks, read_from, read_from_start
from betjax.core.component import PyTree
from betjax.core.numerics import cast_like, count_rows, differentiated_as, float_dtype, take_rows
from betjax.core.protocol import BettingTest, SequentialTest, play
from betjax.core.rounds import Rounds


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
    state: PyTree = None,
    key: Array | None = None,
    remat: bool | None = None,
    truncate: int | None = None,
) -> tuple[PyTree, PyTree]:
    """Like `run`, but return `(state, reports)`, to inspect what was learned or to go on.

    Given a `state`, from here or from `step`, it resumes. However the stream is cut, the reports are those of one
    run, up to rounding. With `truncate`, a gradient treats the state that is returned as a constant.
    """
    if state is not None and key is not None:
        raise ValueError("a state already holds the test's randomness: pass either state or key")
    return _run_with_state(test, _as_rounds(test, xs, ys), state, key, remat, truncate)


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

    def exact(test: SequentialTest, rounds: Rounds, key: Array | None) -> PyTree:
        return _run_with_state(test, rounds, None, key, remat, truncate)[1]

    def padded(test: SequentialTest, rounds: Rounds, key: Array | None) -> PyTree:
        _, info = _run_with_state(test, pad_to_blocks(rounds, test.block_size), None, key, False, truncate)
        return take_rows(info, slice(count))

    # A short last block compiles the test a second time. Padding saves that, but could make a gradient NaN.
    return differentiated_as(exact, padded, test, rounds, key)


@functools.partial(jax.jit, static_argnames=("remat", "truncate"))
def _run_with_state(
    test: SequentialTest, rounds: Rounds, state: PyTree, key: Array | None, remat: bool | None, truncate: int | None
) -> tuple[PyTree, PyTree]:
    if state is None:
        state = test.init(jax.random.key(0) if key is None else key, rounds.example)
        position, read_all = None, read_from_start
    else:
        _check_state(test, state, rounds)
        position = test.rounds_read(state)
        read_all = functools.partial(read_from, position)
    state = cast_like(state, state)
    if truncate is None:
        return read_all(functools.partial(play, test), state, rounds, test.block_size, remat)
    carry = state, jnp.int32(0 if position is None else position), jnp.zeros((), float_dtype(rounds.example))
    (state, _, _), info = read_all(_truncated(test, truncate), carry, rounds, test.block_size, remat)
    return jax.lax.stop_gradient(state), info


def _check_state(test: SequentialTest, state: PyTree, rounds: Rounds) -> None:
    fresh = jax.eval_shape(test.init, jax.random.key(0), rounds.example)
    given, wanted = ((jax.tree.structure(each), *map(jnp.shape, jax.tree.leaves(each))) for each in (state, fresh))
    if given != wanted:
        raise ValueError(
            f"this is not a state of this {type(test).__name__} for observations of shape "
            f"{jax.tree.map(jnp.shape, rounds.example)}: pass the first of the two things that run_with_state returned"
        )


def _truncated(test: SequentialTest, rounds: int) -> Read:
    """`play` on a carry of the state, the rounds read, and a 0 that holds the gradient of the wealth won earlier."""
    if not isinstance(test, BettingTest) or not isinstance(rounds, numbers.Integral) or rounds < 1:
        raise ValueError(f"truncate takes a positive number of rounds and a test with a wealth, not {rounds!r}")
    period = rounds + -rounds % test.block_size

    def read(carry: PyTree, block: Rounds) -> tuple[PyTree, PyTree]:
        state, position, earlier = carry
        state, info = play(test, state, block)
        position += count_rows(block)
        info = info._replace(log_wealth=info.log_wealth + earlier)
        won = (info.log_wealth[-1] - jax.lax.stop_gradient(info.log_wealth[-1])).astype(earlier.dtype)
        cut = jax.lax.stop_gradient(state), won
        if count_rows(block) < period:  # otherwise nothing of the learning is differentiated, or compiled for it
            cut = jax.lax.cond(position % period == 0, lambda: cut, lambda: (state, earlier))
        return (cut[0], position, cut[1]), info

    return read
