"""The sums behind intervals for a difference of means. None depends on the order of the rows.

Rows are compared within strata, which are batches or windows in time, so a shared trend cancels even if the split
between the samples changes. A stratum weighs as much as its smaller sample has rows, missing values included,
so under a steady split the means are the plain ones.
"""

from typing import NamedTuple

import numpy as np

from betjax.core import bounds
from betjax.design.samples import Both, Sample, Samples

_MOST_LABELS = 64


class MeanSums(NamedTuple):
    """For numeric columns, on the leading axis. A cluster's totals are x's weight and weighted sum, then y's."""

    origin: np.ndarray
    """Taken from every value, so that its powers do not cancel. NaN until the column has a value."""
    rows: np.ndarray
    """`(columns, 2)`: each sample's finite values."""
    totals: np.ndarray
    """`(columns, 4)`: over all clusters."""
    products: np.ndarray
    """`(columns, 4, 4)`: of each cluster's totals, summed."""
    powers: np.ndarray
    """`(columns, 5)`: see `round_powers`. They cover all the rows only if each was a cluster of its own."""

    @classmethod
    def empty(cls, columns: int) -> "MeanSums":
        """Of no rows."""
        return cls(np.full(columns, np.nan), *(np.zeros((columns, *axes)) for axes in ((2,), (4,), (4, 4), (5,))))

    def add(self, samples: Samples, columns: np.ndarray, clusters: dict[int, tuple[Both, bool]]) -> "MeanSums":
        """With a batch. A column's rows are independent unless it has `clusters`, which may be shared strata."""
        origin, new = self.origin.copy(), MeanSums.empty(len(columns))
        for index in np.flatnonzero(np.isnan(origin)):
            values = np.concatenate([sample.column(columns[index])[sample.subsample(99)] for sample in samples])
            origin[index] = np.median(values[np.isfinite(values)]) if np.isfinite(values).any() else 0
        if len(plain := np.flatnonzero([column not in clusters for column in columns])):
            sums = np.stack([_power_sums(sample, columns[plain], origin[plain]) for sample in samples], axis=1)
            new.rows[plain], new.powers[plain] = sums[..., 0], round_powers(sums)
            weights = min(sample.size for sample in samples) / np.array([[sample.size] for sample in samples])
            new.totals[plain] = (weights * sums[..., :2]).reshape(-1, 4)
            for side, corner in enumerate((slice(0, 2), slice(2, 4))):
                new.products[plain, corner, corner] = (weights**2 * sums)[:, side, [[0, 1], [1, 2]]]
        for index in np.flatnonzero([column in clusters for column in columns]):
            centred = [sample.column(columns[index]) - origin[index] for sample in samples]
            of_rows, matched = clusters[columns[index]]
            new.rows[index], totals = _cluster_totals(centred, of_rows, matched)
            new.totals[index], new.products[index] = totals.sum(axis=1), totals @ totals.T
            if matched and (new.rows[index] == np.count_nonzero(totals[::2], axis=1)).all():  # every stratum is a pair
                new.powers[index] = bounds.powers((totals[3] - totals[1])[totals[::2].all(axis=0)]).sum(axis=0)
        origin[(self.rows + new.rows).sum(axis=1) == 0] = np.nan
        return MeanSums(origin, *(old + more for old, more in zip(self[1:], new[1:], strict=True)))


class LabelSums(NamedTuple):
    """For a column of labels, among which None is a missing cell. Once it is full, further labels go uncounted."""

    labels: tuple[str | None, ...] = ()
    totals: np.ndarray = np.zeros((0, 2))
    """`(labels, 2)`: each one's weight in x and in y."""
    powers: np.ndarray = np.zeros((0, 5))
    """`(labels, 5)`: see `round_powers`."""
    weight: float = 0.0

    def add(self, counts: dict[str | None, np.ndarray], rows: np.ndarray, units: np.ndarray) -> "LabelSums":
        """With a batch's counts in x and y, of so many `rows`, which are worth so many independent `units`."""
        commonest = sorted(counts, key=lambda label: (-(counts[label] / rows).sum(), str(label)))
        labels = tuple(dict.fromkeys([*self.labels, *commonest]))[:_MOST_LABELS]
        shares = np.array([counts.get(label, np.zeros(2)) for label in labels]) / rows
        sums = np.stack([np.ones_like(shares), *[shares] * 4], axis=-1) * units[:, None]
        added = len(labels) - len(self.labels)
        totals = np.vstack([self.totals, np.zeros((added, 2))]) + shares * units.min()
        powers = np.vstack([self.powers, np.tile([self.weight, 0, 0, 0, 0], (added, 1))]) + round_powers(sums)
        return LabelSums(labels, totals, powers, self.weight + float(units.min()))


def round_powers(sums: np.ndarray) -> np.ndarray:
    """From each sample's power sums `(..., 2, 5)`, those of the rounds' differences in means, `(..., 5)`.

    They are averaged over all ways of dealing the rows into rounds, with replacement. By the inequalities of Jensen
    and of Hoeffding (1963), bets on that average win no more than fair ones do.
    """
    rows = sums[..., 0]
    mean, square, cube, fourth = np.moveaxis(sums[..., 1:] / np.maximum(sums[..., :1], 1), -1, 0)
    variance, skew = square - mean**2, cube - 3 * mean * square + 2 * mean**3
    excess = fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4 - 3 * variance**2
    rounds, shift, powers = rows.min(axis=-1), mean[..., 1] - mean[..., 0], 0
    each, spare = np.divmod(rows, np.maximum(rounds, 1)[..., None])
    for count, sizes in ((rounds - spare.max(axis=-1), each), (spare.max(axis=-1), each + (spare > 0))):
        sizes = np.maximum(sizes, 1)
        second, third = (variance / sizes).sum(axis=-1), np.diff(skew / sizes**2)[..., 0]
        last = (excess / sizes**3).sum(axis=-1) + 3 * second**2 + 4 * third * shift + 6 * second * shift**2 + shift**4
        moments = shift**0, shift, second + shift**2, third + 3 * second * shift + shift**3, last
        powers = powers + count[..., None] * np.stack(moments, axis=-1)
    return np.asarray(powers)


def _power_sums(sample: Sample, columns: np.ndarray, origin: np.ndarray) -> np.ndarray:
    sums = np.zeros((5, len(columns)))
    for piece in sample.pieces(sample.size):
        values = sample.cells(piece, columns) - origin[:, None]
        finite = np.isfinite(values)
        values[~finite] = 0
        squares = values * values
        products = (np.vecdot(squares, other) for other in (values, squares))
        sums += [finite.sum(axis=1), values.sum(axis=1), squares.sum(axis=1), *products]
    return sums.T


def _cluster_totals(values: list[np.ndarray], clusters: Both, matched: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's rows that count, and `(4, clusters)`. Cluster -1 is none."""
    count = max(own.max() for own in clusters) + 1
    totals = np.zeros((2, 2, count if matched else 2 * count))
    for side, (column, own) in enumerate(zip(values, clusters, strict=True)):
        kept = np.isfinite(column) & (own >= 0)
        own = own[kept] + (0 if matched else side * count)
        totals[side] = [np.bincount(own, weights, totals.shape[2]) for weights in (None, column[kept])]
    sizes = np.array([[np.bincount(own + 1, minlength=count + 1)[1:] if matched else [len(own)]] for own in clusters])
    return totals[:, 0].sum(axis=1), (totals * sizes.min(axis=0) / np.maximum(sizes, 1)).reshape(4, -1)
