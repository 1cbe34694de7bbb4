"""Scores of each row, whose means summarise a column, and their sums over groups of rows."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betjax.design.samples import Rows, Sample

LEVEL, SPREAD, SIZE, MISSING, SHARE, JOINT = range(6)

_FITTED_ROWS = 512
_DEVIATIONS = 4.0  # A level is clipped at this many median deviations: fewer lose power, more let outliers in.
_COMMON_VALUES, _COMMON_SHARE = 12, 0.03  # More indicators see rarer values, and dilute the evidence of the others.
_LOG_OFFSET = 0.2  # of a typical size, so that values near 0 do not dominate a logarithm
_JOINT_COLUMNS = 32


class Sums(NamedTuple):
    """Each score over a series of groups of rows."""

    totals: np.ndarray
    """`(scores, groups)`."""
    counts: np.ndarray
    """The rows in each group."""
    squares: np.ndarray
    """Each score's sum of squared deviations within the groups."""
    dof: float
    events: np.ndarray
    """How many rows each score's variance rests on: all of them over its kurtosis."""

    @property
    def means(self) -> np.ndarray:
        """Each score's, over all the groups."""
        return self.totals.sum(axis=1) / self.counts.sum()

    def cut(self, groups: slice | np.ndarray) -> "Sums":
        """Some of the groups."""
        return self._replace(totals=self.totals[:, groups], counts=self.counts[groups])

    def of_scores(self, chosen: np.ndarray) -> "Sums":
        """Some of the scores."""
        return self._replace(totals=self.totals[chosen], squares=self.squares[chosen], events=self.events[chosen])

    def minus(self, other: "Sums") -> "Sums":
        """The differences of the groups' means, each counted by its precision. Groups with an empty side go."""
        kept = (self.counts > 0) & (other.counts > 0)
        mine, theirs = self.counts[kept], other.counts[kept]
        totals = (self.totals[:, kept] * theirs - other.totals[:, kept] * mine) / (mine + theirs)
        within = self.squares + other.squares, self.dof + other.dof
        return Sums(totals, mine * theirs / (mine + theirs), *within, self.events + other.events)


class Partner(NamedTuple):
    """A column of numbers, and the column that predicts it best. Both are places among the scored columns."""

    first: int
    second: int
    sign: float
    labels: np.ndarray | None = None
    means: np.ndarray | None = None
    """If the second holds `labels`: the first's mean level for each."""

    def levels(self, cells: np.ndarray, levels: np.ndarray) -> list[np.ndarray]:
        """The first's level, and what the second predicts, up to their scales."""
        if self.labels is None or self.means is None:
            return [levels[self.first], self.sign * levels[self.second]]
        at = np.searchsorted(self.labels, cells[self.second]).clip(max=len(self.labels) - 1)
        return [levels[self.first], np.where(self.labels[at] == cells[self.second], self.means[at], 0)]


class Scores(NamedTuple):
    """What is averaged: indicators of gaps and of common values, and for a number its clipped level and spread.

    Three more grow as logs, so that a gross change is a gross gap: its size, its signed distance from the median, and
    its distance from what its partner predicts.
    """

    columns: np.ndarray
    """The columns that are scored. The other fields index into these."""
    numeric: np.ndarray
    centres: np.ndarray
    scales: np.ndarray
    sizes: np.ndarray | None
    """If sizes are scored, `(3, columns, 1)`: each one's typical size, its pooled median and its typical deviation."""
    gappy: np.ndarray
    common: np.ndarray
    """`(indicators, 2)`: a column and one of its values."""
    partners: tuple[Partner, ...] = ()
    linear: bool = False
    """Whether unclipped levels are the only scores, as for a test of means."""

    @classmethod
    def fit(cls, samples: Sequence[Sample], columns: np.ndarray, gross: bool = False, linear: bool = False) -> "Scores":
        """Treat the samples alike. Sizes, and the common values of numbers, are scored only if `gross`."""
        parts = [sample.cells(sample.subsample(_FITTED_ROWS), columns) for sample in samples]
        is_label = np.array([samples[0].kinds[column] == "category" for column in columns], bool)
        with np.errstate(all="ignore"):
            middles = np.array([_medians(part) for part in parts])
            low, high = np.nan_to_num([np.fmin.reduce(middles), np.fmax.reduce(middles)])
            centres = low / 2 + high / 2
            scales = _DEVIATIONS * np.fmax(_typical(np.hstack(parts) - centres), high - low)
            size = np.fmin.reduce([_typical(part) for part in parts])
            deviation = np.fmin.reduce([_typical(part - middle) for part, middle in zip(parts, middles, strict=True)])
            sizes = np.nan_to_num([size, _medians(np.hstack(parts)), deviation], nan=1.0) if gross else None
            gappy = [any(np.isnan(sample.columns[column].max()) for sample in samples) for column in columns]
        common = [(at, value) for at in np.flatnonzero(is_label | gross).tolist() for value in _common(parts, at)]
        fitted = np.flatnonzero(~is_label), centres, np.where(scales > 0, scales, 1.0), sizes, np.flatnonzero(gappy)
        scores = cls(columns, *fitted, np.reshape(common, (-1, 2)), linear=linear)
        return scores if linear else scores._replace(partners=scores._partners(samples, neighbours=not gross))

    def layout(self) -> np.ndarray:
        """`(3, scores)`: each score's kind, its column, and for a joint score its other column."""
        firsts, seconds = np.array([partner[:2] for partner in self.partners], int).reshape(-1, 2).T
        sized = np.tile(self.numeric, 0 if self.sizes is None else 2)
        owners = [self.numeric, self.numeric, sized, self.gappy, self.common[:, 0].astype(int), firsts]
        owners = owners[: 1 if self.linear else None]
        kinds = np.repeat(np.arange(len(owners)), list(map(len, owners)))
        first = self.columns[np.concatenate(owners)]
        return np.array([kinds, first, np.append(first[kinds != JOINT], self.columns[seconds])])

    def of(self, sample: Sample, rows: Rows, moments: np.ndarray | None = None) -> np.ndarray:
        """`(scores, rows)`. Partners are standardised within the sample: by these `moments`, or else by these rows."""
        cells = sample.cells(rows, self.columns)
        levels = self._levels(cells)
        parts = [levels[self.numeric]]
        if self.linear:
            return parts[0]
        parts.append(abs(parts[0]))
        if self.sizes is not None:
            size, median, deviation = self.sizes[:, self.numeric]
            with np.errstate(over="ignore"):
                parts.append(np.log(_LOG_OFFSET + np.nan_to_num(abs(cells[self.numeric]) / size, nan=1.0)))
                parts.append(np.arcsinh(np.nan_to_num((cells[self.numeric] - median) / deviation / _DEVIATIONS)))
        parts += [np.isnan(cells[self.gappy]), cells[self.common[:, 0].astype(int)] == self.common[:, 1:]]
        if self.partners:
            pairs = self._pairs(cells, levels)
            mean, deviation = _moments(pairs) if moments is None else moments
            standard = (pairs - mean) / deviation
            parts.append(np.log(_LOG_OFFSET + abs(standard[:, 0] - standard[:, 1])))
        return np.concatenate(parts, dtype=np.float32)

    def sums(self, sample: Sample, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> Sums:
        """Add up the rows in each of `count` groups. A row in group -1 is left out."""
        in_order = groups[0] >= 0 and (groups[1:] >= groups[:-1]).all()
        order = None if in_order else np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
        cells = sample.cells(sample.subsample(4 * _FITTED_ROWS), self.columns) if self.partners else None
        moments = None if cells is None else _moments(self._pairs(cells, self._levels(cells)))
        origin = self.of(sample, sample.subsample(_FITTED_ROWS), moments).mean(axis=1, keepdims=True)
        totals, (squares, fourths) = np.zeros((len(origin), count)), np.zeros((2, len(origin)))
        for piece in sample.pieces(sample.size if order is None else len(order)):
            rows = piece if order is None else order[piece]
            scores, group = self.of(sample, rows, moments) - origin, groups[rows]
            starts = np.flatnonzero(np.diff(group, prepend=-1))
            weighted = scores if weights is None else scores * weights[rows]
            totals[:, group[starts]] += np.add.reduceat(weighted, starts, axis=1)
            scores *= scores
            squares += scores.sum(axis=1)
            fourths += np.einsum("sr,sr->s", scores, scores)
        counts = np.bincount(groups + 1, weights, count + 1)[1:].astype(float)
        within = np.maximum(squares - totals**2 @ (1 / np.where(counts > 0, counts, 1)), 0)
        events = squares**2 / np.maximum(fourths, np.finfo(float).tiny)
        return Sums(totals + origin * counts, counts, within, counts.sum() - np.count_nonzero(counts), events)

    def _levels(self, cells: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            levels = ((cells - self.centres) / self.scales).astype(np.float32)
        levels[np.isnan(levels)] = 0
        return levels if self.linear else levels.clip(-1, 1)

    def _pairs(self, cells: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return np.array([partner.levels(cells, levels) for partner in self.partners], np.float32)

    def _partners(self, samples: Sequence[Sample], neighbours: bool) -> tuple[Partner, ...]:
        """Chosen on the same share of each sample's rows, pooled, so that the choice favours neither.

        `neighbours` adds the pairs of adjacent columns, whose correlation may drift about 0.
        """
        share = 4 * _FITTED_ROWS / sum(sample.size for sample in samples)
        parts = [sample.cells(sample.subsample(int(share * sample.size) + 1), self.columns) for sample in samples]
        numeric, cells = self.numeric[:_JOINT_COLUMNS], np.hstack(parts)
        levels = np.hstack([own - own.mean(axis=1, keepdims=True) for own in map(self._levels, parts)])[numeric]
        levels /= np.linalg.norm(levels, axis=1, keepdims=True).clip(1e-9)
        correlations = levels @ levels.T * (1 - np.eye(len(numeric)))
        best = {}
        for first, row in zip(numeric.tolist(), correlations, strict=True):
            at = abs(row).argmax()
            best[first] = row[at] ** 2, Partner(first, int(numeric[at]), float(np.sign(row[at])))
        for second in np.setdiff1d(np.arange(len(cells)), self.numeric)[:_JOINT_COLUMNS].tolist():
            labels, codes, counts = np.unique(cells[second], return_inverse=True, return_counts=True)
            for first, level in zip(numeric.tolist(), levels, strict=True):
                means = np.bincount(codes, level) / counts
                adjusted = 1 - (1 - means**2 @ counts) * len(codes) / max(len(codes) - len(labels), 1)
                if adjusted > best[first][0] and 2 * len(labels) < len(codes):
                    best[first] = adjusted, Partner(first, second, 1.0, labels, means)
        found = [Partner(first, second, 1.0) for first, second in itertools.pairwise(numeric.tolist()) if neighbours]
        found += [partner for explained, partner in best.values() if explained]
        return tuple({frozenset(partner[:2]): partner for partner in found}.values())


def _medians(cells: np.ndarray) -> np.ndarray:
    """Each column's median over its finite values; NaN if it has none."""
    finite = np.isfinite(cells)
    middles = np.maximum(finite.sum(axis=1, keepdims=True) - [1, 0], 0) // 2
    return (np.take_along_axis(np.sort(np.where(finite, cells, np.nan), axis=1), middles, axis=1) / 2).sum(
        1, keepdims=True
    )


def _typical(cells: np.ndarray) -> np.ndarray:
    return _medians(np.where(cells != 0, abs(cells), np.nan))


def _moments(pairs: np.ndarray) -> np.ndarray:
    return np.array([pairs.mean(axis=2, keepdims=True), pairs.std(axis=2, keepdims=True).clip(1e-6)])


def _common(parts: list[np.ndarray], column: int) -> np.ndarray:
    """A column's commonest values, with each sample weighing the same."""
    values, codes, counts = np.unique(np.hstack([part[column] for part in parts]), False, True, True)
    sizes = [part.shape[1] for part in parts]
    shares = np.bincount(codes, np.repeat(1 / np.array(sizes), sizes)) / len(parts) * (counts > 2) * ~np.isnan(values)
    commonest = np.argsort(-shares, kind="stable")[:_COMMON_VALUES]
    return values[commonest[shares[commonest] > _COMMON_SHARE * (shares.max() > 2 * _COMMON_SHARE)]]
