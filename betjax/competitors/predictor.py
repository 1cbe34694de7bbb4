"""The protocol of the predictors in Lhéritier and Cazals's tests."""

from jax import Array

from betjax.core.component import Component, PyTree


class Predictor(Component):
    """Gives the probability of a point's label, 0 or 1, from the point and from earlier labelled points."""

    def init(self, key: Array, point: Array, capacity: int) -> PyTree:
        """The state before any point, with room for `capacity` of them. `point` is a vector of zeros."""
        raise NotImplementedError

    def play(self, state: PyTree, seen: Array, points: Array, labels: Array, active: Array) -> tuple[PyTree, Array]:
        """Predict each label and then learn it, after `seen` earlier points.

        Only the leading rows marked `active` count. The others must leave the state as it is.
        """
        raise NotImplementedError
