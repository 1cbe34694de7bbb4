"""Counting duplicated rows, and rows that both samples share, once."""

import numpy as np

from betjax.design.repeats import Tally, has_room
from betjax.design.samples import Both, Samples

_FEWEST_COPIED = 6  # A few rows that recur, such as a default, are a difference.
_WIDEST_BY_CHANCE = 32  # Rows with more columns than this do not match by chance.


def without_copies(samples: Samples, identities: Both, tally: Tally) -> Both | None:
    """Which rows remain when duplicates count once; None if chance explains the equal rows."""
    if tally.confined.sum() < _FEWEST_COPIED or tally.confinement() <= 0.5:
        return None
    if not all(has_room(sample, range(sample.compared)) for sample in samples):
        return None
    x, y = (~np.isin(rows, tally.values[tally.confined]) | (occurrence(rows) == 0) for rows in identities)
    return x, y


def without_overlap(samples: Samples, columns: range, identities: Both, tally: Tally) -> Both | None:
    """Which rows remain when those that agree in `columns` count once; None if the samples do not overlap.

    Shared rows stay in the sample with fewer rows of its own, so a snapshot's new rows are tested against the rest.
    """
    if not tally.overlaps():
        return None
    own = _unshared(identities, tally)
    if not np.ptp(samples[0].identities(range(samples[0].compared))[~own[0]]):
        return None
    edited = _edited(samples, columns, own)
    # With one grid of times or ids in both samples, rows match whenever their few other values happen to.
    if 5 * edited[0].sum() > min(max(own[0].sum(), own[1].sum()), np.count_nonzero(~own[0])):
        return None
    x, y = own[0] & ~edited[0], own[1] & ~edited[1]
    fewer, more = sorted([x.sum(), y.sum()])
    # Where rows also match by chance, each sample lost some of its own. Only equal losses are fair.
    if not (tally.confined.any() and fewer > more / 2):
        (x if x.sum() == fewer else y)[:] = True
    return x, y


def occurrence(values: np.ndarray) -> np.ndarray:
    """How many times each value has come up before."""
    order = np.argsort(values, kind="stable")
    earlier = np.empty(len(values), int)
    earlier[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return earlier


def _unshared(identities: Both, tally: Tally) -> Both:
    """A common row is shared in the same proportion as the rare ones, and matches by chance beyond that."""
    counts, lone = tally.counts, np.subtract(tally.sizes, tally.counts.sum(axis=1))
    side = int(lone.argmin())
    matched = np.count_nonzero((counts[side] == 1) & ~tally.confined) + 1
    shared = np.minimum(np.ceil(counts[side] * matched / (matched + lone[side])), counts.min(axis=0))
    places = [np.searchsorted(tally.values, rows).clip(max=len(shared) - 1) for rows in identities]
    x, y = (
        (tally.values[at] != rows) | (occurrence(rows) >= shared[at])
        for rows, at in zip(identities, places, strict=True)
    )
    return x, y


def _edited(samples: Samples, columns: range, own: Both) -> Both:
    """The rows that match exactly one row of the other sample in all columns but one."""
    edited = np.zeros_like(own[0]), np.zeros_like(own[1])
    for left_out in columns if 1 < len(columns) <= _WIDEST_BY_CHANCE and own[0].any() and own[1].any() else ():
        x, y = (sample.identities([at for at in columns if at != left_out]) for sample in samples)
        tally = Tally.of(x, y)
        if tally.overlaps():
            twins = np.intersect1d(x[own[0]], tally.values[(tally.counts == 1).all(axis=0)])
            edited[0][np.isin(x, twins)] = edited[1][np.isin(y, twins)] = True
    return edited
