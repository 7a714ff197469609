"""One made-up study in each tool's layout, and public omics sets. Their READMEs give the right results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mvframe import read_views
from mvframe.numerics import dense

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*150 of 220 samples")

RNA, BOTH = ["rna"], ["rna", "protein"]
EXPORTS = [
    ("featurecounts.txt", None, RNA, ""),
    ("htseq", None, RNA, ""),
    ("qiime_feature_table.tsv", "qiime_metadata.tsv", RNA, "obs"),
    ("version_1_2.gct", None, RNA, ""),
    ("version_1_3.gct", None, RNA, "obs"),
    ("GSE0_series_matrix.txt", None, RNA, "obs"),
    ("cbioportal_data_mrna.txt", "cbioportal_data_clinical_sample.txt", RNA, "obs"),
    ("xena.tsv", None, RNA, ""),
    ("proteinGroups.txt", None, RNA, ""),
    ("metaboanalyst.csv", None, RNA, "labels"),
    ("mofa_long.tsv", None, BOTH, ""),
    ("tenx", None, BOTH, "sparse"),
    ("tenx.h5", None, BOTH, "sparse"),
    ("list_of_frames.rds", None, BOTH, ""),
    ("weka.arff", None, RNA, "labels"),
    ("parts.parquet", None, RNA, ""),
    ("workbook.xlsx", None, RNA, "labels"),
]


@pytest.fixture(scope="module")
def exports(shared_data):
    return shared_data / "exports"


def truth(exports, name):
    return pd.read_csv(exports / f"clean_{name}.csv", index_col=0)


@pytest.mark.parametrize(("file", "obs", "tables", "also"), EXPORTS)
def test_each_export_gives_the_study(exports, file, obs, tables, also):
    data = read_views(exports / file, obs=obs and exports / obs)
    views, facts = data.views, truth(exports, "obs")
    if not file.startswith(("GSE", "tenx", "weka", "xena")):  # these have other ids, or none
        facts = facts.loc[views.index]
    assert len(facts) == 12
    for array, columns, name in zip(views.arrays, views.columns, tables, strict=True):
        assert_allclose(dense(array), truth(exports, name).loc[facts.index])
        assert columns == list(truth(exports, name))
        assert sparse.issparse(array) == (also == "sparse")
    if len(tables) > 1:
        assert views.names == tables
    if also == "obs":
        assert views.obs.rename(columns=str.lower)[["group", "age"]].values.tolist() == facts.values.tolist()
    if also == "labels":
        assert list(data.labels) == list(facts["group"])


def test_anndata_gives_x_or_the_named_entries(exports):
    views = read_views(exports / "cells.h5ad").views
    assert_allclose(dense(*views.arrays), np.log1p(truth(exports, "rna")), rtol=1e-6)
    assert list(views.obs["age"]) == list(truth(exports, "obs")["age"])
    counts, protein = read_views(exports / "cells.h5ad", variables=["counts", "protein"]).views.arrays
    assert_allclose(dense(counts), truth(exports, "rna"))
    assert_allclose(protein, truth(exports, "protein"))


def test_sorted_tables_are_joined_on_their_ids(exports):
    views = read_views(exports / "sorted_rna.csv", exports / "sorted_protein.csv").views
    for array, name in zip(views.arrays, BOTH, strict=True):
        assert_allclose(array, truth(exports, name).loc[views.index])


def test_a_numbered_header_is_no_sample(exports):
    with pytest.raises(ValueError, match="header="):
        read_views(exports / "numbered_header.csv")
    assert len(read_views(exports / "numbered_header.csv", header=True, id_column="none").views) == 12


def test_spellings_of_a_label_are_named(exports):
    with pytest.raises(ValueError, match="differ only in case"):
        read_views(exports / "clean_rna.csv", labels=exports / "typed_labels.csv")


@pytest.mark.parametrize(
    ("file", "present", "widths", "column", "classes"),
    [
        ("cite_pbmc.h5mu", [1372] * 2, {"rna": 33538, "protein": 10}, "cell_type", 6),
        ("snare_cortex.h5mu", [3000] * 2, {"rna": 1677, "atac": 25734}, "cell_type", 15),
        ("asap_pbmc.h5mu", [3000], {"protein": 216}, "cell_type", 4),
        ("starmap.h5ad", [1049], {"starmap": 166}, "layer", 4),
        ("breast_tcga.h5mu", [220, 220, 150], {"mrna": 200, "mirna": 184, "protein": 142}, "subtype", 3),
        ("gastrectomy.h5mu", [96] * 2, {"genera": 10527, "metabolites": 524}, "group", 2),
    ],
)
def test_each_omics_set_opens(shared_data, file, present, widths, column, classes):
    data = read_views(shared_data / "omics" / file, labels=column)
    assert [(name, x.shape[1]) for name, x in zip(data.views.names, data.views.arrays, strict=True)] == list(
        widths.items()
    )
    assert data.views.present.sum(axis=0).tolist() == present
    assert pd.Series(data.labels).nunique() == classes


def test_clinical_facts_join_the_tables(shared_data):
    clinical = shared_data / "omics" / "lgg_clinical.csv"
    views = read_views(shared_data / "files" / "TCGA_LGG_csv" / "mirna.csv", obs=clinical).views
    expected = pd.read_csv(clinical, index_col=0).loc[views.index]
    assert_allclose(views.obs[["days", "died"]], expected[["days", "died"]])
