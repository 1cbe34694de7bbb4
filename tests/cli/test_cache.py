import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from betjax.cli import DIFFERENT, cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "betjax"


@pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")
def test_a_cache_that_is_shared_or_cannot_be_made_is_not_used(folder):
    folder.write_text("a file in the way")
    assert cache._private_folder() is None
    folder.unlink()
    assert cache._private_folder().stat().st_mode & 0o077 == 0
    folder.chmod(0o777)
    assert cache._private_folder() is None


def test_the_entries_used_longest_ago_go_first(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 25)
    folder.mkdir()
    for name, used in (("a", 3), ("b", 1), ("c", 2)):
        (folder / f"{name}-cache").write_bytes(bytes(10))
        os.utime(folder / f"{name}-cache", (used, 0))
    cache._prune(folder)
    assert sorted(entry.name for entry in folder.iterdir()) == ["a-cache", "c-cache"]


@pytest.mark.slow
def test_a_new_process_in_an_ascii_locale_mends_a_half_written_entry(folder):
    for name, level in (("x.csv", 0), ("y.csv", 9)):
        pd.DataFrame({"é": level + np.random.default_rng(level).random(100)}).to_csv(name, index=False)

    def run():
        environment = os.environ | {"PYTHONIOENCODING": "ascii", "JAX_COMPILATION_CACHE_DIR": ""}
        command = [sys.executable, "-m", "betjax", "compare", "x.csv", "y.csv", "--test", "kolmogorov_smirnov"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (DIFFERENT, "")
        assert "\\xe9" in done.stdout

    run()
    entry = min(folder.iterdir(), key=lambda entry: entry.stat().st_size)
    entry.write_bytes(entry.read_bytes()[:100])
    run()
    assert entry.stat().st_size > 100
