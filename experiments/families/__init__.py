"""Generated two-sample problems: a training set for the default test's settings, and a test set kept apart.

The sets share no random seed and no real table, and the test set has kinds of change that training lacks.
Nothing may be trained, chosen or pruned on the test set.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import cycle, islice
from typing import Literal

import jax
import numpy as np

import betjax as bj
from experiments.families import changes, populations, synthetic
from experiments.families.changes import Draw
from experiments.problems import Source

Split = Literal["training", "test"]

_SEEDS = {"training": 0, "test": 1}


def real(split: Split, count: int, holes: bool = True) -> dict[str, Source]:
    """Real tables, each against itself after an accident. Without `holes` no value is missing, so any test will do."""
    kinds = (changes.UNSEEN if split == "test" else ()) + changes.TRAINING + ((changes.dropped,) if holes else ())
    tables, problems = populations.table_names(split), {}
    for index, kind in enumerate(islice(cycle(kinds), count)):
        rng = np.random.default_rng([_SEEDS[split], 0, index])
        table = str(rng.choice(tables))
        problems[f"{kind.__name__}: {table} #{index}"] = _lazy(
            lambda rng=rng, kind=kind, table=table: _real(rng, kind, table, holes)
        )
    return problems


def generated(split: Split, count: int) -> dict[str, Source]:
    """The textbook differences, in columns of random number, shape and dependence."""
    problems = {}
    for index, kind in enumerate(islice(cycle(synthetic.KINDS), count)):
        rng = np.random.default_rng([_SEEDS[split], 1, index])
        problems[f"{kind.__name__}: #{index}"] = _lazy(lambda rng=rng, kind=kind: kind(rng))
    return problems


def _real(rng: np.random.Generator, kind: Callable[..., Draw], table: str, holes: bool) -> Draw:
    problem = kind(rng, populations.table(rng, table))
    return changes.with_holes(rng, problem) if holes else problem


def padded(source: Source, widths: Sequence[int]) -> Source:
    """With constant columns up to the next of these widths, so that many problems share compiled code."""

    def draw(key: jax.Array, n: int) -> tuple[np.ndarray, np.ndarray]:
        both = np.stack(source(key, n))
        width = min(width for width in widths if width >= both.shape[-1])
        xs, ys = np.pad(both, ((0, 0), (0, 0), (0, width - both.shape[-1])))
        return xs, ys

    return draw


def stopping_time(test: bj.BettingTest, xs: np.ndarray, ys: np.ndarray) -> int:
    """The pairs that the test needs at a level of 0.05, or all of them."""
    return bj.two_sample_test(xs, ys, test=test, shuffle=False, stop_early=True, independent=True).stopping_time or len(
        xs
    )


def width_of(source: Source) -> int:
    """Its number of columns."""
    return source(jax.random.key(0), 1)[0].shape[1]


def _lazy(build: Callable[[], Draw]) -> Source:
    """A source that is built when first drawn from. It runs on the host, so it cannot be traced."""
    built = cache(build)

    def source(key: jax.Array, n: int) -> tuple[np.ndarray, np.ndarray]:
        xs, ys = built()(np.random.default_rng(np.asarray(jax.random.key_data(key))), n)
        return xs.astype(np.float32), ys.astype(np.float32)

    return source
