"""The commands that fit nothing of the user's: inspect, describe, plugins, demo and the help."""

import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib.image import imread

import mvframe
from mvframe.cli import main
from mvframe.parts import registry


@pytest.fixture
def troubled_plugins(monkeypatch):
    known = registry.Registry(list(registry.registry().entries))
    known.add_plugins([SimpleNamespace(name="broken", load=lambda: 1 / 0)])
    known.entries += [
        registry.Entry("graph", "rival", "lpp", "mvframe.graphs.unsupervised:PCA"),
        registry.Entry("kernel", "rival", "lost", "mvframe.kernels.nowhere:Lost"),
    ]
    monkeypatch.setattr(registry, "_registry", known)


def test_help_loads_no_heavy_library():
    script = """
import sys, mvframe, mvframe.cli
for command in [[], *([name] for name in mvframe.cli.main.commands)]:
    mvframe.cli.main([*command, "--help"], standalone_mode=False)
sys.exit(", ".join({"sklearn", "numba", "numpy", "pandas"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("Usage:") == len(main.commands) + 1


def test_version(start):
    assert start("--version").stdout.read() == f"mvframe {mvframe.__version__}\n"


def test_every_command_is_in_the_manual_and_takes_the_flags_that_it_shows(run):
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    commands = re.findall(r"^  (\w+) ", run("--help").stdout.partition("Commands:")[2], re.M)
    assert {"regress", "factors"} < set(commands)
    assert [name for name in commands if f"`{name}`" not in manual] == []
    helps = "".join(run(f"{name} --help").stdout for name in ["", *commands])
    assert [flag for flag in re.findall(r"--[a-z][a-z-]+", manual) if flag not in helps] == []


def test_inspect_shows_the_views_the_guesses_and_the_classes(run, study):
    study["mirna"].T.to_csv("mirna.csv")
    shown = run("inspect rna.csv mirna.csv --labels classes.csv").stdout
    for part in ["60 samples, 2 views", "'rna': 8 features", "transposed", "Ids: s00, s01", "b (20)"]:
        assert part in shown


def test_inspect_chooses_variables(run, study):
    for options in ["--variables rna,mirna", "--variables rna --variables mirna"]:
        assert "60 samples, 2 views" in run(f"inspect . {options}").stdout


def test_inspect_on_published_files(run, refused, shared_data):
    assert "169 samples, 3 views" in run("inspect", shared_data / "files" / "3sources.mat").stdout
    assert "--variables" in refused("inspect", shared_data / "files" / "Reuters_600_triplets.mat")


def test_describe_a_method_and_a_part(run):
    method = run("describe kmsa").stdout
    for part in ["Kernelized Multiview", "n_landmarks=512", "weighting__r=", "impute :"]:
        assert part in method
    assert re.search("fusion='embeddings' +one of: coefficients, embeddings, none\n", method)
    assert "graph__n_neighbors=None" in run("describe lpp").stdout


def test_describe_shows_namesakes_unless_given_an_id(run):
    assert "'slesl'" in run("describe none").stdout
    assert "'slesl'" not in run("describe kmsa.none").stdout


def test_every_part_is_listed_and_can_be_described(run):
    listed = run("plugins").stdout
    assert not re.search("failed|Several", listed)
    for entry in (entry for entry in registry.registry().entries if entry.kind != "kind"):
        assert re.search(f"^{entry.kind} +{entry.name} +{entry.provider} ", listed, re.MULTILINE)
        assert f"{entry.name}: a {entry.kind}" in run("describe", entry.id).stdout


@pytest.mark.usefixtures("troubled_plugins")
def test_failures_and_clashes_are_shown(run, refused):
    listed = run("plugins").stdout
    assert "The plugin 'broken' failed to load: ZeroDivisionError" in listed
    assert "The kernel 'rival.lost' failed to load: ModuleNotFoundError" in listed
    assert listed.count("Several plugins") == 1
    assert "core.lpp, rival.lpp" in listed
    assert re.search("'kmsaa'.*kmsa.*broken", refused("describe kmsaa"))
    assert "failed to load" in refused("describe lost")


def test_demo(run, refused):
    assert ".png" in refused("demo -o picture.doc")
    shown = run("demo").stdout
    scores = {name: float(score) for name, score in re.findall(r"  (\S.*?)  +\D*([\d.]+)%", shown)}
    assert scores["KMSA"] > 90 > max(scores[f"{band} alone"] for band in ["top", "middle", "bottom"])
    assert scores["views joined"] > 90
    assert min(scores["SLESL"], scores["spectral clustering, views joined"]) > 60
    assert "view weights: top 0." in shown
    assert imread("mvframe-demo.png").std() > 0.05
