"""Finding the columns in which rows depend on the rows before them.

The sign is that the means of blocks of rows vary more than those of independent rows would, at any block length. The
first few autocorrelations would miss a faint slow component, which does as much harm as a strong quick one.
"""

from collections.abc import Callable, Sequence

import numpy as np

from betjax.design.matching import MOST_WINDOWS
from betjax.design.samples import Sample
from betjax.design.scores import JOINT, Scores, Series
from betjax.design.variance import NO_VARIANCE, by_block_length, excess, threshold
from betjax.design.wandering import wandering

FALSE_FLAGS = 0.005
"""About how often a table of independent rows is taken for a series."""

SUSPICIOUS = 2.3
"""Once one column is slow, this standard score is enough for another."""

_TOGETHER = 3.2  # the limit for all columns pooled, which shows a component too faint for any one
_WANDERING = 2.5  # log odds. Of independent samples whose gap is only just plain, about 1% reach it.
_DOUBT = 0.03  # the chance that a true step is not believed
_AFTER_CHANGE = 5.0  # Where any step is believed, as in a stream, variances change too, and lengthen the tails.
_SETTLING_ROWS = 16
_EFFECTIVE_LENGTHS = 4  # The tests at all block lengths are worth about so many independent ones.
_SHORTEST_STRATUM = 8
_LONG_BLOCKS = 8


def in_row_order(samples: Sequence[Sample], opens: Sequence[np.ndarray] | None, scores: Scores) -> Series:
    """Each sample's own series. Its strata are left out if they are too short to show anything."""
    series: Series = []
    for sample, own in zip(samples, opens or [np.arange(sample.size) == 0 for sample in samples], strict=True):
        if np.count_nonzero(own) * _SHORTEST_STRATUM <= sample.size:
            starts = own.copy()
            starts[:: -(-sample.size // MOST_WINDOWS)] = True
            groups = np.cumsum(starts, dtype=np.int32) - 1
            series.append((scores.sums(sample, groups, groups[-1] + 1), own[starts]))
    return series


def slow_columns(
    samples: Sequence[Sample],
    columns: np.ndarray,
    series_of: Callable[[Scores], Series],
    limit: float | None = None,
    least_step: float = np.inf,
    can_wait: bool = False,
) -> np.ndarray:
    """Those of `columns` that show dependence, alone or together.

    Args:
        samples: What the scores are fitted to.
        columns: The columns to examine.
        series_of: Gives the series of the scores.
        limit: The standard score that one of them must pass. By default it is one that independent rows seldom do,
            and a fainter wandering counts too if it explains a gap between the samples.
        least_step: A lone step with this standard score, between independent rows, is a change and not dependence.
        can_wait: Leave a faint wandering for later rows to settle.
    """
    if not len(columns):
        return columns
    scores = Scores.fit(samples, columns, joint=True)
    if not (series := series_of(scores)):
        return columns[:0]
    faint = columns[:0] if limit or can_wait else wandering(series, scores).beyond(_WANDERING)
    slow = np.union1d(faint, _overdispersed(series, scores, limit, least_step))
    # A slow column shows in every joint score that it enters, so the others' are looked at again without it.
    return np.union1d(slow, slow_columns(samples, np.setdiff1d(columns, slow), series_of)) if len(slow) else slow


def wanders(samples: Sequence[Sample], columns: np.ndarray, log_odds: float = _WANDERING) -> bool:
    """Whether a wandering along the rows explains the gap between two samples, by more than these odds."""
    scores = Scores.fit(samples, columns)
    return wandering(in_row_order(samples, None, scores), scores).log_odds > log_odds


def stretches(series: Series, scores: Scores) -> dict[int, float]:
    """For each column, how many independent rows would pin down its mean scores as well as its own rows do."""
    owners, _ = scores.layout()
    fewest = np.full(len(owners), float(MOST_WINDOWS))
    for sums, _ in series:
        squares, freedom = by_block_length(sums)
        long = np.argmax(freedom[0, :, 0] < 2 * _LONG_BLOCKS - 1)
        among, total = squares[0, long], squares[:, long].sum(axis=0)
        varies = among > NO_VARIANCE * freedom[1, long]
        fewest[varies] = np.minimum(fewest[varies], freedom[0, long] * total[varies] / among[varies])
    return {column: float(fewest[owners == column].min()) for column in np.unique(owners).tolist()}


def _overdispersed(series: Series, scores: Scores, limit: float | None, least_step: float) -> np.ndarray:
    """The columns whose blocks vary too much, unless one step accounts for that."""
    (owners, kinds), (each, together) = scores.layout(), _excesses(series, scores.whitened())
    tests = len(owners) * _EFFECTIVE_LENGTHS
    if each.max() < (limit or threshold(FALSE_FLAGS, tests)) and together < (limit or _TOGETHER):
        return owners[:0]
    if split := _split_at_step(series, least_step):
        left, left_together = _excesses(split, scores.whitened())
        left_limit = limit or (threshold(_DOUBT, tests) if least_step else _AFTER_CHANGE)
        if left.max() < left_limit and left_together < SUSPICIOUS:
            return owners[:0]
    alone = owners[(each > SUSPICIOUS) & (kinds != JOINT)]
    return np.unique(alone if len(alone) else owners[each >= min(SUSPICIOUS, each.max())])


def _excesses(series: Series, uncorrelated: slice) -> tuple[np.ndarray, float]:
    """Each score's standard score, and that of the uncorrelated ones pooled."""
    squares, freedom = (np.array(part) for part in zip(*(by_block_length(*own) for own in series), strict=True))
    # A series that is noisier than the rest, as after a change, would make the pooled blocks seem to vary too much.
    steps, counts = squares[:, 1, 1] - squares[:, 1, 0], (freedom[:, 1, 1] - freedom[:, 1, 0]).clip(1)
    noise = (steps / counts).clip(NO_VARIANCE) / (steps.sum(axis=0) / counts.sum(axis=0)).clip(NO_VARIANCE)
    squares, freedom = (squares / noise.clip(1)[:, None, None]).sum(axis=0), freedom.sum(axis=0)
    events = np.sum([sums.events for sums, _ in series], axis=0)
    total = np.maximum(squares[:, 0].sum(axis=0), 1e-9)
    pooled, count = (squares / total)[..., uncorrelated].sum(axis=2, keepdims=True), len(total[uncorrelated])
    together = excess(pooled, freedom * count, count * events[uncorrelated].min(initial=np.inf)) if count else [0.0]
    return excess(squares, freedom, events), float(together[0])


def _split_at_step(series: Series, least: float) -> Series | None:
    """The series, cut in two at the largest step in any of them, if that is large enough."""
    steps = []
    for sums, _ in series:
        rows, totals = np.cumsum(sums.counts), np.cumsum(sums.totals, axis=1)
        squares, freedom = by_block_length(sums)
        variances = np.maximum(squares[1, 1] / np.maximum(freedom[1, 1], 1), 1e-4)[:, None]
        bridges = (totals - totals[:, -1:] * rows / rows[-1])[:, :-1] ** 2 / (rows * (1 - rows / rows[-1]))[:-1]
        steps.append((bridges / variances).max(axis=0) * (rows[:-1] >= _SETTLING_ROWS))
    which = int(np.argmax([step.max(initial=0) for step in steps]))
    if steps[which].max(initial=0) <= least**2:
        return None
    (sums, strata), step = series[which], int(steps[which].argmax()) + 1
    opens = np.isin(np.arange(len(sums.counts)), [0, step]) | (False if strata is None else strata)
    pieces = [(sums.cut(groups), opens[groups]) for groups in (slice(step), slice(step, None))]
    return [*series[:which], *pieces, *series[which + 1 :]]
