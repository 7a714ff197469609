"""Sparse factors, each of which belongs to some of the views."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {
        "method": {"factors": "mvframe_factors.estimator:Factors"},
        "task": {"factors": "mvframe_factors.task:FindFactors"},
        "command": {"factors": "mvframe_factors.command:factors"},
        "solver": {"variational": "mvframe_factors.solver:Variational"},
    }
