"""What "stack" and "panel" promise, on data whose right answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

import mvframe
from samples import make_counts, make_views, with_holes

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
both = pytest.mark.parametrize("method", ["stack", "panel"])
NAMES = np.array(["basal", "her2", "luminal"], object)


def build(method, **options):
    return mvframe.build(method, random_state=0, **options)


def gaussians(n, shift, seed=0, shares=(1 / 3, 1 / 3, 1 / 3)):
    """Class c is higher in a{c} and b{c}; all else is noise. Also the true probabilities, by Bayes' rule."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n, p=shares)
    tables = {
        name: rng.normal(size=(n, 8)) + shift * (name != "noise") * np.eye(3, 8)[y]
        for name in ("a", "b", "noise")
    }
    truth = softmax(shift * (tables["a"] + tables["b"])[:, :3] + np.log(shares), axis=1)
    return mvframe.Views({name: pd.DataFrame(x).add_prefix(name) for name, x in tables.items()}), y, truth


def frames_of(views):
    return {
        name: pd.DataFrame(x, columns=own)
        for name, x, own in zip(views.names, views.arrays, views.columns, strict=True)
    }


def test_a_panel_is_lda_on_the_features_that_a_sample_has():
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 3
    x = (rng.normal(size=(3000, 4)) + np.eye(3, 4)[y]) @ (np.eye(4) + 0.3)
    found = build("panel").fit([x[:, :3], x[:, 3:]], y).predict_proba([x[:200, :3], None])
    np.testing.assert_allclose(
        found, LinearDiscriminantAnalysis().fit(x[:, :3], y).predict_proba(x[:200, :3]), atol=0.02
    )


@both
def test_twenty_samples_of_noise_give_no_worth_and_no_confidence(method):
    rng, worth, sure = np.random.default_rng(0), [], []
    for _ in range(12):
        views = mvframe.Views(list(rng.normal(size=(2, 70, 300))))
        model = build(method).fit(views[:20], np.arange(20) % 2)
        sure.append(model.predict_proba(views[20:]).max(axis=1) > 0.9)
        worth.append(getattr(model, "view_worth_", 0.5))
    assert np.mean(sure) < 0.05
    assert abs(np.mean(worth) - 0.5) < 0.08


@both
@pytest.mark.parametrize("groups", ["mouse", None])
def test_the_samples_of_one_subject_do_not_vouch_for_each_other(method, groups):
    rng, cage, worth, sure = np.random.default_rng(0), np.arange(120) // 4, [], []
    for _ in range(4):
        x = rng.normal(size=(30, 200))[cage] + 0.3 * rng.normal(size=(120, 200))
        views = mvframe.Views([x[:, :100], x[:, 100:]], obs={"mouse": cage} if groups else None)
        model = build(method, groups=groups).fit(views, cage % 2)
        sure.append(model.predict_proba(list(rng.normal(size=(2, 100, 100)))).max(axis=1) > 0.9)
        worth.append(getattr(model, "view_worth_", 0.5))
    assert np.mean(sure) < 0.05
    assert np.mean(worth) < 0.62


def test_a_few_donors_with_all_types_of_cells_cost_no_confidence():
    views, y, _ = gaussians(650, 4)
    views = mvframe.Views(views.arrays, obs={"donor": np.arange(650) % 3})
    model = build("stack", groups="donor").fit(views[:450], y[:450])
    assert model.predict_proba(views[450:])[np.arange(200), y[450:]].mean() > 0.97


@pytest.mark.parametrize("option", ["batch", "adjust"])
def test_removing_the_effect_of_balanced_plates_gives_no_label_away(option):
    rng = np.random.default_rng(0)
    views = mvframe.Views(
        list(rng.normal(size=(2, 120, 1500))), obs={"plate": (np.arange(120) // 6).astype(str)}
    )
    model = build("stack", groups="none", **{option: "plate"}).fit(views, np.arange(120) % 2)
    assert model.view_worth_.to_numpy().max() < 0.65


def test_a_saved_model_holds_nothing_like_a_training_row(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(30) % 2
    x = rng.normal(size=(30, 200)) + 0.5 * np.outer(y, rng.normal(size=200))
    mvframe.save(build("stack", scaling="none").fit([x], y), tmp_path / "m.mvf")
    with np.load(tmp_path / "m.mvf") as file:
        tables = [file[name] for name in file if name != "model.json" and file[name].ndim == 2]
    (axes,) = [own[:200] for own in tables if len(own) == 201]
    rebuilt = [axes[:, : own.shape[1]] @ own.T for own in tables if len(own) == 200 > own.shape[1]]
    assert np.abs(np.corrcoef(x, np.hstack([axes, *rebuilt]).T)[:30, 30:]).max() < 0.8
    assert not any(30 in own.shape for own in tables)


@pytest.mark.parametrize("method", ["stack", "panel", "regress"])
def test_a_model_that_learned_from_one_sample_alone_is_saved_only_if_that_is_allowed(method, tmp_path):
    model = build(method).fit(make_views()[0], np.append(50, np.arange(59) % 2))
    with pytest.raises(ValueError, match="one sample.*include_samples"):
        mvframe.save(model, tmp_path / "m.mvf")


def test_weights_of_a_score_go_by_id():
    views, y, _ = gaussians(60, 0.5)
    ids = pd.Index([f"s{row}" for row in range(60)])
    tables, weights = [pd.DataFrame(x, ids) for x in views.arrays], pd.Series(np.arange(60.0), ids)
    model = build("stack").fit(tables, y)
    expected = np.average(model.predict(tables) == y, weights=weights)
    assert model.score(tables, pd.Series(y, ids)[::-1], weights[::-1]) == pytest.approx(expected)


@both
def test_probabilities_are_close_to_the_true_ones(method):
    views, y, truth = gaussians(1400, 1.2, shares=(0.5, 0.3, 0.2))
    found = build(method).fit(views[:400], y[:400]).predict_proba(views[400:])
    accuracy = np.mean(found.argmax(axis=1) == y[400:])
    assert accuracy > np.mean(truth.argmax(axis=1)[400:] == y[400:]) - 0.04
    assert abs(found.max(axis=1).mean() - accuracy) < 0.04
    assert np.abs(found - truth[400:]).mean() < 0.08


@both
def test_labels_without_a_signal_give_chance_and_no_confidence(method):
    rng = np.random.default_rng(0)
    views, y = mvframe.Views(list(rng.normal(size=(2, 200, 300)))), np.arange(200) % 2
    assert 0.35 < cross_val_score(build(method), views[:100], y[:100], cv=3).mean() < 0.65
    assert build(method).fit(views[:100], y[:100]).predict_proba(views[100:]).max(axis=1).mean() < 0.65


@both
def test_text_labels_with_gaps_missing_views_and_a_saved_model(method, tmp_path):
    arrays, y = make_views(150)
    views, labels = mvframe.Views(with_holes(arrays)[0]), NAMES[y]
    labels[::4] = None
    mvframe.save(model := build(method).fit(views[:100], labels[:100]), tmp_path / "m.mvf")
    loaded = mvframe.load(tmp_path / "m.mvf")
    assert list(loaded.classes_) == list(NAMES)
    assert loaded.score(views[100:], labels[100:]) > 0.95
    assert np.mean(loaded.predict([None, None, arrays[2][100:]]) == NAMES[y[100:]]) > 0.9
    np.testing.assert_array_equal(loaded.predict_proba(views), model.predict_proba(views))
    np.testing.assert_array_equal(loaded.is_novel(views), model.is_novel(views))


@both
def test_labels_with_ids_are_matched_by_id(method):
    arrays, y = make_views()
    ids = [f"s{row}" for row in range(60)]
    views = [pd.DataFrame(x, ids) for x in arrays]
    assert list(build(method).fit(views, pd.Series(NAMES[y], ids)[::-1]).predict(views)) == list(NAMES[y])


@both
def test_sparse_counts(method):
    arrays, y = make_counts(150)
    views = mvframe.Views(arrays)
    assert build(method).fit(views[:100], y[:100]).score(views[100:], y[100:]) > 0.8
    assert all(map(sparse.issparse, views.arrays))


@both
def test_class_weights_move_the_decision_to_the_rare_class(method):
    views, y, _ = gaussians(700, 0.9, shares=(0.75, 0.15, 0.1))
    found = {
        name: np.mean(
            build(method, class_weight=weight).fit(views[:300], y[:300]).predict(views[300:][y[300:] == 2])
            == 2
        )
        for name, weight in {"plain": None, "balanced": "balanced", "given": {2: 10}}.items()
    }
    assert min(found["balanced"], found["given"]) > found["plain"] + 0.15


@both
def test_a_new_site_is_corrected(method):
    views, y, _ = gaussians(300, 2.5)
    site = np.arange(300) // 100
    shifted = [x + 5 * np.eye(3, 8)[site] for x in views.arrays]
    views = mvframe.Views(shifted, obs=pd.DataFrame({"site": NAMES[site]}))
    plain, corrected = (
        build(method, batch=batch, align_scale=False).fit(views[:200], y[:200]).score(views[200:], y[200:])
        for batch in (None, "site")
    )
    assert corrected > 0.9 > plain + 0.1


@both
def test_links_help_to_label_the_other_nodes(method):
    views, y, _ = gaussians(240, 1.3)
    views = mvframe.Views([views.arrays[0][:, :3]])
    is_linked = np.random.default_rng(1).random((240, 240)) < np.where(y[:, None] == y, 0.08, 0.003)
    linked = mvframe.Views(views.arrays, links={"cites": sparse.csr_array(is_linked * 1.0)})
    labels = np.where(np.arange(240) < 120, y, np.nan)
    plain, helped = (np.mean((build(method).fit(X, labels).predict(X) == y)[120:]) for X in (views, linked))
    assert helped > plain + 0.1


@both
def test_a_class_that_the_fit_never_saw_is_flagged(method):
    arrays, y = make_views(400, n_classes=4, noise=0.3)
    views, is_training = mvframe.Views(arrays), (np.arange(400) < 240) & (y < 3)
    flags = build(method).fit(views[is_training], y[is_training]).is_novel(views[240:])
    assert flags[y[240:] == 3].mean() > 0.9
    assert flags[y[240:] < 3].mean() < 0.06


@both
def test_dask_arrays_give_the_same_probabilities(method):
    dask = pytest.importorskip("dask.array")
    arrays, y = make_views()
    lazy = [dask.from_array(x, chunks=(25, -1)) for x in arrays]
    found = build(method).fit(lazy, y).predict_proba(lazy)
    np.testing.assert_allclose(found.compute(), build(method).fit(arrays, y).predict_proba(arrays), atol=1e-5)


def test_of_many_samples_all_count_and_not_only_those_that_tune_the_model():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(8000, 2)), np.arange(8000) % 2
    x[:, 0] += 3 * y
    x[:4], y[:4] = x[:4] / 10 + [1.5, 6], 2
    model = build("stack").fit([x[:7000]], y[:7000])
    assert np.mean(model.predict([x[7000:]]) == (x[7000:, 0] > 1.5)) > 0.98
    assert model.predict([np.array([[1.5, 6.0]])]) == 2


def test_view_worth_tells_a_view_of_noise():
    views, y, _ = gaussians(300, 1.5)
    worth = build("stack").fit(views, y).view_worth_
    # One view allows 0.77 and both allow 0.89, by numerical integration.
    np.testing.assert_allclose(worth["alone"], [0.77, 0.77, 0.35], atol=0.07)
    np.testing.assert_allclose(worth["without"], [0.77, 0.77, 0.89], atol=0.07)
    np.testing.assert_allclose(worth["with_all"], 0.89, atol=0.07)


def test_a_panel_finds_the_markers_and_needs_nothing_else():
    views, y, _ = gaussians(300, 2)
    model = build("panel", n_features=6).fit(views, y)
    panel, tables = model.features_, frames_of(views)
    assert set(zip(panel["feature"], panel["class"], strict=True)) == {
        (f"{v}{c}", c) for v in "ab" for c in range(3)
    }
    assert (panel["weight"] > 0).all()
    chosen = {name: tables[name].iloc[:, 2::-1] for name in "ab"}
    for X in (chosen, pd.concat(chosen.values(), axis=1)):
        np.testing.assert_allclose(model.predict_proba(X), model.predict_proba(views))
    with pytest.raises(ValueError, match="lacks features that Panel uses: 'a0'"):
        model.predict({"a": tables["a"].iloc[:, 1:]})


@pytest.mark.parametrize(
    ("method", "options", "labels", "message"),
    [
        ("stack", {}, None, "requires y"),
        ("stack", {}, np.zeros(60), "only one class"),
        ("stack", {}, 30 + np.arange(60) % 41, "like ages"),
        ("panel", {}, np.arange(60) % 3 + 0.5, "continuous"),
        ("stack", {"class_weight": "even"}, np.arange(60) % 3, "'balanced' or a weight"),
        ("stack", {"class_weight": {7: 2}}, np.arange(60) % 3, "names '7'"),
        ("panel", {"class_weight": {0: -1}}, np.arange(60) % 3, "above zero"),
        ("panel", {"n_features": 25}, np.arange(60) % 3, "have 24 features"),
    ],
)
def test_mistakes_are_named(method, options, labels, message):
    with pytest.raises(ValueError, match=message):
        build(method, **options).fit(make_views()[0], labels)
