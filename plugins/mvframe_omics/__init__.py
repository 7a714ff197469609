"""Readers for the files that omics tools export, and results written into AnnData and MuData files."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "vocabulary": {"omics": "mvframe_omics.vocabulary:Omics"},
        "reader": {
            "anndata": "mvframe_omics.scverse.reading:H5AD",
            "mudata": "mvframe_omics.scverse.reading:H5MU",
            "scverse_zarr": "mvframe_omics.scverse.reading:Zarr",
            "tenx": "mvframe_omics.tenx:MatrixMarket",
            "tenx_h5": "mvframe_omics.tenx:HDF5",
            "r": "mvframe_omics.r:R",
            "gct": "mvframe_omics.portals:GCT",
            "geo": "mvframe_omics.portals:SeriesMatrix",
            "soft": "mvframe_omics.portals:SOFT",
            "quantification": "mvframe_omics.counts:Quantification",
            "maf": "mvframe_omics.cbioportal:Mutations",
            "protein_matrix": "mvframe_omics.proteomics:Matrix",
            "protein_report": "mvframe_omics.proteomics:Report",
            "featurecounts": "mvframe_omics.counts:FeatureCounts",
            "htseq": "mvframe_omics.counts:HTSeq",
            "biom": "mvframe_omics.qiime:BIOM",
            "qiime": "mvframe_omics.qiime:FeatureTable",
            "qiime_metadata": "mvframe_omics.qiime:Metadata",
            "cbioportal": "mvframe_omics.cbioportal:Profile",
            "cbioportal_clinical": "mvframe_omics.cbioportal:Clinical",
            "xena": "mvframe_omics.portals:Xena",
            "maxquant": "mvframe_omics.proteomics:ProteinGroups",
            "metaboanalyst": "mvframe_omics.inputs:MetaboAnalyst",
            "mofa": "mvframe_omics.inputs:LongTable",
        },
    }
