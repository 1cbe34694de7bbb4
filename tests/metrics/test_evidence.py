"""The evidence from summaries, against slow and plain versions."""

import itertools

import numpy as np
import pytest
from scipy import fft, stats

from betjax.design.partition import Partition
from betjax.design.rounds import Plan
from betjax.design.samples import Sample
from betjax.design.scores import Scores
from betjax.design.strata import Windows
from betjax.metrics import bayes_factors
from betjax.metrics.gaps import among_units, by_fixed_bets


def test_the_cosine_powers_are_scipys(rng):
    series = rng.normal(size=(2, 37))
    np.testing.assert_allclose(bayes_factors.cosine_powers(series), fft.dct(series, norm="ortho")[:, 1:] ** 2)


def test_the_evidence_of_a_t_statistic_is_a_ratio_of_t_densities():
    expected = stats.t.pdf(3.1, 14, scale=np.sqrt(1 + bayes_factors._EFFECTS)).mean() / stats.t.pdf(3.1, 14)
    assert np.exp(bayes_factors.t_evidence(np.array(3.1**2), 14)) == pytest.approx(expected)


@pytest.mark.parametrize("paired", [False, True])
def test_units_are_compared_by_the_t_statistic_of_their_means(rng, paired):
    units, values = np.repeat(np.arange(12), rng.integers(1, 6, 12)), []
    for shift in (0, 1):
        values.append(rng.normal(shift, size=len(units)))
    samples = tuple(Sample([own], ("number",), 1) for own in values)
    partition = Partition(samples, units=(units, units), strata=Windows((np.arange(12),) * 2, 12) if paired else None)
    means = [np.bincount(units, own) / np.bincount(units) for own in values]
    test = (stats.ttest_rel if paired else stats.ttest_ind)(*means)
    found = among_units(partition, Scores.fit(samples, np.arange(1), linear=True))[0, 0]
    assert found == pytest.approx(bayes_factors.t_evidence(test.statistic**2, test.df), rel=1e-4)


def test_a_series_needs_more_than_its_t_statistic(rng):
    walks = rng.normal(size=(200, 256)).cumsum(axis=1)
    naive = bayes_factors.t_evidence(stats.ttest_1samp(walks, 0, axis=1).statistic ** 2, 255)
    careful = bayes_factors.series_evidence(walks.mean(axis=1)[None], [walks], (256,), 1, np.zeros(200))
    assert np.mean(careful > np.log(20)) <= 0.03 < 0.7 < np.mean(naive > np.log(20))


def test_fixed_bets_are_exactly_fair_over_all_labellings(rng):
    rounds, indicator, evalues = rng.normal(size=(1, 4, 3)), np.zeros(1, bool), []
    for turns in itertools.product(range(3), repeat=4):
        turned = np.array([np.roll(rounds[0, at], turn) for at, turn in enumerate(turns)])
        values = np.append(turned[:, 1:], turned[:, 0])[None]
        evalues.append(np.exp(by_fixed_bets(values, Plan((np.arange(8), 8 + np.arange(4))), indicator)))
    assert np.mean(evalues) == pytest.approx(1)
    assert np.max(evalues) > 2
