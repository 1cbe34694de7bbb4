"""What differs: the evidence about channels, gathered into claims about the user's columns."""

import math
import sys
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from betjax.core.evidence import Evidence
from betjax.data.encoder import Encoder
from betjax.metrics.bayes_factors import mixture
from betjax.metrics.evidence import ROWS
from betjax.monitoring.comparison import Comparison, Pipeline
from betjax.reports.summaries import clarify, describe, figures, types_of

_LARGEST_LOG = math.log(sys.float_info.max)
# A shift lets the bets on spread and tails win too, so the plainer account is preferred when it comes close.
_PLAINNESS = {"level": 2.0, "missingness": 1.5, "spread": 1.2}


class Finding(NamedTuple):
    """One row of the column report, in numbers."""

    name: Hashable
    differs: bool
    kind: str
    pvalue: float
    log_evalue: float
    type: str
    summary: dict[str, dict[str, Any]]
    """The figures of "x" and of "y"."""

    @property
    def evalue(self) -> float:
        """The column's own evidence, unadjusted."""
        return finite_exp(self.log_evalue)

    @property
    def x(self) -> str:
        """The first sample, in a few words."""
        return describe(self.summary, self.type, self.kind)[0]

    @property
    def y(self) -> str:
        """And the second."""
        return describe(self.summary, self.type, self.kind)[1]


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
    evidence, rejected = pipeline.evidence(), comparison.history.stopping_time is not None
    names, log_evalues, kinds = _with_summaries(comparison, *_by_column(evidence, pipeline.encoder))
    pvalues, is_alone = holm(log_evalues), len(names) == 1 and comparison.test.null != "means"
    if is_alone and (comparison.one_look or (rejected and pvalues[0] > alpha)):  # The verdict is about this column.
        pvalues, log_evalues[0] = np.exp([-comparison.history.peak]), max(log_evalues[0], comparison.history.last)
    differs, findings = (pvalues <= alpha) & rejected, []
    link = _link(evidence, pipeline, differs, alpha) if rejected else None
    named = {name for name, own in zip(names, differs, strict=True) if own}
    for columns, log_evalue, culprit in sorted(comparison.summaries.links * rejected, key=lambda own: -own.log_evalue):
        if (pvalue := math.exp(-log_evalue)) <= alpha and not named.intersection(columns):
            link = link if link and link.pvalue < pvalue else Link(columns, pvalue)
            if culprit is not None:
                at, named = names.index(culprit), named | {culprit}
                differs[at], pvalues[at], log_evalues[at], kinds[at] = True, pvalue, log_evalue, "link"
    types, summaries = types_of(pipeline), figures(comparison)
    # Allowing for dependence caps a column's e-value, however plain its difference.
    plainness = [own.plainness if (own := comparison.summaries.columns.get(name)) else -np.inf for name in names]
    for at in np.lexsort([-np.where(differs, np.maximum(log_evalues, plainness), log_evalues), ~differs]).tolist():
        if names[at] != ROWS or differs[at]:
            kind = (
                clarify(summaries[names[at]], types.get(names[at], "number"), kinds[at]) if log_evalues[at] > 0 else ""
            )
            strength = float(pvalues[at]), float(log_evalues[at])
            findings.append(
                Finding(
                    names[at], bool(differs[at]), kind, *strength, types.get(names[at], "number"), summaries[names[at]]
                )
            )
    return Report(findings, link)


def _with_summaries(
    comparison: Comparison, log_evalues: np.ndarray, kinds: list[str]
) -> tuple[list[Hashable], np.ndarray, list[str]]:
    """The columns, and the rounds' evidence about each and its kind, with that of the summaries mixed in."""
    assert comparison.pipeline
    names, summaries = list(comparison.pipeline.schema.names), comparison.summaries.columns
    if ROWS in summaries and ROWS not in names:
        names, log_evalues, kinds = [*names, ROWS], np.append(log_evalues, 0), [*kinds, ""]
    for at, name in enumerate(names):
        if name in summaries:
            log_evalue, kind, share, _ = summaries[name]
            kinds[at] = kind if share == 1 or log_evalue > log_evalues[at] else kinds[at]
            log_evalues[at] = mixture(log_evalues[at], log_evalue, share)
        if name in comparison.design.rounded and comparison.design.rounded[name].matters:
            kinds[at] = kinds[at] if kinds[at] in ("level", "missingness") else "rounding"
    return names, log_evalues, kinds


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
