"""What the core makes of an outsider's state: results for each sample, model files without samples, and its cost."""

import io
import zipfile
from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context

import mvframe
from mvframe.parts.registry import registry
from mvframe.plugin import Reducer, StoredMatrix
from samples import make_counts, make_views


class Axes(Reducer):
    """Principal axes of the first view, and whatever ``extra`` makes of the rows and those."""

    def learn(self, data):
        rows = [own.take() for own in data.views]
        axes = np.linalg.svd(rows[0], full_matrices=False)[2][:2].T
        return {"loadings_": axes, **self.extra(rows, axes)}

    def extra(self, rows, axes):
        return {}

    def encode(self, state, view, block):
        return block @ state["loadings_"] if view == 0 else block[:, :2]


class WithScores(Axes):
    per_sample: ClassVar = ("scores_",)

    def extra(self, rows, axes):
        return {"scores_": rows[0] @ axes}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setattr(registry(), "entries", list(registry().entries))

    def saved(model, **options):
        if registry().entry_of(model) is None:
            mvframe.register("method", "outsider", type(model))
        mvframe.save(model, tmp_path / "m.mvf", **options)
        return tmp_path / "m.mvf"

    return saved


def test_only_declared_results_get_a_row_for_each_copy():
    x = make_views(widths=[60])[0][0][[*range(60), *[0] * 12]]
    with pytest.warns(UserWarning, match="12 samples are exact copies"):
        model = WithScores().fit([x])
    assert model.loadings_.shape == (60, 2)
    assert_allclose(model.scores_, model.transform([x]), atol=1e-9)


@pytest.mark.parametrize(
    "kept",
    [
        lambda rows, axes: rows[0],
        lambda rows, axes: {"some": [rows[1][10:15].T.astype(np.float32)]},
        lambda rows, axes: sparse.csr_array(np.hstack(rows)[::7]),
        lambda rows, axes: rows[0][:5].tolist(),
        lambda rows, axes: rows[0] @ axes,
    ],
    ids=["rows", "a few, turned", "joined and sparse", "lists", "coordinates"],
)
def test_a_state_with_samples_is_saved_only_when_allowed(kept, saved):
    model = type("Keeps", (Axes,), {"extra": lambda self, *given: {"kept": kept(*given)}})().fit(
        make_views()[0]
    )
    with pytest.raises(ValueError, match="keeps its training samples.*'kept'.*include_samples=True"):
        saved(model)
    with pytest.raises(ValueError, match="keeps its training samples"):
        saved(mvframe.load(saved(model, include_samples=True)))


def test_results_for_each_sample_are_left_out_and_the_model_still_works(saved):
    views = make_views(widths=(60, 6))[0]  # as many features as samples
    model = WithScores().fit(views)
    loaded = mvframe.load(saved(model))
    assert not hasattr(loaded, "scores_")
    assert_allclose(loaded.transform(views), model.transform(views))
    assert_allclose(mvframe.load(saved(model, include_samples=True)).scores_, model.scores_)


@pytest.mark.parametrize("method", ["kmsa", "slesl", "stack", "translate", "regress", "factors"])
def test_no_array_in_a_default_file_resembles_a_sample(method, saved):
    rng = np.random.default_rng(0)
    (a, b), y = make_views(n=80, widths=(100, 70), noise=2)
    options = {"slesl": {"n_clusters": 3}, "translate": {"target": "view1"}}.get(method, {})
    model = mvframe.build(method, random_state=0, **options).fit(
        [a, b], y + rng.random(80) * (method == "regress")
    )
    with zipfile.ZipFile(saved(model)) as archive:
        arrays = [
            np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")
        ]
    tables = [own for array in arrays if array.ndim == 2 for own in (array, array.T)]
    axes = [own for own in tables if own.shape[1] == 100]
    rebuilt = [left @ right for left in tables for right in axes if left.shape[1] == len(right)]
    for table in (*axes, *rebuilt):
        varying = table[np.isfinite(table).all(axis=1) & (table.std(axis=1) > 0)]
        assert (
            np.abs(np.corrcoef(varying, (a - a.mean(0)) / a.std(0))[: len(varying), len(varying) :]).max(
                initial=0
            )
            < 0.9
        )
    assert axes


def test_a_new_default_keeps_an_options_meaning():
    class Unscaled(Axes):
        scaling: str = "none"
        nonnegative: ClassVar = True

    views = [x.toarray() for x in make_counts()[0]]
    assert Unscaled().fit(views).scaling_ == ["none", "none"]
    assert Unscaled(scaling={"view1": "tfidf"}).fit(views).scaling_ == ["none", "tfidf"]
    with pytest.raises(ValueError, match="view 'view0' has some after the scaling none"):
        Unscaled().fit([views[0] - 1, views[1]])


@pytest.mark.parametrize(("working_memory", "reads"), [(1024, 1), (1, 2.5)])
def test_a_store_is_read_once_if_it_fits_in_memory_and_otherwise_twice(working_memory, reads):
    x, counted = np.random.default_rng(0).normal(size=(40_000, 6)), []

    class Mean(Reducer):
        def learn(self, data):
            return {"mean_": data.views[0].map(lambda block: block.sum(axis=0)).sum() / data.n}

        def encode(self, state, view, block):
            return block

    def read(rows):
        counted.append(len(x[rows]))
        return x[rows]

    with config_context(working_memory=working_memory):
        assert_allclose(Mean().fit([StoredMatrix(read, x.shape, x.dtype)]).mean_, 0, atol=1e-9)
    assert sum(counted) <= reads * len(x)
