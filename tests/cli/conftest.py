import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mvframe.cli import main
from report.quick import skip_layout_and_tsne

WIDTHS = {"rna": 8, "methylation": 5, "mirna": 5}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))  # the outputs' checksums


@pytest.fixture(autouse=True)
def quick_figures(monkeypatch):
    skip_layout_and_tsne(monkeypatch)


@pytest.fixture
def run():
    """Run a command line that must succeed. The result's `table` reads its standard output."""

    def run(line, *more):
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        result.table = lambda: pd.read_csv(
            io.StringIO(result.stdout), index_col=0, converters={"id": str}, float_precision="round_trip"
        )
        return result

    return run


@pytest.fixture
def refused(tmp_path):
    """Run a command line that must end in one line of error and change no file, and return that line."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def refused(line, *more):
        before = contents()
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code != 0
        assert result.stdout == ""
        assert contents() == before
        *notes, last = result.stderr.splitlines()
        assert last.startswith("Error: ")
        assert not any(line.startswith(("Error", "Usage")) for line in notes)
        return last

    return refused


@pytest.fixture
def start():
    """Start the program in a process of its own."""
    processes = []

    def start(line, **variables):
        command = [sys.executable, "-m", "mvframe", *line.split()]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen(command, env=os.environ | variables, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def study():
    """Three tables of 60 samples in three clear classes, saved as rna.csv, ... and classes.csv."""
    rng = np.random.default_rng(0)
    classes = rng.permutation(np.repeat([0, 1, 2], 20))
    ids = pd.Index([f"s{i:02}" for i in range(60)], name="id")
    pd.Series(np.array(["a", "b", "c"])[classes], ids, name="kind").to_csv("classes.csv")
    tables = {}
    for name, width in WIDTHS.items():
        values = 4 * rng.normal(size=(3, width))[classes] + rng.normal(size=(60, width))
        tables[name] = pd.DataFrame(values.round(4), ids, [f"{name}_{j}" for j in range(width)])
        tables[name].to_csv(f"{name}.csv")
    return tables
