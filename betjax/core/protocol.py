"""What every sequential test offers, and what it reports after each round."""

import enum
import functools
import numbers
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from betjax.core.blocks import read_from
from betjax.core.component import Component, PyTree
from betjax.core.domain import Domain
from betjax.core.evidence import Evidence
from betjax.core.nulls import NULLS, Null, Subject
from betjax.core.numerics import cast_like, take_rows
from betjax.core.rounds import Rounds


class Fault(enum.IntEnum):
    """Why a test stopped betting. Compiled code cannot raise, so it reports this and keeps its wealth."""

    NONE = 0
    BAD_VALUE = 1
    """An observation was NaN, infinite or out of bounds, and the test cannot take that."""
    NOT_FINITE = 2
    """The witness, payoff or bettor gave NaN, a score overflowed, or a payoff left its range."""
    TOO_LONG = 3
    """The stream passed 2**31 - 1 rounds, or the capacity of a competitor that cannot forget."""
    BAD_CUT = 4
    """`play` was called directly with rounds that cross a multiple of `block_size`."""


CAUSES = {
    Fault.BAD_VALUE: "a value is missing, infinite or out of bounds, and this test cannot take that",
    Fault.NOT_FINITE: "a score was NaN or overflowed, or a payoff lay outside [-1, 1]",
    Fault.TOO_LONG: "the test has reached its capacity",
    Fault.BAD_CUT: "a block crossed a multiple of the test's block_size, which run_with_state never does",
}
"""Each fault in words."""


class Info(NamedTuple):
    """What a betting test reports: scalars from `step`, and one entry per round from `run`."""

    log_wealth: Array
    saturated: Array
    """Whether a witness is past its capacity, and forgets old rounds. The test stays valid."""
    fault: Array
    """A `Fault` code. Once it is not 0 it stays so, and not rejecting means nothing."""
    payoff: Array | None = None
    """Reported by a single game, not by a pool."""
    bet: Array | None = None
    """Reported by a single game, not by a pool."""


class Strands(NamedTuple):
    """A block of a test's bets, one by one, before their wealths are mixed."""

    gains: Array
    """`(n, strands)`: each one's fair factor, less 1."""
    shares: Array
    """`(n, strands)` or `(strands,)`: how fresh wealth should be split among them. At most 1 in all."""
    info: Info
    """The test's own reports."""


class SequentialTest(Component):
    """A test that reads rounds one after another and may reject at any of them.

    A test of pairs writes `init`, `advance` and `rejects`. One that takes larger rounds is a `RoundTest`.
    """

    def init(self, key: Array, example: PyTree) -> PyTree:
        """The state before any round. `example` gives one observation's shape and dtype."""
        raise NotImplementedError

    def advance(self, state: PyTree, xs: PyTree, ys: PyTree) -> tuple[PyTree, PyTree]:
        """Read a block of pairs that crosses no multiple of `block_size`, and report on each.

        `run`, `run_with_state` and `step` call this and keep that rule for you. The built-in tests take any block.
        """
        raise NotImplementedError

    def play(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, PyTree]:
        """The same for a block of rounds. Unless the test `takes_rounds`, it reads the leading pair of each."""
        return self.advance(state, rounds.xs, rounds.ys)

    def rounds_read(self, state: PyTree) -> Array | None:
        """How many rounds are behind this state. If it does not say, a resumed run reads one round at a time."""
        return None

    def rejects(self, info: PyTree, alpha: ArrayLike) -> Array:
        """For each report, whether it is grounds to reject at level `alpha`."""
        raise NotImplementedError

    def accepts(self, info: PyTree, alpha: ArrayLike) -> Array:
        """For each report, whether it is grounds to stop without rejecting."""
        return jnp.array(False)

    def faults(self, info: PyTree) -> Array:
        """Each report's `Fault` code."""
        return jnp.asarray(getattr(info, "fault", Fault.NONE.value))

    def paths(self, info: PyTree, alpha: ArrayLike) -> dict[str, Array]:
        """What a study can keep of each report, by name."""
        return {}

    def step(self, state: PyTree, pair: PyTree) -> tuple[PyTree, PyTree]:
        """Read one pair `(x, y)`, one row of a single stream, or one entry of a `Rounds`. Fit for `lax.scan`."""
        return _step(self, state, Rounds(pair) if self.streams == 1 and not isinstance(pair, Rounds) else Rounds(*pair))

    @property
    def streams(self) -> int:
        """How many it reads. With 1, a round is a single row, and `ys` is None."""
        return 2

    @property
    def takes_rounds(self) -> bool:
        """Whether `play` uses every row of a round."""
        return False

    @property
    def takes_paired_rows(self) -> bool:
        """Whether it is valid when the rows of a round are exchangeable but not independent."""
        return True

    @property
    def block_size(self) -> int:
        """How many rounds `play` takes at once."""
        return 128

    @property
    def domain(self) -> Domain:
        """The data that it can take."""
        return Domain()

    def within(self, horizon: int) -> "SequentialTest":
        """An equivalent test for streams of at most `horizon` rounds, which may hold less memory."""
        return self


class RoundTest(SequentialTest):
    """A test that writes `play` in place of `advance`."""

    def play(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, PyTree]:
        raise NotImplementedError

    def advance(self, state: PyTree, xs: PyTree, ys: PyTree) -> tuple[PyTree, PyTree]:
        """Read any number of pairs, from any point of the stream."""
        return _advance(self, state, Rounds(xs, ys))


class BettingTest(SequentialTest):
    """A test whose reports are `Info`, with a wealth that is a nonnegative martingale under the null."""

    def rejects(self, info: Info, alpha: ArrayLike) -> Array:
        return info.log_wealth >= -jnp.log(alpha)

    def paths(self, info: Info, alpha: ArrayLike) -> dict[str, Array]:
        return {"log_wealth": info.log_wealth}

    def strands(self, state: PyTree, rounds: Rounds, level: Array) -> tuple[PyTree, Strands]:
        """`play`, for an accumulator that keeps its own wealth. `level` is the log-wealth last reported.

        A test that mixes many bets can offer them singly, so that fresh wealth need not follow its past winners.
        """
        state, info = self.play(state, rounds)
        gains = jnp.expm1(jnp.diff(info.log_wealth, prepend=level))[:, None]
        return state, Strands(gains, jnp.ones(1, gains.dtype), Info(*info[:3]))

    def evidence(self, state: PyTree) -> Evidence | None:
        """The evidence about each column, if this test keeps any. Rounds of equal rows add none."""
        return None

    @property
    def null(self) -> Subject:
        """What the null hypothesis says is equal."""
        return "distributions"

    @property
    def hypothesis(self) -> Null:
        """That hypothesis as a part, which tells `betjax.testing` how to check the test."""
        return NULLS[self.null]

    @property
    def streams(self) -> int:
        return self.hypothesis.streams

    @property
    def swaps_rows(self) -> bool:
        """Whether swapping a pair turns each win into a loss, so that the wins bound the distance between the laws."""
        return self.null == "distributions" and self.takes_rounds and self.takes_paired_rows

    @property
    def goes_stale(self) -> bool:
        """Whether a long quiet stretch makes its `strands` slow to win after a change, as it does a learned bet."""
        return True

    def one_sided(self) -> "BettingTest":
        """The test without bets against a witness that learns its own sign. Samples that are too alike pay those."""
        return self

    def within(self, horizon: int) -> "BettingTest":
        return self


def checked_alpha(alpha: Any) -> float:
    """A test's level as a float. Raises if it cannot be one."""
    if not isinstance(alpha, str) and getattr(alpha, "shape", None) == ():
        alpha = alpha.item()
    if not isinstance(alpha, numbers.Real) or not 0 < float(alpha) < 1:
        raise ValueError(f"alpha must be a number strictly between 0 and 1, such as 0.05, not {alpha!r}")
    return float(alpha)


def play(test: SequentialTest, state: PyTree, rounds: Rounds) -> tuple[PyTree, PyTree]:
    """`test.play`, with the state's dtypes kept so that it can be the carry of a loop."""
    if len(rounds.leading) != test.streams:
        raise ValueError(f"this {type(test).__name__} reads {'one stream' if test.streams == 1 else 'both xs and ys'}")
    if rounds.size > 2 and not test.takes_rounds:
        raise ValueError(f"a {type(test).__name__} reads pairs only, so xs and ys must have the same shapes")
    played, info = test.play(state, rounds)
    return cast_like(played, state), info


@jax.jit
def _step(test: SequentialTest, state: PyTree, round: Rounds) -> tuple[PyTree, PyTree]:
    state, info = play(test, state, take_rows(round, None))
    return state, take_rows(info, 0)


@jax.jit
def _advance(test: SequentialTest, state: PyTree, rounds: Rounds) -> tuple[PyTree, PyTree]:
    read = functools.partial(play, test)
    return read_from(test.rounds_read(state), read, cast_like(state, state), rounds, test.block_size)
