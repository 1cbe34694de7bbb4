"""Tests that reject when a statistic crosses a boundary. They have no wealth, and so no p-value."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from betjax.competitors import boundaries
from betjax.competitors.statistics import KS, MMD, LinearMMD, Statistic
from betjax.core.component import PyTree, static
from betjax.core.numerics import flatten, stack_pairs
from betjax.core.protocol import RoundTest
from betjax.core.rounds import Rounds
from betjax.core.wealth import UNLIMITED, Clock, room_in_block
from betjax.witnesses import kernels
from betjax.witnesses.kernels import Kernel

Boundary = Callable[[Array, ArrayLike], Array]

_CAPACITY = 2**17


class CrossingInfo(NamedTuple):
    """What a boundary-crossing test reports."""

    statistic: Array
    time: Array
    """The boundary's argument: the pairs that the statistic covers, or the linear-time MMD's sum of squares."""
    fault: Array
    """A `Fault` code, `TOO_LONG` past the capacity. Once it is not 0 the test never rejects."""


class Crossing(RoundTest):
    """A running statistic, and a boundary that it crosses with probability at most alpha under the null."""

    statistic: Statistic
    boundary: Boundary = static()
    capacity: int = UNLIMITED

    def validate(self) -> None:
        self.require_count("capacity")
        self.require("boundary", callable, "a function of time and alpha, such as those in competitors.boundaries")

    def init(self, key: Array, example: PyTree) -> tuple[PyTree, Clock]:
        return self.statistic.init(jnp.zeros_like(flatten(example)), self.capacity), Clock.start()

    def play(self, state: tuple[PyTree, Clock], rounds: Rounds) -> tuple[tuple[PyTree, Clock], CrossingInfo]:
        own, clock = state
        admitted, pairs = self.domain.screen(Rounds(rounds.xs, rounds.ys))
        counts = clock.rounds + 1 + jnp.arange(len(admitted), dtype=jnp.int32)
        own, values, times = self.statistic.update(own, stack_pairs(pairs.xs, pairs.ys), counts, self.capacity)
        clock, each = clock.tick(admitted, values + times, self.capacity, room_in_block(self, state))
        return (own, clock), CrossingInfo(values, times, each.fault)

    def rounds_read(self, state: tuple[PyTree, Clock]) -> Array:
        return state[1].rounds

    def threshold(self, info: CrossingInfo, alpha: ArrayLike) -> Array:
        """What each report's statistic must exceed."""
        return jnp.where(info.time > 0, self.boundary(info.time, alpha), jnp.inf)

    def rejects(self, info: CrossingInfo, alpha: ArrayLike) -> Array:
        return (info.statistic > self.threshold(info, alpha)) & (info.fault == 0)

    @property
    def block_size(self) -> int:
        return self.statistic.block_size(self.capacity)

    def within(self, horizon: int) -> "Crossing":
        return self if self.capacity == UNLIMITED else self.replace(capacity=min(self.capacity, horizon))


def darling_robbins(capacity: int = _CAPACITY, *, boundary: Boundary = boundaries.darling_robbins) -> Crossing:
    """Darling and Robbins's (1968) sequential Kolmogorov-Smirnov test, for one column.

    Args:
        capacity: The most pairs that it can read. Past that it reports `Fault.TOO_LONG` and never rejects.
        boundary: One of `boundaries`; the sharpest for this method by default.
    """
    return Crossing(KS(), boundary, capacity)


def howard_ramdas(capacity: int = _CAPACITY, *, boundary: Boundary = boundaries.howard_ramdas) -> Crossing:
    """Howard and Ramdas's (2022) sequential Kolmogorov-Smirnov test. Arguments as for `darling_robbins`."""
    return Crossing(KS(), boundary, capacity)


def manole_ramdas_ks(capacity: int = _CAPACITY, *, boundary: Boundary = boundaries.manole_ramdas_ks) -> Crossing:
    """Manole and Ramdas's (2023) test on the Kolmogorov-Smirnov distance. Arguments as for `darling_robbins`."""
    return Crossing(KS(), boundary, capacity)


def manole_ramdas_mmd(
    bandwidth: float | Array | None = None,
    capacity: int = _CAPACITY,
    *,
    kernel: str | Kernel = "gaussian",
    boundary: Boundary = boundaries.manole_ramdas_mmd,
) -> Crossing:
    """Manole and Ramdas's (2023) test on the empirical MMD. Pair t costs time proportional to t.

    Args:
        bandwidth: By default the median distance in the first 16 unequal pairs, which are then set aside.
        capacity: The most pairs that it can read. Past that it reports `Fault.TOO_LONG` and never rejects.
        kernel: As for `kernel_mmd`, but it must lie within [0, 1].
        boundary: One of `boundaries`; the sharpest for this method by default.
    """
    return Crossing(MMD(kernels.choose(kernel, bandwidth)), boundary, capacity)


def balsubramani_ramdas(
    bandwidth: float | Array | None = None,
    *,
    kernel: str | Kernel = "gaussian",
    boundary: Boundary = boundaries.normal_mixture,
) -> Crossing:
    """Balsubramani and Ramdas's (2016) test on the linear-time MMD, in constant time and memory per pair.

    Args:
        bandwidth: By default the streaming median distance.
        kernel: As for `kernel_mmd`.
        boundary: `boundaries.normal_mixture`, or the iterated-logarithm `boundaries.stitched`, which is wider
            on all but the shortest and the very longest streams.
    """
    return Crossing(LinearMMD(kernels.choose(kernel, bandwidth)), boundary)
