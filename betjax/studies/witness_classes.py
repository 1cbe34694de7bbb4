"""How well a class of witnesses can separate two samples, and how close a strategy comes to that."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from betjax.betting import bettors, payoffs
from betjax.competitors.statistics import NormGrowth
from betjax.core.component import PyTree
from betjax.core.numerics import flatten_rows, stack_pairs
from betjax.core.run import checked_streams, run
from betjax.recipes.game import Game
from betjax.witnesses import BoundedMean, Fixed, KernelMMD, KolmogorovSmirnov, ThresholdGrid, Witness
from betjax.witnesses.bandwidth import StreamingMedian
from betjax.witnesses.kernels import Kernel, Radial
from betjax.witnesses.threshold import only_column

_EIGEN_PAIRS = 2000


class _KernelBall:
    """The ball of radius 1/2 in the kernel's function space."""

    def __init__(self, kernel: Kernel, xs: PyTree, ys: PyTree) -> None:
        pairs = stack_pairs(xs, ys)
        if isinstance(kernel, Radial):
            pairs -= np.median(pairs, axis=(0, 1))
        if kernel.lacks_bandwidth:
            kernel = kernel.replace(bandwidth=_settled_median(pairs))
        self.kernel, self.pairs = kernel, pairs

    def distance(self, debias: bool) -> float:
        growth, own = (np.sum(np.asarray(terms, float)) for terms in _kernel_terms(self.kernel, self.pairs))
        return _ball_distance(growth, own, len(self.pairs), debias) / 2

    def variance(self) -> float:
        xs, ys = self.pairs[:_EIGEN_PAIRS].swapaxes(0, 1)
        across = self.kernel.gram(xs, ys)
        products = np.asarray(self.kernel.gram(xs, xs) + self.kernel.gram(ys, ys) - across - across.T, float)
        products -= products.mean(axis=0)
        products -= products.mean(axis=1, keepdims=True)
        return np.linalg.eigvalsh(products)[-1] / len(xs) / 4


@jax.jit
def _settled_median(pairs: jax.Array) -> jax.Array:
    return StreamingMedian.empty(pairs.shape[2], pairs.dtype).update(pairs, jnp.array(True))[1][-1]


@jax.jit
def _kernel_terms(kernel: Kernel, pairs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """What each pair adds to the squared norm of the sum of all `d_i`, and its own squared norm."""
    witness = KernelMMD(kernel, NormGrowth(), len(pairs))
    state = witness.init(jax.random.key(0), pairs[0, 0])
    # Pairs of equal points fill the last block, and add nothing.
    blocks = jnp.pad(pairs, [(0, -len(pairs) % witness.block_size), (0, 0), (0, 0)])
    blocks = blocks.reshape(-1, witness.block_size, *pairs.shape[1:])
    _, growth = jax.lax.scan(lambda state, block: witness.gaps(state, block[:, 0], block[:, 1]), state, blocks)
    grams = jax.vmap(kernel.gram)(pairs, pairs)
    return growth.ravel()[: len(pairs)], jnp.sum(grams * np.array([[1, -1], [-1, 1]], "int8"), axis=(1, 2))


class _LinearBall:
    """Linear functions of norm at most 1, of the given differences between x's features and y's."""

    def __init__(self, differences: np.ndarray) -> None:
        self.differences = differences

    def distance(self, debias: bool) -> float:
        total = self.differences.sum(axis=0)
        return _ball_distance(total @ total, np.sum(self.differences**2), len(self.differences), debias)

    def variance(self) -> float:
        return np.linalg.norm(self.differences - self.differences.mean(axis=0), 2) ** 2 / len(self.differences)


def _ball_distance(squared_norm: float, own: float, pairs: int, debias: bool) -> float:
    """The norm of the mean of vectors, from the squared norm of their sum and the sum of their `own`."""
    return math.sqrt(max((squared_norm - own) / (pairs * (pairs - 1)) if debias else squared_norm / pairs**2, 0))


class _Thresholds:
    """Steps of either sign, at the given thresholds or at any."""

    def __init__(self, xs: PyTree, ys: PyTree, thresholds: jax.typing.ArrayLike | None = None) -> None:
        pairs = np.stack([jax.vmap(only_column)(rows) for rows in (xs, ys)])
        thresholds = np.ravel(pairs if thresholds is None else np.asarray(thresholds, pairs.dtype))
        x, y, either, both = (
            np.searchsorted(np.sort(values), thresholds, side="right") / len(values)
            for values in (*pairs, pairs.min(axis=0), pairs.max(axis=0))
        )
        self.means, self.mean_squares = x - y, either - both

    def distance(self, debias: bool) -> float:
        return abs(self.means).max()

    def variance(self) -> float:
        return (self.mean_squares - self.means**2).max()


def _class_on(witness: Witness | Game, xs: PyTree, ys: PyTree) -> _KernelBall | _LinearBall | _Thresholds:
    witness = witness.witness if isinstance(witness, Game) else witness
    if not isinstance(witness, KernelMMD | KolmogorovSmirnov | ThresholdGrid | BoundedMean | Fixed):
        raise TypeError(
            f"the class of a {type(witness).__name__} is not known: use a kernel, KS, mean or fixed witness"
        )
    xs, ys = jax.tree.map(jnp.asarray, checked_streams(xs, ys))
    rows = flatten_rows(xs), flatten_rows(ys)
    if len(rows[0]) < 2 or not all(witness.domain.admits(each).all() for each in rows):
        raise ValueError("the samples need at least 2 rows, with every value finite and within the witness's bounds")
    if isinstance(witness, KernelMMD):
        return _KernelBall(witness.kernel, xs, ys)
    if isinstance(witness, BoundedMean):
        widths = np.ravel(witness.high) - np.ravel(witness.low)
        return _LinearBall(np.subtract(*rows, dtype=float) / widths / math.sqrt(rows[0].shape[1]))
    if isinstance(witness, Fixed):
        scores = jax.vmap(functools.partial(witness.score, ()))
        return _LinearBall(np.subtract(scores(xs), scores(ys), dtype=float).reshape(-1, 1))
    return _Thresholds(xs, ys, getattr(witness, "thresholds", None))


def distance(witness: Witness | Game, xs: PyTree, ys: PyTree, *, debias: bool = True) -> float:
    """The largest mean gap `g(x) - g(y)` over the witness's class, estimated from samples.

    That is half the MMD for a kernel, and the Kolmogorov-Smirnov distance for thresholds. For a source, pass
    `*source(key, n)`.

    Args:
        witness: A kernel, Kolmogorov-Smirnov, bounded-mean or fixed witness, or a game that has one. A kernel
            without a bandwidth takes the one that the test would settle on.
        xs: The first sample.
        ys: The second, with the same shapes.
        debias: Estimate the squared distance without bias, which planning needs. Otherwise, and always for
            thresholds, give the distance between the samples themselves, too high by up to about `n ** -0.5`.
    """
    return float(_class_on(witness, xs, ys).distance(debias))


def variance(witness: Witness | Game, xs: PyTree, ys: PyTree) -> float:
    """The largest variance of `g(x) - g(y)` over the witness's class. A kernel's uses the first 2,000 pairs."""
    return float(_class_on(witness, xs, ys).variance())


def regret(witness: Witness | Game, xs: PyTree, ys: PyTree) -> float:
    """The total gap of the best function of the class in hindsight, minus the total that the strategy scored.

    The gaps are taken before any payoff squashes them, and the witness must be bounded.
    """
    witness = witness.witness if isinstance(witness, Game) else witness
    best = distance(witness, xs, ys, debias=False)
    if not witness.bounded:
        raise ValueError("regret needs a bounded witness, such as that of kernel_mmd('oga') or kernel_mmd('erm')")
    gaps = np.asarray(run(Game(witness, payoffs.Linear(), bettors.Constant(0.0)), xs, ys).payoff, float)
    return float(len(gaps) * best - gaps.sum())
