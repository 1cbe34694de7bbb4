"""The test of fit to an unnormalised density, for data in hand."""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jax import Array

from betjax.api.support import Unbounded, find_edges
from betjax.core.nulls import Stein
from betjax.data.options import check_options
from betjax.data.tables import Shape, as_sample
from betjax.design.rounds import generator
from betjax.design.thinning import thinned
from betjax.metrics.evidence import SummaryEvidence
from betjax.monitoring.batch import Batch
from betjax.monitoring.comparison import Comparison
from betjax.monitoring.in_hand import judged
from betjax.recipes.goodness_of_fit import goodness_of_fit
from betjax.reports.invariance_result import InvarianceResult

LogDensity = Callable[[Array], Array]

_MOST_COLUMNS = 256
_ROWS_AT_ONCE = 1024


def goodness_of_fit_test(
    z: Any,
    log_density: LogDensity,
    alpha: float = 0.05,
    seed: int = 0,
    shuffle: bool = True,
    stop_early: bool = False,
    *,
    unit: Hashable | None = None,
    time: Hashable | None = None,
    independent: bool = False,
) -> InvarianceResult:
    """Test whether a sample comes from a density that is known up to a constant, with a kernel Stein witness.

    Rows that depend on those before, such as an MCMC chain's, are thinned. It is safe to rerun as the sample grows.

    Args:
        z: Continuous numbers in any form that `two_sample_test` takes, with at most 256 columns.
        log_density: A differentiable JAX function of one row, a vector with the columns in the order given. It is
            minus infinity outside the support. A density that was fitted to `z` voids the guarantee.
        alpha: The largest acceptable chance of a false alarm.
        seed: For the shuffling. Choose it before seeing a result.
        shuffle: Read the rows in random order. Without this, sorted rows raise false alarms.
        stop_early: Stop when the wealth first reaches `1 / alpha`. Not safe to rerun on a growing table.
        unit: The column whose value is shared by the rows of one independent unit. One row of each is read.
        time: The column that orders the rows. Neither column is given to `log_density`.
        independent: Vouch for the rows, or for the units: none is then thinned away.
    """
    options = check_options(alpha, seed, shuffle, True, unit=unit, time=time, independent=independent)
    batch = Comparison.start(goodness_of_fit(log_density), options).read((as_sample(z, "z"),))
    batch, log_density = _without_edges(batch, log_density)
    comparison = Comparison.start(goodness_of_fit(log_density), options)
    partition, (stride, reason) = thinned(batch.samples[0], comparison.declared(batch), generator(1, seed))
    result = InvarianceResult.of("fit", judged(comparison, batch, partition, stop_early, summaries=SummaryEvidence()))
    if stride == 1:
        return result
    note = f"Only one row in {stride:,} counts, since {reason}; if the rows are independent, pass independent=True."
    undecided = result.undecided if min(partition.sizes) else "too few independent rows remain"
    return dataclasses.replace(result, notes=[*result.notes, note], undecided=undecided)


def _without_edges(batch: Batch, log_density: LogDensity) -> tuple[Batch, LogDensity]:
    """The rows and their density, on a scale where the support has no edges. Raises if either is unfit."""
    rows, evaluate = _numbers(batch), functools.partial(_evaluate, Stein(log_density), batch.schema.observation)
    if not (len(rows) and np.isfinite(rows).all()):
        return batch, log_density  # the encoder names the cell at fault
    values = evaluate(rows)
    for row in np.flatnonzero(np.isnan(values)):
        raise ValueError(
            f"counting from 0, log_density gives NaN at row {row} of z. "
            "If that row lies outside the support, return minus infinity there"
        )
    low, high = edges = find_edges(rows, lambda probes: evaluate(probes) > -np.inf)
    if np.isinf(edges).all() or np.isinf(values).any():
        return batch, log_density
    unbounded = Unbounded(log_density, tuple(low.tolist()), tuple(high.tolist()))
    return batch._replace(tables=(batch.tables[0]._replace(columns=unbounded.moved(rows).T),)), unbounded


def _numbers(batch: Batch) -> np.ndarray:
    schema, sample = batch.schema, batch.samples[0]
    schema.require_numbers("only numbers have a density", "z")
    if sample.compared > _MOST_COLUMNS:
        raise ValueError(f"z has {sample.compared:,} columns, but a test of fit takes at most {_MOST_COLUMNS}")
    if isinstance(schema.observation[0], tuple):
        raise TypeError("z must be a table or one array, not a dict of arrays with several axes")
    return sample.cells(slice(None), range(sample.compared)).T


def _evaluate(null: Stein, shape: Shape, rows: np.ndarray) -> np.ndarray:
    """The log density at each row. Pieces of one size share their compiled code."""
    pieces = np.resize(rows, (-(-len(rows) // _ROWS_AT_ONCE), _ROWS_AT_ONCE, rows.shape[1]))
    try:
        with jax.enable_x64(True):
            return np.concatenate([_log_densities(null, piece, shape) for piece in pieces])[: len(rows)]
    except jax.errors.JAXTypeError as error:
        raise TypeError(
            "log_density must be written in JAX, with jax.numpy or jax.scipy.stats and no Python `if` on a row"
        ) from error


@functools.partial(jax.jit, static_argnums=2)
def _log_densities(null: Stein, rows: Array, shape: Any) -> Array:
    return jax.vmap(null.flat_density(rows[0].reshape(shape)))(rows)
