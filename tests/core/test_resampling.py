"""Which samples belong together, and that every draw keeps them so."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from mvframe import Views
from mvframe.plugin import Resampling, resampling_of
from samples import make_counts, make_views

groups = st.lists(st.integers(0, 12), min_size=4, max_size=60).filter(lambda own: len(set(own)) > 1)


@given(groups, st.integers(2, 6), st.integers(0, 99))
def test_no_draw_parts_a_group(groups, k, seed):
    groups, rng = np.array(groups), np.random.default_rng(seed)
    scheme = Resampling(groups)
    folds = scheme.folds(k, rng, classes=groups % 2)
    assert sorted(np.concatenate(folds)) == list(range(len(groups)))
    for rows in (*folds, scheme.subsample(0.5, rng), np.unique(scheme.bootstrap(rng))):
        assert len(rows) and rows.tolist() == np.flatnonzero(np.isin(groups, groups[rows])).tolist()
    pairs = set(zip(groups, groups[scheme.permutation(rng)], strict=True))
    assert len(pairs) == len(set(groups)) == len({other for _, other in pairs})


def test_folds_share_out_each_class():
    classes = np.repeat([0, 1], [10, 40])
    for fold in Resampling(np.arange(50)).folds(5, np.random.default_rng(0), classes):
        assert np.bincount(classes[fold]).tolist() == [2, 8]


def test_the_interval_of_a_share_counts_subjects_and_not_their_samples():
    hits = np.arange(200) < 150
    wilson = stats.binomtest(150, 200).proportion_ci(method="wilson")
    for repeats in (1, 6):
        found = Resampling(np.arange(200).repeat(repeats)).share_interval(hits.repeat(repeats))
        assert found == pytest.approx(tuple(wilson), abs=1e-3)


def replicated(noise, times=3, seed=0):
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.arange(30).repeat(times))
    return [
        rng.normal(size=(30, w))[subject] + noise * rng.normal(size=(len(subject), w)) for w in (40, 15)
    ], subject


@pytest.mark.parametrize("noise", [0, 0.05, 0.5])
def test_copies_and_replicates_are_found_without_a_column(noise):
    arrays, subject = replicated(noise)
    found = resampling_of(Views(arrays))
    assert adjusted_rand_score(subject, found.groups) == 1
    assert "near-copies" in found.note
    assert not resampling_of(Views(arrays), "none").is_grouped


@pytest.mark.parametrize(("name", "noise"), [("Patient ID", 5), ("tube", 1)])
def test_a_column_is_the_subject_by_its_name_or_by_its_likeness(name, noise):
    arrays, subject = replicated(noise)
    obs = pd.DataFrame(
        {"site": subject % 3, "plate": np.arange(90) // 6, name: [f"x{own}" for own in subject]}
    )
    found = resampling_of(Views(arrays, obs=obs))
    assert found.column == name
    assert adjusted_rand_score(subject, found.groups) == 1


def test_tight_classes_and_independent_samples_are_no_groups():
    arrays, subject = replicated(0.05)
    assert not resampling_of(Views(arrays, obs={"person": subject}), y=subject.astype(str)).is_grouped
    for independent in (make_views(n=200, widths=(20, 30))[0], make_counts()[0]):
        assert not resampling_of(Views(independent)).is_grouped


def test_a_wrong_column_is_named():
    with pytest.raises(ValueError, match="groups='mouse' needs the column.*'cage'"):
        resampling_of(Views(make_views()[0], obs={"cage": range(60)}), "mouse")
