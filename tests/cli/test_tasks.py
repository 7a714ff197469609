"""A task that an outsider adds gets a command, `apply`, a report and the kit."""

from pathlib import Path
from typing import ClassVar

import attrs
import numpy as np
import pandas as pd
import pytest

import mvframe
from mvframe.parts.registry import registry
from mvframe.plugin import Method
from mvframe.tasks import Section, Task, table
from mvframe.testing import check_method


class Distance(Method):
    task_name: ClassVar[str] = "local.oddness"

    def learn(self, data):
        return {"centres": [rows.take().mean(axis=0) for rows in data.views]}

    def encode(self, state, view, block):
        return np.mean((block - state["centres"][view]) ** 2, axis=1, keepdims=True)


@attrs.frozen(kw_only=True)
class Oddness(Task):
    base: ClassVar[type] = Distance

    def results(self, model, views):
        return pd.DataFrame({"oddness": np.mean(model.transform_views(views), axis=0)[:, 0]})

    def summary(self, run):
        finding = f"The oddest is {run.views.index[run.results['oddness'].argmax()]}."
        yield Section("Oddness", "Higher is odder.", [table(run.results.head())], finding)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry(), "entries", list(registry().entries))
    mvframe.register("task", "oddness", Oddness)
    mvframe.register("method", "distance", Distance)


def test_it_fits_saves_applies_and_reports(run, study):
    rna = study["rna"]
    expected = (((rna - rna.mean()) / rna.std(ddof=0)) ** 2).mean(axis=1)
    fitted = run("oddness rna.csv --method distance --save-model m.mvf --report r.html")
    np.testing.assert_allclose(fitted.table()["oddness"], expected)
    for text in (fitted.stderr, Path("r.html").read_text("utf-8")):
        assert f"The oddest is {expected.idxmax()}." in text
    rna[:7].to_csv("rna_new.csv")
    np.testing.assert_allclose(run("apply m.mvf rna_new.csv").table()["oddness"], expected[:7])
    assert "oddness" in run("--help").stdout


def test_its_methods_pass_the_kit():
    check_method("distance")
