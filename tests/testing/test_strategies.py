import numpy as np
import pytest
from hypothesis import find, given
from hypothesis import strategies as st
from scipy import sparse

import mvframe
from mvframe.numerics import dense
from mvframe.testing import class_labels, multiview, tables


@given(multiview(min_samples=2, max_samples=9, min_views=1, max_views=3, max_width=4))
def test_views_keep_to_their_bounds_and_are_dense_and_complete(views):
    assert 2 <= len(views) <= 9 and 1 <= len(views.arrays) <= 3
    assert all(isinstance(x, np.ndarray) and x.shape[1] <= 4 for x in views.arrays)
    assert views.present.all()


@given(multiview(sparse=True, missing=True))
def test_every_sample_has_a_view_and_no_view_is_constant(views):
    assert views.present.any(axis=1).all()
    for x, present in zip(views.arrays, views.present.T, strict=True):
        assert np.ptp(dense(x)[present], axis=0).any()


@pytest.mark.parametrize(
    ("strategy", "quirk"),
    [
        (tables(9, sparse=True), sparse.issparse),
        (tables(9), lambda x: x.dtype == np.float32),
        (tables(9), lambda x: x.min() < 0 and len(np.unique(x, axis=0)) < len(x)),
        (tables(9), lambda x: x.min() < 0 and not x[-1].any()),
        (tables(9), lambda x: x.min() < 0 and not np.ptp(x[:, -1])),
        (multiview(missing=True), lambda views: not views.present.all()),
        (class_labels(9), lambda y: y.dtype.kind == "U"),
        (class_labels(9), lambda y: 1 in np.unique(y, return_counts=True)[1]),
    ],
)
def test_each_quirk_turns_up(strategy, quirk):
    assert quirk(find(strategy, quirk))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("graph", ["pca", "lda"])
@given(st.data())
def test_what_is_drawn_can_be_fitted(graph, data):
    views = data.draw(multiview(sparse=True, missing=True))
    y = data.draw(class_labels(len(views)))
    assert np.isfinite(mvframe.build("kmsa", graph=graph, random_state=0).fit_transform(views, y)).all()
