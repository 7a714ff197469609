"""The sections that explain the result: by views, by features and by doubtful rows."""

from functools import partial

import numpy as np
import pandas as pd

from mvframe import explain, plots
from mvframe.compute.arrays import Array
from mvframe.explain.features import closest_features, contrasts, marking_features
from mvframe.explain.suspects import judged_rows, weighs_rows
from mvframe.explain.views import variance_table
from mvframe.plots.heatmap import draw_markers
from mvframe.report.markup import (
    Html,
    Section,
    counted,
    figure,
    folded,
    listed,
    paragraph,
    side_by_side,
    table,
)
from mvframe.report.run import Run

_COMPONENTS = 5
_SHARED_COMPONENTS = 10
_HEATMAP_ROWS = 50
_TRACKS = 3
_FEATURES = 5
_OPEN_CLUSTERS = 10
_SUSPECTS = 15
_MOST_SUSPECTS = 500


def views(run: Run) -> Section | None:
    fit, model, usable = run.fit, run.model, run.fit.usable_views(run.views)
    figures, finding, side = [], "", min(2.4 + 0.3 * len(run.views.names), 7)
    if run.has_components:
        shares = variance_table(fit, run.sample, run.points.to_numpy())
        caption = "How much of each view's variance a component explains."
        draw = partial(plots.variance_explained, shares.head(_SHARED_COMPONENTS))
        named = shares.set_axis(run.points.columns).reset_index(names="component", allow_duplicates=True)
        figures.append(
            figure(draw, "variance-explained", caption, height=side).exporting("variance-explained", named)
        )
        if run.groups is None and len(first := shares.iloc[0].dropna()):
            each = listed([f"{share:.0%} in {view}" for view, share in first.items()])
            finding = f"Of the variance, the first component ({run.points.columns[0]}) explains {each}."
    guide = "What the components hold of each view."
    if len(usable) > 1:
        agreement = explain.view_agreement(model, run.views)
        caption = "Agreement: how alike two views arrange the samples. Near 0 is unrelated, 1 is identical."
        picture = figure(
            partial(plots.view_agreement, agreement), "view-agreement", caption, max(side, 4.9), side
        )
        figures.append(picture.exporting("view-agreement", agreement.reset_index(allow_duplicates=True)))
        if fit.findings.view_weights is not None:
            caption = "The weight that the method gave each view."
            figures.append(figure(partial(plots.view_weights, model), "view-weights", caption, height=side))
        if fit.has_embedding(run.views):
            draw = partial(plots.view_shares, explain.view_shares(model, run.views).head(_SHARED_COMPONENTS))
            caption = (
                "Each view's share of the leading components. A bar of one colour is seen by that view alone."
            )
            figures.append(figure(draw, "view-shares", caption, height=side))
        guide = (
            "A view that agrees with no other holds either something of its own or only noise. Small values "
            "can be real: with 100 samples in common, unrelated views rarely pass 0.07, and with 1,000, 0.007."
        )
    return Section("What each view adds", guide, [side_by_side(*figures)], finding) if figures else None


def features(run: Run) -> Section | None:
    if run.groups is not None:
        kind, parts = "cluster" if run.fit.clusters else "class", _heatmap(run, run.groups)
        found = marking_features(run.fit, run.views, run.groups, _FEATURES)
        found = found.join(contrasts(run.fit, run.views, run.groups, found)).rename(columns={"cluster": kind})
        title = f"Features that mark the {'clusters' if run.fit.clusters else 'classes'}"
        guide = (
            f"For each {kind}, the features of each view that are most clearly higher (+) or lower (-) in it "
            f"than in the other samples. The number is the correlation with being in the {kind}, from -1 to 1."
        )
    elif run.has_components:
        leading, parts = run.points.iloc[:, :_COMPONENTS], []
        found = closest_features(
            run.fit, run.sample, leading.to_numpy(), leading.columns.rename("component"), _FEATURES
        )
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
    parts.append(table(listing.head(_OPEN_CLUSTERS), "features", found.drop(columns="position")))
    if len(rest := listing.iloc[_OPEN_CLUSTERS:]):
        parts.append(folded(f"Show {len(rest)} more", table(rest)))
    return Section(title, guide, parts)


def suspects(run: Run) -> Section | None:
    fit, model = run.fit, run.model
    weighed = weighs_rows(fit, run.views)
    judged = run.views if weighed else run.sample
    if not judged_rows(fit, judged).any():
        return None
    found = explain.suspect_rows(model, judged, top=None)
    if found.empty:
        return None
    guide = (
        "A row is one sample's values in one view. It loses trust when it does not resemble the samples that "
        "the other views call similar. That happens when tubes or ids are mixed up, but also when a sample "
        "is simply unusual, so take this as a list to check. Trust runs from 0 to 1."
    )
    if len(fit.usable_views(judged)) == 2:
        guide += " With two views, the one named may be the right one and the other wrong."
    doubtful = int(np.sum(found["trust"] < 0.5))
    heading = "Sample" if run.views.has_ids else "Row (from 0)"
    listing = pd.DataFrame(
        {heading: found["id"].astype(object), "View": found["view"], "Trust": found["trust"]}
    ).head(max(min(doubtful, _MOST_SUSPECTS), _SUSPECTS))
    shown = [table(listing.head(_SUSPECTS), "trust", found)]
    if weighed:
        caption = "The trust in every row, which the method also used as its weight. The line marks 0.5."
        shown.append(figure(partial(plots.sample_weights, model), "trust", caption, 5.6))
    parts = [paragraph(f"Rows with trust below 0.5: {doubtful:,} of {len(found):,}."), side_by_side(*shown)]
    if len(rest := listing.iloc[_SUSPECTS:]):
        parts.append(folded(f"Show the next {counted(len(rest), 'row')} below 0.5", table(rest)))
    return Section("Least trusted samples", guide + ("" if weighed else run.sampling), parts)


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
