"""The parts give the right numbers, and work through build, a saved model and the command line."""

import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mvframe_example.graph import Mutual
from mvframe_example.kernel import Cauchy
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.gaussian_process.kernels import RationalQuadratic
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.preprocessing import scale

import mvframe
from mvframe.plugin import Rows, View

X, Y = load_wine(return_X_y=True)
VIEWS = [X[:, :6], X[:, 6:]]
MODELS = [("kmsa", {"graph": "mutual", "kernel": "cauchy"}), ("balanced_pca", {})]


def run(folder, command):
    program = Path(sysconfig.get_path("scripts"), "mvframe")
    done = subprocess.run([program, *command.split()], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_mutual_links_only_samples_that_chose_each_other():
    view = View(name="wine", x=Rows.of(X), width=X.shape[1], y=None, rng=np.random.default_rng(0))
    chosen = kneighbors_graph(X, 4).toarray()
    links = chosen * chosen.T / 4
    np.testing.assert_allclose(Mutual(n_neighbors=4).build(view).P.toarray(), np.diag(links.sum(1)) - links)


def test_cauchy_is_a_rational_quadratic_kernel():
    np.testing.assert_allclose(Cauchy(bandwidth=2.0)(X[:5], X), RationalQuadratic()(X[:5], X))


def test_balanced_pca_is_pca_of_the_balanced_views():
    expected = PCA(3).fit_transform(np.hstack([x / np.linalg.norm(x, 2) for x in map(scale, VIEWS)]))
    found = mvframe.build("balanced_pca", n_components=3).fit_transform(VIEWS)
    np.testing.assert_allclose(found, expected, atol=1e-10)
    with pytest.raises(ValueError, match="n_components=14 is too many: the data has 13"):
        mvframe.build("balanced_pca", n_components=14).fit(VIEWS)


@pytest.mark.parametrize(("method", "options"), MODELS)
def test_a_saved_model_separates_the_wines(method, options, tmp_path):
    model = mvframe.build(method, n_components=3, random_state=0, **options).fit(VIEWS)
    mvframe.save(model, tmp_path / "model.mvf")
    embedding = mvframe.load(tmp_path / "model.mvf").transform(VIEWS)
    np.testing.assert_allclose(embedding, model.transform(VIEWS))
    assert cross_val_score(KNeighborsClassifier(), embedding, Y).mean() > 0.9


def test_the_installed_command_fits_saves_and_applies(tmp_path):
    method, options = MODELS[0]
    for name, x in zip("ab", VIEWS, strict=True):
        table = pd.DataFrame(x).add_prefix(name).add_prefix("wine", axis=0)
        table.to_csv(tmp_path / f"{name}.csv", index_label="id")
    settings = " ".join(f"--set {name}={value}" for name, value in options.items())
    run(tmp_path, f"embed a.csv b.csv --method {method} {settings} -o z.csv --save-model model.mvf")
    run(tmp_path, "apply model.mvf a.csv b.csv -o again.csv")
    expected = mvframe.build(method, **options).fit_transform(VIEWS)
    for name in ("z.csv", "again.csv"):
        np.testing.assert_allclose(pd.read_csv(tmp_path / name, index_col=0), expected, atol=1e-5)


def test_the_command_line_lists_the_parts(tmp_path):
    listing = run(tmp_path, "plugins")
    assert all(name in listing for name in ("mutual", "cauchy", "balanced_pca"))


@pytest.mark.parametrize(
    ("command", "method", "outcome"),
    [("regress", "bayes", "--target alcohol"), ("risk", "cox", "--survival years,spoiled")],
)
def test_a_predictor_fits_saves_applies_and_reports(tmp_path, command, method, outcome):
    ids = pd.Index([f"sample{row}" for row in range(len(X))], name="id")
    pd.DataFrame(X[:, 1:], ids).add_prefix("feature").to_csv(tmp_path / "wine.csv")
    facts = {"alcohol": X[:, 0], "years": X[:, 0] - 10, "spoiled": np.arange(len(X)) % 4 > 0}
    pd.DataFrame(facts, ids).to_csv(tmp_path / "facts.csv")
    inputs = f"wine.csv --obs facts.csv {outcome}"
    run(tmp_path, f"{command} {inputs} --method {method} --save-model m.mvf --report r.html")
    run(tmp_path, f"apply m.mvf {inputs} -o new.csv")
    found = pd.read_csv(tmp_path / "new.csv", index_col=0).iloc[:, 0]
    assert np.corrcoef(found, X[:, 0])[0, 1] * (1 if command == "regress" else -1) > 0.7
    assert "Cross-validated" in (tmp_path / "r.html").read_text("utf-8")
