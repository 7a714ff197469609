"""What a fitted model can do and what it found: all that explanations, plots and commands ask of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias, runtime_checkable

import attrs
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from mvframe.checks import Tell, warn_or_refuse
from mvframe.checks.survey import fingerprint, row_checksums
from mvframe.compute.arrays import Array, Matrix
from mvframe.compute.rows import Rows
from mvframe.estimator.base import Method
from mvframe.estimator.classifier import Classifier
from mvframe.estimator.clusterer import Clusterer
from mvframe.estimator.fitted import PER_SAMPLE, Fitted
from mvframe.estimator.format1 import matches_sample, migrated
from mvframe.estimator.selector import Selector
from mvframe.estimator.translator import Translator
from mvframe.parts.spelling import mention
from mvframe.preprocessing.preprocessor import AcrossSteps
from mvframe.views.container import Views

Model: TypeAlias = Method | Pipeline


@runtime_checkable
class _Transforms(Protocol):
    def transform(self, X: Any) -> Any: ...


@attrs.frozen(kw_only=True, eq=False)
class Findings:
    """The results that any method may keep in its state, under these names and an underscore. None if it does not.

    All but the view weights, the histories and the suggestions have a row for each training sample.
    """

    labels: Array | None = None
    confidence: Array | None = None
    embedding: Array | None = None
    affinity: Matrix | None = None
    view_weights: Array | None = None  # the mean over the samples, where each has its own
    sample_weights: Array | None = None
    objective_history: Array | None = None
    residual_history: Array | None = None
    n_clusters: int | None = None
    suggested_n_clusters: Array | None = None
    suggestion_gaps: Array | None = None
    nested_labels: Array | None = None

    @classmethod
    def of(cls, results: Mapping[str, Any]) -> Findings:
        found = {name: results.get(f"{name}_", ()) for name in attrs.fields_dict(cls)}
        if np.ndim(found["view_weights"]) == 2:
            found["view_weights"] = found["view_weights"].mean(axis=0)
        return cls(**{name: value for name, value in found.items() if value is not None and np.size(value)})


@attrs.frozen(kw_only=True, eq=False)
class Fit:
    """A fitted method, whatever its kind. Its calls take the views that `match` returns."""

    model: Method
    fitted: Fitted
    findings: Findings
    earlier_steps: Pipeline | None = None

    @classmethod
    def of(cls, model: Model) -> Fit:
        """Take a fitted method, or a Pipeline that ends in one."""
        if isinstance(model, Pipeline):
            last = cls.of(model[-1])
            steps = [*model.steps[:-1], *([("nested", last.earlier_steps)] if last.earlier_steps else [])]
            return attrs.evolve(last, earlier_steps=Pipeline(steps) if steps else None)
        if not isinstance(model, Method):
            raise TypeError(
                f"model must be a fitted mvframe method, not {type(model).__name__}. A Pipeline may end in one."
            )
        check_is_fitted(model)
        return cls(model=model, fitted=model._fitted, findings=Findings.of(vars(model)))

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @property
    def view_names(self) -> list[str]:
        return self.fitted.schema.names

    @property
    def clusters(self) -> bool:
        return isinstance(self.model, Clusterer)

    @property
    def classifies(self) -> bool:
        return isinstance(self.model, Classifier)

    @property
    def translates(self) -> bool:
        return isinstance(self.model, Translator)

    @property
    def feature_scores(self) -> pd.Series | None:
        """The cross-validated R2 of each feature of a predicted view."""
        return self.model.feature_scores_ if isinstance(self.model, Translator) else None

    @property
    def panel(self) -> pd.DataFrame | None:
        """The features that a classifier picked."""
        return self.model.features_ if isinstance(self.model, Selector) else None

    @property
    def view_worth(self) -> pd.DataFrame | None:
        """What each view is worth to a classifier."""
        if isinstance(self.model, Classifier) and self.model.worth_of_views(self.fitted.state) is not None:
            return self.model.view_worth_
        return None

    @property
    def embeds_new_samples(self) -> bool:
        return embeds_new_samples(self.model)

    @property
    def mixes_samples(self) -> bool:
        """Whether a sample's result may depend on the others given with it, through links or a new batch."""
        across = self.fitted.preprocessor.across
        return across.follows_links or across.batches is not None

    def match(self, X: Any, tell: Tell = warn_or_refuse) -> Views:
        """``X`` with the model's views and columns in the model's order. A view left out is absent everywhere."""
        if self.earlier_steps is not None:
            given, X = X, self.earlier_steps.transform(X)
            if isinstance(given, pd.DataFrame | Views) and isinstance(
                X, np.ndarray
            ):  # the steps dropped the ids
                X = pd.DataFrame(X, index=given.index)
        return self.model._match(X, tell)

    def is_training(self, views: Views) -> bool:
        """Whether the findings describe these rows: the same values, batches and links, in the same order."""
        fitted = self.fitted
        if len(views) != fitted.n_samples or self.usable_views(views) != list(fitted.preprocessor.used):
            return False
        if fitted.preprocessor.across.fingerprint(views) != fitted.across_fingerprint:
            return False
        if fitted.sampled_fingerprint is not None:
            return matches_sample(self.prepared(views).values(), fitted.sampled_fingerprint)
        known = fitted.fingerprint or []
        return all(
            fingerprint(Rows.of(views.arrays[v]).map(row_checksums).take(), views.present[:, v]) == known[v]
            for v in fitted.preprocessor.used
        )

    def usable_views(self, views: Views) -> list[int]:
        """The views that the model learned from and that some of these samples have."""
        return [view for view in self.fitted.preprocessor.used if views.present[:, view].any()]

    def prepared(self, views: Views) -> dict[int, Rows]:
        """Each usable view as the model sees it, with zeros in absent rows. Its columns may be components."""
        return self._through(self.fitted.preprocessor.across, views)

    def scaled(self, views: Views) -> dict[int, Rows]:
        """Each usable view in its own columns: filled and scaled, but before batches and links."""
        return self._through(AcrossSteps(gap_model=self.fitted.preprocessor.across.gap_model), views)

    def unlinked(self, views: Views) -> dict[int, Rows]:
        """Each usable view without its batch effects, but before links make the rows depend on each other."""
        return self._through(attrs.evolve(self.fitted.preprocessor.across, smoothing=None), views)

    def _through(self, across: AcrossSteps, views: Views) -> dict[int, Rows]:
        preprocessor = attrs.evolve(self.fitted.preprocessor, keep_gaps=False, across=across)
        rows = dict(zip(preprocessor.used, preprocessor.apply(views).views, strict=True))
        return {view: rows[view] for view in self.usable_views(views)}

    def codes(self, views: Views) -> list[Array]:
        """Each view's own codes, with NaN in absent rows."""
        if not self.model.has_codes:
            raise ValueError(f"{self.name} has no codes for single views, because it defines no encode.")
        return [np.asarray(codes, np.float64) for codes in self.model.transform_views(views)]

    def has_embedding(self, views: Views) -> bool:
        return self.embeds_new_samples or (self.findings.embedding is not None and self.is_training(views))

    def embedding(self, views: Views, rows: Array | None = None) -> Array:
        """The embedding of ``views[rows]``, or of all rows."""
        if self.embeds_new_samples and rows is not None and self.mixes_samples:
            return self.embedding(views)[rows]
        if self.embeds_new_samples:
            return np.asarray(self.model.transform(views if rows is None else views[rows]))
        if self.findings.embedding is None or not self.is_training(views):
            raise ValueError(
                f"{self.name} gives these samples no components: that takes a method with transform, "
                "or one with embedding_ and the samples that it was fitted on."
            )
        return self.findings.embedding if rows is None else self.findings.embedding[rows]

    def labels(self, views: Views) -> Array:
        """Each sample's cluster, or its predicted class."""
        if not (self.clusters or self.classifies):
            raise ValueError(f"{self.name} does not cluster. Use a method that does, such as 'slesl'.")
        if self.findings.labels is not None and self.is_training(views):
            return self.findings.labels
        self.require_new_samples()
        return np.asarray(self.model.predict(views))

    def require_new_samples(self) -> None:
        if not self.model.takes_new_samples:
            raise ValueError(
                f"{self.name} has results only for the samples that it was fitted on, in their order. "
                "For others, fit again with them."
            )


def embeds_new_samples(model: BaseEstimator) -> bool:
    """Whether one of our models, or any of scikit-learn's, has a `transform` that can be called."""
    return isinstance(model, _Transforms) and (not isinstance(model, Method) or model.takes_new_samples)


def keep(model: Method, **facts: Any) -> None:
    """Let a fitted model, and its file, hold what only a command knows: see `Fitted`."""
    model._adopt(attrs.evolve(model._fitted, **facts))


def without_samples(model: Method) -> Fitted:
    """The model's fit, less the results for each sample from which that sample could be rebuilt."""
    fitted, allow = model._fitted, mention("include_samples", True)
    if fitted.revealing is None:
        raise ValueError(
            f"This model is from an older file, and may hold its training samples. Save it with {allow}."
        )
    optional = (
        {*PER_SAMPLE, *model.per_sample} if model.takes_new_samples or "labels_" in fitted.state else set()
    )
    state = {
        key: value
        for key, value in fitted.state.items()
        if key not in optional or key not in fitted.revealing
    }
    needed = [key for key in fitted.revealing if key not in optional]
    if model.takes_new_samples and not needed and len(state) < len(fitted.state):
        widths = fitted.preprocessor.across.widths(
            [fitted.schema.widths[v] for v in fitted.preprocessor.used]
        )
        try:
            with np.errstate(all="ignore"):
                codes = [
                    model.encode(state, v, np.ones((1, own), fitted.preprocessor.dtype))
                    for v, own in enumerate(widths)
                ]
                model.combine(state, codes, np.ones((1, len(codes)), bool))
        except KeyError as error:
            needed = [error.args[0]]
    if needed:
        raise ValueError(
            f"{type(model).__name__} keeps its training samples, or enough to rebuild them, in {needed[0]!r}. Whoever "
            f"gets the file would get those too. To allow that, save it with {allow}."
        )
    return attrs.evolve(fitted, state=state, examples=None, revealing=[])


def restored(model: Method, plain: dict[str, Any], file_format: int) -> Method:
    """Give an unfitted model the fit that a model file holds."""
    fitted = Fitted.from_plain(migrated(plain, model.impute) if file_format == 1 else plain)
    if file_format < 3:  # these took rows of zeros for failed assays unasked
        model.set_params(zeros="missing")
    return model._adopt(attrs.evolve(fitted, state=model.upgraded(fitted.state, file_format)))
