import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import mvframe
from explain.planted import NAMES, FirstColumns, JoinedKMeans, classes, fitted
from mvframe import explain

seeds = st.integers(0, 10_000)


def mix_up(frames, y, seed):
    """Give three samples the row of a sample from another class, each in another view."""
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(y), 3, replace=False)
    for name, row in zip(NAMES, rows, strict=True):
        frames[name].iloc[row] = frames[name].iloc[rng.choice(np.flatnonzero(y != y[row]))]
    return {(f"s{row}", name) for name, row in zip(NAMES, rows, strict=True)}


def flagged(suspects):
    low = suspects[suspects["trust"] < 0.5]
    return set(zip(low["id"], low["view"], strict=True))


@pytest.mark.parametrize("method", ["kmsa", "slesl"])
@settings(max_examples=4)
@given(seeds)
def test_planted_mix_ups_are_flagged(method, seed):
    frames, y = classes(seed=seed)
    planted = mix_up(frames, y, seed)
    found = flagged(explain.suspect_rows(fitted(method, frames), frames, top=None))
    assert planted <= found
    assert len({id_ for id_, _ in found}) <= 6


def test_mix_ups_are_flagged_among_many_samples_in_bounded_memory():
    frames, y = classes(n=9000)
    planted = mix_up(frames, y, 0)
    views = mvframe.Views(frames)
    model = fitted("pcafc", views)
    explain.suspect_rows(model, views[:50])  # compiles
    tracemalloc.start()
    found = explain.suspect_rows(model, views)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert planted <= flagged(found)
    assert peak < 9000**2 / 2


def test_a_models_own_weights_are_used_and_absent_rows_are_no_suspects():
    frames, _ = classes()
    frames["rna"].iloc[:10] = np.nan
    frames["lipid"].iloc[:2] = np.nan
    model = fitted("slesl", frames)
    found = explain.suspect_rows(model, frames, top=None)
    assert len(found) == 360 - 10 - 2 - 2  # two samples are left with one view, which nothing can judge
    weights = pd.DataFrame(model.sample_weights_, frames["rna"].index, NAMES)
    assert found["trust"].tolist() == [
        weights.loc[id_, view] for id_, view, _ in found.itertuples(index=False)
    ]
    assert found["trust"].is_monotonic_increasing
    assert found["trust"].min() > 0


def test_weights_that_are_all_equal_give_way_to_the_codes():
    frames, y = classes()
    planted = mix_up(frames, y, 0)
    assert planted <= flagged(explain.suspect_rows(fitted("slesl", frames, pace="none"), frames))


@pytest.mark.parametrize("change", ["other samples", "other order"])
def test_training_weights_are_never_pinned_on_other_rows(change):
    frames, y = classes()
    model = fitted("slesl", frames)
    if change == "other samples":  # as many, and of the same classes in the same order
        noise = np.random.default_rng(1).normal(0, 0.3, (120, 12))
        frames = {name: frame + noise for name, frame in frames.items()}
    planted = mix_up(frames, y, 0)
    if change == "other order":
        model = fitted("slesl", frames)
        frames = {name: frame.iloc[::-1] for name, frame in frames.items()}
    assert planted <= flagged(explain.suspect_rows(model, frames))


def test_suspects_need_two_views():
    rna = classes()[0]["rna"]
    with pytest.raises(ValueError, match="no sample has two usable views"):
        explain.suspect_rows(fitted("kmsa", rna), rna)


def test_clear_clusters_are_stable_and_the_model_is_left_alone():
    frames, _ = classes()
    model = fitted("slesl", frames, n_clusters="auto")
    labels = model.labels_
    stability = explain.cluster_stability(model, frames, n_resamples=3, random_state=0)
    assert stability.to_dict("list") == {"size": [30] * 4, "jaccard": [1] * 4, "lowest": [1] * 4}
    assert model.n_clusters == "auto"
    assert model.labels_ is labels


def test_clusters_of_noise_are_unstable_and_a_seed_repeats_the_scores():
    X = np.random.default_rng(0).standard_normal((120, 20))
    model = JoinedKMeans(views=[10, 10]).fit(X)
    first, again, other = (
        explain.cluster_stability(model, X, n_resamples=4, random_state=s) for s in (0, 0, 1)
    )
    assert (first["jaccard"] < 0.6).all()
    assert first.equals(again)
    assert not first.equals(other)


def test_two_clusters_that_refits_merge_score_about_a_half():
    X = (np.repeat([0, 1, 100], 200) + np.random.default_rng(0).normal(0, 0.01, 600))[:, None]
    model = JoinedKMeans(n_clusters=3).fit(X).set_params(n_clusters=2)
    scores = explain.cluster_stability(model, X, n_resamples=5, random_state=0)["jaccard"]
    np.testing.assert_allclose(scores[model.labels_[[0, 200, 400]]], [0.5, 0.5, 1], atol=0.02)


def test_stability_prepares_the_views_once():
    learned_from = []

    class Counting:
        def learn(self, view, /):
            learned_from.append(view.n)
            return {}

        def scale(self, state, block, /):
            return block

    X = classes()[0]["rna"]
    model = JoinedKMeans(scaling=Counting()).fit(X)
    explain.cluster_stability(model, X, n_resamples=5, random_state=0)
    assert learned_from == [len(X)] * 2


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_stability_bears_a_view_that_few_samples_have_and_crowds_of_copies():
    frames, _ = classes()
    views = [np.repeat(frame.to_numpy(), 3, axis=0) for frame in frames.values()]
    views[-1][6:] = np.nan
    model = fitted("slesl", views, n_clusters=4)
    stability = explain.cluster_stability(model, views, n_resamples=6, random_state=0)
    assert stability["size"].tolist() == [90] * 4
    assert stability["lowest"].min() > 0.9


def test_stability_errors_name_the_cause():
    frames, _ = classes(n=10)
    with pytest.raises(ValueError, match="The refit on 8 of the 10 samples failed"):
        explain.cluster_stability(JoinedKMeans(n_clusters=9).fit(frames), frames)
    with pytest.raises(ValueError, match="n_resamples must be"):
        explain.cluster_stability(JoinedKMeans().fit(frames), frames, n_resamples=0)


@settings(max_examples=8)
@given(seeds)
def test_unseen_samples_find_themselves_through_another_view(seed):
    rng = np.random.default_rng(seed)
    hidden, ids = rng.standard_normal((250, 5)), [f"s{row}" for row in range(250)]
    a, b = (
        pd.DataFrame(hidden @ rng.normal(size=(5, 20)) + rng.normal(0, 0.2, (250, 20)), ids) for _ in "ab"
    )
    model = fitted("kmsa", {"a": a[:150], "b": b[:150]}, n_components=5)
    found = explain.retrieve(model, {"a": a[150:]}, {"b": b[150:][::-1]}, k=1)
    assert (found["query"] == found["match"]).mean() > 0.25  # chance is 0.01


def test_matches_are_the_nearest_by_brute_force():
    a, b, _ = (frame.to_numpy() for frame in classes()[0].values())
    model = FirstColumns().fit([a, b])
    found = explain.retrieve(model, [a[:7], None], [None, b])
    distances = cdist(model.transform([a[:7], None]), model.transform([None, b]))
    assert found["query"].tolist() == np.repeat(range(7), 10).tolist()
    assert found["rank"].tolist() == [*range(1, 11)] * 7
    assert found["match"].tolist() == np.argsort(distances)[:, :10].ravel().tolist()
    np.testing.assert_allclose(found["distance"], np.sort(distances)[:, :10].ravel(), rtol=1e-4)


def test_the_default_k_adapts_and_an_asked_one_is_checked():
    frames, _ = classes()
    model, queries, gallery = (
        fitted("kmsa", frames),
        {"rna": frames["rna"][:1]},
        {"lipid": frames["lipid"][:3]},
    )
    assert len(explain.retrieve(model, queries, gallery)) == 3
    with pytest.raises(ValueError, match="k=4 is too many: the gallery has 3"):
        explain.retrieve(model, queries, gallery, k=4)
    with pytest.raises(ValueError, match="SLESL does not embed"):
        explain.retrieve(fitted("slesl", frames), queries, gallery)
