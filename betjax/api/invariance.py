"""The tests of symmetry and of independence, for data in hand."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from betjax.core.domain import Invariance
from betjax.core.protocol import BettingTest
from betjax.data.block import Block
from betjax.data.encoder import Encoder
from betjax.data.numeric import float_sizes, read_numbers
from betjax.data.options import Options, check_options, check_test
from betjax.data.schema import Schema
from betjax.data.tables import Table, as_sample
from betjax.design.inference import infer_design
from betjax.design.keys import find_key_within
from betjax.design.partition import Partition
from betjax.design.rounds import generator
from betjax.metrics.products import between_halves
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.in_hand import designed, judged
from betjax.recipes.invariance_test import Chain
from betjax.reports.invariance_result import InvarianceResult


def symmetry_test(
    z: Any,
    alpha: float = 0.05,
    test: BettingTest | None = None,
    seed: int = 0,
    shuffle: bool = True,
    stop_early: bool = False,
    *,
    centre: Any = 0.0,
    unit: Hashable | None = None,
    time: Hashable | None = None,
    independent: bool = False,
) -> InvarianceResult:
    """Test whether a sample is symmetric about a known centre: `z - centre` is distributed as `centre - z`.

    Args:
        z: Numbers in any form that `two_sample_test` takes. Columns are mirrored together.
        alpha: The largest acceptable chance of a false alarm.
        test: Any betting test; `auto()` by default. It compares each row with its mirror image.
        seed: For the shuffling and the test's own randomness. Choose it before seeing a result.
        shuffle: Read the rows in random order. Without this, sorted rows raise false alarms.
        stop_early: Stop when the wealth first reaches `1 / alpha`. Not safe to rerun on a growing table.
        centre: One number, or one for each column, by position or by name. It must be known in advance:
            a centre estimated from `z` voids the guarantee.
        unit: The column whose value is shared by the rows of one independent unit, such as a user. Not compared.
        time: The column that orders the rows. Samples that cover the same times are matched by it. Not compared.
        independent: Vouch for the rows, or for the units: nothing is then taken for a copy, a key or a series.
    """
    options = check_options(alpha, seed, shuffle, True, unit=unit, time=time, independent=independent)
    comparison = Comparison.start(check_test(test), options)
    batch = comparison.read((as_sample(z, "z"),))
    schema, (table,) = batch.schema, batch.tables
    schema.require_numbers("only numbers have a mirror image", "z")
    centres = _centres(centre, schema)
    offsets = _offsets(table, schema, centres)
    # A test that ignores the origin is spared the rounding of adding the centre back.
    origin = centres if comparison.domain.invariance == Invariance.NONE else 0.0
    views = (
        table._replace(columns=(origin + offsets).T),
        table._replace(side="z mirrored", columns=(origin - offsets).T),
    )
    return InvarianceResult.of("symmetry", judged(comparison, *designed(comparison, batch.showing(views)), stop_early))


def independence_test(
    x: Any,
    y: Any,
    alpha: float = 0.05,
    test: BettingTest | None = None,
    seed: int = 0,
    shuffle: bool = True,
    stop_early: bool = False,
    *,
    unit: Hashable | None = None,
    time: Hashable | None = None,
    independent: bool = False,
) -> InvarianceResult:
    """Test whether x is independent of y, where row i of each describes the same unit.

    Args:
        x: A table in any form that `two_sample_test` takes, with numbers, categories and missing values.
        y: Another, with as many rows and any columns. Rows are matched by position, never by an index.
        alpha: The largest acceptable chance of a false alarm.
        test: Any betting test; `auto()` by default. It sees vectors with the columns of x, then those of y.
        seed: For the shuffling and the test's own randomness. Choose it before seeing a result.
        shuffle: Read the rows in random order, keeping x with y. Without this, sorted rows raise false alarms.
        stop_early: Stop when the wealth first reaches `1 / alpha`. Not safe to rerun on a growing table.
        unit: The column whose value is shared by the rows of one independent unit, such as a user. Not compared.
        time: The column that orders the rows. Samples that cover the same times are matched by it. Not compared.
        independent: Vouch for the rows, or for the units: nothing is then taken for a copy, a key or a series.
    """
    options = check_options(alpha, seed, shuffle, True, unit=unit, time=time, independent=independent)
    if (test := check_test(test)).null == "means":
        raise TypeError("a test of means cannot see dependence, which leaves every mean alone: use the default test")
    table, split = _side_by_side(as_sample(x, "x"), as_sample(y, "y"), test, options)
    comparison = Comparison.start(test, options)
    batch = comparison.read((table,))

    # Rows are encoded before any pairing. In the pairs some rows appear more often than others,
    # so an encoding that counted labels there could tell the real rows from the recombined ones.
    def chain(block: Block, encoder: Encoder) -> Block:
        streams = Chain().pairs(np.split(block.rows[0], [encoder.starts[split]], axis=1))
        return Block.of_pairs(np.stack([np.hstack(stream) for stream in streams]))

    declared, rng = comparison.declared(batch)._replace(single=True, rounded=None), generator(1, seed)
    if unit is None and not independent:
        declared = declared._replace(unit=find_key_within(batch.samples[0], split))
    partition, summaries = between_halves(infer_design(Partition(batch.samples), declared, rng), split, rng)
    played = judged(comparison, batch, partition, stop_early, chain, summaries=summaries)
    return InvarianceResult.of("independence", played)


def _side_by_side(x: Table, y: Table, test: BettingTest, options: Options) -> tuple[Table, int]:
    """One table, and where y's half starts. The declared columns may be in either half, and keep their names."""
    if x.rows != y.rows:
        raise ValueError(f"x and y need one row each per unit, but have {x.rows:,} and {y.rows:,} rows")
    halves, declared = list[Table](), dict[Hashable, Any]()
    for table in (y, x):
        own = options._replace(ignore=tuple(name for name in options.ignore if name in table.names))
        declared |= {name: table.columns[list(table.names).index(name)] for name in own.ignore}
        schema = Schema.of((table, table), own, test.domain.anonymous_columns)
        halves.insert(0, schema.align(table, own))
    names = [f"{half.side}[{name}]" for half in halves for name in half.names]
    columns = [*halves[0].columns, *halves[1].columns, *declared.values()]
    return Table("x and y", x.rows, [*names, *declared], columns), len(halves[0].names)


def _centres(centre: Any, schema: Schema) -> np.ndarray:
    """One for each column, in the schema's order."""
    given = [name for name in schema.given if name in schema.names]
    try:
        if hasattr(centre, "keys"):
            centre = [centre[name] for name in given]
        centres = np.broadcast_to(np.ravel(centre), len(given))
        if np.isfinite(centres).all():
            return centres[[given.index(name) for name in schema.names]]
    except (KeyError, TypeError, ValueError):
        pass
    raise ValueError(f"centre must be a finite number, or one for each of the {len(schema.names)} columns: {centre!r}")


def _offsets(table: Table, schema: Schema, centres: np.ndarray) -> np.ndarray:
    """Each row less the centre."""
    positions = range(len(centres))
    high, low = read_numbers(table, positions, schema.kinds, slice(None))
    offsets = (high - centres) + low
    for position, size in enumerate(float_sizes(table, positions)):
        if centres[position] and table.columns[position].dtype.kind not in "biu":
            size = min(size, centres.itemsize if centres.dtype.kind == "f" else 8)
            _even_out(offsets[:, position], abs(float(centres[position])), float(np.finfo(f"f{size}").eps))
    return offsets


def _even_out(offsets: np.ndarray, centre: float, precision: float) -> None:
    """Make distances that differ only by rounding equal, in place. As floats, 0.1 and 0.3 are lopsided about 0.2."""
    finite = np.isfinite(offsets)
    distances, which = np.unique(np.append(abs(offsets[finite]), 0), return_inverse=True)
    slack = 2 * precision * (centre + distances)
    opens = np.append(True, np.diff(distances) > slack[1:])
    cluster = np.cumsum(opens) - 1
    lowest, highest = distances[opens][cluster], distances[np.roll(opens, -1)][cluster]
    # A wide cluster is a dense stretch of real values.
    evened = np.where(highest - lowest <= 2 * slack, lowest, distances)
    offsets[finite] = np.sign(offsets[finite]) * evened[which[:-1]]
