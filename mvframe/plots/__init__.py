"""Matplotlib pictures of results. Each function draws on ``ax``, or on a new figure, and returns the axes.

Examples
--------
>>> plots.volcano(explain.differences(views, by="arm")).figure.savefig("arm.pdf")  # doctest: +SKIP
"""

from mvframe.plots.explanations import (
    affinity,
    cluster_stability,
    convergence,
    eigenvalue_gaps,
    enrichment,
    feature_pairs,
    features,
    retrieval,
    sample_weights,
    suspect_rows,
    variance_explained,
    view_agreement,
    view_shares,
    view_weights,
    volcano,
)
from mvframe.plots.maps import embedding, markers, tissue, umap, view_tsne
from mvframe.plots.outcomes import calibration, confusion, predicted, roc, survival, survival_by_risk

__all__ = [
    "affinity",
    "calibration",
    "cluster_stability",
    "confusion",
    "convergence",
    "eigenvalue_gaps",
    "embedding",
    "enrichment",
    "feature_pairs",
    "features",
    "markers",
    "predicted",
    "retrieval",
    "roc",
    "sample_weights",
    "survival",
    "survival_by_risk",
    "suspect_rows",
    "tissue",
    "umap",
    "variance_explained",
    "view_agreement",
    "view_shares",
    "view_tsne",
    "view_weights",
    "volcano",
]
