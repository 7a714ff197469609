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
def test_another_scale_is_named_also_by_a_saved_model(old, new, difference, tmp_path):
    mvframe.save(mvframe.build("pcafc", n_components=2).fit({"rna": old[:100]}), tmp_path / "model.mvf")
    model = mvframe.load(tmp_path / "model.mvf")
    with pytest.warns(UserWarning, match=f"'rna' seems to be on another scale.*{difference}"):
        model.transform({"rna": new[100:]})
    for rows in (slice(100, None), slice(100, 101), 100 + np.flatnonzero(Y[100:] == 0)):
        assert warnings_of(model.transform, {"rna": old[rows]}) == []


def test_predict_warns_too_and_only_of_the_views_that_are_there():
    model = mvframe.build("slesl", n_clusters=3).fit({"rna": LOG2[:60], "adt": COUNTS[:60]})
    assert warnings_of(model.predict, {"adt": COUNTS[60:]}) == []
    (message,) = warnings_of(model.predict, {"rna": 2 ** LOG2[60:], "adt": COUNTS[60:]})
    assert message.startswith("View 'rna' seems to be on another scale")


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
