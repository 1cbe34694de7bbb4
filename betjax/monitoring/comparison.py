"""A comparison under way: what `two_sample_test` makes from one batch and a `Monitor` from many."""

import math
from collections.abc import Callable, Hashable
from typing import NamedTuple

import jax
import numpy as np

from betjax.core.domain import Domain, Invariance
from betjax.core.evidence import Evidence
from betjax.core.history import History, first_crossing
from betjax.core.protocol import BettingTest
from betjax.core.rounds import LARGEST_RATIO
from betjax.data.block import Block
from betjax.data.encoder import Encoder
from betjax.data.options import Options
from betjax.data.schema import Schema
from betjax.design.design import Declared, Design
from betjax.design.partition import Partition
from betjax.design.rounds import Plan
from betjax.metrics.evidence import SummaryEvidence
from betjax.metrics.measures import Measures
from betjax.monitoring.attribution import Attribution
from betjax.monitoring.batch import Batch, Tables, check_declared, context_of
from betjax.monitoring.deliveries import Deliveries
from betjax.monitoring.engine import Engine, Program
from betjax.monitoring.record import Record
from betjax.recipes.invariance_test import require_paired
from betjax.recipes.tolerance import Tolerant

Pairing = Callable[[Block, Encoder], Block]
"""Makes the rounds of an invariance test from the encoded rows of one table."""


class Pipeline(NamedTuple):
    """The part of a comparison that exists once the columns are known."""

    schema: Schema
    encoder: Encoder
    context: tuple[Hashable, ...]
    """The columns that only the sampling design reads."""
    engine: Engine
    attribution: Attribution | None
    reshuffled: tuple["Pipeline", ...] = ()
    """The same rows, read in other orders."""

    def evidence(self) -> Evidence:
        """The evidence about each channel so far: the geometric mean over the orders."""
        engine = self.attribution.caught_up() if self.attribution else self.engine
        evidence = engine.program.evidence(engine.latest)
        assert evidence is not None
        each = [(own.columns, own.kinds) for own in (evidence, *(other.evidence() for other in self.reshuffled))]
        columns, kinds = jax.tree.map(lambda *logs: sum(logs) / len(logs), *each)
        return evidence._replace(columns=columns, kinds=kinds)

    def restarted(self, seed: int) -> "Pipeline":
        """With a test that has read nothing."""
        program = self.engine.program
        attribution = self.attribution and Attribution(program, seed)
        return self._replace(engine=Engine.start(program, seed), attribution=attribution)


class Comparison(NamedTuple):
    """Immutable, so that a batch that fails changes nothing and a result stays as it was."""

    test: BettingTest
    domain: Domain
    options: Options
    history: History = History(np.zeros(0, np.float32))
    rows: tuple[int, int] = (0, 0)
    """How many were offered on each side."""
    used: tuple[int, int] = (0, 0)
    """How many of those were bet on."""
    repeated: int = 0
    """How many more were left out because they had been given before."""
    batches: int = 0
    saturated: bool = False
    design: Design = Design()
    summaries: SummaryEvidence = SummaryEvidence()
    record: Record = Record()
    deliveries: Deliveries = Deliveries()
    winnings: float = 0.0
    """The rounds' own log-wealth. The history holds it mixed with the evidence from summaries."""
    pipeline: Pipeline | None = None
    one_look: bool | None = None
    """Whether the verdict is that of `final=True`; None where there is no such option. Never saved."""
    measures: Measures | None = None
    outcomes: tuple[int, int, int] = (0, 0, 0)
    """How many rounds were pairs, and how many of those were won and lost."""
    ratio: int = LARGEST_RATIO

    @classmethod
    def start(cls, test: BettingTest, options: Options) -> "Comparison":
        """The comparison before any data."""
        if options.paired:
            require_paired(test)
        test = Tolerant(test.one_sided(), options.tolerance) if options.tolerance else test.one_sided()
        return cls(test, host_domain(test), options)

    @property
    def given_test(self) -> BettingTest:
        """The test without the tolerance."""
        return self.test.test if isinstance(self.test, Tolerant) else self.test

    @property
    def largest_ratio(self) -> int:
        """The most units of the larger sample that a round can hold."""
        return self.ratio if self.test.takes_rounds else 1

    def read(self, given: Tables) -> Batch:
        """A batch's columns, typed and in the order of the schema."""
        options, sizes = self.options, [table.rows for table in given]
        if options.paired and len(set(sizes)) > 1:
            raise ValueError(f"paired=True needs equally many rows, but x has {sizes[0]:,} and y has {sizes[1]:,}")
        if self.pipeline:
            return Batch.read(given, self.pipeline.schema, self.pipeline.context, options)
        check_declared(given, options)
        schema = Schema.of((given[0], given[-1]), options, self.domain.anonymous_columns)
        return Batch.read(given, schema, context_of(given, schema, options), options)

    def declared(self, batch: Batch) -> Declared:
        """What the user said about the sampling, and what earlier batches showed."""
        options, design, sample = self.options, self.design, batch.samples[0]
        unit, time = sample.place(design.unit if options.unit is None else options.unit), sample.place(options.time)
        suspected = tuple(map(sample.names.index, design.dependent))
        rounded = None if self.domain.bounds else design.rounded  # Rounding could move a mean, or cross a bound.
        return Declared(unit, time, options.independent, options.paired, suspected, rounded=rounded)

    def plan(self, partition: Partition, order: int = 0) -> Plan:
        """A batch's rounds, drawn from the seed, the batch's number and any sorted column."""
        return partition.plan(self.largest_ratio, self.options.shuffle, self.batches + order, self.options.seed)

    def opened(
        self, batch: Batch, all_rows: tuple[np.ndarray, ...] | None = None, lasting: bool = False
    ) -> "Comparison":
        """Ready to bet on a batch, whose rows it counts. If `all_rows` are known, the encoding is made to fit them.

        A `lasting` comparison is part of something longer, such as a detector: it is unpadded, and names no columns.
        """
        schema, tables = batch.schema, batch.tables
        encoder = self.pipeline.encoder.following(schema) if self.pipeline else Encoder.plan(schema, tables, all_rows)
        if encoder.categories and (self.domain.bounds is not None or self.test.null == "means"):
            name = schema.names[min(encoder.categories)]
            raise TypeError(f"column {name!r} holds categories, but this test needs bounded numbers: ignore the column")
        for table in tables:
            encoder.check(table, schema, self.domain)
        pipeline = (self.pipeline or self._first_pipeline(batch, encoder, lasting))._replace(
            schema=schema, encoder=encoder
        )
        offered = self.rows[0] + tables[0].rows, self.rows[1] + tables[-1].rows
        return self._replace(pipeline=pipeline, rows=offered, batches=self.batches + 1)

    def measured(self, batch: Batch, partition: Partition) -> "Comparison":
        """With a batch's rows in the measures of how much the samples differ."""
        assert self.pipeline
        measures, texts = self.measures or Measures.empty(batch.schema.kinds), self.pipeline.encoder.texts
        return self._replace(measures=measures.add(batch.tables, partition, texts))

    def played(
        self,
        tables: Tables,
        plan: Plan,
        *,
        final: bool = False,
        stop_early: bool = False,
        pairing: Pairing | None = None,
        on_rounds: Callable[[int], object] = int,
        on_block: Callable[[Block], object] = id,
    ) -> tuple["Comparison", np.ndarray]:
        """Bet on the rounds of an opened batch, the `final` one or not. Also gives their log-wealth after each."""

        def read(before: Comparison, piece: slice) -> tuple[Comparison, np.ndarray]:
            assert before.pipeline
            schema, encoder, _, engine, attribution, _ = before.pipeline
            encoder, block = encoder.encode(tables, plan.deal(piece), schema, self.domain, engine.program.dtype)
            block = self._blinded(pairing(block, encoder) if pairing else block, encoder)
            on_block(block)
            engine, growth, saturated = engine.feed(block)
            attribution = attribution and attribution.told(block, final)
            pipeline = before.pipeline._replace(encoder=encoder, engine=engine, attribution=attribution)
            used = before.used[0] + int((block.sides > 0).sum()), before.used[1] + int((block.sides < 0).sum())
            path = before.winnings + growth
            after = before._replace(pipeline=pipeline, used=used, saturated=saturated, winnings=float(path[-1]))
            signs = np.sign(np.diff(growth, prepend=0))[~block.sides[2:].any(axis=0)]
            outcomes = np.add(before.outcomes, [len(signs), int((signs > 0).sum()), int((signs < 0).sum())])
            return after._replace(outcomes=tuple(outcomes.tolist())), path.astype(engine.program.dtype)

        assert self.pipeline
        after, paths = self, []
        for piece in self.pipeline.encoder.slices(plan.count, plan.size):
            before, (after, path) = after, read(after, piece)
            if stop := stop_early and first_crossing(self.summaries.mixed(path, 0.0), self.options.alpha):
                # Read again up to the stop, so that the report rests on the same rounds as the verdict.
                after, _ = read(before, slice(piece.start, piece.start + stop))
            paths.append(path[: stop or None])
            on_rounds(len(path))
            if stop:
                break
        return after, np.concatenate(paths)

    def recorded(self, path: np.ndarray, earlier: float = 0.0, limit: int | None = None) -> "Comparison":
        """With more of the rounds' log-wealth in its history.

        The summaries' log e-value was `earlier` until the last of those rounds.
        """
        path = np.append(self.summaries.mixed(path[:-1], earlier), self.summaries.mixed(path[-1:]))
        return self._replace(history=self.history.extended(path, self.options.alpha, limit))

    def _blinded(self, block: Block, encoder: Encoder) -> Block:
        """The rounds with one constant in place of each column that the design withholds from them."""
        if not (withheld := self.design.withheld):
            return block
        assert self.pipeline
        hidden = [at for at, name in enumerate(self.pipeline.schema.names) if name in withheld]
        columns = np.searchsorted(encoder.starts, np.arange(encoder.width), side="right") - 1
        constant = np.clip(0, *map(np.ravel, self.domain.bounds or (0, 0))).astype(block.rows.dtype)
        return block._replace(rows=np.where(np.isin(columns, hidden), constant, block.rows))

    def _first_pipeline(self, batch: Batch, encoder: Encoder, lasting: bool) -> Pipeline:
        schema = batch.schema
        shape = schema.observation if encoder.is_plain else (encoder.width,)
        # In float64, unless the observations can be moved to where float32 will do.
        precise = self.domain.invariance == Invariance.NONE or jax.enable_x64.value
        if self.domain.anonymous_columns and self.domain.takes_missing:
            rounds = math.inf if lasting else min(table.rows for table in batch.tables)
            program = Program.shared(self.test, encoder.width, precise, rounds)
        else:
            program = Program(self.test, shape, encoder.width, precise)
        try:
            engine = Engine.start(program, self.options.seed)
        except ValueError as error:
            if encoder.categories:
                name = schema.names[min(encoder.categories)]
                raise ValueError(f"{error} (column {name!r} holds categories, which take several columns)") from error
            raise
        needed = not lasting and self.test.streams == 2 and not program.keeps_evidence(engine.state)
        attribution = Attribution(program, self.options.seed) if needed else None
        return Pipeline(schema, encoder, batch.context, engine, attribution)


def host_domain(test: BettingTest) -> Domain:
    """The test's terms, with any bounds in float64."""
    with jax.enable_x64(True):
        return jax.tree.map(_on_host, test.domain)


def _on_host(value: object) -> object:
    return np.asarray(value) if isinstance(value, jax.Array) else value
