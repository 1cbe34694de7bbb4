"""Tables to arrays. Reordering the rows of a round reorders their encodings, and nothing else."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from betjax.core.domain import Domain
from betjax.encoding.block import Block
from betjax.encoding.categories import STREAM_SLOTS, Category, Labels, Tally, tallied
from betjax.encoding.moments import Moments
from betjax.encoding.numeric import Scaling, first_violation, match_precision, read_numbers
from betjax.sampling.rounds import Deal
from betjax.tables import values
from betjax.tables.schema import MAX_COLUMNS, Schema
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
    def plan(cls, schema: Schema, tables: Sequence[Table], units: Sequence[np.ndarray] | None) -> "Encoder":
        """Lay out the channels: to fit these `units` of the tables if no others will come, else for a stream."""
        categories = {
            position: Category.surveyed(_pooled_labels(tables, units, position)) if units else Category(STREAM_SLOTS)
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
            starts,
            width,
            numeric,
            Scaling.unset(len(numeric)),
            Moments.empty(len(tables), len(numeric)),
            categories,
            tallies,
        )

    def following(self, schema: Schema, used: tuple[int, int]) -> "Encoder":
        """Take on any column that was empty in the rows `used` so far, and now turns out to hold labels."""
        if schema.kinds.count("category") == len(self.categories):
            return self
        late = [at for at in self.numeric if schema.kinds[at] == "category" and at not in self.categories]
        return self._replace(
            categories=self.categories | dict.fromkeys(late, Category(STREAM_SLOTS, compact=True)),
            tallies=self.tallies | {position: {None: used} for position in late},
        )

    def slices(self, rows: int, size: int = 2) -> Iterator[slice]:
        """Cut rows, or rounds of `size` rows, into pieces small enough to encode at once."""
        step = min(max(2 * _CELLS_AT_ONCE // (self.width * size) // 256, 1) * 256, 4096)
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
        self, tables: Sequence[Table], deal: Deal, schema: Schema, domain: Domain, dtype: type
    ) -> tuple["Encoder", Block]:
        """The rounds of a deal."""
        samples = list(zip(tables, deal.units, strict=True))
        read = [read_numbers(table, self.numeric, schema.kinds, units) for table, units in samples]
        parts = np.concatenate(read, axis=1)
        with np.errstate(all="ignore"):
            if domain.bounds is None:  # rounding could move a mean, or cross a bound
                match_precision(parts[0], tables, self.numeric)
            scaling, numbers = self.scaling.encode(parts.take(deal.places, axis=1), domain.invariance, dtype)
            self = self._replace(scaling=scaling, moments=self.moments.add(*(high + low for high, low in read)))
        if not self.categories:
            return self, Block(numbers, deal.sides)
        encoded: np.ndarray = np.zeros((*numbers.shape[:2], self.width), dtype)
        encoded[..., self.starts[list(self.numeric)]] = numbers
        categories, tallies = {}, {}
        for position, category in self.categories.items():
            labels = [values.as_labels(table.columns[position][units]) for table, units in samples]
            start = self.starts[position]
            categories[position] = category.encode(
                [*chain(*labels)], deal, encoded[..., start : start + category.width]
            )
            tallies[position] = tallied(self.tallies[position], *labels)
        return self._replace(categories=categories, tallies=tallies), Block(encoded, deal.sides)


def _pooled_labels(tables: Sequence[Table], units: Sequence[np.ndarray], position: int) -> Iterator[Labels]:
    """In pieces that each take the same share of every table, so that neither's labels come first."""
    pieces = (np.array_split(own, -(-min(map(len, units)) // 4096)) for own in units)
    for piece in zip(*pieces, strict=True):
        yield [
            *chain(*(values.as_labels(table.columns[position][own]) for table, own in zip(tables, piece, strict=True)))
        ]
