"""Bounded scores of the columns, and their sums over groups of rows. A score never depends on a row's sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betjax.design.samples import Sample

KINDS = ("level", "spread", "missingness", "category mix", "joint")
LEVEL, SPREAD, MISSINGNESS, CATEGORY_MIX, JOINT = range(len(KINDS))

_FITTED_ROWS = 512
_DEVIATIONS = 4.0  # A level is clipped at this many median deviations.
_LABEL_SCORES = 8
_JOINT_COLUMNS, _PRODUCTS = 32, 15


class Sums(NamedTuple):
    """Each score over a series of groups of rows."""

    totals: np.ndarray
    """`(scores, groups)`."""
    counts: np.ndarray
    """The rows in each group."""
    squares: np.ndarray
    """Each score's sum of squared deviations within the groups."""
    freedom: float
    """The degrees of freedom of those."""
    events: np.ndarray
    """How many rows each score's variance rests on: all of them over its kurtosis."""

    def cut(self, groups: slice) -> "Sums":
        """Some of the groups, with their share of what is known only of the whole."""
        share = self.counts[groups].sum() / self.counts.sum()
        wholes = share * self.squares, share * self.freedom, share * self.events
        return Sums(self.totals[:, groups], self.counts[groups], *wholes)

    def plus(self, other: "Sums") -> np.ndarray:
        """The totals of both, in the groups that `minus` keeps, less what their counts explain."""
        both = (self.counts > 0) & (other.counts > 0)
        parts = [(own.totals[:, both], own.counts[both]) for own in (self, other)]
        return np.add(*(totals - np.outer(totals.sum(axis=1), counts / counts.sum()) for totals, counts in parts))

    def minus(self, other: "Sums") -> "Sums":
        """The differences of the groups' means, each counted by its precision. Groups with an empty side go."""
        both = (self.counts > 0) & (other.counts > 0)
        mine, theirs = self.counts[both], other.counts[both]
        totals = (self.totals[:, both] * theirs - other.totals[:, both] * mine) / (mine + theirs)
        within = self.squares + other.squares, self.freedom + other.freedom
        return Sums(totals, mine * theirs / (mine + theirs), *within, self.events + other.events)


Series = list[tuple[Sums, np.ndarray | None]]
"""Sums over consecutive groups of rows. A sample's own come with the groups that open a stratum; differences do not."""


class Scores(NamedTuple):
    """A level and a spread for each number, an indicator for each common label, and whether a cell is missing."""

    columns: np.ndarray
    """The columns that are scored. The other fields index into these."""
    numeric: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    gappy: np.ndarray
    labelled: dict[int, tuple[np.ndarray, np.ndarray]]
    """A category's labels, sorted, and which indicator each sets."""
    whitening: np.ndarray
    """Turns the first levels into uncorrelated ones. What columns do together shows in these, and in products."""
    linear: bool

    @classmethod
    def fit(cls, samples: Sequence[Sample], columns: np.ndarray, joint: bool = False, linear: bool = False) -> "Scores":
        """Fit to the samples pooled. With `linear`, levels keep the columns' means, and are the only scores."""
        cells = np.hstack([sample.cells(sample.glimpse(_FITTED_ROWS), columns) for sample in samples])
        is_label = np.array([samples[0].kinds[column] == "category" for column in columns], bool)
        numeric = np.flatnonzero(~is_label)
        with np.errstate(all="ignore"):
            centres = _medians(cells[numeric], otherwise=0.0) * (not samples[0].centred)
            deviations = abs(cells[numeric] - centres)
            scales = _DEVIATIONS * _medians(np.where(deviations > 0, deviations, np.nan), otherwise=1.0)
            gappy = [any(np.isnan(sample.columns[column].max()) for sample in samples) for column in columns]
        labelled = {at: _indicators(cells[at]) for at in np.flatnonzero(is_label).tolist()}
        scores = cls(columns, numeric, centres, scales, np.flatnonzero(gappy), labelled, np.zeros((0, 0)), linear)
        if not joint or len(numeric) < 2:
            return scores
        return scores._replace(whitening=_whitening(scores._levels(cells)[:_JOINT_COLUMNS]))

    def layout(self) -> tuple[np.ndarray, np.ndarray]:
        """Each score's column, and its kind."""
        parts = [
            (self.numeric, LEVEL),
            (self.numeric, SPREAD),
            (self.gappy, MISSINGNESS),
            *((np.full(slots.max() + 1, at), CATEGORY_MIX) for at, (_, slots) in self.labelled.items()),
            (self.numeric[: len(self.whitening)], JOINT),
            (self.numeric[self._products()[1]], JOINT),
        ][: 1 if self.linear else None]
        kinds = np.concatenate([np.full(len(owners), kind) for owners, kind in parts])
        return self.columns[np.concatenate([owners for owners, _ in parts])], kinds

    def whitened(self) -> slice:
        """Where the uncorrelated levels are among the scores."""
        stop = len(self.layout()[0]) - len(self._products()[0])
        return slice(stop - len(self.whitening), stop)

    def of(self, sample: Sample, rows: np.ndarray | slice) -> np.ndarray:
        """The scores of some rows, as `(scores, rows)`."""
        cells = sample.cells(rows, self.columns)
        levels, (first, second) = self._levels(cells), self._products()
        if self.linear:
            return levels
        parts = [levels, abs(levels), np.isnan(cells[self.gappy])]
        for at, (labels, slots) in self.labelled.items():
            nearest = np.searchsorted(labels, cells[at]).clip(max=len(labels) - 1)
            parts.append(slots[nearest] == np.arange(slots.max() + 1)[:, None])
        joint = self.whitening.astype(np.float32) @ levels[: len(self.whitening)], levels[first] * levels[second]
        return np.concatenate([*parts, *joint], dtype=np.float32)

    def sums(self, sample: Sample, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> Sums:
        """Add up the rows in each of `count` groups. A row in group -1 is left out."""
        in_order = groups[0] >= 0 and (groups[1:] >= groups[:-1]).all()
        order = None if in_order else np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
        origin = self.of(sample, sample.glimpse(_FITTED_ROWS)).mean(axis=1, keepdims=True)
        totals, (squares, fourths) = np.zeros((len(origin), count)), np.zeros((2, len(origin)))
        for piece in sample.pieces(sample.size if order is None else len(order)):
            rows = piece if order is None else order[piece]
            scores, own = self.of(sample, rows) - origin, groups[rows]
            starts = np.flatnonzero(np.diff(own, prepend=-1))
            totals[:, own[starts]] += np.add.reduceat(scores if weights is None else scores * weights[rows], starts, 1)
            scores *= scores
            squares += scores.sum(axis=1)
            fourths += np.einsum("sr,sr->s", scores, scores)
        counts = np.bincount(groups + 1, weights, count + 1)[1:].astype(float)
        within = np.maximum(squares - totals**2 @ (1 / np.where(counts > 0, counts, 1)), 0)
        events = squares**2 / np.maximum(fourths, np.finfo(float).tiny)
        return Sums(totals + origin * counts, counts, within, counts.sum() - np.count_nonzero(counts), events)

    def _levels(self, cells: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            levels = ((cells[self.numeric] - self.centres) / self.scales).astype(np.float32)
        if self.linear:
            return levels
        levels[np.isnan(levels)] = 0
        return levels.clip(-1, 1)

    def _products(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of levels that are multiplied, neighbours first."""
        width = len(self.whitening)
        pairs = [(at, at + step) for step in range(1, min(width, 6)) for at in range(width - step)]
        first, second = np.array(pairs[: max(_PRODUCTS, width - 1)], int).reshape(-1, 2).T
        return first, second


def _medians(cells: np.ndarray, otherwise: float) -> np.ndarray:
    """Each column's lower median over its finite values."""
    finite = np.isfinite(cells)
    middle = np.maximum(finite.sum(axis=1, keepdims=True) - 1, 0) // 2
    medians = np.take_along_axis(np.sort(np.where(finite, cells, np.nan), axis=1), middle, axis=1)
    return np.where(np.isnan(medians), otherwise, medians)


def _indicators(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The commonest labels set an indicator each, and the others share them."""
    labels, counts = np.unique(cells, return_counts=True)
    return labels, np.argsort(np.argsort(-counts, kind="stable")) % _LABEL_SCORES


def _whitening(levels: np.ndarray) -> np.ndarray:
    """The inverse square root of the covariance, which keeps each result closest to its own column."""
    variances, axes = np.linalg.eigh(np.cov(levels, ddof=0))
    return axes / np.sqrt(np.maximum(variances, 0) + 1e-4) @ axes.T
