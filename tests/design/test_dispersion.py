"""The design's arithmetic, against slow and plain versions."""

import numpy as np
import pytest

from betjax.design.dispersion import by_block_length, overdispersion, without_change
from betjax.design.echoes import design_effects
from betjax.design.samples import Sample
from betjax.design.scores import Scores
from betjax.design.strata import Windows


def sample_of(*columns):
    return Sample(np.array(columns), ("number",) * len(columns), len(columns))


def test_sums_and_block_variances_are_those_of_the_rows(rng):
    sample = sample_of(*rng.normal(size=(2, 2000)))
    scores = Scores.fit([sample], np.arange(2), gross=True)
    rows = scores.of(sample, slice(None)).astype(float)
    (among, within), dof = by_block_length(scores.sums(sample, np.arange(2000) // 25, 80))
    blocks = rows.reshape(len(rows), 10, 200)
    np.testing.assert_allclose(among[3], blocks.mean(axis=2).var(axis=1) * 2000, rtol=1e-3)
    np.testing.assert_allclose(within[3], blocks.var(axis=2).sum(axis=1) * 200, rtol=1e-3)
    assert dof[:, 3, 0].tolist() == [9, 1990]


@pytest.mark.parametrize(
    ("steps", "height", "remains"), [([300], 1, False), ([200, 400], 1, True), ([200, 400], 5, False)]
)
def test_one_step_or_a_gross_pulse_can_be_removed(rng, steps, height, remains):
    sample = sample_of(rng.normal(size=600) + height * (np.searchsorted(steps, np.arange(600)) % 2))
    series = [(Scores.fit([sample], np.arange(1)).sums(sample, np.arange(600), 600), None)]
    assert overdispersion(series)[0] > 5
    assert (overdispersion(without_change(series))[0] > 2.3) == remains


def test_the_design_effect_of_series_that_take_turns_is_that_of_their_clusters(rng):
    levels = rng.normal(size=10)
    sample = sample_of(np.tile(levels, 100) + rng.normal(size=1000), rng.normal(size=1000))
    effects = design_effects([sample], Scores.fit([sample], np.arange(2), linear=True), paired=False)
    steps = np.var(levels - np.roll(levels, 1))
    assert effects == pytest.approx([1 + 99 * steps / (2 + steps), 1], rel=0.2)


def test_windows_are_divided_among_the_rows_of_their_smaller_sample():
    divided = Windows((np.array([0, 0, 0, 0, 1, -1]), np.array([0, 0, 1, 1, 1])), 2).divided()
    assert [side.tolist() for side in divided.of_rows] == [[0, 0, 1, 1, 2, -1], [0, 1, 2, 2, 2]]
