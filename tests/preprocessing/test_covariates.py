"""The effects of age, sex and the like are removed as least squares would remove them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LinearRegression

import mvframe
from preparation import Joined
from samples import make_views

RNG = np.random.default_rng(0)
OBS = pd.DataFrame({"nodes": RNG.integers(0, 9, 60), "sex": RNG.choice(["f", "m"], 60)})
DESIGN = np.column_stack([OBS["nodes"], OBS["sex"] == "m"])
X = make_views()[0][0] + DESIGN @ RNG.normal(size=(2, 8))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_new_and_incomplete_samples_lose_the_fitted_effects(store):
    x = X.copy()
    x[:5] = np.nan
    views = mvframe.Views([store(x), make_views()[0][1]], obs=OBS)
    found = Joined(adjust=["nodes", "sex"], scaling="none").fit(views[:40]).transform(views)[:, :8]
    slopes = LinearRegression().fit(DESIGN[5:40], X[5:40]).coef_.T
    assert_allclose(found[5:], (X - (DESIGN - DESIGN[:40].mean(axis=0)) @ slopes)[5:], atol=1e-9)
    assert not found[:5].any()


def test_a_saved_model_adjusts_too_and_needs_the_columns(tmp_path):
    views = mvframe.Views([X], obs=OBS)
    model = mvframe.build("pcafc", n_components=2, adjust="nodes").fit(views)
    mvframe.save(model, tmp_path / "m.mvf")
    embedding = mvframe.load(tmp_path / "m.mvf").transform(views)
    assert_allclose(embedding, model.transform(views))
    with pytest.raises(ValueError, match="adjust='nodes' needs the column"):
        model.transform([X])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (list(map(str, range(60))), "an id"),
        ([np.nan, *range(59)], "empty for 1 samples"),
        (OBS["sex"], "one with y"),
    ],
)
def test_what_cannot_be_adjusted_for_is_refused(column, message):
    with pytest.raises(ValueError, match=message):
        Joined(adjust="x").fit(mvframe.Views([X], obs={"x": column}), OBS["sex"].to_numpy())
