import gc
import os
import re
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import settings

from betjax import Monitor, two_sample_test

# Before any JAX operation: the studies' tests spread trials over two devices.
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_traceback_in_locations_limit", 0)  # which is a good part of the time spent in lowering

# Tests spend their time compiling, which these make twice as quick. XLA aborts on a flag that it has dropped.
QUICK_FLAGS = [
    "--xla_backend_optimization_level=1",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
    "--xla_backend_extra_options=xla_cpu_disable_loop_unrolling,xla_cpu_disable_slp_vectorizer",
]
if jax.__version_info__ < (0, 11):
    QUICK_FLAGS.append("--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_FLAGS))

gc.set_threshold(100_000, 50, 100)  # JAX's caches hold millions of objects, which collections would keep rereading.

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

# These run a few programs many times. They go first, and the others reuse what they have compiled.
MANY_RUNS = re.compile(
    r"tests/(data|monitoring|api|reports|design|metrics)/|test_cli|test_checkpoint\.py|test_auto\.py|test_search"
    r"|test_interface|test_recipe_keeps_the_contract\[(auto|columnwise|neural)"
    r"|empty_folder\[(README|watching|effects|tables|sampling|index|default-test|command-line|invariance|5-real)|test_demo"
    r"|units_arms_and_detectors"
)


def pytest_collection_modifyitems(items):
    """The long files at the top come next, so that both workers end on short ones."""
    items.sort(key=lambda item: (not MANY_RUNS.search(str(item.path)), item.path.parent != Path(__file__).parent))


@pytest.fixture(autouse=True)
def optimise_only_what_runs_often(request):
    jax.config.update("jax_disable_most_optimizations", not MANY_RUNS.search(request.node.nodeid))
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(autouse=True, scope="session")
def workers_share_compiled_code(tmp_path_factory):
    if "PYTEST_XDIST_WORKER" in os.environ:
        # In the environment too, for the notebooks' kernels.
        folder = str(tmp_path_factory.getbasetemp().parent / "compiled")
        for name, value in (("jax_compilation_cache_dir", folder), ("jax_persistent_cache_min_compile_time_secs", 0.3)):
            jax.config.update(name, value)
            os.environ[name.upper()] = str(value)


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
