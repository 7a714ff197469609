"""The sections that explain any task's result: by a map, by views, by features and by what else is known."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvframe import explain, plots
from mvframe.compute.arrays import Array
from mvframe.explain.gene_sets import matched_sets
from mvframe.explain.views import closest_features, contrasts, marking_features, variance_table
from mvframe.numerics import sample_rows
from mvframe.parts.spelling import listed
from mvframe.plots.maps import draw_map, draw_markers, tsne_points
from mvframe.report import feature_tests
from mvframe.report.markup import Html, Section, figure, long_table, p_value, side_by_side
from mvframe.report.run import Run
from mvframe.views import Views
from mvframe.views.follow_up import follow_up

# As many as a reader takes in at a glance.
_COMPONENTS, _FEATURES, _HEATMAP_ROWS, _TRACKS = 5, 5, 50, 3
_MAPPED_SAMPLES = 1000  # t-SNE takes seconds beyond these


def sample_map(run: Run) -> Section:
    """The samples as dots."""
    mapped = sample_rows(len(run.rows), _MAPPED_SAMPLES)
    places = tsne_points(run.points.to_numpy()[mapped]) if run.points.shape[1] > 2 else None
    kind = "component" if run.has_components else "principal component"
    leading = f"The first two {kind}s" if run.points.shape[1] > 1 else f"The only {kind}"
    some = f" ({len(mapped):,} random samples)" if len(mapped) < len(run.views) else ""
    rows = []
    for name, values in _colorings(run).items():
        colored = "" if values is None else f", coloured by {values.name}"
        labels = None if values is None else values.iloc[run.rows].reset_index(drop=True)
        draw = partial(plots.embedding, run.points, labels)
        figures = [figure(draw, f"components{name}", f"{leading}{colored}.")]
        if places is not None:
            caption = f"All {kind}s, flattened by t-SNE{some}{colored}."
            figures.append(figure(partial(draw_map, places, labels, mapped), f"tsne{name}", caption))
        if run.sample.coordinates is not None and run.sample.coordinates.shape[1] > 1:
            draw = partial(plots.tissue, run.sample, labels)
            figures.append(figure(draw, f"tissue{name}", f"Where the samples lie{colored}.", 7, 3.8))
        rows.append(side_by_side(*figures))
    guide = "Each dot is a sample, and close dots are alike when all views are taken together."
    if places is not None:
        guide += " A t-SNE map keeps neighbours together, but the sizes of its islands and gaps mean little."
    return Section("Map of the samples", guide + run.sampling, rows)


def _colorings(run: Run) -> dict[str, pd.Series | None]:
    """By the ending of a file's name. Without labels, the column of obs that the result goes with best."""
    both = {"" if run.groups is None else str(run.groups.name): run.groups, "label": run.classes}
    found = {
        f"-by-{key}": pd.Series(np.asarray(own), name=key) for key, own in both.items() if own is not None
    }
    if run.classes is None and run.related_columns:
        found["-by-obs"] = run.views.obs[run.related_columns[0]]
    return found or {"": None}


def associations(run: Run) -> Section | None:
    """The columns of obs that the result goes with."""
    if (found := run.associations) is None or found.empty:
        return None
    subject = "The leading components" if run.groups is None else "The clusters"
    best = found.drop_duplicates("column")[["column", "target", "test", "effect", "p", "q", "n"]]
    listing = best.assign(p=best["p"].map(p_value), q=best["q"].map(p_value))
    listing.columns = ["Column", "Goes best with", "Test", "Effect", "p", "q", "Samples"]
    if run.groups is not None:
        listing = listing.drop(columns="Goes best with")
    guide = (
        f"{subject} tested against each column of obs. The effect runs from 0 (none) to 1, or to -1. Below "
        "q = 0.05, a link is unlikely to be chance, allowing for the number of tests; it need not be a cause. "
        f"Times of follow-up need a survival analysis, not this table.{run.sampling}"
    )
    if real := [repr(column) for column in run.related_columns]:
        finding = f"{subject} go with {listed(real, 4)} (q < 0.05)."
    else:
        finding = f"{subject} go with no column of obs beyond chance." if found["q"].notna().any() else ""
    allowing = ", allowing for repeated subjects (Dutilleul 1993)" if run.resampling.is_grouped else ""
    methods = (
        f"{subject} were tested against the samples' annotations with rank and chi-squared tests{allowing}, and "
        "p-values were adjusted for the false discovery rate (Benjamini and Hochberg 1995)."
    )
    parts = [long_table(listing, "associations", found)]
    return Section("What else they go with", guide, parts, finding, methods=methods)


def component_survival(run: Run, columns: tuple[Any, str] | None) -> Section | None:
    """Each component against the follow-up, whose time and event these columns of obs hold."""
    if not isinstance(columns, tuple):
        return None
    options = {"time": columns[0], "event": columns[1], "adjust": run.model.adjust, "groups": run.resampling}
    if (found := explain.component_survival(run.model, run.views, **options)).empty:
        return None
    best, followed = found.index[0], follow_up(run.sample.obs, *columns)
    time = pd.Series(followed.time, name=" / ".join(np.atleast_1d(columns[0])))
    draw = partial(plots.survival_by_risk, run.points[best], time, followed.event)
    listing = found.round(2).assign(p=found["p"].map(p_value), q=found["q"].map(p_value)).reset_index()
    parts = [
        figure(draw, "survival", f"Kaplan-Meier curves for the thirds of {best}.", 6.5, 4.4),
        long_table(listing, "hazard-ratios", found.reset_index()),
    ]
    guide = "A hazard ratio of 2 means twice the rate of events for each standard deviation more of the component."
    real = listed(found.index[found["q"] < 0.05].tolist() or ["no component"])
    finding = f"Survival goes with {real} (q < 0.05)." if found["q"].notna().any() else ""
    methods = "Each component was related to survival in a Cox regression of its own (Cox 1972)."
    notes, parts = found.attrs["notes"], [side_by_side(*parts)]
    return Section("Survival", " ".join([guide, *notes]), parts, finding, [*notes, listing.head()], methods)


def gene_sets(run: Run, path: Path | None) -> Section | None:
    """The sets of a GMT file that lie behind the clusters or the components. See `require_gene_sets`."""
    if path is None or not (run.points.to_numpy().any() if run.groups is None else run.groups.nunique() > 1):
        return None
    return feature_tests.gene_sets(explain.enrichment(run.model, run.views, path, groups=run.resampling))


def require_gene_sets(path: Path | None, views: Views) -> None:
    """Refuse, before a fit, a GMT file that is broken or that does not name the views' features."""
    if path:
        matched_sets(path, views)


def views(run: Run) -> Section | None:
    """How the views agree, and what the components hold of each."""
    fit, model, usable = run.fit, run.model, run.fit.usable_views(run.views)
    figures, finding, side = [], "", min(2.4 + 0.3 * len(run.views.names), 7)

    def add(plot: Any, subject: Any, caption: str, table: pd.DataFrame | None = None) -> None:
        name = plot.__name__.replace("_", "-")
        picture = figure(partial(plot, subject), name, caption, max(side, 4.9), side)
        figures.append(picture if table is None else picture.exporting(name, table))

    if run.has_components:
        shares = variance_table(fit, run.sample, run.points.to_numpy())
        caption = "How much of each view's variance a component explains."
        named = shares.set_axis(run.points.columns).reset_index(names="component", allow_duplicates=True)
        add(plots.variance_explained, shares.head(2 * _COMPONENTS), caption, named)
        if run.groups is None and len(first := shares.iloc[0].dropna()):
            each = listed([f"{share:.0%} in {view}" for view, share in first.items()])
            finding = f"Of the variance, the first component ({run.points.columns[0]}) explains {each}."
    guide = "What the components hold of each view."
    if len(usable) > 1:
        agreement = explain.view_agreement(model, run.views)
        caption = "Agreement: how alike two views arrange the samples. Near 0 is unrelated, 1 is identical."
        add(plots.view_agreement, agreement, caption, agreement.reset_index(allow_duplicates=True))
        if fit.results.view_weights is not None:
            add(plots.view_weights, model, "The weight that the method gave each view.")
        if fit.has_embedding(run.views):
            caption = "Each view's share of the leading components. A bar of one colour is that view's alone."
            add(plots.view_shares, explain.view_shares(model, run.views).head(2 * _COMPONENTS), caption)
        guide = (
            "A view that agrees with no other holds either something of its own or only noise. Small values "
            "can be real: with 100 samples in common, unrelated views rarely pass 0.07, and with 1,000, 0.007."
        )
    return Section("What each view adds", guide, [side_by_side(*figures)], finding) if figures else None


def features(run: Run) -> Section | None:
    """The features that mark the groups, or else those that follow the components."""
    if run.groups is not None:
        kind, groups = str(run.groups.name), run.groups.to_numpy()
        parts, found = _heatmap(run, groups), marking_features(run.fit, run.views, groups, _FEATURES)
        found = found.join(contrasts(run.fit, run.views, groups, found)).rename(columns={"cluster": kind})
        title = f"Features that mark the {kind}{'es' if kind.endswith('s') else 's'}"
        guide = (
            f"For each {kind}, the features of each view that are most clearly higher (+) or lower (-) in it "
            f"than in the other samples. The number is the correlation with being in the {kind}, from -1 to 1."
        )
    elif run.has_components:
        leading, parts = run.points.iloc[:, :_COMPONENTS], []
        names = leading.columns.rename("component")
        found = closest_features(run.fit, run.sample, leading.to_numpy(), names, _FEATURES)
        title = "Features that follow the components"
        guide = (
            "For each leading component, the features of each view that rise (+) or fall (-) with it most "
            f"closely. The number is the correlation, from -1 to 1.{run.sampling}"
        )
    else:
        return None
    if found.empty:
        return None
    guide += " They describe the result, which was made from them; they are no test of significance."
    if any(columns is None for columns in run.views.columns):
        guide += " Features without names go by their column, counted from 0."
    listing = _features_by_view(found, run.views.names)
    return Section(title, guide, [*parts, long_table(listing, "features", found.drop(columns="position"))])


def _heatmap(run: Run, groups: Array) -> list[Html]:
    n_groups, n_views = len(pd.unique(groups)), len(run.fit.usable_views(run.views))
    top = int(np.clip(_HEATMAP_ROWS // (n_groups * n_views), 1, _FEATURES))
    found = marking_features(run.fit, run.views, groups, top, signed=True)
    found = found.groupby("cluster").head(max(2 * _HEATMAP_ROWS // n_groups, 1))
    if not (found["correlation"] > 0).any():
        return []
    draw = partial(draw_markers, run.fit, run.views, groups, found, run.related_columns[:_TRACKS])
    caption = "The features that are highest in each group, with a column for each sample. Red is high, blue is low."
    return [figure(draw, "markers", caption, 9.5, float(np.clip(1.5 + 0.13 * len(found), 4.5, 11)))]


def _features_by_view(found: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """One row per component or cluster and one column per view, with a line per feature in each cell."""
    kind = found.columns[0]
    lines = pd.Series(
        f"{correlation:+.2f}  {feature if isinstance(feature, str) else f'column {feature}'}"
        for feature, correlation in zip(found["feature"], found["correlation"], strict=True)
    )
    cells = lines.groupby([found[kind], found["view"]]).agg("\n".join).unstack(fill_value="")
    cells = cells[[name for name in names if name in cells.columns]]
    cells.insert(0, kind.capitalize(), cells.index.astype(str), allow_duplicates=True)
    return cells
