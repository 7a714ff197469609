"""Kernelized Multiview Subspace Analysis (Wang et al.): one embedding from several views."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

import mvframe

if TYPE_CHECKING:
    from mvframe_kmsa.estimator import KMSA

__all__ = ["KMSA"]


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "method": {"kmsa": "mvframe_kmsa.estimator:KMSA"},
        "fusion": {
            "coefficients": "mvframe_kmsa.problem:Coefficients",
            "embeddings": "mvframe_kmsa.problem:Embeddings",
            "none": "mvframe_kmsa.problem:NoFusion",
        },
        "solver": {"block": "mvframe_kmsa.problem:Block", "dense": "mvframe_kmsa.problem:Dense"},
    }


def __getattr__(name: str) -> type:
    """The method loads on first use, so that listing the plugins does not wait for scikit-learn."""
    if name != "KMSA":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("mvframe_kmsa.estimator").KMSA
