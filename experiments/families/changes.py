"""What happens to real tables. Each kind takes a table, picks its own columns and strength, and gives a problem."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.stats import rankdata

Draw = Callable[[Generator, int], tuple[np.ndarray, np.ndarray]]


def between(rng: Generator, low: float, high: float) -> float:
    """A log-uniform number."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _column(rng: Generator, rows: np.ndarray) -> int:
    """A column of more than ten values, more often one that others depend on: else many changes leave no trace."""
    some = rng.choice(rows, 1500)
    with np.errstate(all="ignore"):
        ties = np.nansum(np.corrcoef(rankdata(some, axis=0).T) ** 2, axis=0) - 0.99
    varied = np.array([len(np.unique(column)) for column in some.T])
    weights = ties.clip(0.01) ** 2 * (varied >= min(11, varied.max()))
    return int(rng.choice(len(weights), p=weights / weights.sum()))


def _quantiles(values: np.ndarray) -> np.ndarray:
    return rankdata(values) / (len(values) + 1)


def _reweighted(rows: np.ndarray, weights: np.ndarray) -> Draw:
    chances = weights / weights.sum()
    return lambda rng, n: (rng.choice(rows, n), rng.choice(rows, n, p=chances))


def _spoiled(
    rng: Generator, rows: np.ndarray, share: float, spoil: Callable[[Generator, np.ndarray, np.ndarray], object]
) -> Draw:
    """In a share of one sample's rows, one column holds `spoil(rng, its values, the whole column)`."""
    column, side = _column(rng, rows), int(rng.random() < 0.8)

    def draw(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        both = rng.choice(rows, (2, n))
        values = both[side, :, column]
        both[side, :, column] = np.where(rng.random(n) < share, spoil(rng, values, rows[:, column]), values)
        return both[0], both[1]

    return draw


def with_holes(rng: Generator, problem: Draw) -> Draw:
    """In half of the problems, both samples also miss some values of one column, as real ones do."""
    place, rate = rng.random(), between(rng, 0.01, 0.3) * (rng.random() < 0.5)

    def draw(rng: Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        both = np.stack(problem(rng, n))
        both[rng.random((2, n)) < rate, int(place * both.shape[-1])] = np.nan
        return both[0], both[1]

    return draw


def tilted(rng: Generator, rows: np.ndarray) -> Draw:
    """The population leans along a column that is not recorded."""
    hidden = _column(rng, rows)
    lean = rng.choice([-1, 1]) * rng.uniform(1.2, 2.5) * _quantiles(rows[:, hidden])
    return _reweighted(np.delete(rows, hidden, axis=1), np.exp(lean))


def influx(rng: Generator, rows: np.ndarray) -> Draw:
    """Many more rows from one end of a column that is not recorded."""
    hidden, end = _column(rng, rows), between(rng, 0.02, 0.15)
    values = rng.choice([-1, 1], p=[0.3, 0.7]) * rows[:, hidden]
    extreme = values >= np.quantile(values, 1 - end)
    return _reweighted(np.delete(rows, hidden, axis=1), 1 + rng.uniform(0.5, 0.9) * end**0.5 * extreme / extreme.mean())


def crowd(rng: Generator, rows: np.ndarray) -> Draw:
    """Many more rows that resemble one row."""
    places = rankdata(rows, axis=0)
    distances = abs(places - rng.choice(places)).sum(axis=1)
    size = between(rng, 0.01, 0.15)
    near = distances <= np.quantile(distances, size)
    return _reweighted(rows, 1 + rng.uniform(0.6, 1.0) * size**0.5 * near / near.mean())


def misjoined(rng: Generator, rows: np.ndarray) -> Draw:
    """Some rows hold another row's value."""
    return _spoiled(rng, rows, between(rng, 0.15, 0.7), lambda rng, values, whole: rng.choice(whole, len(values)))


def filled(rng: Generator, rows: np.ndarray) -> Draw:
    """Some values are replaced by the mean, the median, zero or a code for missing."""
    filler = rng.choice([np.mean, np.mean, np.median, lambda whole: 0, lambda whole: -999])
    return _spoiled(rng, rows, between(rng, 0.04, 0.2), lambda rng, values, whole: filler(whole))


def rescaled(rng: Generator, rows: np.ndarray) -> Draw:
    """Some values are in another unit."""
    factor = rng.choice([0.01, 0.1, 0.45, 2.54, 10, 1000])
    return _spoiled(rng, rows, between(rng, 0.03, 0.2), lambda rng, values, whole: factor * values)


def noisy(rng: Generator, rows: np.ndarray) -> Draw:
    """Some values move to a nearby value of the column."""
    blur = rng.uniform(0.15, 0.4)

    def jitter(rng: Generator, values: np.ndarray, whole: np.ndarray) -> np.ndarray:
        return _moved(values, whole, blur * rng.normal(size=len(values)))

    return _spoiled(rng, rows, rng.uniform(0.4, 1), jitter)


def crept(rng: Generator, rows: np.ndarray) -> Draw:
    """All values move a little way up or down the column."""
    step = rng.choice([-1, 1]) * between(rng, 0.03, 0.12)
    return _spoiled(rng, rows, 1, lambda rng, values, whole: _moved(values, whole, step))


def segment(rng: Generator, rows: np.ndarray) -> Draw:
    """One column moves, but only in a segment of the rows."""
    column, changed = _column(rng, rows), rows.copy()
    by = rng.choice([-1, 1]) * rows[:, rng.choice(np.delete(np.arange(rows.shape[1]), column))]
    inside = by >= np.quantile(by, rng.uniform(0.6, 0.9))
    step = rng.choice([-1, 1]) * rng.uniform(0.08, 0.16) / inside.mean() ** 0.5
    changed[inside, column] = _moved(rows[inside, column], rows[:, column], step)
    return lambda rng, n: (rng.choice(rows, n), rng.choice(changed, n))


def dropped(rng: Generator, rows: np.ndarray) -> Draw:
    """Some values go missing."""
    return _spoiled(rng, rows, between(rng, 0.03, 0.15), lambda rng, values, whole: np.nan)


def capped(rng: Generator, rows: np.ndarray) -> Draw:
    """High values are cut off."""
    cap = rng.uniform(0.8, 0.95)
    return _spoiled(rng, rows, 1, lambda rng, values, whole: values.clip(max=np.quantile(whole, cap)))


def rounded(rng: Generator, rows: np.ndarray) -> Draw:
    """Some values are rounded to half a standard deviation."""
    share = between(rng, 0.1, 0.5)
    return _spoiled(rng, rows, share, lambda rng, values, whole: np.round(2 * values / whole.std()) * whole.std() / 2)


def filtered(rng: Generator, rows: np.ndarray) -> Draw:
    """Most rows that are high in two columns at once are lost."""
    first, second = rng.choice(rows.shape[1], 2, replace=False)
    height = _quantiles(_quantiles(rows[:, first]) * _quantiles(rows[:, second]))
    return _reweighted(rows, np.where(height > rng.uniform(0.7, 0.9), 0.25, 1))


def _moved(values: np.ndarray, whole: np.ndarray, steps: float | np.ndarray) -> np.ndarray:
    """Values that the column already holds, `steps` of its length further along, reflected at the ends."""
    ordered = np.sort(whole)
    places = sum(np.searchsorted(ordered, values, side) for side in ("left", "right")) / (2 * len(whole)) + steps
    return ordered[((1 - abs(1 - abs(places))).clip(0, 1) * (len(whole) - 1)).astype(int)]


TRAINING = (tilted, influx, misjoined, filled) * 3 + (rescaled, segment, rescaled, crowd, noisy, crept)
UNSEEN = (capped, rounded, filtered)
