"""The base classes that make a method a scikit-learn estimator."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from mvframe.compute.arrays import Array, Matrix, pad_rows
from mvframe.compute.memory import require_memory
from mvframe.compute.threads import cores
from mvframe.estimator.configurable import Configurable
from mvframe.estimator.fitted import Fitted, check_presence, encoded_rows, fingerprint, spread_rows
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.parts.validators import job_count, one_of, option
from mvframe.preprocessing.preprocessor import prepare
from mvframe.views import Views
from mvframe.views.schema import aligned_labels, as_views, in_another_order, is_wide

_BYTES_PER_ROW_AND_VIEW = 16  # masks, ids and sampling, whatever the method


class Method(Configurable):
    """What all methods share: input checks, scaling, work in blocks and saving.

    A subclass declares its options as annotated attributes, and fills in `learn` and `encode`. It may set
    ``allows_missing`` (samples may lack views), ``accepts_sparse`` (blocks may be CSR) and ``requires_y``.

    Parameters
    ----------
    scaling : {"auto", "standard", "tfidf", "none"}, or one per view
        "auto" takes tf-idf for non-negative views with over 70% zeros, and z-scores for the rest.
    impute : {None, "mean", "median"}
        Fills single NaN cells with the training column's value. None refuses them.
    views : list or dict, optional
        Divides one wide table into views: their widths, or their column names.
    random_state : int, optional
        The seed.
    n_jobs : int, optional
        Cores to use; -1 is all. None takes joblib's setting, or else as many as BLAS would use.
    verbose : bool
        Shows a progress bar.
    """

    allows_missing: ClassVar[bool] = False
    accepts_sparse: ClassVar[bool] = False
    requires_y: ClassVar[bool] = False

    scaling: Any = "auto"
    impute: str | None = option(None, one_of(None, "mean", "median"))
    views: Any = None
    random_state: Any = None
    n_jobs: int | None = option(None, job_count())
    verbose: bool = False

    def learn(self, data: Data, /) -> State:
        """Return all that is learned from the data. Keys that end in ``_`` become attributes of the model."""
        raise NotImplementedError(f"{type(self).__name__} must define learn(data).")

    def encode(self, state: State, view: int, block: Matrix, /) -> Array:
        """Return one row of codes for each scaled row of one view."""
        raise NotImplementedError(f"{type(self).__name__} must define encode(state, view, block).")

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        """Return each sample's result from its codes, which are zero where absent. By default, their mean."""
        return np.sum(codes, axis=0) / present.sum(axis=1, keepdims=True, dtype=codes[0].dtype)

    def check_size(self, n: int, widths: Sequence[int], parts: Mapping[str, Any], /) -> None:
        """Refuse a fit that cannot work, before any data is read. See `require_memory`."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a list or dict of views, a `~mvframe.Views`, a MuData, or one table that ``views`` divides."""
        self._check_options()
        views, layout = as_views(X, self.views)
        parts = self._parts(views.names)
        labels = aligned_labels(y, views, wide=is_wide(X))
        bookkeeping = len(views) * len(views.names) * _BYTES_PER_ROW_AND_VIEW
        require_memory(
            bookkeeping, f"A fit on {len(views):,} samples", "Fit on a subset, then apply the model."
        )
        self.check_size(len(views), layout.widths, parts)
        with cores(self.n_jobs):
            data, gates = prepare(
                views,
                labels,
                scaling=self.scaling,
                impute=self.impute,
                keep_sparse=self.accepts_sparse,
                random_state=self.random_state,
            )
            check_presence(self, data.present, views.index, data.names)
            for name, slot in self._slots().items():
                if slot.per_view:
                    parts[name] = [part for part, gate in zip(parts[name], gates, strict=True) if gate]
            state = self.learn(attrs.evolve(data, parts=parts))
            samples = [spread_rows(rows) for rows in data.views]
            # One sample's codes give the shapes that lazy output and absent views need.
            codes = [self.encode(state, v, rows[:1]) for v, rows in enumerate(samples)]
            result = self.combine(state, codes, np.ones((1, len(codes)), bool))
        fitted = Fitted(
            layout=layout,
            gates=gates,
            state=state,
            code_widths=[code.shape[1] for code in codes],
            output_shape=list(result.shape[1:]),
            n_samples=data.n,
            fingerprint=fingerprint(samples),
        )
        return self._adopt(fitted)

    def transform_views(self, X: Any) -> list[Array]:
        """Return each view's own codes for the samples in ``X``, with NaN where a sample lacks the view."""
        views, given = self._match(X)
        fitted = self._fitted

        def side_by_side(codes: list[Array], present: Array) -> Array:
            return np.where(np.repeat(present, fitted.code_widths, axis=1), np.hstack(codes), np.nan)

        joined = self._apply(views, given, side_by_side, [sum(fitted.code_widths)], _float_type(views))
        ends = np.cumsum([0, *fitted.code_widths])
        codes = {view: joined[:, ends[i] : ends[i + 1]] for i, view in enumerate(fitted.used)}
        return [codes.get(view, np.zeros_like(joined[:, : ends[1]])) for view in range(len(fitted.gates))]

    def _match(self, X: Any) -> tuple[Views, list[int]]:
        check_is_fitted(self)
        return self._fitted.layout.match(X, self.views, type(self).__name__)

    def _apply(
        self, views: Views, given: list[int], finish: Callable[..., Array], shape: list[int], dtype: type
    ) -> Any:
        # A copy without the fitted attributes, which Dask would otherwise send to its workers.
        rows = encoded_rows(clone(self), self._fitted, views, given, finish)
        with cores(self.n_jobs):
            return rows.map(lambda block: block.astype(dtype, copy=False))._output(shape, dtype)

    def _combined(self, views: Views, given: list[int], dtype: type) -> Any:
        state, combine = self._fitted.state, clone(self).combine
        return self._apply(
            views, given, lambda *both: combine(state, *both), self._fitted.output_shape, dtype
        )

    def _adopt(self, fitted: Fitted) -> Self:
        """Replace the results of any earlier fit, all at once."""
        results = {name: value for name, value in fitted.state.items() if name.endswith("_")}
        used = np.array([gate is not None for gate in fitted.gates])
        for name in results.keys() & {"view_weights_", "sample_weights_"}:
            results[name] = pad_rows(results[name].T, used).T  # a constant view has weight 0
        layout = fitted.layout
        results["view_names_"] = list(layout.names)
        results["scaling_"] = [gate.scaler.kind if gate and gate.scaler else "none" for gate in fitted.gates]
        results["n_features_in_"] = len(layout.wide_columns or ()) or sum(layout.widths)
        if layout.wide_columns is not None:
            results["feature_names_in_"] = np.array(layout.wide_columns, object)
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        self.__dict__.update(results)
        self._fitted = fitted
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.impute is not None
        tags.target_tags.required = self.requires_y or self._some_part_sets("requires_y")
        return tags


class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Method):
    """The base of methods that embed."""

    def transform(self, X: Any) -> Any:
        """Return the consensus embedding of the samples in ``X``; lazily, for Dask arrays."""
        views, given = self._match(X)
        embedding = self._combined(views, given, _float_type(views))
        chosen = getattr(self, "_sklearn_output_config", {}).get(
            "transform", get_config()["transform_output"]
        )
        # scikit-learn finds ids only in a single frame; it keeps those of a frame that it is handed.
        return pd.DataFrame(np.asarray(embedding), views.index) if chosen == "pandas" else embedding

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from ``X`` and return its consensus embedding."""
        X = _joined_once(X)
        self.fit(X, y)
        if isinstance(X, Views | pd.DataFrame) and in_another_order(y, X.index):
            warnings.warn(
                "y lists the samples in another order than the views. It was matched by id here, but the later "
                "steps of a Pipeline, and scores, go by position: give them y.loc[mvframe.Views(X).index].",
                stacklevel=2,
            )
        return self.transform(X)

    @property
    def _n_features_out(self) -> int:
        return self._fitted.output_shape[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Clusterer(ClusterMixin, Method):
    """The base of methods that cluster. Their `combine` returns labels, and their state may hold ``labels_``."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the samples in ``X``; ``y`` is passed on to the method, and most ignore it."""
        X = _joined_once(X)
        super().fit(X, y)
        if "labels_" not in self._fitted.state:
            state = {**self._fitted.state, "labels_": np.asarray(self.predict(X))}
            self._adopt(attrs.evolve(self._fitted, state=state))
        return self

    def predict(self, X: Any) -> Any:
        """Return the cluster of each sample in ``X``; lazily, for Dask arrays."""
        return self._combined(*self._match(X), np.int64)


def _joined_once(X: Any) -> Any:
    return X if is_wide(X) else as_views(X)[0]


def _float_type(views: Views) -> type:
    return np.float32 if all(array.dtype == np.float32 for array in views.arrays) else np.float64
