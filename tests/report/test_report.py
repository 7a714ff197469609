import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import mvframe
from explain.planted import NAMES, FirstColumns, JoinedKMeans, classes, fitted
from mvframe import explain
from mvframe.io.reading import Dataset
from mvframe.report import render_report
from report.quick import skip_layout_and_tsne

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(autouse=True)
def quick_maps(request, monkeypatch):
    if "real_maps" not in request.fixturenames:
        skip_layout_and_tsne(monkeypatch)


@pytest.fixture
def real_maps():
    """Turns `quick_maps` off."""


class Page(HTMLParser):
    """A report as a browser would take it: its tags, its links, and each section's pieces of text."""

    def __init__(self, *args, **options):
        super().__init__()
        self.tags, self.links, self.sections = set(), [], {"top": []}
        self.html = render_report(*args, **options)
        self.feed(self.html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        if tag == "section":
            self.sections[dict(attrs)["id"]] = []

    def handle_data(self, data):
        if data.strip():
            list(self.sections.values())[-1].append(data)

    def cells_after(self, section, cell, count=1):
        texts = self.sections[section]
        return texts[texts.index(cell) + 1 :][:count]

    def text(self, section):
        return " ".join(self.sections[section])

    def picture_texts(self):
        pictures = [
            base64.b64decode(link.partition(",")[2]) for link in self.links if link.startswith("data:")
        ]
        return {node.text for svg in pictures for node in ElementTree.fromstring(svg).iterfind(".//{*}text")}


def dataset(frames, labels=None, notes=()):
    return Dataset(views=mvframe.Views(frames), labels=labels, notes=notes)


def test_a_clustering_gets_every_section_with_the_models_numbers():
    frames, y = classes(n=60)
    frames["lipid"].iloc[:7] = np.nan
    labels = np.where(np.arange(60) < 5, np.nan, y // 2)
    model = fitted("slesl", frames, n_clusters="auto")
    stability = pd.DataFrame({"jaccard": [0.11, 0.22, 0.33, 0.44]})
    page = Page(model, dataset(frames, labels), stability=stability, warnings=["twice", UserWarning("twice")])

    assert "60 samples in 4 clusters" in page.sections["top"]
    assert page.sections["warnings"].count("twice") == 1
    assert page.cells_after("the-data", "lipid", 3) == ["12", "53", "7"]
    counts = [np.sum(group[model.labels_ == 3]) for group in (labels == 0, labels == 1, np.isnan(labels))]
    confidence = f"{model.confidence_[model.labels_ == 3].mean():.2f}"
    assert page.sections["the-clusters"][-8:-1] == ["3", "15", *map(str, counts), confidence, "0.44"]
    assert page.cells_after("how-many-clusters", "p", 2) == ["2", f"{model.tree_p_[0]:.2g}"]
    ari = adjusted_rand_score(labels[5:], model.labels_[5:])
    assert page.cells_after("match-with-the-labels", "ARI") == [f"{ari:.3f}"]
    assert explain.cluster_features(model, frames)["feature"][0] in page.text(
        "features-that-mark-the-clusters"
    )
    assert {"Clusters after the split", "Share"} <= page.picture_texts()
    assert {link[1:] for link in page.links if link.startswith("#")} == set(page.sections) - {"top"}


def test_users_text_stays_text_and_nothing_is_fetched():
    odd = '<u a="b">&amp; $^$ {0} 遺伝子'
    frames, y = classes(n=24)
    frames = {odd + name: frames[name].add_prefix(odd).add_prefix(odd, axis=0) for name in NAMES[:2]}
    labels = np.array([odd, "bell\a"], object)[y % 2]
    page = Page(fitted("kmsa", frames), dataset(frames, labels, [odd]), command=odd, warnings=[odd])
    assert not page.tags & {"u", "script", "link", "iframe"}
    assert all(link.startswith(("#", "data:image/")) for link in page.links)
    assert not re.search(r"url\(|@import", page.html)
    for section in ("warnings", "the-data", "methods"):
        assert odd in page.sections[section]
    assert f"  {odd}rna" in page.text("features-that-follow-the-components")
    assert f"{odd}rna (" in page.text("methods")
    assert {odd, f"{odd}rna"} <= page.picture_texts()


def test_a_supervised_fit_says_that_it_has_seen_the_labels():
    frames, y = classes(n=24)
    frames = {"rna": frames["rna"]}
    for graph, has_seen in (("lda", True), ("pca", False)):
        page = Page(mvframe.build("kmsa", graph=graph, n_components=2).fit(frames, y), dataset(frames, y))
        assert ("has seen these labels" in page.text("match-with-the-labels")) == has_seen
        assert "no seed" in page.text("methods")


@pytest.mark.parametrize("method", [FirstColumns, JoinedKMeans])
def test_a_third_partys_method_gets_what_applies(method):
    X = [frame.to_numpy() for frame in classes(n=24)[0].values()][:2]
    page = Page(method().fit(X), X)
    assert {"map-of-the-samples", "what-each-view-adds", "checks", "methods"} <= set(page.sections)
    assert not {"warnings", "match-with-the-labels"} & set(page.sections)
    assert ("the-clusters" in page.sections) == (method is JoinedKMeans)


@pytest.mark.parametrize(("method", "n"), [("kmsa", 9), ("slesl", 1)])
def test_a_loaded_model_reports_on_new_samples_that_lack_views(method, n, tmp_path, real_maps):
    frames, _ = classes(n=60)
    mvframe.save(fitted(method, {name: frame[n:] for name, frame in frames.items()}), tmp_path / "m.mvf")
    page = Page(mvframe.load(tmp_path / "m.mvf"), {"lipid": frames["lipid"][:n]})
    assert f"{n} sample" in page.sections["top"][0]
    assert page.cells_after("the-data", "rna", 3) == ["12", "0", str(n)]
    assert "least-trusted-samples" not in page.sections


def test_tiny_data_with_a_constant_view_gives_the_same_page_twice_and_leaves_matplotlib_alone():
    X = [np.array([[0.0], [1.0], [3.0]]), np.ones((3, 2))]
    with pytest.warns(UserWarning, match="constant"):
        model = fitted("kmsa", X, n_components=1)
    page = Page(model, dataset(X, np.array([None] * 3)))
    with matplotlib.rc_context({"font.size": 30}):
        assert render_report(model, dataset(X, np.array([None] * 3))) == page.html
        assert matplotlib.rcParams["font.size"] == 30
    assert "left out" in page.text("the-data")


def test_many_samples_and_labels_give_a_small_page():
    X = {"rna": np.random.default_rng(0).random((30_000, 1))}
    page = Page(JoinedKMeans(n_clusters=25).fit(X), dataset(X, np.arange(30_000) % 100))
    assert "Based on 10,000 random samples" in page.text("map-of-the-samples")
    assert "Commonest label" in page.sections["the-clusters"]
    assert len(page.html) < 3e6


def test_a_given_embedding_is_used_and_checked():
    rna = classes(n=24)[0]["rna"]
    model = FirstColumns().fit(rna)
    page = Page(model, rna, embedding=rna[["rna7"]])
    assert "+1.00  rna7" in page.text("features-that-follow-the-components")
    with pytest.raises(ValueError, match="one row for each of the 24 samples"):
        render_report(model, rna, embedding=np.eye(3))


def test_the_methods_paragraph_says_what_was_done():
    frames, _ = classes(n=24)
    views = mvframe.Views(frames, obs={"age": np.arange(24.0)})
    text = Page(mvframe.build("kmsa", graph="lpp", n_components=2, adjust="age").fit(views), views).text(
        "methods"
    )
    for part in (
        "24 samples",
        "z-scored",
        "effects of age",
        "graph='lpp'",
        "Wang",
        f"mvframe {mvframe.__version__}",
    ):
        assert part in text
