"""What a fitted model found, as data frames."""

from mvframe.explain.differential import differences
from mvframe.explain.evidence import cluster_evidence
from mvframe.explain.gene_sets import enrichment, read_gene_sets
from mvframe.explain.lifetimes import Survival, component_survival, survival
from mvframe.explain.ownership import mixups, suspect_rows
from mvframe.explain.pairs import feature_pairs
from mvframe.explain.relations import associations
from mvframe.explain.stability import cluster_stability
from mvframe.explain.views import (
    cluster_features,
    component_features,
    retrieve,
    variance_explained,
    view_agreement,
    view_shares,
)

__all__ = [
    "Survival",
    "associations",
    "cluster_evidence",
    "cluster_features",
    "cluster_stability",
    "component_features",
    "component_survival",
    "differences",
    "enrichment",
    "feature_pairs",
    "mixups",
    "read_gene_sets",
    "retrieve",
    "survival",
    "suspect_rows",
    "variance_explained",
    "view_agreement",
    "view_shares",
]
