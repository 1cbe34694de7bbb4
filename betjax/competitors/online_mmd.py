"""The calibrated online MMD detector of Cobb, Van Looveren and Klaise (2022)."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from betjax.core.component import PyTree
from betjax.core.numerics import flatten_rows, matmul
from betjax.core.protocol import SequentialTest
from betjax.core.rounds import Rounds
from betjax.core.wealth import Clock
from betjax.witnesses.bandwidth import median_distance
from betjax.witnesses.kernels import Gaussian

_BANDWIDTH_ROWS = 256


class WindowInfo(NamedTuple):
    """What the detector reports."""

    statistic: Array
    threshold: Array
    fault: Array


class OnlineMMD(SequentialTest):
    """The unbiased squared MMD between a fixed reference and the latest ys. It reads no x, and has no use for alpha."""

    kernel: Gaussian
    origin: ArrayLike
    reference: Array | np.ndarray
    within_reference: float | Array
    first_window: Array | np.ndarray
    thresholds: Array | np.ndarray

    def init(self, key: Array, example: PyTree) -> tuple[Array, Clock]:
        return jnp.asarray(self.first_window), Clock.start()

    def advance(self, state: tuple[Array, Clock], xs: PyTree, ys: PyTree) -> tuple[tuple[Array, Clock], WindowInfo]:
        (window, clock), (admitted, pairs) = state, self.domain.screen(Rounds(ys, ys))
        rows = jnp.concatenate([window, flatten_rows(pairs.ys) - self.origin])
        ages = np.arange(len(window), len(rows))[:, None] - np.arange(len(rows))
        inside = ((ages >= 0) & (ages < len(window))).astype(rows.dtype)
        within = jnp.sum(matmul(inside, self.kernel.gram(rows, rows) * (1 - np.eye(len(rows)))) * inside, axis=1)
        across = matmul(inside, self.kernel.gram(rows, jnp.asarray(self.reference)).mean(axis=1))
        statistic = self.within_reference + (within / (len(window) - 1) - 2 * across) / len(window)
        clock, each = clock.tick(admitted, statistic)
        threshold = jnp.asarray(self.thresholds)[jnp.minimum(each.rounds, len(window) - 1)]
        return (rows[-len(window) :], clock), WindowInfo(statistic, threshold, each.fault)

    def rounds_read(self, state: tuple[Array, Clock]) -> Array:
        return state[1].rounds

    def rejects(self, info: WindowInfo, alpha: ArrayLike) -> Array:
        return (info.statistic > info.threshold) & (info.fault == 0)


def online_mmd(
    reference: ArrayLike, every: float = 1024, window: int = 25, simulations: int | None = None, *, seed: int = 0
) -> OnlineMMD:
    """A change detector whose thresholds are simulated from the reference, with the median distance as bandwidth.

    Args:
        reference: Rows from before any change. Calibration holds their whole Gram matrix.
        every: The mean number of rows to a false alarm that it aims at.
        window: How many recent rows it compares.
        simulations: For the thresholds; by default, ten times `every`.
        seed: For those.
    """
    rng, rows = np.random.default_rng(seed), np.asarray(reference, float).reshape(len(np.asarray(reference)), -1)
    if window < 2 or len(rows) < 4 * window or not every > 1:
        raise ValueError("online_mmd needs a window of 2 or more, four windows of reference rows, and every above 1")
    origin = rows.mean(axis=0)
    rows = rng.permutation(rows - origin)
    kernel = Gaussian(float(median_distance(jnp.asarray(rows[:_BANDWIDTH_ROWS]))))
    gram = np.asarray(kernel.gram(jnp.asarray(rows), jnp.asarray(rows))) * (1 - np.eye(len(rows)))
    streams = [rng.choice(len(rows), 2 * window - 1, replace=False) for _ in range(simulations or int(10 * every))]
    totals = gram.sum(axis=1)
    statistics = np.array(
        [_sliding(gram[np.ix_(stream, stream)], totals[stream], totals.sum(), len(rows)) for stream in streams]
    )
    thresholds, quiet = [], np.ones(len(streams), bool)
    for values in statistics.T:  # each threshold is for the streams that passed all earlier ones
        thresholds.append(np.quantile(values[quiet], 1 - 1 / every))
        quiet &= values <= thresholds[-1]
    stream = streams[int(np.argmax(statistics[:, 0] <= thresholds[0]))]
    kept = np.delete(np.arange(len(rows)), stream)
    within = gram[np.ix_(kept, kept)].sum() / len(kept) / (len(kept) - 1)
    return OnlineMMD(kernel, origin, rows[kept], within, rows[stream[:window]], np.array(thresholds))


def _sliding(gram: np.ndarray, totals: np.ndarray, grand_total: float, rows: int) -> np.ndarray:
    """The statistic of each window of a simulated stream, against the reference rows that the stream left."""
    window, kept = (len(gram) + 1) // 2, rows - len(gram)
    starts, across = np.arange(window), np.append(0, np.cumsum(totals - gram.sum(axis=1)))
    corners, ends = np.pad(gram.cumsum(axis=0).cumsum(axis=1), (1, 0)), starts + window
    within = corners[ends, ends] - 2 * corners[starts, ends] + corners[starts, starts]
    among_kept = (grand_total - 2 * across[-1] - corners[-1, -1]) / kept / (kept - 1)
    return among_kept + within / window / (window - 1) - 2 * (across[ends] - across[starts]) / window / kept
