"""Witnesses: functions, learned from past pairs, that try to tell the two streams apart."""

from betjax.parts.witnesses.base import Fixed, Witness
from betjax.parts.witnesses.kernel import KernelMMD
from betjax.parts.witnesses.mean import BoundedMean
from betjax.parts.witnesses.neural import Neural
from betjax.parts.witnesses.strategies import ERM, OGA, MeanEmbedding
from betjax.parts.witnesses.threshold import KolmogorovSmirnov, ThresholdGrid

__all__ = [
    "ERM",
    "OGA",
    "BoundedMean",
    "Fixed",
    "KernelMMD",
    "KolmogorovSmirnov",
    "MeanEmbedding",
    "Neural",
    "ThresholdGrid",
    "Witness",
]
