import numpy as np
import pandas as pd
import pytest

import mvframe

pytestmark = pytest.mark.usefixtures("study")


def test_details_are_further_columns_and_the_evidence_is_stated(run):
    result = run("cluster rna.csv methylation.csv mirna.csv --details --save-model m.mvf")
    table, model = result.table(), mvframe.load("m.mvf")
    counts = model.suggested_n_clusters_[1:5]
    assert list(table) == ["cluster", "confidence", *(f"cluster_of_{count}" for count in sorted(counts))]
    np.testing.assert_allclose(table["confidence"], model.confidence_, atol=1e-5)
    np.testing.assert_array_equal(table[f"cluster_of_{counts[0]}"], model.nested_labels_[:, 1])
    assert "Evidence of clusters: these 3" in result.stderr


@pytest.mark.parametrize(("count", "line"), [(2, "No evidence of clusters"), (1, "needs at least 2 of them")])
def test_one_cloud_is_called_so(run, count, line):
    cloud = np.random.default_rng(0).standard_normal((80, 3)) @ np.random.default_rng(1).random((3, 8))
    pd.DataFrame(cloud).add_prefix("x").rename(index="s{}".format).to_csv("cloud.csv", index_label="id")
    result = run(f"cluster cloud.csv --n-clusters {count}")
    assert line in result.stderr
    assert list(result.table()) == ["cluster"]
