"""Files that R wrote, by r/make.R."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mvframe import read_views
from mvframe.numerics import dense

pytest.importorskip("rdata")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*overlap in part")

FOLDER = Path(__file__).parent / "r"


@pytest.mark.parametrize(
    "name", ["factor.rds", "named_factor.rds", "sparse.rds", "sorted_frame.rds", "workspace.RData"]
)
def test_each_layout_gives_the_matrix_and_its_classes(name):
    data = read_views(FOLDER / name, labels="kind")
    order = data.views.index.get_indexer(["S1", "S2", "S3", "S4"])
    assert (data.views.names, data.views.columns) == (["rna"], [["a", "b", "c"]])
    assert_array_equal(dense(*data.views.arrays)[order], [[1, np.nan, 9], [2, 6, 10], [3, 7, 11], [4, 8, 12]])
    assert list(data.labels[order]) == ["u", "v", "u", "v"]


@pytest.mark.parametrize("name", ["summarized.rds", "cells.rds", "multi.rds", "seurat.rds"])
def test_a_container_gives_its_counts_its_other_assays_and_its_facts(name):
    data = read_views(FOLDER / name, labels="kind")
    rna, *others = map(dense, data.views.arrays)
    assert (list(data.views.index), data.views.columns[0]) == (["S1", "S2", "S3", "S4"], ["a", "b", "c"])
    assert_array_equal(rna, [[1, np.nan, 9], [2, 6, 10], [3, 7, 11], [4, 8, 12]])
    assert list(data.labels) == ["u", "v", "u", "v"]
    assert [protein[1:].tolist() for protein in others] == [[[3, 4], [5, 6], [7, 8]]] * (
        name != "summarized.rds"
    )


def test_another_layer_is_chosen_by_name():
    assert read_views(FOLDER / "summarized.rds", variables="scaled").views.arrays[0][1].tolist() == [1, 3, 5]


def test_a_sparse_matrix_with_names_on_one_side():
    assert list(read_views(FOLDER / "one_side.rds").views.index) == ["S1", "S2", "S3", "S4"]


def test_columns_keep_their_declared_types():
    views = read_views(FOLDER / "typed.rds").views
    assert views.columns == [["big", "stage=10", "stage=20"]]
    assert_array_equal(views.arrays[0][:, 0], [5.3e9, np.nan, 1, 2])
    assert views.obs.iloc[1].tolist() == [6, 1, "EU"]
    assert views.obs["region"].isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("split.rds", "a training and a test set.*train.rna, test.rna"),
        ("namesakes.rds", "two objects named 'rna'"),
        ("object.rds", "class Tree.*saveRDS"),
    ],
)
def test_what_cannot_be_read_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        read_views(FOLDER / name)
