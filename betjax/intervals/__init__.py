"""Confidence sequences: intervals that hold at every look at once."""

from betjax.intervals.sequences import (
    MMD,
    ConfidenceSequence,
    KolmogorovDistance,
    Mean,
    MeanDifference,
    Quantile,
)

__all__ = ["MMD", "ConfidenceSequence", "KolmogorovDistance", "Mean", "MeanDifference", "Quantile"]
