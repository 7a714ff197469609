"""Comparing methods on classification, retrieval and clustering."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from tqdm.auto import tqdm

from mvframe.compute.arrays import Array
from mvframe.estimator import Method
from mvframe.evaluation import careful
from mvframe.evaluation.contenders import Methods, find_clusters, fit_embedding, is_supervised, named_models
from mvframe.evaluation.results import CONSENSUS
from mvframe.evaluation.sampling import Split, count, counts, labelled_views, seeds, shares, split_classes
from mvframe.evaluation.scores import clustering_scores, held_out_accuracy, retrieval_scores
from mvframe.views import Views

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
    models = {**named_models(methods), "careful spectral": careful.CarefulSpectral()}
    return _table(models, runs, [dict.fromkeys(["accuracy", "nmi", "ari", "purity"], np.nan)], verbose)


def _with_careful(methods: Methods) -> dict[str, BaseEstimator]:
    models = {**named_models(methods), "careful PCA": careful.CarefulPCA()}
    if any(map(is_supervised, models.values())):
        models["careful PCA + LDA"] = careful.CarefulLDA()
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
