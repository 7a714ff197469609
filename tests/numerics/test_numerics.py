import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator, eigsh
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors, kneighbors_graph
from sklearn.utils.extmath import randomized_svd

from mvframe import numerics
from mvframe.numerics import inner_products
from mvframe.numerics.spectrum import rough_spectrum
from mvframe.plugin import Rows
from samples import make_counts, make_views


@given(st.integers(2, 300), st.integers(1, 20), st.sampled_from([1e-20, 1, 1e20]), st.booleans())
def test_exact_neighbours_equal_a_sort(n, k, scale, is_sparse):
    k = min(k, n - 1)
    x = np.random.default_rng(n).integers(4, size=(n, 3)) * scale  # many ties and copies
    index, found = numerics.nearest(sparse.csr_array(x) if is_sparse else x, k)
    distances = cdist(x, x, "sqeuclidean") + np.diag([np.inf] * n)
    assert_allclose(found, np.sort(distances)[:, :k], rtol=1e-6)
    assert_allclose(found, np.take_along_axis(distances, index, axis=1), rtol=1e-6)
    assert all(len(set(row)) == k for row in index)


@pytest.mark.parametrize("k", [1, 15, 16, 40])
@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.float64])
def test_neighbours_of_queries_equal_a_stable_sort(k, dtype):
    points, queries = np.split(np.random.default_rng(k).integers(100, 120, (2600, 4)).astype(dtype), [2500])
    expected = np.argsort(cdist(queries, points, "sqeuclidean"), kind="stable")[:, :k]
    assert (numerics.nearest(points, k, queries=queries)[0] == expected).all()


@pytest.mark.parametrize("width", [12, 200])
def test_approximate_neighbours_have_high_recall(width):
    (x,), _ = make_views(n=7000, widths=(width,), n_classes=8, noise=0.2)
    index, _ = numerics.nearest(x, 10)
    true = NearestNeighbors(n_neighbors=10).fit(x).kneighbors(return_distance=False)
    assert (index[:, :, None] == true[:, None, :]).any(axis=2).mean() > (0.93 if width == 12 else 0.8)


def test_approximate_neighbours_among_copies():
    x = np.random.default_rng(0).integers(2, size=(6000, 2)).astype(float)
    index, distances = numerics.nearest(x, 10)
    assert (x[index] == x[:, None]).all()
    assert (index != np.arange(6000)[:, None]).all()
    assert distances.max() < 1e-5


@pytest.mark.parametrize("shape", [(200, 20), (30, 200), (1100, 1100)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_principal_axes_equal_an_svd(shape, store):
    (x,), _ = make_views(n=shape[0], widths=shape[1:], noise=0.1)
    weights = np.random.default_rng(0).random(len(x))
    axes = numerics.principal_axes(Rows.of(store(x)), x.mean(axis=0), 4, weights)
    expected = randomized_svd(weights[:, None] * (x - x.mean(axis=0)), 4, n_iter=10, random_state=0)[2]
    assert_allclose(np.abs(expected @ axes), np.eye(4), atol=1e-6)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_sparse_axes_hold_nearly_all_that_the_best_do(unit):
    (x,), _ = make_counts(n=2100, widths=(1100,), n_classes=5)
    centred = x.toarray() - x.mean(axis=0)
    axes = numerics.principal_axes(Rows.of(unit * x), unit * x.mean(axis=0), 4)
    assert np.sum((centred @ axes) ** 2) > 0.99 * np.sum(randomized_svd(centred, 4, random_state=0)[1] ** 2)
    assert_allclose(axes.T @ axes, np.eye(4), atol=1e-5)


def test_sparse_axes_see_both_of_two_alternating_groups():
    """Enough values that only a part of the rows does the iterating."""
    groups = [make_counts(n=1050, widths=(15_000,), seed=seed)[0][0] for seed in (0, 1)]
    x = sparse.block_diag(groups, "csr")[np.arange(2100).reshape(2, -1).T.ravel()]
    axes = numerics.principal_axes(Rows.of(x), x.mean(axis=0), 5)
    assert (
        np.var(x @ axes, axis=0, ddof=1).sum()
        > 0.99 * PCA(5, random_state=0).fit(x).explained_variance_.sum()
    )


def test_the_axes_of_very_wide_rows_are_those_of_their_few_directions():
    rng = np.random.default_rng(0)
    scores, directions = (
        rng.standard_normal((200, 3), np.float32),
        rng.standard_normal((3, 430_000), np.float32),
    )
    axes = numerics.principal_axes(Rows.of(scores @ directions), scores.mean(axis=0) @ directions, 5)
    assert axes.shape == (430_000, 3)
    assert linalg.subspace_angles(axes, directions.T).max() < 1e-3


@given(st.integers(1, 90), st.integers(1, 90), st.integers(0, 3), st.booleans())
def test_sparse_inner_products_equal_dense_ones(n, m, n_full, with_itself):
    rng = np.random.default_rng(n)
    a, b = (rng.random((rows, 40)) * (rng.random((rows, 40)) < 1 / np.arange(1, 41)) for rows in (n, m))
    b[:n_full] += 1
    right = sparse.csr_array(b)
    found = inner_products(right if with_itself else sparse.csr_array(a), right)
    assert_allclose(found, (b if with_itself else a) @ b.T)


@pytest.mark.parametrize("seed", range(2))
def test_a_rough_spectrum_spans_the_leading_eigenvectors(seed):
    rng = np.random.default_rng(seed)
    graph = sparse.csr_array(kneighbors_graph(rng.random((3500, 2)) * [3, 1], 20))
    graph = graph + graph.T
    scale = sparse.diags_array(graph.sum(axis=1) ** -0.5)
    expected_values, expected = eigsh(scale @ graph @ scale, 4, which="LA")
    values, vectors = rough_spectrum(graph, 6, rng)
    assert_allclose(values[:4], expected_values[::-1], atol=1e-3)
    assert linalg.subspace_angles(vectors, expected).max() < 0.05


def test_every_piece_of_a_graph_is_found():
    rng = np.random.default_rng(0)
    graph = kneighbors_graph(rng.standard_normal((1000, 4)) + 100 * (np.arange(1000) % 10)[:, None], 8)
    graph = (graph + graph.T).toarray()
    graph /= np.sqrt(np.outer(graph.sum(axis=0), graph.sum(axis=0)))
    values, vectors = numerics.sparse_top_eigenpairs(sparse.csr_array(graph), 21, rng)
    assert_allclose(values, np.linalg.eigvalsh(graph)[::-1][:21], atol=1e-5)
    assert_allclose(vectors.T @ vectors, np.eye(21), atol=1e-9)


def test_moments_with_holes():
    rng = np.random.default_rng(0)
    present, edges = rng.random((50, 2)) < 0.7, np.array([0, 20, 45, 50])
    views = [
        (rng.random((50, width)) + 1) * has[:, None] for width, has in zip((3, 4), present.T, strict=True)
    ]
    means, products = numerics.cross_moments([Rows.of(x, edges) for x in views], present)
    centred = [(x - x[has].mean(axis=0)) * has[:, None] for x, has in zip(views, present.T, strict=True)]
    assert_allclose(means[1], views[1][present[:, 1]].mean(axis=0))
    assert_allclose(np.block(products), np.hstack(centred).T @ np.hstack(centred), atol=1e-12)


def test_quadratic_forms():
    rng = np.random.default_rng(0)
    x, matrix = rng.random((50, 40)), sparse.random_array((50, 50), density=0.1, rng=rng)
    x -= x.mean(axis=0)
    operators = [
        matrix + matrix.T,
        aslinearoperator(matrix + matrix.T),
        -numerics.Scatter(50, np.arange(50) % 3),
    ]
    for operator, form in zip(
        operators, numerics.quadratic_form(operators, Rows.of(x), x.T @ x), strict=True
    ):
        assert_allclose(form, x.T @ (operator @ x), atol=1e-12)


def test_agreement_is_the_u_centred_alignment():
    (a, b, _), _ = make_views(n=30)

    def u_centred(x):
        k = x @ x.T * (1 - np.eye(30))
        k = k - k.sum(axis=0) / 28 - k.sum(axis=1)[:, None] / 28 + k.sum() / (29 * 28)
        return k[~np.eye(30, dtype=bool)]

    alignment, deviations = numerics.agreement([a, b], np.ones((30, 2), bool))
    assert alignment[0, 1] == pytest.approx(1 - cdist([u_centred(a)], [u_centred(b)], "cosine")[0, 0])
    assert deviations[0, 1] == pytest.approx(alignment[0, 1] * np.sqrt(30 * 27 / 2))


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 20), st.sampled_from([np.float32, np.float64]))
def test_a_sparse_product_equals_the_dense_one(n, width, k, dtype):
    rng = np.random.default_rng(n * width)
    x, vectors = rng.poisson(0.5, (n, width)), rng.standard_normal((width, k)).astype(dtype)
    product = numerics.times(sparse.csr_array(x), vectors)
    assert product.dtype == dtype
    assert_allclose(product, x @ vectors, atol=1e-4)
    with pytest.raises(ValueError, match="cannot multiply"):
        numerics.times(sparse.csr_array(x), vectors[1:])
