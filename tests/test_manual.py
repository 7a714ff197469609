"""The manual's code and the examples run, and every exported name is documented."""

import importlib
import re
import runpy
import sys
from pathlib import Path
from types import ModuleType

import pytest

from mvframe.parts.registry import registry

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("page", PAGES)
def test_the_code_on_each_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry(), "entries", list(registry().entries))
    notebook = ModuleType("notebook")  # a real module, so that the classes on a page can be pickled
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    namespace = vars(notebook)
    for block in PAGES[page]:
        exec(compile(block, page, "exec"), namespace)
    assert "mvframe" in namespace


def test_the_row_order_trap_is_as_the_manual_says(capsys):
    exec(PAGES["mathematics.md"][-1], {})
    tsvd_sorted, tsvd_shuffled, ours_sorted, ours_shuffled = map(float, capsys.readouterr().out.split()[2::3])
    assert tsvd_sorted > tsvd_shuffled + 0.3
    assert ours_sorted == ours_shuffled


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("tune_a_pipeline", r"accuracy 9\d"),
        ("missing_views", r"incomplete: accuracy [6-9]\d"),
        ("larger_than_memory", r"\(30000, 5\)"),
    ],
)
def test_examples_run(example, expected, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{example}.py"))
    assert re.search(expected, capsys.readouterr().out)


@pytest.mark.parametrize(
    "name", ["", ".evaluation", ".explain", ".numerics", ".plots", ".plugin", ".report", ".testing"]
)
def test_every_exported_name_is_documented(name):
    module = importlib.import_module(f"mvframe{name}")
    assert f".. automodule:: {module.__name__}\n" in (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [item for item in module.__all__ if not getattr(module, item).__doc__] == []
