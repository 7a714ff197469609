"""How far "snf" agrees with snfpy on TCGA's glioma set. Needs snfpy."""

import pandas as pd
import snf
from sklearn.cluster import spectral_clustering
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import check_array

import mvframe
from common import data_folder, show
from mvframe_baselines.snf import fuse

# snfpy 0.2.2 passes an argument by a name that scikit-learn has since changed.
snf.compute.check_array = lambda x, force_all_finite, **options: check_array(x, **options)


def agreement(folder):
    files = [folder / "files" / "TCGA_LGG_csv" / f"{name}.csv" for name in ("methylation", "mirna", "rna")]
    views = mvframe.read_views(files).views
    affinities = snf.make_affinity(*views.arrays)
    ours, theirs = fuse(affinities, k=20, n_rounds=20), snf.snf(*affinities)
    table = pd.DataFrame()
    for c in range(2, 7):
        expected = spectral_clustering(theirs, n_clusters=c, random_state=0)
        found = {
            "on the same affinities": spectral_clustering(ours, n_clusters=c, random_state=0),
            "from the tables": mvframe.build("snf", n_clusters=c, random_state=0).fit_predict(views),
        }
        for name, labels in found.items():
            table.loc[name, c] = adjusted_rand_score(expected, labels)
    show("ARI with snfpy's clusters, by their number", table, 3)


if __name__ == "__main__":
    agreement(data_folder(__doc__))
