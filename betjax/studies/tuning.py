"""Learning a panel's settings by gradient descent on the time that it takes to reject."""

from collections.abc import Callable, Collection, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.blocks import read_from_start
from betjax.core.component import PyTree
from betjax.core.numerics import count_rows
from betjax.core.protocol import BettingTest, checked_alpha, play
from betjax.core.rounds import Rounds
from betjax.recipes.panel import Panel
from betjax.studies.source import Draw

_TEMPERATURE = 0.4  # in log-wealth
_SURE = 6 * _TEMPERATURE  # this far above the threshold, no later round adds to the time


def smooth_stopping_time(test: BettingTest, xs: PyTree, ys: PyTree, alpha: float | Array = 0.05) -> Array:
    """The rounds before a rejection, each counted by a sigmoid of how far the wealth's peak lay below `1 / alpha`.

    It is differentiable in the test's settings and in the data. Blocks after a sure rejection are skipped.
    """
    rounds, threshold = Rounds.of(xs, ys), -jnp.log(alpha)

    def read(state: PyTree, peak: Array, block: Rounds) -> tuple[PyTree, Array]:
        state, info = play(test, state, block)
        highest = jnp.where(np.tri(count_rows(block), dtype=bool), info.log_wealth, -jnp.inf).max(axis=1)
        return state, jnp.maximum(peak, highest).astype(peak.dtype)

    def skip(state: PyTree, peak: Array, block: Rounds) -> tuple[PyTree, Array]:
        return state, jnp.full(count_rows(block), jnp.inf, peak.dtype)

    @jax.checkpoint
    def one_block(carry: tuple[PyTree, Array], block: Rounds) -> tuple[tuple[PyTree, Array], Array]:
        state, peaks = jax.lax.cond(carry[1] < threshold + _SURE, read, skip, *carry, block)
        return (state, peaks[-1]), peaks

    start = test.init(jax.random.key(0), rounds.example), jnp.zeros_like(threshold)
    peaks = read_from_start(one_block, start, rounds, test.block_size, remat=False)[1]
    return jax.nn.sigmoid((threshold - peaks) / _TEMPERATURE).sum()


def tune(
    panel: Panel,
    sources: Sequence[Draw],
    key: Array,
    steps: int = 100,
    horizon: int = 1024,
    alpha: float = 0.05,
    *,
    batch: int = 4,
    trials: int = 3,
    learning_rate: float = 0.1,
    fixed: Collection[str] = (),
    on_step: Callable[[float], object] = float,
) -> Panel:
    """A panel with its shares, slopes and priors fitted to your kind of problem. It is as valid as any other.

    Adam descends the geometric mean, over sources, of the mean `smooth_stopping_time`. It moves the logs of the
    positive settings, but not the reserve or the last slope, which serve streams longer than any horizon. Never tune
    on the data that you will test.

    Args:
        panel: Where to start, such as `auto()`.
        sources: Functions `(key, n) -> (xs, ys)` whose samples differ. They may use NumPy. Each new shape compiles.
        key: A JAX random key.
        steps: How many updates.
        horizon: The most rounds that a trial reads. Let most trials reject within it.
        alpha: The level at which the test will be used.
        batch: How many sources each update draws on.
        trials: How many from each. With just one, a bet that is now and then lucky looks better than it is.
        learning_rate: About the largest change in a setting's log at one update. It falls to 0 by the last.
        fixed: Leave alone the settings whose paths, such as `experts[3].busy`, contain one of these.
        on_step: Called with each batch's geometric mean of smooth stopping times.

    Raises:
        ValueError: If an argument is out of range, or a source gives data that the panel cannot take.
    """
    import optax

    if not isinstance(panel, Panel) or not isinstance(sources, Sequence) or not all(map(callable, sources)):
        raise TypeError("tune takes a Panel, such as auto(), and a list of functions (key, n) -> (xs, ys)")
    if min(len(sources), steps, horizon, batch, trials, learning_rate) <= 0:
        raise ValueError("tune needs at least one source, and steps, horizon, batch, trials and learning_rate above 0")
    alpha, free = checked_alpha(alpha), _free(panel, fixed)
    optimizer = optax.adam(optax.cosine_decay_schedule(learning_rate, steps), b1=0.8, eps=1e-3)
    logs = np.zeros(len(free), np.float32)
    state = optimizer.init(logs)
    order = np.random.default_rng(np.asarray(jax.random.bits(key, (2,)))).permutation(len(sources))

    def log_mean_time(turn: int) -> tuple[Array, Array]:
        source, keys = sources[order[turn % len(order)]], jax.random.split(jax.random.fold_in(key, turn), trials)
        times, gradients = zip(*(_time(logs, panel, *source(own, horizon), alpha) for own in keys), strict=True)
        return np.log(np.mean(times)), np.sum(gradients, axis=0) / np.sum(times)

    for turns in np.arange(steps * batch).reshape(steps, batch):
        losses, gradients = zip(*map(log_mean_time, turns), strict=True)
        if not np.isfinite(gradients).all():
            raise ValueError("the gradient is not finite: did a source give values that the panel cannot take?")
        updates, state = optimizer.update(np.where(free, np.mean(gradients, axis=0), 0), state)
        logs = optax.apply_updates(logs, updates)
        on_step(float(np.exp(np.mean(losses))))
    return _scaled(panel, np.exp(np.asarray(logs)).tolist())


def _free(panel: Panel, fixed: Collection[str]) -> np.ndarray:
    """Which of the panel's leaves to learn."""
    last = len(panel.slopes) - 1
    settings = {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(panel)}
    fixed = [fixed] if isinstance(fixed, str) else list(fixed)
    if unknown := [name for name in fixed if not any(name in path for path in settings)]:
        raise ValueError(f"the panel has no setting called {unknown[0]!r}; it has {', '.join(settings)}")
    fixed += ["reserve", f".slopes[{last}]", f".slope_shares[{last}]", ".low", ".high"]
    return np.array(
        [
            type(leaf) is float and leaf > 0 and not any(name in path for name in fixed)
            for path, leaf in settings.items()
        ]
    )


def _scaled(panel: Panel, factors: Sequence[float] | Array) -> Panel:
    leaves, structure = jax.tree.flatten(panel)
    return jax.tree.unflatten(structure, [leaf * factor for leaf, factor in zip(leaves, factors, strict=True)])


@jax.jit
@jax.value_and_grad
def _time(logs: Array, panel: Panel, xs: PyTree, ys: PyTree, alpha: Array) -> Array:
    return smooth_stopping_time(_scaled(panel, jnp.exp(logs)), xs, ys, alpha)
