"""The one function that infers a sampling design, for data in hand, a stream's record and a detector's reference.

Each guess only proposes a grouping: of equal rows, of rows that share a key, or of neighbours in the rows' order or a
clock's. A grouping is adopted if chance does not explain it. Its groups are then compared by their summaries.
"""

from collections.abc import Sequence

import numpy as np

from betjax.design import serial
from betjax.design.design import Declared
from betjax.design.dispersion import FALSE_FLAGS, MOST_GROUPS, overdispersion, threshold
from betjax.design.echoes import design_effects
from betjax.design.keys import find_keys, first_rows, units_of
from betjax.design.partition import Ordering, Partition
from betjax.design.precision import find_roundings, rounded
from betjax.design.repeats import FEW_COPIES, Tally, copied_rows, has_room, occurrence, without_overlap
from betjax.design.samples import Both, Sample, Samples, both
from betjax.design.scores import Scores
from betjax.design.sorting import Sorting, salt, ticks
from betjax.design.strata import Windows

_CLOCKS_TRIED = 2
_COVERED = 0.9


def infer_design(partition: Partition, declared: Declared, rng: np.random.Generator) -> Partition:
    """Add to what was declared whatever else the partition's rows show."""
    partition, copies = partition._replace(paired=declared.paired), None
    if declared.rounded is not None:
        roundings = {**find_roundings(partition.samples, declared.independent), **declared.rounded}
        partition = partition._replace(samples=rounded(partition.samples, roundings)).noting(rounded=roundings)
    if declared.time is not None:
        partition = partition.keeping(_order(partition.samples, declared.time, declared.paired))
    if not declared.independent:
        partition, copies = _counted_once(partition, declared)
    if min(partition.sizes):
        partition = _in_units(partition, declared, copies, rng)
    if not min(partition.sizes):
        return partition
    sample, design = partition.samples[0], partition.design
    declared = declared._replace(unit=sample.place(design.unit))
    columns = np.array([at for at in range(sample.compared) if sample.names[at] not in design.identifiers], int)
    scores = None if declared.independent or not len(columns) else Scores.fit(partition.samples, columns)
    sortings = [Sorting.of(own) for own in partition.samples]
    salts = [salt(own) for own, sorting in zip(partition.samples, sortings, strict=True) if sorting.columns]
    partition = _in_strata(
        partition._replace(salt=sum(salts)), declared, None if _by_measurement(partition.samples, sortings) else scores
    )
    if scores is None or not scores.layout().size:
        return partition
    orderings = tuple(own for own in _orderings(partition, declared, scores, sortings) if own.sizes)
    sizes = sorted((entry for own in orderings for entry in own.sizes.items()), key=lambda own: -own[1])
    dependent = {sample.names[at]: size for at, size in sorted(dict(sizes).items())}
    return partition._replace(orderings=orderings).noting(dependent=dependent)


def _counted_once(partition: Partition, declared: Declared) -> tuple[Partition, Both | None]:
    """Without the second of any row that both samples hold; and if rows have copies, a name that those share."""
    x, y = partition.samples
    if not len(Tally.of(x.column(0), y.column(0)).values) and np.isfinite(x.column(0)).all():
        return partition, None  # No whole row repeats either.
    compared = tuple(range(x.compared))
    everything = tuple(at for at in range(len(x.names)) if at != declared.time)  # Matched rows share their time.
    for columns in dict.fromkeys([compared] if declared.paired else [everything, compared]):
        identities = x.identities(columns), y.identities(columns)
        tally = Tally.of(*identities)
        equal = not declared.single and np.array_equal(np.sort(identities[0]), np.sort(identities[1]))
        partition = partition.noting(equal=equal or partition.design.equal)
        if not declared.paired and (kept := without_overlap((x, y), columns, identities, tally)):
            return partition.keeping(kept).noting(shared=sum(int((~side).sum()) for side in kept)), None
    if declared.single:  # With no second sample to show what chance would do, the values must leave room.
        tally = Tally.of(identities[0], identities[0][:0])
        copied = tally.values[(tally.counts[0] <= FEW_COPIES**2) & has_room(x, compared)]
    else:
        copied = copied_rows((x, y), tally)
    if not len(copied):
        return partition, None
    if declared.paired:
        identities = both([identities[0] + 3 * identities[1] * np.isin(identities[0], copied)] * 2)
        copied = identities[0][np.isin(x.identities(compared), copied)]
    return partition, both(side + (occurrence(side) * ~np.isin(side, copied)).astype(side.dtype) for side in identities)


def _in_units(partition: Partition, declared: Declared, copies: Both | None, rng: np.random.Generator) -> Partition:
    """With rows grouped by the declared key, a found one, or their copies."""
    x, y = partition.samples
    found = (
        []
        if declared.independent or declared.single
        else [at for at in find_keys((x, y), declared.paired) if at != declared.time]
    )
    key = next(iter(found), None) if declared.unit is None else declared.unit
    if key is None and copies is None:
        return partition
    names = both(own.column(key) for own in (x, x if declared.paired else y)) if key is not None else copies
    assert names
    partition = partition._replace(units=both(map(units_of, names)))
    if key is None:
        return partition.noting(
            units=partition.counts, copies=(x.size + y.size - sum(partition.counts)) // (1 + declared.paired)
        )
    identifiers = [x.names[at] for at in dict.fromkeys([key, *found]) if at < x.compared and not declared.single]
    partition = partition.noting(unit=x.names[key], units=partition.counts, identifiers=tuple(identifiers))
    if declared.paired or not len(straddling := np.intersect1d(*names)):
        return partition
    to_x = rng.permutation(len(straddling)) % 2 == rng.integers(2)
    sides = zip(names, partition.units or (), (straddling[~to_x], straddling[to_x]), strict=True)
    playing = both(np.unique(units[~np.isin(values, resting)]) for values, units, resting in sides)
    return partition._replace(playing=playing).noting(straddling=len(straddling))


def _in_strata(partition: Partition, declared: Declared, scores: Scores | None) -> Partition:
    """With units matched by their pairs, by the declared clock, or by an ignored one along which the rows change."""
    samples, units = partition.samples, partition.units
    if declared.paired:
        places = np.argsort(np.argsort(first_rows(units[0]))) if units else np.arange(samples[0].size)
        return partition._replace(strata=Windows((places, places), len(places)))
    # Matching by a column that is compared would hide its own difference.
    ignored = [at for at in _clocks(samples, declared) if at >= samples[0].compared] if scores else []
    for clock in ignored if declared.time is None else [declared.time]:
        times = both(sample.column(clock) for sample in samples)
        windows = Windows.by_clock(*(map(_earliest, times, units) if units else times))
        # A guess must not leave the latest rows of the smaller sample unread.
        covers = windows and np.mean(min(windows.of_rows, key=len) >= 0) > _COVERED
        if windows and (clock == declared.time or (covers and scores and _trends(samples, windows.at(units), scores))):
            matched = partition._replace(strata=windows)
            if not partition.playing or Windows.by_clock(*windows.at(partition.playing).of_rows):
                return matched.noting(time=dict(enumerate(samples[0].names)).get(clock))
    return partition


def _trends(samples: Samples, windows: Windows, scores: Scores) -> bool:
    """Whether the rows change from window to window. Matching costs little, so the limit is lenient."""
    series = [(sums.cut(sums.counts > 0), None) for sums in windows.joined().sums(samples, scores)]
    standard = overdispersion(series)
    return bool(standard.max(initial=0) > threshold(10 * FALSE_FLAGS, len(standard)))


def _orderings(partition: Partition, declared: Declared, scores: Scores, sortings: list[Sorting]) -> list[Ordering]:
    """What the rows show in each order that may be that of time."""
    samples, units, strata = partition.samples, partition.units, partition.strata

    def ordering(sizes: dict[int, float], ordered: Sequence[Sample], places: Windows, matched: bool) -> Ordering:
        # A key already groups the series that would echo.
        owners, paired = scores.layout()[1], matched and declared.paired
        effects = design_effects(ordered, scores, paired) if partition.design.unit is None else np.ones(len(owners))
        effects[np.isin(owners, [at for sorting in sortings for at in sorting.columns])] = 1  # A grid's steps repeat.
        echoes = {at: float(effects[owners == at].max()) for at in set(owners[effects > 1].tolist())}
        fewest = min(sample.size for sample in ordered)
        sizes |= {at: max(sizes.get(at, fewest) / effect, 1) for at, effect in echoes.items()}
        return Ordering(sizes, echoes, places, matched)

    if strata and not declared.single:
        if declared.paired and _sorted_apart(samples, sortings):
            return []
        firsts, windows = _taken(samples, units and both(map(first_rows, units))), strata if units else strata.divided()
        return [ordering(serial.between_samples(firsts, windows, scores, declared), samples, windows.at(units), True)]
    found, followed = [], sortings[0].clock if sortings[0].clock == sortings[1].clock else None
    for clock in [None, *(at for at in _clocks(samples, declared) if at != followed)]:
        rows = order = both(np.arange(own.size) for own in samples) if clock is None else _order(samples, clock, False)
        if units:  # Neighbours of one unit are bound to be alike, so a run of them stands as one row.
            rows = both(at[np.diff(side[at], prepend=-1) != 0] for side, at in zip(units, order, strict=True))
        ordered = (samples if clock is None and not units else _taken(samples, rows))[: 2 - declared.single]
        places = Windows(order if clock is None else both(map(np.argsort, order)), max(map(len, order)))
        found.append(ordering(serial.within_samples(ordered, scores, declared), ordered, places, False))
    return found


def _clocks(samples: Samples, declared: Declared) -> list[int]:
    """The columns that may tell the time: dates, and ignored numbers that advance steadily."""
    x = samples[0]
    clocks = [at for at, kind in enumerate(x.kinds) if kind == "date" or (at >= x.compared and _is_time(x, at))]
    return [at for at in clocks if at not in (declared.unit, declared.time)][:_CLOCKS_TRIED]


def _is_time(sample: Sample, column: int) -> bool:
    """A number that keeps coming round, such as the hour of the day, is no clock."""
    values = sample.column(column)[sample.subsample(MOST_GROUPS)]
    steps = np.diff(values)
    return ticks(sample, column) and bool(
        (steps >= 0).all() or (steps <= 0).all() or len(np.unique(values)) > len(values) / 8
    )


def _order(samples: Samples, clock: int, paired: bool) -> Both:
    return both(np.argsort(own.column(clock), kind="stable") for own in (samples[:1] * 2 if paired else samples))


def _taken(samples: Samples, rows: Both | None) -> Samples:
    return (samples[0].take(rows[0]), samples[1].take(rows[1])) if rows else samples


def _earliest(times: np.ndarray, units: np.ndarray) -> np.ndarray:
    """A unit's time is that of its first row."""
    earliest = np.full(units.max() + 1, np.nan)
    np.fmin.at(earliest, units, times)
    return earliest


def _by_measurement(samples: Samples, sortings: list[Sorting]) -> bool:
    """Whether rows are sorted by a compared number that is no serial one. Matching by their order would match by it."""
    x = samples[0]
    columns = [at for at in sortings[0].columns if at < x.compared and x.kinds[at] == "number"]
    return any(
        (x.column(at) % 1).any() or not np.diff(x.column(at)).all() for at in columns if at in sortings[1].columns
    )


def _sorted_apart(samples: Samples, sortings: list[Sorting]) -> bool:
    """Whether pairs are sorted by a value of one of their rows. That gives their differences a harmless trend."""
    x, y = samples
    firsts = [sorting.columns[0] for sorting in sortings if sorting.columns]
    return any(at < x.compared and not np.array_equal(x.column(at), y.column(at), equal_nan=True) for at in firsts)
