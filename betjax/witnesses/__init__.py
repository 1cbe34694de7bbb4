"""Witnesses: functions, learned from past pairs, that try to tell the two streams apart."""

from betjax.witnesses.base import Fixed, Offer, Witness
from betjax.witnesses.kernel import KernelMMD
from betjax.witnesses.mean import BoundedMean
from betjax.witnesses.neural import Neural
from betjax.witnesses.strategies import ERM, OGA, MeanEmbedding
from betjax.witnesses.threshold import KolmogorovSmirnov, ThresholdGrid

__all__ = [
    "ERM",
    "OGA",
    "BoundedMean",
    "Fixed",
    "KernelMMD",
    "KolmogorovSmirnov",
    "MeanEmbedding",
    "Neural",
    "Offer",
    "ThresholdGrid",
    "Witness",
]
