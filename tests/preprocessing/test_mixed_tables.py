"""A clinical table of numbers, categories, booleans and gaps as a view; and what filling reports."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import mvframe
from mvframe import explain
from preparation import Joined, warnings_of
from samples import make_views

VIEWS, Y = make_views()


def clinic():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.normal(60, 9, 60),
            "grade": np.array(["low", "mid", "high"])[Y],
            "smoker": rng.random(60) < 0.4,
            "ward": pd.Categorical(rng.integers(1, 3, 60)),
        }
    )


def test_numbers_get_z_scores_and_each_value_a_centred_column():
    table, model = clinic(), Joined()
    flags = pd.concat(
        [pd.get_dummies(table["grade"]), table["smoker"], pd.get_dummies(table["ward"])], axis=1
    )
    expected = np.column_stack(
        [stats.zscore(table["age"]), flags.to_numpy(float) - flags.to_numpy().mean(axis=0)]
    )
    assert warnings_of(model.fit, [table]) == []
    assert_allclose(model.transform([table]), expected, atol=1e-12)
    assert model.scaling_ == ["mixed"]


@pytest.mark.filterwarnings("ignore:.*empty cell")
@pytest.mark.parametrize("impute", [None, "median", "model"])
def test_a_table_with_gaps_and_missing_rows_clusters_and_is_saved(impute, tmp_path):
    table = clinic().astype({"smoker": "boolean"})
    table.loc[[1, 2], "age"] = table.loc[3, "grade"] = table.loc[4, "smoker"] = table.loc[5] = None
    views = {"rna": VIEWS[0], "clinic": table}
    with pytest.warns(UserWarning, match="'clinic': filled 4 empty cells"):
        model = mvframe.build("slesl", n_clusters=3, impute=impute, random_state=0).fit(views)
    assert adjusted_rand_score(Y, model.labels_) > 0.95
    mvframe.save(model, tmp_path / "model.mvf")
    loaded = mvframe.load(tmp_path / "model.mvf")
    for row in (0, 3):
        alone = {"rna": VIEWS[0][[row]], "clinic": table.iloc[[row], ::-1].reset_index(drop=True)}
        assert loaded.predict(alone) == model.labels_[row]


def test_values_are_learned_in_the_fit_and_a_new_one_is_named():
    views = mvframe.Views([clinic()[["grade", "age"]]])
    model = Joined().fit(views[Y < 2])
    with pytest.warns(UserWarning, match="'grade': 20 samples have a value that the fit did not see.*'high'"):
        assert_allclose(model.transform(views[Y == 2])[:, :2], np.full((20, 2), -0.5))


@pytest.mark.parametrize("form", [clinic, lambda: pd.get_dummies(clinic(), prefix_sep="=")])
def test_explanations_name_the_columns_and_values_with_their_true_correlations(form):
    views = {"rna": VIEWS[0], "clinic": form()}
    model = mvframe.build("kmsa", n_components=2, random_state=0)
    first = model.fit_transform(views)[:, 0]
    table = explain.component_features(model, views, top=7)
    found = table[table["component"] == table["component"].iloc[0]].set_index("feature")["correlation"]
    assert_allclose(found["age"], stats.pearsonr(clinic()["age"], first)[0])
    assert_allclose(found["grade=low"], stats.pearsonr(1.0 * (Y == 0), first)[0])


def test_ids_are_left_out_and_dates_are_refused():
    with pytest.warns(UserWarning, match="left out 'name'.*Ids belong in the index"):
        found = Joined().fit_transform([clinic().assign(name=[f"p{i}" for i in range(60)])])
    assert_allclose(found, Joined().fit_transform([clinic()]))
    with pytest.raises(ValueError, match="dates or times in 'seen'"):
        Joined().fit([clinic().assign(seen=pd.Timestamp("2020"))])


@pytest.mark.parametrize("impute", ["mean", "median", "model"])
def test_every_filling_counts_its_cells_and_names_mostly_empty_columns(impute):
    table = pd.DataFrame(VIEWS[0].copy(), columns=list("abcdefgh"))
    table.loc[:39, "c"] = table.loc[50, "a"] = np.nan
    (message,) = warnings_of(Joined(impute=impute).fit_transform, [table])
    assert "filled 41 empty cells (8.5%)" in message and message.endswith("mostly made up: 'c'.")
