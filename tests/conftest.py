import jax
import pytest
from hypothesis import settings

# Before any JAX operation: the studies' tests spread trials over two devices.
jax.config.update("jax_num_cpu_devices", 2)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
