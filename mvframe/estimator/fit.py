"""What a fitted model can do and what it found: all that explanations, plots and commands ask of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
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
from mvframe.estimator.fitted import Fitted
from mvframe.numerics.sampling import evenly_spaced
from mvframe.preprocessing.preprocessor import AcrossSteps
from mvframe.views.container import Views

Model: TypeAlias = Method | Pipeline


@runtime_checkable
class _Transforms(Protocol):
    def transform(self, X: Any) -> Any: ...


@attrs.frozen(kw_only=True, eq=False)
class Results:
    """The results that any method may keep in its state, under these names and an underscore. None if it does not.

    All but the view weights, the histories, the suggestions and the tree have a row for each training sample.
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
    leaves: Array | None = None
    tree: Array | None = None  # a row for each level, with each leaf's cluster
    tree_p: Array | None = None

    @classmethod
    def of(cls, results: Mapping[str, Any]) -> Results:
        found = {name: results.get(f"{name}_", ()) for name in attrs.fields_dict(cls)}
        if np.ndim(found["view_weights"]) == 2:
            found["view_weights"] = found["view_weights"].mean(axis=0)
        sizes = {
            name: len(own) if isinstance(own, list | tuple) else np.size(own) for name, own in found.items()
        }
        return cls(**{name: value for name, value in found.items() if sizes[name]})


@attrs.frozen(kw_only=True, eq=False)
class Fit:
    """A fitted method, whatever its kind. Its calls take the views that `match` returns."""

    model: Method
    fitted: Fitted
    results: Results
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
        return cls(model=model, fitted=model._fitted, results=Results.of(vars(model)))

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
            # The steps dropped the ids.
            if isinstance(given, pd.DataFrame | Views) and isinstance(X, np.ndarray):
                X = pd.DataFrame(X, index=given.index)
        return self.model._match(X, tell)

    def is_training(self, views: Views) -> bool:
        """Whether the results describe these rows: the same values, batches and links, in the same order."""
        fitted = self.fitted
        if len(views) != fitted.n_samples or self.usable_views(views) != list(fitted.preprocessor.used):
            return False
        if fitted.preprocessor.across.fingerprint(views) != fitted.across_fingerprint:
            return False
        if fitted.sampled_fingerprint is not None:
            return _matches_sample(self.prepared(views).values(), fitted.sampled_fingerprint)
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
        return self.embeds_new_samples or (self.results.embedding is not None and self.is_training(views))

    def embedding(self, views: Views, rows: Array | None = None) -> Array:
        """The embedding of ``views[rows]``, or of all rows."""
        if self.embeds_new_samples and rows is not None and self.mixes_samples:
            return self.embedding(views)[rows]
        if self.embeds_new_samples:
            return np.asarray(self.model.transform(views if rows is None else views[rows]))
        if self.results.embedding is None or not self.is_training(views):
            raise ValueError(
                f"{self.name} gives these samples no components: that takes a method with transform, "
                "or one with embedding_ and the samples that it was fitted on."
            )
        return self.results.embedding if rows is None else self.results.embedding[rows]

    def labels(self, views: Views) -> Array:
        """Each sample's cluster, or its predicted class."""
        if not (self.clusters or self.classifies):
            raise ValueError(f"{self.name} does not cluster. Use a method that does, such as 'slesl'.")
        if self.results.labels is not None and self.is_training(views):
            return self.results.labels
        self.require_new_samples()
        return np.asarray(self.model.predict(views))

    def require_new_samples(self) -> None:
        if not self.model.takes_new_samples:
            raise ValueError(
                f"{self.name} has results only for the samples that it was fitted on, in their order. "
                "For others, fit again with them."
            )


def _matches_sample(prepared: Iterable[Rows], sampled_fingerprint: Array) -> bool:
    """Format 1 knows its training data only by one number for each of 64 rows of each view."""
    found = []
    for rows in prepared:
        sample = rows.take(evenly_spaced(len(rows), 64))
        found.append(sample @ np.cos(np.arange(sample.shape[1])))
    return np.allclose(
        np.transpose(found), sampled_fingerprint, rtol=0, atol=1e-4 * np.abs(sampled_fingerprint).max()
    )


def embeds_new_samples(model: BaseEstimator) -> bool:
    """Whether one of our models, or any of scikit-learn's, has a `transform` that can be called."""
    return isinstance(model, _Transforms) and (not isinstance(model, Method) or model.takes_new_samples)
