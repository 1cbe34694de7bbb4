"""A comparison under way: what `two_sample_test` makes from one batch and a `Monitor` from many."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from betjax.comparison.attribution import Deputy
from betjax.comparison.engine import Engine, Program
from betjax.comparison.history import History, first_crossing
from betjax.core.domain import Domain, Invariance
from betjax.core.evidence import Evidence
from betjax.core.protocol import BettingTest
from betjax.encoding.encoder import Encoder
from betjax.games.invariance import require_paired
from betjax.recipes.auto import auto
from betjax.sampling.pairing import pair_rows
from betjax.sampling.row_order import extend_opening
from betjax.tables.options import Options
from betjax.tables.schema import Pair, Schema
from betjax.tables.tables import Shape

HISTORY_LIMIT = 8192
"""A stream's wealth history is thinned to this many points."""


class Reading(NamedTuple):
    """The part of a comparison that exists once the columns are known."""

    schema: Schema
    encoder: Encoder
    opening: tuple[np.ndarray, ...]
    """Each sample's first rows in the order given."""
    engine: Engine
    deputy: Deputy | None

    def evidence(self) -> Evidence:
        """The evidence about each channel so far."""
        engine = self.deputy.caught_up() if self.deputy else self.engine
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
    repeated: int = 0
    """How many more were left out because they had been given before."""
    batches: int = 0
    saturated: bool = False
    reading: Reading | None = None

    @classmethod
    def start(cls, test: BettingTest, options: Options) -> "Comparison":
        """The comparison before any data."""
        if options.paired:
            require_paired(test)
        with jax.enable_x64(True):
            return cls(test, jax.tree.map(_on_host, test.domain), options, {})

    def aligned(self, tables: Pair) -> tuple[Schema, Pair]:
        """The schema in the light of a batch, and the batch's columns in its order."""
        schema = self.reading.schema if self.reading else Schema.of(tables, self.options, _is_default(self.test))
        tables = schema.align(tables[0], self.options), schema.align(tables[1], self.options)
        return schema.typed(tables, self.options), tables

    def absorb(
        self,
        schema: Schema,
        tables: Pair,
        *,
        final: bool = False,
        stop_early: bool = False,
        on_pairs: Callable[[int], object] = int,
    ) -> "Comparison":
        """Bet on an aligned batch. If it is `final`, the only one, the encoding is made to fit it."""
        rows = pair_rows(tables, schema, self.options, self.batches)
        reading = self._ready(schema, tables, rows if final else None)
        paths = []
        for piece in reading.encoder.slices(len(rows[0])):
            before, chosen = reading, (rows[0][piece], rows[1][piece])
            reading, path, saturated = self._read(before, tables, chosen, final)
            if stop := stop_early and first_crossing(path, self.options.alpha):
                # Read again up to the stop, so that the report rests on the same pairs as the verdict.
                reading, _, saturated = self._read(before, tables, (chosen[0][:stop], chosen[1][:stop]), final)
            paths.append(path[: stop or None].copy())
            on_pairs(len(path))
            if stop:
                break
        history = self.history.extended(np.concatenate(paths), self.options.alpha, None if final else HISTORY_LIMIT)
        offered = self.rows[0] + tables[0].rows, self.rows[1] + tables[1].rows
        return self._replace(
            history=history, rows=offered, batches=self.batches + 1, saturated=saturated, reading=reading
        )

    def program(self, shape: Shape, width: int) -> Program:
        """The test for these observations, in float64 unless they can be moved to where float32 will do."""
        return Program(self.test, shape, width, self.domain.invariance == Invariance.NONE or jax.enable_x64.value)

    def _ready(self, schema: Schema, tables: Pair, all_rows: tuple[np.ndarray, np.ndarray] | None) -> Reading:
        if self.reading:
            encoder = self.reading.encoder.following(schema, self.history.pairs)
        else:
            encoder = Encoder.plan(schema, all_rows and (tables, all_rows))
        if encoder.categories and (self.domain.bounds is not None or self.test.null == "means"):
            name = schema.names[min(encoder.categories)]
            raise TypeError(f"column {name!r} holds categories, but this test needs bounded numbers: ignore the column")
        for table in tables:
            encoder.check(table, schema, self.domain)
        reading = self.reading or self._first_reading(schema, encoder)
        opening = tuple(
            extend_opening(kept, table, schema) for kept, table in zip(reading.opening, tables, strict=True)
        )
        return reading._replace(schema=schema, encoder=encoder, opening=opening)

    def _first_reading(self, schema: Schema, encoder: Encoder) -> Reading:
        shape = (encoder.width,) if encoder.categories else schema.observation
        program = self.program(shape, encoder.width)
        try:
            engine = Engine.start(program, self.options.seed)
        except ValueError as error:
            if encoder.categories:
                name = schema.names[min(encoder.categories)]
                raise ValueError(f"{error} (column {name!r} holds categories, which take several columns)") from error
            raise
        deputy = None if program.keeps_evidence(engine.state) else Deputy(program, self.options.seed)
        return Reading(schema, encoder, (np.zeros((0, len(schema.names))),) * 2, engine, deputy)

    def _read(
        self, reading: Reading, tables: Pair, rows: tuple[np.ndarray, np.ndarray], final: bool
    ) -> tuple[Reading, np.ndarray, bool]:
        encoder, pairs = reading.encoder.encode(tables, rows, reading.schema, self.domain, reading.engine.program.dtype)
        engine, path, saturated = reading.engine.feed(pairs)
        deputy = reading.deputy and reading.deputy.told(pairs, final)
        return Reading(reading.schema, encoder, reading.opening, engine, deputy), path, saturated


def _is_default(test: BettingTest) -> bool:
    """Any other test may give a meaning to a column's position, such as a bound or a trained weight."""
    return len({jax.tree.structure(test), jax.tree.structure(auto())}) == 1


def _on_host(value: object) -> object:
    return np.asarray(value) if isinstance(value, jax.Array) else value
