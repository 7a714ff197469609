"""The sections on a model that predicts: how well it does, and from what."""

from functools import partial

import numpy as np
import pandas as pd

from mvframe import plots
from mvframe.plots.drawing import bars, view_colors
from mvframe.plots.outcomes import confusion_counts
from mvframe.report.markup import Section, counted, figure, folded, listed, paragraph, side_by_side, table
from mvframe.report.run import Run

_OPEN_ROWS = 20
_MOST_LISTED = 500


def classes(run: Run) -> Section | None:
    if not run.fit.classifies or run.groups is None:
        return None
    predicted = run.groups if run.held_out is None else run.held_out
    is_fair = run.held_out is not None or not run.fit.is_training(run.views)
    if not is_fair or run.labels is None or not (pd.notna(run.labels) & pd.notna(predicted)).any():
        sizes = (
            pd.Series(run.groups).value_counts().rename_axis("Predicted class").reset_index(name="Samples")
        )
        guide = "The number of samples in each predicted class."
        if not is_fair:
            guide += " No accuracy is given: the model has seen the labels of these samples."
        finding = (
            f"The commonest predicted class is {sizes.iat[0, 0]} ({counted(sizes.iat[0, 1], 'sample')})."
        )
        return Section("The classes", guide, [table(sizes, "classes")], finding)

    counts = confusion_counts(run.labels, predicted)
    sizes = counts.sum(axis=1)
    right = pd.Series({name: counts.loc[name].get(name, 0) for name in counts.index})
    listing = pd.DataFrame({"Class": counts.index, "Samples": sizes, "Share found": right / sizes})
    guide = "Each row of the picture is a true class, and shows where its samples were put; the diagonal is right."
    if run.held_out is not None:
        guide += " Each sample was predicted by a model that had not seen it (cross-validation)."
    kind = "The accuracy on these labels" if run.held_out is None else "The cross-validated accuracy"
    finding = (
        f"{kind} is {right.sum() / sizes.sum():.1%}, on {counted(sizes.sum(), 'sample')}; always guessing the "
        f"commonest class gives {sizes.max() / sizes.sum():.1%}."
    )
    if (right < sizes).any():
        hardest = listing["Share found"].idxmin()
        finding += f" The hardest class is {hardest}, with {right[hardest]:,} of {sizes[hardest]:,} found."
    side = min(3 + 0.25 * len(counts), 8)
    picture = figure(
        partial(plots.confusion, run.labels, predicted), "confusion", "Confusion table.", side + 1, side
    )
    shown = table(listing, "classes").exporting("confusion", counts.reset_index())
    if len(listing) > _OPEN_ROWS:
        shown = folded(f"Show all {len(listing)} classes", shown)
    return Section("The classes", guide, [side_by_side(picture, shown)], finding)


def view_worth(run: Run) -> Section | None:
    worth = run.fit.view_worth
    if worth is None or "alone" not in worth or len(worth := worth.dropna(subset="alone")) < 2:
        return None
    headings = {
        "view": "View",
        "alone": "Accuracy alone",
        "without": "Without it",
        "with_all": "With all views",
    }
    listing = worth.reset_index().rename(columns=headings)
    guide = (
        "The accuracy on held-out training samples from each view alone, and from all views but that one. A view "
        "whose loss costs little says nothing that the others do not."
    )
    finding = f"The best single view is {worth['alone'].idxmax()} ({worth['alone'].max():.1%} alone)."
    return Section("What each view is worth", guide, [table(listing, "view-worth", decimals=3)], finding)


def panel(run: Run) -> Section | None:
    features = run.fit.panel
    if features is None:
        return None
    colors, first = view_colors(run.fit.view_names), features.head(_OPEN_ROWS)
    draw = partial(
        bars,
        names=first["feature"],
        values=first["weight"],
        xlabel="Weight",
        color=[colors[view] for view in first["view"]],
    )
    picture = figure(draw, "panel", "The leading features, coloured by view.", height=0.9 + 0.2 * len(first))
    guide = "The model needs only these features. Others that are correlated with them might serve as well."
    shares = [f"{count} from {view}" for view, count in features["view"].value_counts().items()]
    finding = f"The panel has {counted(len(features), 'feature')}: {listed(shares)}."
    listing = table(features.rename(columns=str.capitalize), "panel", features)
    return Section("The panel", guide, [side_by_side(picture, listing)], finding)


def translation(run: Run) -> Section | None:
    scores = run.fit.feature_scores
    if scores is None or (scores := scores.dropna().sort_values(ascending=False)).empty:
        return None
    listing = pd.DataFrame({"Feature": scores.index.astype(str), "Held-out R²": scores.to_numpy()})
    first = scores.head(_OPEN_ROWS)
    draw = partial(bars, names=first.index, values=first, xlabel="Held-out R²")
    parts = [
        figure(draw, "feature-scores", "The features that are predicted best.", height=0.9 + 0.2 * len(first))
    ]
    if len(scores) > _OPEN_ROWS:
        parts.append(
            paragraph(f"The worst of the {len(scores):,} features has an R² of {scores.min():z.2f}.")
        )
    parts.append(folded("Show the figures", table(listing.head(_MOST_LISTED), "feature-scores", listing)))
    guide = (
        "R² is the share of a feature's variance that is predicted in samples that the model had not seen: 1 is "
        "all, and 0 is no better than the mean."
    )
    finding = (
        f"The median held-out R² is {scores.median():z.2f}, and {np.sum(scores > 0.5):,} of "
        f"{counted(len(scores), 'feature')} pass 0.5. The best is {scores.index[0]} ({scores.max():z.2f})."
    )
    return Section("How well each feature is predicted", guide, parts, finding)
