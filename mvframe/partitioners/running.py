"""Running any partitioner."""

import warnings

import numpy as np

from mvframe.compute.arrays import Array
from mvframe.parts.interfaces import Partitioner, PartitionProblem
from mvframe.parts.registry import label


def partition(partitioner: Partitioner, problem: PartitionProblem) -> Array:
    """Return the partitioner's clusters, numbered 0, 1, ... in order of falling size.

    Samples with the same row in the embedding always share a cluster.
    """
    n = len(problem.embedding)
    if problem.n_clusters == 1:
        return np.zeros(n, np.int64)
    _, first, copy_of = np.unique(problem.embedding.round(5), axis=0, return_index=True, return_inverse=True)
    if len(first) < problem.n_clusters:
        warnings.warn(
            f"There are fewer distinct clusters ({len(first)}) than the {problem.n_clusters} that were asked for, "
            "because the other samples repeat these.",
            stacklevel=2,
        )
    labels = copy_of if len(first) <= problem.n_clusters else np.asarray(partitioner.partition(problem))
    if labels.shape != (n,):
        raise ValueError(
            f"The partitioner {label(partitioner)} gave labels of shape {labels.shape} for {n} samples."
        )
    # Ties give identical samples different neighbours.
    _, codes, sizes = np.unique(labels[first[copy_of]], return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[codes]
