"""Files that R wrote, by r/make.R."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mvframe import read_views
from mvframe.compute.arrays import dense

pytest.importorskip("rdata")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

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


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("split.rds", "a training and a test set.*train.rna, test.rna"),
        ("namesakes.rds", "two objects named 'rna'"),
        ("object.rds", "class Seurat.*saveRDS"),
    ],
)
def test_what_cannot_be_read_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        read_views(FOLDER / name)
