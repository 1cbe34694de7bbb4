"""Groupings of rows by their order or a clock's, and the columns that are overdispersed in each."""

from collections.abc import Sequence

import numpy as np

from betjax.design import dispersion
from betjax.design.design import Declared
from betjax.design.dispersion import MOST_GROUPS, SUSPICIOUS, Series, overdispersion, without_change
from betjax.design.samples import Sample, Samples
from betjax.design.scores import JOINT, MISSING, Scores, Sums
from betjax.design.sorting import Sorting
from betjax.design.strata import Windows

_EFFECTIVE_LENGTHS = 4  # The tests at all block lengths are worth about so many independent ones.
_FEW_ROWS = 14  # Dependence shows faintly in few rows, and a wrong guess costs little: the chance is (14 / rows)².
_MANY_ROWS = 400  # With fewer, less is asked of a further column too.
_AFTER_STEP = 0.8  # of that lesser score. More would take a slow drift for a step, and less a step for a drift.
_SHORTEST_STRATUM = 8
_UNSHARED = 0.3  # the standard score of the samples' differences above which a pattern is not one that they share


def within_samples(samples: Sequence[Sample], scores: Scores, declared: Declared) -> dict[int, float]:
    """The columns that are dependent in the rows' order, by position, each with its effective sample size.

    Sorting by a value is no dependence, and neither is a trend that both samples follow row for row.
    """
    sortings = [Sorting.of(sample) for sample in samples]
    series = [_in_order(sample, scores, sorting.opens) for sample, sorting in zip(samples, sortings, strict=True)]
    if not (found := [own for own in series if own]):
        return {}
    eligible = np.isin(scores.layout()[1:], [at for sorting in sortings for at in sorting.columns]).sum(axis=0) == 0
    flagged = _flagged(found, scores, declared, eligible)
    fewer, more = min(own.size for own in samples), max(own.size for own in samples)
    if flagged and len(samples) == 2 and (fewer >= _MANY_ROWS / 4 or more < 4 * fewer):  # A few rows follow no trend.
        apart = overdispersion([(_against_rows((samples[0], samples[1]), scores), None)])
        # What goes with a compared column that is sorted is bound to have a trend.
        bar = (_UNSHARED if eligible.all() else SUSPICIOUS) * _leniency(found)
        flagged = _flagged(found, scores, declared, eligible & (apart > bar))
    return _sizes(flagged, [sums for sums, _ in found], scores)


def between_samples(samples: Samples, windows: Windows, scores: Scores, declared: Declared) -> dict[int, float]:
    """The same for what remains of the differences between rows that are matched."""
    heads = windows.head().sums(samples, scores)
    resolutions = [Sums.minus(*heads)]
    if windows.size > MOST_GROUPS:  # A shared trend within joined windows is no noise in their differences.
        joined = Sums.minus(*windows.joined().sums(samples, scores))
        resolutions.append(joined._replace(squares=0 * joined.squares, dof=0))
    flagged = [at for sums in resolutions if len(sums.counts) > 1 for at in _flagged([(sums, None)], scores, declared)]
    if not declared.paired and (own := list(within_samples(samples, scores, declared))):
        # Each sample's own series shows fainter dependence. Unless it is a shared trend, the differences hint at it.
        owners, apart = scores.layout()[1], overdispersion([(resolutions[0], None)])
        alone = overdispersion([(sums.cut(sums.counts > 0), None) for sums in heads])
        flagged += owners[np.isin(owners, own) & (alone > SUSPICIOUS) & (apart > alone / 3)].tolist()
    return _sizes(flagged, resolutions[-1:], scores)


def effective_sizes(sample: Sample, scores: Scores) -> np.ndarray:
    """How many independent rows each score of a series is worth."""
    groups = np.arange(sample.size) // -(-sample.size // MOST_GROUPS)
    return dispersion.effective_size(scores.sums(sample, groups, groups[-1] + 1))


def _flagged(series: list[Series], scores: Scores, declared: Declared, eligible: np.ndarray | int = 1) -> list[int]:
    """Once any score passes the limit, or a column is suspected, it takes less to believe that of the others."""
    (kinds, owners, others), whole = scores.layout(), overdispersion(series) * eligible
    chance = max(
        dispersion.FALSE_FLAGS / declared.looks**2, min((_FEW_ROWS / _rows(series)) ** 2, 10 * dispersion.FALSE_FLAGS)
    )
    limit = declared.limit or dispersion.threshold(chance, _EFFECTIVE_LENGTHS * len(whole))
    if not (declared.suspected or (whole > limit).any()):
        return []
    stepless = np.minimum(whole, overdispersion(without_change(series)))
    bar = min(limit, SUSPICIOUS * _leniency(series))
    is_suspected = np.isin(owners, declared.suspected) & (stepless > bar)
    believed = is_suspected | ((whole > limit) & (stepless > _AFTER_STEP * bar))
    if not believed.any():
        return []
    outages = (kinds == MISSING) & (whole > limit)  # Beside a series, even a lone one is like its others.
    alone = owners[(believed | outages | (stepless > bar)) & (kinds != JOINT)]
    # A dependent column shows in every joint score that it enters.
    together = owners[believed & ~np.isin(owners, alone) & ~np.isin(others, alone)]
    return np.union1d(alone, together).tolist()


def _rows(series: list[Series]) -> float:
    return sum(sums.dof + len(sums.counts) for sums, _ in series)


def _leniency(series: list[Series]) -> float:
    return min(_rows(series) / _MANY_ROWS, 1) ** 0.5


def _sizes(flagged: list[int], series: list[Sums], scores: Scores) -> dict[int, float]:
    sizes = np.min([dispersion.effective_size(sums) for sums in series], axis=0) if flagged else np.zeros(0)
    owners = scores.layout()[1]
    return {at: float(sizes[owners == at].min()) for at in flagged}


def _in_order(sample: Sample, scores: Scores, opens: np.ndarray) -> Series | None:
    """None if the strata that `opens` starts are too short to show anything."""
    if np.count_nonzero(opens) * _SHORTEST_STRATUM > sample.size:
        return None
    starts = opens.copy()
    starts[:: -(-sample.size // MOST_GROUPS)] = True
    groups = np.cumsum(starts, dtype=np.int32) - 1
    return scores.sums(sample, groups, groups[-1] + 1), opens[starts]


def _against_rows(samples: Samples, scores: Scores) -> Sums:
    """The differences by position, with all the rows' variance as their noise, as shuffled rounds have it."""
    x, y = Windows.by_position((samples[0].size, samples[1].size)).joined().sums(samples, scores)
    squares, dof = (np.sum(part, axis=(0, 1))[0] for part in zip(*map(dispersion.by_block_length, (x, y)), strict=True))
    return x.minus(y)._replace(squares=squares, dof=dof.item())
