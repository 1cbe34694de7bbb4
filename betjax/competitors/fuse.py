"""MMD-FUSE (Biggs, Schrab and Gretton, 2023): a permutation test on a soft maximum of many kernels' MMDs."""

import jax
import jax.numpy as jnp
from jax import Array

from betjax.competitors.batch import Batch, Method, balanced_signs, batch_pvalue
from betjax.core.component import PyTree
from betjax.core.numerics import matmul, safe_divide
from betjax.core.run import checked_streams

_QUANTILE_POINTS = 384
_GRAM_ROWS = 256


class Fuse(Method):
    """`log mean_k exp(n (n - 1) MMD²_k / |K_k|)`, with the unbiased MMD² and the norm of the pooled Gram matrix.

    The kernels are Laplace ones on the l1 distance and Gaussian ones on the l2 distance. For each, the bandwidths
    run evenly from half the 5% quantile of the pooled distances to twice the 95% quantile.
    """

    bandwidths: int
    permutations: int

    def validate(self) -> None:
        self.require_count("bandwidths", "permutations")

    def pvalue(self, key: Array, pairs: Array) -> Array:
        if (half := len(pairs)) < 2:
            raise ValueError("MMD-FUSE needs at least 2 pairs")
        choose, shuffle = jax.random.split(key)
        points = pairs.reshape(2 * half, -1)
        observed = jnp.tile(jnp.array([1, -1], points.dtype), half)[:, None]
        signs = jnp.hstack([observed, balanced_signs(shuffle, half, self.permutations).astype(points.dtype)])
        # A uniformly random subset knows nothing of the labels, so the p-value stays exact.
        few = jax.random.choice(choose, points, (min(len(points), _QUANTILE_POINTS),), replace=False)
        among_few = jax.vmap(_distances, (0, None), 1)(few, few).reshape(2, -1)
        low, high = jnp.nanquantile(jnp.where(among_few > 0, among_few, jnp.nan), jnp.array([0.05, 0.95]), axis=1)
        widths = jnp.nan_to_num(jnp.linspace(low / 2, 2 * high, self.bandwidths, axis=1), nan=1)[..., None]

        def row_terms(row: Array) -> Array:
            l1, l2 = _distances(points[row], points)[:, None] / widths
            gram = jnp.exp(jnp.concatenate([-(2**0.5) * l1, -(l2**2) / 2])) * (jnp.arange(len(points)) != row)
            return jnp.column_stack([(gram**2).sum(axis=1), gram.sum(axis=1), signs[row] * matmul(gram, signs)])

        sums = jax.lax.map(row_terms, jnp.arange(len(points)), batch_size=_GRAM_ROWS).sum(axis=0)
        squares, totals, signed = sums[:, :1], sums[:, 1:2], sums[:, 2:]
        within, across = (totals + signed) / 2, (totals - signed) / 2
        fused = jax.nn.logsumexp(safe_divide(within - across * (half - 1) / half, jnp.sqrt(squares)), axis=0)
        rounding = 4 * float(jnp.finfo(points.dtype).eps) * len(points)
        return jnp.mean(fused >= fused[0] - rounding, dtype=points.dtype)


def _distances(point: Array, points: Array) -> Array:
    """`(2, len(points))`: in the l1 norm and in the l2 norm."""
    offsets = points.T - point[:, None]
    return jnp.stack([abs(offsets).sum(axis=0), jnp.sqrt((offsets**2).sum(axis=0))])


def batch_fuse(pairs: int, permutations: int = 2000, bandwidths: int = 10) -> Batch:
    """`fuse_pvalue` on the first `pairs` pairs, as a test that can reject at that pair alone."""
    return Batch(Fuse(bandwidths, permutations), pairs)


def fuse_pvalue(key: Array, xs: PyTree, ys: PyTree, permutations: int = 2000, bandwidths: int = 10) -> Array:
    """The p-value of MMD-FUSE. Valid only at a sample size fixed in advance; its time is quadratic in that size.

    Args:
        key: For the permutations.
        xs: The first sample, with rows on the leading axis.
        ys: The second, with the same shapes and independent of it.
        permutations: How many. The p-value is never below `1 / (permutations + 1)`.
        bandwidths: How many for each of the two kinds of kernel.

    Returns:
        A scalar; NaN if the data are not finite.
    """
    return batch_pvalue(Fuse(bandwidths, permutations), key, *checked_streams(xs, ys))
