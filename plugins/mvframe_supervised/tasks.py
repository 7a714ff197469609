"""The tasks that predict: their columns, their cross-validation, and what is said about them."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd

from mvframe import Views, plots
from mvframe.numerics import kaplan_meier, thirds
from mvframe.plugin import (
    Array,
    Classifier,
    Output,
    Regressor,
    Resampling,
    SurvivalModel,
    Translator,
    follow_up,
    held_out,
    obs_numbers,
)
from mvframe.tasks import Run, Section, Task, as_csv, counted, figure, listed, long_table, side_by_side, table
from mvframe_supervised.scores import accuracy, concordance, r2

_SHOWN = 20  # rows or columns of a table that a terminal still shows well


@attrs.frozen(kw_only=True)
class Predict(Task):
    """What the tasks that learn an outcome share: the folds, and the sections on the model."""

    outcome_name: ClassVar[str]
    score_name: ClassVar[str]
    score_format: ClassVar[str] = "{:z.2f}"

    folds: int = 5

    def strata(self, labels: Array) -> Array:
        """Return the kinds of samples that the folds share out evenly."""
        return labels

    def performance(self, run: Run, truth: Array, found: pd.DataFrame, resampling: Resampling) -> Section:
        """Return how well the results of the samples that have an outcome match it."""
        raise NotImplementedError

    def fold_results(self, run: Run, model: Any, views: Views) -> pd.DataFrame:
        """Return the `results`, and what else `performance` needs. Columns whose name is no text are not written."""
        return self.results(model, views)

    def held_out(self, run: Run) -> pd.DataFrame:
        rows, labels = np.flatnonzero(_known(run)), np.asarray(run.labels)
        rng, strata = np.random.default_rng(run.model.random_state), self.strata(labels[rows])
        folds = [rows[fold] for fold in run.resampling[rows].folds(self.folds, rng, strata)]
        return held_out(run.model, run.given, labels, folds, partial(self.fold_results, run))

    def headline(self, run: Run) -> tuple[str, str]:
        title = f"The predicted {self.outcome_name} of {counted(len(run.views), 'sample')}"
        return title, f"learned to predict each sample's {self.outcome_name}"

    def training_results(self, run: Run) -> pd.DataFrame | None:
        results = super().training_results(run)
        return None if results is None else results[[name for name in results if isinstance(name, str)]]

    def summary(self, run: Run) -> Iterator[Section | None]:
        known = _known(run)
        if run.held_out is None and run.is_training:
            yield Section("", "", [], "No scores: the model has seen the outcomes of these samples.")
        elif known.any():
            found, seen = run.held_out, " Each sample was predicted by a model that had not seen it."
            found = self.fold_results(run, run.model, run.views)[known] if found is None else found
            section = self.performance(run, np.asarray(run.labels)[known], found, run.resampling[known])
            lacking = f"{np.sum(~known):,} of the {len(known):,} samples have no outcome, and are not scored."
            printed = [*filter(None, [run.resampling.note, "" if known.all() else lacking]), *section.printed]
            yield attrs.evolve(section, guide=section.guide + seen * run.is_training, printed=printed)
        elif run.labels is not None:
            yield Section("", "", [], "No scores: no sample has a label.")
        if run.is_training:
            yield from (self._added_value(run), self._view_worth(run), _panel(run))

    def _scored(self, run: Run, score: Sequence[float], n: int) -> str:
        kind = f"Cross-validated {self.score_name}, in {min(self.folds, run.resampling.n_groups)} folds:"
        kind = f"The predictions have {self.score_name}" if run.held_out is None else kind
        value, low, high = map(self.score_format.format, score)
        return f"{kind} {value} on {n:,} labelled samples (95% interval {low} to {high})."

    def _text(self, score: Sequence[float], name: str = "") -> str:
        value, *ends = map(self.score_format.format, score)
        return "" if np.isnan(score[0]) else value + (f" ({name}{' to '.join(ends)})" if ends else "")

    def _view_worth(self, run: Run) -> Section | None:
        worth = getattr(run.model, "view_worth_", None)
        if worth is None or len(worth) < 2:
            return None
        ranges = getattr(run.model, "view_worth_intervals_", None)
        cells = {name: (worth[[name]] if ranges is None else ranges[name]).to_numpy() for name in worth}
        shown = worth.assign(
            **{name: list(map(self._text, own)) for name, own in cells.items()}
        ).reset_index()
        lead = f"Held-out {self.score_name} with each view alone, without it, and with all (95% intervals):"
        guide = f"{lead[:-1]}. A view whose loss costs little says nothing that the others do not."
        guide += (
            " These come from within the final fit, so they may differ a little from the cross-validation."
        )
        parts = [table(shown, "view-worth", worth.reset_index())]
        return Section("What each view is worth", guide, parts, printed=[lead, shown])

    def _added_value(self, run: Run) -> Section | None:
        if (scores := getattr(run.model, "added_value_", None)) is None:
            return None
        verdict = "add to" if scores.loc["added", "lower"] > 0 else "are not shown to add to"
        finding = (
            f"The views {verdict} the clinical columns: the held-out {self.score_name} changes by "
            f"{self._text(scores.loc['added'].tolist(), '95% interval ')}."
        )
        shown = scores[:3].apply(tuple, axis=1).map(self._text).reset_index(name=self.score_name)
        guide = f"The held-out {self.score_name} from the clinical columns alone, from the views alone, and from both."
        parts = [table(shown, "added-value", scores.reset_index())]
        return Section("Added value", guide, parts, finding, [shown])


@attrs.frozen(kw_only=True)
class Classify(Predict):
    """Tells known classes apart."""

    base: ClassVar[type] = Classifier
    group_column: ClassVar[str | None] = "class"
    trial_score: ClassVar = (0.8, "The probabilities must follow the codes of data.classes().")
    outcome_name: ClassVar[str] = "class"
    score_name: ClassVar[str] = "accuracy"
    score_format: ClassVar[str] = "{:z.1%}"

    def results(self, model: Any, views: Views) -> pd.DataFrame:
        return self._with_probabilities(model, views, []).rename_axis(columns=None)

    def fold_results(self, run: Run, model: Any, views: Views) -> pd.DataFrame:
        return self._with_probabilities(model, views, run.model.classes_)

    def _with_probabilities(self, model: Any, views: Views, classes: Any) -> pd.DataFrame:
        """With a numbered column for each of ``classes``, of which a fold may lack some."""
        found = np.asarray(model.predict_proba(views))
        results = pd.DataFrame({"class": _plain(model.classes_)[found.argmax(axis=1)]})
        results["probability"] = found.max(axis=1)
        if model.flags_novel_samples:
            results["novel"] = np.asarray(model.is_novel(views))
        each = pd.DataFrame(found, columns=model.classes_).reindex(columns=classes, fill_value=0)
        return results.join(each.set_axis(range(len(classes)), axis=1))

    def summary(self, run: Run) -> Iterator[Section | None]:
        yield from super().summary(run)
        if run.held_out is None:
            sizes, finding = run.results["class"].value_counts().reset_index(name="samples"), ""
            if "novel" in run.results:
                finding = (
                    f"{run.results['novel'].sum():,} of {counted(len(run.results), 'sample')} are novel: like no class "
                    "of the fit. One or two in a hundred are expected by chance."
                )
            guide = "The number of samples in each predicted class."
            yield Section("The predicted classes", guide, [long_table(sizes, "predicted-classes")], finding)

    def performance(self, run: Run, truth: Array, found: pd.DataFrame, resampling: Resampling) -> Section:
        true, given, classes = map(_texts, (truth, found["class"], run.model.classes_))
        hits, names = true == given, sorted({*true, *given})
        finding = (
            f"{self._scored(run, accuracy(hits.to_numpy(), resampling).with_interval(), len(true))} The mean over the "
            f"classes is {hits.groupby(true).mean().mean():.1%}. Always naming the commonest class would get "
            f"{true.value_counts(normalize=True).max():.1%} of the samples right."
        )
        if len(unknown := true[~true.isin(classes)]):
            finding += (
                f" {len(unknown):,} labels are none of the model's classes, and count as errors: "
                f"{listed(unknown.unique().tolist())}. Its classes are {listed(classes.tolist())}."
            )
        counts = pd.crosstab(true, given).reindex(columns=names, fill_value=0)
        shown = counts = counts.reset_index(names="", allow_duplicates=True)
        lead = "Confusion table, with a row for each label and a column for each predicted class:"
        if len(names) > _SHOWN:
            errors = pd.DataFrame({"label": true, "predicted": given})[~hits].value_counts().head(10)
            lead = f"The commonest errors among the {len(names)} classes:"
            shown = errors.reset_index(name="samples")
        side, draw = min(3 + 0.25 * len(names), 8), partial(plots.confusion, true, given)
        parts = [figure(draw, "confusion", "Confusion table.", side + 1, side).exporting("confusion", counts)]
        if true[true.isin(classes)].nunique() > 1:
            each = pd.DataFrame(found[list(range(len(classes)))].to_numpy(), columns=classes)
            roc = figure(partial(plots.roc, true, each), "roc", "ROC curves, with the area under each.")
            calibration = figure(partial(plots.calibration, true, each), "calibration", "Calibration.")
            parts.append(side_by_side(roc, calibration))
        guide = "Each row of the confusion table is a true class, and shows where its samples were put."
        return Section("The classes", guide, parts, finding, [lead, shown])


@attrs.frozen(kw_only=True)
class Regress(Predict):
    """Predicts a number."""

    base: ClassVar[type] = Regressor
    takes_numbers: ClassVar[bool] = True
    trial_score: ClassVar = (0.5, "Return numbers in the units of data.y.")
    outcome_name: ClassVar[str] = "number"
    score_name: ClassVar[str] = "R2"

    target: str | None = None

    def labels(self, model: Any, views: Views, given: Array | None) -> Array | None:
        if self.target is None:
            if given is None and not hasattr(model, "view_names_"):
                raise ValueError("Name the column of obs with the number to predict: --target COLUMN.")
            return None if given is None else obs_numbers(pd.DataFrame({"labels": given}), "labels")
        return obs_numbers(views.obs, self.target)

    def strata(self, labels: Array) -> Array:
        return labels > np.median(labels)

    def results(self, model: Any, views: Views) -> pd.DataFrame:
        results = pd.DataFrame({"prediction": np.asarray(model.predict(views))})
        if hasattr(model, "predict_interval"):
            results[["lower", "upper"]] = np.asarray(model.predict_interval(views, level=0.9))
        return results

    def trial(self, model: Any, views: Views, classes: Array) -> tuple[Any, Views, Array | None]:
        return model, views, pd.factorize(classes)[0] + np.random.default_rng(0).uniform(0, 0.5, len(classes))

    def performance(self, run: Run, truth: Array, found: pd.DataFrame, resampling: Resampling) -> Section:
        predicted, ends = found["prediction"].to_numpy(), None
        finding = self._scored(run, r2(truth, predicted, resampling).with_interval(), len(truth))
        finding += f" The mean absolute error is {np.abs(truth - predicted).mean():.3g}."
        if "lower" in found:
            ends = found[["lower", "upper"]].to_numpy()
            inside = (ends[:, 0] <= truth) & (truth <= ends[:, 1])
            finding += f" The 90% intervals hold {inside.mean():.0%} of the values."
        draw = partial(plots.predicted, truth, predicted, ends)
        guide = "R2 is 1 for a perfect prediction, and 0 for one no better than the mean."
        return Section(
            "The predictions", guide, [figure(draw, "predicted", "Predicted and observed.")], finding
        )


@attrs.frozen(kw_only=True)
class Risk(Predict):
    """Predicts how soon an event happens."""

    base: ClassVar[type] = SurvivalModel
    takes_numbers: ClassVar[bool] = True
    trial_score: ClassVar = (0.65, "Return more for a sample whose event comes sooner.")
    outcome_name: ClassVar[str] = "risk"
    score_name: ClassVar[str] = "concordance"

    survival: tuple[Any, str] | None = None
    times: Sequence[float] | None = None

    def labels(self, model: Any, views: Views, given: Array | None) -> Array | None:
        if self.survival is None:
            return None
        model.set_params(time=self.survival[0], event=self.survival[1])
        found = follow_up(views.obs, *self.survival, strict=True)
        return np.column_stack([found.time, found.event])

    def strata(self, labels: Array) -> Array:
        return labels[:, 1]

    def results(self, model: Any, views: Views) -> pd.DataFrame:
        names = [f"survival_{own:g}" for own in self._times(model)]
        curves = pd.DataFrame(np.asarray(model.predict_survival(views, self._times(model))), columns=names)
        return pd.DataFrame({"risk": np.asarray(model.predict(views))}).join(curves)

    def fold_results(self, run: Run, model: Any, views: Views) -> pd.DataFrame:
        return attrs.evolve(self, times=self._times(run.model)).results(model, views)

    def _times(self, model: Any) -> list[float]:
        """By default, round times by which a quarter, half and three quarters of the events had happened."""
        quartiles = (float(f"{own:.2g}") for own in np.quantile(model.event_times_, [0.25, 0.5, 0.75]))
        return sorted(set(self.times or quartiles))

    def trial(self, model: Any, views: Views, classes: Array) -> tuple[Any, Views, Array | None]:
        times = 4.0 ** pd.factorize(classes)[0] * np.random.default_rng(0).uniform(1, 5, len(classes))
        return model, views, np.column_stack([times, np.arange(len(classes)) % 5 > 0])

    def performance(self, run: Run, truth: Array, found: pd.DataFrame, resampling: Resampling) -> Section:
        (time, event), risk = truth.T, found["risk"].to_numpy()
        finding = self._scored(run, concordance(time, event, risk, resampling).with_interval(), len(time))
        finding += f" {event.sum():,.0f} had the event."
        rows = []
        for name, own in found.reset_index(drop=True).groupby(thirds(found["risk"]).array, observed=True):
            curve = kaplan_meier(time[own.index], event[own.index]).set_index("time")
            for moment in self._times(run.model):
                seen = curve.loc[:moment, ["survival", "lower", "upper"]].iloc[-1]
                if moment <= curve.index[-1] or not seen["survival"]:  # or else no one was followed so long
                    rows.append([name, moment, own[f"survival_{moment:g}"].mean(), *seen])
        shares = pd.DataFrame(rows, columns=["risk", "time", "predicted", "observed", "lower", "upper"])
        curves = partial(plots.survival_by_risk, risk, time, event)
        pictures = [figure(curves, "survival-by-risk", "Kaplan-Meier curves by predicted risk.", height=4.2)]
        if rows:
            draw = partial(plots.predicted, shares["observed"], shares["predicted"])
            pictures.append(figure(draw, "calibration", "Calibration."))
        lead = "Calibration: the share without the event in each third of the risk, with its 95% interval."
        guide = f"Concordance is the share of pairs in which the higher risk had the event first; 0.5 is chance. {lead}"
        notes = follow_up(run.given.obs, *self.survival).notes if self.survival else []
        parts = [side_by_side(*pictures), table(shares, "calibration")]
        return Section("The risks", guide, parts, finding, [*notes, lead, shares.round(2)])


@attrs.frozen(kw_only=True)
class Translate(Task):
    """Predicts one view from the others."""

    base: ClassVar[type] = Translator
    files: ClassVar[tuple[str, ...]] = ("scores",)
    trial_score: ClassVar = (0, "Return the target's own units.")

    scores: Path | None = None

    def labels(self, model: Any, views: Views, given: Array | None) -> None:
        return None

    def results(self, model: Any, views: Views) -> pd.DataFrame:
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

    def trial(self, model: Any, views: Views, classes: Array) -> tuple[Any, Views, Array | None]:
        return model.set_params(target="view1"), views, None

    def headline(self, run: Run) -> tuple[str, str]:
        return f"A view predicted for {counted(len(run.views), 'sample')}", "learned to predict another view"

    def summary(self, run: Run) -> Iterator[Section | None]:
        scores, target = run.model.feature_scores_.dropna().sort_values(ascending=False), run.model.target_
        guide = "R2 is 1 for a perfect prediction, and 0 for one no better than the feature's mean."
        finding = (
            f"Cross-validated R2 of the {len(scores):,} varying features of {target!r}: mean {scores.mean():z.2f}, "
            f"median {scores.median():z.2f}."
        )
        if lacking := np.sum(~run.views.present.any(axis=1)):
            finding += f" {lacking:,} samples have only {target!r}, and get no prediction (NaN)."
        printed = [
            guide + f" The best {_SHOWN}; --scores FILE lists all:" * (len(scores) > _SHOWN),
            scores.head(_SHOWN).map("{:z.2f}".format).reset_index(),
            f"The fit has seen the samples that have {target!r}, so their predictions are closer than that.",
        ]
        listing = long_table(scores.head(500).reset_index(), "feature-scores", scores.reset_index())
        parts = [_bars(scores, "feature-scores", "Held-out R2"), listing]
        yield Section("How well each feature is predicted", guide, parts, finding, printed * run.is_training)


def _known(run: Run) -> Array:
    if run.labels is None:
        return np.zeros(len(run.views), bool)
    return pd.notna(run.labels).reshape(len(run.labels), -1).all(axis=1)


def _panel(run: Run) -> Section | None:
    if (features := getattr(run.model, "features_", None)) is None:
        return None
    if "class" in features:
        features = features.assign(**{"class": _plain(features["class"].to_numpy())})
    guide = (
        "The model needs only these features. The frequency is the share of the folds that chose each too: where it "
        "is low, other features might serve as well."
    )
    shares = listed([f"{count} from {view}" for view, count in features["view"].value_counts().items()])
    finding = f"The panel has {counted(len(features), 'feature')}: {shares}."
    parts = [_bars(features.set_index("feature")["weight"], "panel", "Weight"), long_table(features, "panel")]
    return Section("The panel", guide, [side_by_side(*parts)], finding, [features.round(2)])


def _bars(values: pd.Series, name: str, label: str) -> Any:
    def draw(ax: Any) -> Any:
        ax.barh(range(len(first)), first)
        ax.set_yticks(range(len(first)), map(str, first.index), parse_math=False)
        ax.set(xlabel=label, ylim=(len(first), -1))
        return ax

    first = values.head(_SHOWN)
    return figure(draw, name, "The leading features.", height=0.9 + 0.2 * len(first))


def _texts(labels: Any) -> pd.Series:
    return pd.Series(_plain(np.asarray(labels))).astype(str)


def _plain(labels: Array) -> Array:
    """Labels with gaps are read as 1.0, 2.0, ...; write them as 1, 2, ..."""
    return labels.astype(int) if labels.dtype.kind == "f" and (labels == np.rint(labels)).all() else labels
