"""The contract of a method."""

from __future__ import annotations

import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from sklearn.base import clone

from mvframe.compute.arrays import Array, Matrix, dense, pad_rows
from mvframe.compute.rows import Rows
from mvframe.estimator import Method
from mvframe.estimator.fitted import PER_SAMPLE
from mvframe.io.model_file import load, save
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.parts.registry import register, registry
from mvframe.report.rendering import task_of
from mvframe.tasks import Task
from mvframe.testing import samples
from mvframe.testing.contract import call_on_copies, case, close, instance, require
from mvframe.views import Views
from mvframe.views.container import aligned_labels

_TOLERANCE = 1e-2  # between fits that round differently, and may stop an iteration apart


def check_method(
    method: Any, /, X: Any = None, y: Any = None, *, n_views: int = 3, uses_row_order: bool = False
) -> None:
    """Check that a method is repeatable, can be saved, and gives one result however the data is handed over.

    Parameters
    ----------
    method : str, class or estimator
        The method to check. Its ``random_state`` is set, on a copy.
    X, y : optional
        Small, complete views of your own, as for ``fit``, and their labels. By default the data is made up to suit
        the method's task, and its ``requires_y``, ``nonnegative`` and ``obs_columns``.
    n_views : int
        How many views are made up, of 60 samples in three classes.
    uses_row_order : bool
        Allows another result for shuffled rows or views, as from a random start.
    """
    trial = Trial.of(method, X, y, n_views)
    model = trial.model
    with case(model, "ordinary views", "encode and combine run on an unfitted copy: use only the state."):
        fitted = call_on_copies(lambda *own: trial.having(own).fit(), *trial.arrays)
        result = trial.applied(fitted)
        require(pdist(result).any(), "every sample gets the same result.")
        require(
            np.array_equal(trial.result(), result),
            "two fits with one seed differ. Draw random numbers only from data.rng, and seed solvers from it.",
        )
        if model.takes_new_samples:
            _check_applying(trial, fitted, result, is_made_up=X is None)
    with case(model, "to pickle", "Keep only arrays, JSON values and parts in the state."):
        require(
            close(trial.applied(pickle.loads(pickle.dumps(fitted))), result), "the copy's result differs."
        )
    with case(model, "to save and load"), _registered(model), tempfile.TemporaryDirectory() as folder:
        save(fitted, Path(folder, "model.mvf"), include_samples=True)
        require(
            close(trial.applied(load(Path(folder, "model.mvf"))), result),
            "the loaded model's result differs. Keep all that was learned in the state.",
        )
    _check_same_values(trial, result, uses_row_order, is_made_up=X is None)
    with warnings.catch_warnings(action="ignore"):  # a method may well warn of such data
        _check_awkward_views(trial)
        if model.allows_missing and len(trial.arrays) > 1:
            _check_missing_views(trial)


@attrs.frozen(kw_only=True, eq=False)
class Trial:
    """A method that is set up for some samples."""

    model: Method
    task: Task
    views: Views
    y: Array | None

    @classmethod
    def of(cls, method: Any, X: Any = None, y: Any = None, n_views: int = 3, **wishes: Any) -> Trial:
        """With those of the ``wishes`` that are options of the method."""
        model = instance("method", method)
        with case(model, "the role of a method"):
            require(
                isinstance(model, Method) and model.task_name,
                "it must subclass Reducer or Clusterer, or the base of another task, such as Classifier.",
            )
            wishes |= {"random_state": 0, "zeros": "real", "align_scale": False}
            wishes |= {"n_clusters": samples.N_CLASSES} if X is None else {}
            model = clone(model).set_params(**{k: v for k, v in wishes.items() if k in model.get_params()})
            task = task_of(model)
            if X is not None:
                views = X if isinstance(X, Views) else Views(X)
                return cls(model=model, task=task, views=views, y=aligned_labels(y, views))
            arrays = [samples.clustered(6 + 3 * view) for view in range(n_views)]
            obs = pd.DataFrame(
                dict.fromkeys(filter(None, model.obs_columns), pd.factorize(samples.LABELS)[0]),
                range(samples.N),
            )
            views = Views([x - x.min() for x in arrays] if model.nonnegative else arrays, obs=obs)
            model, views, y = task.trial(model, views, samples.LABELS)
            return cls(model=model, task=task, views=views, y=y)

    @property
    def arrays(self) -> list[Array]:
        return list(map(dense, self.views.arrays))

    def having(self, arrays: Sequence[Matrix], order: slice = slice(None)) -> Trial:
        """With other values, and the views in this order."""
        views = dict(zip(self.views.names[order], arrays[order], strict=True))
        return attrs.evolve(self, views=Views(views, obs=self.views.obs.reset_index(drop=True)))

    def __getitem__(self, rows: Any) -> Trial:
        return attrs.evolve(self, views=self.views[rows], y=None if self.y is None else self.y[rows])

    def fit(self, change: Callable[[Data], Data] | None = None) -> Method:
        """``change`` alters the data on its way to `learn`. It may add rows at the end."""
        model = clone(self.model)

        def learn(data: Data) -> State:
            state, own = self.model.learn(change(data) if change else data), {*PER_SAMPLE, *model.per_sample}
            return {
                key: value[: data.n] if key in own and np.shape(value)[:1] == (2 * data.n,) else value
                for key, value in state.items()
            }

        if change:
            model.learn = learn
        return model.fit(self.views, self.y)

    def applied(self, fitted: Method) -> Array:
        """The results as numbers, with each group as a column of 0 and 1 if there are groups."""
        if fitted.takes_new_samples:
            results = self.task.results(fitted, self.views)
        elif self.task.group_column:
            results = pd.DataFrame({self.task.group_column: fitted.labels_})
        else:
            results = pd.DataFrame(fitted.embedding_)
        require(len(results) == len(self.views), "combine must return a row for each sample.")
        numbers = results.select_dtypes("number").drop(columns=self.task.group_column or [], errors="ignore")
        require(
            np.isfinite(numbers.to_numpy(float)).all(),
            "the result of combine holds NaN or infinity. Guard divisions, roots and logarithms.",
        )
        if not self.task.group_column:
            return numbers.to_numpy(float)
        known = np.unique(fitted.classes_ if hasattr(fitted, "classes_") else fitted.labels_)
        return np.column_stack([results[[self.task.group_column]].to_numpy() == known, numbers]).astype(float)

    def result(self, change: Callable[[Data], Data] | None = None) -> Array:
        return self.applied(self.fit(change))


def _alike(found: Array, expected: Array) -> bool:
    """Whether two results agree but for the numbering of clusters, or the signs and rotation of columns."""
    return close(pdist(found), pdist(expected), _TOLERANCE)


def _check_applying(trial: Trial, fitted: Method, result: Array, is_made_up: bool) -> None:
    require(
        all(close(trial[[row]].applied(fitted), result[[row]], 1e-5) for row in range(5)),
        "one row alone differs from that row in a batch. Take means and scales from the state, not the block.",
    )
    if hasattr(fitted, "fit_transform"):
        require(
            close(clone(fitted).fit_transform(trial.views, trial.y), result),
            "fit_transform differs from transform on the same rows. Leave both to the base class.",
        )
    if hasattr(fitted, "labels_"):
        require(
            np.mean(fitted.labels_ == fitted.predict(trial.views)) >= 0.9,
            "predict on the training rows is far from labels_. Number the clusters alike in both.",
        )
    if is_made_up and trial.task.trial_score:
        least, advice = trial.task.trial_score
        require(fitted.score(trial.views, trial.y) > least, f"it misses a clear signal. {advice}")


def _check_same_values(trial: Trial, result: Array, uses_row_order: bool, is_made_up: bool) -> None:
    model, arrays, n = trial.model, trial.arrays, len(trial.views)

    def in_blocks(data: Data) -> Data:
        edges = np.array([0, data.n // 3, data.n // 3 + 1, data.n])
        return attrs.evolve(data, views=[Rows.of(x.take(), edges) for x in data.views])

    with case(model, "the same views in several blocks"):
        require(
            _alike(trial.result(in_blocks), trial.result(attrs.evolve)),  # a copy of the data draws a number
            "the result changed. Rows.map sees one block at a time: return sums from it, not means.",
        )
    with case(model, "float32 views"):
        rounded = trial.having([x.astype(np.float32) for x in arrays])
        require(_alike(rounded.result(), result), "rounding the input changes the result.")
    hint = "With accepts_sparse, blocks may be CSR arrays. See mvframe.numerics.dense."
    with case(model, "a sparse view", hint):
        first = samples.mostly_zero() if is_made_up else arrays[0]
        require(
            _alike(*(trial.having([own, *arrays[1:]]).result() for own in (csr_array(first), first))),
            f"the result differs from that for the same values held densely. {hint}",
        )
    if not uses_row_order:
        fault = "the result changed. If that is by design, pass uses_row_order=True."
        with case(model, "shuffled rows"):
            order = np.random.default_rng(0).permutation(n)
            require(_alike(trial[order].result(), result[order]), fault)
        with case(model, "the views in reverse"):
            require(_alike(trial.having(arrays, slice(None, None, -1)).result(), result), fault)


def _check_awkward_views(trial: Trial) -> None:
    arrays = trial.arrays
    cases = {
        "identical rows, rows of zeros and a constant column": [samples.awkward(x) for x in arrays],
        "a view that is a copy of another": [*arrays[:-1], arrays[0]],
        "a view of one column": [*arrays[:-1], arrays[-1][:, :1]],
    }
    for given, own in cases.items():
        with case(trial.model, given, "A view may have fewer directions than n_components: pad with zeros."):
            trial.having(own).result()


def _check_missing_views(trial: Trial) -> None:
    model, arrays = trial.model, trial.arrays

    def with_holes(values: Sequence[Array]) -> Trial:
        holed = [x.astype(float) for x in values]
        for view, x in enumerate(holed):
            x[view :: 3 * len(holed)] = np.nan
        return trial.having(holed)

    def all_there(data: Data) -> Data:
        return attrs.evolve(data, present=np.ones_like(data.present))

    def with_empty_samples(data: Data) -> Data:
        is_real, twice = np.arange(2 * data.n) < data.n, np.tile(np.arange(data.n), 2)
        return attrs.evolve(
            data,
            views=[Rows.of(pad_rows(x.take(), is_real)) for x in data.views],
            present=pad_rows(data.present, is_real),
            y=None if data.y is None else data.y[twice],
            obs=data.obs.iloc[twice],
            grouping=None,
        )

    with case(model, "samples that lack a view", "Their rows are zero; data.view(v) leaves them out."):
        holed = with_holes(arrays)
        result = holed.applied(fitted := holed.fit())
        require(
            not model.takes_new_samples or close(holed[:1].applied(fitted), result[:1], 1e-5),
            "one row alone differs from that row in a batch. Fill absent views from the state alone.",
        )
        # Away from zero, an absent row that is taken for data moves every mean. Plain sums need no mask.
        far = attrs.evolve(
            with_holes([x - x.min() + 1 for x in arrays]), model=clone(model).set_params(scaling="none")
        )
        heeding, blind = (far.fit(change)._fitted.state for change in (attrs.evolve, all_there))
        if pickle.dumps(heeding) == pickle.dumps(blind):
            if model.takes_new_samples:
                is_right = _alike(far.result(with_empty_samples), far.result(attrs.evolve))
            else:
                complete = far.having([x - x.min() + 1 for x in arrays])
                is_right = np.corrcoef(pdist(far.result()), pdist(complete.result()))[0, 1] > 0.8
            require(
                is_right,
                "learn ignores data.present, and takes the zeros of absent rows for data. Use data.view(v).",
            )
    if model.takes_new_samples:
        with case(model, "views that say the same, and new samples with only the first"):
            noise = np.random.default_rng(0).uniform(0, 0.2, (len(arrays), *arrays[0].shape)) * arrays[0].std(
                axis=0
            )
            whole = trial.having(list(arrays[0] + noise))
            alone = whole.having(
                [x if view == 0 else np.full_like(x, np.nan) for view, x in enumerate(whole.arrays)]
            )
            fitted = whole.fit()
            expected, found = whole.applied(fitted), alone.applied(fitted)
            require(
                np.linalg.norm(found - expected) < 0.45 * np.linalg.norm(expected - expected.mean(axis=0)),
                "the result moves far when views are absent. combine must heed present: absent views' codes are zero.",
            )


@contextmanager
def _registered(model: Method) -> Iterator[None]:
    """Only a registered method can be saved, and one that is still being written may not be yet."""
    entries = list(registry().entries)
    if registry().entry_of(model) is None:
        register("method", "under_check", type(model))
    try:
        yield
    finally:
        registry().entries = entries
