"""Files as researchers published them."""

import pytest
from scipy import sparse

from mvframe import read_views

THREE_SOURCES = (169, [3560, 3631, 3068], 6)
EXPECTED = {
    "3sources.mat": THREE_SOURCES,
    "3sources_named_sparse.mat": THREE_SOURCES,
    "3sources_cell_and_named.mat": THREE_SOURCES,
    "3sources_416_incomplete.mat": (416, [3560, 3631, 3068], 6),
    "BBCSport_fea_gt.mat": (544, [3183, 3203], 5),
    "MSRC-v1.mat": (210, [24, 576, 512, 256, 254], 7),
    "ORL_onehotY.mat": (400, [512, 59, 864, 254], 40),
    "handwritten_v73.mat": (2000, [216, 76, 64, 6, 240, 47], 10),
    "handwritten_3view_X1X3_dxn.mat": (2000, [240, 76, 6], 10),
    "Cora_named_mixed_orientation.mat": (2708, [2708, 1433, 2706, 2706], 7),
    "synthetic3d_structs.mat": (600, [3, 3, 3], 3),
    "NGs_incomplete_nan.mat": (500, [2000, 2000, 2000], 5),
    "blobs_overlap.npz": (3000, [2, 2], 3),
    "rna_atac_1000.h5mu": (1000, [174, 45], None),
    "nutrimouse_csv": (40, [120, 21], None),
    "TCGA_LGG_csv": (511, [400, 100, 200], 2),
}
PRESENT = {"3sources_416_incomplete.mat": [352, 302, 294], "NGs_incomplete_nan.mat": [374, 372, 378]}
SPARSE = {"3sources_named_sparse.mat": ["bbc", "guardian", "reuters"], "rna_atac_1000.h5mu": ["atac", "rna"]}

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def outline(data):
    classes = None if data.labels is None else len(set(data.labels))
    return len(data.views), [array.shape[1] for array in data.views.arrays], classes


@pytest.mark.parametrize("name", EXPECTED)
def test_each_opens_with_no_options(shared_data, name):
    data = read_views(shared_data / "files" / name)
    n, widths, _ = EXPECTED[name]
    assert outline(data) == EXPECTED[name]
    assert data.views.present.sum(axis=0).tolist() == PRESENT.get(name, [n] * len(widths))
    if name in SPARSE:
        assert data.views.names == SPARSE[name]
        assert all(map(sparse.issparse, data.views.arrays))


@pytest.mark.parametrize(
    ("folder", "views", "labels", "expected"),
    [
        ("nutrimouse_csv", ["gene", "lipid"], "diet", (40, [120, 21], 5)),
        ("ROSMAP_csv", ["1_tr", "2_tr", "3_tr"], "labels_tr", (245, [200] * 3, 2)),
        ("ROSMAP_csv", ["1_te", "2_te", "3_te"], "labels_te", (106, [200] * 3, 2)),
        ("TCGA_LGG_csv", ["rna", "mirna"], "target", (511, [200, 100], 2)),
    ],
)
def test_tables_with_labels_in_their_own_file(shared_data, folder, views, labels, expected):
    folder = shared_data / "files" / folder
    paths = [folder / f"{view}.csv" for view in views]
    assert outline(read_views(paths, labels=folder / f"{labels}.csv")) == expected
    assert outline(read_views(folder, variables=views, labels=labels)) == expected


def test_triplets_are_refused_with_their_shapes(shared_data):
    with pytest.raises(ValueError, match=r"truth \(600 x 1\), EN_EN_sample \(48686 x 3\)"):
        read_views(shared_data / "files" / "Reuters_600_triplets.mat")


def test_training_and_test_rows_are_not_taken_for_two_views(shared_data):
    folder = shared_data / "files" / "ROSMAP_csv"
    with pytest.raises(ValueError, match="not the same samples"):
        read_views(folder / "1_tr.csv", folder / "1_te.csv")
