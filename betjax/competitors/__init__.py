"""The tests that betting competes with, each with a valid threshold and the interface of `SequentialTest`."""

from betjax.competitors import boundaries, classifiers
from betjax.competitors.batch import batch_classifier, batch_mmd, classifier_pvalue, mmd_pvalue
from betjax.competitors.crossing import (
    balsubramani_ramdas,
    darling_robbins,
    howard_ramdas,
    manole_ramdas_ks,
    manole_ramdas_mmd,
)
from betjax.competitors.fuse import batch_fuse, fuse_pvalue
from betjax.competitors.labels import kd_switch, nearest_neighbours
from betjax.competitors.likelihood import likelihood_ratio, oracle, sprt
from betjax.competitors.online_mmd import online_mmd

__all__ = [
    "balsubramani_ramdas",
    "batch_classifier",
    "batch_fuse",
    "batch_mmd",
    "boundaries",
    "classifier_pvalue",
    "classifiers",
    "darling_robbins",
    "fuse_pvalue",
    "howard_ramdas",
    "kd_switch",
    "likelihood_ratio",
    "manole_ramdas_ks",
    "manole_ramdas_mmd",
    "mmd_pvalue",
    "nearest_neighbours",
    "online_mmd",
    "oracle",
    "sprt",
]
