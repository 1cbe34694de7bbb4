"""The kd-switch label predictor of Lhéritier and Cazals (2019)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from betjax.competitors.predictor import Predictor
from betjax.core.numerics import cast_like, matmul

# Compiled trees need limits. Data without ties hardly ever reach these, and any tree gives a valid test.
_MAX_DEPTH = 40
_LEAF_POINTS = 8
_TREES = "trees"


class _Tree(NamedTuple):
    """One entry per node. Point number i makes nodes `2 i + 1` on the left and `2 i + 2` on the right."""

    splits: Array  # (nodes, 3): the left child, or 0 at a leaf; the axis; the pivot
    tallies: Array  # (nodes, 3): the count of each label, and the weight on the node's own estimate
    members: Array  # (nodes, _LEAF_POINTS): the numbers of the latest points in a leaf, or -1


class _Forest(NamedTuple):
    trees: _Tree
    rotations: Array | None
    log_weights: Array
    points: Array
    labels: Array
    key: Array


class KDSwitch(Predictor):
    """Trees that split a leaf at every point. Each node switches between its own label counts and its child's."""

    trees: int = 50
    rotate: bool = True

    def validate(self) -> None:
        self.require_count("trees")

    def init(self, key: Array, point: Array, capacity: int) -> _Forest:
        if capacity > 2**22:
            raise ValueError(f"kd-switch holds at most {2**22:,} points, two for each pair, not {capacity:,}")
        key, turn = jax.random.split(key)
        shape, dtype = (self.trees, 2 * capacity + 1), point.dtype
        tallies = jnp.broadcast_to(jnp.array([0, 0, 0.5], dtype), (*shape, 3))
        trees = _Tree(jnp.zeros((*shape, 3), dtype), tallies, jnp.full((*shape, _LEAF_POINTS), -1, jnp.int32))
        rotations = jax.random.orthogonal(turn, point.size, (self.trees,), dtype) if self.rotate else None
        points, labels = jnp.zeros((capacity, point.size), dtype), jnp.zeros(capacity, jnp.int32)
        return _Forest(trees, rotations, jnp.zeros(self.trees, dtype), points, labels, key)

    def play(self, state: _Forest, seen: Array, points: Array, labels: Array, active: Array) -> tuple[_Forest, Array]:
        numbers = seen + jnp.arange(len(points), dtype=jnp.int32)
        slots = jnp.where(active, numbers, len(state.labels))
        state = state._replace(
            points=state.points.at[slots].set(points, mode="drop"),
            labels=state.labels.at[slots].set(labels, mode="drop"),
        )
        axes = jax.vmap(self.axes, (None, 0))(state, numbers)

        def one_point(carry: tuple[_Tree, Array], round: tuple[Array, ...]) -> tuple[tuple[_Tree, Array], Array]:
            trees, log_weights = carry
            axes, number, active = round
            grow = jax.vmap(_grow, (0, 0, 0, None, None, None, None), axis_name=_TREES)
            trees, chances = grow(trees, state.rotations, axes, state.points, state.labels, number, active)
            chance = jnp.sum(jax.nn.softmax(log_weights) * chances)
            return cast_like((trees, log_weights + jnp.where(active, jnp.log(chances / chance), 0)), carry), chance

        carry, chances = jax.lax.scan(one_point, (state.trees, state.log_weights), (axes, numbers, active))
        return state._replace(trees=carry[0], log_weights=carry[1]), chances

    def axes(self, state: _Forest, number: Array) -> Array:
        """The axis along which each tree splits at point `number`."""
        return jax.random.randint(
            jax.random.fold_in(state.key, number), (self.trees,), 0, state.points.shape[1], "int32"
        )


def _grow(
    tree: _Tree, rotation: Array | None, axis: Array, points: Array, labels: Array, number: Array, active: Array
) -> tuple[_Tree, Array]:
    """Split the leaf that holds point `number`, predict its label, and learn it."""
    point, label = points[number], labels[number]
    turned = point if rotation is None else matmul(rotation, point)
    path = _descend(tree.splits, turned)
    leaf, nowhere = path.max(), len(tree.splits)
    tallies, members = tree.tallies[path], tree.members[leaf]

    around = points[members] - point
    offsets = around[:, axis] if rotation is None else matmul(around, rotation[axis])
    right = (members >= 0) & (offsets > 0)
    right_counts = jnp.sum(right & (labels[members] == jnp.arange(2)[:, None]), axis=1)
    left_counts = tree.tallies[leaf, :2] - right_counts  # so a point that a full leaf forgot goes left, as ties do
    left_members = jnp.where(right, -1, members)
    left_members = jnp.where(jnp.arange(_LEAF_POINTS) == left_members.argmin(), number, left_members)

    tallies, chance = _switch(tallies, path, label, _estimate(left_counts, label))
    newborn = jnp.stack([jnp.append(left_counts + (jnp.arange(2) == label), 0.5), jnp.append(right_counts, 0.5)])
    children = jnp.where(active, 2 * number + jnp.arange(1, 3), nowhere)
    touched = jnp.concatenate([jnp.where(active & (path >= 0), path, nowhere), children])
    split = jnp.stack([2 * number + 1, axis, turned[axis]]).astype(point.dtype)
    return _Tree(
        tree.splits.at[jnp.where(active & (path[-1] < 0), leaf, nowhere)].set(split, mode="drop"),
        tree.tallies.at[touched].set(jnp.concatenate([tallies, newborn], dtype=point.dtype), mode="drop"),
        tree.members.at[children].set(jnp.stack([left_members, jnp.where(right, members, -1)]), mode="drop"),
    ), chance


def _descend(splits: Array, point: Array) -> Array:
    """The nodes from the root to the leaf that holds the point, padded with -1."""

    def down(walk: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        depth, (left, axis, pivot), path = walk
        child = left.astype(jnp.int32) + (point[axis.astype(jnp.int32)] > pivot)
        child = jnp.where(left > 0, child, -1)
        return depth + 1, splits[child], jax.lax.dynamic_update_index_in_dim(path, child, depth, 0)

    def unfinished(walk: tuple[Array, Array, Array]) -> Array:
        # All trees take the same number of steps, which keeps the loop a plain one under vmap. One that is
        # done waits at node -1, the last point's right child, which is never split.
        return (walk[0] < _MAX_DEPTH) & (jax.lax.pmax(walk[1][0], _TREES) > 0)

    root = jnp.full(_MAX_DEPTH, -1, jnp.int32).at[0].set(0)
    return jax.lax.while_loop(unfinished, down, (jnp.ones((), jnp.int32), splits[0], root))[2]


def _switch(tallies: Array, path: Array, label: Array, chance: Array) -> tuple[Array, Array]:
    """Mix the new leaf's prediction up the path. Give the path's new tallies and the root's prediction."""
    counts, weights = tallies[:, :2], jnp.where(path >= 0, tallies[:, 2], 0)
    own = weights * jnp.where(path == 0, 0.5, _estimate(counts, label))

    def up(below: Array, node: tuple[Array, Array]) -> tuple[Array, Array]:
        mixed = node[0] + (1 - node[1]) * below
        return mixed, mixed

    chance, chances = jax.lax.scan(up, chance, (own, weights), reverse=True)
    rate = 1 / (counts[:, 0] + counts[:, 1] + 2)
    weights = rate + (1 - 2 * rate) * own / chances
    return jnp.concatenate([counts + (jnp.arange(2) == label), weights[:, None]], axis=1), chance


def _estimate(counts: Array, label: Array) -> Array:
    """The Krichevsky-Trofimov estimate of the label's probability."""
    return (jnp.where(label == 0, counts[..., 0], counts[..., 1]) + 0.5) / (counts[..., 0] + counts[..., 1] + 1)
