"""The evidence in the gaps between two samples' mean scores, with the noise that a design's groups show.

Each function gives log e-values of shape `(2, scores)`: for the gaps as they are, and for gaps of `GROSS`.
"""

import math

import numpy as np

from betjax.design.dispersion import MOST_GROUPS, steps
from betjax.design.echoes import design_effects
from betjax.design.partition import Ordering, Partition
from betjax.design.rounds import Plan
from betjax.design.samples import Sample, both
from betjax.design.scores import JOINT, MISSING, SHARE, SIZE, Scores, Sums
from betjax.design.strata import Windows
from betjax.metrics.bayes_factors import log_sum, mixture, series_evidence, t_evidence

GROSS = math.log(1000)
"""The gap in the score of size when a column is multiplied by 1,000, which any test should be able to show."""

_MOST_BLOCKS = 512
_IN_PART = 0.1  # the weight of the evidence that only a part of a sample has changed
_MARGIN = math.log(1.5)  # That evidence counts only as much of a gap as lies beyond this.
_BREAK = math.log(4)  # The same for a step, which regimes take too.
_NEAR = 16  # blocks on each side of a step. Over more, a series would wander further by itself.
_COMPARABLE = 1.5  # Samples whose sizes are within this ratio are also compared position by position.
_SLOPES = np.array([0.6, 2.0])  # in standard deviations of a score. Smaller gaps need more rows than these bets see.
_FEWEST_ACTIVE = 64
_ECHO_DOF = 8  # A sample that echoes holds about ten series.
_ROUNDING = 1e-12  # the variance that float32 leaves in a constant score


def among_units(partition: Partition, scores: Scores) -> np.ndarray:
    """Regress the units' mean scores on their sample, within strata. Many units are joined into groups."""
    strata = (partition.strata or Windows(both(np.zeros(count, int) for count in partition.counts), 1)).joined()
    width = max(min(4 * _MOST_BLOCKS // strata.size, max(partition.counts)), 1)
    cells = both(np.where(side < 0, -1, side * width + np.arange(len(side)) % width) for side in strata.of_rows)
    sums = Windows(cells, strata.size * width).at(partition.units).sums(partition.samples, scores, partition.weights)
    totals = np.array([side.totals.reshape(-1, strata.size, width) for side in sums])
    counts = np.array([side.counts.reshape(1, strata.size, width) for side in sums])
    rows = counts.sum(axis=3, keepdims=True)
    # Each cell's side, less its stratum's mean side.
    sides = np.array([-1, 1]).reshape(2, 1, 1, 1) * rows[::-1] / rows.sum(axis=0).clip(1e-9)
    precision = (counts * sides**2).sum()
    dof = int(np.count_nonzero(counts) - np.count_nonzero(rows.sum(axis=0)) - 1)
    if dof < 1 or not precision:
        return np.zeros((2, totals.shape[1]))
    gaps = (totals * sides).sum(axis=(0, 2, 3)) / precision
    fitted = totals.sum(axis=(0, 3), keepdims=True) / rows.sum(axis=0).clip(1e-9) + gaps[:, None, None] * sides
    squares = (totals - counts * fitted) ** 2
    # The pooled variance is right under the null, and the sandwich guards against rare events in a small sample.
    pooled = (squares / counts.clip(1e-9)).sum(axis=(0, 2, 3)) / dof / precision
    sandwich = (squares * sides**2).sum(axis=(0, 2, 3)) * np.count_nonzero(counts) / dof / precision**2
    logs = t_evidence(_with_gross(gaps) ** 2 / (np.maximum(pooled, sandwich) + _ROUNDING), dof)
    # Scores that tie are far from normal. They can prove no more than the number of ways to label the units.
    x_units, y_units = partition.counts
    labellings = math.lgamma(x_units + y_units + 1) - math.lgamma(x_units + 1) - math.lgamma(y_units + 1)
    tied = is_indicator(scores) | (pooled < _ROUNDING)
    return np.where(
        tied, np.minimum(logs, (strata.size * math.log(2) if partition.paired else labellings) - math.log(2)), logs
    )


def along_series(partition: Partition, ordering: Ordering, scores: Scores, chosen: np.ndarray) -> np.ndarray:
    """For the `chosen` scores, whose rows depend on each other in this order."""
    samples, places, kinds = partition.samples, ordering.places, scores.layout()[0, chosen]
    fewer, more = sorted(sample.size for sample in samples)

    def block_sums(windows: Windows, most: int = _MOST_BLOCKS) -> list[Sums]:
        return [sums.of_scores(chosen) for sums in windows.joined(most).sums(samples, scores, partition.weights)]

    if ordering.matched:
        x, y = block_sums(places)
        parts = [y.minus(x)]
    else:
        x, y = parts = [own.cut(own.counts > 0) for own in block_sums(places, max(_MOST_BLOCKS, 4 * more // fewer))]
    stretch, white = _arcsine_scale(x, y, is_indicator(scores)[chosen])
    gaps = _with_gross(stretch * (parts[-1].means - (0 if ordering.matched else x.means)))
    logs = _in_series(gaps, parts, parts, white, partition.growing)
    apart = parts if ordering.matched else []
    if not ordering.matched and more < _COMPARABLE * fewer:  # A cycle that both follow cancels in their differences.
        by_position = Windows.by_position((samples[0].size, samples[1].size)).at(places.of_rows)
        apart = [Sums.minus(*block_sums(by_position))]
        logs = mixture(logs, _in_series(gaps, apart, apart, white, partition.growing), 1 / 2)
    # If one sample is spoiled in part, only the other shows the true noise.
    if (logged := np.isin(kinds, (SIZE, JOINT))).any():
        beyond = (abs(gaps[:, logged]) - _MARGIN).clip(0)
        sides = [sums.cut(sums.counts > 0).of_scores(logged) for sums in (x, y)]
        by_x, by_y = (_in_series(beyond, [sums], sides, white[logged]) for sums in sides)
        logs[:, logged] = mixture(logs[:, logged], mixture(by_x, by_y, 1 / 2), _IN_PART)
    if ordering.echoes:
        ordered = [own.take(np.argsort(side, kind="stable")) for own, side in zip(samples, places.of_rows, strict=True)]
        effects = design_effects(ordered, scores, ordering.matched and partition.paired)[chosen]
        variances = sum(_variance_of_mean(sums, effects) for sums in parts) + white
        logs = np.where(effects > 1, np.minimum(logs, t_evidence(gaps**2 / variances, _ECHO_DOF)), logs)
    return _with_break(logs, apart[0], kinds, white) if apart else logs


def when_active(partition: Partition, column: int) -> float | None:
    """For a series that mostly rests at one value, the log e-value from its other rows alone.

    Those come in bursts, and how many there are would drown what they are like.
    """
    ordering = next(own for own in partition.orderings if column in own.sizes)
    sides = [
        own.column(column)[np.argsort(rows, kind="stable")]
        for own, rows in zip(partition.samples, ordering.places.of_rows, strict=True)
    ]
    rest = np.median(np.concatenate(sides))
    x, y = (Sample([values[values != rest]], ("number",), 1) for values in sides)
    if (
        partition.design.unit is not None
        or ordering.echoes
        or not all(_FEWEST_ACTIVE <= own.size < len(side) / 2 for own, side in zip((x, y), sides, strict=True))
    ):
        return None
    scores, places = (
        Scores.fit((x, y), np.arange(1), gross=True),
        Windows(both(map(np.arange, (x.size, y.size))), max(x.size, y.size)),
    )
    [logs, _] = along_series(Partition((x, y)), Ordering({}, {}, places, False), scores, scores.layout()[0] >= 0)
    return float(log_sum(logs) - np.log(len(logs)))


def by_fixed_bets(values: np.ndarray, plan: Plan, indicator: np.ndarray) -> np.ndarray:
    """Exact log e-values from `(scores, rows)` of x and then y, which must be blind to which row is whose.

    In each round a bet says which row is the smaller sample's, with odds that are exponential in its score.
    """
    deal = plan.deal(slice(0, plan.count))
    spreads = np.where(indicator, 1 / 2, values.std(axis=1)).clip(1e-9)
    rounds = (values / spreads[:, None])[:, np.concatenate(deal.units)[deal.places]]
    present, logs = deal.sides != 0, []
    lone = rounds[:, int(len(deal.units[1]) < len(deal.units[0]))]
    for slope in (*_SLOPES, *-_SLOPES):
        others = log_sum(np.where(present, slope * rounds, -np.inf).swapaxes(0, 1)) - np.log(present.sum(axis=0))
        logs.append((slope * lone - others).sum(axis=1))
    return log_sum(np.array(logs)) - np.log(len(logs))


def _in_series(
    gaps: np.ndarray, noisy: list[Sums], averaged: list[Sums], white: np.ndarray, growing: bool = False
) -> np.ndarray:
    rows = max(np.median(sums.counts) for sums in averaged)
    lengths = tuple(round(sums.counts.sum() / rows, 1) for sums in averaged)
    return series_evidence(gaps, [_deviations(sums) for sums in noisy], lengths, rows, white / rows, growing)


def _with_break(logs: np.ndarray, differences: Sums, kinds: np.ndarray, white: np.ndarray) -> np.ndarray:
    """A gap that opens late in a stream would pass for noise. So a sharp step in it is judged too."""
    explained, _ = steps(differences._replace(squares=0 * differences.squares))
    sharpness = np.select([kinds == SIZE, kinds == MISSING], [1 / 3, 0.95], np.inf)  # Outages flicker as they begin.
    for at in np.flatnonzero(explained.max(axis=1) > sharpness * differences.counts.sum()):
        cut, own = explained[at].argmax() + 1, differences.of_scores(np.arange(len(kinds)) == at)
        parts = [own.cut(slice(cut)), own.cut(slice(cut, None))]
        near = [parts[0].cut(slice(-_NEAR, None)), parts[1].cut(slice(_NEAR))]
        gap = (abs(near[1].means - near[0].means) - (_BREAK if kinds[at] == SIZE else _MARGIN)).clip(0)
        evidence = _in_series(gap[None], parts, near, white[[at]] * 50).item()
        logs[0, at] = mixture(logs[0, at], evidence, _IN_PART / 4)
    return logs


def _arcsine_scale(x: Sums, y: Sums, indicator: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A share's variance depends on the share, so its gap is taken on the arcsine scale, where it does not.

    Gives the factor for each gap, and a variance to add to each score's, so that a constant one has some.
    """
    shares = np.clip([x.means, y.means], 0, 1)
    white = np.where(indicator, _bernoulli(shares.mean(axis=0)) / 50, 0) + _ROUNDING
    slopes = abs(np.diff(np.arcsin(np.sqrt(shares)), axis=0)[0]) / (abs(shares[1] - shares[0]) + _ROUNDING)
    return np.where(indicator, 2 * np.sqrt(_bernoulli(shares).mean(axis=0) + white) * slopes, 1), white


def _with_gross(gaps: np.ndarray) -> np.ndarray:
    return np.array([gaps, np.full_like(gaps, GROSS)])


def is_indicator(scores: Scores) -> np.ndarray:
    return np.isin(scores.layout()[0], (MISSING, SHARE))


def _bernoulli(shares: np.ndarray) -> np.ndarray:
    return (shares * (1 - shares)).clip(0)


def _deviations(sums: Sums) -> np.ndarray:
    """The groups' means about the overall one, each weighted by its rows."""
    return (sums.totals - np.outer(sums.means, sums.counts)) / sums.counts.mean()


def _variance_of_mean(sums: Sums, effects: np.ndarray) -> np.ndarray:
    """That of a first-order autoregression, times the design effects. It is at most that of a mean of two rows."""
    deviations = _deviations(sums)
    squares = (deviations**2).sum(axis=1) + _ROUNDING
    memory = ((deviations[:, 1:] * deviations[:, :-1]).sum(axis=1) / squares).clip(0)
    of_rows = (squares * sums.counts.mean() + sums.squares) / (sums.dof + len(sums.counts))
    rows = min(sums.counts.sum(), MOST_GROUPS)
    serial = squares / len(sums.counts) ** 2 * (1 + memory) / (1 - memory)
    return np.minimum(effects * np.maximum(serial, of_rows / rows), of_rows / 2)
