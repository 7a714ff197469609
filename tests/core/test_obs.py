"""Facts about the samples."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_validate

import mvframe
from mvframe.plugin import Reducer
from mvframe.views.obs import design_levels, design_matrix

IDS = list("abcdef")
TABLE = pd.DataFrame(np.arange(12.0).reshape(6, 2) ** 2, IDS)
OBS = pd.DataFrame({"age": [10, 20, 30, 40, 50, 60], "site": list("xxxyyy")}, IDS)


@pytest.mark.parametrize(
    "obs",
    [
        OBS[::-1],
        OBS[::-1].reset_index(),
        OBS.reset_index(drop=True),
        OBS.to_dict("list"),
        pd.concat([OBS.rename(str.upper), OBS]),
    ],
    ids=["by id", "ids in a column", "by position", "a dict", "more samples"],
)
def test_obs_is_lined_up_and_follows_a_selection(obs):
    views = mvframe.Views([TABLE], obs=obs)
    assert views.obs.to_dict() == OBS.to_dict()
    assert views[[4, 1]].obs["age"].to_dict() == {"e": 50, "b": 20}


def test_samples_without_facts_are_named():
    with pytest.warns(UserWarning, match="no row for 2 of the 6 samples, such as 'a'"):
        assert mvframe.Views([TABLE], obs=OBS[2:]).obs["age"].isna().tolist() == [True] * 2 + [False] * 4


@pytest.mark.parametrize(
    ("obs", "message"),
    [
        (OBS.rename(str.upper), "shares no id.*'A' where they have 'a'"),
        (OBS.rename({"b": "a"}), "the id 'a' more than once"),
        ({"age": [1, 2]}, "2 rows for 6 samples"),
        ("clinical.csv", "a data frame or a dict"),
    ],
)
def test_obs_that_cannot_be_lined_up_is_refused(obs, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mvframe.Views([TABLE], obs=obs)


def test_anndata_objects_bring_their_obs():
    anndata = pytest.importorskip("anndata")
    rna = anndata.AnnData(TABLE.to_numpy()[:4], obs=OBS[:4].assign(depth=1))
    protein = anndata.AnnData(TABLE.to_numpy()[2:], obs=OBS[2:].assign(depth=2))
    with pytest.warns(UserWarning, match="overlap in part"):
        obs = mvframe.Views({"rna": rna, "protein": protein}).obs
    assert list(obs) == ["age", "site", "rna:depth", "protein:depth"]
    assert obs[["age", "site"]].to_dict() == OBS.to_dict()
    assert mvframe.build("pcafc").fit(rna).transform(rna).shape == (4, 2)


def test_a_method_sees_the_obs_of_each_fold():
    class Ages(Reducer):
        def learn(self, data):
            return {"embedding_": data.column("age").to_numpy()[:, None]}

    folds = cross_validate(
        Ages(), mvframe.Views([TABLE], obs=OBS), cv=2, scoring=lambda *_: 0, return_estimator=True
    )
    assert [model.embedding_.ravel().tolist() for model in folds["estimator"]] == [[40, 50, 60], [10, 20, 30]]
    with pytest.raises(ValueError, match="obs has no column 'age'. Give obs="):
        Ages().fit([TABLE])


def test_a_covariate_has_the_type_of_its_column_whichever_values_occur():
    obs = pd.DataFrame(
        {
            "nodes": [0, 1, 1, None],
            "site": ["b", "a", None, "c"],
            "smoker": [True, False, False, True],
            "grade": pd.Categorical([3, 2, 2, 3], categories=[1, 3, 2]),
        }
    )
    design = design_matrix(obs, list(obs))
    assert list(design) == ["nodes", "site=b", "site=c", "smoker=True", "grade=2"]
    gap = np.nan
    expected = [[0, 1, 0, 1, 0], [1, 0, 0, 0, 1], [1, gap, gap, 0, 1], [gap, 0, 1, 1, 0]]
    np.testing.assert_array_equal(design, expected)

    levels = design_levels(obs, list(obs))
    pd.testing.assert_frame_equal(design_matrix(obs[3:], list(obs), levels), design[3:])
    with pytest.raises(ValueError, match="'d', which the fit did not see"):
        design_matrix(obs.assign(site="d"), list(obs), levels)
    with pytest.raises(ValueError, match=r"no column 'age'.*'nodes'"):
        design_matrix(obs, ["age"])
