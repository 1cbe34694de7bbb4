"""What differs: the evidence about channels, gathered into claims about the user's columns."""

import math
import sys
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from betjax.core.evidence import Evidence
from betjax.data.encoder import Encoder
from betjax.monitoring.comparison import Comparison, Pipeline
from betjax.reports.summaries import Summaries

_LARGEST_LOG = math.log(sys.float_info.max)
# A shift lets the bets on spread and tails win too, so the plainer account is preferred when it comes close.
_PLAINNESS = {"level": 2.0, "missingness": 1.5, "spread": 1.2}


class Finding(NamedTuple):
    """One row of the column report."""

    name: Hashable
    differs: bool
    kind: str
    pvalue: float
    evalue: float
    log_evalue: float
    type: str
    x: str
    y: str
    summary: dict[str, dict[str, Any]]
    """`x` and `y` again, as numbers."""


class Link(NamedTuple):
    """Two columns that go together differently in the two samples."""

    columns: tuple[Hashable, Hashable]
    pvalue: float


class Report(NamedTuple):
    """Every column, strongest evidence first, and the clearest link between columns that do not differ alone."""

    findings: list[Finding]
    link: Link | None


def finite_exp(log_value: float) -> float:
    """`exp`, stopping at the largest float."""
    return math.exp(min(log_value, _LARGEST_LOG))


def holm(log_evalues: np.ndarray) -> np.ndarray:
    """Holm's adjustment of the p-values `1 / e`. By Ville's inequality, it holds at all times at once."""
    order = np.argsort(-log_evalues, kind="stable")
    stepped = np.maximum.accumulate(np.log(np.arange(len(order), 0, -1)) - log_evalues[order])
    return np.exp(np.minimum(stepped, 0))[np.argsort(order)]


def make_report(comparison: Comparison) -> Report:
    """Name columns only after a rejection, and with at most `alpha` chance of naming any wrongly."""
    pipeline, alpha = comparison.pipeline, comparison.options.alpha
    if pipeline is None:
        return Report([], None)
    evidence, schema = pipeline.evidence(), pipeline.schema
    log_evalues, kinds = comparison.findings.restated(*_by_column(evidence, pipeline.encoder))
    if schema.kinds == ("embedding",):  # All the evidence is about it, that on coordinates together included.
        log_evalues[0] = comparison.history.last
    pvalues, rejected = holm(log_evalues), comparison.history.stopping_time is not None
    if comparison.one_look and len(pvalues) == 1:  # The verdict is about this column alone.
        pvalues = np.exp([-comparison.history.peak])
    differs = (pvalues <= alpha) & rejected
    summaries, findings = Summaries(pipeline, comparison.used), []
    for at in np.argsort(-log_evalues, kind="stable").tolist():
        kind = summaries.clarify(at, kinds[at]) if log_evalues[at] > 0 else ""
        strength = float(pvalues[at]), finite_exp(log_evalues[at]), float(log_evalues[at])
        sides = summaries.describe(at, kind)
        figures = {"x": summaries.figures(at, 0), "y": summaries.figures(at, 1)}
        findings.append(
            Finding(schema.names[at], bool(differs[at]), kind, *strength, summaries.types[at], *sides, figures)
        )
    return Report(findings, _link(evidence, pipeline, differs, alpha) if rejected else None)


def _by_column(evidence: Evidence, encoder: Encoder) -> tuple[np.ndarray, list[str]]:
    """Each column's log e-value, and the kind of bet that holds most of it."""
    channels, names = np.asarray(evidence.columns, float), list(evidence.kinds)
    strongest = np.argmax([evidence.kinds[name] * _PLAINNESS.get(name, 1) for name in names], axis=0)
    log_evalues, kinds = channels[encoder.starts], [names[index] for index in strongest[encoder.starts]]
    for position, wide in (encoder.categories | encoder.embeddings).items():
        own = channels[encoder.channels(position)]
        shares = np.exp(own - own.max()) * wide.weights  # Fixed in advance, so that the average is a wealth too.
        log_evalues[position] = own.max() + np.log(shares.sum() / wide.weights.sum())
        kinds[position] = wide.kind_of(
            int(shares.argmax()), names[strongest[encoder.starts[position] + shares.argmax()]]
        )
    return log_evalues, kinds


def _link(evidence: Evidence, pipeline: Pipeline, differs: np.ndarray, alpha: float) -> Link | None:
    real = (evidence.pairs < pipeline.encoder.width).all(axis=1)  # The others are padding.
    evidence = evidence._replace(pairs=evidence.pairs[real], dependence=evidence.dependence[real])
    columns = np.searchsorted(pipeline.encoder.starts, evidence.pairs, side="right") - 1
    # A pair's joint distribution also differs when one of its columns does, which would be no news.
    clearest_alone = np.asarray(evidence.columns)[evidence.pairs].max(axis=1)
    news = (columns[:, 0] != columns[:, 1]) & ~differs[columns].any(axis=1) & (evidence.dependence > clearest_alone)
    if not news.any():
        return None
    best = np.where(news, evidence.dependence, -np.inf).argmax()
    pvalue = finite_exp(math.log(len(columns)) - float(evidence.dependence[best]))
    first, second = (pipeline.schema.names[position] for position in sorted(columns[best]))
    return Link((first, second), pvalue) if pvalue <= alpha else None
