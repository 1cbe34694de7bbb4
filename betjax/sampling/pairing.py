"""Which row of x meets which row of y. No row is used twice, and none waits for a later batch."""

import numpy as np

from betjax.sampling.row_order import sorting_salt
from betjax.tables.options import Options
from betjax.tables.schema import Pair, Schema

_STREAM = 0x6265746A  # sets these draws apart from a user's own `default_rng(seed)`


def pair_rows(tables: Pair, schema: Schema, options: Options, batch: int) -> tuple[np.ndarray, np.ndarray]:
    """Equally many row numbers for each sample, drawn from the seed, the batch's number and any sorted column."""
    sizes = tables[0].rows, tables[1].rows
    if options.paired and sizes[0] != sizes[1]:
        raise ValueError(f"paired=True needs equally many rows, but x has {sizes[0]:,} and y has {sizes[1]:,}")
    pairs = min(sizes)
    if sizes[0] == sizes[1] and (pairs == 1 or not options.shuffle):
        return np.arange(pairs), np.arange(pairs)
    salt = sum(sorting_salt(table, schema) for table in tables) if options.shuffle else 0
    rng = np.random.default_rng([_STREAM + salt, batch, options.seed])
    choose = _shuffled if options.shuffle else _spread_evenly
    x_rows = choose(rng, sizes[0], pairs)
    return x_rows, x_rows if options.paired else choose(rng, sizes[1], pairs)


def _shuffled(rng: np.random.Generator, rows: int, pairs: int) -> np.ndarray:
    order = np.arange(rows, dtype=np.min_scalar_type(-rows))
    rng.shuffle(order)
    return order[:pairs]


def _spread_evenly(rng: np.random.Generator, rows: int, pairs: int) -> np.ndarray:
    """One row from each of `pairs` equal stretches. The first rows alone would lag behind a shared trend."""
    edges = np.arange(pairs + 1) * rows // pairs
    return rng.integers(edges[:-1], edges[1:])
