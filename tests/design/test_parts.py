"""The design's arithmetic, against slow and plain versions, and the memory of a stream."""

import numpy as np
import pytest
from scipy import fft, stats

from betjax.design import interleaving, memory, serial, stretches
from betjax.design.samples import Sample
from betjax.design.scores import Scores
from betjax.design.variance import by_block_length
from experiments import traps


def test_sums_and_block_variances_are_those_of_the_rows(rng):
    sample = Sample(rng.normal(size=(2, 20_000)), ("number",) * 2, 2)
    scores = Scores.fit([sample], np.arange(2), joint=True)
    rows = scores.of(sample, slice(None)).astype(float)
    (among, within), freedom = by_block_length(scores.sums(sample, np.arange(20_000) // 25, 800))
    blocks = rows.reshape(len(rows), 100, 200)
    np.testing.assert_allclose(among[3], blocks.mean(axis=2).var(axis=1) * 20_000, rtol=1e-3)
    np.testing.assert_allclose(within[3], blocks.var(axis=2).sum(axis=1) * 200, rtol=1e-3)
    assert freedom[:, 3, 0].tolist() == [99, 19_900]


def test_phase_variances_come_from_the_autocovariances(rng):
    heads = stats.zscore(rng.normal(size=(1, 1, 120)), axis=2)
    periods, ratios = interleaving._phase_ratios(heads)
    direct = (heads.reshape(-1, 10).sum(axis=0) ** 2).sum() / 12 / 9
    assert ratios[0, periods == 10] == pytest.approx(direct)


def test_the_cosine_powers_are_scipys(rng):
    series = rng.normal(size=(2, 37))
    np.testing.assert_allclose(stretches.cosine_powers(series), fft.dct(series, norm="ortho") ** 2, atol=1e-12)


def test_the_evidence_of_independent_groups_is_a_ratio_of_t_densities(rng):
    means = rng.normal(0.7, size=(1, 15))
    t = stats.ttest_1samp(means[0], 0).statistic
    expected = stats.t.pdf(t, 14, scale=np.sqrt(1 + stretches._EFFECTS)).mean() / stats.t.pdf(t, 14)
    assert np.exp(stretches.log_evidence(means, np.ones(15), ordered=False)) == pytest.approx(expected)


def test_a_series_needs_more_than_its_t_statistic(rng):
    walks = rng.normal(size=(100, 256)).cumsum(axis=1)
    naive, careful = (stretches.log_evidence(walks, np.ones(256), ordered) > np.log(20) for ordered in (False, True))
    assert careful.mean() <= 0.03 < 0.7 < naive.mean()


def test_other_series_testify_to_a_faint_component_beneath_a_quick_one(rng):
    def draw():
        return (traps.quick_series(rng) + 0.6 * traps.autoregression(rng, 0.999)).reshape(250, 8, 3).sum(axis=1).T

    alone, together = [], []
    for x, y in ((draw(), draw()) for _ in range(80)):
        alone += [stretches.log_evidence(row[None], np.ones(250), True)[0] for row in x - y]
        together += list(stretches.log_evidence(x - y, np.ones(250), True, x + y))
    assert np.all(np.array(together) <= np.array(alone) + 1e-9)
    assert np.sum(np.array(together) > np.log(60)) < np.sum(np.array(alone) > np.log(60)) / 3


RAMP = np.linspace(-1, 1, 400)[:, None]


@pytest.mark.parametrize(
    ("draw", "least", "most"),
    [
        (lambda rng: (traps.faint(rng, 400), traps.faint(rng, 400)), 32, 40),
        (lambda rng: rng.normal(size=(2, 400, 3)), 0, 0),
        (lambda rng: (traps.noise(rng, 400), traps.noise(rng, 400) + 0.4 * traps.FIRST), 0, 1),
        (lambda rng: (traps.noise(rng, 400), traps.noise(rng, 400) + (RAMP > 0.3) * traps.FIRST), 0, 1),
        (lambda rng: (traps.noise(rng, 400) + RAMP, traps.noise(rng, 400) + RAMP + 0.4), 0, 1),
        (lambda rng: rng.normal([[[0]], [[0.4]]], size=(2, 400, 1)).repeat(20, axis=2), 0, 1),
    ],
    ids=["wandering", "noise", "shift", "late shift", "shift under a shared trend", "twenty twins"],
)
def test_a_gap_is_put_down_to_a_wandering_only_if_there_is_one(rng, draw, least, most):
    def wanders():
        samples = [Sample(rows.T, ("number",) * rows.shape[1], rows.shape[1]) for rows in draw(rng)]
        return serial.wanders(samples, np.arange(samples[0].compared))

    assert least <= sum(wanders() for _ in range(40)) <= most


def test_a_full_memory_stays_bounded_and_never_takes_an_old_unit_for_new(rng, monkeypatch):
    monkeypatch.setattr(memory, "_MOST_SEEN", 2000)
    seen, hashes = memory.Seen(), rng.integers(2**64, size=(21, 700), dtype=np.uint64)
    for batch in hashes[:20]:
        seen = seen.adding(batch)
    assert len(seen.settled) + len(seen.recent) <= 2000 + 1024
    assert not seen.lacks(hashes[:20].ravel()).any()
    assert 0.05 < seen.lacks(hashes[20]).mean() < 0.3
