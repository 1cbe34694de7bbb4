"""Tables to the arrays that a test reads. Swapping the two rows of a pair swaps their encodings, and nothing else."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from betjax.core.domain import Domain
from betjax.encoding.categories import STREAM_SLOTS, Category, Labels, Tally, tallied
from betjax.encoding.moments import Moments
from betjax.encoding.numeric import Rows, Scaling, first_violation, match_precision, read_numbers
from betjax.tables import values
from betjax.tables.schema import MAX_COLUMNS, Pair, Schema
from betjax.tables.tables import Table

_CELLS_AT_ONCE = 1 << 17
_WIDTH_STEP = 8


class Encoder(NamedTuple):
    """Where each column goes among the channels, and what it has held so far. Columns are known by position."""

    starts: np.ndarray
    """Each column's first channel."""
    width: int
    numeric: tuple[int, ...]
    """The columns that `scaling` and `moments` are about."""
    scaling: Scaling
    moments: Moments
    categories: dict[int, Category]
    tallies: dict[int, Tally]

    @classmethod
    def plan(cls, schema: Schema, everything: tuple[Pair, tuple[np.ndarray, np.ndarray]] | None) -> "Encoder":
        """Lay out the channels: to fit `everything` if all tables and their rows are in hand, else for a stream."""
        categories = {
            position: Category.surveyed(_pooled_labels(*everything, position)) if everything else Category(STREAM_SLOTS)
            for position, kind in enumerate(schema.kinds)
            if kind == "category"
        }
        widths = [categories[at].width if at in categories else 1 for at in range(len(schema.names))]
        # Rounded up, so that one more label seldom means one more compilation.
        width = sum(widths) + (-sum(widths) % _WIDTH_STEP if categories else 0)
        if width > MAX_COLUMNS:
            raise ValueError(f"with their labels, the columns come to {width:,}; betjax takes at most {MAX_COLUMNS:,}")
        numeric = tuple(position for position in range(len(widths)) if position not in categories)
        starts, tallies = np.cumsum([0, *widths[:-1]]), dict.fromkeys(categories, Tally())
        return cls(
            starts, width, numeric, Scaling.unset(len(numeric)), Moments.empty(len(numeric)), categories, tallies
        )

    def following(self, schema: Schema, pairs: int) -> "Encoder":
        """Take on any column that was empty for the first `pairs` pairs and now turns out to hold labels."""
        if schema.kinds.count("category") == len(self.categories):
            return self
        late = [at for at in self.numeric if schema.kinds[at] == "category" and at not in self.categories]
        return self._replace(
            categories=self.categories | dict.fromkeys(late, Category(STREAM_SLOTS, compact=True)),
            tallies=self.tallies | {position: {None: (pairs, pairs)} for position in late},
        )

    def slices(self, rows: int) -> Iterator[slice]:
        """Cut `rows` rows into pieces small enough to encode at once."""
        step = min(max(_CELLS_AT_ONCE // self.width // 256, 1) * 256, 4096)
        return (slice(start, min(start + step, rows)) for start in range(0, rows, step))

    def check(self, table: Table, schema: Schema, domain: Domain) -> None:
        """Raise if any row, used or not, breaks the test's terms."""
        if domain.takes_missing and domain.bounds is None:
            return
        for rows in self.slices(table.rows):
            numbers = read_numbers(table, self.numeric, schema.kinds, rows).sum(axis=0)
            if violation := first_violation(numbers, domain):
                row, column, problem = violation
                name = schema.names[self.numeric[column]]
                raise ValueError(
                    f"counting from 0, row {rows.start + row} of {table.side}, column {name!r}, holds {problem}"
                )

    def encode(
        self, tables: Pair, rows: tuple[Rows, Rows], schema: Schema, domain: Domain, dtype: type
    ) -> tuple["Encoder", np.ndarray]:
        """Pair these rows of the two tables as `(2, pairs, width)`."""
        sides = list(zip(tables, rows, strict=True))
        parts = np.stack([read_numbers(table, self.numeric, schema.kinds, own) for table, own in sides], axis=1)
        with np.errstate(all="ignore"):
            if domain.bounds is None:  # rounding could move a mean, or cross a bound
                match_precision(parts[0], tables, self.numeric)
            scaling, numbers = self.scaling.encode(parts, domain.invariance, dtype)
            self = self._replace(scaling=scaling, moments=self.moments.add(parts[0] + parts[1]))
        if not self.categories:
            return self, numbers
        encoded: np.ndarray = np.zeros((*numbers.shape[:2], self.width), dtype)
        encoded[..., self.starts[list(self.numeric)]] = numbers
        categories, tallies = {}, {}
        for position, category in self.categories.items():
            xs, ys = (values.as_labels(table.columns[position][own]) for table, own in sides)
            start = self.starts[position]
            categories[position] = category.encode(xs, ys, encoded[..., start : start + category.width])
            tallies[position] = tallied(self.tallies[position], xs, ys)
        return self._replace(categories=categories, tallies=tallies), encoded


def _pooled_labels(tables: Pair, rows: tuple[np.ndarray, np.ndarray], position: int) -> Iterator[Labels]:
    for start in range(0, len(rows[0]), 4096):
        xs, ys = (table.columns[position][own[start : start + 4096]] for table, own in zip(tables, rows, strict=True))
        yield values.as_labels(xs) + values.as_labels(ys)
