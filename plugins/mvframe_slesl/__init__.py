"""Self-paced latent embedding space learning: one clustering from several views.

This is a reconstruction from the abstract and Lemma 1 of Li, Ren, Zhao, Xu and Dai (2022), not their algorithm.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

import mvframe

if TYPE_CHECKING:
    from mvframe_slesl.estimator import SLESL

__all__ = ["SLESL"]


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "kind": {"pace": "mvframe.plugin:Pace"},
        "method": {"slesl": "mvframe_slesl.estimator:SLESL"},
        "fusion": {
            "none": "mvframe_slesl.fusions:NoFusion",
            "tensor": "mvframe_slesl.fusions:Tensor",
            "tsvd": "mvframe_slesl.fusions:TSVD",
        },
        "pace": {
            "hard": "mvframe_slesl.paces:Hard",
            "linear": "mvframe_slesl.paces:Linear",
            "logistic": "mvframe_slesl.paces:Logistic",
            "mixture": "mvframe_slesl.paces:Mixture",
            "none": "mvframe_slesl.paces:NoPace",
        },
        "solver": {"admm": "mvframe_slesl.solver:ADMM"},
    }


def __getattr__(name: str) -> type:
    """The method loads on first use, so that listing the plugins does not wait for scikit-learn."""
    if name != "SLESL":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("mvframe_slesl.estimator").SLESL
