"""The tests of symmetry and of independence, for data in hand."""

from typing import Any

import numpy as np

from betjax.comparison.comparison import Comparison
from betjax.core.domain import Invariance
from betjax.core.protocol import BettingTest
from betjax.encoding.block import Block
from betjax.encoding.encoder import Encoder
from betjax.encoding.numeric import float_sizes, read_numbers
from betjax.games.invariance import Chain
from betjax.reports.invariance_result import InvarianceResult
from betjax.sampling.rounds import ChainPlan
from betjax.sampling.row_order import neighbour_correlation
from betjax.tables.options import check_options, check_test
from betjax.tables.schema import Schema
from betjax.tables.tables import Table, as_sample


def symmetry_test(
    z: Any,
    alpha: float = 0.05,
    test: BettingTest | None = None,
    seed: int = 0,
    shuffle: bool = True,
    stop_early: bool = False,
    *,
    centre: Any = 0.0,
) -> InvarianceResult:
    """Test whether a sample is symmetric about a known centre: `z - centre` is distributed as `centre - z`.

    Args:
        z: Numbers in any form that `two_sample_test` takes, with independent rows. Columns are mirrored together.
        alpha: The largest acceptable chance of a false alarm.
        test: Any betting test; `auto()` by default. It compares each row with its mirror image.
        seed: For the shuffling and the test's own randomness. Choose it before seeing a result.
        shuffle: Read the rows in random order. Without this, sorted rows raise false alarms.
        stop_early: Stop at the rejection.
        centre: One number, or one for each column, by position or by name. It must be known in advance:
            a centre estimated from `z` voids the guarantee.
    """
    comparison = _start(test, alpha, seed, shuffle)
    schema, (table,) = comparison.aligned((as_sample(z, "z"),))
    if wrong := [name for name, kind in zip(schema.names, schema.kinds, strict=True) if kind != "number"]:
        raise TypeError(f"only numbers have a mirror image, but column {wrong[0]!r} of z holds something else")
    centres = _centres(centre, schema)
    offsets = _offsets(table, schema, centres)
    # A test that ignores the origin is spared the rounding of adding the centre back.
    origin = centres if comparison.domain.invariance == Invariance.NONE else 0.0
    views = (
        table._replace(columns=(origin + offsets).T),
        table._replace(side="z mirrored", columns=(origin - offsets).T),
    )
    played = comparison.absorb(schema, views, comparison.planned(schema, views), final=True, stop_early=stop_early)
    return InvarianceResult.of("symmetry", played, table.rows, bool(_alike_neighbours(played).any()))


def independence_test(
    x: Any,
    y: Any,
    alpha: float = 0.05,
    test: BettingTest | None = None,
    seed: int = 0,
    shuffle: bool = True,
    stop_early: bool = False,
) -> InvarianceResult:
    """Test whether x is independent of y, where row i of each describes the same unit and rows are i.i.d.

    Args:
        x: A table in any form that `two_sample_test` takes, with numbers, categories and missing values.
        y: Another, with as many rows and any columns. Rows are matched by position, never by an index.
        alpha: The largest acceptable chance of a false alarm.
        test: Any betting test; `auto()` by default. It sees vectors with the columns of x, then those of y.
        seed: For the shuffling and the test's own randomness. Choose it before seeing a result.
        shuffle: Read the rows in random order, keeping x with y. Without this, sorted rows raise false alarms.
        stop_early: Stop at the rejection.
    """
    comparison = _start(test, alpha, seed, shuffle)
    if comparison.test.null == "means":
        raise TypeError("a test of means cannot see dependence, which leaves every mean alone: use the default test")
    halves = [comparison.aligned((as_sample(data, side),))[1][0] for data, side in ((x, "x"), (y, "y"))]
    schema, tables = comparison.aligned((_side_by_side(*halves),))
    split = len(halves[0].names)

    # Rows are encoded before any pairing. In the pairs some rows appear more often than others,
    # so an encoding that counted labels there could tell the real rows from the recombined ones.
    def chain(block: Block, encoder: Encoder) -> Block:
        streams = Chain().pairs(np.split(block.rows[0], [encoder.starts[split]], axis=1))
        return Block.of_pairs(np.stack([np.hstack(stream) for stream in streams]))

    if tables[0].rows == 1:
        return InvarianceResult.of("independence", comparison, 1, False)
    plan = ChainPlan(comparison.planned(schema, tables).units)
    played = comparison.absorb(schema, tables, plan, final=True, stop_early=stop_early, pairing=chain)
    ordered = [half.any() for half in np.split(_alike_neighbours(played), [split])]
    # Once shuffled, one side with i.i.d. rows is enough for the guarantee.
    return InvarianceResult.of("independence", played, tables[0].rows, (all if shuffle else any)(ordered))


def _start(test: BettingTest | None, alpha: float, seed: int, shuffle: bool) -> Comparison:
    return Comparison.start(check_test(test), check_options(alpha, seed, shuffle, True, None, (), None))


def _side_by_side(x: Table, y: Table) -> Table:
    if x.rows != y.rows:
        raise ValueError(f"x and y need one row each per unit, but have {x.rows:,} and {y.rows:,} rows")
    names = [f"{table.side}[{name}]" for table in (x, y) for name in table.names]
    return Table("x and y", x.rows, names, [*x.columns, *y.columns])


def _centres(centre: Any, schema: Schema) -> np.ndarray:
    """One for each column, in the schema's order."""
    try:
        if hasattr(centre, "keys"):
            centre = [centre[name] for name in schema.given]
        centres = np.broadcast_to(np.ravel(centre), len(schema.given))
        if np.isfinite(centres).all():
            return centres[[schema.given.index(name) for name in schema.names]]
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


def _alike_neighbours(played: Comparison) -> np.ndarray:
    assert played.pipeline
    return neighbour_correlation(played.pipeline.opening[0]) != 0
