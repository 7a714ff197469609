import io
import os
import subprocess
import sys
import tracemalloc
from importlib.util import find_spec
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot, rc_context
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.exceptions import NotFittedError

import mvframe
from explain.planted import NAMES, JoinedKMeans, classes, fitted
from mvframe import explain, plots
from mvframe.evaluation import neighbor_accuracy

AWKWARD = ["$x^$ and $", "_hidden", r"a\$b$"]


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def arguments():
    """The arguments of every plot, with awkward names for the views, features, samples and labels."""
    frames, y = classes(n=60)
    X = {
        new: frames[old].add_prefix("$^$").add_prefix("$^$", axis=0)
        for new, old in zip(AWKWARD, NAMES, strict=True)
    }
    kmsa, slesl = fitted("kmsa", X), fitted("slesl", X, n_clusters="auto")
    labels = np.array(AWKWARD)[y % 3]
    obs = {"kind": labels, "days": np.arange(60.0), "died": np.arange(60) % 3 > 0}
    views = mvframe.Views(X, obs=obs, coordinates=np.random.default_rng(0).random((60, 2)))
    facts = mvframe.Views(X, obs=obs)
    chances = pd.DataFrame(np.random.default_rng(0).dirichlet([1, 1, 1], 60), columns=AWKWARD)
    return {
        "calibration": [labels, chances],
        "roc": [labels, chances],
        "predicted": [obs["days"], obs["days"] + y],
        "survival_by_risk": [y, obs["days"], obs["died"]],
        "volcano": [differences := explain.differences(facts, "kind")],
        "enrichment": [explain.enrichment(differences, facts, {"$^$": X["_hidden"].columns[:5]})],
        "feature_pairs": [explain.feature_pairs(facts, *AWKWARD[:2])],
        "confusion": [labels, slesl.labels_],
        "markers": [slesl, facts],
        "survival": [explain.survival(slesl, facts, time="days", event="died")],
        "tissue": [views, "kind"],
        "variance_explained": [explain.variance_explained(kmsa, X)],
        "affinity": [slesl],
        "cluster_stability": [explain.cluster_stability(slesl, X, n_resamples=1, random_state=0)],
        "convergence": [kmsa],
        "eigenvalue_gaps": [slesl],
        "embedding": [kmsa.transform(X), labels],
        "features": [explain.cluster_features(slesl, X, top=1)],
        "retrieval": [explain.retrieve(kmsa, X, X)],
        "sample_weights": [slesl],
        "suspect_rows": [explain.suspect_rows(kmsa, X)],
        "view_agreement": [explain.view_agreement(kmsa, X)],
        "view_shares": [explain.view_shares(kmsa, X)],
        "view_tsne": [kmsa, X, AWKWARD[0], labels],
        "view_weights": [kmsa],
    }


def drawn_texts(ax):
    svg = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return [node.text for node in ElementTree.fromstring(svg.getvalue()).iterfind(".//{*}text")]


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", [name for name in plots.__all__ if name != "umap"])
def test_every_plot_draws_on_its_axes_and_leaves_names_as_text(name, arguments, ax):
    before = pyplot.get_fignums()
    assert getattr(plots, name)(*arguments[name], ax=ax) is ax
    assert ax.has_data()
    assert pyplot.get_fignums() == before
    texts = drawn_texts(ax)
    if name.startswith("view_") or name in (
        "confusion",
        "embedding",
        "features",
        "sample_weights",
        "tissue",
        "variance_explained",
    ):
        assert set(AWKWARD) <= set(texts)


def test_without_axes_a_new_figure_is_made():
    ax = plots.embedding(np.eye(3))
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_each_point_has_the_colour_of_its_label_in_the_legend(ax):
    labels = ["b", None, "a", "b", np.nan, 2.0]
    plots.embedding(np.column_stack([np.arange(6), np.ones(6)]), labels, ax=ax)
    assert legend_of(ax) == ["2", "a", "b", "no label"]
    handles = ax.get_legend().legend_handles
    key = dict(zip(legend_of(ax), (to_rgb(h.get_color()) for h in handles), strict=True))
    dots = ax.collections[0]
    colours = dots.get_facecolors()[np.argsort(dots.get_offsets()[:, 0]), :3]
    np.testing.assert_allclose(colours, [key[name] for name in ("b", "no label", "a", "b", "no label", "2")])


def test_labels_with_ids_are_matched_by_id_and_components_by_name(ax):
    Z = pd.DataFrame(np.arange(9.0).reshape(3, 3), ["a", "b", "c"], ["kmsa0", "kmsa1", "kmsa2"])
    plots.embedding(Z, pd.Series({"c": "y", "other": "x", "a": "x"}), components=("kmsa2", 0), ax=ax)
    dots = ax.collections[0]
    by_place = dict(
        zip(map(tuple, dots.get_offsets()), map(tuple, dots.get_facecolors()[:, :3]), strict=True)
    )
    x, y, unknown = (to_rgb(handle.get_color()) for handle in ax.get_legend().legend_handles)
    assert by_place == {(2, 0): x, (5, 3): unknown, (8, 6): y}
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("kmsa2", "kmsa0")
    with pytest.raises(ValueError, match="share no id"):
        plots.embedding(Z, pd.Series([1, 2, 3], [*"xyz"]), ax=ax)
    with pytest.raises(ValueError, match="two of the 3 columns"):
        plots.embedding(Z, components=(1, 3), ax=ax)


def test_a_feature_colours_the_tissue_on_a_scale(ax):
    frames = {"rna": pd.DataFrame({"CD4": [0, 1, 0, 2]}), "protein": pd.DataFrame({"CD4": [3, 0, 1, 2]})}
    views = mvframe.Views(frames, coordinates=np.arange(8.0).reshape(4, 2))
    dots = plots.tissue(views, "protein:CD4", ax=ax).collections[0]
    brightness = dots.get_facecolors()[np.argsort(dots.get_offsets()[:, 0]), 1]
    assert list(np.argsort(brightness)) == [1, 2, 3, 0]
    for color, message in [("CD4", "Several views have"), ("CD8", "no feature and no column")]:
        with pytest.raises(ValueError, match=message):
            plots.tissue(views, color, ax=ax)
    with pytest.raises(ValueError, match="two coordinates"):
        plots.tissue(mvframe.Views(frames), ax=ax)


def test_a_view_keeps_its_colour_and_a_component_its_name(arguments):
    kmsa, X, *_ = arguments["view_tsne"]
    last, (a, b, c, d) = AWKWARD[-1], Figure().subplots(4)
    features = explain.component_features(kmsa, X)
    plots.view_weights(kmsa, ax=a)
    plots.variance_explained(explain.variance_explained(kmsa, X).loc[[3], [last]], ax=b)
    plots.features(features[features["view"] == last], "kmsa2", ax=c)
    plots.view_shares(explain.view_shares(kmsa, X), ax=d)
    assert len({ax.patches[-1].get_facecolor() for ax in (a, b, c, d)}) == 1
    assert (
        [label.get_text() for label in b.get_xticklabels()] == ["kmsa2"] == [kmsa.get_feature_names_out()[2]]
    )
    assert c.get_xlabel() == "Correlation with kmsa2"


def test_the_heat_map_shows_each_marker_over_its_own_cluster(ax):
    frames, y = classes(n=60)
    frames["rna"][["m0", "m1", "m2", "m3"]] = np.eye(4)[y]
    views = mvframe.Views({"rna": frames["rna"]}, obs={"truth": y})
    plots.markers(JoinedKMeans().fit(views), views, top=1, tracks="truth", ax=ax)
    scores, strips = (image.get_array() for image in ax.images)
    np.testing.assert_array_equal(scores > 0, np.repeat(np.eye(4), 15, axis=1))
    assert [len(np.unique(strips[0, start : start + 15], axis=0)) for start in (0, 15, 30, 45)] == [1] * 4


def test_a_track_of_many_values_leaves_room_in_the_key(ax):
    views = mvframe.Views(classes(n=60)[0], obs={"site": [f"s{row % 12}" for row in range(60)]})
    plots.markers(JoinedKMeans(groups="none").fit(views), views, tracks="site", ax=ax)
    assert legend_of(ax)[:3] == ["site", "12 values", "View"]


def test_long_names_of_gene_sets_can_be_told_apart(ax):
    names = [f"GOBP_POSITIVE_REGULATION_OF_{cell}_CELL_MEDIATED_IMMUNITY" for cell in "BT"]
    table = pd.DataFrame({"target": "x", "view": "rna", "set": names, "score": [2, 1], "p": 0.1, "q": 0.1})
    shown = [label.get_text().split() for label in plots.enrichment(table, ax=ax).get_yticklabels()]
    assert shown == [name.split("_")[1:] for name in names]


def test_the_confusion_table_has_the_right_ones_on_its_diagonal(ax):
    true = pd.Series(["a", "b", "b", "c", None], [*"vwxyz"])
    plots.confusion(true, pd.Series(["a", "c", "c", "c", "a"], [*"vwxyz"])[::-1], ax=ax)
    assert {text.get_position(): text.get_text() for text in ax.texts} == {
        (0, 0): "1",
        (2, 1): "2",
        (2, 2): "1",
    }


def test_umap_keeps_the_classes_apart_or_names_its_extra(ax):
    if find_spec("umap") is None:
        with pytest.raises(ImportError, match="'umap' extra"):
            plots.umap(fitted("pcafc", [np.eye(9)]), [np.eye(9)], ax=ax)
        return
    script = """
import numpy as np, mvframe
from mvframe import evaluation, plots
y = np.arange(20) % 2
X = [8 * y[:, None] + np.random.default_rng(0).normal(size=(20, 3))]
dots = plots.umap(mvframe.build("pcafc", n_components=2).fit(X), X, y).collections[0]
print(evaluation.neighbor_accuracy(dots.get_offsets(), list(map(str, dots.get_facecolors()))))
"""
    uncompiled = os.environ | {"NUMBA_DISABLE_JIT": "1", "MPLBACKEND": "agg"}  # compiling UMAP takes a minute
    assert float(subprocess.check_output([sys.executable, "-c", script], env=uncompiled)) == 1


def test_a_million_rows_in_a_hundred_classes_stay_bounded(ax):
    plots.embedding(np.zeros((10**6, 2)), np.arange(10**6) % 100, ax=ax)
    assert len(ax.collections[0].get_offsets()) == 50_000
    assert ax.get_title() == "50,000 of 1,000,000 samples"
    assert len(np.unique(ax.collections[0].get_facecolors(), axis=0)) == 100
    assert legend_of(ax)[-1] == "and 90 more"


def test_one_column_is_spread_out(ax):
    x, y = plots.embedding(pd.Series([3.0, 1.0, 2.0]), ax=ax).collections[0].get_offsets().T
    assert sorted(x) == [1, 2, 3]
    assert len(set(y)) == 3


def test_the_affinity_is_ordered_by_cluster(ax):
    model = fitted("slesl", classes(n=60)[0])
    order = np.argsort(model.labels_, kind="stable")
    image = plots.affinity(model, ax=ax).images[0].get_array()
    np.testing.assert_allclose(image, model.affinity_.toarray()[order][:, order])


def test_a_large_affinity_is_never_dense(ax):
    n, model = 100_000, JoinedKMeans().fit(classes()[0])
    model.labels_, model.affinity_ = np.arange(n) % 2, sparse.eye_array(n, k=2) + sparse.eye_array(n, k=-2)
    tracemalloc.start()
    image = plots.affinity(model, ax=ax).images[0].get_array()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * n
    assert image[:100, 100:].max() == 0 < image.diagonal().min()


def test_the_plots_of_a_fit_show_its_numbers():
    frames, _ = classes(n=60)
    frames["rna"].iloc[:10] = np.nan
    kmsa, slesl = fitted("kmsa", frames), fitted("slesl", frames, n_clusters="auto")
    a, b, c, d, e = Figure().subplots(5)
    assert [bar.get_width() for bar in plots.view_weights(kmsa, ax=a).patches] == list(kmsa.view_weights_)
    np.testing.assert_array_equal(plots.convergence(kmsa, ax=b).lines[0].get_ydata(), kmsa.objective_history_)
    np.testing.assert_array_equal(
        plots.convergence(slesl, ax=c).lines[0].get_ydata(), slesl.residual_history_
    )
    strip = plots.sample_weights(slesl, ax=d).collections[0].get_offsets()[:, 0]
    np.testing.assert_array_equal(strip, slesl.sample_weights_[10:, 0])
    tallest = max(plots.eigenvalue_gaps(slesl, ax=e).patches, key=lambda bar: bar.get_height())
    assert tallest.get_center()[0] == pytest.approx(slesl.n_clusters_)


@pytest.mark.parametrize("after", [False, True])
def test_tsne_maps_a_bounded_sample_of_present_rows_and_keeps_the_classes_apart(after, ax):
    frames, y = classes()
    frames["rna"].iloc[:30] = np.nan
    plots.view_tsne(fitted("kmsa", frames), frames, "rna", y, after=after, max_samples=80, ax=ax)
    dots = ax.collections[0]
    assert len(dots.get_offsets()) == 80
    assert neighbor_accuracy(dots.get_offsets(), [str(colour) for colour in dots.get_facecolors()]) > 0.95


def test_the_retrieval_curve_adds_up_the_ranks_of_own_ids(ax):
    matches = pd.DataFrame({"query": list("aabbccdd"), "rank": [1, 2] * 4, "match": list("ababdadc")})
    assert list(plots.retrieval(matches, ax=ax).lines[0].get_ydata()) == [0.5, 0.75]


def test_errors_name_the_cause(arguments, ax):
    kmsa, X, *_ = arguments["view_tsne"]
    with pytest.raises(ValueError, match="This KMSA has no affinity_"):
        plots.affinity(kmsa, ax=ax)
    with pytest.raises(NotFittedError):
        plots.view_weights(mvframe.build("kmsa"), ax=ax)
    with pytest.raises(ValueError, match="one label for each of the 3 samples"):
        plots.embedding(np.eye(3), [1, 2], ax=ax)
    with pytest.raises(ValueError, match="one dense embedding"):
        plots.embedding(kmsa.transform_views(X), ax=ax)
    with pytest.raises(ValueError, match="There is no view 'dna'"):
        plots.view_tsne(kmsa, X, "dna", ax=ax)
    with pytest.raises(ValueError, match="no cluster 99"):
        plots.features(*arguments["features"], 99, ax=ax)
