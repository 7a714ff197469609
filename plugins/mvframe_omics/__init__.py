"""Readers for the files that omics tools export, and results written into AnnData and MuData files."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "reader": {
            "anndata": "mvframe_omics.scverse.reading:H5AD",
            "mudata": "mvframe_omics.scverse.reading:H5MU",
            "scverse_zarr": "mvframe_omics.scverse.reading:Zarr",
            "tenx": "mvframe_omics.tenx:MatrixMarket",
            "tenx_h5": "mvframe_omics.tenx:HDF5",
            "r": "mvframe_omics.r:R",
            "gct": "mvframe_omics.gct:GCT",
            "geo": "mvframe_omics.geo:SeriesMatrix",
            "featurecounts": "mvframe_omics.counts:FeatureCounts",
            "htseq": "mvframe_omics.counts:HTSeq",
            "biom": "mvframe_omics.qiime:BIOM",
            "qiime": "mvframe_omics.qiime:FeatureTable",
            "qiime_metadata": "mvframe_omics.qiime:Metadata",
            "cbioportal": "mvframe_omics.cbioportal:Profile",
            "cbioportal_clinical": "mvframe_omics.cbioportal:Clinical",
            "xena": "mvframe_omics.xena:Xena",
            "maxquant": "mvframe_omics.maxquant:ProteinGroups",
            "metaboanalyst": "mvframe_omics.metaboanalyst:MetaboAnalyst",
            "mofa": "mvframe_omics.mofa:LongTable",
        }
    }
