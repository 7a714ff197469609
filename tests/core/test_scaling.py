import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler, normalize

import mvframe
from mvframe.estimator import Fit
from mvframe.numerics import dense
from samples import make_counts, make_views


def scaled(x, scaling="auto"):
    fit = Fit.of(mvframe.build("pcafc", scaling=scaling).fit([x]))
    return dense(fit.prepared(fit.match([x]))[0].take())


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_z_scores_over_several_blocks(store):
    x = np.random.default_rng(0).standard_normal((9000, 4)) * [1, 1e-6, 1e3, 0] + [1e6, 0, 5, 0.1]
    assert_allclose(scaled(store(x)), StandardScaler().fit_transform(x), atol=1e-7)


@pytest.mark.parametrize("unit", [1, 0.001, 7])
def test_counts_get_a_logarithm_then_tf_idf(unit):
    counts = make_counts()[0][0].toarray()
    assert_allclose(scaled(counts * unit), TfidfTransformer().fit_transform(np.log1p(counts)).toarray())


def test_other_mostly_zero_values_get_tf_idf_alone():
    x = np.sqrt(make_counts()[0][0].toarray())
    assert_allclose(scaled(x), normalize(x * TfidfTransformer().fit(x).idf_))


def test_signed_mostly_zero_values_are_not_centred():
    x = -make_counts()[0][0].toarray()
    assert_allclose(scaled(x), StandardScaler(with_mean=False).fit_transform(x))


def test_the_choice_is_reported_and_can_be_made_per_view():
    views = {"words": make_counts()[0][0], "a": make_views()[0][0], "b": make_views()[0][1]}
    assert mvframe.build("kmsa", scaling={"b": "none"}).fit(views).scaling_ == ["tfidf", "standard", "none"]
    with pytest.raises(ValueError, match="view 'a' has negative values"):
        mvframe.build("kmsa", scaling="tfidf").fit(views)
