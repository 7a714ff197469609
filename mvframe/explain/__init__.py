"""What a fitted model found, as data frames."""

from mvframe.explain.features import cluster_features, component_features
from mvframe.explain.retrieval import retrieve
from mvframe.explain.stability import cluster_stability
from mvframe.explain.suspects import suspect_rows
from mvframe.explain.views import view_agreement, view_shares

__all__ = [
    "cluster_features",
    "cluster_stability",
    "component_features",
    "retrieve",
    "suspect_rows",
    "view_agreement",
    "view_shares",
]
