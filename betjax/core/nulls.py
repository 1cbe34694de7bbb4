"""Null hypotheses. A null alone is responsible for fairness: it turns gaps into payoffs whose mean it makes 0."""

from collections.abc import Callable, Iterator
from typing import ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from betjax.core.component import Component, PyTree, static
from betjax.core.numerics import count_rows, flatten, flatten_rows, take_rows
from betjax.core.rounds import Rounds

Subject = Literal["distributions", "means", "density"]
"""What a null hypothesis is about."""

_LARGEST_LOG_ODDS = 30
_QUADRATURE_NODES = {1: 128, 2: 32}  # along each axis, by the number of columns


class Lottery(NamedTuple):
    """A law that the null allows: each round is taken from one of the `outcomes`, with these `chances`."""

    description: str
    outcomes: list[Rounds]
    chances: list[float]
    slack: float = 1e-4
    """How far from 1 the mean factor may be, for rounding or for the error of a quadrature."""


class Null(Component):
    """Makes a round's bet fair, and says how to check that it is."""

    subject: ClassVar[Subject] = "distributions"
    linear: ClassVar[bool] = False
    """Whether the payoff must be the gap itself."""
    streams: ClassVar[int] = 2
    """1 if a round is a single row, whose gap is its score."""
    one_sided: ClassVar[bool] = False
    """Whether the payoff's mean is only at most 0. Nobody may then bet against it, and it may exceed 1."""

    def payoff(self, squash: Callable[[Array], Array], gaps: Array, present: Array) -> Array:
        """From one round's `(others,)` gaps, a number in [-1, 1] whose mean given the past is 0 under the null."""
        raise NotImplementedError

    def lotteries(self, rounds: Rounds) -> Iterator[Lottery]:
        """Laws made from these rounds, under which every factor must average 1."""
        raise NotImplementedError(f"to be checked, {type(self).__name__} needs `lotteries`: the laws that it allows")


class Exchangeable(Null):
    """Given the past and a round's rows, any of them is as likely as another to be the lone one.

    For an odd function v, the mean of `v(g(z_0) - g(z_j))` over j then averages 0, since the terms of
    rows i and j cancel. For a pair this is the payoff of Shekhar and Ramdas (2024).
    """

    def payoff(self, squash: Callable[[Array], Array], gaps: Array, present: Array) -> Array:
        odd_parts = jax.vmap(lambda gap: (squash(gap) - squash(-gap)) / 2)(gaps)
        return jnp.sum(jnp.clip(odd_parts, -1, 1) * present) / present.sum(dtype=gaps.dtype)

    def likelihood_gains(self, log_odds: Array, present: Array) -> Array:
        """The gains `(2, ...)` from believing `(others, ...)` gaps in log-odds, and from believing their opposite.

        The factor `1 + gain` is `(m + 1) exp(f(z_0)) / sum_j exp(f(z_j))`, the likelihood ratio of the lone row's
        place among m others. No fair factor grows faster when f is right, and it can win as much as `m + 1`.
        """
        if len(log_odds) == 1:
            return jnp.tanh(log_odds / 2) * np.array([1, -1], log_odds.dtype).reshape(2, *[1] * (log_odds.ndim - 1))
        odds = jnp.exp(jnp.clip(log_odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        # Spelled out, these sums fuse with their neighbours. An absent row's gap is 0, so it adds exactly 1.
        rivals = jnp.stack([sum(1 / row for row in odds), sum(row for row in odds)])
        others = present.sum(dtype=odds.dtype)
        return (others + 1) / (1 + jnp.maximum(rivals - (len(odds) - others), 0)) - 1

    def lotteries(self, rounds: Rounds) -> Iterator[Lottery]:
        # The rows stand in a ring that is turned and flipped, so that each leads and each ordered pair has its mirror.
        count, rows = int(rounds.present.sum(axis=0).min()), rounds.stacked()
        turns = {tuple((start + step * np.arange(count)) % count) for start in range(count) for step in (1, -1)}
        orders = [np.array([*turn, *range(count, rounds.size)]) for turn in sorted(turns)]
        outcomes = [Rounds.unstacked(take_rows(rows, order), rounds.sides) for order in orders]
        yield Lottery("over the orders of the rows", outcomes, [1 / len(orders)] * len(orders))


class EqualMeans(Null):
    """Given the past, a round's rows have the same mean, whatever their shapes.

    The gap of a linear witness then has mean 0. A sigmoid of it would not (Shekhar and Ramdas, 2024).
    """

    subject: ClassVar[Subject] = "means"
    linear: ClassVar[bool] = True

    def payoff(self, squash: Callable[[Array], Array], gaps: Array, present: Array) -> Array:
        return jnp.clip(gaps.sum() / present.sum(dtype=gaps.dtype), -1, 1)

    def lotteries(self, rounds: Rounds) -> Iterator[Lottery]:
        yield from Exchangeable().lotteries(rounds)

        # x lies far above the other rows one time in ten, and a little below them otherwise. All stay in bounds.
        def with_x_at(step: float) -> Rounds:
            def skewed(rows: Array) -> Array:
                centre, half = (rows[0] + rows[1]) / 2, (rows[0] - rows[1]) / 2
                return jnp.broadcast_to(centre, rows.shape).at[0].add(step * half)

            return Rounds.unstacked(jax.tree.map(skewed, rounds.stacked()), rounds.sides)

        yield Lottery("over skewed draws with equal means", [with_x_at(0.9), with_x_at(-0.1)], [0.1, 0.9])


class EqualLaws(EqualMeans):
    """Given the past, a round's rows have the same law, though swapping them may change their joint law.

    Each score then has the same mean at every row, so a linear payoff is fair for any bounded witness.
    """

    subject: ClassVar[Subject] = "distributions"

    def lotteries(self, rounds: Rounds) -> Iterator[Lottery]:
        yield from Exchangeable().lotteries(rounds)
        if rounds.size == 2:
            ring = (*rounds.leading, take_rows(rounds.xs, np.arange(count_rows(rounds)) // 2))
            outcomes = [Rounds(ring[turn - 1], ring[turn]) for turn in range(3)]
            yield Lottery("over the turns of a ring of three rows", outcomes, [1 / 3] * 3)


class Stein(Null):
    """Given the past, each row has a density p that is known up to a constant.

    For a one-to-one map `T(z) = z + f(z)`, the ratio `p(T(z)) det T'(z) / p(z)` has mean at most 1, by a change of
    variables. To first order in f its log is Stein's operator, `f . grad log p + div f` (Liu and Wang, 2016).
    Unlike that operator it is bounded below, so it can be bet on whatever the tails or the support of p.

    Attributes:
        log_density: `observation -> scalar`, written in JAX. It is minus infinity outside the support.
    """

    log_density: Callable[[PyTree], Array] = static()

    subject: ClassVar[Subject] = "density"
    streams: ClassVar[int] = 1
    one_sided: ClassVar[bool] = True

    def flat_density(self, example: PyTree) -> Callable[[Array], Array]:
        """`log_density` as a function of the flattened observation."""
        dtype = flatten(example).dtype
        _, unflatten = ravel_pytree(jax.tree.map(lambda leaf: jnp.zeros(jnp.shape(leaf), dtype), example))

        def log_density(vector: Array) -> Array:
            value = jnp.asarray(self.log_density(unflatten(vector)))
            if value.size != 1:
                raise ValueError(
                    f"log_density must give one number for one row, not shape {value.shape}: sum over the columns"
                )
            return value.reshape(())

        return log_density

    def gaps(self, point: PyTree, fields: Callable[[Array], Array]) -> Array:
        """The log of that ratio for each of `(k, d)` fields of a vector. Each needs a Lipschitz constant below 1."""
        z, log_density = flatten(point), self.flat_density(point)
        slopes, moves = jax.jacfwd(lambda z: (fields(z),) * 2, has_aux=True)(z)
        here, there = log_density(z), jax.vmap(log_density)(z + moves)
        # A large constant in the log density leaves its differences noisy, and noise in a log raises the mean.
        rounding = 2 * float(jnp.finfo(here.dtype).eps) * jax.lax.stop_gradient(abs(here))
        gaps = there - here - rounding + jnp.linalg.slogdet(jnp.eye(len(z), dtype=z.dtype) + slopes)[1]
        gaps = jnp.where(jnp.isinf(here), -here, jnp.where(jnp.isnan(there) & ~jnp.isnan(here), -jnp.inf, gaps))
        return jnp.clip(gaps, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS).astype(z.dtype)

    def payoff(self, squash: Callable[[Array], Array], gaps: Array, present: Array) -> Array:
        return jnp.expm1(gaps[0])

    def lotteries(self, rounds: Rounds) -> Iterator[Lottery]:
        # A quadrature, on a grid that is fine among the rows and reaches far beyond them.
        rows = np.asarray(flatten_rows(rounds.xs))
        count, width = rows.shape
        if width not in _QUADRATURE_NODES:
            raise ValueError(f"a Stein null is checked by quadrature, on one or two columns, not {width}")
        steps = (np.indices([_QUADRATURE_NODES[width]] * width).reshape(width, -1).T + 0.5) / _QUADRATURE_NODES[width]
        angles = (2 * steps - 1) * (4.5 if width == 1 else 2.5)
        nodes = (np.median(rows, axis=0) + rows.std(axis=0) * np.sinh(angles)).astype(rows.dtype)
        logs = np.asarray(jax.vmap(self.flat_density(rounds.example))(nodes), float) + np.log(np.cosh(angles)).sum(1)
        held = logs > np.nanmax(logs) - _LARGEST_LOG_ODDS
        chances = np.exp(logs[held] - np.logaddexp.reduce(logs[held]))
        points = jax.device_get(jax.vmap(ravel_pytree(rounds.example)[1])(nodes[held]))
        outcomes = [Rounds(take_rows(points, np.full(count, node))) for node in range(len(chances))]
        # Where the support ends the factor jumps, and a quadrature can be off by as much as a node weighs.
        slack = 5e-3 + (0 if np.isfinite(logs).all() else 2 * chances.max())
        yield Lottery("over the density", outcomes, list(chances), slack)


NULLS: dict[Subject, Null] = {null.subject: null for null in (Exchangeable(), EqualMeans())}
"""The null that a witness or a test names by its subject."""
