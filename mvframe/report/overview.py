"""The opening sections: the data, the map, the clusters and the scores."""

from collections.abc import Iterable, Sequence
from functools import partial
from warnings import WarningMessage

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from mvframe import plots
from mvframe.compute.arrays import Array
from mvframe.evaluation import clustering_scores, neighbor_accuracy
from mvframe.explain.sampling import some_rows
from mvframe.plots.maps import classes_of, draw_tsne, tsne_points
from mvframe.report.markup import Section, bullets, counted, figure, folded, paragraph, side_by_side, table
from mvframe.report.run import Run

_MAPPED_SAMPLES = 1000
_MOST_LABEL_COLUMNS = 12
_MOST_OPEN_ROWS = 20
_SCALINGS = {
    "standard": "standard: each feature scaled to the same spread",
    "tfidf": "tfidf: rare features weigh more, then each row scaled to length 1",
    "none": "none: used as given",
}
_CLUSTER_SCORES = {
    "accuracy": ("Accuracy", "Share of samples placed right if each cluster stands for a different label"),
    "purity": ("Purity", "Share of samples that have the commonest label of their cluster"),
    "nmi": ("NMI", "Normalised mutual information: how much the clusters tell about the labels"),
    "ari": ("ARI", "Adjusted Rand index: agreement on which pairs belong together; 0 is chance"),
}


def cautions(messages: Iterable[object]) -> Section | None:
    distinct = dict.fromkeys(str(own.message if isinstance(own, WarningMessage) else own) for own in messages)
    guide = "Read these first: they may change how far the rest can be trusted."
    return Section("Warnings", guide, [bullets(distinct)]) if distinct else None


def data(run: Run, notes: Sequence[str]) -> Section:
    present = run.views.present
    scalings = [
        _SCALINGS.get(scaling, scaling)
        if view in run.fit.fitted.preprocessor.used
        else "left out: all samples were the same"
        for view, scaling in enumerate(run.model.scaling_)
    ]
    summary = {
        "View": run.views.names,
        "Features": [array.shape[1] for array in run.views.arrays],
        "Samples with it": present.sum(axis=0),
        "Without": (~present).sum(axis=0),
        "Scaling": scalings,
    }
    parts = [table(pd.DataFrame(summary))]
    if not present.all():
        parts.append(
            paragraph(f"Samples with every view: {present.all(axis=1).sum():,} of {len(present):,}.")
        )
    if run.model.impute:
        parts.append(paragraph(f"Any empty cell was filled with its feature's {run.model.impute}."))
    if notes:
        parts.append(folded("How the files were read, and what had to be guessed", bullets(notes)))
    guide = "Check that these numbers are what you expect. Features are the columns of a view, such as genes."
    return Section("The data", guide, parts)


def sample_map(run: Run) -> Section:
    mapped = some_rows(len(run.rows), _MAPPED_SAMPLES)
    places = tsne_points(run.points[mapped]) if run.points.shape[1] > 2 else None
    rows = []
    colorings: dict[str, Array | None] = {f", coloured by {name}": by for name, by in run.colorings.items()}
    for colored, labels in (colorings or {"": None}).items():
        labels = None if labels is None else labels[run.rows]
        leading = "The first two components" if run.points.shape[1] > 1 else "The only component"
        figures = [figure(partial(plots.embedding, run.points, labels), f"{leading}{colored}.")]
        if places is not None:
            some = f" ({len(mapped):,} random samples)" if len(mapped) < len(run.views) else ""
            caption = f"All components, flattened by t-SNE{some}{colored}."
            figures.append(figure(partial(draw_tsne, places, labels, mapped), caption))
        rows.append(side_by_side(*figures))
    guide = "Each dot is a sample, and close dots are alike when all views are taken together."
    if places is not None:
        guide += " A t-SNE map keeps neighbours together, but the sizes of its islands and gaps mean little."
    return Section("Map of the samples", guide + run.sampling, rows)


def clusters(run: Run, stability: pd.DataFrame | None) -> Section | None:
    if run.clusters is None:
        return None
    names, codes, sizes = np.unique(run.clusters, return_inverse=True, return_counts=True)
    summary = pd.DataFrame({"Cluster": names.astype(str), "Samples": sizes})
    guide, pictures = "The size of each cluster. A cluster's number is only a name.", []
    if run.labels is not None:
        guide += " The labels show whether it matches a group that you already know."
        summary = summary.join(_label_counts(codes, run.labels))
    if stability is not None:
        guide += (
            " Stability is how well a cluster came back when the analysis was repeated on random 80% parts of"
            " the samples: 1 is always the same samples. As a rule of thumb, be wary below 0.75."
        )
        summary["Stability"] = stability["jaccard"].reindex(names).to_numpy()
        height = min(0.9 + 0.22 * len(stability), 8)
        pictures.append(
            figure(partial(plots.cluster_stability, stability), "Stability of each cluster.", height=height)
        )
    listing = table(summary)
    if len(summary) > _MOST_OPEN_ROWS:
        listing = folded(
            f"Show all {len(summary)} clusters, of {sizes.min():,} to {sizes.max():,} samples", listing
        )
    return Section("The clusters", guide, [side_by_side(listing, *pictures)])


def cluster_count(run: Run) -> Section | None:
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
    picture = figure(partial(plots.eigenvalue_gaps, run.model), "The gap of each number.", 6, 2.8)
    return Section("How many clusters", guide, [side_by_side(picture, table(ranking, decimals=3))])


def scores(run: Run) -> Section | None:
    labels = run.labels if run.labels is None or run.clusters is not None else run.labels[run.rows]
    counts = pd.Series(labels).value_counts()
    if labels is None or len(counts) < 2:
        return None
    guide = f"How well the result matches the labels of {counted(counts.sum(), 'sample')}; 1 is perfect."
    if run.clusters is None:
        guide += run.sampling
        meaning = "Share of samples whose nearest other sample in the embedding has the same label"
        rows = [("Nearest-neighbour accuracy", neighbor_accuracy(run.points, labels), meaning)]
    else:
        values = clustering_scores(labels, run.clusters)
        rows = [(name, values[key], meaning) for key, (name, meaning) in _CLUSTER_SCORES.items()]
    rows.append(
        ("For comparison", counts.max() / counts.sum(), "Accuracy of always guessing the commonest label")
    )
    parts = [table(pd.DataFrame(rows, columns=["Score", "Value", "Meaning"]), decimals=3)]
    if get_tags(run.model).target_tags.required:
        parts.append(
            paragraph(
                "This model learned from labels. If these are the samples that it was fitted on, it has seen "
                "the answers, and the score flatters it. Only samples that it has not seen give a fair one."
            )
        )
    return Section("Match with the labels", guide, parts)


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
