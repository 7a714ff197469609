"""Scoring embeddings and clusterings against known labels."""

from mvframe.evaluation.scores import clustering_scores, neighbor_accuracy

__all__ = ["clustering_scores", "neighbor_accuracy"]
