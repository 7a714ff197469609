"""The sections that set the result against what else is known about the samples."""

from functools import partial

import numpy as np
import pandas as pd

from mvframe import plots
from mvframe.explain import Survival
from mvframe.explain.relations import followed_by_result
from mvframe.report.markup import Section, figure, folded, listed, side_by_side, table
from mvframe.report.run import Run

_OPEN_ROWS = 12
_NAMED_COLUMNS = 4


def associations(run: Run) -> Section | None:
    if run.associations is None or run.associations.empty:
        return None
    found = run.associations
    subject = "The leading components" if run.groups is None else "The clusters"
    best = found.drop_duplicates("column")
    listing = best.assign(p=best["p"].map(_p_value), q=best["q"].map(_p_value))
    listing.columns = ["Column", "Goes best with", "Test", "Effect", "p", "q", "Samples"]
    if run.groups is not None:
        listing = listing.drop(columns="Goes best with")
    parts = [table(listing.head(_OPEN_ROWS), "associations", found)]
    if len(rest := listing.iloc[_OPEN_ROWS:]):
        parts.append(folded(f"Show {len(rest)} more", table(rest)))
    guide = (
        f"{subject} tested against each column of obs. The effect runs from 0 (none) to 1, or to -1. Below "
        "q = 0.05, a link is unlikely to be chance, allowing for the number of tests; it need not be a cause. "
        f"Times of follow-up need a survival analysis, not this table.{run.sampling}"
    )
    if real := [repr(column) for column in run.related_columns]:
        finding = f"{subject} go with {listed(real, _NAMED_COLUMNS)} (q < 0.05)."
    else:
        finding = f"{subject} go with no column of obs beyond chance." if found["q"].notna().any() else ""
    notices = followed_by_result(run.fit, run.views, run.labels)
    return Section("What else they go with", guide, parts, " ".join([finding, *notices]).strip())


def survival(result: Survival | None) -> Section | None:
    if result is None:
        return None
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
            "p": ratios["p"].map(_p_value),
        }
    )
    guide = (
        "The curves show the share of each cluster that is still without the event. A hazard ratio of 2 means "
        f"twice the rate of events of cluster {result.reference}. If you tried several clusterings and kept "
        "the best, these p-values are too small."
    )
    caption = "Kaplan-Meier curves. A tick marks a sample that was last seen without the event."
    parts = [
        figure(partial(plots.survival, result), "survival", caption, 6.5, 4.4),
        table(listing, "hazard-ratios", ratios.reset_index()).exporting("survival-curves", result.curves),
    ]
    if np.isnan(result.p):
        return Section("Survival", guide, [side_by_side(*parts)])
    finding = f"Survival does not clearly differ between the clusters (log-rank p = {result.p:.2g})."
    if result.p < 0.05:
        worst = ratios["hazard_ratio"].idxmax()
        finding = (
            f"The clusters differ in survival (log-rank p = {result.p:.2g}); it is worst in cluster {worst}."
        )
    return Section("Survival", guide, [side_by_side(*parts)], finding)


def _p_value(p: float) -> str:
    return "" if np.isnan(p) else f"{p:.2g}"
