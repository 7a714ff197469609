"""Comparing methods on classification, retrieval and clustering, over repeated splits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from mvframe.compute.arrays import Array
from mvframe.estimator import Method
from mvframe.evaluation.contenders import (
    CarefulLDA,
    CarefulPCA,
    CarefulSpectral,
    Methods,
    find_clusters,
    fit_embedding,
    is_supervised,
    named_models,
)
from mvframe.evaluation.results import CONSENSUS
from mvframe.evaluation.scores import class_codes, clustering_scores, held_out_accuracy, retrieval_scores
from mvframe.parts.classes import refuse_measurements
from mvframe.views import Views
from mvframe.views.container import aligned_labels
from mvframe.views.schema import as_views

Row: TypeAlias = dict[str, Any]
#: What sets one run apart, and the call that scores a model in it.
Run: TypeAlias = tuple[Row, Callable[[BaseEstimator], list[Row]]]

RETRIEVED = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000)


def compare_classification(
    X: Any,
    y: Any,
    methods: Methods,
    *,
    dimensions: int | Sequence[int] = (10, 20, 30),
    train_shares: float | Sequence[float] = (0.3, 0.5),
    each_view: bool = False,
    repeats: int = 10,
    random_state: Any = 0,
    verbose: bool = False,
) -> pd.DataFrame:
    """Fit each method on a share of every class, and classify the other samples by their nearest in that share.

    All methods meet the same shuffled splits, and careful scikit-learn is always among them.

    Parameters
    ----------
    X : list, dict, Views or MuData
        The views.
    y : array of one value per sample
        The classes. Samples without one are left out.
    methods : list of str, or dict
        Methods by name, or ``{row name: estimator}``. An estimator keeps an ``n_components``, ``n_clusters``
        or ``random_state`` that differs from its default.
    dimensions : int or list of int
        The sizes of embedding to try. A method that allows fewer gets as many as it allows.
    train_shares : float or list of float
        The shares of each class to fit on.
    each_view : bool
        Scores each view's own codes too, on the samples that have the view.
    repeats : int
        The number of random splits.
    random_state : int, optional
        The seed of the splits and the methods.
    verbose : bool
        Shows a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row per ``method``, ``view``, ``train_share``, ``dimension`` and ``repeat``, with the
        ``n_components`` it had and its ``accuracy`` as a fraction. A run that failed has its ``error`` instead.
    """
    views, classes = labelled_views(X, y)

    def score(*sides: Array) -> list[Row]:
        return [{"accuracy": held_out_accuracy(*sides)}]

    runs: list[Run] = []
    for share in shares("train_shares", train_shares):
        splits = [split_classes(classes, share, seed) for seed in seeds(repeats, random_state)]
        for d, (repeat, split) in product(counts("dimensions", dimensions), enumerate(splits)):
            setting = {"train_share": share, "dimension": d, "repeat": repeat}
            runs.append((setting, partial(_score_split, views, classes, split, d, each_view, score)))
    return _table(_with_careful(methods), runs, [{"n_components": None, "accuracy": np.nan}], verbose)


def compare_retrieval(
    X: Any,
    y: Any,
    methods: Methods,
    *,
    dimensions: int | Sequence[int] = 50,
    query_share: float = 0.1,
    n_retrieved: int | Sequence[int] = RETRIEVED,
    each_view: bool = False,
    repeats: int = 10,
    random_state: Any = 0,
    verbose: bool = False,
) -> pd.DataFrame:
    """Hold out a share of every class as queries, fit on the rest, and rank that gallery by l1 distance.

    The other parameters are those of `compare_classification`.

    Parameters
    ----------
    query_share : float
        The share of each class to hold out, which is one sample at least.
    n_retrieved : int or list of int
        How many samples a query returns; at most the whole gallery.

    Returns
    -------
    pandas.DataFrame
        A row per ``method``, ``view``, ``dimension``, ``repeat`` and ``n_retrieved``, with the queries' mean
        ``precision`` and ``recall``, the ``f1`` of those, and ``map``: the mean average precision of the whole
        ranking.
    """
    views, classes = labelled_views(X, y)
    (share,) = shares("query_share", query_share)
    splits = [split_classes(classes, 1 - share, seed) for seed in seeds(repeats, random_state)]
    cuts = np.unique(np.minimum(counts("n_retrieved", n_retrieved), len(splits[0].train)))
    score = partial(retrieval_scores, cuts)
    runs: list[Run] = [
        (
            {"dimension": d, "repeat": repeat},
            partial(_score_split, views, classes, split, d, each_view, score),
        )
        for d, (repeat, split) in product(counts("dimensions", dimensions), enumerate(splits))
    ]
    scores = dict.fromkeys(["precision", "recall", "f1", "map"], np.nan)
    blanks = [{"n_retrieved": cut, "n_components": None, **scores} for cut in cuts.tolist()]
    return _table(_with_careful(methods), runs, blanks, verbose)


def compare_clustering(
    X: Any,
    y: Any,
    methods: Methods,
    *,
    dimension: int = 30,
    repeats: int = 10,
    random_state: Any = 0,
    verbose: bool = False,
) -> pd.DataFrame:
    """Cluster all samples, shuffled, into as many clusters as there are classes. No method sees the labels.

    The other parameters are those of `compare_classification`.

    Parameters
    ----------
    dimension : int
        The size of embedding for a method that only embeds. k-means clusters it.

    Returns
    -------
    pandas.DataFrame
        A row per ``method`` and ``repeat``, with the `clustering_scores`.
    """
    views, classes = labelled_views(X, y)
    dimension = count("dimension", dimension)

    def score(seed: int, model: BaseEstimator) -> list[Row]:
        order = np.random.default_rng(seed).permutation(len(views))
        clusters = find_clusters(model, views[order], int(classes.max()) + 1, dimension, seed)
        known = classes[order] >= 0
        return [clustering_scores(classes[order][known], clusters[known])]

    runs: list[Run] = [
        ({"repeat": repeat}, partial(score, seed)) for repeat, seed in enumerate(seeds(repeats, random_state))
    ]
    models = {**named_models(methods), "careful spectral": CarefulSpectral()}
    return _table(models, runs, [dict.fromkeys(["accuracy", "nmi", "ari", "purity"], np.nan)], verbose)


def _with_careful(methods: Methods) -> dict[str, BaseEstimator]:
    models = {**named_models(methods), "careful PCA": CarefulPCA()}
    if any(map(is_supervised, models.values())):
        models["careful PCA + LDA"] = CarefulLDA()
    return models


def _score_split(
    views: Views,
    classes: Array,
    split: Split,
    dimension: int,
    each_view: bool,
    score: Callable[[Array, Array, Array, Array], list[Row]],
    model: BaseEstimator,
) -> list[Row]:
    fitted = fit_embedding(model, views[split.train], classes[split.train], dimension, split.seed)
    embeddings = [(CONSENSUS, fitted.transform(views), np.ones(len(views), bool))]
    if each_view and isinstance(fitted, Method):
        names = [f"{name} (view)" if name == CONSENSUS else name for name in views.names]
        embeddings += zip(names, fitted.transform_views(views), views.present.T, strict=True)
    rows = []
    for name, embedding, has in embeddings:
        z, train, test = np.asarray(embedding), split.train[has[split.train]], split.test[has[split.test]]
        if np.isin(classes[test], classes[train]).any():  # a rare view may have nothing to score
            found = score(z[train], classes[train], z[test], classes[test])
            rows += [{"view": name, "n_components": z.shape[1], **scores} for scores in found]
    return rows


def _table(
    models: Mapping[str, BaseEstimator], runs: Sequence[Run], blanks: Sequence[Row], verbose: bool
) -> pd.DataFrame:
    """Score every model in every run. ``blanks`` are the rows of a run that fails."""
    rows = []
    for (name, model), (setting, score) in tqdm(list(product(models.items(), runs)), disable=not verbose):
        try:
            found, error = score(model), None
        except Exception as failure:  # a plugin may raise anything, and the other methods still count
            found, error = list(blanks), f"{type(failure).__name__}: {failure}"
        rows += [
            {"method": name, "view": CONSENSUS, **setting, **blanks[0], **row, "error": error}
            for row in found
        ]
    table = pd.DataFrame(rows)
    return table.astype({"n_components": "Int64"}) if "n_components" in table else table


@attrs.frozen(kw_only=True, eq=False)
class Split:
    """Shuffled positions of the training and test rows, and the seed for whatever is fitted on them."""

    train: Array
    test: Array
    seed: int


def labelled_views(X: Any, y: Any) -> tuple[Views, Array]:
    """The views, and each sample's class as 0, 1, ..., or -1 where it has none."""
    if y is None:
        raise ValueError("A comparison scores against known classes, but y is None.")
    views = as_views(X)[0]
    labels = np.asarray(y, object) if isinstance(y, list | tuple) else np.asarray(aligned_labels(y, views))
    classes = class_codes(labels, len(views))
    sizes = np.bincount(classes[classes >= 0])
    if len(sizes) < 2:
        raise ValueError("The labels have only one class; a comparison needs at least two.")
    if np.mean(sizes == 1) > 0.5:
        raise ValueError(
            f"The labels look like ids or measurements rather than classes: {np.sum(sizes == 1)} of their "
            f"{len(sizes)} values occur only once."
        )
    refuse_measurements(labels.ravel())
    return views, classes


def seeds(repeats: int, random_state: Any) -> list[int]:
    """One seed for each repeat. Asking for more repeats keeps the first ones."""
    if isinstance(random_state, np.random.Generator):
        return random_state.integers(2**31, size=count("repeats", repeats)).tolist()
    return check_random_state(random_state).randint(2**31, size=count("repeats", repeats)).tolist()


def split_classes(classes: Array, train_share: float, seed: int) -> Split:
    """Split each class. Both sides get one of its samples at least, unless it has only one, which trains."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(classes >= 0))
    trains = np.zeros(len(order), bool)
    for code in range(classes.max() + 1):
        members = np.flatnonzero(classes[order] == code)
        trains[members[: max(min(int(train_share * len(members) + 0.5), len(members) - 1), 1)]] = True
    return Split(train=order[trains], test=order[~trains], seed=seed)


def count(name: str, given: Any) -> int:
    if np.ndim(given):
        raise ValueError(f"{name} takes one whole number; got {given!r}.")
    return counts(name, given)[0]


def counts(name: str, given: Any) -> list[int]:
    """One positive whole number or several, in order."""
    values = np.ravel(given).tolist()
    if not values or not all(isinstance(value, int) and value >= 1 for value in values):
        raise ValueError(f"{name} takes whole numbers of at least 1; got {given!r}.")
    return sorted(set(values))


def shares(name: str, given: Any) -> list[float]:
    """One fraction or several, in order."""
    values = np.ravel(given).tolist()
    if not values or not all(isinstance(value, float) and 0 < value < 1 for value in values):
        raise ValueError(f"{name} takes fractions between 0 and 1, such as 0.3; got {given!r}.")
    return sorted(set(values))
