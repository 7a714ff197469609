"""The classical multi-view embeddings that KMSA's paper compares with, and similarity network fusion."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "method": {
            "cca": "mvframe_baselines.projection:MCCA",
            "coreg": "mvframe_baselines.spectral:CoReg",
            "gma": "mvframe_baselines.projection:GMA",
            "kcca": "mvframe_baselines.projection:KCCA",
            "kpca": "mvframe_baselines.joined:KPCA",
            "mdcr": "mvframe_baselines.projection:MDcR",
            "mse": "mvframe_baselines.spectral:MSE",
            "mvda": "mvframe_baselines.projection:MvDA",
            "pcafc": "mvframe_baselines.joined:PCAFC",
            "snf": "mvframe_baselines.snf:SNF",
        }
    }
