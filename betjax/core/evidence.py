"""What a test has learned about where the streams differ."""

from typing import NamedTuple

from jax import Array


class Evidence(NamedTuple):
    """Log e-values about the columns of the flattened observation, each valid at any stopping time."""

    columns: Array
    """`(d,)`: against "this column has the same distribution in both streams"."""
    kinds: dict[str, Array]
    """Each column's wealth split by the kind of bet that holds it: `columns` is the log of their sum."""
    pairs: Array
    """`(m, 2)`: the pairs of columns that are watched together."""
    dependence: Array
    """`(m,)`: against "these two columns have the same joint distribution in both streams"."""
