"""Scoring embeddings and clusterings against known labels, and comparing methods fairly."""

from mvframe.evaluation.protocols import compare_classification, compare_clustering, compare_retrieval
from mvframe.evaluation.results import plot_accuracy, plot_precision_recall, plot_spread, summarize
from mvframe.evaluation.scores import accuracy_with_interval, clustering_scores, neighbor_accuracy

__all__ = [
    "accuracy_with_interval",
    "clustering_scores",
    "compare_classification",
    "compare_clustering",
    "compare_retrieval",
    "neighbor_accuracy",
    "plot_accuracy",
    "plot_precision_recall",
    "plot_spread",
    "summarize",
]
