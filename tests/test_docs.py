"""The README and the manual: their examples run, their links lead somewhere, and they list what exists."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import betjax as bj

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]


def read(page):
    return page.read_text(encoding="utf-8")


def python_blocks(page):
    """Each block, padded so that a traceback gives its line in the page."""
    text = read(page)
    blocks = re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in blocks]


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)], ids=lambda page: page.name)
def test_examples_run_from_an_empty_folder(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {"__name__": "__main__"}
    for block in python_blocks(page):
        exec(compile(block, page, "exec"), namespace)
    plt.close("all")


def test_links_lead_to_files():
    pages = [*PAGES, *(ROOT / "notebooks").glob("*.ipynb")]
    links = [(page, target) for page in pages for target in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", read(page))]
    assert links
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []


def test_readme_lists_every_page_and_notebook():
    paths = [path.relative_to(ROOT).as_posix() for path in (*MANUAL, *(ROOT / "notebooks").glob("*.ipynb"))]
    assert [path for path in paths if f"({path})" not in read(ROOT / "README.md")] == []


def test_api_reference_covers_every_public_name():
    text = "".join(map(read, (ROOT / "docs" / "api").glob("*.md")))
    listed = set(re.findall(r"^::: .*\.(\w+)$", text, re.MULTILINE))
    assert set(bj.__all__) - listed == {"Witness", "Payoff", "Bettor"}  # shown within their modules
