"""The files of machine-learning benchmarks: arrays by name (MATLAB, NumPy, zarr), ARFF and folders of images."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "reader": {
            "arff": "mvframe_datasets.arff:ARFF",
            "images": "mvframe_datasets.images:Images",
            "matlab": "mvframe_datasets.arrays:Matlab",
            "numpy": "mvframe_datasets.arrays:Numpy",
            "zarr": "mvframe_datasets.arrays:Zarr",
        }
    }
