"""Kernelized Multiview Subspace Analysis (Wang et al.): one embedding from several views."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "method": {"kmsa": "mvframe_kmsa.estimator:KMSA"},
        "fusion": {
            "coefficients": "mvframe_kmsa.fusions:Coefficients",
            "embeddings": "mvframe_kmsa.fusions:Embeddings",
            "none": "mvframe_kmsa.fusions:NoFusion",
        },
        "solver": {"block": "mvframe_kmsa.solvers:Block", "dense": "mvframe_kmsa.solvers:Dense"},
    }
