"""The base class that makes a method a scikit-learn estimator."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, Self, dataclass_transform

import attrs
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mvframe.checks import Finding, Tell, warn_or_refuse
from mvframe.checks.privacy import Witness, holds_rows, revealing_keys
from mvframe.checks.subjects import named_groups, resampling_of
from mvframe.compute.arrays import Array, Matrix, pad_rows, require_memory
from mvframe.compute.threads import cores, parallel_map
from mvframe.estimator.fitted import PER_SAMPLE, Fitted
from mvframe.estimator.preparing import Plan, Training, prepare
from mvframe.numerics.resampling import Resampling
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.parts.options import Traits, check_options, job_count, one_of, option, parts_of, slot, slots_of
from mvframe.parts.registry import name_of, registry
from mvframe.views.container import Views, aligned_labels, flat_ids
from mvframe.views.schema import Schema, as_views, is_wide

_BYTES_PER_ROW_AND_VIEW = 32  # the survey, ids and sampling, whatever the method


@dataclass_transform(kw_only_default=True, eq_default=False)
class Configurable(BaseEstimator):
    """Each annotated attribute of a subclass becomes a keyword option."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, inherited in attrs.fields_dict(cls).items() if attrs.has(cls) else ():
            # A new default keeps the option's check, and its kind of part.
            if name in vars(cls) and not hasattr(vars(cls)[name], "metadata"):
                metadata = dict(inherited.metadata)
                if "slot" in metadata and isinstance(vars(cls)[name], str):
                    metadata["slot"] = attrs.evolve(metadata["slot"], default_id=vars(cls)[name])
                setattr(cls, name, attrs.field(default=vars(cls)[name], metadata=metadata))
                cls.__annotations__ = {name: Any} | cls.__annotations__
        # Without slots=False, pickle would silently drop the fitted state.
        attrs.define(cls, slots=False, eq=False, repr=False, kw_only=True)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options and, with ``deep``, those of the parts as ``part__option``."""
        params = {field.name: getattr(self, field.name) for field in attrs.fields(type(self))}
        for name, declared in slots_of(type(self)).items() if deep else ():
            with suppress(ValueError, TypeError):  # a wrong name is for `fit` to report
                params |= {
                    f"{name}__{key}": value for key, value in declared.nested_options(params[name]).items()
                }
        return params

    def set_params(self, **params: Any) -> Self:
        """Set options, and those of the parts as ``part__option``."""
        slots, values = slots_of(type(self)), self.get_params(deep=False)
        nested: dict[str, dict[str, Any]] = defaultdict(dict)
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if name not in (slots if inner else values):
                valid = ", ".join(sorted(self.get_params()))
                raise ValueError(
                    f"Invalid parameter {key!r} for {type(self).__name__}. Valid options: {valid}."
                )
            if inner:
                nested[name][inner] = value
            else:
                values[name] = value
        for name, changes in nested.items():
            values[name] = slots[name].with_options(values[name], changes)
        self.__dict__.update(values)
        return self


class Method(Configurable):
    """What all methods share: input checks, scaling, work in blocks and saving.

    A subclass declares its options as annotated attributes, and fills in `learn` and, to take new samples,
    `encode`. It may set ``allows_missing`` (samples may lack views), ``accepts_sparse`` (blocks may be CSR),
    ``accepts_gaps`` (empty cells reach it as NaN), ``needs_columns`` (batches and links never replace a wide
    view by its principal components), ``requires_y``, ``nonnegative`` (negative values are refused) and
    ``per_sample`` (the keys of its state, beyond the usual ones such as ``labels_``, that have a row for each sample).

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
    adjust : str or list of str, optional
        Columns of ``views.obs``, such as age and sex, whose linear effect is removed from every view.
    groups : str, optional
        The column of ``views.obs``, such as the patient, whose samples are not independent. By default one that
        looks like the subject is taken, and near-copies are kept together; "none" turns that off.
    zeros : {None, "real", "missing"}
        What a row of zeros means in a view whose other rows are well filled. None refuses more than a few.
    align_scale : {None, True, False}
        For new data from another platform. True gives each column the mean and spread that it had in the fit,
        False takes the values as they are, and None refuses values that are clearly on another scale.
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
    nonnegative: ClassVar[bool] = False
    per_sample: ClassVar[tuple[str, ...]] = ()
    task_name: ClassVar[str] = ""  # the registered task that scores and reports it
    described_as: ClassVar[str] = ""  # for a report's methods paragraph, with the paper to cite

    scaling: Any = slot("scaler", "core.auto", per_view=True)
    impute: str | None = option(None, one_of(None, "mean", "median", "model"))
    batch: Any = None
    adjust: Any = None
    groups: Any = None
    zeros: str | None = option(None, one_of(None, "real", "missing"))
    align_scale: bool | None = option(None, one_of(None, False, True))
    align_features: bool = option(False, one_of(False, True))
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

    def encode_obs(self, state: State, obs: pd.DataFrame, /) -> Array | None:
        """Return a row for each sample from its facts, which `combine` gets after the views' codes; or None."""
        return None

    def combine(self, state: State, codes: Sequence[Array], present: Array, /) -> Array:
        """Return each sample's result from its codes, which are zero where absent. By default, their mean."""
        return np.sum(codes, axis=0) / present.sum(axis=1, keepdims=True, dtype=codes[0].dtype)

    def check_size(self, n: int, widths: Sequence[int], parts: Mapping[str, Any], /) -> None:
        """Refuse a fit that cannot work, before any data is read. See `require_memory`."""

    @property
    def obs_columns(self) -> Sequence[str]:
        """The columns of ``obs`` that the method learns from. Tests of its result against them would prove nothing."""
        return ()

    @property
    def has_codes(self) -> bool:
        """Whether the method defines `encode`."""
        return type(self).encode is not Method.encode

    @property
    def takes_new_samples(self) -> bool:
        """Whether the method has results for samples that it was not fitted on."""
        return self.has_codes

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a list or dict of views, a `~mvframe.Views`, a MuData, or one table that ``views`` divides."""
        check_options(self)
        views, schema = as_views(X, self.views)
        labels, findings = aligned_labels(y, views, wide=is_wide(X)), []

        def tell(finding: Finding) -> None:
            findings.append(finding)
            warn_or_refuse(finding)

        return self._adopt(attrs.evolve(self._fit(views, schema, labels, tell), findings=findings))

    @available_if(lambda model: model.has_codes)
    def transform_views(self, X: Any) -> list[Array]:
        """Return each view's own codes for the samples in ``X``, with NaN where a sample lacks the view."""
        views = self._match(X)
        widths, used = self._fitted.code_widths, self._fitted.preprocessor.used

        def side_by_side(codes: list[Array], present: Array) -> Array:
            return np.where(np.repeat(present, widths, axis=1), np.hstack(codes[: len(widths)]), np.nan)

        joined = self._apply(views, side_by_side, [sum(widths)], float_type(views))
        ends = np.cumsum([0, *widths])
        codes = {view: joined[:, ends[i] : ends[i + 1]] for i, view in enumerate(used)}
        return [codes.get(view, np.zeros_like(joined[:, : ends[1]])) for view in range(len(views.names))]

    def _fit(self, views: Views, schema: Schema, y: Array | None, tell: Tell) -> Fitted:
        """The whole way from converted views to all that is learned. It leaves the model as it is."""
        rng = _generator(self.random_state)
        with cores(self.n_jobs):
            training = self._prepare(views, y, rng, tell)
            data = self._training_data(training, rng, tell)
            state = self._learn(data)
            code_widths, output_shape = self._shapes(state, data)
            return Fitted(
                schema=schema,
                preprocessor=training.preprocessor,
                state=state,
                code_widths=code_widths,
                output_shape=output_shape,
                n_samples=len(training.views),
                originals=training.originals,
                fingerprint=training.fingerprint,
                across_fingerprint=training.preprocessor.across.fingerprint(training.views),
                revealing=self._revealing(state, data, training),
            )

    def _prepare(self, views: Views, y: Array | None, rng: np.random.Generator, tell: Tell) -> Training:
        """All that comes before the method itself. What cannot work is refused before any value is read."""
        widths = [array.shape[1] for array in views.arrays]
        options = self.get_params(deep=False)
        parts = parts_of(type(self), options, views.names)
        views, y = self._training_samples(views, y)
        if len(views) < 2:
            raise ValueError(f"Fitting needs at least 2 samples; got {len(views)} sample(s).")
        if self.groups is not None and not (isinstance(self.groups, str) and self.groups == "none"):
            named_groups(views, self.groups)
        bookkeeping = len(views) * len(views.names) * _BYTES_PER_ROW_AND_VIEW
        require_memory(
            bookkeeping, f"A fit on {len(views):,} samples", "Fit on a subset, then apply the model."
        )
        self.check_size(len(views), widths, parts)
        plan = Plan(
            options=options,
            parts=parts,
            traits=attrs.evolve(Traits.of(self), requires_y=self.requires_y or self._a_part_requires_y()),
            can_fit=partial(self._can_fit, widths=widths, parts=parts),
            seed=int(rng.spawn(1)[0].integers(2**32)),
        )
        return prepare(views, y, plan, tell)

    def _training_samples(self, views: Views, y: Array | None) -> tuple[Views, Array | None]:
        """The samples to learn from."""
        return views, y

    def _learn(self, data: Data) -> State:
        """`learn`, with what a kind of method adds to it or requires of it."""
        return self.learn(data)

    def _can_fit(self, n: int, widths: Sequence[int], parts: Mapping[str, Any]) -> bool:
        try:
            self.check_size(n, widths, parts)
        except ValueError:
            return False
        return True

    def _training_data(self, training: Training, rng: np.random.Generator, tell: Tell) -> Data:
        views, preprocessor, parts = training.distinct, training.preprocessor, training.parts
        used = list(preprocessor.used)
        names, present = [views.names[view] for view in used], views.present[:, used]
        self._check_presence(present, flat_ids(views), names)

        def grouping() -> Resampling:
            resampling = resampling_of(views, self.groups, training.y)
            if self.groups is None and resampling.column:
                tell(Finding("groups", resampling.note))
            return resampling

        def of_view(part: Any, view: int) -> Any:
            return part.located(views, view) if Traits.of(part).precomputed else part

        per_view = [name for name, declared in slots_of(type(self)).items() if declared.per_view]
        return Data(
            views=training.rows,
            names=names,
            widths=preprocessor.across.widths([views.arrays[view].shape[1] for view in used]),
            present=present,
            dtype=preprocessor.dtype,
            y=training.y,
            rng=rng,
            parts=parts | {name: [of_view(parts[name][view], view) for view in used] for name in per_view},
            obs=views.obs,
            warn=lambda text: tell(Finding("method", text)),
            grouping=grouping,
        )

    def _check_presence(self, present: Array, ids: Array, names: Sequence[str]) -> None:
        if (lacking := np.flatnonzero(~present.any(axis=1))).size:
            raise ValueError(
                f"Sample {ids[lacking[:1]].tolist()[0]!r} has no view: all its usable rows are missing."
            )
        if not (self.allows_missing or present.all()):
            row, view = np.argwhere(~present)[0]
            able = [e.name for e, other in registry().loadable("method") if Traits.of(other).allows_missing]
            raise ValueError(
                f"{type(self).__name__} cannot take missing views, and sample {ids[[row]].tolist()[0]!r} lacks "
                f"{names[view]!r} (absent or all NaN). These methods can: {', '.join(sorted(able))}."
            )

    def _revealing(self, state: State, data: Data, training: Training) -> list[str]:
        """What a model file may hold only if the user allows it."""
        coordinates = {"embedding_", "affinity_", *self.per_sample}
        audited = {key: value for key, value in state.items() if key in coordinates or key not in PER_SAMPLE}
        keys = revealing_keys(
            audited, list(map(Witness.of, data.views, data.present.T, data.widths)), coordinates
        )
        for view, own in training.preprocessor.used.items():
            if holds_rows(own.scaler_state, [training.surveys[view].sample]):
                keys.append("scaling")
        return keys

    def _shapes(self, state: State, data: Data) -> tuple[list[int], list[int]]:
        """The widths of the codes and the shape of one result, which lazy output and absent views need."""
        if not self.has_codes:
            return [], list(np.shape(state.get("embedding_", ()))[1:])
        first_rows = data.present.argmax(axis=0)
        codes = [self.encode(state, v, rows.take(first_rows[[v]])) for v, rows in enumerate(data.views)]
        widths = [code.shape[1] for code in codes]
        if not self.takes_new_samples:
            return widths, []
        facts = [own[:1] for own in [self.encode_obs(state, data.obs)] if own is not None]
        result = self.combine(state, codes + facts, np.ones((1, len(codes)), bool))
        self._check_result(state, result)
        return widths, list(result.shape[1:])

    def _check_result(self, state: State, result: Array) -> None:
        """Refuse what `combine` returned for one sample, if it is not what this kind of method promises."""

    def _match(self, X: Any, tell: Tell = warn_or_refuse) -> Views:
        check_is_fitted(self)
        with cores(self.n_jobs):
            return self._fitted.match(X, self.get_params(deep=False), type(self).__name__, tell)

    def _apply(self, views: Views, finish: Callable[..., Array], shape: list[int], dtype: type) -> Any:
        """Encode each view of each block, and pass the codes and their presence to ``finish``."""
        # Dask sends its workers all that `of_block` holds, so that is an unfitted copy and the state.
        method, state, widths = clone(self), self._fitted.state, self._fitted.code_widths
        preprocessor = self._fitted.preprocessor
        names, code_type = [views.names[view] for view in preprocessor.used], preprocessor.dtype

        facts = [own for own in [self.encode_obs(state, views.obs)] if own is not None]

        def of_block(present: Array, ids: Array, *blocks: Matrix) -> Array:
            method._check_presence(present, ids, names)

            def encode_view(view: int) -> Array:
                has = present[:, view]
                if not has.any():
                    return np.zeros((len(ids), widths[view]), code_type)
                return pad_rows(
                    method.encode(state, view, blocks[view] if has.all() else blocks[view][has]), has
                )

            codes = parallel_map(encode_view, range(len(widths)))
            return finish([*codes, *blocks[len(widths) :]], present).astype(dtype, copy=False)

        with cores(self.n_jobs):
            prepared = preprocessor.apply(views)
            return prepared.present.map(of_block, flat_ids(views), *prepared.views, *facts).as_array(
                shape, dtype
            )

    def _combined(self, views: Views, dtype: type) -> Any:
        state, combine = self._fitted.state, clone(self).combine
        return self._apply(views, lambda *both: combine(state, *both), self._fitted.output_shape, dtype)

    def _adopt(self, fitted: Fitted) -> Self:
        """Replace the results of any earlier fit, all at once."""
        results = fitted.results(self.per_sample)
        schema, by_view = fitted.given_schema, fitted.preprocessor.by_view
        used = np.array([own is not None for own in by_view])
        for name in results.keys() & {"view_weights_", "sample_weights_"}:
            results[name] = pad_rows(np.transpose(results[name]), used).T  # a constant view has weight 0
        results["view_names_"] = list(fitted.schema.names)
        columns = zip(schema.names, schema.columns, schema.widths, strict=True)
        results["view_features_"] = {name: own or range(width) for name, own, width in columns}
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
        tags.input_tags.positive_only = self.nonnegative
        tags.input_tags.allow_nan = self.impute is not None or self.accepts_gaps
        tags.target_tags.required = self.requires_y or self._a_part_requires_y()
        return tags


def joined_once(X: Any) -> Any:
    """``X`` in a form that a fit and a later step can both take without joining it again."""
    return X if is_wide(X) else as_views(X)[0]


def float_type(views: Views) -> type:
    return np.float32 if all(array.dtype == np.float32 for array in views.arrays) else np.float64


def _generator(seed: Any) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(check_random_state(seed).randint(2**31))
