"""New data on another scale, or with other features, than the fit's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import mvframe
from preparation import Joined, deep_counts, warnings_of
from samples import make_counts, make_views

COUNTS, Y = deep_counts(n=150)
LOG2 = np.log2(1 + deep_counts(n=150, depth=0.2)[0])


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        (LOG2, 2**LOG2, "a row's mean is about"),
        (LOG2, LOG2 * np.log(2), r"a row's mean is about 3\.9.*training rows had 4\."),
        (COUNTS, np.log1p(COUNTS) - np.log1p(COUNTS).mean(axis=1, keepdims=True), "negative values"),
        (COUNTS, np.log1p(COUNTS / np.exp(np.log1p(COUNTS).mean(axis=0))), "fractions, where.*whole counts"),
        (make_counts(n=150)[0][0], make_counts(n=150)[0][0].log1p(), "fractions, where.*whole counts"),
        (make_views(n=150)[0][0], 100 * make_views(n=150)[0][0], "a row's"),
    ],
    ids=["raw for log2", "ln for log2", "CLR", "Seurat's CLR", "logged sparse counts", "another unit"],
)
def test_another_scale_is_refused_also_by_a_saved_model(old, new, difference, tmp_path):
    mvframe.save(mvframe.build("pcafc", n_components=2).fit({"rna": old[:100]}), tmp_path / "model.mvf")
    model = mvframe.load(tmp_path / "model.mvf")
    with pytest.raises(ValueError, match=f"'rna' is on another scale.*{difference}"):
        model.transform({"rna": new[100:]})
    for rows in (slice(100, None), slice(100, 101), 100 + np.flatnonzero(Y[100:] == 0)):
        assert warnings_of(model.transform, {"rna": old[rows]}) == []


def test_predict_refuses_too_and_only_for_the_views_that_are_there():
    model = mvframe.build("slesl", n_clusters=3).fit({"rna": LOG2[:60], "adt": COUNTS[:60]})
    assert warnings_of(model.predict, {"adt": COUNTS[60:]}) == []
    with pytest.raises(ValueError, match="View 'rna' is on another scale"):
        model.predict({"rna": 2 ** LOG2[60:], "adt": COUNTS[60:]})


def test_a_dask_array_on_another_scale_is_refused_too():
    lazy = pytest.importorskip("dask.array").from_array
    (x,), y = make_views(n=3000, widths=(20,))
    x = x[np.argsort(y)]
    model = Joined().fit([x])
    assert warnings_of(model.transform, [lazy(x, chunks=250)]) == []
    with pytest.raises(ValueError, match="is on another scale"):
        model.transform([lazy(100 * x, chunks=250)])


def blood_tests(n, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    values = [5.5, 140, 4.2, 70, 13] * (1 + rng.normal(size=(n, 5)) * [0.12, 0.02, 0.1, 0.2, 0.1])
    return pd.DataFrame(
        values + np.outer(y, [2, 0, 0, 20, 0]), columns=["glucose", "na", "k", "crea", "hb"]
    ), y


@pytest.mark.parametrize(("factor", "n"), [(18, 40), (1 / 18, 40), (18, 5), (18, 1)])
def test_one_column_in_another_unit_is_refused_by_name(factor, n):
    model, new = Joined().fit({"blood": blood_tests(120, 0)[0]}), blood_tests(n, 1)[0]
    assert warnings_of(model.transform, {"blood": new}) == []
    with pytest.raises(ValueError, match="'blood' is on another scale.*column 'glucose'"):
        model.transform({"blood": new.assign(glucose=factor * new["glucose"])})


@pytest.mark.parametrize(
    "change", [stats.zscore, lambda x: x * np.linspace(0.7, 1.4, 40) + 3 * np.cos(np.arange(40))]
)
def test_another_platform_is_refused_and_the_advice_restores_it(change):
    x = make_views(n=400, widths=[40])[0][0] + 8
    model, new = Joined().fit([x[:200]]), change(x[200:])
    with pytest.raises(ValueError, match="another scale.*align_scale=True.*align_scale=False"):
        model.transform([new])
    assert_allclose(model.set_params(align_scale=True).transform([new]), stats.zscore(x[200:]), atol=1e-9)
    assert_allclose(
        model.set_params(align_scale=False).transform([new]), (new - x[:200].mean(0)) / x[:200].std(0)
    )


@pytest.mark.parametrize("seed", range(5))
def test_one_kind_of_sample_is_no_other_scale_even_a_new_kind(seed):
    (x,), y = make_views(n=240, widths=[30], n_classes=4, seed=seed)
    model = Joined().fit([x[:160][y[:160] < 3]])
    for rows in (y[160:] == 0, y[160:] == 3, y[160:] >= 2):
        assert warnings_of(model.transform, [x[160:][rows]]) == []


def genes():
    return pd.DataFrame(make_views()[0][0] + 5, columns=list("abcdefgh"))


def test_other_features_are_refused_with_the_option_to_take_them():
    model = Joined().fit([genes()])
    with pytest.raises(ValueError, match="Missing: 'b'. Not seen in fit: 'z'.*align_features=True"):
        model.transform([genes().rename(columns={"b": "z"})])
    with pytest.raises(ValueError, match="does not have the columns"):
        model.set_params(align_features=True).transform([genes().add_prefix("ENSG_")])


@pytest.mark.parametrize("as_x", [lambda table: [table], lambda table: table], ids=["views", "one table"])
def test_extra_features_are_ignored_and_absent_ones_get_the_training_mean(as_x, tmp_path):
    old, new = genes()[:40], genes()[40:]
    mvframe.save(mvframe.build("pcafc", n_components=2).fit(as_x(old)), tmp_path / "model.mvf")
    model = mvframe.load(tmp_path / "model.mvf").set_params(align_features=True)
    with pytest.warns(UserWarning, match="filled 1 absent features of 8.*ignored 1 extra"):
        found = model.transform(as_x(new.rename(columns={"b": "z"}).iloc[:, ::-1]))
    assert_allclose(found, model.transform(as_x(new.assign(b=old["b"].mean()))))


@pytest.mark.filterwarnings("ignore:.*absent features")
def test_an_absent_feature_of_sparse_counts_is_zero_and_a_missing_view_stays_missing():
    (words, other), names = make_counts()[0], [f"w{j}" for j in range(120)]
    model = Joined(align_features=True).fit(mvframe.Views([words, other], columns={"view0": names}))
    new = words.toarray()
    new[3] = np.nan
    fewer = mvframe.Views([sparse.csr_array(new[:, 2:]), other], columns={"view0": names[2:]})
    new[np.arange(60) != 3, :2] = 0
    assert_allclose(model.transform(fewer), model.transform([new, other]))


def test_new_counts_that_lack_features_are_not_taken_for_another_scale():
    table = pd.DataFrame(COUNTS).add_prefix("CD")
    model = Joined(align_features=True).fit([table[:100]])
    (message,) = warnings_of(model.transform, [table.iloc[100:, 20:]])
    assert "filled 20 absent features" in message
    typical = np.rint(stats.gmean(1 + COUNTS[:100, :20]) - 1)
    expected = model.transform([np.hstack([np.tile(typical, (50, 1)), COUNTS[100:, 20:]])])
    with pytest.warns(UserWarning, match="absent features"):
        assert_allclose(model.transform([table.iloc[100:, 20:]]), expected, atol=0.01)
