"""The contract that every betting test keeps, as checks for your own. None has any Monte Carlo error."""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from betjax.betting.payoffs import Linear, Sigmoid
from betjax.core.component import PyTree
from betjax.core.numerics import count_rows, take_rows
from betjax.core.protocol import BettingTest, Fault
from betjax.core.run import run
from betjax.games.game import Game
from betjax.witnesses import Witness

Pairs = tuple[PyTree, PyTree]

_WINDOW = 4
_TOLERANCE = 1e-3


def check(
    test: BettingTest | Witness | Callable[[], BettingTest],
    pairs: Pairs | None = None,
    *,
    width: int = 3,
    length: int | None = None,
) -> None:
    """Run every check below, and raise `AssertionError` with the reason if one fails.

    Args:
        test: A betting test, a witness, or a function that builds a test. Only the last is checked for retracing.
        pairs: Streams `(xs, ys)` of at least 8 rows that the test can take. Let them differ, so that it bets,
            and outlast its first block. By default, `example_pairs(test, width, length)`.
        width: The number of columns in the default streams.
        length: Their number of pairs. Let it outlast any warm-up or buffer of yours; by default, just over a block.
    """
    build = test if callable(test) else None
    built = test() if callable(test) else test
    if isinstance(built, Witness):
        built = Game(built, Linear() if built.null == "means" else Sigmoid())
    pairs = pairs or example_pairs(built, width, length)
    check_fairness(built, pairs)
    check_no_lookahead(built, pairs)
    check_run_matches_step(built, pairs)
    if build:
        check_no_retrace(build, pairs)


def example_pairs(test: BettingTest, width: int = 3, length: int | None = None) -> Pairs:
    """Two streams that differ a little, with some ties, inside the test's bounds. By default they outlast a block."""
    xs, ys = np.random.default_rng(0).normal(size=(2, length or max(test.block_size, 32) + 8, width))
    ys = 1.2 * ys + 0.6
    ys[5::9], xs[6::9] = xs[5::9], xs[5::9][: len(xs[6::9])]
    if test.domain.bounds:
        low, high = test.domain.bounds
        xs, ys = (low + np.subtract(high, low) * (0.5 + 0.49 * np.tanh(rows)) for rows in (xs, ys))
    return jnp.asarray(xs), jnp.asarray(ys)


def check_fairness(test: BettingTest, pairs: Pairs) -> None:
    """Over all orientations of a few pairs, wealth is multiplied by 1 on average.

    The pairs are the first ones, some in the middle, some across the first block's end, and the last ones.
    A test of equal means must also be fair on skewed pairs whose means alone are equal.
    """
    _check_mean_wealth(test, pairs, pairs[::-1], 0.5, "over the orientations")
    if test.null == "means":
        xs, ys = pairs
        # Each x is y + 0.9 (x - y) one time in ten and y - 0.1 (x - y) otherwise; halving keeps both in bounds.
        centre, half = jax.tree.map(lambda x, y: (x + y) / 2, xs, ys), jax.tree.map(lambda x, y: (x - y) / 2, xs, ys)
        rare, common = (jax.tree.map(lambda c, h, step=step: c + step * h, centre, half) for step in (0.9, -0.1))
        _check_mean_wealth(test, (rare, centre), (common, centre), 0.1, "over skewed draws with equal means")


def check_no_lookahead(test: BettingTest, pairs: Pairs) -> None:
    """The wealth at pair t does not change when later rows do."""
    length = count_rows(pairs)
    cuts = np.array([length, 1, 2, 5, length // 2, length - 2])
    kept = np.arange(length) < cuts[:, None]
    paths = _paths(test, pairs, take_rows(pairs, np.arange(length) // 2)[::-1], kept)
    error = abs(np.where(kept, paths - paths[0], 0))
    if error.max() > _TOLERANCE / 100:
        pair = error.max(axis=0).argmax() + 1
        raise AssertionError(f"the wealth at pair {pair} depends on later rows: its log moves by {error.max():.3g}")


def check_run_matches_step(test: BettingTest, pairs: Pairs) -> None:
    """`run` gives the wealth of scanning `step`."""
    key = jax.random.key(0)
    _, stepped = jax.lax.scan(test.step, test.init(key, take_rows(pairs[0], 0)), pairs)
    blocked = _paths(test, pairs, pairs, np.ones((1, count_rows(pairs)), bool))[0]
    if not np.allclose(blocked, stepped.log_wealth, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise AssertionError(
            f"run and step disagree: log-wealth differs by {abs(blocked - stepped.log_wealth).max():.3g}"
        )


def check_no_retrace(build: Callable[[], BettingTest], pairs: Pairs) -> None:
    """A test built again with equal settings reuses the compiled code."""
    traces = []
    start = jax.jit(lambda test: traces.append(test.init(jax.random.key(0), take_rows(pairs[0], 0))))
    start(build())
    start(build())
    if len(traces) != 1:
        raise AssertionError("an equal test was traced again: does it hold a lambda or an optimizer that is made anew?")


def _check_mean_wealth(test: BettingTest, heads: Pairs, tails: Pairs, chance: float, how: str) -> None:
    """Toss a coin for each pair in a window, enumerate every outcome, and average the growth in wealth."""
    length = count_rows(heads)
    outcomes = np.array(list(itertools.product([True, False], repeat=_WINDOW)))
    chances = np.where(outcomes, chance, 1 - chance).prod(axis=1)
    for start in np.unique(np.clip([0, length // 2, test.block_size - 2, length], 0, length - _WINDOW)):
        choices = np.ones((len(outcomes), length), bool)
        choices[:, start : start + _WINDOW] = outcomes
        paths = np.pad(_paths(test, heads, tails, choices), ((0, 0), (1, 0)))[:, start : start + _WINDOW + 1]
        means = chances @ np.exp(paths - paths[:, :1])
        worst = means[abs(means - 1).argmax()]
        if abs(worst - 1) > _TOLERANCE / 10:
            raise AssertionError(
                f"the game is not fair: {how} of pairs {start + 1} to {start + _WINDOW}, "
                f"wealth is multiplied by {worst:.6g} on average, not 1"
            )


def _paths(test: BettingTest, heads: Pairs, tails: Pairs, choices: np.ndarray) -> np.ndarray:
    """The log-wealth for each row of `choices`, which picks every pair from `heads` or from `tails`."""
    paths = []
    for choice in choices:
        xs, ys = jax.tree.map(
            lambda a, b, choice=choice: np.where(choice, np.transpose(a), np.transpose(b)).T, heads, tails
        )
        info = run(test, xs, ys)
        if info.fault.any() or not np.isfinite(info.log_wealth).all():
            raise AssertionError(f"the test broke down on these pairs, with {Fault(int(info.fault.max()))!r}")
        paths.append(info.log_wealth)
    return np.array(paths, float)
