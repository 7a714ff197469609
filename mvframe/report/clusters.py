"""The sections on the clusters, and on how a result matches known labels."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from mvframe import explain, plots
from mvframe.compute.arrays import Array
from mvframe.evaluation import clustering_scores, neighbor_accuracy
from mvframe.plots.drawing import classes_of
from mvframe.report.markup import Section, counted, figure, folded, listed, paragraph, side_by_side, table
from mvframe.report.run import Run

_MOST_LABEL_COLUMNS = 12
_MOST_OPEN_ROWS = 20
_STABLE = 0.75
_CLUSTER_SCORES = {
    "accuracy": ("Accuracy", "Share of samples placed right if each cluster stands for a different label"),
    "purity": ("Purity", "Share of samples that have the commonest label of their cluster"),
    "nmi": ("NMI", "Normalised mutual information: how much the clusters tell about the labels"),
    "ari": ("ARI", "Adjusted Rand index: agreement on which pairs belong together; 0 is chance"),
}


def sizes(run: Run, stability: pd.DataFrame | None) -> Section | None:
    if run.groups is None or not run.fit.clusters:
        return None
    names, codes, counts = np.unique(run.groups, return_inverse=True, return_counts=True)
    summary = pd.DataFrame({"Cluster": names.astype(str), "Samples": counts})
    guide, pictures = "The size of each cluster. A cluster's number is only a name.", []
    span = f"{counts.min():,} to {counts.max():,} samples"
    finding = [f"The clusters hold {span}."] if len(names) > 1 else []
    with suppress(ValueError):  # too few clusters or samples to test
        finding.append(explain.cluster_evidence(run.model, run.views).sentence)
    if run.labels is not None:
        guide += " The labels show whether it matches a group that you already know."
        summary = summary.join(_label_counts(codes, run.labels))
    if (confidence := run.fit.findings.confidence) is not None and run.fit.is_training(run.views):
        guide += " Confidence is how firmly its samples belong to it, on average: 1 is without doubt."
        summary["Confidence"] = np.bincount(codes, confidence) / counts
    if stability is not None:
        guide += (
            " Stability is how well a cluster came back when the analysis was repeated on random 80% parts of"
            " the samples: 1 is always the same samples. As a rule of thumb, be wary below 0.75."
        )
        summary["Stability"] = stability["jaccard"].reindex(names).to_numpy()
        shaky = summary["Cluster"][summary["Stability"] < _STABLE].tolist()
        finding.append(
            f"Unstable on resampling: cluster {listed(shaky)}." if shaky else "All come back on resampling."
        )
        height = min(0.9 + 0.22 * len(stability), 8)
        pictures.append(
            figure(
                partial(plots.cluster_stability, stability),
                "stability",
                "Stability of each cluster.",
                height=height,
            )
        )
    listing = table(summary, "clusters")
    if len(summary) > _MOST_OPEN_ROWS:
        listing = folded(f"Show all {len(summary)} clusters, of {span}", listing)
    return Section("The clusters", guide, [side_by_side(listing, *pictures)], " ".join(finding))


def count(run: Run) -> Section | None:
    found = run.fit.findings
    if found.suggested_n_clusters is None or found.suggestion_gaps is None:
        return None
    counts, gaps = found.suggested_n_clusters[:5], found.suggestion_gaps[:5]
    ranking = pd.DataFrame(
        {"Clusters": counts, "Gap": gaps, "Place": ["suggested", *["runner-up"] * (len(counts) - 1)]}
    )
    guide = (
        f"The number {counts[0]} is a suggestion, not a finding: even pure noise gets one. A large gap means "
        "that the samples fall apart cleanly into that many groups. If a runner-up comes close, try it too, "
        "with --n-clusters (n_clusters= in Python)."
    )
    finding = f"Their number is only a suggestion; the runner-up is {counts[1]}." if len(counts) > 1 else ""
    picture = figure(
        partial(plots.eigenvalue_gaps, run.model), "cluster-counts", "The gap of each number.", 6, 2.8
    )
    return Section(
        "How many clusters",
        guide,
        [side_by_side(picture, table(ranking, "cluster-counts", decimals=3))],
        finding,
    )


def scores(run: Run) -> Section | None:
    labels = run.labels if run.labels is None or run.groups is not None else run.labels[run.rows]
    counts = pd.Series(labels).value_counts()
    if labels is None or len(counts) < 2 or run.predicts:
        return None
    guide = f"How well the result matches the labels of {counted(counts.sum(), 'sample')}; 1 is perfect."
    if run.groups is None:
        guide += run.sampling
        meaning = "Share of samples whose nearest other sample in the embedding has the same label"
        accuracy = neighbor_accuracy(run.points.to_numpy(), labels)
        rows = [("Nearest-neighbour accuracy", accuracy, meaning)]
        finding = f"{accuracy:.0%} of the labelled samples have their nearest neighbour's label."
    else:
        values = clustering_scores(labels, run.groups)
        rows = [(name, values[key], meaning) for key, (name, meaning) in _CLUSTER_SCORES.items()]
        finding = f"Their match with the known labels is {values['ari']:z.2f} (ARI: 0 is chance, 1 perfect)."
    rows.append(
        ("For comparison", counts.max() / counts.sum(), "Accuracy of always guessing the commonest label")
    )
    parts = [table(pd.DataFrame(rows, columns=["Score", "Value", "Meaning"]), "scores", decimals=3)]
    if get_tags(run.model).target_tags.required:
        finding += " The model learned from labels, so that may flatter it."
        parts.append(
            paragraph(
                "This model learned from labels. If these are the samples that it was fitted on, it has seen "
                "the answers, and the score flatters it. Only samples that it has not seen give a fair one."
            )
        )
    return Section("Match with the labels", guide, parts, finding)


def _label_counts(clusters: Array, labels: Array) -> pd.DataFrame:
    """One row per cluster: a count of each label, or with many labels only the commonest."""
    codes, classes = classes_of(labels)
    names = np.array([*(f"Label {name}" for name in classes), "No label"], object)
    if len(classes) <= _MOST_LABEL_COLUMNS:
        counts = pd.crosstab(clusters, codes % len(names))
        return counts.set_axis(names[counts.columns], axis=1)
    commonest = pd.Series(codes).groupby(clusters).agg(lambda own: own.mode().iloc[-1]).to_numpy()
    return pd.DataFrame(
        {
            "Commonest label": np.array([*classes, "none"], object)[commonest],
            "Samples with it": np.bincount(clusters, codes == commonest[clusters]).astype(int),
        }
    )
