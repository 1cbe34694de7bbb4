"""The notebooks run top to bottom, with fewer trials, and are committed with clean outputs."""

from pathlib import Path

import jax
import nbclient
import nbformat
import pytest

pytestmark = pytest.mark.slow

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def assert_clean_run(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"] == []
    assert any("image/png" in output.get("data", {}) for output in outputs)


@each_notebook
def test_notebook_is_committed_with_its_pictures(path):
    assert_clean_run(nbformat.read(path, as_version=4))


@each_notebook
def test_notebook_runs_from_an_empty_folder(path, tmp_path, monkeypatch):
    monkeypatch.setenv("BETJAX_TRIALS", "8")
    # With this process's settings, the kernel finds what the other tests have compiled.
    for name in ("jax_disable_most_optimizations", "jax_num_cpu_devices", "jax_traceback_in_locations_limit"):
        monkeypatch.setenv(name.upper(), str(jax.config.values[name]))
    monkeypatch.delenv("MPLBACKEND", raising=False)  # it would replace the backend that shows the pictures
    assert_clean_run(nbclient.execute(nbformat.read(path, as_version=4), cwd=str(tmp_path), timeout=300))
    assert list(tmp_path.iterdir()) == []
