"""Comparing methods on classification, retrieval and clustering, over repeated splits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin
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
    with_defaults,
)
from mvframe.evaluation.results import CONSENSUS
from mvframe.evaluation.scores import accuracy_with_interval, class_codes, clustering_scores, retrieval_scores
from mvframe.explain.inputs import Study, check_count
from mvframe.parts.classes import refuse_measurements
from mvframe.plugin import Resampling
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
    groups: Any = None,
    adjust: str | Sequence[str] | None = None,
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
    groups : str, optional
        The column of ``obs`` that names each sample's subject, which no split divides. None takes a method's or
        else looks for one, and "none" takes all samples as independent.
    adjust : str or list of str, optional
        Columns of ``obs`` whose effect every method removes from the views.
    random_state : int, optional
        The seed of the splits and the methods.
    verbose : bool
        Shows a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row per ``method``, ``view``, ``train_share``, ``dimension`` and ``repeat``, with the
        ``n_components`` it had, its ``accuracy`` as a fraction, and the ``lower`` and ``upper`` end of that one's
        95% interval. A run that failed has its ``error`` instead.

    Examples
    --------
    >>> summarize(compare_classification(views, y, ["kmsa", "cca"], groups="patient"))  # doctest: +SKIP
    """
    contest, runs = _Contest.of(X, y, methods, groups, adjust), []

    def score(z: Array, train: Array, test: Array) -> list[Row]:
        guesses = contest.classes[train][pairwise_distances_argmin(z[test], z[train])]
        lower, upper = contest.resampling[test].share_interval(hits := guesses == contest.classes[test])
        return [{"accuracy": hits.mean(), "lower": lower, "upper": upper}]

    for share in _shares("train_shares", train_shares):
        splits = [contest.split(share, seed) for seed in _seeds(repeats, random_state)]
        for d, (repeat, split) in product(_counts("dimensions", dimensions), enumerate(splits)):
            setting = {"train_share": share, "dimension": d, "repeat": repeat}
            runs.append((setting, partial(contest.score_split, split, d, each_view, score)))
    blank = {"n_components": None} | dict.fromkeys(["accuracy", "lower", "upper"], np.nan)
    return contest.table(contest.with_careful(), runs, [blank], verbose)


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
    groups: Any = None,
    adjust: str | Sequence[str] | None = None,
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
    contest, (share,) = _Contest.of(X, y, methods, groups, adjust), _shares("query_share", query_share)
    splits = [contest.split(1 - share, seed) for seed in _seeds(repeats, random_state)]
    cuts = np.unique(np.minimum(_counts("n_retrieved", n_retrieved), len(splits[0].train)))

    def score(z: Array, train: Array, test: Array) -> list[Row]:
        return retrieval_scores(cuts, z[train], contest.classes[train], z[test], contest.classes[test])

    runs = [
        ({"dimension": d, "repeat": repeat}, partial(contest.score_split, split, d, each_view, score))
        for d, (repeat, split) in product(_counts("dimensions", dimensions), enumerate(splits))
    ]
    scores = dict.fromkeys(["precision", "recall", "f1", "map"], np.nan)
    blanks = [{"n_retrieved": cut, "n_components": None, **scores} for cut in cuts.tolist()]
    return contest.table(contest.with_careful(), runs, blanks, verbose)


def compare_clustering(
    X: Any,
    y: Any,
    methods: Methods,
    *,
    dimension: int = 30,
    repeats: int = 10,
    groups: Any = None,
    adjust: str | Sequence[str] | None = None,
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
        A row per ``method`` and ``repeat``, with the `clustering_scores` and the interval of the accuracy.
    """
    contest = _Contest.of(X, y, methods, groups, adjust)
    check_count("dimension", dimension)

    def score(seed: int, model: BaseEstimator) -> list[Row]:
        order = np.random.default_rng(seed).permutation(len(contest.views))
        clusters = find_clusters(model, contest.views[order], int(contest.classes.max()) + 1, dimension, seed)
        classes = np.where(contest.classes < 0, np.nan, contest.classes)[order]
        _, lower, upper = accuracy_with_interval(clusters, classes, groups=contest.resampling.groups[order])
        return [clustering_scores(classes, clusters) | {"lower": lower, "upper": upper}]

    runs = [
        ({"repeat": repeat}, partial(score, seed))
        for repeat, seed in enumerate(_seeds(repeats, random_state))
    ]
    blank = dict.fromkeys(["accuracy", "lower", "upper", "nmi", "ari", "purity"], np.nan)
    return contest.table(contest.models | {"careful spectral": CarefulSpectral()}, runs, [blank], verbose)


class _Split(NamedTuple):
    """Shuffled positions of the training and test rows, and the seed for whatever is fitted on them."""

    train: Array
    test: Array
    seed: int


@attrs.frozen(kw_only=True, eq=False)
class _Contest:
    """The methods, and the samples that they meet. ``classes`` are 0, 1, ..., and -1 where there is none."""

    models: dict[str, BaseEstimator]
    views: Views
    classes: Array
    resampling: Resampling
    shared: dict[str, Any]  # options for every method

    @classmethod
    def of(cls, X: Any, y: Any, methods: Methods, groups: Any, adjust: Any) -> _Contest:
        if y is None:
            raise ValueError("A comparison scores against known classes, but y is None.")
        views, models = as_views(X)[0], named_models(methods)
        labels = (
            np.asarray(y, object) if isinstance(y, list | tuple) else np.asarray(aligned_labels(y, views))
        )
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
        if groups is None:
            groups = next(
                (own.groups for own in models.values() if isinstance(own, Method) and own.groups is not None),
                None,
            )
        study = Study.of(views, groups, adjust, labels.ravel())
        shared = {"groups": groups if isinstance(groups, str) else None, "adjust": study.adjust or None}
        if adjust and (unable := [name for name, own in models.items() if "adjust" not in own.get_params()]):
            raise ValueError(f"{unable[0]!r} has no option adjust, so the comparison would be unfair.")
        return cls(models=models, views=views, classes=classes, resampling=study.resampling, shared=shared)

    def with_careful(self) -> dict[str, BaseEstimator]:
        beside_supervised = (
            {"careful PCA + LDA": CarefulLDA()} if any(map(is_supervised, self.models.values())) else {}
        )
        return self.models | {"careful PCA": CarefulPCA()} | beside_supervised

    def split(self, train_share: float, seed: int) -> _Split:
        """Split each class's subjects. Both sides get one at least, unless it has only one, which trains."""
        order = np.random.default_rng(seed).permutation(np.flatnonzero(self.classes >= 0))
        groups = self.resampling.groups[order]
        # A subject counts for its rarest class, which both sides need most.
        rarity = np.argsort(np.argsort(np.bincount(self.classes[order])))[self.classes[order]]
        by_class = (strata := pd.Series(rarity).groupby(groups, sort=False).min()).groupby(strata)
        sizes = by_class.transform("size")
        wanted = np.maximum(np.minimum((train_share * sizes + 0.5).astype(int), sizes - 1), 1)
        trains = (by_class.cumcount() < wanted)[groups].to_numpy()
        if not np.isin(self.classes[order[~trains]], self.classes[order[trains]]).any():
            raise ValueError(
                f"No class has two subjects, one to fit on and one to test. {self.resampling.note}"
            )
        return _Split(order[trains], order[~trains], seed)

    def score_split(
        self,
        split: _Split,
        dimension: int,
        each_view: bool,
        score: Callable[..., list[Row]],
        model: BaseEstimator,
    ) -> list[Row]:
        views, classes = self.views, self.classes
        fitted = fit_embedding(model, views[split.train], classes[split.train], dimension, split.seed)
        embeddings = [(CONSENSUS, fitted.transform(views), np.ones(len(views), bool))]
        if each_view and isinstance(fitted, Method):
            names = [f"{name} (view)" if name == CONSENSUS else name for name in views.names]
            embeddings += zip(names, fitted.transform_views(views), views.present.T, strict=True)
        rows = []
        for name, embedding, has in embeddings:
            z, train, test = np.asarray(embedding), split.train[has[split.train]], split.test[has[split.test]]
            if np.isin(classes[test], classes[train]).any():  # a rare view may have nothing to score
                rows += [
                    {"view": name, "n_components": z.shape[1], **scores} for scores in score(z, train, test)
                ]
        return rows

    def table(
        self, models: Mapping[str, BaseEstimator], runs: Sequence[Run], blanks: Sequence[Row], verbose: bool
    ) -> pd.DataFrame:
        """Score every model in every run. ``blanks`` are the rows of a run that fails."""
        rows = []
        for (name, model), (setting, score) in tqdm(list(product(models.items(), runs)), disable=not verbose):
            try:
                found, error = score(with_defaults(model, **self.shared)), None
            except Exception as failure:  # a plugin may raise anything, and the other methods still count
                found, error = list(blanks), f"{type(failure).__name__}: {failure}"
            rows += [
                {"method": name, "view": CONSENSUS, **setting, **blanks[0], **row, "error": error}
                for row in found
            ]
        table = pd.DataFrame(rows)
        table.attrs["notes"] = [self.resampling.note] if self.resampling.note else []
        return table.astype({"n_components": "Int64"}) if "n_components" in table else table


def _seeds(repeats: int, random_state: Any) -> list[int]:
    """One seed for each repeat. Asking for more repeats keeps the first ones."""
    check_count("repeats", repeats)
    if isinstance(random_state, np.random.Generator):
        return random_state.integers(2**31, size=repeats).tolist()
    return check_random_state(random_state).randint(2**31, size=repeats).tolist()


def _counts(name: str, given: Any) -> list[int]:
    """One positive whole number or several, in order."""
    values = np.ravel(given).tolist()
    if not values or not all(isinstance(value, int) and value >= 1 for value in values):
        raise ValueError(f"{name} takes whole numbers of at least 1; got {given!r}.")
    return sorted(set(values))


def _shares(name: str, given: Any) -> list[float]:
    """One fraction or several, in order."""
    values = np.ravel(given).tolist()
    if not values or not all(isinstance(value, float) and 0 < value < 1 for value in values):
        raise ValueError(f"{name} takes fractions between 0 and 1, such as 0.3; got {given!r}.")
    return sorted(set(values))
