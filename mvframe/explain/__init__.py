"""What a fitted model found, as data frames."""

from mvframe.explain.evidence import cluster_evidence
from mvframe.explain.features import cluster_features, component_features
from mvframe.explain.lifetimes import Survival, survival
from mvframe.explain.ownership import mixups
from mvframe.explain.relations import associations
from mvframe.explain.stability import cluster_stability
from mvframe.explain.suspects import suspect_rows
from mvframe.explain.views import retrieve, variance_explained, view_agreement, view_shares

__all__ = [
    "Survival",
    "associations",
    "cluster_evidence",
    "cluster_features",
    "cluster_stability",
    "component_features",
    "mixups",
    "retrieve",
    "survival",
    "suspect_rows",
    "variance_explained",
    "view_agreement",
    "view_shares",
]
