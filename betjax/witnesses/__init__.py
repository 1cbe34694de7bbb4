"""Witnesses: functions, learned from past pairs, that try to tell the two streams apart."""

from betjax.witnesses.base import Fixed, Offer, Witness
from betjax.witnesses.deep_kernel import DeepKernel
from betjax.witnesses.kernel import KernelMMD
from betjax.witnesses.mean import BoundedMean
from betjax.witnesses.neural import Neural
from betjax.witnesses.stein import KernelStein
from betjax.witnesses.strategies import ERM, OGA, MeanEmbedding
from betjax.witnesses.threshold import KolmogorovSmirnov, ThresholdGrid
from betjax.witnesses.wrappers import OnFeatures

__all__ = [
    "ERM",
    "OGA",
    "BoundedMean",
    "DeepKernel",
    "Fixed",
    "KernelMMD",
    "KernelStein",
    "KolmogorovSmirnov",
    "MeanEmbedding",
    "Neural",
    "Offer",
    "OnFeatures",
    "ThresholdGrid",
    "Witness",
]
