"""Values near the limits of floating point give the right result, or the true cause."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.spatial.distance import pdist

import mvframe
from preparation import Joined
from samples import make_counts, make_views

pytestmark = pytest.mark.filterwarnings("error")
X = make_views()[0][0]


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("factor", "offset"), [(1, 1e13), (1e-140, 0), (1e140, 0)])
def test_a_large_offset_or_an_odd_unit_changes_nothing(store, factor, offset):
    assert_allclose(Joined().fit_transform([store(X * factor + offset)]), stats.zscore(X), atol=5e-3)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (X * 1e-170, "so small, at most .e-170, that their squares underflow"),
        (make_counts()[0][0] * 1e-170, "so small"),
        (X * 1e170, "so large that their squares overflow"),
        (X + 1e15, "close to rounding error. Subtract its offset"),
    ],
)
def test_what_cannot_be_computed_is_refused_with_the_cause(x, cause):
    with pytest.raises(ValueError, match=f"'view1'.*{cause}"):
        Joined().fit([X, x])


def test_values_that_differ_only_by_rounding_are_constant():
    x = make_views(n=9000)[0][0]
    shares = np.abs(x) / np.abs(x).sum(axis=1, keepdims=True)
    flat = np.column_stack([shares.sum(axis=1), np.full(9000, 0.1), np.full(9000, 1e13 / 3)])
    with pytest.warns(UserWarning, match="'view1' is constant"):
        Joined().fit([x, flat])


@pytest.mark.parametrize("factor", [1e-40, 1e30])
def test_extreme_single_precision_values_give_the_usual_result(factor):
    views = [x.astype(np.float32) for x in make_views(n=5100)[0][:2]]
    extreme = [views[0] * np.float32(factor), views[1]]
    assert_allclose(Joined().fit_transform(extreme), stats.zscore(np.hstack(views)), atol=1e-3)
    model = mvframe.build("kmsa", n_components=2, n_landmarks=16, random_state=0)
    found, expected = (pdist(model.fit_transform(own)[:50]) for own in (extreme, views))
    assert_allclose(found, expected, atol=1e-2 * expected.max())
