"""npe, mfa and lfda against dense statements of their definitions."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.manifold._locally_linear import barycenter_kneighbors_graph
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

import mvframe
from mvframe.graphs.supervised import LFDA, MFA
from mvframe.graphs.unsupervised import NPE
from mvframe.plugin import Rows, View

GRAPHS = [NPE, MFA, LFDA]


def view_of(x, y):
    return View(name="v", x=Rows.of(x), width=x.shape[1], y=np.asarray(y), rng=np.random.default_rng(0))


def matrices(builder, x, y):
    graph = builder.build(view_of(x, y))
    return np.array([graph.P @ np.eye(len(y)), graph.B @ np.eye(len(y))])


def sample(width=5):
    """Classes of 1, 3, 12 and 24 samples, shuffled."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1, 2, 3], [1, 3, 12, 24]))
    return rng.standard_normal((len(y), width)) + y[:, None] / 2, y


def laplacian(weights):
    return np.diag(weights.sum(axis=1)) - weights


def chosen(x, allowed, k):
    """Whether j is among the k nearest of those that i may choose."""
    allowed = allowed & ~np.eye(len(x), dtype=bool)
    ranks = np.where(allowed, cdist(x, x), np.inf).argsort(axis=1).argsort(axis=1)
    return allowed & (ranks < k)


@pytest.mark.parametrize("width", [5, 90])
@pytest.mark.parametrize(("options", "k"), [({}, 10), ({"n_neighbors": 3}, 3)])
def test_npe_rebuilds_samples_as_scikit_learn_does(width, options, k):
    x, y = sample(width)
    residual = np.eye(len(x)) - barycenter_kneighbors_graph(x, k).toarray()
    expected = [residual.T @ residual, np.eye(len(x)) - 1 / len(x)]
    np.testing.assert_allclose(matrices(NPE(**options), x, y), expected, atol=1e-8)


@pytest.mark.parametrize("width", [5, 90])
@pytest.mark.parametrize(("options", "k1", "k2"), [({}, 5, 20), ({"n_neighbors": 2, "n_rivals": 3}, 2, 3)])
def test_mfa_links_nearest_classmates_and_nearest_rivals(width, options, k1, k2):
    x, y = sample(width)
    same = y[:, None] == y
    within, between = (laplacian(1.0 * (s | s.T)) for s in (chosen(x, same, k1), chosen(x, ~same, k2)))
    np.testing.assert_allclose(matrices(MFA(**options), x, y), [within, within + between])


@pytest.mark.parametrize("width", [5, 90])
@pytest.mark.parametrize(("options", "k"), [({}, 7), ({"n_neighbors": 23}, 23)])
def test_lfda_has_the_local_scatters(width, options, k):
    x, y = sample(width)
    n, same, distances = len(y), y[:, None] == y, cdist(x, x)
    links = chosen(x, same, k)
    reach = np.where(links.any(axis=1), (distances * links).max(axis=1), 1)
    affinity = np.exp(-(distances**2) / np.outer(reach, reach)) * (links | links.T)
    sizes = same.sum(axis=1)
    within = laplacian(affinity / sizes)
    between = laplacian(np.where(same, affinity * (1 / n - 1 / sizes), 1 / n))
    expected = [within * (n - 4) / np.trace(within), within + between]
    np.testing.assert_allclose(matrices(LFDA(**options), x, y), expected, atol=1e-6)


@pytest.mark.parametrize("builder", GRAPHS)
@pytest.mark.parametrize("width", [8, 60])
def test_tied_distances_are_not_settled_by_row_order_or_storage(builder, width):
    rng = np.random.default_rng(0)
    x = np.unique(1.0 * (rng.random((50, width)) < 0.3), axis=0)
    y, order = rng.integers(3, size=len(x)), rng.permutation(len(x))
    expected = matrices(builder(), x, y)[:, order][:, :, order]
    np.testing.assert_allclose(matrices(builder(), x[order], y[order]), expected, atol=1e-5)
    np.testing.assert_allclose(matrices(builder(), sparse.csr_array(x[order]), y[order]), expected, atol=1e-5)


@pytest.mark.parametrize("builder", GRAPHS)
def test_the_scale_of_a_view_does_not_matter(builder):
    x, y = sample()
    np.testing.assert_allclose(matrices(builder(), 1e-9 * x, y), matrices(builder(), x, y), atol=1e-5)


@pytest.mark.parametrize("graph", ["npe", "mfa", "lfda"])
@pytest.mark.parametrize(
    ("rows", "y"),
    [([0, 1, 2], "aab"), ([0] * 15 + [1] * 15 + [2], "a" * 15 + "b" * 16), ([0] * 30 + [1], "ab" * 15 + "c")],
    ids=["three samples", "classes of copies", "copies across classes"],
)
def test_degenerate_data_is_embedded(graph, rows, y):
    x = sample()[0][rows]
    embedding = mvframe.build("kmsa", graph=graph).fit_transform([x, x**2], list(y))
    assert np.isfinite(embedding).all()
    assert not np.allclose(embedding[0], embedding[-1])


@pytest.mark.parametrize(
    ("builder", "option", "limit"),
    [(NPE, "n_neighbors", 39), (MFA, "n_neighbors", 23), (MFA, "n_rivals", 39), (LFDA, "n_neighbors", 23)],
)
def test_a_count_past_the_limit_is_refused(builder, option, limit):
    assert np.isfinite(matrices(builder(**{option: limit}), *sample())).all()
    with pytest.raises(ValueError, match=f"{option}={limit + 1} is too many.* at most {limit}"):
        matrices(builder(**{option: limit + 1}), *sample())


@pytest.mark.parametrize("builder", [MFA, LFDA])
def test_labels_without_a_pair_are_refused(builder):
    with pytest.raises(ValueError, match="Every class has only one sample"):
        matrices(builder(), sample()[0], np.arange(40).astype(str))


@pytest.mark.parametrize("builder", GRAPHS)
def test_ridge_reaches_the_graph(builder):
    assert builder(ridge=0.7).build(view_of(*sample())).ridge == 0.7


@pytest.mark.parametrize("builder", GRAPHS)
def test_one_huge_class_needs_no_square_array(builder):
    n = 8000
    x = np.random.default_rng(0).standard_normal((n, 4))
    view = view_of(x, np.arange(n) < 10)
    builder().build(view)  # compiling takes memory of its own
    tracemalloc.start()
    graph = builder().build(view)
    forms = [x.T @ (operator @ x) for operator in (graph.P, graph.B)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n  # an eighth of a square of doubles
    assert all(np.trace(form) > 0 for form in forms)


@pytest.mark.parametrize("graph", ["npe", "mfa", "lfda"])
def test_accuracy_on_msrc(graph, shared_data):
    with np.load(shared_data / "benchmarks" / "MSRC-v1.npz") as file:
        views, y = mvframe.Views([file[name] for name in file.files if name != "y"]), file["y"]
    train, test, y_train, y_test = train_test_split(views, y, train_size=0.5, stratify=y, random_state=0)
    model = mvframe.build("kmsa", graph=graph, n_components=6, random_state=0).fit(train, y_train)
    classifier = KNeighborsClassifier(1).fit(model.transform(train), y_train)
    assert classifier.score(model.transform(test), y_test) > 0.7
