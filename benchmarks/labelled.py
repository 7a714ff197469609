"""Every real data set with known classes, as its features alone: no links, positions or batches."""

from pathlib import Path

import numpy as np
import pandas as pd

import mvframe
from common import TWELVE, load

OMICS = {  # the file, and the column of its classes
    "cite_pbmc": ("cite_pbmc.h5mu", "cell_type"),
    "snare_cortex": ("snare_cortex.h5mu", "cell_type"),
    "breast_tcga": ("breast_tcga.h5mu", "subtype"),
    "gastrectomy": ("gastrectomy.h5mu", "group"),
    "asap_pbmc": ("asap_pbmc.h5mu", "cell_type"),
    "starmap": ("starmap.h5ad", "cell_type"),
}
ALL = [*TWELVE, *OMICS, "TCGA_LGG", "ROSMAP", "nutrimouse", "Cora"]


def labelled_set(folder: Path, name: str) -> tuple[mvframe.Views, np.ndarray]:
    """The views and the classes, which some samples may lack."""
    if name in TWELVE:
        arrays, y = load(folder, name)
        return mvframe.Views(arrays), y
    if name in OMICS:
        file, column = OMICS[name]
        views = mvframe.read_views(folder / "omics" / file).views
        return mvframe.Views(views.arrays, present=views.present), views.obs[column].to_numpy(object)
    return _READERS[name](folder / "files")


def reordered(views: mvframe.Views, order: np.ndarray) -> mvframe.Views:
    """The samples in another order, and so also the columns of a view that has one for each sample."""
    arrays = [x[:, order] if x.shape[1] == len(order) else x for x in views[order].arrays]
    return mvframe.Views(arrays, present=views.present[order])


def _glioma(files):
    tables = [files / "TCGA_LGG_csv" / f"{view}.csv" for view in ("methylation", "mirna", "rna")]
    views = mvframe.read_views(tables, obs=files.parent / "omics" / "lgg_clinical.csv").views
    return views, views.obs["histology"].to_numpy(object)


def _rosmap(files):
    def both_halves(stem):
        halves = [files / "ROSMAP_csv" / f"{stem}_{half}.csv" for half in ("tr", "te")]
        return np.concatenate([np.loadtxt(half, delimiter=",") for half in halves])

    return mvframe.Views([both_halves(view) for view in "123"]), both_halves("labels")


def _nutrimouse(files):
    gene, lipid, diet = (
        pd.read_csv(files / "nutrimouse_csv" / f"{stem}.csv") for stem in ("gene", "lipid", "diet")
    )
    return mvframe.Views([gene.to_numpy(), lipid.to_numpy()]), diet["diet"].to_numpy()


def _cora(files):
    cora = mvframe.read_views(files / "Cora_named_mixed_orientation.mat")
    return cora.views, cora.labels


_READERS = {"TCGA_LGG": _glioma, "ROSMAP": _rosmap, "nutrimouse": _nutrimouse, "Cora": _cora}
