"""The sections that explain the result: by views, by features and by doubtful rows."""

from functools import partial

import numpy as np
import pandas as pd

from mvframe import explain, plots
from mvframe.explain.features import closest_features
from mvframe.explain.suspects import judged_rows, weighs_rows
from mvframe.report.markup import Section, counted, figure, folded, paragraph, side_by_side, table
from mvframe.report.run import Run

_COMPONENTS = 5
_SHARED_COMPONENTS = 15
_FEATURES = 5
_OPEN_CLUSTERS = 10
_SUSPECTS = 15
_MOST_SUSPECTS = 500


def views(run: Run) -> Section | None:
    fit, model, m = run.fit, run.model, len(run.views.names)
    if len(fit.usable_views(run.views)) < 2:
        return None
    agreement, side = explain.view_agreement(model, run.views), min(2.4 + 0.3 * m, 7)
    caption = "Agreement: how alike two views arrange the samples. Near 0 is unrelated, 1 is identical."
    figures = [figure(partial(plots.view_agreement, agreement), caption, max(side, 4.9), side)]
    if fit.findings.view_weights is not None:
        caption = "The weight that the method gave each view."
        figures.append(figure(partial(plots.view_weights, model), caption, height=side))
    if model.has_codes and fit.has_embedding(run.views):
        shares = explain.view_shares(model, run.views).head(_SHARED_COMPONENTS)
        caption = (
            "Each view's share of the leading components. A bar of one colour is seen by that view alone."
        )
        figures.append(figure(partial(plots.view_shares, shares), caption, height=side))
    guide = (
        "A view that agrees with no other holds either something of its own or only noise. Small values "
        "can be real: with 100 samples in common, unrelated views rarely pass 0.07, and with 1,000, 0.007."
    )
    return Section("What each view adds", guide, [side_by_side(*figures)])


def features(run: Run) -> Section | None:
    if run.clusters is None:
        components = pd.RangeIndex(1, min(run.points.shape[1], _COMPONENTS) + 1, name="component")
        found = closest_features(run.fit, run.sample, run.points[:, :_COMPONENTS], components, _FEATURES)
        title = "Features that follow the components"
        guide = (
            "For each leading component, the features of each view that rise (+) or fall (-) with it most "
            f"closely. The number is the correlation, from -1 to 1. Component 1 is the first column of the "
            f"embedding.{run.sampling}"
        )
    else:
        found = explain.cluster_features(run.model, run.views, top=_FEATURES)
        title = "Features that mark the clusters"
        guide = (
            "For each cluster, the features of each view that are most clearly higher (+) or lower (-) in it "
            "than in the other samples. The number is the correlation with being in the cluster, from -1 to 1."
        )
    if found.empty:
        return None
    guide += " They describe the result, which was made from them; they are no test of significance."
    if any(columns is None for columns in run.views.columns):
        guide += " Features without names go by their column, counted from 0."
    listing = _features_by_view(found, run.views.names)
    parts = [table(listing.head(_OPEN_CLUSTERS))]
    if len(rest := listing.iloc[_OPEN_CLUSTERS:]):
        parts.append(folded(f"Show {counted(len(rest), 'more cluster')}", table(rest)))
    return Section(title, guide, parts)


def suspects(run: Run) -> Section | None:
    fit, model = run.fit, run.model
    weighed = weighs_rows(fit, run.views)
    judged = run.views if weighed else run.sample
    if not (model.has_codes and judged_rows(fit, judged).any()):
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
    shown = [table(listing.head(_SUSPECTS))]
    if weighed:
        caption = "The trust in every row, which the method also used as its weight. Orange is below 0.5."
        shown.append(figure(partial(plots.sample_weights, model), caption, 5.6))
    parts = [paragraph(f"Rows with trust below 0.5: {doubtful:,} of {len(found):,}."), side_by_side(*shown)]
    if len(rest := listing.iloc[_SUSPECTS:]):
        parts.append(folded(f"Show the next {counted(len(rest), 'row')} below 0.5", table(rest)))
    return Section("Least trusted samples", guide + ("" if weighed else run.sampling), parts)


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
