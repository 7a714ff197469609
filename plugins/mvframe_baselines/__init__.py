"""The classical multi-view embeddings that KMSA's paper compares with, and similarity network fusion."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "method": {
            "cca": "mvframe_baselines.correlation:MCCA",
            "coreg": "mvframe_baselines.spectral:CoReg",
            "gma": "mvframe_baselines.correlation:GMA",
            "kcca": "mvframe_baselines.correlation:KCCA",
            "kpca": "mvframe_baselines.joined:KPCA",
            "mdcr": "mvframe_baselines.mdcr:MDcR",
            "mse": "mvframe_baselines.spectral:MSE",
            "mvda": "mvframe_baselines.mvda:MvDA",
            "pcafc": "mvframe_baselines.joined:PCAFC",
            "snf": "mvframe_baselines.snf:SNF",
        }
    }
