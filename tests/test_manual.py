"""The manual's code, that of every release, and the examples run; and every exported name is documented."""

import importlib
import re
import runpy
import sys
from pathlib import Path
from types import ModuleType

import pytest

from mvframe.parts.registry import registry
from report.quick import skip_layout_and_tsne

ROOT = Path(__file__).parents[1]


def code_in(pages):
    found = {
        page.name: re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        for page in pages
    }
    return {name: blocks for name, blocks in found.items() if blocks}


PAGES = code_in([ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
# The code of each release's manual, where today's is not the same. These files never change.
RELEASED = {
    f"{release.name}/{name}": blocks
    for release in sorted(ROOT.glob("tests/released/*"))
    for name, blocks in code_in(sorted(release.glob("*.md"))).items()
    if not set(blocks) <= set(PAGES.get(name, ()))
}
TUTORIALS = {
    "tcga.md": ["files/TCGA_LGG_csv", "omics/lgg_clinical.csv"],
    "cite-seq.md": ["omics/cite_pbmc.h5mu"],
    "tissue.md": ["omics/starmap.h5ad"],
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    """Run a page's code in an empty folder, with links to some files, and return what it defined."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry(), "entries", list(registry().entries))
    skip_layout_and_tsne(monkeypatch)
    notebook = ModuleType("notebook")  # a real module, so that the classes on a page can be pickled
    monkeypatch.setitem(sys.modules, "notebook", notebook)

    def run_page(page, *files):
        for file in files:
            Path(file.name).symlink_to(file)
        for block in (PAGES | RELEASED)[page]:
            exec(compile(block, page, "exec"), vars(notebook))
        return notebook

    return run_page


@pytest.mark.parametrize("page", [page for page in PAGES if page not in TUTORIALS])
def test_the_code_on_each_page_runs(page, run_page):
    assert "mvframe" in vars(run_page(page))


@pytest.mark.parametrize("page", RELEASED)
def test_the_code_of_each_released_manual_still_runs(page, run_page, request):
    files = [
        request.getfixturevalue("shared_data") / name for name in TUTORIALS.get(page.partition("/")[2], ())
    ]
    assert "mvframe" in vars(run_page(page, *files))


def test_the_glioma_tutorial_finds_a_deadly_subtype(run_page, shared_data):
    page = run_page("tcga.md", shared_data / "files/TCGA_LGG_csv", shared_data / "omics/lgg_clinical.csv")
    worst = page.survival.hazard_ratios.loc[page.worst]
    assert page.survival.p < 1e-10
    assert 80 < worst["size"] < 120
    assert 600 < worst["median"] < 900
    q = page.tests.query("target == 'cluster'").set_index("column")["q"]
    assert q[["histology", "age"]].max() < 0.05 < q["sex"]


def test_the_cite_seq_tutorial_transfers_labels_and_proteins(run_page, shared_data, monkeypatch):
    monkeypatch.setattr("mvframe.estimator.translator._ENOUGH_HELD_OUT", 1)  # one fold, for speed
    page = run_page("cite-seq.md", shared_data / "omics/cite_pbmc.h5mu")
    assert page.is_right.mean() > 0.93
    assert page.model.view_worth_.loc["rna", "alone"] == pytest.approx(page.is_right.mean(), abs=0.025)
    assert page.predicted.corrwith(page.measured)[["CD14", "CD16"]].min() > 0.8


def test_the_tissue_tutorial_finds_the_layers(run_page, shared_data, capsys):
    run_page("tissue.md", shared_data / "omics/starmap.h5ad")
    genes_only, with_positions = map(float, capsys.readouterr().out.split()[:2])
    assert genes_only < 0.35 and with_positions > 0.65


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
    "name", ["", ".evaluation", ".explain", ".numerics", ".plots", ".plugin", ".report", ".tasks", ".testing"]
)
def test_every_exported_name_is_documented(name):
    module = importlib.import_module(f"mvframe{name}")
    assert f".. automodule:: {module.__name__}\n" in (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [item for item in module.__all__ if not getattr(module, item).__doc__] == []
