"""The base class that makes a method a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mvframe.compute.arrays import Array, Matrix, pad_rows, require_memory
from mvframe.compute.threads import cores, parallel_map
from mvframe.estimator.configurable import Configurable
from mvframe.estimator.fitted import Fitted
from mvframe.estimator.preparing import prepare
from mvframe.estimator.presence import require_every_view, require_some_view, warn_of_isolated_views
from mvframe.kernels.precomputed import with_own_columns
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State, Traits
from mvframe.parts.registry import name_of
from mvframe.parts.slots import parts_of, slot, slots_of
from mvframe.parts.validators import check_options, job_count, one_of, option
from mvframe.preprocessing.preprocessor import Preprocessor
from mvframe.views.container import Views, aligned_labels, flat_ids
from mvframe.views.fingerprint import fingerprint
from mvframe.views.schema import as_views, is_wide

_BYTES_PER_ROW_AND_VIEW = 16  # masks, ids and sampling, whatever the method
_CACHED_CELLS = 2**24  # scaled views up to this size are computed once; larger ones on every pass


class Method(Configurable):
    """What all methods share: input checks, scaling, work in blocks and saving.

    A subclass declares its options as annotated attributes, and fills in `learn` and, to take new samples,
    `encode`. It may set ``allows_missing`` (samples may lack views), ``accepts_sparse`` (blocks may be CSR),
    ``accepts_gaps`` (empty cells reach it as NaN), ``needs_columns`` (batches and links never replace a wide
    view by its principal components) and ``requires_y``.

    Parameters
    ----------
    scaling : str or Scaler, or one per view
        "auto" takes "tfidf" for counts and amounts, "mixed" for tables with categories, and "standard" (z-scores)
        for the rest. There are also "log", "lognorm", "clr", "rank" and "none".
    impute : {None, "mean", "median", "model"}
        Fills single NaN cells with the training column's value, or from a low-rank model of all the views.
        None refuses them.
    batch : str or list of str, optional
        Columns of ``views.obs``, such as the site, whose effect is removed from every view.
    align_features : bool
        Lets new data have other features than the fit: extra ones are ignored, and absent ones are filled.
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
    accepts_gaps: ClassVar[bool] = False
    needs_columns: ClassVar[bool] = False
    requires_y: ClassVar[bool] = False

    scaling: Any = slot("scaler", "core.auto", per_view=True)
    impute: str | None = option(None, one_of(None, "mean", "median", "model"))
    batch: Any = attrs.field(default=None, metadata={"names_batches": True})
    align_features: bool = attrs.field(default=False, metadata={"aligns": True, "check": one_of(False, True)})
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

    @property
    def has_codes(self) -> bool:
        """Whether the method defines `encode`."""
        return type(self).encode is not Method.encode

    @property
    def takes_new_samples(self) -> bool:
        """Whether the method has results for samples that it was not fitted on."""
        return self.has_codes

    @property
    def removes_batches(self) -> bool:
        """Whether ``batch`` is this class's option. A method that declares its own ``batch`` keeps its meaning."""
        return "names_batches" in attrs.fields(type(self)).batch.metadata

    @property
    def can_align_features(self) -> bool:
        """The same for ``align_features``."""
        return "aligns" in attrs.fields(type(self)).align_features.metadata

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a list or dict of views, a `~mvframe.Views`, a MuData, or one table that ``views`` divides."""
        check_options(self)
        views, schema = as_views(X, self.views)
        parts = parts_of(type(self), self.get_params(deep=False), views.names)
        views, labels = self._training_samples(views, aligned_labels(y, views, wide=is_wide(X)))
        bookkeeping = len(views) * len(views.names) * _BYTES_PER_ROW_AND_VIEW
        require_memory(
            bookkeeping, f"A fit on {len(views):,} samples", "Fit on a subset, then apply the model."
        )
        self.check_size(len(views), schema.widths, parts)
        parts = with_own_columns(parts, views)
        rng = _generator(self.random_state)
        with cores(self.n_jobs):
            training = prepare(self, views, labels, parts, seed=int(rng.spawn(1)[0].integers(2**32)))
            preprocessor, views = training.preprocessor, training.views
            data = self._training_data(training.distinct, training.y, preprocessor, rng)
            for name, declared in slots_of(type(self)).items():
                if declared.per_view:
                    parts[name] = [parts[name][view] for view in preprocessor.used]
            state = self._learn(attrs.evolve(data, parts=parts))
            code_widths, output_shape = self._shapes(state, data)
            fitted = Fitted(
                schema=schema,
                preprocessor=preprocessor,
                state=state,
                code_widths=code_widths,
                output_shape=output_shape,
                n_samples=len(views),
                originals=training.originals,
                fingerprint=fingerprint(views),
                across_fingerprint=preprocessor.across.fingerprint(views),
            )
        return self._adopt(fitted)

    @available_if(lambda model: model.has_codes)
    def transform_views(self, X: Any) -> list[Array]:
        """Return each view's own codes for the samples in ``X``, with NaN where a sample lacks the view."""
        views = self._match(X)
        widths, used = self._fitted.code_widths, self._fitted.preprocessor.used

        def side_by_side(codes: list[Array], present: Array) -> Array:
            return np.where(np.repeat(present, widths, axis=1), np.hstack(codes), np.nan)

        joined = self._apply(views, side_by_side, [sum(widths)], float_type(views))
        ends = np.cumsum([0, *widths])
        codes = {view: joined[:, ends[i] : ends[i + 1]] for i, view in enumerate(used)}
        return [codes.get(view, np.zeros_like(joined[:, : ends[1]])) for view in range(len(views.names))]

    def _training_samples(self, views: Views, y: Array | None) -> tuple[Views, Array | None]:
        """The samples to learn from."""
        return views, y

    def _learn(self, data: Data) -> State:
        """`learn`, with what a kind of method adds to it or requires of it."""
        return self.learn(data)

    def _training_data(
        self, views: Views, y: Array | None, preprocessor: Preprocessor, rng: np.random.Generator
    ) -> Data:
        prepared, used = preprocessor.apply(views), list(preprocessor.used)
        names, present = [views.names[view] for view in used], views.present[:, used]
        self._check_presence(present, flat_ids(views), names)
        warn_of_isolated_views(present, names)
        return Data(
            views=[rows.cache_if_small() for rows in prepared.views]
            if _may_be_small(views)
            else prepared.views,
            names=names,
            widths=preprocessor.across.widths([views.arrays[view].shape[1] for view in used]),
            present=present,
            dtype=preprocessor.dtype,
            y=y,
            rng=rng,
            obs=views.obs,
        )

    def _check_presence(self, present: Array, ids: Array, names: Sequence[str]) -> None:
        require_some_view(present, ids)
        if not self.allows_missing:
            require_every_view(present, ids, names, type(self).__name__)

    def _shapes(self, state: State, data: Data) -> tuple[list[int], list[int]]:
        """The widths of the codes and the shape of one result, which lazy output and absent views need."""
        if not self.has_codes:
            return [], list(np.shape(state.get("embedding_", ()))[1:])
        first_rows = data.present.argmax(axis=0)
        codes = [self.encode(state, v, rows.take(first_rows[[v]])) for v, rows in enumerate(data.views)]
        widths = [code.shape[1] for code in codes]
        if not self.takes_new_samples:
            return widths, []
        result = self.combine(state, codes, np.ones((1, len(codes)), bool))
        self._check_result(state, result)
        return widths, list(result.shape[1:])

    def _check_result(self, state: State, result: Array) -> None:
        """Refuse what `combine` returned for one sample, if it is not what this kind of method promises."""

    def _match(self, X: Any) -> Views:
        check_is_fitted(self)
        return self._fitted.match(
            X, self.views, type(self).__name__, self.can_align_features and self.align_features
        )

    def _apply(self, views: Views, finish: Callable[..., Array], shape: list[int], dtype: type) -> Any:
        """Encode each view of each block, and pass the codes and their presence to ``finish``."""
        # Dask sends its workers all that `of_block` holds, so that is an unfitted copy and the state.
        method, state, widths = clone(self), self._fitted.state, self._fitted.code_widths
        preprocessor = self._fitted.preprocessor
        names, code_type = [views.names[view] for view in preprocessor.used], preprocessor.dtype

        def of_block(present: Array, ids: Array, *blocks: Matrix) -> Array:
            method._check_presence(present, ids, names)

            def encode_view(view: int) -> Array:
                has = present[:, view]
                if not has.any():
                    return np.zeros((len(ids), widths[view]), code_type)
                return pad_rows(
                    method.encode(state, view, blocks[view] if has.all() else blocks[view][has]), has
                )

            return finish(parallel_map(encode_view, range(len(blocks))), present).astype(dtype, copy=False)

        with cores(self.n_jobs):
            prepared = preprocessor.apply(views)
            return prepared.present.map(of_block, flat_ids(views), *prepared.views).as_array(shape, dtype)

    def _combined(self, views: Views, dtype: type) -> Any:
        state, combine = self._fitted.state, clone(self).combine
        return self._apply(views, lambda *both: combine(state, *both), self._fitted.output_shape, dtype)

    def _adopt(self, fitted: Fitted) -> Self:
        """Replace the results of any earlier fit, all at once."""
        results = fitted.results()
        schema, by_view = fitted.given_schema, fitted.preprocessor.by_view
        used = np.array([own is not None for own in by_view])
        for name in results.keys() & {"view_weights_", "sample_weights_"}:
            results[name] = pad_rows(np.transpose(results[name]), used).T  # a constant view has weight 0
        results["view_names_"] = list(fitted.schema.names)
        results["scaling_"] = [name_of(own.scaler) if own else "none" for own in by_view]
        if fitted.preprocessor.across.link_weights:
            results["link_weights_"] = dict(fitted.preprocessor.across.link_weights)
        results["n_features_in_"] = len(schema.wide_columns or ()) or sum(schema.widths)
        if schema.wide_columns is not None:
            results["feature_names_in_"] = np.array(schema.wide_columns, object)
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        self.__dict__.update(results)
        self._fitted = fitted
        return self

    def _a_part_requires_y(self) -> bool:
        options = self.get_params(deep=False)
        with suppress(ValueError, TypeError):  # a wrong name is for `fit` to report
            return any(
                Traits.of(declared.resolve(choice)).requires_y
                for name, declared in slots_of(type(self)).items()
                for choice in declared.choices(options[name])
            )
        return False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.impute is not None or self.accepts_gaps
        tags.target_tags.required = self.requires_y or self._a_part_requires_y()
        return tags


def joined_once(X: Any) -> Any:
    """``X`` in a form that a fit and a later step can both take without joining it again."""
    return X if is_wide(X) else as_views(X)[0]


def float_type(views: Views) -> type:
    return np.float32 if all(array.dtype == np.float32 for array in views.arrays) else np.float64


def _may_be_small(views: Views) -> bool:
    stored = (x.nnz if sparse.issparse(x) else x.shape[0] * x.shape[1] for x in views.arrays)
    return sum(stored) <= _CACHED_CELLS


def _generator(seed: Any) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(check_random_state(seed).randint(2**31))
