"""KMSA against the mathematics, stated densely."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA, KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer, normalize, scale

import mvframe
from mvframe.parts.registry import registry
from samples import as_view, make_views, with_holes

GRAPHS = mvframe.available("graph")
FUSIONS = st.sampled_from(["embeddings", "coefficients", "none"])
SOLVERS = st.sampled_from(["block", "dense"])
SEEDS = st.integers(0, 999)
FOR_EACH_GRAPH = settings(max_examples=5)
pytestmark = pytest.mark.filterwarnings("ignore:View .* shares nothing")


def kmsa(**options):
    return mvframe.build("kmsa", **{"n_components": 2, "random_state": 0, "landmarks": "samples"} | options)


def problem(seed):
    """Its seed also draws the shape: from views of two columns to ones that are wider than long."""
    rng = np.random.default_rng(seed)
    return make_views(rng.integers(28, 50), rng.choice([2, 5, 12, 70], 3), n_classes=4, noise=1.5, seed=seed)


def own_cost_and_directions(x, y, embedding, graph_name, fusion):
    """From one view's embedding: its cost f, W'MW, and the scaled directions that the fusion compares."""
    n, d = embedding.shape
    values, vectors = linalg.eigh(
        KernelCenterer().fit_transform(rbf_kernel(x, gamma=1 / np.median(pdist(x) ** 2)))
    )
    keep = values > 1e-9 * values[-1]
    f, gram = vectors[:, keep] * np.sqrt(values[keep]), np.diag(values[keep])
    graph = registry().find("graph", graph_name)().build(as_view(x, y))
    a, m, constant = f.T @ (graph.P @ f), np.eye(len(gram)), 1
    if graph.B is None:
        a /= linalg.norm(a, "nuc")
    else:
        ridge = graph.ridge * np.trace(f.T @ (graph.B @ f)) / n * m
        a, m, constant = (a + ridge) / d, f.T @ (graph.B @ f) + ridge, 0

    def reach(form):
        return linalg.norm(linalg.eigvalsh(form, m)[-d:])

    w = linalg.lstsq(f, embedding)[0] * np.sqrt(reach(gram))
    directions = (
        embedding
        if fusion != "coefficients"
        else f @ linalg.solve(gram, w) / np.sqrt(reach(linalg.inv(gram)))
    )
    return constant + np.trace(w.T @ a @ w), w.T @ m @ w, directions


@pytest.mark.parametrize("graph", [name for name in GRAPHS if name != "joint"])  # it has no one-view form
@FOR_EACH_GRAPH
@given(fusion=FUSIONS, solver=SOLVERS, seed=SEEDS)
def test_the_result_is_feasible_and_has_the_reported_objective(graph, fusion, solver, seed):
    views, y = problem(seed)
    options = {"weighting": "power", "weighting__r": 4, "kappa": 0.2, "eta": -2}
    model = kmsa(graph=graph, fusion=fusion, solver=solver, **options).fit(views, y)
    stated = [
        own_cost_and_directions(scale(x), y, embedding, graph, fusion)
        for x, embedding in zip(views, model.transform_views(views), strict=True)
    ]
    own, constraints, directions = zip(*stated, strict=True)
    assert_allclose(constraints, [np.eye(2)] * 3, atol=1e-6)
    costs = np.array(own) + 0.2
    for v, w in combinations(range(3), 2) if fusion != "none" else ():
        costs[[v, w]] += (1 - np.sum((directions[v].T @ directions[w]) ** 2)) / (2 * 2) / 2
    assert_allclose(model.view_weights_, costs ** (-1 / 3) / np.sum(costs ** (-1 / 3)), rtol=1e-5)
    assert model.objective_history_[-1] == pytest.approx(model.view_weights_**4 @ costs, rel=1e-5)


@pytest.mark.parametrize("graph", GRAPHS)
@FOR_EACH_GRAPH
@given(
    fusion=FUSIONS,
    solver=SOLVERS,
    weighting=st.sampled_from(["earned", "power", "uniform", "alignment"]),
    holes=st.sampled_from([0, 0.5]),
    n_landmarks=st.sampled_from([25, 512]),
    landmarks=st.sampled_from(["drawn", "samples"]),
    n_views=st.integers(2, 3),
    seed=SEEDS,
)
def test_the_objective_never_rises(
    graph, fusion, solver, weighting, holes, n_landmarks, landmarks, n_views, seed
):
    views, y = problem(seed)
    views, model = (
        views[:n_views],
        kmsa(graph=graph, fusion=fusion, solver=solver, weighting=weighting, eta=-0.3),
    )
    model.set_params(n_landmarks=n_landmarks, landmarks=landmarks)
    views = with_holes(views, holes, seed)[0]
    embedding = model.set_params(normalize=False).fit_transform(views, y)
    scatter = embedding.T @ embedding  # principal components, if transform agrees with the fit's own sums
    assert_allclose([*embedding.mean(axis=0), scatter[0, 1]], 0, atol=1e-7)
    assert (np.diff(model.objective_history_) <= 1e-12).all()
    assert model.n_iter_ == len(model.objective_history_)
    assert model.view_weights_.min() >= 0
    assert model.view_weights_.sum() == pytest.approx(1)


@pytest.mark.parametrize("graph", GRAPHS)
@FOR_EACH_GRAPH
@given(fusion=FUSIONS, seed=SEEDS)
def test_the_fast_solver_agrees_with_the_dense_one(graph, fusion, seed):
    views, y = problem(seed)
    fast, dense = (
        kmsa(graph=graph, fusion=fusion, solver=solver).fit(views, y) for solver in ("block", "dense")
    )
    assert fast.objective_history_[-1] == pytest.approx(dense.objective_history_[-1], rel=1e-6)
    assert_allclose(fast.transform(views), dense.transform(views), atol=1e-3)


@pytest.mark.parametrize("graph", GRAPHS)
@FOR_EACH_GRAPH
@given(fusion=FUSIONS, solver=SOLVERS, seed=SEEDS, view_order=st.permutations(range(3)))
def test_results_follow_rows_and_views(graph, fusion, solver, seed, view_order):
    views, y = problem(seed)
    model, order = (
        kmsa(graph=graph, fusion=fusion, solver=solver, landmarks="drawn"),
        np.random.default_rng(seed).permutation(len(y)),
    )
    expected, weights = model.fit_transform(views, y), model.view_weights_
    assert_allclose(
        model.fit_transform([views[v][order] for v in view_order], y[order]), expected[order], atol=1e-5
    )
    assert_allclose(model.view_weights_, weights[view_order], atol=1e-5)  # voices are in float32


def assert_same_columns(found, expected, atol=1e-7):
    """Equal up to each column's sign and one common factor."""
    found = found * np.sign(np.sum(found * expected, axis=0))
    assert_allclose(found / linalg.norm(found), expected / linalg.norm(expected), atol=atol)


@pytest.mark.parametrize(("n_landmarks", "atol"), [(512, 1e-7), (100, 1e-3)])
def test_one_view_with_the_pca_graph_is_kernel_pca(n_landmarks, atol):
    (x,), _ = make_views(n=340, widths=(5,))
    model = kmsa(
        n_components=4, kernel__bandwidth=30, scaling="none", normalize=False, n_landmarks=n_landmarks
    )
    reference = KernelPCA(4, kernel="rbf", gamma=1 / 30, eigen_solver="dense").fit(x[:300])
    assert_same_columns(model.fit([x[:300]]).transform([x]), reference.transform(x), atol)


@pytest.mark.parametrize("holes", [0, 0.5])
def test_the_consensus_is_pca_of_the_weighted_filled_views(holes):
    views, present = with_holes(problem(0)[0], holes)
    model = kmsa(normalize=False).fit(views)
    weights = np.repeat(model.view_weights_ * np.sqrt(present.mean(axis=0)), 2)
    joined = np.nan_to_num(np.hstack(model.transform_views(views))) * weights
    s = joined.T @ joined
    for row, known in zip(joined, np.repeat(present, 2, axis=1), strict=True):
        among = s[known][:, known]
        row[~known] = row[known] @ linalg.solve(
            among + 0.1 * among.diagonal().mean() * np.eye(len(among)), s[known][:, ~known]
        )
    plain = model.transform(views)
    assert_same_columns(plain, PCA(2).fit_transform(joined))
    assert_allclose(model.set_params(normalize=True).fit_transform(views), normalize(plain), atol=1e-9)
