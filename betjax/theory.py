"""The quantities of Shekhar and Ramdas's Theorem 1 and the information limits, for planning a study.

These run on the host and return NumPy values. They are not meant for `jit`.
"""

from betjax.studies.guarantees import growth_rate, n0, ons_wealth_bound
from betjax.studies.information import (
    error_exponent,
    gaussian_error_exponent,
    gaussian_shift_laws,
    jensen_shannon,
    oracle_growth_rate,
    sampled_laws,
    stopping_time_bound,
)
from betjax.studies.witness_classes import distance, regret, variance

__all__ = [
    "distance",
    "error_exponent",
    "gaussian_error_exponent",
    "gaussian_shift_laws",
    "growth_rate",
    "jensen_shannon",
    "n0",
    "ons_wealth_bound",
    "oracle_growth_rate",
    "regret",
    "sampled_laws",
    "stopping_time_bound",
    "variance",
]
