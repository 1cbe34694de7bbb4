"""The outcome of many trials, and its summaries."""

import dataclasses
import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What `simulate` found, as NumPy arrays with one entry per trial."""

    rejected: np.ndarray
    """Whether the trial rejected within the horizon."""
    accepted: np.ndarray
    """Whether it stopped without rejecting, as the SPRT can."""
    stopping_time: np.ndarray
    """The rounds that it read, counted from 1; the horizon where it never stopped."""
    horizon: int
    alpha: float
    log_wealth: np.ndarray | None = None
    """`(trials, horizon)` if `paths=True` was asked for. A path goes on past its stopping time."""
    width: np.ndarray | None = None
    """The same for the width of a confidence sequence."""
    unit: str = "pairs"
    """What the test reads: pairs, larger rounds, or the observations of one stream."""
    per_round: int = 1
    """How many of those a round reads. Printed figures, `summary` and plots count them; the arrays count rounds."""

    @property
    def trials(self) -> int:
        """The number of trials."""
        return len(self.rejected)

    @property
    def rejection_rate(self) -> float:
        """The power at the horizon; under the null, the false-alarm rate."""
        return float(self.rejected.mean())

    @property
    def coverage(self) -> float:
        """For a confidence sequence, which rejects when its truth falls outside: the share that never did."""
        return 1 - self.rejection_rate

    @property
    def censored_share(self) -> float:
        """The share of trials that the horizon cut off."""
        return float(np.mean(~(self.rejected | self.accepted)))

    @property
    def mean_stopping_time(self) -> float:
        """A trial that was cut off counts as the horizon, so this is too low unless `censored_share` is 0."""
        return float(self.stopping_time.mean())

    @property
    def standard_error(self) -> float:
        """Of `mean_stopping_time`; infinite for a single trial."""
        return float(self.stopping_time.std(ddof=1) / math.sqrt(self.trials)) if self.trials > 1 else math.inf

    def power(self, pairs: ArrayLike | None = None) -> np.ndarray:
        """The share of trials that rejected within each number of `pairs` or rounds; by default, 1 to the horizon."""
        pairs = np.arange(1, self.horizon + 1) if pairs is None else np.asarray(pairs)
        if not np.all(pairs <= self.horizon):
            raise ValueError(f"the power is known only up to the horizon of {self.horizon} rounds, not {pairs.max()}")
        return np.searchsorted(np.sort(self.stopping_time[self.rejected]), pairs, side="right") / self.trials

    def power_band(self, pairs: ArrayLike | None = None, confidence: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper end of Wilson's interval for `power(pairs)`, which holds at each size on its own."""
        if not 0 < confidence < 1:
            raise ValueError(f"confidence must lie between 0 and 1, not {confidence!r}")
        power, pull = self.power(pairs), NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / self.trials
        centre, reach = power + pull / 2, np.sqrt(pull * power * (1 - power) + pull**2 / 4)
        return np.clip((centre - reach) / (1 + pull), 0, power), np.clip((centre + reach) / (1 + pull), power, 1)

    def summary(self) -> dict[str, float]:
        """The headline figures by name, fit for one row of a table. Times count `unit`s, as printed figures do."""
        figures = {
            "trials": self.trials,
            "horizon": self.horizon * self.per_round,
            "rejection_rate": self.rejection_rate,
            "mean_stopping_time": self.mean_stopping_time * self.per_round,
            "standard_error": self.standard_error * self.per_round,
            "censored_share": self.censored_share,
        }
        if self.width is not None:
            figures |= {"coverage": self.coverage, "mean_final_width": float(self.width[:, -1].mean())}
        return figures

    def __repr__(self) -> str:
        low, high = self.power_band(self.horizon)
        horizon, mean, error = (
            self.per_round * time for time in (self.horizon, self.mean_stopping_time, self.standard_error)
        )
        rounds = f", {self.per_round} to a round," * (self.per_round > 1)
        title = f"Study of {self.trials:,} trials of up to {horizon:,} {self.unit}{rounds} at alpha = {self.alpha:g}"
        if self.width is not None:
            return (
                f"{title}\n  covered throughout: {self.coverage:.1%} (95% interval {1 - high:.1%} to {1 - low:.1%})\n"
                f"  mean width at the horizon: {self.width[:, -1].mean():.4g}"
            )
        return (
            f"{title}\n  rejected: {self.rejection_rate:.1%} (95% interval {low:.1%} to {high:.1%})\n"
            f"  mean stopping time: {mean:,.1f} ± {error:,.2f} {self.unit}\n"
            f"  cut off by the horizon: {self.censored_share:.1%}"
        )
