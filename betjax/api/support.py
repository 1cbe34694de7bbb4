"""Finding where a density's support ends, and moving those edges to infinity.

Stein's identity fails where a density jumps to 0. The test stays valid there, but its witness learns the jump instead
of the misfit. On a log or logit scale there is no edge.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_ANCHORS = 4
_HALVINGS = 48
_DIGITS = 10


@dataclasses.dataclass(frozen=True)
class Unbounded:
    """The log density of `log(z - low) - log(high - z)`, without the terms whose edge is infinite."""

    log_density: Callable[[Array], Array]
    low: tuple[float, ...]
    high: tuple[float, ...]

    def __call__(self, point: Array) -> Array:
        below, above, low, high = self._edges()
        moved = jnp.where(below | above, point.ravel(), 0)
        lengths = jnp.where(
            below & above, (high - low) * jax.nn.sigmoid(moved), jnp.exp(jnp.where(below, moved, -moved))
        )
        z = jnp.where(below, low + lengths, jnp.where(above, high - lengths, point.ravel()))
        log_slopes = jnp.where(below, moved, -moved) - 2 * (below & above) * jax.nn.softplus(moved)
        return self.log_density(z.reshape(point.shape)) + log_slopes.sum()

    def moved(self, rows: np.ndarray) -> np.ndarray:
        """`(n, d)` rows on that scale."""
        below, above, low, high = self._edges()
        logs = np.log(np.where(below, rows - low, 1)) - np.log(np.where(above, high - rows, 1))
        return np.where(below | above, logs, rows)

    def _edges(self) -> tuple[np.ndarray, ...]:
        edges = np.array([self.low, self.high])
        return *np.isfinite(edges), *np.where(np.isfinite(edges), edges, 0)


def find_edges(rows: np.ndarray, holds: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`(2, d)`: each column's lower and upper edge, or infinity. `holds` says which rows lie in the support.

    An edge counts if it lies near the rows, and in the same place seen from several of them. A column that was
    rounded gets none, since a logarithm would pull its grid apart.
    """
    width, signs, spans = rows.shape[1], np.array([[-1.0], [1.0]]), np.ptp(rows, axis=0)
    anchors, extremes = rows[np.linspace(0, len(rows) - 1, _ANCHORS, dtype=int)], np.stack([rows.min(0), rows.max(0)])

    def inside(values: np.ndarray) -> np.ndarray:
        probes = np.where(np.eye(width, dtype=bool), values[..., None], anchors[:, None, None])
        return holds(probes.reshape(-1, width)).reshape(values.shape)

    near, far = np.broadcast_arrays(anchors[:, None], extremes + signs * spans)
    found = ~inside(far).any(axis=0)
    if not found.any():
        return signs * np.full(width, np.inf)
    for _ in range(_HALVINGS):
        held = inside(middle := (near + far) / 2)
        near, far = np.where(held, middle, near), np.where(held, far, middle)
    # Rounded, an edge is the same at the next call, which then needs no compiling.
    unit = 10 ** (_DIGITS - np.ceil(np.log10(np.where(spans > 0, spans, 1))))
    edges = np.round(far * unit) / unit
    found &= (np.ptp(far, axis=0) * unit < 1) & (signs * (edges[0] - extremes) > 0)
    fine = np.array([np.diff(np.unique(column)).min(initial=np.inf) for column in rows.T]) < spans / (10 * len(rows))
    return np.where(found & fine, edges[0] + 0.0, signs * np.inf)
