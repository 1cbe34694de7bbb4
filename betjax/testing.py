"""The contract that every test keeps, as checks for your own. None has any Monte Carlo error."""

import itertools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from betjax.betting.bettors import Bettor
from betjax.betting.payoffs import Linear, Payoff, Sigmoid
from betjax.core.component import PyTree
from betjax.core.nulls import Lottery
from betjax.core.numerics import count_rows, flatten, take_rows
from betjax.core.protocol import CAUSES, BettingTest, Fault, SequentialTest
from betjax.core.rounds import Rounds
from betjax.core.run import run, run_with_state
from betjax.recipes.game import Game
from betjax.recipes.invariance_test import InvarianceTest
from betjax.witnesses import Fixed, Witness

Pairs = tuple[PyTree, ...] | Rounds
Checkable = SequentialTest | InvarianceTest | Witness | Payoff | Bettor

_LONGEST_WINDOW, _MOST_OUTCOMES = 4, 36
_TOLERANCE = 1e-3
_SLOPE_TOLERANCE = 0.02  # of the steepest slope. Training amplifies rounding, more so in a gradient.
_SHORT_BLOCK = 3
_SLOPE_ADVICE = "Is there a norm, a root or a division at 0? Masking its result is not enough: guard its operand"


def check(
    test: Checkable | Callable[[], Checkable],
    pairs: PyTree = None,
    *,
    width: int | None = None,
    length: int | None = None,
    sizes: Sequence[int] = (),
    gradients: bool | None = None,
) -> None:
    """Run every check below, and raise `AssertionError` with the reason if one fails.

    Args:
        test: Any test, a witness, a payoff, a bettor, or a function that builds one. Only the last is checked for
            retracing. A test without a wealth has no fairness to check.
        pairs: Streams `(xs, ys)` of at least 8 rows that the test can take, or for a test of one stream its
            observations. Let them break the null, so that it bets, and outlast its first block. By default they are
            made from `example_pairs(test, width, length)`.
        width: The number of columns in the default streams: 3, or 1 for a null on single rows.
        length: Their number of rounds. Let it outlast any warm-up or buffer of yours; by default, just over a block.
        sizes: Check rounds of these sizes too, such as `(3, 5)`. Do so if you override `compare` or `play`.
        gradients: True to require a finite gradient, False to skip that check. By default it is made if
            scanning `step` gives one.
    """
    part = test() if callable(test) else test
    built, rounds, promised = _prepared(part, pairs, width, length)
    if sizes and built.streams == 1:
        raise ValueError("this test's rounds are single rows: leave sizes out")
    for each in (rounds, *(example_rounds(rounds.leading, size, max(sizes)) for size in sizes)):
        if isinstance(built, BettingTest):
            check_fairness(built, each)
        check_no_lookahead(built, each)
    for lottery in promised:
        _check_mean_wealth(built, lottery, one_sided=False)
    check_run_matches_step(built, rounds)
    check_any_cut(built, rounds)
    if gradients is not False:
        # Many a witness has no slope at a tie, which would hide whatever else is wrong with its gradient.
        check_gradients(built, _prepared(part, pairs, width, length, ties=False)[1], required=bool(gradients))
    if callable(test):
        check_no_retrace(test, rounds)


def _prepared(
    test: Checkable, data: PyTree, width: int | None, length: int | None, ties: bool = True
) -> tuple[SequentialTest, Rounds, list[Lottery]]:
    """The test that reads rounds, some rounds for it, and the laws that an invariance test's pairing allows."""
    test = _whole_test(test)
    if isinstance(test, InvarianceTest):
        if data is None:
            count = test.pairing.observations_for(length or max(test.test.block_size, 32) + 8)
            data = test.pairing.example(*example_pairs(test.test, width or 3, count, ties))
        rounds = test.rounds(data)
        return test.test, rounds, list(test.pairing.lotteries(rounds))
    if isinstance(data, Rounds):
        return test, data, []
    if test.streams == 1:
        return test, Rounds.of(example_pairs(test, width or 1, length, ties)[1] if data is None else data), []
    return test, Rounds.of(*(example_pairs(test, width or 3, length, ties) if data is None else data)), []


def _whole_test(part: Checkable) -> SequentialTest | InvarianceTest:
    """A part in a game with plain others."""
    if isinstance(part, Witness):
        return Game(part, Linear() if part.hypothesis.linear else Sigmoid())
    if isinstance(part, Payoff):
        return Game(Fixed(_total, in_unit_range=True), part)  # the promise admits any payoff, and the null clips it
    if isinstance(part, Bettor):
        return Game(Fixed(_total), bettor=part)
    if not isinstance(part, SequentialTest | InvarianceTest):
        raise TypeError(f"check takes a test, a witness, a payoff or a bettor, not {part!r:.80}")
    return part


def _total(point: PyTree) -> jax.Array:
    return -flatten(point).sum()  # the default streams' x is the lower, so this wins more often than not


def example_pairs(
    test: SequentialTest, width: int = 3, length: int | None = None, ties: bool = True
) -> tuple[PyTree, PyTree]:
    """Two streams that differ a little, with some ties, inside the test's bounds. By default they outlast a block."""
    xs, ys = np.random.default_rng(0).normal(size=(2, length or max(test.block_size, 32) + 8, width))
    ys = 1.2 * ys + 0.6
    if ties:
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
    if not (lotteries := list(test.hypothesis.lotteries(Rounds(*pairs)))):
        raise AssertionError(f"{type(test.hypothesis).__name__} gives no lotteries, so its fairness cannot be checked")
    for lottery in lotteries:
        _check_mean_wealth(test, lottery, test.hypothesis.one_sided)


def check_no_lookahead(test: SequentialTest, pairs: Pairs) -> None:
    """The wealth at round t, or the statistic of a test without one, does not change when later rows do."""
    rounds, length = Rounds(*pairs), count_rows(pairs)
    others = take_rows(Rounds(*(rounds.leading[::-1] + rounds[2:])), np.arange(length) // 2)
    later = np.arange(length) >= np.array([length, 1, 2, 5, length // 2, length - 2])[:, None]
    paths = _paths(test, [rounds, others], later.astype(int))
    error = abs(np.where(later, 0, paths - paths[0]))
    if error.max() > _TOLERANCE / 100:
        round = error.max(axis=0).argmax() + 1
        raise AssertionError(f"the wealth at round {round} depends on later rows: its log moves by {error.max():.3g}")


def check_run_matches_step(test: SequentialTest, pairs: Pairs) -> None:
    """`run` gives the wealth of scanning `step`."""
    rounds = Rounds(*pairs)
    stepped = _stepped(test, rounds)
    blocked = _paths(test, [rounds], np.zeros((1, count_rows(rounds)), int))[0]
    if not np.allclose(blocked, _headline(stepped), rtol=_TOLERANCE, atol=_TOLERANCE):
        raise AssertionError(f"run and step disagree, by up to {abs(blocked - _headline(stepped)).max():.3g}")


def check_any_cut(test: SequentialTest, pairs: Pairs) -> None:
    """A run that stops inside a block, and is resumed, gives the wealth of one that is not."""
    rounds = Rounds(*pairs)
    state, first = run_with_state(test, take_rows(rounds, slice(_SHORT_BLOCK)))
    _, second = run_with_state(test, take_rows(rounds, slice(_SHORT_BLOCK, None)), state=state)
    resumed, whole = np.concatenate([_headline(first), _headline(second)]), _headline(run(test, rounds))
    if not np.allclose(resumed, whole, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise AssertionError(
            f"the result depends on where the stream is cut: a cut after round {_SHORT_BLOCK} moves it by up to "
            f"{abs(resumed - whole).max():.3g}. A block may be shorter than block_size, and start anywhere within one"
        )


def check_gradients(test: SequentialTest, pairs: Pairs, required: bool = False) -> None:
    """Over a whole block and a short one, `run` has the gradient of scanning `step`, in the data and the settings.

    A test whose steps have no finite gradient passes, unless one is `required`.
    """
    rounds = take_rows(Rounds(*pairs), slice(test.block_size + _SHORT_BLOCK))
    try:
        expected, found = _slopes(_stepped, test, rounds), _slopes(run, test, rounds)
    except (TypeError, ValueError, NotImplementedError) as error:  # the ways in which JAX and our tests refuse
        if required:
            raise AssertionError(f"the test cannot be differentiated: {error}") from error
        return
    if not np.isfinite(expected).all():
        if required:
            raise AssertionError(f"the gradient is not finite. {_SLOPE_ADVICE}")
        return
    length = count_rows(rounds)
    if not np.isfinite(found).all():
        raise AssertionError(f"the gradient over {length} rounds is finite by step, but not by run. {_SLOPE_ADVICE}")
    if (worst := abs(found - expected).max()) > _SLOPE_TOLERANCE * abs(expected).max() + _TOLERANCE:
        raise AssertionError(f"over {length} rounds, the gradients of run and step disagree by up to {worst:.3g}")


def check_no_retrace(build: Callable[[], Checkable], pairs: Pairs) -> None:
    """A test built again with equal settings reuses the compiled code."""
    traces = []
    start = jax.jit(lambda test, rounds: traces.append(test))
    start(build(), pairs)
    start(build(), pairs)
    if len(traces) != 1:
        raise AssertionError("an equal test was traced again: does it hold a lambda or an optimizer that is made anew?")


def _check_mean_wealth(test: SequentialTest, lottery: Lottery, one_sided: bool) -> None:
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
        errors = means - 1 if one_sided else abs(means - 1)
        if errors.max() > lottery.slack:
            raise AssertionError(
                f"the game is not fair: {lottery.description} in rounds {start + 1} to {start + window}, "
                f"wealth is multiplied by {means[errors.argmax()]:.6g} on average, not 1"
            )


def _paths(test: SequentialTest, outcomes: list[Rounds], choices: np.ndarray) -> np.ndarray:
    """The log-wealth for each row of `choices`, which says from which of the `outcomes` each round is taken."""
    stacked, paths = jax.tree.map(lambda *leaves: np.stack(leaves), *outcomes), []
    for choice in choices:
        info = run(test, take_rows(stacked, (choice, np.arange(len(choice)))))
        paths.append(_headline(info))
        fault, betting = Fault(int(np.max(test.faults(info)))), isinstance(test, BettingTest)
        if fault or np.isnan(paths[-1]).any() or (betting and not np.isfinite(info.log_wealth).all()):
            raise AssertionError(
                f"the test broke down on these rounds, with {fault.name}: {CAUSES.get(fault, CAUSES[Fault.NOT_FINITE])}"
            )
    return np.array(paths)


def _stepped(test: SequentialTest, rounds: Rounds) -> PyTree:
    return jax.lax.scan(test.step, test.init(jax.random.key(0), take_rows(rounds.xs, 0)), rounds)[1]


def _slopes(read: Callable[[SequentialTest, Rounds], PyTree], test: SequentialTest, rounds: Rounds) -> np.ndarray:
    """The gradient of the last report's first field in every float of the test and the rounds, end to end."""

    def last(inputs: tuple[SequentialTest, Rounds]) -> jax.Array:
        return jax.tree.leaves(read(*inputs))[0][-1].sum()

    slopes = jax.tree.leaves(jax.jit(jax.grad(last, allow_int=True))((test, rounds)))
    return np.concatenate([np.zeros(1), *(np.ravel(slope) for slope in slopes if slope.dtype != jax.dtypes.float0)])


def _headline(info: PyTree) -> np.ndarray:
    """The first field of the reports: the log-wealth, a statistic or a bound. Infinite ones are made comparable."""
    return np.clip(np.asarray(jax.tree.leaves(info)[0], float), -1e30, 1e30)
