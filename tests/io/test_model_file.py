import io
import json
import zipfile
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import mvframe
from mvframe.parts.registry import registry
from mvframe.plugin import Graph, Reducer
from samples import make_counts, make_views

FORMAT_1, FORMAT_2, FORMAT_3 = (Path(__file__).parent / f"format{number}" for number in (1, 2, 3))


def applied(model, X):
    return model.predict(X) if hasattr(model, "predict") else model.transform(X)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.mvf"


@pytest.fixture
def saved(path):
    mvframe.save(mvframe.build("kmsa", graph="lpp", graph__n_neighbors=4).fit(make_views()[0]), path)
    return path


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, change(content) if member == name else content)


@settings(max_examples=8)
@given(
    method=st.sampled_from(["kmsa", "slesl"]),
    data=st.sampled_from([make_views, make_counts]),
    names=st.lists(st.text(), min_size=3, max_size=3, unique=True),
    impute=st.sampled_from([None, "mean"]),
)
def test_a_loaded_model_equals_the_saved_one(tmp_path_factory, method, data, names, impute):
    path, views = tmp_path_factory.mktemp("model") / "m.mvf", dict(zip(names, data(n=30)[0], strict=False))
    model = mvframe.build(method, impute=impute, scaling={names[0]: "none"}, random_state=np.int64(1)).fit(
        views
    )
    mvframe.save(model, path, include_samples=True)
    loaded = mvframe.load(path)
    assert loaded.get_params() == model.get_params()
    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.view_names_ == list(views)
    assert_array_equal(applied(loaded, views), applied(model, views))
    assert_equal(loaded.transform_views(views), model.transform_views(views))


def test_column_names_and_nested_options_survive(path):
    frame = pd.DataFrame(np.hstack(make_views()[0][:2]), columns=list("abcdefghijklmn"))
    model = mvframe.build("kmsa", views=(8, 6), kernel=["rbf", "linear"], kernel__bandwidth=5.0).fit(frame)
    mvframe.save(model, path)
    assert mvframe.load(path).get_params() == model.get_params()
    assert_allclose(mvframe.load(path).transform(frame.iloc[:, ::-1]), model.transform(frame), atol=1e-12)


@pytest.mark.parametrize("file", sorted(FORMAT_1.glob("*.mvf")), ids=lambda file: file.stem)
def test_format_1_files_still_give_their_results(file):
    with np.load(FORMAT_1 / "results.npz") as stored:
        views = {"numbers": stored["numbers"], "words": stored["words"]}
        assert_allclose(applied(mvframe.load(file), views), stored[file.stem], atol=1e-7)


@pytest.mark.filterwarnings("ignore:.*filled")
@pytest.mark.parametrize(
    "file",
    sorted([*FORMAT_2.glob("*.mvf"), *FORMAT_3.glob("*.mvf")]),
    ids=lambda file: f"{file.parent.name} {file.stem}",
)
def test_later_files_still_give_their_results(file):
    model = mvframe.load(file)
    with np.load(FORMAT_2 / "results.npz") as given, np.load(file.with_name("results.npz")) as stored:
        clinic = pd.DataFrame({"age": given["age"], "grade": given["grade"]})
        tables = {"numbers": given["numbers"], "words": given["words"], "clinic": clinic}
        views = mvframe.Views(
            tables, obs={"site": given["site"], "dose": np.arange(48.0)}, coordinates=given["xy"]
        )
        if file.stem == "snf":  # it takes no new samples
            result = model.labels_
        else:
            result = model.predict_proba(views) if hasattr(model, "predict_proba") else applied(model, views)
        assert_allclose(result, stored[file.stem], atol=1e-6)


def test_an_older_model_is_saved_again_only_with_its_samples(path):
    with pytest.raises(ValueError, match="older file.*include_samples=True"):
        mvframe.save(mvframe.load(FORMAT_2 / "stack.mvf"), path)


def test_every_truncation_gets_a_clear_error(saved):
    whole = saved.read_bytes()
    for size in range(0, len(whole), len(whole) // 20):
        saved.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated, damaged or not an mvframe model"):
            mvframe.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 4}, "format 4.*Upgrade"),
        ({"method": "lab.magic"}, "'lab.magic'. Install the plugin 'lab'"),
    ],
)
def test_a_newer_format_or_an_absent_plugin_is_named(saved, change, message):
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | change))
    with pytest.raises(ValueError, match=message):
        mvframe.load(saved)


def test_only_the_parts_that_apply_the_model_must_be_installed(saved):
    views, expected = make_views()[0], mvframe.load(saved)
    rewrite(saved, "model.json", lambda text: text.replace(b"core.lpp", b"lab.lpp"))
    assert_array_equal(mvframe.load(saved).transform(views), expected.transform(views))
    with pytest.raises(ValueError, match="Unknown graph 'lab.lpp'"):
        mvframe.load(saved).fit(views)
    rewrite(saved, "model.json", lambda text: text.replace(b"core.rbf", b"lab.rbf"))
    with pytest.raises(ValueError, match="needs the kernel 'lab.rbf'"):
        mvframe.load(saved)


def test_oversized_content_is_refused(saved):
    with pytest.raises(ValueError, match="past the limit of 1,000"):
        mvframe.load(saved, max_bytes=1000)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    rewrite(saved, "0.npy", lambda _: header.getvalue())
    with pytest.raises(ValueError, match="claims more data than it holds"):
        mvframe.load(saved)


def test_pickles_are_never_read(saved):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    rewrite(saved, "0.npy", lambda _: pickled.getvalue())
    with pytest.raises(ValueError, match="allow_pickle"):
        mvframe.load(saved)


def test_an_unregistered_graph_can_be_saved(path):
    @attrs.frozen
    class Variance:
        def build(self, view):
            return Graph(P=1 / view.n - np.eye(view.n))

    views, _ = make_views()
    mvframe.save(mvframe.build("kmsa", graph=Variance()).fit(views), path)
    assert_allclose(
        mvframe.load(path).transform(views), mvframe.build("kmsa").fit_transform(views), atol=1e-6
    )


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    class Odd(Reducer):
        def learn(self, data):
            return {"array": np.ones(3), "function": print}

        def encode(self, state, view, block):
            return block[:, :1]

    monkeypatch.setattr(registry(), "entries", list(registry().entries))
    mvframe.register("method", "odd", Odd)
    before = saved.read_bytes()
    with pytest.raises(TypeError, match="cannot hold a builtin_function"):
        mvframe.save(Odd().fit(make_views()[0]), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
