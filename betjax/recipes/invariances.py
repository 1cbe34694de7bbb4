"""Tests of symmetry, of independence, plain or conditional, and of invariance under your own operators."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from betjax.betting import bettors, payoffs
from betjax.core.component import PyTree
from betjax.core.nulls import EqualLaws
from betjax.core.numerics import float_dtype
from betjax.core.protocol import BettingTest
from betjax.recipes.auto import auto
from betjax.recipes.classical import kernel_mmd
from betjax.recipes.game import Game
from betjax.recipes.invariance_test import Chain, InvarianceTest, ModelX, Operator, Operators
from betjax.witnesses import OGA, KernelMMD, Witness
from betjax.witnesses.wrappers import Averaged, Squashed


def symmetry(test: BettingTest | Witness | None = None) -> InvarianceTest:
    """Test whether z and -z have the same distribution. Each observation is one round.

    Args:
        test: Any betting test or witness; `auto()` by default.
    """
    return invariance(_as_floats, _negated, test, exchangeable=True)


def independence(test: BettingTest | Witness | None = None, *, crossed: bool = False) -> InvarianceTest:
    """Test whether the halves of i.i.d. observations `(x, y)` are independent. A witness scores points `(x, y)`.

    Args:
        test: Any betting test or witness; `auto()` by default.
        crossed: Play the classical round, which reads two observations and bets on
            `(g(x, y) + g(x', y') - g(x, y') - g(x', y)) / 2`. It needs a witness or a single game, and is a
            kernel witness by default. Otherwise every observation after the first is a round; see `Chain`.
    """
    if not crossed:
        return InvarianceTest(_as_test(test), Chain())
    game = _as_test(KernelMMD() if test is None else test)
    if not isinstance(game, Game):
        raise TypeError(f"crossed rounds need a witness or a single game, not a {type(game).__name__}")
    return InvarianceTest(game.replace(witness=Averaged(game.witness)), Operators(_unchanged, _crossed, group=2))


def conditional_independence(
    sample: Callable[[Array, PyTree], PyTree], test: BettingTest | Witness | None = None, *, copies: int = 4
) -> InvarianceTest:
    """Test whether x is independent of y given z, in observations `(x, y, z)`, when x's law given z is known.

    This is the model-X setting (Shaer et al., 2023). Nothing is assumed of y. Each observation is one round.

    Args:
        sample: `(key, z) -> x`, a JAX function that draws one x given one z. The test is as valid as this is right.
        test: Any betting test or witness; `auto()` by default. It tells real rows from those with x drawn afresh.
        copies: How many times x is drawn afresh for each row. Evidence grows up to `2 copies / (copies + 1)` as fast.
    """
    test = _as_test(test)
    return InvarianceTest(test, ModelX(sample, copies if test.takes_rounds else 1))


def invariance(
    first: Operator, second: Operator, test: BettingTest | Witness | None = None, *, exchangeable: bool = False
) -> InvarianceTest:
    """Test whether `first(z)` and `second(z)` have the same distribution. Each observation is one round.

    Args:
        first: A JAX function of one observation.
        second: Another, with results of the same shape.
        test: Any witness, or a game with a linear payoff; a kernel witness by default. Each score is squashed
            on its own, which is valid for all operators.
        exchangeable: Promise that under the null `(first(z), second(z))` is distributed as the same two
            swapped. It is when `first` is the identity and `second` undoes itself, and is not for a
            rotation by a third of a turn. This allows any betting test, and the default is then `auto()`.
    """
    if exchangeable:
        return InvarianceTest(_as_test(test), Operators(first, second))
    test = KernelMMD(strategy=OGA()) if test is None else test
    if isinstance(test, Witness):
        game = Game(Squashed(test), payoffs.Linear(), bettors.AGRAPA())
    elif isinstance(test, Game) and type(test.payoff) is payoffs.Linear:
        game = test.replace(witness=Squashed(test.witness))
    else:
        raise ValueError(
            "operators that are not exchangeable need a witness, or a game with a linear payoff: any other test "
            "would raise false alarms. Pass exchangeable=True if first is the identity and second undoes itself."
        )
    return InvarianceTest(game.replace(under=EqualLaws()), Operators(first, second))


def _as_test(test: BettingTest | Witness | None) -> BettingTest:
    if not isinstance(test, Witness):
        return auto() if test is None else test
    if test.null == "means":
        return Game(test, payoffs.Linear())
    return kernel_mmd().replace(witness=test)  # its payoff and bettor suit scores of any scale


def _unchanged(observation: PyTree) -> PyTree:
    return observation


def _as_floats(observation: PyTree) -> PyTree:
    """Unsigned integers would wrap round when negated."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, float_dtype(leaf)), observation)


def _negated(observation: PyTree) -> PyTree:
    # Zero and NaN keep their sign bit, or a witness could tell the streams apart by it.
    return jax.tree.map(lambda leaf: jnp.where(abs(leaf) > 0, -leaf, leaf), _as_floats(observation))


def _crossed(observations: PyTree) -> PyTree:
    x, y = observations
    return x, jax.tree.map(lambda leaf: leaf[::-1], y)
