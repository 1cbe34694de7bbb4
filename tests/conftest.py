import os

import jax
import numpy as np
import pytest
from hypothesis import settings

from betjax import Monitor, two_sample_test

# Before any JAX operation: the studies' tests spread trials over two devices.
jax.config.update("jax_num_cpu_devices", 2)

# Tests spend their time compiling, which these make three times as quick. XLA aborts on a flag that it has dropped.
QUICK_FLAGS = ["--xla_backend_optimization_level=0"]
if jax.__version_info__ < (0, 11):
    QUICK_FLAGS.append("--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_FLAGS))

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


def in_batches(x, y, **options):
    """A monitor fed a first third and then the rest, or everything at once if the data cannot be cut."""
    monitor = Monitor(**options)
    if isinstance(x, dict) or min(len(x), len(y)) < 3:
        return monitor.update(x, y)
    monitor.update(x[: len(x) // 3], y[: len(y) // 3])
    return monitor.update(x[len(x) // 3 :], y[len(y) // 3 :])


@pytest.fixture(params=[two_sample_test, in_batches], ids=["two_sample_test", "Monitor"])
def compare(request):
    """Each interface in turn."""
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture
def quiet(compare):
    """Assert that tables from `draw(rng)` seldom differ. At a rate of alpha, 7 of 40 come up 3 times in 1,000."""

    def check(draw, draw_y=None, **options):
        rngs = map(np.random.default_rng, range(40))
        results = [compare(draw(rng), (draw_y or draw)(rng), seed=seed, **options) for seed, rng in enumerate(rngs)]
        assert sum(result.rejected for result in results) < 7
        assert all(0 <= result.pvalue <= 1 and np.isfinite(result.log_wealth).all() for result in results)
        assert not results[0].explain().isna().any(axis=None)

    return check


@pytest.fixture
def detects(compare):
    """Assert that tables from the two draws differ, and that the report puts `column` first."""

    def check(draw_x, draw_y, column, kind=None, **options):
        for seed in range(3):
            rng = np.random.default_rng(seed)
            result = compare(draw_x(rng), draw_y(rng), seed=seed, **options)
            report = result.explain()
            assert result.rejected
            assert report.index[0] == column
            assert report["differs"].iloc[0]
            assert kind in (None, report["kind"].iloc[0])
            assert not report.isna().any(axis=None)
        return result

    return check
