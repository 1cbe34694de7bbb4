"""From data in hand to a verdict that a rerun on more rows can stand beside.

The peak of a shuffled path is a fresh chance of a false alarm at every call. Its end hardly depends on the order, so
the ends of successive calls on a growing table behave like one martingale. Small tables average a few orders.
"""

from collections.abc import Callable

import numpy as np

from betjax.data.block import Block
from betjax.design.inference import infer_design
from betjax.design.partition import Partition
from betjax.design.rounds import ChainPlan, Plan, RowPlan, generator
from betjax.metrics.evidence import FEW_ROUNDS, SummaryEvidence, summarise, with_links
from betjax.monitoring.batch import Batch
from betjax.monitoring.comparison import Comparison, Pairing
from betjax.monitoring.permutation import calibrated
from betjax.recipes.panel import Panel

_MOST_ORDERS = 4
_ROUNDS_IN_ALL = 1 << 14


def designed(comparison: Comparison, batch: Batch) -> tuple[Batch, Partition]:
    """The batch at the precision that both samples have, and its rows under their sampling design."""
    partition = infer_design(
        Partition(batch.samples), comparison.declared(batch), generator(1, comparison.options.seed)
    )
    return batch.rounded(partition.design.rounded), partition


def judged(
    comparison: Comparison,
    batch: Batch,
    partition: Partition,
    stop_early: bool = False,
    chain: Pairing | None = None,
    on_rounds: Callable[[int], object] = int,
    measured: bool = False,
    summaries: SummaryEvidence | None = None,
) -> Comparison:
    """Bet on the only batch, and compare its summaries unless their evidence is given.

    With `chain`, each round is made of a single table's row and the next.
    """
    comparison = comparison._replace(design=partition.design)
    if min(partition.sizes) <= bool(chain):
        return comparison.opened(batch)
    options = comparison.options
    # A test of the user's choice, one that reads the rows in their order, and one that is vouched for stand alone.
    is_default = (
        isinstance(comparison.test, Panel)
        and options.shuffle
        and not (options.independent or stop_early or comparison.one_look)
    )
    plan = comparison.plan(partition._replace(rows=None)) if is_default and min(partition.sizes) < FEW_ROUNDS else None
    summaries = summaries or summarise(partition, options, comparison.test.null == "means", plan)
    after = _played(comparison._replace(summaries=summaries), batch, partition, stop_early, chain, on_rounds)
    if not measured:
        return after
    if after.history.stopping_time and comparison.test.null != "means":
        after = after._replace(summaries=with_links(after.summaries, partition))
    if stop_early and not summaries.share:  # The report rests on the same rows as the verdict.
        x, y = (np.sort(rows[:count]) for rows, count in zip(comparison.plan(partition).units, after.used, strict=True))
        partition = (
            Partition(batch.samples).keeping((x, y)) if partition.strata is partition.units is None else partition
        )
    return after.measured(batch, partition)


def _played(
    comparison: Comparison,
    batch: Batch,
    partition: Partition,
    stop_early: bool,
    chain: Pairing | None,
    on_rounds: Callable[[int], object],
) -> Comparison:
    def plan(order: int) -> Plan:
        rounds = comparison.plan(partition, order)
        return rounds if len(batch.tables) == 2 else (ChainPlan if chain else RowPlan)(rounds.units[:1])

    def play(rounds: Plan) -> tuple[Comparison, np.ndarray]:
        return ready.played(batch.tables, rounds, final=True, stop_early=stop_early, pairing=chain, on_rounds=on_rounds)

    first = plan(0)
    ready = comparison.opened(batch, first.units)
    if comparison.one_look:
        blocks: list[Block] = []
        played, path = ready.played(batch.tables, first, final=True, on_rounds=on_rounds, on_block=blocks.append)
        return calibrated(played.recorded(path), blocks, float(path[-1]))
    played, path = play(first)
    if stop_early or not comparison.options.shuffle:
        # After an early stop the summaries have not come in.
        played = played if len(path) == first.count else played._replace(summaries=played.summaries.unread())
        return played.recorded(path)
    # Skipping the other orders when the first has lost keeps the mean at most 1, since the orders are exchangeable.
    orders = min(_ROUNDS_IN_ALL // first.count, _MOST_ORDERS) if path[-1] > 0 else 1
    others = [play(plan(order)) for order in range(1, orders)]
    assert played.pipeline
    pipeline = played.pipeline._replace(reshuffled=tuple(own.pipeline for own, _ in others if own.pipeline))
    path = np.mean([path, *(own for _, own in others)], axis=0) if others else path
    played = played._replace(pipeline=pipeline).recorded(path)
    return played._replace(history=played.history.judged_by_end(comparison.options.alpha))
