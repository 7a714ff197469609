"""The task of clustering: its columns, and what is said about the clusters."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import dendrogram

from mvframe import explain, plots
from mvframe.compute.arrays import Array
from mvframe.estimator import Clusterer, Method
from mvframe.evaluation import accuracy_with_interval, clustering_scores
from mvframe.io.writers import Output
from mvframe.parts.spelling import counted, listed, mention
from mvframe.plots.drawing import classes_of
from mvframe.report import sections
from mvframe.report.markup import Section, figure, long_table, p_value, side_by_side, table
from mvframe.report.run import Run
from mvframe.tasks.base import Exploration, likely_batches, scores_section
from mvframe.views import Views

_MOST_LABEL_COLUMNS = 12  # that fit on a page
_MOST_LEVELS = 30  # of a tree, that fit in a table or a picture
_STABLE = 0.75  # Hennig's (2007) rule of thumb
_CLUSTER_SCORES = {
    "accuracy": ("accuracy", "Share of samples placed right if each cluster stands for a different label"),
    "nmi": ("NMI", "Normalised mutual information: how much the clusters tell about the labels"),
    "ari": ("ARI", "Adjusted Rand index: agreement on which pairs belong together; 0 is chance"),
    "purity": ("purity", "Share of samples that have the commonest label of their cluster"),
}


@attrs.frozen(kw_only=True)
class Cluster(Exploration):
    """Puts each sample into a group of similar ones."""

    base: ClassVar[type[Method]] = Clusterer
    group_column: ClassVar[str | None] = "cluster"

    stability: Any = False  # whether to measure it, or what `cluster_stability` gave
    details_wanted: bool = False

    def results(self, model: Any, views: Views) -> pd.DataFrame:
        return pd.DataFrame({"cluster": np.asarray(model.predict(views))})

    def training_results(self, run: Run) -> pd.DataFrame:
        found = run.fit.results
        table = pd.DataFrame({"cluster": found.labels})
        if self.details_wanted and found.confidence is not None:
            table["confidence"] = found.confidence
        if self.details_wanted and found.nested_labels is not None:
            others = {labels.max() + 1: labels for labels in found.nested_labels.T}
            if found.tree is not None and found.suggested_n_clusters is not None:
                levels = found.suggested_n_clusters[:_MOST_LEVELS]
                others = {count: found.tree[count - 1][found.leaves] for count in levels}
            for count in sorted(others.keys() - {found.n_clusters}):
                table[f"cluster_of_{count}"] = others[count]
        return table

    def output(self, run: Run) -> Output:
        return attrs.evolve(
            super().output(run), embedding=run.fit.results.embedding if run.is_training else None
        )

    def headline(self, run: Run) -> tuple[str, str]:
        title = (
            f"{counted(len(run.views), 'sample')} in {counted(run.results['cluster'].nunique(), 'cluster')}"
        )
        return title, "put each sample in a cluster, a group of similar samples"

    def summary(self, run: Run) -> Iterator[Section | None]:
        model, stability, survival = run.model, self.stability, self.survival
        if run.results["cluster"].nunique() == 1:  # it would always come back
            stability = False
        if stability is True:
            stability = explain.cluster_stability(
                model, run.views, groups=run.resampling, random_state=model.random_state
            )
        yield _tree(run)
        yield _sizes(run, None if stability is False else stability)
        if self.details_wanted and run.fit.results.confidence is None:
            yield Section("", "", [], f"{run.fit.name} gives no confidence, so there is no such column.")
        if run.labels is not None:
            yield _scores(run, run.labels)
        if isinstance(survival, tuple):
            survival = explain.survival(
                model,
                run.views,
                time=survival[0],
                event=survival[1],
                adjust=model.adjust,
                groups=run.resampling,
            )
        yield survival and _survival(survival)
        yield likely_batches(run)
        yield sections.gene_sets(run, self.gene_sets)


def _sizes(run: Run, stability: pd.DataFrame | None) -> Section:
    names, codes, counts = np.unique(run.results["cluster"], return_inverse=True, return_counts=True)
    summary = pd.DataFrame({"Cluster": names.astype(str), "Samples": counts})
    guide, pictures = "The size of each cluster. A cluster's number is only a name.", []
    least = f"{counts.min():,} to " if np.ptp(counts) else ""
    finding = [f"{counted(len(names), 'cluster')}, of {least}{counted(counts.max(), 'sample')}."]
    printed: list[str | pd.DataFrame] = []
    if run.is_training:
        try:
            finding.append(explain.cluster_evidence(run.model, run.views, groups=run.resampling).sentence)
        except ValueError as refusal:  # the clusters are worth writing all the same
            printed.append(str(refusal))
    if run.labels is not None:
        guide += " The labels show whether it matches a group that you already know."
        summary = summary.join(_label_counts(codes, run.labels))
    if (confidence := run.fit.results.confidence) is not None and run.is_training and len(names) > 1:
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
        printed += [
            "Stability under resampling:",
            stability.round(2).reset_index(drop=stability.index.name is None),
        ]
        height = min(0.9 + 0.22 * len(stability), 8)
        pictures.append(
            figure(
                partial(plots.cluster_stability, stability),
                "stability",
                "Stability of each cluster.",
                height=height,
            )
        )
    listing = long_table(summary, "clusters", shown=20)
    return Section("The clusters", guide, [side_by_side(listing, *pictures)], " ".join(finding), printed)


def _tree(run: Run) -> Section | None:
    found = run.fit.results
    if not run.is_training or found.suggested_n_clusters is None:
        return None
    count, *others = found.suggested_n_clusters
    runners_up = f" Runners-up: {', '.join(map(str, others[:3]))}." if others else ""
    finding = f"Suggested number of clusters: {count}.{runners_up} To choose, give {mention('n_clusters')}."
    if found.tree is not None and len(found.tree) == 1:
        finding = f"No split passed its test. To divide the samples anyway, give {mention('n_clusters')}."
    if found.tree is None or found.leaves is None or len(found.tree) < 2:
        return Section("", "", [], finding)
    guide = (
        "Each split of this tree has passed a test against one cloud of samples. The dashed line is the level that "
        "was taken, and the branches beyond it are parts of a cluster. For another level, --details writes a column "
        "for each; in Python, call model.cut(n)."
    )
    splits = pd.DataFrame({"Clusters": range(2, len(found.tree) + 1), "p": found.tree_p})
    levels = found.tree[:_MOST_LEVELS]
    draw = partial(_draw_tree, levels, np.bincount(found.leaves), count)
    picture = figure(draw, "cluster-tree", f"The first {len(levels)} levels.", height=1 + 0.2 * len(levels))
    listing = long_table(splits.assign(p=splits["p"].map(p_value)), "cluster-splits", splits)
    methods = "The number of clusters came from a tree in which each split was tested on held-out samples."
    return Section("How many clusters", guide, [side_by_side(picture, listing)], finding, methods=methods)


def _draw_tree(levels: Array, leaf_sizes: Array, taken: int, ax: Any) -> Any:
    """A split stands at the number of clusters that it makes, and a branch's end names its cluster and size."""
    n, tips = len(levels), np.unique(levels[-1], return_index=True)[1]
    nodes, merges = np.arange(n), []
    for count in range(n, 1, -1):
        above = levels[count - 2, tips]
        first, second = next(pair for own in range(count) if len(pair := np.unique(nodes[above == own])) == 2)
        merges.append([first, second, n + 1 - count, 0])
        nodes[np.isin(nodes, (first, second))] = 2 * n - count
    sizes = np.bincount(levels[-1], leaf_sizes).astype(int)
    homes = [f"in cluster {levels[taken - 1, tip]}" if taken <= n else "samples" for tip in tips]
    labels = [f"{size:,} {home}" for size, home in zip(sizes, homes, strict=True)]
    dendrogram(
        np.array(merges, float), orientation="left", labels=labels, link_color_func=lambda _: "0.3", ax=ax
    )
    ax.axvline(n + 0.5 - taken, color="0.5", linestyle="--")
    ax.set_xticks(range(1, n, 1 + n // 12), range(n, 1, -1 - n // 12))
    ax.set(xlabel="Clusters after the split", xlim=(n, 0))
    ax.tick_params(axis="y", labelsize="small")
    return ax


def _scores(run: Run, labels: Array) -> Section:
    known = pd.notna(labels)
    if known.sum() < 2:
        return Section("", "", [], "No scores: they need two samples with labels.")
    values = clustering_scores(labels, run.results["cluster"].to_numpy())
    scores = [(name, values[key], meaning) for key, (name, meaning) in _CLUSTER_SCORES.items()]
    _, low, high = accuracy_with_interval(
        run.results["cluster"].to_numpy(), labels, groups=run.resampling.groups
    )
    return scores_section(run, scores, known.sum(), (low, high))


def _survival(result: explain.Survival) -> Section:
    ratios = result.hazard_ratios
    listing = pd.DataFrame(
        {
            "Cluster": ratios.index.astype(str),
            "Samples": ratios["size"],
            "Events": ratios["events"],
            f"Median {result.time}": ratios["median"]
            .map("{:,.5g}".format, na_action="ignore")
            .fillna("not reached"),
            "Hazard ratio": ratios["hazard_ratio"],
            "95% from": ratios["lower"],
            "to": ratios["upper"],
            "p": ratios["p"].map(p_value),
        }
    )
    guide = (
        "The curves show the share of each cluster that is still without the event. A hazard ratio of 2 means "
        f"twice the rate of events of cluster {result.reference}. If you tried several clusterings and kept "
        f"the best, these p-values are too small. {' '.join(result.notes)}"
    )
    caption = "Kaplan-Meier curves. A tick marks a sample that was last seen without the event."
    parts = [
        figure(partial(plots.survival, result), "survival", caption, 6.5, 4.4),
        table(listing, "hazard-ratios", ratios.reset_index()).exporting("survival-curves", result.curves),
    ]
    finding = f"Survival by cluster: log-rank p = {result.p:.2g}."
    if result.p < 0.05:
        finding += f" It is worst in cluster {ratios['hazard_ratio'].idxmax()}."
    shown = ratios.round(2).assign(p=ratios["p"].map(p_value))
    printed = [*result.notes, f"Hazard ratios are against cluster {result.reference}:", shown.reset_index()]
    methods = "Survival was compared by Kaplan-Meier curves, the log-rank test and Cox regression (Cox 1972)."
    return Section("Survival", guide, [side_by_side(*parts)], finding, printed, methods)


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
