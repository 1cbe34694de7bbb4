"""A study's summaries, against figures worked by hand and against SciPy."""

import numpy as np
import pytest
from scipy import stats

from betjax.studies.study import Study

STUDY = Study(
    rejected=np.array([True, True, True, False, False]),
    accepted=np.array([False, False, False, True, False]),
    stopping_time=np.array([2, 4, 10, 3, 10]),
    horizon=10,
    alpha=0.05,
)


def test_power_counts_rejections_alone():
    assert STUDY.power().tolist() == [0, 0.2, 0.2, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4, 0.6]
    with pytest.raises(ValueError, match="horizon"):
        STUDY.power(11)


def test_summary():
    assert STUDY.summary() == pytest.approx(
        {
            "trials": 5,
            "horizon": 10,
            "rejection_rate": 0.6,
            "mean_stopping_time": 5.8,
            "standard_error": stats.sem([2, 4, 10, 3, 10]),
            "censored_share": 0.2,
        }
    )
    assert "cut off by the horizon: 20.0%" in repr(STUDY)


@pytest.mark.parametrize(("pairs", "count"), [(1, 0), (4, 2), (10, 3)])
def test_band_is_wilsons_interval(pairs, count):
    expected = stats.binomtest(count, 5).proportion_ci(0.9, method="wilson")
    assert STUDY.power_band(pairs, 0.9) == pytest.approx(tuple(expected))
