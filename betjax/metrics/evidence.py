"""What the summaries of units and series say about each column, and how that joins the wealth of the rounds.

The e-value of a comparison is a mixture in shares that the design fixes. A dependent column's whole share is on its
summaries, and part of every column's is if rows form units or strata, or are few. Otherwise it is all on the rounds.
"""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from betjax.data.options import Options
from betjax.design.keys import MANY_UNITS
from betjax.design.partition import Partition
from betjax.design.rounds import Plan
from betjax.design.samples import Sample
from betjax.design.scores import JOINT, LEVEL, MISSING, SIZE, Scores
from betjax.metrics import links
from betjax.metrics.bayes_factors import log_sum, mixture
from betjax.metrics.gaps import along_series, among_units, by_fixed_bets, is_indicator, when_active
from betjax.metrics.links import LinkEvidence

ROWS = "(rows)"
"""The name under which the units' numbers of rows are compared."""

_KINDS = ("level", "spread", "level", "missingness", "category mix")
_KIND_WEIGHTS = np.array([0.3, 0.08, 0.22, 0.18, 0.22])  # of a column's share, among the kinds of score that it has
_PLAINNESS = np.array([2, 1, 1, 2, 0.8])  # A shift moves other scores too, so the plainer account is preferred.
_JOINT_WEIGHT = _ACTIVE_WEIGHT = 0.1
_SHARE, _SHARE_OF_FEW = 0.5, 0.9  # on the summaries of many units, and of too few for the rounds to win on
FEW_ROUNDS = 160  # From here on the rounds have learned what fixed bets know, and more.
_MOST_GROWTH = 0.55  # in log-wealth a round: what the fixed bets win on a gross change, less 3 for their number
_PLAIN = 4.0  # standard errors
_STRETCHES, _ROWS_READ = 6, 2048
_MUCH = 0.25  # of a sample's rows for a label, and a third of that for gaps


class ColumnEvidence(NamedTuple):
    """One column's."""

    log_evalue: float
    kind: str
    share: float
    """How much of the column's stake is on this. The rest is on the rounds."""
    plainness: float = 0.0
    """The log e-value if the units were independent. It orders the columns that are named, and proves nothing."""


class SummaryEvidence(NamedTuple):
    """Columns go by name."""

    share: float = 0.0
    """Of the whole stake."""
    log_evalue: float = 0.0
    columns: Mapping[Hashable, ColumnEvidence] = {}
    links: tuple[LinkEvidence, ...] = ()
    reach: Mapping[Hashable, float] = {}
    """For each column of numbers, the log e-value that a gross change in it would have given the whole comparison."""
    drifts: Mapping[Hashable, tuple[float, float]] = {}
    """For dependent numbers: the gap in means that independent rows would make plain, and the sd of stretches."""

    def mixed(self, log_wealth: np.ndarray, log_evalue: float | None = None) -> np.ndarray:
        """The rounds' log-wealth, mixed with this evidence, or with another `log_evalue` at the same share."""
        log_evalue = self.log_evalue if log_evalue is None else log_evalue
        if not self.share:
            return log_wealth
        return mixture(log_wealth, log_evalue, self.share).round(12).astype(log_wealth.dtype)  # so that 1 stays 1

    def unread(self) -> "SummaryEvidence":
        """With the same shares, before the summaries have been looked at."""
        columns = {name: own._replace(log_evalue=0.0) for name, own in self.columns.items()}
        return SummaryEvidence(self.share, columns=columns)


def summarise(
    partition: Partition,
    options: Options,
    linear: bool,
    plan: Plan | None = None,
    counts: bool = True,
) -> SummaryEvidence:
    """Compare the summaries that the design calls for.

    Args:
        partition: The rows.
        options: For the tolerance, and whether units were declared.
        linear: Compare only the means.
        plan: The rounds, if they are all that there will be. When they are few, fixed bets on the scores join in.
        counts: Whether declared units are compared by their numbers of rows too.
    """
    design, (x, y), parts = partition.design, partition.samples, []
    names = x.names[: x.compared]
    withheld, is_grouped = (
        np.array([name in design.withheld for name in names]),
        design.time is not None and not partition.paired,
    )
    share = _SHARE if is_grouped else min(_SHARE, 1 - sum(partition.counts) / (x.size + y.size))
    share = _SHARE_OF_FEW if partition.units and min(partition.sizes) < MANY_UNITS else share
    if options.tolerance:  # Summaries show a difference, and not its size. They only stand in for the rounds.
        share, plan = 0.0, None
    if share or withheld.any():
        scores = Scores.fit(partition.samples, np.arange(x.compared), gross=True, linear=linear)
        logs = _log_evalues(partition, scores)
        if options.tolerance:
            is_close = np.array([_least_distance(partition, at) <= options.tolerance for at in range(x.compared)])
            logs[0] = np.minimum(
                logs[0], np.where(is_close[scores.layout()[1]] | (scores.layout()[0] == JOINT), 0, np.inf)
            )
        parts.append(_by_column(partition, scores, logs, np.where(withheld, 1, share)))
    if plan and not share and not withheld.all():
        share = _SHARE * min(1 - plan.count / FEW_ROUNDS, 2 / 3)
        parts.append(_by_column(partition, *_fixed_bets(partition, plan, ~withheld), np.where(withheld, 0, share)))
    elif counts and share and options.unit is not None and not (linear or partition.paired):
        by_rows = ColumnEvidence(_by_row_counts(partition), "level", share)
        parts.append(SummaryEvidence(share, by_rows.log_evalue, {ROWS: by_rows}))
    if not (parts := [part for part in parts if part.share]):
        return SummaryEvidence()
    columns = {name: own for part in parts for name, own in part.columns.items()}
    shares, stakes = np.array([part.share for part in parts]), len({*names} - {*design.identifiers} | {*columns})
    return SummaryEvidence(
        float(shares.sum() / stakes),
        float(log_sum(np.array([part.log_evalue for part in parts]) + np.log(shares / shares.sum()))),
        columns,
        tuple(link for part in parts for link in part.links),
        {name: gross - math.log(stakes) for part in parts for name, gross in part.reach.items()} | _unproven(partition),
        _drifts(partition),
    )


def _by_column(partition: Partition, scores: Scores, logs: np.ndarray, shares: np.ndarray) -> SummaryEvidence:
    """Gather the scores' evidence, given each column's share. The whole's is their sum."""
    names, layout, columns, reach = partition.samples[0].names, scores.layout(), {}, dict[Hashable, float]()
    (kinds, owners, others), identifier = layout, np.array([name in partition.design.identifiers for name in names])
    read = (shares[owners] + shares[others] > 0) & ((kinds == MISSING) | ~(identifier[owners] | identifier[others]))
    for at in np.unique(owners[read & (kinds != JOINT)]).tolist():
        own = read & (owners == at) & (kinds != JOINT)
        weights = (_KIND_WEIGHTS / np.bincount(kinds[own], minlength=JOINT).clip(1))[kinds[own]]
        weighted = logs[:, own] + np.log(weights / weights.sum())
        log_evalue, kind = log_sum(weighted[0]), _KINDS[kinds[own][(weighted[2] * _PLAINNESS[kinds[own]]).argmax()]]
        if (
            names[at] in partition.design.dependent
            and SIZE in kinds[own]
            and (active := when_active(partition, at)) is not None
        ):
            log_evalue, kind = mixture(log_evalue, active, _ACTIVE_WEIGHT), "shape" if active > log_evalue else kind
        columns[names[at]] = ColumnEvidence(float(log_evalue), kind, float(shares[at]), float(log_sum(weighted[2])))
        if SIZE in kinds[own] and scores.sizes is not None:
            _, median, deviation = scores.sizes[:, list(scores.columns).index(at), 0]
            moved = 2 if abs(median) > deviation / 2 else 1  # Scaling moves the distance too, unless it is about 0.
            reach[names[at]] = float(log_sum(weighted[1, kinds[own] == SIZE][:moved]) + np.log(shares[at]))
    if not columns:
        return SummaryEvidence()
    stakes = np.array([own.share for own in columns.values()])
    log_evalue = log_sum(np.array([own.log_evalue for own in columns.values()]) + np.log(stakes / stakes.sum()))
    if (joint := read & (kinds == JOINT)).any():
        log_evalue = mixture(log_evalue, log_sum(logs[0, joint]) - math.log(joint.sum()), _JOINT_WEIGHT)
    linked = links.from_scores(partition, layout[1:, joint], logs[0, joint])
    return SummaryEvidence(float(stakes.sum()), float(log_evalue), columns, linked, reach)


def _fixed_bets(partition: Partition, plan: Plan, chosen: np.ndarray) -> tuple[Scores, np.ndarray]:
    """The scores are fitted to the rounds' rows pooled, so the bets are exactly fair."""
    cells = [sample.cells(rows) for sample, rows in zip(partition.samples, plan.units, strict=True)]
    pooled, sizes = partition.samples[0]._replace(columns=np.hstack(cells)), [len(rows) for rows in plan.units]
    # Sorting hides which row is whose from the subsample that the scores are fitted to.
    scores = Scores.fit(
        [pooled.take(np.argsort(pooled.identities(np.flatnonzero(chosen))))], np.flatnonzero(chosen), gross=True
    )
    logs = by_fixed_bets(
        scores.of(pooled, slice(None)),
        Plan((np.arange(sizes[0]), sizes[0] + np.arange(sizes[1]))),
        is_indicator(scores),
    )
    return scores, np.array([logs, np.full_like(logs, plan.count * _MOST_GROWTH - 3), logs])


def with_links(summaries: SummaryEvidence, partition: Partition) -> SummaryEvidence:
    """After a rejection: with the links among the columns that the summaries left to the rounds."""
    x, design = partition.samples[0], partition.design
    left = [
        at
        for at, name in enumerate(x.names[: x.compared])
        if name not in summaries.columns and name not in design.withheld
    ]
    if len(left) < 2 or partition.units or not min(partition.sizes):
        return summaries
    return summaries._replace(links=(*summaries.links, *links.among_rows(partition, left)))


def _log_evalues(partition: Partition, scores: Scores) -> np.ndarray:
    """`(3, scores)`: as they are, after a gross change, and if units were independent.

    Where rows hang together in several ways, the least evidence counts.
    """
    _, owners, others = scores.layout()
    logs = np.full((2, len(owners)), np.inf)
    for ordering in partition.orderings:
        chosen = np.isin(owners, list(ordering.sizes)) | np.isin(others, list(ordering.sizes))
        if chosen.any():
            logs[:, chosen] = np.minimum(logs[:, chosen], along_series(partition, ordering, scores, chosen))
    plain = among_units(partition, scores)
    logs = np.where(np.isinf(logs) | bool(partition.units), np.minimum(logs, plain), logs)
    return np.vstack([logs, plain[0]])


def _by_row_counts(partition: Partition) -> float:
    assert partition.units
    x, y = (Sample([np.bincount(side)], ("number",), 1) for side in partition.units)
    scores = Scores.fit((x, y), np.arange(1), gross=True)
    logs = among_units(Partition((x, y), strata=partition.strata), scores)[
        0, np.isin(scores.layout()[0], (LEVEL, SIZE))
    ]
    return float(log_sum(logs) - math.log(len(logs)))


def _least_distance(partition: Partition, column: int) -> float:
    """A dependent column's Kolmogorov distance, less what its effective rows leave open."""
    if (size := partition.design.dependent.get(partition.samples[0].names[column])) is None:
        return 0.0
    x, y = (np.sort(sample.column(column)[sample.subsample(_ROWS_READ)]) for sample in partition.samples)
    shares = [np.searchsorted(side, np.append(x, y), "right") / len(side) for side in (x, y)]
    return float(abs(shares[0] - shares[1]).max() - min(2 / math.sqrt(size), 1 / 2))


def _unproven(partition: Partition) -> dict[Hashable, float]:
    """No reach for a dependent column with gaps, or labels, that fill much of one sample and none of the other.

    If that is not evidence, it is because they come in too few stretches, and then no such change could show.
    """
    found = {}
    for name in partition.design.dependent:
        at = partition.samples[0].names.index(name)
        is_label = partition.samples[0].kinds[at] == "category"
        x, y = (sample.column(at) for sample in partition.samples)
        x, y = (np.nan_to_num(side, nan=-1) if is_label else np.isnan(side) for side in (x, y))
        for own, other in ((x, y), (y, x)):
            values, counts = np.unique(own, return_counts=True)
            if not np.isin(values[counts > (_MUCH if is_label else _MUCH / 3) * len(own)], other).all():
                found[name] = -math.inf
    return found


def _drifts(partition: Partition) -> dict[Hashable, tuple[float, float]]:
    found = {}
    for sizes, _, places, _ in partition.orderings:
        for at in (at for at in sizes if partition.samples[0].kinds[at] == "number"):
            sides = [
                own.column(at)[np.argsort(rows, kind="stable")]
                for own, rows in zip(partition.samples, places.of_rows, strict=True)
            ]
            if min(map(len, sides := [values[np.isfinite(values)] for values in sides])) < 2 * _STRETCHES:
                continue
            with np.errstate(all="ignore"):
                error = np.sqrt(sum(own.var() / len(own) for own in sides))
                variances = [np.var([part.mean() for part in np.array_split(own, _STRETCHES)], ddof=1) for own in sides]
            found[partition.samples[0].names[at]] = float(_PLAIN * error), float(np.sqrt(np.mean(variances)))
    return found
