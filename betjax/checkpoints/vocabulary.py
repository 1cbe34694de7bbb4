"""Every word that a checkpoint may use. docs/checkpoints.md lists them.

A word's keys stand for its class's fields in order, so classes and fields can be renamed and moved freely.
Adding, dropping or reordering a field, or an array of a test's state, makes a new format and needs a migration.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from betjax import experts, witnesses
from betjax.betting import bettors, payoffs
from betjax.betting.mixture import Mixture
from betjax.competitors import labels, likelihood, neighbours, trees
from betjax.core import nulls
from betjax.core.history import History
from betjax.core.shiryaev_roberts import ShiryaevRoberts
from betjax.data import words
from betjax.data.block import Block
from betjax.data.categories import Category
from betjax.data.embeddings import Embedding
from betjax.data.encoder import Encoder
from betjax.data.numeric import Scaling
from betjax.data.options import Options
from betjax.data.schema import Schema
from betjax.data.tables import Table
from betjax.design.design import Design
from betjax.design.precision import Rounding
from betjax.experts import columns
from betjax.learning import networks, training
from betjax.learning.calibration import Calibration
from betjax.learning.scalers import Scaler
from betjax.metrics.evidence import ColumnEvidence, SummaryEvidence
from betjax.metrics.links import LinkEvidence
from betjax.metrics.measures import Measures
from betjax.metrics.moments import Moments
from betjax.metrics.sketch import Sketch
from betjax.metrics.sums import LabelSums, MeanSums
from betjax.monitoring.arms import Log
from betjax.monitoring.comparison import Comparison, Pipeline
from betjax.monitoring.deliveries import Deliveries, Seen
from betjax.monitoring.epochs import Budget, Epoch
from betjax.monitoring.record import Record
from betjax.monitoring.trace import Recent, Trace
from betjax.monitoring.watch import Watch
from betjax.recipes.game import Game
from betjax.recipes.panel import Panel
from betjax.recipes.pool import Pool
from betjax.recipes.tolerance import Tolerant
from betjax.reports.alarm import Alarm
from betjax.reports.report import Finding, Link, Report
from betjax.witnesses import kernels, wrappers

Words = dict[str, tuple[type, str]]
"""Each word's class, and its keys. A dash stands for a field that is not stored."""

PARTS: Words = {
    "game": (Game, "witness payoff bettor null backs_witness"),
    "panel": (Panel, "experts slopes slope_shares reserve window"),
    "pool": (Pool, "tests weights"),
    "tolerant": (Tolerant, "test tolerance"),
    "shiryaev-roberts": (ShiryaevRoberts, "test every fed_rounds"),
    "equal laws": (nulls.EqualLaws, ""),
    "deep kernel": (witnesses.DeepKernel, "network sigmoid trainer standardise weights scaler calibration bandwidths"),
    "on features": (witnesses.OnFeatures, "witness features"),
    "embedding network": (networks.Embedding, "hidden outputs"),
    "exchangeable": (nulls.Exchangeable, ""),
    "equal means": (nulls.EqualMeans, ""),
    "fixed witness": (witnesses.Fixed, "function in_unit_range"),
    "kernel witness": (witnesses.KernelMMD, "kernel strategy memory"),
    "mean witness": (witnesses.BoundedMean, "low high"),
    "threshold witness": (witnesses.KolmogorovSmirnov, "memory"),
    "threshold grid": (witnesses.ThresholdGrid, "thresholds"),
    "neural witness": (witnesses.Neural, "network sigmoid trainer standardise weights scaler calibration"),
    "squashed": (wrappers.Squashed, "witness"),
    "averaged": (wrappers.Averaged, "witness"),
    "ensemble": (experts.Ensemble, "members window"),
    "each column": (experts.EachColumn, "kind share feature busy directed gain"),
    "missingness": (experts.Missingness, "kind share"),
    "all columns": (experts.AllColumns, "share feature"),
    "column pairs": (experts.ColumnPairs, "products bends overall learned effect budget bend_budget"),
    "mean shift": (experts.MeanShift, "share effect"),
    "regression": (experts.Regression, "prediction residuals radius ridge group"),
    "neighbours": (experts.Neighbours, "scales shares busy blocks"),
    "conditionals": (
        experts.Conditionals,
        "mean prediction residuals sizes surprises radius overall doubt ridge raw gains bend far busy group",
    ),
    "landmarks": (experts.Landmarks, "scales shares widening doubt busy blocks"),
    "harmonics": (experts.Harmonics, "share effect odds smoothness fewest most epoch"),
    "mean embedding": (witnesses.MeanEmbedding, ""),
    "erm": (witnesses.ERM, ""),
    "oga": (witnesses.OGA, ""),
    "gaussian kernel": (kernels.Gaussian, "bandwidth"),
    "laplace kernel": (kernels.Laplace, "bandwidth"),
    "linear kernel": (kernels.Linear, ""),
    "polynomial kernel": (kernels.Polynomial, "degree offset"),
    "custom kernel": (kernels.Custom, "function in_unit_interval"),
    "multiscale network": (networks.Multiscale, "hidden waves bandwidth"),
    "convolutional network": (networks.ConvNet, "channels"),
    "custom network": (networks.Custom, "init apply"),
    "trainer": (training.Trainer, "optimizer learning_rate schedule every steps batch_size replay"),
    "scaler": (Scaler, "centre log_spread samples"),
    "calibration": (Calibration, "mixture mean_square seen"),
    "mixture": (Mixture, "log_wealths"),
    "linear payoff": (payoffs.Linear, ""),
    "sigmoid payoff": (payoffs.Sigmoid, "function slope"),
    "running max payoff": (payoffs.RunningMax, ""),
    "standardised payoff": (payoffs.Standardised, "sigmoid memory"),
    "ons": (bettors.ONS, ""),
    "agrapa": (bettors.AGRAPA, "prior_variance max_bet prior_gain"),
    "universal portfolio": (bettors.UniversalPortfolio, "size"),
    "constant bet": (bettors.Constant, "stake"),
    "label prediction": (labels.LabelPrediction, "predictor capacity paired"),
    "nearest neighbours": (neighbours.Neighbours, ""),
    "kd-switch": (trees.KDSwitch, "trees rotate"),
    "likelihood ratio": (likelihood.LikelihoodRatio, "log_ratio"),
    "sprt": (likelihood.SPRT, "log_ratio beta"),
    "log ratio witness": (likelihood.LogRatio, "function in_unit_range"),
}

RECORDS: Words = {
    "options": (Options, "alpha seed shuffle paired columns ignore types unit time independent tolerance"),
    "design": (Design, "unit units identifiers straddling copies shared equal time dependent rounded"),
    "rounding": (Rounding, "unit amount side matters"),
    "summary evidence": (SummaryEvidence, "share log_evalue columns links reach drifts"),
    "column evidence": (ColumnEvidence, "log_evalue kind share plainness"),
    "link evidence": (LinkEvidence, "columns log_evalue culprit"),
    "record": (Record, "rows ticks stride unit_stride examined_at looks"),
    "deliveries": (Deliveries, "batches rows units"),
    "seen": (Seen, "settled recent halvings"),
    "history": (History, "path stride rounds last peak stopping_time at_stop"),
    "schema": (Schema, "given named shape names kinds holds"),
    "encoder": (Encoder, "starts width numeric scaling categories embeddings"),
    "scaling": (Scaling, "origin spread merges"),
    "moments": (Moments, "missing infinite finite mean sd lowest highest"),
    "category": (Category, "slots labels compact extras ring"),
    "words": (words.Words, "width"),
    "embedding": (Embedding, "scaling moments candidates offsets ends"),
    "rounds": (Block, "rows sides"),
    "comparison": (
        Comparison,
        "test - options history rows used repeated batches saturated design summaries record deliveries winnings "
        "pipeline - measures outcomes ratio",
    ),
    "pipeline": (Pipeline, "schema encoder context engine attribution reshuffled"),
    "measures": (Measures, "numeric means moments sketches binary labels tallies units rows described waiting returns"),
    "mean sums": (MeanSums, "origin rows totals products powers"),
    "label sums": (LabelSums, "labels totals powers weight"),
    "sketch": (Sketch, "points fresh weight variance"),
    "table": (Table, "side rows names columns named shape"),
    "log": (Log, "by control gate groups planned arms waiting labels events left_out"),
    "watch": (
        Watch,
        "gate budget baseline reference gathered room epochs alarms rows units batches repeated deliveries "
        "recent trace sources since",
    ),
    "budget": (Budget, "alpha every"),
    "epoch": (Epoch, "lane start spare feeds comparison"),
    "recent": (Recent, "table given read"),
    "trace": (Trace, "usual peaks sums length"),
    "alarm": (Alarm, "row batch onset report sizes"),
    "report": (Report, "columns link"),
    "column": (Finding, "name differs kind pvalue log_evalue type summary"),
    "link": (Link, "columns pvalue"),
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "logistic": payoffs.logistic,
    "tanh": payoffs.tanh,
    "arctan": payoffs.arctan,
    "algebraic": payoffs.algebraic,
    "clip": payoffs.clip,
    "level": columns.level,
    "location": columns.location,
    "spread": columns.spread,
    "concentration": columns.concentration,
    "skew": columns.skew,
    "repeats": columns.repeats,
    "upper_tail": columns.upper_tail,
    "lower_tail": columns.lower_tail,
    "either_tail": columns.either_tail,
    "exclusive": columns.exclusive,
    "high": columns.high,
    "low": columns.low,
    "far_above": columns.far_above,
    "far_below": columns.far_below,
    "adam": training.adam,
}


@functools.cache
def all_functions() -> dict[str, Callable[..., Any]]:
    """Ours, and by their own public names those of optax and `jax.nn`, and a few of `jax.numpy`."""
    import optax

    public = (("optax", optax, dir(optax)), ("jax.nn", jax.nn, dir(jax.nn)), ("jax.numpy", jnp, _ODD_FUNCTIONS))
    members = {f"{path}.{name}": vars(module).get(name) for path, module, names in public for name in names}
    return {name: member for name, member in members.items() if callable(member) and "._" not in name} | FUNCTIONS


_ODD_FUNCTIONS = ("tanh", "arctan", "arcsinh", "sign", "sin")
