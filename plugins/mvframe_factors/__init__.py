"""Sparse factors, each of which belongs to some of the views."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "method": {"factors": "mvframe_factors.estimator:Factors"},
        "solver": {"variational": "mvframe_factors.solver:Variational"},
    }
