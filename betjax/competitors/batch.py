"""Tests for a sample size fixed in advance, as plain p-values and in the sequential interface."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from betjax.competitors.classifiers import Classifier, least_squares
from betjax.core.component import Component, PyTree, static
from betjax.core.numerics import flatten, matmul, stack_pairs
from betjax.core.protocol import SequentialTest
from betjax.core.rounds import Rounds
from betjax.core.run import checked_streams
from betjax.core.wealth import Clock
from betjax.witnesses import kernels
from betjax.witnesses.bandwidth import median_distance
from betjax.witnesses.kernels import Kernel, Radial

_BANDWIDTH_POINTS = 64
_GRAM_ROWS = 256


class Method(Component):
    """A test for one sample size."""

    def pvalue(self, key: Array, pairs: Array) -> Array:
        """For `(pairs, 2, d)` rows."""
        raise NotImplementedError


class _PermutationMMD(Method):
    kernel: Kernel
    permutations: int

    def validate(self) -> None:
        self.require_count("permutations")

    def pvalue(self, key: Array, pairs: Array) -> Array:
        choose, shuffle = jax.random.split(key)
        points, kernel = pairs.reshape(2 * len(pairs), -1), self.kernel
        if isinstance(kernel, Radial):
            # A uniformly random subset knows nothing of the labels, so the p-value stays exact.
            few = jax.random.choice(choose, points, (min(len(points), _BANDWIDTH_POINTS),), replace=False)
            points -= jnp.median(few, axis=0)
            kernel = kernel.or_bandwidth(median_distance(few))
        observed = jnp.tile(jnp.array([1, -1], points.dtype), len(pairs))[:, None]
        signs = jnp.hstack([observed, balanced_signs(shuffle, len(pairs), self.permutations).astype(points.dtype)])
        embedded = kernel.embed(points)

        def row_terms(row: tuple[Array, Array]) -> tuple[Array, Array]:
            gram = kernel.against(row[0][None], embedded)[0].astype(points.dtype)
            return row[1] * matmul(gram, signs), abs(gram).max()

        terms, sizes = jax.lax.map(row_terms, (points, signs), batch_size=_GRAM_ROWS)
        norms = terms.sum(axis=0)
        rounding = 32 * float(jnp.finfo(points.dtype).eps) * (sizes.sum() + abs(norms[0]))
        pvalue = jnp.mean(norms >= norms[0] - rounding, dtype=points.dtype)
        return jnp.where(jnp.isfinite(norms).all(), pvalue, jnp.nan)


def balanced_signs(key: Array, half: int, count: int) -> Array:
    """`count` columns, each a uniformly random order of `half` ones and `half` minus ones. Faster than sorting."""

    def deal(ones_left: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        one = row[0] * row[1] < ones_left
        return ones_left - one, jnp.where(one, 1, -1)

    rows = jax.random.uniform(key, (2 * half, count)), jnp.arange(2 * half, 0, -1)
    return jax.lax.scan(deal, jnp.full(count, half), rows)[1]


class _Accuracy(Method):
    classifier: Classifier = static()

    def pvalue(self, key: Array, pairs: Array) -> Array:
        if len(pairs) < 2:
            raise ValueError("the classifier test needs at least 2 pairs, one to train on and one to hold out")
        train, held_out = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
        score: Callable[[Array], Array] = self.classifier(key, train[:, 0], train[:, 1])
        scores = jax.vmap(jax.vmap(score))(held_out).reshape(len(held_out), 2)
        x_called_x, y_called_x = (scores > 0).T
        pvalue = _fair_coin_tail(jnp.sum(x_called_x > y_called_x), x_called_x != y_called_x, pairs.dtype)
        return jnp.where(jnp.isnan(scores).any(), jnp.nan, pvalue)


def _fair_coin_tail(heads: Array, tossed: Array, dtype: jnp.dtype) -> Array:
    """The chance of so many heads or more, if a fair coin is tossed wherever `tossed` is true.

    Each count's chance is worked out from its neighbour's, starting in the middle. The incomplete beta function
    subtracts log-factorials, which in float32 leaves no correct digit at a million tosses.
    """
    tosses, counts = tossed.sum(), jnp.arange(len(tossed) + 1)
    falls = jnp.where(counts <= tosses, jnp.minimum(tosses + 1 - 2 * counts, 0), 0)
    upper_half = jnp.exp(jnp.cumsum(jnp.log1p(falls.astype(dtype) / jnp.maximum(counts, 1).astype(dtype))))
    odds = jnp.where(counts <= tosses, upper_half[jnp.maximum(counts, tosses - counts)], 0)
    return jnp.sum(odds, where=counts >= heads) / odds.sum()


class Verdict(NamedTuple):
    """What a batch test reports."""

    level: Array
    """The lowest level at which it rejects here: the batch p-value at its last pair, and infinite at all others."""
    fault: Array


class Batch(SequentialTest):
    """Collects `pairs` pairs, tests them once, and ignores all later ones."""

    method: Method
    pairs: int

    def validate(self) -> None:
        self.require_count("pairs")

    def init(self, key: Array, example: PyTree) -> tuple[Array, Array, Clock]:
        point = flatten(example)
        return key, jnp.zeros((self.pairs, 2, point.size), point.dtype), Clock.start()

    def advance(self, state: tuple[Array, Array, Clock], xs: PyTree, ys: PyTree) -> tuple[PyTree, Verdict]:
        key, sample, clock = state
        admitted, pairs = self.domain.screen(Rounds(xs, ys))
        rows = clock.rounds + jnp.arange(len(admitted), dtype=jnp.int32)
        sample = sample.at[rows].set(stack_pairs(pairs.xs, pairs.ys).astype(sample.dtype), mode="drop")
        last = rows == self.pairs - 1
        pvalue = jax.lax.cond(last.any(), self.method.pvalue, lambda *_: jnp.ones((), sample.dtype), key, sample)
        clock, each = clock.tick(admitted | (rows >= self.pairs), jnp.where(last, pvalue, 0))
        return (key, sample, clock), Verdict(jnp.where(last & (each.fault == 0), pvalue, jnp.inf), each.fault)

    def rounds_read(self, state: tuple[Array, Array, Clock]) -> Array:
        return state[2].rounds

    def rejects(self, info: Verdict, alpha: ArrayLike) -> Array:
        # The allowance keeps rounding from deciding a p-value that equals alpha, such as 10/200.
        return info.level <= alpha * (1 + 2 * float(jnp.finfo(info.level.dtype).eps))


def batch_mmd(
    pairs: int, bandwidth: float | Array | None = None, permutations: int = 999, *, kernel: str | Kernel = "gaussian"
) -> Batch:
    """`mmd_pvalue` on the first `pairs` pairs, as a test that can reject at that pair alone."""
    return Batch(_PermutationMMD(kernels.choose(kernel, bandwidth), permutations), pairs)


def batch_classifier(pairs: int, classifier: Classifier = least_squares) -> Batch:
    """`classifier_pvalue` on the first `pairs` pairs, as a test that can reject at that pair alone."""
    return Batch(_Accuracy(classifier), pairs)


def mmd_pvalue(
    key: Array,
    xs: PyTree,
    ys: PyTree,
    bandwidth: float | Array | None = None,
    permutations: int = 999,
    *,
    kernel: str | Kernel = "gaussian",
) -> Array:
    """The permutation p-value of the MMD (Gretton et al., 2012). Valid only at a sample size fixed in advance.

    Args:
        key: For the permutations.
        xs: The first sample, with rows on the leading axis.
        ys: The second, with the same shapes and independent of it.
        bandwidth: By default the median distance among 64 of the pooled points.
        permutations: How many. The p-value is never below `1 / (permutations + 1)`.
        kernel: As for `kernel_mmd`.

    Returns:
        A scalar; NaN if the data are not finite.
    """
    return batch_pvalue(_PermutationMMD(kernels.choose(kernel, bandwidth), permutations), key, *checked_streams(xs, ys))


def classifier_pvalue(key: Array, xs: PyTree, ys: PyTree, classifier: Classifier = least_squares) -> Array:
    """The p-value of a classifier's held-out accuracy (Kim et al., 2021), at a sample size fixed in advance.

    It trains on the first half of the pairs. In the second half, a pair is as likely under the null to have
    both points right as both wrong, which gives an exact binomial p-value.

    Args:
        key: For the classifier.
        xs: The first sample, with rows on the leading axis.
        ys: The second, with the same shapes.
        classifier: `(key, xs, ys) -> score`, where `score(vector)` is positive for x. See `classifiers`.

    Returns:
        A scalar; NaN if the data are not finite.
    """
    return batch_pvalue(_Accuracy(classifier), key, *checked_streams(xs, ys))


@jax.jit
def batch_pvalue(method: Method, key: Array, xs: PyTree, ys: PyTree) -> Array:
    """A method's p-value on two samples of one shape; NaN if they are not finite."""
    pairs = stack_pairs(xs, ys)
    return jnp.where(jnp.isfinite(pairs).all(), method.pvalue(key, pairs), jnp.nan)
