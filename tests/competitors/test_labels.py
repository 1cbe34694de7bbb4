"""Lhéritier and Cazals's tests: the predictors against their definitions, and the way pairs become points."""

import itertools
import math
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import betjax as bj
from betjax.competitors.labels import LabelPrediction
from betjax.competitors.neighbours import Neighbours
from betjax.competitors.predictor import Predictor
from betjax.competitors.trees import KDSwitch

KEY = jax.random.key(0)


@jax.jit
def predict(predictor, points, labels):
    state = predictor.init(KEY, 0 * points[0], len(points))
    return predictor.play(state, jnp.int32(0), points, labels.astype("int32"), jnp.ones(len(points), bool))


def labelled(count, decimals=9):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=count)
    return rng.normal(labels[:, None], size=(count, 3)).round(decimals), labels


def slow_neighbours(points, labels):
    weights, doubt, chances = np.full(4, 0.25), 0.5, []
    for past, (point, label) in enumerate(zip(points, labels, strict=True)):
        experts = np.full(4, 0.5)
        distances = ((points[:past] - point) ** 2).sum(axis=1)
        for expert, exponent in enumerate([0.3, 0.5, 0.7, 0.9] if past else []):
            radius = np.sort(distances)[math.ceil(round(past**exponent, 9)) - 1]
            experts[expert] = 0.9999 * np.mean(labels[:past][distances <= radius] == label) + 0.00005
        chances.append(doubt / 2 + (1 - doubt) * weights @ experts)
        weights, doubt = weights * experts / (weights @ experts), doubt / (2 * chances[-1]) * (1 - 1 / (past + 3))
    return chances


@dataclass
class SlowNode:
    held: list = field(default_factory=list)
    weight: float = 0.5
    split: tuple | None = None

    def play(self, point, label, axis, role="root"):
        estimate = (sum(own == label for _, own in self.held) + 0.5) / (len(self.held) + 1)
        if role == "newborn":
            self.held.append((point, label))
            return estimate
        below = "inner" if self.split else "newborn"
        if not self.split:
            sides = [[item for item in self.held if (item[0][axis] > point[axis]) == right] for right in (False, True)]
            self.split = axis, point[axis], [SlowNode(side) for side in sides]
        along, pivot, children = self.split
        own = self.weight * (0.5 if role == "root" else estimate)
        chance = own + (1 - self.weight) * children[int(point[along] > pivot)].play(point, label, axis, below)
        self.held.append((point, label))
        rate = 1 / (len(self.held) + 1)
        self.weight = rate + (1 - 2 * rate) * own / chance
        return chance


@pytest.mark.parametrize(
    ("predictor", "expected", "wealth"),
    [
        (KDSwitch(1, rotate=False), [0.5, 0.5, 0.40625, 0.5, 0.55817308, 0.54950288], 0.99683256),
        (Neighbours(), [0.5, 0.1667, 0.5, 0.46666, 0.65477726, 0.53116771], 0.43289385),
    ],
)
def test_known_values_and_exact_fairness_over_all_labels(predictor, expected, wealth, x64):
    points, labels = np.array([0, 1, 0.5, 1.5, -0.3, 0.8])[:, None], list(itertools.product([0, 1], repeat=6))
    chances = np.array([predict(predictor, points, np.array(each))[1] for each in labels])
    wealths, known = np.prod(2 * chances, axis=1), labels.index((0, 1, 0, 1, 0, 1))
    np.testing.assert_allclose([*chances[known], wealths[known]], [*expected, wealth], atol=1e-8)
    assert wealths.mean() == pytest.approx(1, abs=1e-12)


def test_neighbours_follow_the_definition_with_ties(x64):
    points, labels = labelled(300)
    points = np.round(2 * points)
    np.testing.assert_allclose(predict(Neighbours(), points, labels)[1], slow_neighbours(points, labels), atol=1e-9)


@pytest.mark.parametrize(("rotate", "decimals"), [(True, 9), (False, 1)])
def test_forest_averages_the_wealths_of_trees_that_follow_the_definition(rotate, decimals, x64):
    (points, labels), forest = labelled(300, decimals), KDSwitch(3, rotate)
    state, chances = predict(forest, points, labels)
    axes = np.array(jax.vmap(forest.axes, (None, 0))(state, np.arange(300, dtype="int32"))).T
    wealths = []
    for rotation, own_axes in zip(np.array(state.rotations) if rotate else [np.eye(3)] * 3, axes, strict=True):
        root = SlowNode()
        wealths.append(
            np.cumprod([2 * root.play(*row) for row in zip(points @ rotation.T, labels, own_axes, strict=True)])
        )
    np.testing.assert_allclose(np.cumprod(2 * chances), np.mean(wealths, axis=0), rtol=1e-8)


def test_forest_stays_fair_when_ties_fill_its_leaves_and_its_depth():
    points, labels = labelled(200)
    points[20:] = 1.0
    chances = [predict(KDSwitch(3), points, np.r_[labels[:-1], last])[1][-1] for last in (0, 1)]
    assert sum(chances) == pytest.approx(1, abs=1e-6)
    assert chances[0] != 0.5


class Recorder(Predictor):
    """Writes down the points that it is given, and always favours the label that did not come last."""

    def init(self, key, point, capacity):
        return jnp.full((capacity, 2), -1.0)

    def play(self, state, seen, points, labels, active):
        numbers = seen + jnp.arange(len(labels))
        state = state.at[jnp.where(active, numbers, len(state))].set(jnp.c_[points, labels], mode="drop")
        return state, jnp.where((state[numbers - 1, 1] == 1) == labels, 0.1, 0.9)


@pytest.mark.parametrize("paired", [False, True])
def test_points_are_taken_in_order_once_each_and_never_early(paired):
    rows = np.arange(128.0)
    state, info = bj.run_with_state(LabelPrediction(Recorder(), 128, paired), rows, 1000 + rows)
    values, labels = np.array(state.predictor)[: info.points[-1]].T
    sources = values - 1000 * labels
    for stream in [slice(None)] if paired else [labels == 0, labels == 1]:
        np.testing.assert_array_equal(sources[stream], np.arange(len(sources[stream])))
    np.testing.assert_array_equal(info.points, [np.argmax(sources == row) + 1 for row in rows])
    log_wealths = np.cumsum(np.log(np.where(np.diff(labels, prepend=0) == 0, 0.2, 1.8)))
    np.testing.assert_allclose(info.log_wealth, log_wealths[info.points - 1], atol=1e-3)


def test_wealth_at_each_pair_averages_one_over_the_coins():
    """Tossing again before stopping, or feeding both points of a pair, would let the recorder profit."""
    test, rows = LabelPrediction(Recorder(), 3), jnp.zeros(3)
    wealths = np.exp(jax.vmap(lambda key: bj.run(test, rows, rows, key=key).log_wealth)(jax.random.split(KEY, 8000)))
    assert np.all(abs(wealths.mean(axis=0) - 1) < 4 * wealths.std(axis=0) / math.sqrt(8000))
