import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import mvframe
from samples import make_counts, make_views, with_holes


def fitted(name, X, y):
    if name == "slesl":
        model = mvframe.build("slesl", n_clusters=3, random_state=0).fit(X)
        return np.column_stack([model.embedding_, model.sample_weights_, model.predict(X)])
    return mvframe.build("kmsa", graph=name, n_components=2, random_state=0).fit_transform(X, y)


@given(
    st.sampled_from(["slesl", *mvframe.available("graph")]),
    st.integers(0, 99),
    st.sampled_from([0, 1e9, np.inf]),
)
def test_values_in_absent_rows_do_not_matter(name, seed, junk):
    views, y = make_views(seed=seed)
    holed, present = with_holes(views, seed=seed)
    masked = mvframe.Views([np.where(np.isnan(x), junk, x) for x in holed], present=present)
    assert_allclose(fitted(name, masked, y), fitted(name, holed, y), atol=1e-9)


@pytest.mark.parametrize("name", ["slesl", "pca", "lpp", "spp"])
def test_sparse_views_may_have_holes(name):
    views, y = make_counts()
    holed, present = with_holes([x.toarray() for x in views])
    expected = fitted(name, holed, y)
    assert_allclose(fitted(name, mvframe.Views(views, present=present), y), expected, atol=1e-4)
    assert_allclose(fitted(name, [sparse.csr_array(x) for x in holed], y), expected, atol=1e-4)


def test_a_view_left_out_equals_a_view_of_nan():
    views, y = make_views(n=90)
    model = mvframe.build("kmsa", n_components=2).fit(dict(zip("abc", views, strict=True)))
    alone = model.transform({"c": views[2]})
    assert_array_equal(model.transform([None, None, views[2]]), alone)
    assert_array_equal(model.transform([views[0] * np.nan, views[1] * np.nan, views[2]]), alone)
    assert [np.isnan(own).all() for own in model.transform_views({"c": views[2]})] == [True, True, False]
    assert KNeighborsClassifier(1).fit(model.transform({"a": views[0]}), y).score(alone, y) > 0.9


def test_a_dict_names_views_even_if_they_were_fitted_as_a_list():
    views, _ = make_views()
    model = mvframe.build("kmsa").fit(views)
    assert_array_equal(model.transform({"view0": views[0]}), model.transform([views[0], None, None]))


def test_clusters_survive_holes():
    views, y = make_views(n=150)
    holed, present = with_holes(views, share=0.6)
    model = mvframe.build("slesl", n_clusters=3).fit(holed)
    assert adjusted_rand_score(y, model.labels_) > 0.95
    assert_array_equal(model.sample_weights_ > 0, present)
    assert adjusted_rand_score(y, model.predict([views[0], None, views[2]])) > 0.95


def test_a_sample_with_no_view_is_an_error():
    views, _ = make_views()
    model = mvframe.build("kmsa").fit(views)
    for x in views:
        x[4] = np.nan
    for call in (model.transform, model.fit):
        with pytest.raises(ValueError, match="Sample 4 has no view"):
            call(views)


def test_a_method_that_needs_all_views_names_those_that_do_not():
    with pytest.raises(ValueError, match="cannot take missing views.*kmsa.*slesl"):
        mvframe.build("cca").fit(with_holes(make_views()[0])[0])
