"""A graph, a kernel and a method for mvframe."""

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> dict[str, dict[str, str]]:
    # As "module:Class", a part is imported only when it is used, so listing names stays quick.
    return {
        "graph": {"mutual": "mvframe_example.graph:Mutual"},
        "kernel": {"cauchy": "mvframe_example.kernel:Cauchy"},
        "method": {"balanced_pca": "mvframe_example.method:BalancedPCA"},
    }
