"""The wealth so far, and the verdict that follows from it."""

import math
from typing import NamedTuple

import numpy as np


class History(NamedTuple):
    """The log-wealth at every `stride`-th round. The peak and the stopping time are exact however thin that is."""

    path: np.ndarray
    stride: int = 1
    rounds: int = 0
    last: float = 0.0
    peak: float = 0.0
    stopping_time: int | None = None
    at_stop: float = 0.0

    def extended(self, log_wealth: np.ndarray, alpha: float, limit: int | None) -> "History":
        """The history with more rounds, thinned by halves to at most `limit` points."""
        if self.stopping_time is None and (first := first_crossing(log_wealth, alpha)):
            self = self._replace(stopping_time=self.rounds + first, at_stop=float(log_wealth[first - 1]))
        path, stride = (
            np.concatenate([self.path, log_wealth[-(self.rounds + 1) % self.stride :: self.stride]]),
            self.stride,
        )
        while limit and len(path) > limit:
            path, stride = path[1::2].copy(), 2 * stride
        path.flags.writeable = False
        last, peak = float(log_wealth[-1]), max(self.peak, float(log_wealth.max()))
        return self._replace(path=path, stride=stride, rounds=self.rounds + len(log_wealth), last=last, peak=peak)

    def restated(self, log_wealth: float, alpha: float) -> "History":
        """The history with another wealth at its last round, when evidence has come in with no round to play."""
        if not self.rounds:
            return self
        path = self.path if self.rounds % self.stride else self.path[:-1]
        return self._replace(path=path, rounds=self.rounds - 1).extended(
            np.array([log_wealth], path.dtype), alpha, None
        )

    def judged_by_end(self, alpha: float) -> "History":
        """The history in which only the last wealth counts. Unlike the peak, it hardly depends on the rounds' order."""
        rejected = self.last >= -math.log(alpha)
        return self._replace(peak=max(self.last, 0.0), stopping_time=self.stopping_time if rejected else None)


def first_crossing(log_wealth: np.ndarray, alpha: float) -> int | None:
    """After how many of these rounds the wealth first reaches `1 / alpha`."""
    crossed = log_wealth >= np.float64(-math.log(alpha))
    return int(crossed.argmax()) + 1 if crossed.any() else None
