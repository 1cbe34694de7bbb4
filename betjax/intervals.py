"""Confidence sequences by betting: intervals that hold at every look at once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from betjax.core import bounds
from betjax.core.component import PyTree
from betjax.core.domain import Domain
from betjax.core.numerics import KahanSum, blank_rows, count_columns, flatten_rows, float_dtype, take_rows
from betjax.core.protocol import RoundTest
from betjax.core.rounds import Rounds
from betjax.core.wealth import Clock
from betjax.witnesses import OGA, KernelMMD
from betjax.witnesses.kernels import Gaussian

__all__ = ["MMD", "ConfidenceSequence", "KolmogorovDistance", "Mean", "MeanDifference", "Quantile"]


class Totals(NamedTuple):
    """What a confidence sequence reports. Its `interval` turns that into bounds, at any level."""

    sums: Array
    fault: Array


class ConfidenceSequence(RoundTest):
    """Keeps running sums, from which an interval follows. As a test, it rejects when `truth` falls outside.

    So `simulate` gives its coverage, if `truth` is the parameter's value for the source.
    """

    truth: float | Array = 0.0

    def terms(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, Array]:
        """The next state of anything that it learns, and what each round adds to the sums."""
        raise NotImplementedError

    def interval(self, info: Totals, alpha: ArrayLike = 0.05) -> tuple[Array, Array]:
        """Each report's lower and upper bound. The chance that any of them is wrong is at most `alpha`."""
        raise NotImplementedError

    def init_learner(self, key: Array, example: PyTree) -> PyTree:
        """The state of anything that it learns."""
        return ()

    def init(self, key: Array, example: PyTree) -> tuple[PyTree, KahanSum, Clock]:
        learner, block = self.init_learner(key, example), take_rows(Rounds(*[example] * self.streams), None)
        shape = jax.eval_shape(self.terms, learner, block)[1].shape[1:]
        return learner, KahanSum.zero(float_dtype(example), shape), Clock.start()

    def play(self, state: tuple[PyTree, KahanSum, Clock], rounds: Rounds) -> tuple[PyTree, Totals]:
        learner, total, clock = state
        admitted, rounds = self.domain.screen(rounds)
        learner, terms = self.terms(learner, rounds)
        clock, each = clock.tick(admitted, terms.reshape(len(terms), -1).sum(axis=1))
        total, sums = total.add(blank_rows(terms, each.fault != 0))
        return (learner, total, clock), Totals(sums, each.fault)

    def rounds_read(self, state: tuple[PyTree, KahanSum, Clock]) -> Array:
        return state[2].rounds

    def rejects(self, info: Totals, alpha: ArrayLike) -> Array:
        low, high = self.interval(info, alpha)
        return (self.truth < low) | (self.truth > high)

    def paths(self, info: Totals, alpha: ArrayLike) -> dict[str, Array]:
        low, high = self.interval(info, alpha)
        return {"width": high - low}


class Mean(ConfidenceSequence):
    """For the mean of one stream of numbers, within bounds known in advance."""

    low: float | Array = 0.0
    high: float | Array = 1.0

    def validate(self) -> None:
        self.require("low", np.isfinite, "finite")
        if not isinstance(self.low, jax.core.Tracer) and np.ndim(self.low) == 0:
            self.require("high", lambda high: self.low < high < np.inf, f"finite and above low ({self.low})")

    def terms(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, Array]:
        return state, bounds.powers(2 * (_values(rounds.xs) - self.low) / (self.high - self.low) - 1)

    def interval(self, info: Totals, alpha: ArrayLike = 0.05) -> tuple[Array, Array]:
        low, high = (self.low + (end + 1) / 2 * (self.high - self.low) for end in bounds.interval(info.sums, alpha))
        return low, high

    @property
    def streams(self) -> int:
        return 1

    @property
    def domain(self) -> Domain:
        return Domain(bounds=(self.low, self.high))


class MeanDifference(Mean):
    """For y's mean less x's, for one column within bounds known in advance. A drift that both share does no harm."""

    def terms(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, Array]:
        gaps = rounds.gaps(jax.vmap(_values)(rounds.stacked())[..., None])[..., 0]
        return state, bounds.powers(-gaps.sum(axis=0) / rounds.present[1:].sum(axis=0) / (self.high - self.low))

    def interval(self, info: Totals, alpha: ArrayLike = 0.05) -> tuple[Array, Array]:
        low, high = (end * (self.high - self.low) for end in bounds.interval(info.sums, alpha))
        return low, high

    @property
    def streams(self) -> int:
        return 2

    @property
    def takes_rounds(self) -> bool:
        return True


class _OnGrid(ConfidenceSequence):
    thresholds: ArrayLike | None = None

    def validate(self) -> None:
        if self.thresholds is None:
            raise TypeError(
                f"{type(self).__name__} needs thresholds, chosen in advance, such as np.linspace(-4, 4, 200)"
            )
        self.require("thresholds", lambda grid: np.ndim(grid) == 1 and (np.diff(grid) > 0).all(), "increasing")

    def _counts(self, rows: PyTree) -> Array:
        """`(n, thresholds + 2)`: whether each value is at or below minus infinity, each threshold, and infinity."""
        values = _values(rows)
        return (values[:, None] <= self._edges()).astype(values.dtype)

    def _edges(self) -> Array:
        return jnp.pad(jnp.asarray(self.thresholds) * 1.0, 1, constant_values=(-jnp.inf, jnp.inf))


class Quantile(_OnGrid):
    """For the `share` quantile of one stream of numbers. Its ends lie among increasing `thresholds`."""

    share: float | Array = 0.5

    def validate(self) -> None:
        super().validate()
        self.require("share", lambda share: 0 < share < 1, "between 0 and 1")

    def terms(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, Array]:
        return state, self._counts(rounds.xs)

    def interval(self, info: Totals, alpha: ArrayLike = 0.05) -> tuple[Array, Array]:
        # The counts rise with the threshold, so only the two thresholds beside the quantile can mislead.
        sums = bounds.sign_sums(info.sums[..., -1:], info.sums, info.sums[..., -1:] - info.sums)
        above, below = (
            bounds.log_wealth_above(own, side * (2 * self.share - 1)) >= jnp.log(2 / alpha)
            for own, side in ((sums, 1), (bounds.mirrored(sums), -1))
        )
        return jnp.where(below, self._edges(), -jnp.inf).max(-1), jnp.where(above, self._edges(), jnp.inf).min(-1)

    @property
    def streams(self) -> int:
        return 1


class KolmogorovDistance(_OnGrid):
    """For the largest gap between the distribution functions of one column. Finer `thresholds` tighten it."""

    def terms(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, Array]:
        xs, ys = self._counts(rounds.xs), self._counts(rounds.ys)
        return state, jnp.stack([xs, ys, xs * ys], axis=1)

    def interval(self, info: Totals, alpha: ArrayLike = 0.05) -> tuple[Array, Array]:
        xs, ys, both = jnp.moveaxis(info.sums, -2, 0)
        count, widest = xs[..., -1], abs(xs - ys).argmax(axis=-1, keepdims=True)
        most, least = (
            jnp.take_along_axis(pick(xs, ys) - both, widest, -1)[..., 0] for pick in (jnp.maximum, jnp.minimum)
        )
        # The lower bound picks its threshold and sign, and pays for all. The upper needs only the true ones.
        low = bounds.lower_bound(bounds.sign_sums(count, most, least), alpha / 4 / xs.shape[-1])
        reach = jnp.maximum(xs[..., 1:] - ys[..., :-1], ys[..., 1:] - xs[..., :-1]).max(axis=-1) / count
        return jnp.maximum(low, 0), jnp.minimum(reach + bounds.standard_errors(count, alpha / 2) / count**0.5, 1)


class MMD(ConfidenceSequence):
    """For the maximum mean discrepancy under a Gaussian kernel of a `bandwidth` chosen in advance.

    No witness of norm 1/2 has a mean gap above MMD / 2, which gives the lower bound. Online gradient ascent trails
    the best by at most `2 sqrt(n)`, which gives the upper one, up to `capacity` pairs.
    """

    bandwidth: float | Array = 1.0
    capacity: int = 8192

    def init_learner(self, key: Array, example: PyTree) -> PyTree:
        return self._witness().init(key, example)

    def terms(self, state: PyTree, rounds: Rounds) -> tuple[PyTree, Array]:
        state, gaps = self._witness().gaps(state, rounds.xs, rounds.ys)
        return state, bounds.powers(jnp.clip(gaps * 2**0.5, -1, 1))

    def interval(self, info: Totals, alpha: ArrayLike = 0.05) -> tuple[Array, Array]:
        count, low = info.sums[..., 0], bounds.lower_bound(info.sums, alpha / 2)
        high = info.sums[..., 1] / count + (8**0.5 + bounds.standard_errors(count, alpha / 2)) / count**0.5
        return 2**0.5 * jnp.maximum(low, 0), 2**0.5 * jnp.where(count > self.capacity, 1, jnp.minimum(high, 1))

    def within(self, horizon: int) -> "MMD":
        return self.replace(capacity=min(self.capacity, horizon))

    @property
    def block_size(self) -> int:
        return self._witness().block_size

    def _witness(self) -> KernelMMD:
        return KernelMMD(Gaussian(self.bandwidth), OGA(), self.capacity)


def _values(rows: PyTree) -> Array:
    if count_columns(take_rows(rows, 0)) != 1:
        raise ValueError("this confidence sequence takes one column: use vmap for several")
    return flatten_rows(rows)[:, 0]
