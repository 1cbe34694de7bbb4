"""A comparison under way: what `two_sample_test` makes from one batch and a `Monitor` from many."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from betjax.comparison.attribution import Attribution
from betjax.comparison.engine import Engine, Program
from betjax.core.domain import Domain, Invariance
from betjax.core.evidence import Evidence
from betjax.core.protocol import BettingTest
from betjax.core.rounds import LARGEST_RATIO
from betjax.encoding.block import Block
from betjax.encoding.encoder import Encoder
from betjax.games.invariance import require_paired
from betjax.sampling.rounds import Plan
from betjax.sampling.row_order import extend_opening, sorting_salt
from betjax.stopping.history import History, first_crossing
from betjax.tables.options import Options
from betjax.tables.schema import Schema
from betjax.tables.tables import Table

HISTORY_LIMIT = 8192
"""A stream's wealth history is thinned to this many points."""

Tables = tuple[Table, ...]
Pairing = Callable[[Block, Encoder], Block]
"""Makes the rounds of an invariance test from the encoded rows of one table."""


class Pipeline(NamedTuple):
    """The part of a comparison that exists once the columns are known."""

    schema: Schema
    encoder: Encoder
    opening: tuple[np.ndarray, ...]
    """Each sample's first rows in the order given."""
    engine: Engine
    attribution: Attribution | None

    def evidence(self) -> Evidence:
        """The evidence about each channel so far."""
        engine = self.attribution.caught_up() if self.attribution else self.engine
        evidence = engine.program.evidence(engine.latest)
        assert evidence is not None
        return evidence


class Comparison(NamedTuple):
    """Immutable, so that a batch that fails changes nothing and a result stays as it was."""

    test: BettingTest
    domain: Domain
    options: Options
    stamps: dict[str, int]
    """Recent batches, known by their first rows, and how many rows each had."""
    history: History = History(np.zeros(0, np.float32))
    rows: tuple[int, int] = (0, 0)
    """How many were offered on each side."""
    used: tuple[int, int] = (0, 0)
    """How many of those were bet on."""
    repeated: int = 0
    """How many more were left out because they had been given before."""
    batches: int = 0
    saturated: bool = False
    pipeline: Pipeline | None = None

    @classmethod
    def start(cls, test: BettingTest, options: Options) -> "Comparison":
        """The comparison before any data."""
        if options.paired:
            require_paired(test)
        with jax.enable_x64(True):
            return cls(test, jax.tree.map(_on_host, test.domain), options, {})

    @property
    def largest_ratio(self) -> int:
        """The most units of the larger sample that a round can hold."""
        return LARGEST_RATIO if self.test.takes_rounds else 1

    def aligned(self, tables: Tables) -> tuple[Schema, Tables]:
        """The schema in the light of a batch, and the batch's columns in its order."""
        if self.pipeline:
            schema = self.pipeline.schema
        else:
            schema = Schema.of((tables[0], tables[-1]), self.options, self.domain.anonymous_columns)
        tables = tuple(schema.align(table, self.options) for table in tables)
        return schema.typed((tables[0], tables[-1]), self.options), tables

    def planned(self, schema: Schema, tables: Tables) -> Plan:
        """An aligned batch's rounds, drawn from the seed, the batch's number and any sorted column."""
        options, sizes = self.options, tuple(table.rows for table in tables)
        salt = sum(sorting_salt(table, schema) for table in tables) if options.shuffle else 0
        return Plan.drawn(sizes, self.largest_ratio, options.shuffle, options.paired, salt, self.batches, options.seed)

    def absorb(
        self,
        schema: Schema,
        tables: Tables,
        plan: Plan,
        *,
        final: bool = False,
        stop_early: bool = False,
        pairing: Pairing | None = None,
        on_rounds: Callable[[int], object] = int,
    ) -> "Comparison":
        """Bet on the rounds of an aligned batch. If it is `final`, the only one, the encoding is made to fit it."""

        def read(before: Comparison, piece: slice) -> tuple[Comparison, np.ndarray]:
            assert before.pipeline
            _, encoder, opening, engine, attribution = before.pipeline
            encoder, block = encoder.encode(tables, plan.deal(piece), schema, self.domain, engine.program.dtype)
            block = pairing(block, encoder) if pairing else block
            engine, growth, saturated = engine.feed(block)
            pipeline = Pipeline(schema, encoder, opening, engine, attribution and attribution.told(block, final))
            used = before.used[0] + int((block.sides > 0).sum()), before.used[1] + int((block.sides < 0).sum())
            return before._replace(pipeline=pipeline, used=used, saturated=saturated), growth

        pipeline = self._ready(schema, tables, plan.units if final else None)
        after, paths, last = self._replace(pipeline=pipeline), [], self.history.last
        for piece in pipeline.encoder.slices(plan.count, plan.size):
            before, (after, growth) = after, read(after, piece)
            if stop := stop_early and first_crossing(last + growth, self.options.alpha):
                # Read again up to the stop, so that the report rests on the same rounds as the verdict.
                after, _ = read(before, slice(piece.start, piece.start + stop))
            paths.append((last + growth[: stop or None]).astype(pipeline.engine.program.dtype))
            last += growth[-1]
            on_rounds(len(growth))
            if stop:
                break
        history = self.history.extended(np.concatenate(paths), self.options.alpha, None if final else HISTORY_LIMIT)
        offered = self.rows[0] + tables[0].rows, self.rows[1] + tables[-1].rows
        return after._replace(history=history, rows=offered, batches=self.batches + 1)

    def _ready(self, schema: Schema, tables: Tables, all_units: tuple[np.ndarray, ...] | None) -> Pipeline:
        if self.pipeline:
            encoder = self.pipeline.encoder.following(schema, self.used)
        else:
            encoder = Encoder.plan(schema, tables, all_units)
        if encoder.categories and (self.domain.bounds is not None or self.test.null == "means"):
            name = schema.names[min(encoder.categories)]
            raise TypeError(f"column {name!r} holds categories, but this test needs bounded numbers: ignore the column")
        for table in tables:
            encoder.check(table, schema, self.domain)
        pipeline = self.pipeline or self._first_pipeline(schema, encoder, len(tables))
        opening = tuple(
            extend_opening(kept, table, schema) for kept, table in zip(pipeline.opening, tables, strict=True)
        )
        return pipeline._replace(schema=schema, encoder=encoder, opening=opening)

    def _first_pipeline(self, schema: Schema, encoder: Encoder, samples: int) -> Pipeline:
        shape = (encoder.width,) if encoder.categories else schema.observation
        # In float64, unless the observations can be moved to where float32 will do.
        precise = self.domain.invariance == Invariance.NONE or jax.enable_x64.value
        program = Program(self.test, shape, encoder.width, precise)
        try:
            engine = Engine.start(program, self.options.seed)
        except ValueError as error:
            if encoder.categories:
                name = schema.names[min(encoder.categories)]
                raise ValueError(f"{error} (column {name!r} holds categories, which take several columns)") from error
            raise
        attribution = None if program.keeps_evidence(engine.state) else Attribution(program, self.options.seed)
        return Pipeline(schema, encoder, (np.zeros((0, len(schema.names))),) * samples, engine, attribution)


def _on_host(value: object) -> object:
    return np.asarray(value) if isinstance(value, jax.Array) else value
