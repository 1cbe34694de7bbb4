"""Testing one stream against a density that is known up to a constant."""

from collections.abc import Callable

from jax import Array

from betjax.betting import bettors
from betjax.core.component import PyTree
from betjax.core.nulls import Stein
from betjax.recipes.game import Game
from betjax.witnesses import KernelStein


def goodness_of_fit(log_density: Callable[[PyTree], Array], *, bettor: bettors.Bettor | None = None) -> Game:
    """Bet on a kernel Stein witness. It reads one stream, as in `run(test, z)`, and each row is one round.

    Args:
        log_density: A differentiable JAX function of one observation, which may be off by any constant.
        bettor: By default nine tenths of the wealth are staked, since the witness sizes its own bets.
    """
    if not callable(log_density):
        raise TypeError(f"log_density must be a JAX function of one row, not {log_density!r:.80}")
    return Game(KernelStein(Stein(log_density)), bettor=bettor or bettors.Constant(0.9))
