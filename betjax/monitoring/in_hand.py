"""From data in hand to a verdict that a rerun on more rows can stand beside.

The peak of a shuffled path is a fresh chance of a false alarm at every call. Its end hardly depends on the order, so
the ends of successive calls on a growing table behave like one martingale. Small tables average a few orders.
"""

from collections.abc import Callable

import numpy as np

from betjax.data.block import Block
from betjax.design.design import Design
from betjax.design.findings import Findings
from betjax.design.precision import find_roundings
from betjax.design.rounds import ChainPlan, Plan, RowPlan, generator
from betjax.monitoring.batch import Batch
from betjax.monitoring.comparison import Comparison, Pairing
from betjax.monitoring.permutation import calibrated

_MOST_ORDERS = 4
_ROUNDS_IN_ALL = 1 << 14


def designed(comparison: Comparison, batch: Batch) -> tuple[Batch, Design]:
    """The batch at the precision that both samples have, and its sampling design."""
    options = comparison.options
    # Rounding could move a mean, or cross a bound.
    roundings = {} if comparison.domain.bounds else find_roundings(batch.samples)
    batch = batch.rounded(roundings)
    design = Design.of(batch.samples, batch.declared(options), generator(1, options.seed))
    return batch, design.noting(roundings=roundings)


def judged(
    comparison: Comparison,
    batch: Batch,
    design: Design,
    stop_early: bool = False,
    chain: Pairing | None = None,
    on_rounds: Callable[[int], object] = int,
    measured: bool = False,
) -> Comparison:
    """Bet on the only batch. With `chain`, each round is made of a single table's row and the next."""

    def plan(order: int) -> Plan:
        rounds = comparison.plan(design, order)
        return rounds if len(batch.tables) == 2 else (ChainPlan if chain else RowPlan)(rounds.units[:1])

    def play(rounds: Plan) -> tuple[Comparison, np.ndarray]:
        return ready.played(batch.tables, rounds, final=True, stop_early=stop_early, pairing=chain, on_rounds=on_rounds)

    if min(design.sizes) <= bool(chain):
        return comparison._replace(findings=design.findings).opened(batch)
    findings, first = design.findings._replace(means=design.means(comparison.test.null == "means")), plan(0)
    ready = comparison._replace(findings=findings).opened(batch, first.units)
    ready = ready.measured(batch, design) if measured else ready
    if comparison.one_look:
        blocks: list[Block] = []
        played, path = ready.played(batch.tables, first, final=True, on_rounds=on_rounds, on_block=blocks.append)
        return calibrated(played.recorded(path, Findings()), blocks, float(path[-1]))
    played, path = play(first)
    if stop_early or not comparison.options.shuffle:
        # After an early stop the means have not come in.
        played = played if len(path) == first.count else played._replace(findings=findings.without_evidence())
        return played.recorded(path, Findings())
    # Skipping the other orders when the first has lost keeps the mean at most 1, since the orders are exchangeable.
    orders = min(_ROUNDS_IN_ALL // first.count, _MOST_ORDERS) if path[-1] > 0 else 1
    others = [play(plan(order)) for order in range(1, orders)]
    assert played.pipeline
    pipeline = played.pipeline._replace(reshuffled=tuple(own.pipeline for own, _ in others if own.pipeline))
    path = np.mean([path, *(own for _, own in others)], axis=0) if others else path
    played = played._replace(pipeline=pipeline).recorded(path, Findings())
    return played._replace(history=played.history.judged_by_end(comparison.options.alpha))
