"""The contract that every betting test keeps, as checks for your own. None has any Monte Carlo error."""

import itertools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from betjax.betting.payoffs import Linear, Sigmoid
from betjax.core.component import PyTree
from betjax.core.nulls import NULLS, Lottery
from betjax.core.numerics import count_rows, take_rows
from betjax.core.protocol import BettingTest, Fault
from betjax.core.rounds import Rounds
from betjax.core.run import run
from betjax.games.game import Game
from betjax.witnesses import Witness

Pairs = tuple[PyTree, PyTree] | Rounds

_LONGEST_WINDOW, _MOST_OUTCOMES = 4, 36
_TOLERANCE = 1e-3


def check(
    test: BettingTest | Witness | Callable[[], BettingTest],
    pairs: Pairs | None = None,
    *,
    width: int = 3,
    length: int | None = None,
    sizes: Sequence[int] = (),
) -> None:
    """Run every check below, and raise `AssertionError` with the reason if one fails.

    Args:
        test: A betting test, a witness, or a function that builds a test. Only the last is checked for retracing.
        pairs: Streams `(xs, ys)` of at least 8 rows that the test can take. Let them differ, so that it bets,
            and outlast its first block. By default, `example_pairs(test, width, length)`.
        width: The number of columns in the default streams.
        length: Their number of pairs. Let it outlast any warm-up or buffer of yours; by default, just over a block.
        sizes: Check rounds of these sizes too, such as `(3, 5)`. Do so if you override `compare` or `play`.
    """
    build = test if callable(test) else None
    built = test() if callable(test) else test
    if isinstance(built, Witness):
        built = Game(built, Linear() if NULLS[built.null].linear else Sigmoid())
    pairs = pairs or example_pairs(built, width, length)
    for rounds in (pairs, *(example_rounds(pairs, size, max(sizes)) for size in sizes)):
        check_fairness(built, rounds)
        check_no_lookahead(built, rounds)
    check_run_matches_step(built, pairs)
    if build:
        check_no_retrace(build, pairs)


def example_pairs(test: BettingTest, width: int = 3, length: int | None = None) -> tuple[PyTree, PyTree]:
    """Two streams that differ a little, with some ties, inside the test's bounds. By default they outlast a block."""
    xs, ys = np.random.default_rng(0).normal(size=(2, length or max(test.block_size, 32) + 8, width))
    ys = 1.2 * ys + 0.6
    ys[5::9], xs[6::9] = xs[5::9], xs[5::9][: len(xs[6::9])]
    if test.domain.bounds:
        low, high = test.domain.bounds
        xs, ys = (low + np.subtract(high, low) * (0.5 + 0.49 * np.tanh(rows)) for rows in (xs, ys))
    return jnp.asarray(xs), jnp.asarray(ys)


def example_rounds(pairs: Pairs, size: int, room: int | None = None) -> Rounds:
    """The pairs, each joined by earlier rows to make `size` out of `room`. x and y are the larger sample by turns."""
    rows = jax.tree.map(np.asarray, Rounds(*pairs).stacked())
    times, further = np.ogrid[: count_rows(pairs), 2 : room or size]
    extras = jax.tree.map(lambda leaf: leaf[times % 2, np.maximum(times - further + 1, 0)], rows)
    sides = jnp.asarray((1 - 2 * (times % 2)) * (further < size), jnp.int8)
    return Rounds(pairs[0], pairs[1], extras, sides) if sides.size else Rounds(*pairs)


def check_fairness(test: BettingTest, pairs: Pairs) -> None:
    """Over every outcome of a few rounds, under each law that the test's null gives, wealth averages 1.

    The rounds are the first ones, some in the middle, some across the first block's end, and the last ones.
    """
    for lottery in test.hypothesis.lotteries(Rounds(*pairs)):
        _check_mean_wealth(test, lottery)


def check_no_lookahead(test: BettingTest, pairs: Pairs) -> None:
    """The wealth at round t does not change when later rows do."""
    rounds, length = Rounds(*pairs), count_rows(pairs)
    others = take_rows(rounds._replace(xs=rounds.ys, ys=rounds.xs), np.arange(length) // 2)
    later = np.arange(length) >= np.array([length, 1, 2, 5, length // 2, length - 2])[:, None]
    paths = _paths(test, [rounds, others], later.astype(int))
    error = abs(np.where(later, 0, paths - paths[0]))
    if error.max() > _TOLERANCE / 100:
        round = error.max(axis=0).argmax() + 1
        raise AssertionError(f"the wealth at round {round} depends on later rows: its log moves by {error.max():.3g}")


def check_run_matches_step(test: BettingTest, pairs: Pairs) -> None:
    """`run` gives the wealth of scanning `step`."""
    rounds = Rounds(*pairs)
    _, stepped = jax.lax.scan(test.step, test.init(jax.random.key(0), take_rows(rounds.xs, 0)), rounds)
    blocked = _paths(test, [rounds], np.zeros((1, count_rows(rounds)), int))[0]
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


def _check_mean_wealth(test: BettingTest, lottery: Lottery) -> None:
    """Draw lots for each round in a window, enumerate every outcome, and average the growth in wealth."""
    length, lots = count_rows(lottery.outcomes[0]), len(lottery.outcomes)
    window = max(rounds for rounds in range(1, _LONGEST_WINDOW + 1) if rounds == 1 or lots**rounds <= _MOST_OUTCOMES)
    outcomes = np.array(list(itertools.product(range(lots), repeat=window)))
    chances = np.take(lottery.chances, outcomes).prod(axis=1)
    for start in np.unique(np.clip([0, length // 2, test.block_size - window // 2, length], 0, length - window)):
        choices = np.zeros((len(outcomes), length), int)
        choices[:, start : start + window] = outcomes
        paths = np.pad(_paths(test, lottery.outcomes, choices), ((0, 0), (1, 0)))[:, start : start + window + 1]
        means = chances @ np.exp(paths - paths[:, :1])
        worst = means[abs(means - 1).argmax()]
        if abs(worst - 1) > _TOLERANCE / 10:
            raise AssertionError(
                f"the game is not fair: {lottery.description} in rounds {start + 1} to {start + window}, "
                f"wealth is multiplied by {worst:.6g} on average, not 1"
            )


def _paths(test: BettingTest, outcomes: list[Rounds], choices: np.ndarray) -> np.ndarray:
    """The log-wealth for each row of `choices`, which says from which of the `outcomes` each round is taken."""
    stacked, paths = jax.tree.map(lambda *leaves: np.stack(leaves), *outcomes), []
    for choice in choices:
        info = run(test, take_rows(stacked, (choice, np.arange(len(choice)))))
        if info.fault.any() or not np.isfinite(info.log_wealth).all():
            raise AssertionError(f"the test broke down on these rounds, with {Fault(int(info.fault.max()))!r}")
        paths.append(info.log_wealth)
    return np.array(paths, float)
