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
            "none": "mvframe_slesl.solver:NoFusion",
            "tensor": "mvframe_slesl.solver:Tensor",
            "tsvd": "mvframe_slesl.solver:TSVD",
        },
        "pace": {
            "hard": "mvframe_slesl.pacing:Hard",
            "linear": "mvframe_slesl.pacing:Linear",
            "logistic": "mvframe_slesl.pacing:Logistic",
            "mixture": "mvframe_slesl.pacing:Mixture",
            "none": "mvframe_slesl.pacing:NoPace",
        },
        "solver": {"admm": "mvframe_slesl.solver:ADMM"},
    }


def __getattr__(name: str) -> type:
    """The method loads on first use, so that listing the plugins does not wait for scikit-learn."""
    if name != "SLESL":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("mvframe_slesl.estimator").SLESL
