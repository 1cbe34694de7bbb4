"""Signs that rows are not independent: sorted columns, neighbours that are alike, and rows that were given before."""

import hashlib
import zlib

import numpy as np

from betjax.encoding.categories import fingerprint
from betjax.encoding.numeric import read_numbers
from betjax.tables import values
from betjax.tables.schema import Schema
from betjax.tables.tables import Table

_HEAD_ROWS = (32, 128, 256, 512, 1024)
_DISTINCT_ROWS = 24
_IRREGULAR_BYTES = 64
_ALIKE = 0.3
_FEWEST_UNUSUAL = 20
_FEWEST_SORTED = 10
_SALT_CELLS = 1 << 14


def extend_opening(opening: np.ndarray, table: Table, schema: Schema) -> np.ndarray:
    """A sample's first few hundred rows, in the order given."""
    wanted = min(max((1 << 16) // len(schema.names), 64), 512) - len(opening)
    return np.concatenate([opening, _cells(table, schema, slice(wanted))]) if wanted else opening


def neighbour_correlation(rows: np.ndarray) -> np.ndarray:
    """Each column's rank correlation between consecutive rows; 0 where it is weak or could be chance."""
    found = np.zeros(rows.shape[1])
    for index, cells in enumerate(rows.T if len(rows) > _FEWEST_UNUSUAL else ()):
        column = cells[~np.isnan(cells)]
        _, positions, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(column) - counts.max(initial=0) >= _FEWEST_UNUSUAL:
            ranks = (np.cumsum(counts) - counts / 2)[positions] - len(column) / 2
            correlation = ranks[1:] @ ranks[:-1] / (ranks @ ranks)
            found[index] = correlation if abs(correlation) > max(_ALIKE, 5 / len(column) ** 0.5) else 0
    return found


def stamp(table: Table, schema: Schema) -> str | None:
    """A digest of a batch's first rows, if they vary too much to come up a second time by chance."""
    for count in (count for count in _HEAD_ROWS if count <= table.rows):
        rows = [row.tobytes() for row in _cells(table, schema, slice(count))]
        codes = {row: code for code, row in enumerate(dict.fromkeys(rows))}
        # Few distinct rows, as with yes and no, can still come in an order too irregular to recur.
        if len(codes) >= _DISTINCT_ROWS or len(zlib.compress(bytes(map(codes.__getitem__, rows)))) >= _IRREGULAR_BYTES:
            return hashlib.blake2b(b"".join(rows), digest_size=12).hexdigest()
    return None


def sorting_salt(table: Table, schema: Schema) -> int:
    """A number made from the uneven steps of any sorted column, whatever its units; 0 if no column is sorted.

    Under a fixed shuffle, sorted samples of a given size would always bring the same ranks together, and a few
    sizes would raise a false alarm every time. This makes the shuffle as random as the data.
    """
    if table.rows < _FEWEST_SORTED:
        return 0
    rows = _cells(table, schema, slice(None, None, -(-table.rows // max(_SALT_CELLS // len(schema.names), 64))))
    with np.errstate(all="ignore"):
        steps = np.nan_to_num(np.diff(rows, axis=0))
        ordered = np.asarray((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))
        for position in (position for position, kind in enumerate(schema.kinds) if kind == "category"):
            steps[:, position] = steps[:, position] != 0
            ordered[position] = steps[:, position].sum() < len(np.unique(rows[:, position]))
        sizes = abs(steps[:, ordered])
        grew = (sizes[1:] > 1.001 * sizes[:-1]).sum(axis=1, dtype=np.int32)
    return zlib.crc32(grew.tobytes()) if grew.any() else 0


def _cells(table: Table, schema: Schema, chosen: slice) -> np.ndarray:
    """One number for each cell: its value, its label's hash, or NaN if it is missing."""
    rows = read_numbers(table, range(len(schema.names)), schema.kinds, chosen).sum(axis=0)
    for position in (position for position, kind in enumerate(schema.kinds) if kind == "category"):
        labels = values.as_labels(table.columns[position][chosen])
        rows[:, position] = [np.nan if label is None else fingerprint(label) for label in labels]
    return rows
