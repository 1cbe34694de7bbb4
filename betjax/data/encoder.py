"""Tables to arrays. Reordering the rows of a round reorders their encodings, and nothing else."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from betjax.core.domain import Domain
from betjax.data import values
from betjax.data.block import Block
from betjax.data.categories import Category, Labels
from betjax.data.embeddings import Embedding
from betjax.data.numeric import Scaling, first_violation, match_precision, read_numbers
from betjax.data.schema import MAX_COLUMNS, Schema
from betjax.data.tables import Table
from betjax.data.words import Words
from betjax.design.rounds import Deal

_CELLS_AT_ONCE = 1 << 17


class Encoder(NamedTuple):
    """Where each column goes among the channels. Columns are known by position."""

    starts: np.ndarray
    """Each column's first channel."""
    width: int
    numeric: tuple[int, ...]
    """The columns that `scaling` is about."""
    scaling: Scaling
    categories: dict[int, Category | Words]
    embeddings: dict[int, Embedding]

    @classmethod
    def plan(cls, schema: Schema, tables: Sequence[Table], units: Sequence[np.ndarray] | None) -> "Encoder":
        """Lay out the channels: to fit these `units` of the tables if no others will come, else for a stream."""
        kinds = list(enumerate(schema.kinds))
        categories = {at: _for_labels(tables, units, at) for at, kind in kinds if kind == "category"}
        sizes = {at: values.vector_size(schema.holds[at]) for at, kind in kinds if kind == "embedding"}
        embeddings = {at: Embedding.empty(len(tables), size) for at, size in sizes.items()}
        sizes |= {at: category.width for at, category in categories.items()}
        *starts, width = np.cumsum([0, *(sizes.get(at, 1) for at, _ in kinds)]).tolist()
        if width > MAX_COLUMNS:
            raise ValueError(f"the columns come to {width:,} channels; betjax takes at most {MAX_COLUMNS:,}")
        numeric = tuple(at for at, _ in kinds if at not in sizes)
        return cls(np.array(starts), width, numeric, Scaling.unset(len(numeric)), categories, embeddings)

    @property
    def is_plain(self) -> bool:
        """Whether each column is one number."""
        return not self.categories and not self.embeddings

    @property
    def texts(self) -> list[int]:
        """The columns of free text."""
        return [at for at, category in self.categories.items() if isinstance(category, Words)]

    def following(self, schema: Schema) -> "Encoder":
        """Ready for another batch. A column that had only numbers or gaps may now hold labels."""
        if self.embeddings:
            self = self._replace(embeddings={at: old._replace(offsets=old.ends) for at, old in self.embeddings.items()})
        if schema.kinds.count("category") == len(self.categories):
            return self
        turned = (at for at in self.numeric if schema.kinds[at] == "category")
        return self._replace(categories=dict.fromkeys(turned, Category.for_stream(compact=True)) | self.categories)

    def slices(self, rows: int, size: int = 2) -> Iterator[slice]:
        """Cut rows, or rounds of `size` rows, into pieces small enough to encode at once."""
        step = min(max(2 * _CELLS_AT_ONCE // (self.width * size) // 256, 1) * 256, 4096)
        return (slice(start, min(start + step, rows)) for start in range(0, rows, step))

    def check(self, table: Table, schema: Schema, domain: Domain) -> None:
        """Raise if any row, used or not, breaks the test's terms."""
        if domain.takes_missing and domain.bounds is None:
            return
        if self.embeddings and domain.bounds is not None:
            name = schema.names[min(self.embeddings)]
            raise TypeError(f"column {name!r} holds lists, but this test needs bounded numbers: split or ignore it")
        positions = (*self.numeric, *self.embeddings)
        for rows in self.slices(table.rows):
            numbers = read_numbers(table, positions, schema.kinds, rows).sum(axis=0)
            if violation := first_violation(numbers, domain):
                row, column, problem = violation
                name = schema.names[positions[column]]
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
            self = self._replace(scaling=scaling)
        if self.is_plain:
            return self, Block(numbers, deal.sides)
        encoded: np.ndarray = np.zeros((*numbers.shape[:2], self.width), dtype)
        encoded[..., self.starts[list(self.numeric)]] = numbers
        categories, embeddings = {}, {}
        for at, category in self.categories.items():
            labels = Labels.of([table.columns[at][units] for table, units in samples])
            categories[at] = category.encode(labels, deal, encoded[..., self.channels(at)])
        for at, embedding in self.embeddings.items():
            with np.errstate(all="ignore"):
                embeddings[at] = embedding.encode(tables, at, deal, domain.invariance, encoded[..., self.channels(at)])
        return self._replace(categories=categories, embeddings=embeddings), Block(encoded, deal.sides)

    def channels(self, position: int) -> slice:
        """Where a column lies."""
        wide = self.categories.get(position) or self.embeddings.get(position)
        return slice(self.starts[position], self.starts[position] + (wide.width if wide else 1))


def _for_labels(tables: Sequence[Table], units: Sequence[np.ndarray] | None, position: int) -> Category | Words:
    """The encoding that suits a column's labels, all samples pooled."""
    counts: Counter[str | None] = Counter()
    for index, table in enumerate(tables):
        counts.update(values.count_labels(table.columns[position][units[index] if units else slice(None)]))
    if Words.suit(counts):
        return Words()
    return Category.fitted(counts) if units else Category.for_stream()
