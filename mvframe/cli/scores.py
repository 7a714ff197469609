"""Comparing clusters or an embedding with known labels, leaving out the samples that have none."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import get_tags

from mvframe.cli.classes import show_accuracy, warn_of_unknown_labels
from mvframe.cli.console import note
from mvframe.compute.arrays import Array
from mvframe.estimator import Fit
from mvframe.parts.classes import refuse_measurements

_SCORE_NAMES = {"nmi": "NMI", "ari": "ARI"}
_MOST_EXAMPLES = 5000


def show_scores(values: Array, labels: Array, caveat: str = "") -> None:
    from mvframe.evaluation import clustering_scores, neighbor_accuracy

    labelled = np.count_nonzero(pd.notna(labels))
    if labelled < 2:
        note("No scores: they need two samples with labels.")
        return
    if values.ndim == 2 and pd.Series(labels).nunique() == labelled:
        note("No scores: no two samples have the same label.")
        return
    if values.ndim == 1:
        scores = clustering_scores(labels, values)
    else:
        scores = {"leave-one-out 1-NN accuracy": neighbor_accuracy(values, labels)}
    listed = ", ".join(f"{_SCORE_NAMES.get(name, name)} {score:.1%}" for name, score in scores.items())
    note(f"Scores on {labelled} labelled samples: {listed}. {caveat}")


def examples_among(embedding: Array, labels: Array) -> dict[str, Array]:
    """Labelled training samples for a saved embedding to keep, so that new samples can be scored against them."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(pd.notna(labels)))[:_MOST_EXAMPLES]
    return {"points": embedding[rows], "labels": labels[rows]}


def show_new_scores(fit: Fit, values: Array, labels: Array) -> None:
    """Score new samples by what the model learned, and never by their own labels alone without saying so."""
    examples = fit.fitted.examples
    if fit.classifies:
        warn_of_unknown_labels(fit.model.classes_, labels)
        show_accuracy(values, labels, "The predicted classes have accuracy")
    elif examples is not None:
        warn_of_unknown_labels(examples["labels"], labels)
        search = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(examples["points"])
        nearest = search.kneighbors(values, return_distance=False)[:, 0]
        show_accuracy(examples["labels"][nearest], labels, "The nearest training sample's label has accuracy")
    elif fit.clusters:
        refuse_measurements(labels)
        show_scores(values, labels)
    elif get_tags(fit.model).target_tags.required:
        note(
            "No scores: this model was saved without its training labels. `mvframe embed --save-model` keeps them."
        )
    else:
        refuse_measurements(labels)
        show_scores(
            values,
            labels,
            "The model knows no labels, so this compares the new samples only with each other.",
        )
