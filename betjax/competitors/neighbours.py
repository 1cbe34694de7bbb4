"""The nearest-neighbour label predictor of Lhéritier and Cazals (2018)."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from betjax.competitors.predictor import Predictor

_EXPONENTS = np.array([0.3, 0.5, 0.7, 0.9])
_FLOOR = 0.00005
_TILE = 256


class _Mixture(NamedTuple):
    log_weights: Array  # of the experts
    doubt: Array  # the weight on "no signal yet"


class _NeighboursState(NamedTuple):
    points: Array  # (tiles, d, tile)
    labels: Array  # (tiles, tile)
    mixture: _Mixture


class Neighbours(Predictor):
    """Four experts poll the `n ** e` nearest of n past points, ties included, mixed with a plain guess of 1/2."""

    def init(self, key: Array, point: Array, capacity: int) -> _NeighboursState:
        tiles = -(-capacity // _TILE)
        mixture = _Mixture(jnp.zeros(len(_EXPONENTS), point.dtype), jnp.asarray(0.5, point.dtype))
        points = jnp.zeros((tiles, point.size, _TILE), point.dtype)
        return _NeighboursState(points, jnp.zeros((tiles, _TILE), jnp.int32), mixture)

    def play(
        self, state: _NeighboursState, seen: Array, points: Array, labels: Array, active: Array
    ) -> tuple[_NeighboursState, Array]:
        numbers = seen + jnp.arange(len(points), dtype=jnp.int32)
        tile, slot = jnp.divmod(jnp.where(active, numbers, state.labels.size), _TILE)
        state = state._replace(
            points=state.points.at[tile, :, slot].set(points, mode="drop"),
            labels=state.labels.at[tile, slot].set(labels, mode="drop"),
        )
        shares = _poll(state, points, labels, jnp.where(active, numbers, 0))
        experts = jnp.where(numbers[:, None] > 0, _FLOOR + (1 - 2 * _FLOOR) * shares, 0.5)
        mixture, chances = jax.lax.scan(_mix, state.mixture, (experts, numbers.astype(points.dtype), active))
        return state._replace(mixture=mixture), chances


def _poll(state: _NeighboursState, points: Array, labels: Array, pasts: Array) -> Array:
    """For each point and expert, the share of neighbours with the point's label, among the first `pasts` stored."""
    tiles = -(-pasts.max() // _TILE)
    # Floats that are not negative order as their bits do, so bisecting those finds a radius exactly, with no sort.
    integer = jnp.iinfo(f"int{8 * points.dtype.itemsize}")

    def measure(tile: Array, distances: Array) -> Array:
        squares = jnp.sum((points[:, :, None] - state.points[tile]) ** 2, axis=1).view(integer.dtype)
        return distances.at[tile].set(
            jnp.where(tile * _TILE + jnp.arange(_TILE) < pasts[:, None], squares, integer.max)
        )

    distances = jax.lax.fori_loop(0, tiles, measure, jnp.zeros((len(state.points), len(points), _TILE), integer.dtype))
    sizes = np.ceil(np.round(np.arange(state.labels.size)[:, None] ** _EXPONENTS, 9))
    wanted = jnp.asarray(sizes, jnp.int32)[pasts]

    def count(radii: Array, same_label: bool = False) -> Array:
        def add(tile: Array, total: Array) -> Array:
            near = distances[tile][:, None] <= radii[..., None]
            if same_label:
                near &= state.labels[tile] == labels[:, None, None]
            return total + near.sum(axis=-1, dtype=jnp.int32)

        return jax.lax.fori_loop(0, tiles, add, jnp.zeros_like(wanted))

    radii = _enclosing_radii(count, wanted, jnp.full(wanted.shape, integer.max - 1, integer.dtype))
    return count(radii, same_label=True).astype(points.dtype) / jnp.maximum(count(radii), 1)


def _enclosing_radii(count: Callable[[Array], Array], wanted: Array, largest: Array) -> Array:
    """Integer radii that hold the `wanted` nearest points, any tied with the last of them, and no others."""

    def bisect(bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = low + (high - low) // 2
        found = count(middle)
        low = jnp.where(found < wanted, middle + 1, jnp.where(found == wanted, middle, low))
        return low, jnp.where(found < wanted, high, middle)

    return jax.lax.while_loop(lambda bounds: jnp.any(bounds[0] < bounds[1]), bisect, (0 * largest, largest))[1]


def _mix(mixture: _Mixture, round: tuple[Array, Array, Array]) -> tuple[_Mixture, Array]:
    experts, past, active = round
    informed = jnp.sum(jax.nn.softmax(mixture.log_weights) * experts)
    chance = mixture.doubt / 2 + (1 - mixture.doubt) * informed
    learned = _Mixture(
        mixture.log_weights + jnp.log(experts / informed), mixture.doubt / (2 * chance) * (1 - 1 / (past + 3))
    )
    return jax.tree.map(lambda new, old: jnp.where(active, new, old), learned, mixture), chance
