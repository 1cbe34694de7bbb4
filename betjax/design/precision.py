"""Comparing numbers at the precision that both samples have."""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from betjax.design.samples import Samples

_SUBSAMPLE = 256
_FEWEST_ROWS = 8
_LAST_BITS = 1e-13
_MOST_DIGITS = 12
_COARSE = 0.3  # A step of this many standard deviations changes the distribution.
_MOVED = 0.4  # of the finer sample's values, at least, lie off the grid. Of quarters, half have one decimal.
_ALIKE = 4  # Samples whose spreads differ by more than this factor differ by more than rounding.
_BIAS = 0.02  # A rounding that moves the mean by this many, beyond chance, is a shift.


class Rounding(NamedTuple):
    """The precision of a column in the sample that has less."""

    unit: str
    """"decimals", "digits" for significant ones, or "bytes" for a narrower float."""
    amount: int
    side: int
    """The sample that is rounded so."""
    matters: bool = False
    """Whether it is so coarse that it counts as a difference, and the other sample is left as it is."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The values, rounded."""
        with np.errstate(all="ignore"):
            if self.unit == "bytes":
                rounded = values.astype(f"f{self.amount}").astype(float)
            else:
                leading = np.floor(np.log10(abs(values))) + 1 if self.unit == "digits" else 0
                scale = 10.0 ** (self.amount - leading)
                rounded = np.rint(values * scale) / scale
        return np.where(np.isfinite(rounded), rounded, values)

    @property
    def is_visible(self) -> bool:
        """Whether it is more than the noise of arithmetic."""
        return self.amount < _MOST_DIGITS


_CANDIDATES = (
    *(("decimals", amount) for amount in range(-3, _MOST_DIGITS)),
    *(("digits", amount) for amount in range(2, _MOST_DIGITS)),
    ("bytes", 2),
    ("bytes", 4),
)


def find_roundings(samples: Samples, last_bits_only: bool = False) -> dict[Hashable, Rounding]:
    """The columns of numbers in which one sample has less precision than the other, or their last bits differ."""
    numeric = [at for at in range(samples[0].compared) if samples[0].kinds[at] == "number"]
    if not numeric or min(sample.size for sample in samples) < _FEWEST_ROWS:
        return {}
    x, y = (sample.cells(sample.subsample(_SUBSAMPLE), numeric) for sample in samples)
    found = {numeric[at]: Rounding("digits", _MOST_DIGITS, 0) for at in np.flatnonzero(_nearly_tie(np.hstack([x, y])))}
    coarsest: dict[int, tuple[np.ndarray, Rounding]] = {}
    for at, rounding in _lopsided(x, y):
        fine = (y, x)[rounding.side][at]
        errors = rounding(fine[np.isfinite(fine)]) - fine[np.isfinite(fine)]
        is_coarser = at not in coarsest or abs(errors).mean() > abs(coarsest[at][0]).mean()
        is_allowed = not last_bits_only or rounding[:2] == ("bytes", 4)
        if is_coarser and is_allowed and _keeps(rounding, samples[rounding.side].column(numeric[at])).all():
            coarsest[at] = errors, rounding
    for at, (errors, rounding) in coarsest.items():
        spread, wider = sorted([_spread(x[at]), _spread(y[at])])
        if wider < _ALIKE * spread and abs(errors.mean()) < _BIAS * spread + 4 * errors.std() / np.sqrt(len(errors)):
            found[numeric[at]] = rounding._replace(matters=bool(4 * abs(errors).mean() > _COARSE * spread))
    return {samples[0].names[at]: rounding for at, rounding in found.items()}


def rounded(samples: Samples, roundings: Mapping[Hashable, Rounding]) -> Samples:
    """Both samples at the precision of the coarser, where that is harmless."""
    names, kinds = samples[0].names, samples[0].kinds
    if not (harmless := {names.index(name): own for name, own in roundings.items() if not own.matters}):
        return samples
    x, y = (list(sample.columns) for sample in samples)
    for at in (at for at in harmless if kinds[at] == "number"):
        x[at], y[at] = (harmless[at](sample.column(at)) for sample in samples)
    return samples[0]._replace(columns=x), samples[1]._replace(columns=y)


def _lopsided(x: np.ndarray, y: np.ndarray) -> Iterator[tuple[int, Rounding]]:
    """Each column and rounding that leaves all of one sample's values alone, and moves most of the other's."""
    heads = np.stack([x[:, :_FEWEST_ROWS], y[:, :_FEWEST_ROWS]])
    finest = Rounding("digits", _MOST_DIGITS, 0), Rounding("bytes", 4, 0)
    for unit, amount in _CANDIDATES if any(_keeps(own, heads).all(axis=2).any() for own in finest) else ():
        rounding = Rounding(unit, amount, 0)
        may_be = np.flatnonzero(_keeps(rounding, heads).all(axis=2).any(axis=0))
        if not len(may_be):
            continue
        kept = _keeps(rounding, x[may_be]), _keeps(rounding, y[may_be])
        for side, fine in enumerate((y[may_be], x[may_be])):
            for row in np.flatnonzero(kept[side].all(axis=1)):
                moved, nonzero = fine[row][~kept[1 - side][row]], fine[row][abs(fine[row]) > 0]
                # One value off the grid, such as a mean that fills gaps, is a difference however common it is.
                distinct = len(np.unique(moved)) >= max(_MOVED * len(np.unique(nonzero)), 2)
                if distinct and len(moved) > max(_MOVED * len(nonzero), _FEWEST_ROWS / 2):
                    yield int(may_be[row]), rounding._replace(side=side)


def _keeps(rounding: Rounding, values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return ~(abs(rounding(values) - values) > 1e-15 * abs(values))


def _nearly_tie(cells: np.ndarray) -> np.ndarray:
    """Whether each column has values that differ in their last bits alone, and is not simply dense."""
    ordered = np.sort(cells, axis=1)
    with np.errstate(all="ignore"):
        gaps = np.diff(ordered, axis=1) / abs(ordered[:, 1:])
        fractional = (ordered % 1 > 0).any(axis=1)
    near, dense = (gaps > 0) & (gaps < _LAST_BITS / 10), (gaps > _LAST_BITS / 10) & (gaps < 1e-10)
    return near.any(axis=1) & ~dense.any(axis=1) & fractional


def _spread(values: np.ndarray) -> float:
    """About the standard deviation, whatever the outliers."""
    finite = values[np.isfinite(values)]
    deviations = abs(finite - np.median(finite)) if len(finite) else finite
    return 1.5 * float(np.median(deviations[deviations > 0])) if deviations.any() else 0.0
