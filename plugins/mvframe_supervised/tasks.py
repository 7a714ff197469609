"""The tasks that predict: their columns, their cross-validation, and what is said about them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

from mvframe import plots
from mvframe.plugin import Array, Classifier, Output, Translator, held_out
from mvframe.tasks import Run, Section, Task, as_csv, counted, figure, long_table, table


@attrs.frozen(kw_only=True)
class Classify(Task):
    """Tells known classes apart."""

    base: ClassVar[type] = Classifier
    group_column: ClassVar[str | None] = "class"

    folds: int = 5

    def results(self, model: Any, views: Any) -> pd.DataFrame:
        probabilities = np.asarray(model.predict_proba(views))
        table = pd.DataFrame(
            {
                "class": _plain(model.classes_)[probabilities.argmax(axis=1)],
                "probability": probabilities.max(axis=1),
            }
        )
        return table.assign(novel=np.asarray(model.is_novel(views))) if model.flags_novel_samples else table

    def held_out(self, run: Run) -> pd.DataFrame:
        rows = np.flatnonzero(pd.notna(run.labels))
        rng, labels = np.random.default_rng(run.model.random_state), np.asarray(run.labels)
        folds = [rows[fold] for fold in run.resampling[rows].folds(self.folds, rng, labels[rows])]
        return held_out(run.model, run.given, labels, folds, self.results)

    def headline(self, run: Run) -> tuple[str, str]:
        return (
            f"The classes of {counted(len(run.views), 'sample')}",
            "learned to tell the known classes apart",
        )

    def summary(self, run: Run) -> Iterator[Section | None]:
        yield _classes(run)
        worth, features = getattr(run.model, "view_worth_", None), getattr(run.model, "features_", None)
        if run.is_training and worth is not None and len(worth) > 1:
            guide = "Held-out accuracy with each view alone, without it, and with all:"
            shown = worth.map("{:.1%}".format, na_action="ignore").reset_index()
            yield Section(
                "What each view is worth",
                guide,
                [table(worth.reset_index(), "view-worth", decimals=3)],
                "",
                [guide, shown],
            )
        if run.is_training and features is not None:
            guide = "The model needs only these features. Others that are correlated with them might serve as well."
            finding = f"The panel of {counted(len(features), 'feature')}:"
            yield Section("The panel", guide, [table(features, "panel")], finding, [features.round(2)])


@attrs.frozen(kw_only=True)
class Translate(Task):
    """Predicts one view from the others."""

    base: ClassVar[type] = Translator
    files: ClassVar[tuple[str, ...]] = ("scores",)

    scores: Path | None = None

    def labels(self, model: Any, views: Any, given: Array | None) -> None:
        return None

    def results(self, model: Any, views: Any) -> pd.DataFrame:
        """NaN for a sample that has no other view to predict it from."""
        has, names = views.present.any(axis=1), model.get_feature_names_out()
        predicted = np.full((len(views), len(names)), np.nan)
        if has.any():
            predicted[has] = model.predict(views if has.all() else views[has])
        return pd.DataFrame(predicted, columns=names)

    def output(self, run: Run) -> Output:
        return attrs.evolve(super().output(run), predicted_view=run.model.target_)

    def write(self, run: Run, field: str, path: Path) -> None:
        path.write_bytes(as_csv(run.model.feature_scores_.reset_index()))

    def headline(self, run: Run) -> tuple[str, str]:
        return f"A view predicted for {counted(len(run.views), 'sample')}", "learned to predict another view"

    def summary(self, run: Run) -> Iterator[Section | None]:
        scores = run.model.feature_scores_.dropna().sort_values(ascending=False)
        guide = "R2 is 1 for a perfect prediction, and 0 for one no better than the feature's mean."
        finding = (
            f"Cross-validated R2 of the {len(scores):,} varying features of {run.model.target_!r}: mean "
            f"{scores.mean():.2f}, median {scores.median():.2f}."
        )
        listing = long_table(scores.head(500).reset_index(), "feature-scores", scores.reset_index())
        yield Section(
            "How well each feature is predicted",
            guide,
            [listing],
            finding,
            [scores.head(20).round(2).reset_index()],
        )


def _classes(run: Run) -> Section:
    known = np.zeros(0, bool) if run.labels is None else pd.notna(run.labels)
    if not known.any() or (run.is_training and run.held_out is None):
        sizes = run.results["class"].value_counts().reset_index()
        return Section(
            "The classes", "The number of samples in each predicted class.", [table(sizes, "classes")]
        )
    truth, found = (
        pd.Series(_plain(np.asarray(own)[known])).astype(str) for own in (run.labels, run.results["class"])
    )
    hits = (truth == found).to_numpy()
    low, high = run.resampling[known].share_interval(hits)
    kind = "The predicted classes have accuracy" if run.held_out is None else "Cross-validated accuracy:"
    finding = (
        f"{kind} {hits.mean():.1%} (95% interval {low:.1%} to {high:.1%}) on {len(hits):,} labelled samples."
    )
    picture = figure(partial(plots.confusion, truth, found), "confusion", "Confusion table.")
    guide = "Each row of the picture is a true class, and shows where its samples were put; the diagonal is right."
    counts = pd.crosstab(truth, found).reset_index(names="", allow_duplicates=True)
    return Section("The classes", guide, [picture], finding, [run.resampling.note, counts])


def _plain(labels: Array) -> Array:
    """Labels with gaps are read as 1.0, 2.0, ...; write them as 1, 2, ..."""
    return labels.astype(int) if labels.dtype.kind == "f" and (labels == np.rint(labels)).all() else labels
