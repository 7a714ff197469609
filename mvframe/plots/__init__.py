"""Matplotlib pictures of results. Each function draws on ``ax``, or on a new figure, and returns the axes."""

from mvframe.plots.explanations import (
    cluster_stability,
    features,
    retrieval,
    suspect_rows,
    view_agreement,
    view_shares,
)
from mvframe.plots.fits import affinity, convergence, eigenvalue_gaps, sample_weights, view_weights
from mvframe.plots.maps import embedding, view_tsne

__all__ = [
    "affinity",
    "cluster_stability",
    "convergence",
    "eigenvalue_gaps",
    "embedding",
    "features",
    "retrieval",
    "sample_weights",
    "suspect_rows",
    "view_agreement",
    "view_shares",
    "view_tsne",
    "view_weights",
]
