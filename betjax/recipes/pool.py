"""Pooling: the average of wealths is a wealth, however they depend on each other."""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.betting.mixture import Mixture
from betjax.core.component import PyTree
from betjax.core.domain import Domain
from betjax.core.evidence import Evidence
from betjax.core.nulls import NULLS, Null, Subject
from betjax.core.protocol import BettingTest, Info, RoundTest
from betjax.core.rounds import Rounds


class Pool(RoundTest, BettingTest):
    """Tests that share one unit of wealth. It trails each by at most the log of that test's share."""

    tests: tuple[BettingTest, ...]
    weights: Array | np.ndarray

    def validate(self) -> None:
        if not self.tests or not all(isinstance(test, BettingTest) for test in self.tests):
            raise TypeError("a pool needs at least one test, and each must have a wealth")
        if len({test.streams for test in self.tests}) > 1:
            raise TypeError("a pool cannot mix tests of one stream with tests of two")
        if jnp.shape(self.weights) != (len(self.tests),):
            raise ValueError(f"a pool of {len(self.tests)} tests needs as many weights, not {jnp.size(self.weights)}")
        self.require_positive("weights")

    def init(self, key: Array, example: PyTree) -> tuple[PyTree, ...]:
        return tuple(test.init(jax.random.fold_in(key, index), example) for index, test in enumerate(self.tests))

    def play(self, state: tuple[PyTree, ...], rounds: Rounds) -> tuple[tuple[PyTree, ...], Info]:
        played = [test.play(own, rounds) for test, own in zip(self.tests, state, strict=True)]
        log_wealths, saturated, faults = (jnp.stack([info[field] for _, info in played], -1) for field in range(3))
        log_wealth = Mixture(log_wealths).log_wealth(jnp.asarray(self.weights, log_wealths.dtype))
        return tuple(own for own, _ in played), Info(log_wealth, saturated.any(axis=-1), faults.max(axis=-1))

    def rounds_read(self, state: tuple[PyTree, ...]) -> Array | None:
        counts = (test.rounds_read(own) for test, own in zip(self.tests, state, strict=True))
        return next((count for count in counts if count is not None), None)

    def evidence(self, state: tuple[PyTree, ...]) -> Evidence | None:
        found = (test.evidence(own) for test, own in zip(self.tests, state, strict=True))
        return next((evidence for evidence in found if evidence is not None), None)

    @property
    def takes_rounds(self) -> bool:
        return any(test.takes_rounds for test in self.tests)

    @property
    def takes_paired_rows(self) -> bool:
        return all(test.takes_paired_rows for test in self.tests)

    @property
    def null(self) -> Subject:
        return "means" if all(test.null == "means" for test in self.tests) else "distributions"

    @property
    def hypothesis(self) -> Null:
        first, *others = (test.hypothesis for test in self.tests)
        return first if first.streams == 1 or all(type(null) is type(first) for null in others) else NULLS[self.null]

    @property
    def block_size(self) -> int:
        return math.gcd(*(test.block_size for test in self.tests))

    @property
    def domain(self) -> Domain:
        return functools.reduce(Domain.intersect, (test.domain for test in self.tests))

    def one_sided(self) -> "Pool":
        return self.replace(tests=tuple(test.one_sided() for test in self.tests))

    def within(self, horizon: int) -> "Pool":
        return self.replace(tests=tuple(test.within(horizon) for test in self.tests))


def pool(*tests: BettingTest, weights: Sequence[float] | Array | None = None) -> Pool:
    """Average the wealths of `tests`, equally or by positive `weights` chosen before seeing the data."""
    return Pool(tests, jnp.ones(len(tests)) if weights is None else jnp.asarray(weights) * 1.0)
