"""Every trap through every entry point that can take it, and the power that remains."""

import math
import zlib

import numpy as np
import pandas as pd
import pytest

from experiments import gate, traps, validity

pytestmark = pytest.mark.slow


def is_rare(event, name, usual=0.05, excessive=0.2):
    """Wald's sequential test. It passes the `excessive` rate one time in ten, and fails the `usual` one in 1,000."""
    log_ratio = 0.0
    for run in range(1000):
        happened = event(np.random.default_rng([zlib.crc32(name.encode()), run]))
        log_ratio += math.log(excessive / usual if happened else (1 - excessive) / (1 - usual))
        if not math.log(0.1) < log_ratio < math.log(1000):
            break
    return log_ratio < 0


def test_the_sequential_check_tells_the_two_rates_apart():
    passed = [np.mean([is_rare(lambda rng, p=p: rng.random() < p, str(at)) for at in range(200)]) for p in (0.05, 0.2)]
    assert passed[0] >= 0.99
    assert passed[1] <= 0.13


@pytest.mark.parametrize("name", traps.QUIET)
def test_traps_are_quiet(name):
    assert is_rare(lambda rng: traps.QUIET[name](rng).rejected, name)


@pytest.mark.parametrize("name", traps.FOUND)
def test_differences_are_still_found(name):
    marginal = name.startswith(("400 rows", "100 users", "AR(0.9), one column"))
    assert is_rare(lambda rng: not traps.FOUND[name](rng).rejected, name, *((0.3, 0.55) if marginal else ()))


def test_the_experiments_write_their_tables(tmp_path):
    for experiment in (validity, gate):
        experiment.main(["--quick", "--output", str(tmp_path)])
    assert pd.read_csv(tmp_path / "validity.csv")["truth"].tolist() == ["same", "a faint drift", "different"]
    assert pd.read_csv(tmp_path / "gate.csv")["caught"].item() >= 3
