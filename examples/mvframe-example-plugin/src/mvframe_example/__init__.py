"""Parts and methods of several kinds for mvframe."""

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> dict[str, dict[str, str]]:
    # As "module:Class", a part is imported only when it is used, so listing names stays quick.
    return {
        "graph": {"mutual": "mvframe_example.graph:Mutual"},
        "kernel": {"cauchy": "mvframe_example.kernel:Cauchy"},
        "scaler": {"log_ratio": "mvframe_example.scaler:LogRatio"},
        "reader": {"records": "mvframe_example.reader:Records"},
        "partitioner": {"communities": "mvframe_example.partitioner:Communities"},
        "method": {
            "balanced_pca": "mvframe_example.method:BalancedPCA",
            "bayes": "mvframe_example.regressor:Bayes",
            "centroids": "mvframe_example.classifier:Centroids",
            "cox": "mvframe_example.survival:Cox",
            "nmf": "mvframe_example.nonnegative:NMF",
            "trend": "mvframe_example.with_obs:Trend",
            "ward": "mvframe_example.training_only:Ward",
        },
    }
