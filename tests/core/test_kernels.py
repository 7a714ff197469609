import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.metrics import pairwise
from sklearn.preprocessing import KernelCenterer, normalize

from mvframe.kernels.functions import RBF, Chi2, Cosine, Laplacian, Linear, Polynomial, Sigmoid
from mvframe.plugin import KernelFeatures, Landmarks, Rows
from samples import as_view, make_counts

REFERENCES = [
    (RBF(bandwidth=2), lambda a, b: pairwise.rbf_kernel(a, b, gamma=0.5)),
    (Laplacian(bandwidth=2), lambda a, b: pairwise.laplacian_kernel(a, b, gamma=0.5)),
    (
        Chi2(bandwidth=2),
        lambda a, b: pairwise.chi2_kernel(*(np.hstack([x, -x]).clip(0) for x in (a, b)), gamma=0.5),
    ),
    (Linear(), pairwise.linear_kernel),
    (Cosine(), pairwise.cosine_similarity),
    (Polynomial(gamma=0.3, degree=2, coef0=2), lambda a, b: pairwise.polynomial_kernel(a, b, 2, 0.3, 2)),
    (Sigmoid(gamma=0.3, coef0=0.5), lambda a, b: pairwise.sigmoid_kernel(a, b, 0.3, 0.5)),
]
STORES = st.sampled_from([np.asarray, sparse.csr_array, np.float32])


@pytest.mark.parametrize(("kernel", "reference"), REFERENCES, ids=[type(k).__name__ for k, _ in REFERENCES])
@given(seed=st.integers(0, 99), width=st.integers(1, 40), left=STORES, right=STORES)
def test_kernels_equal_scikit_learns(kernel, reference, seed, width, left, right):
    rng = np.random.default_rng(seed)
    a, b = (rng.standard_normal((n, width)) * (rng.random((n, width)) < 0.5) for n in (7, 4))
    assert_allclose(kernel(left(a), right(b)), reference(a, b), atol=1e-5, rtol=1e-5)


def test_the_bandwidth_is_the_median_of_the_non_zero_distances():
    x = np.random.default_rng(0).random((6, 30))[[0] * 20 + [1, 2, 3, 4, 5]]
    distances = pdist(x, "sqeuclidean")
    assert RBF().tuned(as_view(x)).bandwidth == pytest.approx(np.median(distances[distances > 0]))


@pytest.mark.parametrize("n_landmarks", [80, 20])
def test_features_factor_the_centred_kernel(n_landmarks):
    x = np.random.default_rng(0).standard_normal((80, 3))
    features = KernelFeatures.fit(Polynomial(gamma=1, degree=2), as_view(x), n_landmarks)(x)
    assert features.shape[1] == 9  # the monomials of degree one and two
    assert_allclose(features @ features.T, KernelCenterer().fit_transform((x @ x.T + 1) ** 2), atol=1e-3)


def wide_rows(n=1500, width=400):
    """One weak direction, which a few random rows of this much noise hardly span."""
    rng = np.random.default_rng(0)
    signal = rng.standard_normal(n)
    return rng.standard_normal((n, width)) + np.outer(signal, rng.choice([-0.15, 0.15], width))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", [RBF(), Linear()], ids=["rbf", "linear"])
def test_few_landmarks_keep_the_leading_direction_of_a_wide_view(kernel, store):
    x = wide_rows()
    features = KernelFeatures.fit(kernel, as_view(store(x)), 32, max_rank=2)(store(x))
    leading = PCA(1, svd_solver="full").fit_transform(x)
    assert LinearRegression().fit(features, leading).score(features, leading) > 0.98


def test_a_kernel_that_is_not_euclidean_meets_only_real_rows():
    x = wide_rows()
    landmarks = KernelFeatures.fit(Laplacian(), as_view(x), 32).landmarks
    assert cdist(landmarks, x).min(axis=1).max() == 0


def made_up(x, count):
    """The landmarks in the columns of ``x``, from their inner products with the unit vectors."""
    landmarks = Landmarks.draw(Rows.of(x), count)
    return landmarks.points @ landmarks.coordinates(np.eye(x.shape[1])).T


@pytest.mark.parametrize("width", [5, 300])
def test_landmarks_have_the_rows_mean_and_covariance_whatever_their_order(width):
    x = np.random.default_rng(0).standard_normal((30, width)) + 3
    points = made_up(x, 100)
    assert_allclose(points.mean(axis=0), x.mean(axis=0), atol=1e-9)
    assert_allclose(np.cov(points.T, bias=True), np.cov(x.T, bias=True), atol=1e-9)
    assert_allclose(made_up(x[::-1, ::-1], 100)[:, ::-1], points, atol=1e-8)


def test_landmarks_of_balanced_categories_do_not_depend_on_the_order_of_the_rows():
    x = np.column_stack([np.eye(4)[np.arange(24) % 4], np.arange(24) // 12])
    assert_allclose(made_up(np.random.default_rng(0).permutation(x), 48), made_up(x, 48), atol=1e-6)


@pytest.mark.parametrize("kind", ["normal", "one far row", "heavy tails", "counts"])
def test_no_row_can_be_rebuilt_from_the_landmarks(kind):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((60, 400))
    if kind == "one far row":
        x[0] *= 1000
    elif kind == "heavy tails":
        x /= np.abs(rng.standard_normal((60, 1)))
    elif kind == "counts":
        x = normalize(make_counts(widths=[400])[0][0].toarray())
    points = made_up(x, 240)
    for attempt in (points, np.cov(points.T)) if kind == "counts" else (points,):
        assert np.nanmax(np.abs(1 - cdist(attempt, x, "correlation"))) < 0.9


def test_a_kernel_too_narrow_for_made_up_points_takes_samples():
    x = np.random.default_rng(0).standard_normal((40, 30))
    features = KernelFeatures.fit(RBF(bandwidth=5), as_view(x), 512)(x)
    expected = KernelCenterer().fit_transform(pairwise.rbf_kernel(x, gamma=0.2))
    assert_allclose(features @ features.T, expected, atol=1e-6)
