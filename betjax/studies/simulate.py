"""Running many trials of one test on one source."""

import contextlib
import numbers

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.core.component import PyTree
from betjax.core.protocol import CAUSES, Fault, SequentialTest, checked_alpha
from betjax.core.rounds import LARGEST_RATIO
from betjax.recipes.invariance_test import InvarianceTest
from betjax.studies.source import Draw
from betjax.studies.spread import play_chunks
from betjax.studies.study import Study
from betjax.studies.trial import Outcome, Trial

_LONGEST = 2**30


def simulate(
    test: SequentialTest | InvarianceTest,
    source: Draw,
    key: Array,
    trials: int = 1000,
    horizon: int = 600,
    alpha: float = 0.05,
    *,
    rows: tuple[int, int] = (1, 1),
    paths: bool = False,
    progress: bool | None = None,
) -> Study:
    """Run a test on many independent draws from a source, using every device.

    A trial's result depends on `key` and its index alone, so a larger study extends a smaller one. After
    `jax.distributed.initialize`, every process makes the same call and gets the whole study.

    Args:
        test: A betting test or a competitor. A test of one stream, such as an invariance test, takes whatever
            the source gives as its observations. Time is counted in rounds.
        source: One of `betjax.sources`, or any pure JAX function `(key, n) -> (xs, ys)`.
        key: A JAX random key.
        trials: The number of trials.
        horizon: The most rounds that a trial reads.
        alpha: The level of the test.
        rows: How many rows of x and of y a round has, such as `(10, 1)`. The further rows are further draws from
            the source, so its two streams must be independent of each other.
        paths: Keep each trial's log-wealth, or an interval's width. Every trial then runs to the horizon.
        progress: Whether to show a bar once the study has run for two seconds. By default, only in a terminal.

    Raises:
        ValueError: If a setting is out of range, or the test broke down on some trial's data.
    """
    test, pairing = (test.test, test.pairing) if isinstance(test, InvarianceTest) else (test, None)
    _check(test, source, key, trials, horizon, alpha)
    # A plain function is no pytree; a Partial of it is one, equal to any other Partial of the same function.
    source = jax.tree_util.Partial(source) if jax.tree_util.all_leaves([source]) else source
    if len(rows) != 2 or min(rows) != 1 or max(rows) not in range(1, LARGEST_RATIO + 1):
        raise ValueError(f"rows must be (m, 1) or (1, m), for a whole m up to {LARGEST_RATIO}, not {rows!r}")
    unit = "observations" if pairing or test.streams == 1 else "pairs" if max(rows) == 1 else "rounds"
    if unit == "observations" and max(rows) > 1:
        raise ValueError("a test of one stream makes its own rounds: leave rows out")
    horizon, rows = int(horizon), (int(rows[0]), int(rows[1]))
    trial = Trial(test.within(horizon), source, alpha, horizon, bool(paths), rows, pairing)
    outcome, kept = jax.tree.map(lambda *parts: np.concatenate(parts), *_collect(trial, key, int(trials), progress))
    per_round = pairing.observations_for(2) - pairing.observations_for(1) if pairing else 1
    ending = outcome.rejected, outcome.accepted, outcome.stopping_time
    return Study(*ending, horizon, float(alpha), **kept, unit=unit, per_round=per_round)


def _check(test: SequentialTest, source: Draw, key: Array, trials: int, horizon: int, alpha: float) -> None:
    if not isinstance(test, SequentialTest):
        raise TypeError(f"test must be a sequential test, such as betjax.kernel_mmd(), not {test!r}")
    if not callable(source) or isinstance(source, type):
        raise TypeError(f"source must be a function (key, n) -> (xs, ys), such as sources.Blobs(), not {source!r:.80}")
    if not hasattr(key, "shape") or (key.dtype != np.uint32 and not jnp.issubdtype(key.dtype, jax.dtypes.prng_key)):
        raise TypeError(f"key must be a JAX random key, such as jax.random.key(0), not {key!r}")
    for name, count in (("trials", trials), ("horizon", horizon)):
        if not isinstance(count, numbers.Integral) or not 1 <= count <= _LONGEST:
            raise ValueError(f"{name} must be an integer from 1 to {_LONGEST:,}, not {count!r}")
    checked_alpha(alpha)


def _raise_on_fault(outcome: Outcome, first: int) -> None:
    if outcome.fault.any():
        index = np.flatnonzero(outcome.fault)[0]
        fault = Fault(int(outcome.fault[index]))
        raise ValueError(f"the test broke down in trial {first + index} with {fault.name}: {CAUSES[fault]}")


def _collect(trial: Trial, key: Array, trials: int, progress: bool | None) -> list[PyTree]:
    from tqdm import tqdm

    if jax.process_index():
        progress = False
    chunks, done = [], 0
    bar = tqdm(total=trials, unit="trial", delay=2, disable=None if progress is None else not progress, leave=False)
    with bar, contextlib.closing(play_chunks(trial, key, trials)) as played:  # closing drops the chunks not yet begun
        for outcome, paths in played:
            _raise_on_fault(outcome, done)
            chunks.append((outcome, paths))
            done += len(outcome.rejected)
            bar.update(len(outcome.rejected))
    return chunks
