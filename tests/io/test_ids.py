"""Ids that hide among the features, that only seem to match, or that come in another order."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mvframe import build, read_views
from mvframe.evaluation import clustering_scores, neighbor_accuracy

RNG = np.random.default_rng(0)
EID = 1000 + RNG.permutation(900)[:12]
A = pd.DataFrame(RNG.normal(size=(12, 2)), columns=["g", "h"])
B = pd.DataFrame(RNG.normal(size=(12, 2)), columns=["k", "m"])


@pytest.fixture
def read(tmp_path):
    def read(a, b, index=True, **options):
        a.to_csv(tmp_path / "a.csv", index=index)
        b.to_csv(tmp_path / "b.csv", index=index)
        return read_views(tmp_path, **options).views

    return read


@pytest.mark.parametrize(("row_numbers", "as_feature"), [(True, 0), (False, "none")])
def test_shared_whole_numbers_must_be_declared_ids_or_a_feature(read, row_numbers, as_feature):
    tables = A.assign(eid=EID), B.assign(eid=EID)[::-1].reset_index(drop=True)
    with pytest.raises(ValueError, match=f"'eid' of a and b.*='eid' for ids, or id_column={as_feature!r}"):
        read(*tables, row_numbers)
    assert_allclose(np.hstack(read(*tables, row_numbers, id_column="eid").arrays), np.hstack([A, B]))
    assert read(*tables, row_numbers, id_column=as_feature).columns[0] == ["g", "h", "eid"]


NAMES = [f"m{i}" for i in range(12)]


@pytest.mark.parametrize("place", [0, 2])
def test_stale_row_numbers_lose_to_the_ids(read, place):
    a, b = A.copy(), B.copy()
    a.insert(place, "mouse", NAMES)
    b.insert(place, "mouse", NAMES)
    views = read(a.sort_values("g"), b[::-1].reset_index(drop=True).sort_values("k"))
    assert_allclose(np.hstack(views.arrays), np.hstack([A, B])[views.index.map(NAMES.index)])


@pytest.mark.parametrize(("mice", "start"), [(EID[:6], 0), (NAMES[:6], 50_000)])
@pytest.mark.filterwarnings("ignore:.*left out")
def test_a_join_on_numbers_that_a_shared_column_contradicts_is_refused(read, mice, start):
    a, b = A[:6].assign(mouse=mice), B[:6].assign(mouse=mice[::-1])
    with pytest.raises(ValueError, match="'mouse' of a and b.*id_column='mouse'"):
        read(a.set_axis(a.index + start).sort_values("g"), b.set_axis(b.index + start).sort_values("k"))


@pytest.mark.parametrize("turned", [False, True])
def test_longer_ids_are_shown_with_the_option_that_joins_them(read, turned):
    a, b = A.rename("TCGA-AB-{}".format), B.rename("TCGA-AB-{}-01A".format)[::-1]
    b = b.T if turned else b
    with pytest.raises(ValueError, match="'TCGA-AB-0' where b has 'TCGA-AB-0-01A'.*id_parts=3"):
        read(a, b)
    assert_allclose(np.hstack(read(a, b, id_parts=3).arrays), np.hstack([A, B]))


def test_ids_that_become_one_when_cut_are_refused(read):
    b = B.rename("P{}-01".format).rename({"P1-01": "P0-11"})
    with pytest.raises(ValueError, match="'P0-01' and 'P0-11' of b are both 'P0'"):
        read(A.rename("P{}".format), b, id_parts=1)


def test_row_numbers_from_r_and_pandas_are_refused_unless_they_are_called_ids(read):
    with pytest.raises(ValueError, match="off by one.*id_column=0"):
        read(A, B.set_axis(B.index + 1))
    with pytest.warns(UserWarning, match="11 of 13"):
        read(A, B.set_axis(B.index + 1), id_column=0)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("{:02}", "{}"), ("TCGA-AB-{}", "TCGA.AB.{}"), ("Mouse{}", "mouse{}")]
)
def test_ids_that_are_spelled_differently_are_named(read, ours, theirs):
    with pytest.raises(ValueError, match=f"'{ours.format(0)}' where .* has '{theirs.format(0)}'.*ids alike"):
        read(A.rename(ours.format), B.rename(theirs.format))


def test_one_misspelled_id_is_named_in_the_warning(read):
    with pytest.warns(UserWarning, match="the id 's3' where 'b' has 'S3'"):
        assert len(read(A.rename("s{}".format), B.rename("s{}".format).rename({"s3": "S3"}))) == 13


def test_a_table_with_unnamed_ids_goes_with_a_named_id_column(read):
    names = [f"s{i}" for i in range(12)]
    wells = B.assign(donor=names).rename("w{}".format).rename_axis("well")[::-1]
    with pytest.warns(UserWarning) as caught:
        views = read(A.set_axis(names), wells, id_column="donor")
    assert "a.csv has no column 'donor'" in str(caught[0].message)
    assert_allclose(np.hstack(views.arrays), np.hstack([A, B]))


def test_tables_that_share_both_sides_need_the_orientation(read):
    table = pd.DataFrame(RNG.normal(size=(12, 10))).rename("ABC{}".format).add_prefix("P0")
    with pytest.raises(ValueError, match="nothing says which side"):
        read(table, table + 1)


def test_labels_in_another_order_warn_for_a_pipeline_and_are_aligned_in_scores():
    ids = [f"s{i}" for i in range(30)]
    y = pd.Series(np.arange(30) // 10, ids)
    x = pd.DataFrame(np.eye(3)[y] + np.random.default_rng(0).normal(0, 0.01, (30, 3)), ids)
    shuffled = y.sample(frac=1, random_state=0)
    with pytest.warns(UserWarning, match="later steps of a Pipeline"):
        build("kmsa", n_components=2).fit_transform({"a": x, "b": x}, shuffled)
    assert neighbor_accuracy(x, shuffled) == clustering_scores(shuffled, y)["accuracy"] == 1


def test_a_whole_dataset_is_refused_with_what_to_give(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(4))
    with pytest.raises(TypeError, match=r"Give its \.views"):
        build("kmsa").fit(read_views(tmp_path / "a.npy"))
