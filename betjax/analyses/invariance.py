"""The tests of symmetry and of independence, for data in hand."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from betjax.comparison.comparison import Comparison
from betjax.comparison.engine import Engine, Program
from betjax.comparison.history import first_crossing
from betjax.core.domain import Domain, Invariance
from betjax.core.protocol import BettingTest
from betjax.encoding.encoder import Encoder
from betjax.encoding.numeric import Scaling, float_sizes, read_numbers
from betjax.games.invariance import Chain
from betjax.reports.invariance_result import InvarianceResult
from betjax.sampling.pairing import pair_rows
from betjax.sampling.row_order import extend_opening, neighbour_correlation
from betjax.tables.options import check_options, check_test
from betjax.tables.schema import Schema
from betjax.tables.tables import Table, as_sample

_ROUNDS_AT_ONCE = 1024  # even, so that each piece of a chain starts on the same turn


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
    setup = _setup(test, alpha, seed, shuffle)
    schema, table = _typed(z, "z", setup)
    if wrong := [name for name, kind in zip(schema.names, schema.kinds, strict=True) if kind != "number"]:
        raise TypeError(f"only numbers have a mirror image, but column {wrong[0]!r} of z holds something else")
    rows, _ = pair_rows((table, table), schema, setup.options, 0)
    encoder = Encoder.plan(schema, None)
    encoder.check(table, schema, setup.domain)
    program = setup.program(schema.observation, encoder.width)
    pairs = _mirrored(table, schema, _centres(centre, schema), rows, setup.domain, program.dtype)
    played = _play(program, pairs, setup, stop_early)
    return InvarianceResult.of("symmetry", played, table.rows, _looks_ordered(table, schema))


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
    setup = _setup(test, alpha, seed, shuffle)
    if setup.test.null == "means":
        raise TypeError("a test of means cannot see dependence, which leaves every mean alone: use the default test")
    (x_schema, x_table), (y_schema, y_table) = _typed(x, "x", setup), _typed(y, "y", setup)
    schemas, tables = (x_schema, y_schema), (x_table, y_table)
    if tables[0].rows != tables[1].rows:
        raise ValueError(f"x and y need one row each per unit, but have {tables[0].rows:,} and {tables[1].rows:,} rows")
    rows, _ = pair_rows((x_table, x_table), x_schema, setup.options, 0)
    # Each side is encoded alone, before any pairing. In the pairs some rows appear more often than others,
    # so an encoding that counted labels there could tell the real rows from the recombined ones.
    sides = [(Encoder.plan(s, ((t, t), (rows, rows))), t, s) for t, s in zip(tables, schemas, strict=True)]
    for encoder, table, schema in sides:
        encoder.check(table, schema, setup.domain._replace(bounds=None))
    width = sum(encoder.width for encoder, _, _ in sides)
    program = setup.program((width,), width)
    pieces = zip(*(_encoded(*side, rows, setup.domain, program.dtype) for side in sides), strict=True)
    pairs = (np.stack([np.hstack(stream) for stream in Chain().pairs(piece)]) for piece in pieces)
    played, ordered = _play(program, pairs, setup, stop_early), list(map(_looks_ordered, tables, schemas))
    # Once shuffled, one side with i.i.d. rows is enough for the guarantee.
    return InvarianceResult.of("independence", played, len(rows), (all if shuffle else any)(ordered))


def _setup(test: BettingTest | None, alpha: float, seed: int, shuffle: bool) -> Comparison:
    options, test = check_options(alpha, seed, shuffle, True, None, (), None), check_test(test)
    return Comparison.start(test, options)


def _typed(data: Any, side: str, setup: Comparison) -> tuple[Schema, Table]:
    table = as_sample(data, side)
    schema, (table, _) = setup.aligned((table, table))
    return schema, table


def _play(program: Program, pieces: Iterable[np.ndarray], setup: Comparison, stop_early: bool) -> Comparison:
    engine, paths, alpha = Engine.start(program, setup.options.seed), [], setup.options.alpha
    for pairs in pieces:
        engine, path, _ = engine.feed(pairs)
        stop = stop_early and first_crossing(path, alpha)
        paths.append(path[: stop or None])
        if stop:
            break
    return setup._replace(history=setup.history.extended(np.concatenate(paths), alpha, None)) if paths else setup


def _encoded(
    encoder: Encoder, table: Table, schema: Schema, rows: np.ndarray, domain: Domain, dtype: type
) -> Iterator[np.ndarray]:
    """The rows in pieces that overlap by one, since a round of the chain looks at the next row too."""
    for start in range(0, len(rows) - 1, _ROUNDS_AT_ONCE):
        chosen = rows[start : start + _ROUNDS_AT_ONCE + 1]
        encoder, encoded = encoder.encode((table, table), (chosen, chosen), schema, domain, dtype)
        yield encoded[0]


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


def _mirrored(
    table: Table, schema: Schema, centres: np.ndarray, rows: np.ndarray, domain: Domain, dtype: type
) -> Iterator[np.ndarray]:
    """Each row beside its mirror image, in pieces."""
    positions = range(len(centres))
    high, low = read_numbers(table, positions, schema.kinds, rows)
    offsets, scaling = (high - centres) + low, Scaling.unset(len(centres))
    for position, size in enumerate(float_sizes(table, positions)):
        if centres[position] and table.columns[position].dtype.kind not in "biu":
            size = min(size, centres.itemsize if centres.dtype.kind == "f" else 8)
            _even_out(offsets[:, position], abs(float(centres[position])), float(np.finfo(f"f{size}").eps))
    # A test that ignores the origin is spared the rounding of adding the centre back.
    origin = centres if domain.invariance == Invariance.NONE else 0.0
    for piece in np.split(offsets, range(_ROUNDS_AT_ONCE, len(rows), _ROUNDS_AT_ONCE)):
        pairs = np.stack([origin + piece, origin - piece])
        with np.errstate(all="ignore"):
            scaling, encoded = scaling.encode(np.stack([pairs, np.zeros_like(pairs)]), domain.invariance, dtype)
        yield encoded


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


def _looks_ordered(table: Table, schema: Schema) -> bool:
    return bool(neighbour_correlation(extend_opening(np.zeros((0, len(schema.names))), table, schema)).any())
