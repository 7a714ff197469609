"""The contract of a method."""

import pickle
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.utils import get_tags

from mvframe.compute.arrays import Array, Matrix
from mvframe.compute.rows import Rows
from mvframe.estimator import Classifier, Clusterer, Method, Reducer, Translator
from mvframe.io.model_file import load, save
from mvframe.parts.data import Data
from mvframe.parts.interfaces import State
from mvframe.parts.registry import register, registry
from mvframe.testing import samples
from mvframe.testing.contract import call_on_copies, case, close, instance, require, require_array

_TOLERANCE = 1e-2  # between fits that round differently, and may stop an iteration apart


def check_method(method: Any, /, *, n_views: int = 3, uses_row_order: bool = False) -> None:
    """Check that a method is repeatable, can be saved, and gives one result however the data is handed over.

    Parameters
    ----------
    method : str, class or estimator
        The method to check. Its ``random_state`` and ``n_clusters`` are set, on a copy.
    n_views : int
        How many views it is given, of 60 samples in three classes.
    uses_row_order : bool
        Allows another result for shuffled rows or views, as from a random start.
    """
    model, views = ready(method), ordinary_views(n_views)
    with case(model, "ordinary views", "encode and combine run on an unfitted copy: use only the state."):
        fitted = call_on_copies(lambda *own: fit(model, own), *views)
        result = _applied(fitted, views)
        require(pdist(result.reshape(samples.N, -1)).any(), "every sample gets the same result.")
        require(
            np.array_equal(_applied(fit(model, views), views), result),
            "two fits with one seed differ. Draw random numbers only from data.rng, and seed solvers from it.",
        )
        if model.takes_new_samples:
            _check_applying(fitted, views, result)
    with case(model, "to pickle", "Keep only arrays, JSON values and parts in the state."):
        require(
            close(_applied(pickle.loads(pickle.dumps(fitted)), views), result), "the copy's result differs."
        )
    with case(model, "to save and load"), _registered(model), tempfile.TemporaryDirectory() as folder:
        save(fitted, Path(folder, "model.mvf"))
        require(
            close(_applied(load(Path(folder, "model.mvf")), views), result),
            "the loaded model's result differs. Keep all that was learned in the state.",
        )
    _check_same_values(model, views, result, uses_row_order)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a method may well warn of such data
        _check_awkward_views(model, views)


def ready(method: Any, **wishes: Any) -> Method:
    """A seeded copy of the method, set up for the sample data, with those of ``wishes`` that it has."""
    model = instance("method", method)
    with case(model, "the role of a method"):
        require(
            isinstance(model, Reducer | Clusterer | Classifier | Translator),
            "it must subclass Reducer or Clusterer, or Classifier or Translator if it predicts classes or a view.",
        )
        settings = {"random_state": 0, "n_clusters": samples.N_CLASSES, **wishes}
        if isinstance(model, Translator):
            settings["target"] = "view1"
        return clone(model).set_params(**{k: v for k, v in settings.items() if k in model.get_params()})


def ordinary_views(count: int) -> list[Array]:
    return [samples.clustered(6 + 3 * view) for view in range(count)]


def fit(model: Method, views: Sequence[Matrix], y: Array = samples.LABELS) -> Method:
    return clone(model).fit(list(views), _labels_for(model, y))


def _labels_for(model: Method, y: Array = samples.LABELS) -> Array | None:
    return y if get_tags(model).target_tags.required else None


def _applied(fitted: Method, views: Sequence[Matrix]) -> Array:
    """The results for ``views``, which are the training samples if the method takes no others."""
    if not fitted.takes_new_samples:
        result = fitted.embedding_ if isinstance(fitted, Reducer) else fitted.labels_
    elif isinstance(fitted, Classifier):
        result = fitted.predict_proba(list(views))
    else:
        result = (fitted.transform if isinstance(fitted, Reducer) else fitted.predict)(list(views))
    row = () if isinstance(fitted, Clusterer) else (max(result.shape[-1], 1),)
    require_array(result, (views[0].shape[0], *row), "the result of combine")
    return result


def _alike(found: Array, expected: Array) -> bool:
    """Whether two results agree but for the numbering of clusters, or the signs and rotation of columns."""
    if expected.ndim == 1:
        return np.array_equal(found[:, None] == found, expected[:, None] == expected)
    return close(pdist(found), pdist(expected), _TOLERANCE)


def _check_applying(fitted: Method, views: list[Array], result: Array) -> None:
    require(
        all(close(_applied(fitted, [x[[row]] for x in views]), result[[row]]) for row in range(5)),
        "one row alone differs from that row in a batch. Take means and scales from the state, not the block.",
    )
    if isinstance(fitted, Reducer):
        require(
            close(clone(fitted).fit_transform(views, _labels_for(fitted)), result),
            "fit_transform differs from transform on the same rows. Leave both to the base class.",
        )
    elif isinstance(fitted, Classifier):
        require(
            fitted.score(views, samples.LABELS) >= 0.8,
            "it misses clear classes. The probabilities must follow the codes of data.classes().",
        )
    elif isinstance(fitted, Translator):
        require(fitted.score(views) > 0, "it does no better than the mean. Return the target's own units.")
    else:
        require(
            np.mean(fitted.labels_ == result) >= 0.9,
            "predict on the training rows is far from labels_. Number the clusters alike in both.",
        )


def _check_same_values(model: Method, views: list[Array], result: Array, uses_row_order: bool) -> None:
    with case(model, "the same views in several blocks"):
        require(
            _alike(_applied(_fit_in_blocks(model, views), views), result),
            "the result changed. Rows.map sees one block at a time: return sums from it, not means.",
        )
    with case(model, "float32 views"):
        rounded = [x.astype(np.float32) for x in views]
        require(
            _alike(_applied(fit(model, rounded), rounded), result), "rounding the input changes the result."
        )
    hint = "With accepts_sparse, blocks may be CSR arrays. See mvframe.numerics.dense."
    with case(model, "a sparse view", hint):
        plain = [samples.mostly_zero(), *views[1:]]
        compressed = [csr_array(plain[0]), *views[1:]]
        require(
            _alike(_applied(fit(model, compressed), compressed), _applied(fit(model, plain), plain)),
            f"the result differs from that for the same values held densely. {hint}",
        )
    if not uses_row_order:
        fault = "the result changed. If that is by design, pass uses_row_order=True."
        with case(model, "shuffled rows"):
            shuffled = [x[samples.ORDER] for x in views]
            fitted = fit(model, shuffled, samples.LABELS[samples.ORDER])
            require(_alike(_applied(fitted, shuffled), result[samples.ORDER]), fault)
        if isinstance(model, Translator) and len(views) != 3:
            return  # only of three views does the target keep its place
        with case(model, "the views in reverse"):
            require(_alike(_applied(fit(model, views[::-1]), views[::-1]), result), fault)


def _fit_in_blocks(model: Method, views: list[Array]) -> Method:
    def learn(data: Data) -> State:
        return model.learn(attrs.evolve(data, views=[Rows.of(x.take(), samples.EDGES) for x in data.views]))

    copy = clone(model)
    copy.learn = learn
    return copy.fit(views, _labels_for(model))


def _check_awkward_views(model: Method, views: list[Array]) -> None:
    cases = {
        "identical rows, rows of zeros and a constant column": [samples.awkward(x) for x in views],
        "a view that is a copy of another": [*views[:-1], views[0]],
        "a view of one column": [*views[:-1], views[-1][:, :1]],
    }
    for given, own in cases.items():
        with case(model, given, "A view may have fewer directions than n_components: pad with zeros."):
            _applied(fit(model, own), own)
    if model.allows_missing and len(views) > 1:
        with case(model, "samples that lack a view", "Their rows are zero; data.view(v) leaves them out."):
            holed = [x.copy() for x in views]
            for view, x in enumerate(holed):
                x[view :: 3 * len(views)] = np.nan
            fitted = fit(model, holed)
            result = _applied(fitted, holed)
            require(
                not model.takes_new_samples or close(_applied(fitted, [x[:1] for x in holed]), result[:1]),
                "one row alone differs from that row in a batch. Fill absent views from the state alone.",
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
