"""Comparing methods on classification, retrieval and clustering, over repeated splits."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from mvframe.compute.arrays import Array
from mvframe.estimator import Method
from mvframe.evaluation import contenders
from mvframe.evaluation.contenders import Methods
from mvframe.evaluation.results import CONSENSUS
from mvframe.evaluation.scores import accuracy_with_interval, class_codes, clustering_scores, retrieval_scores
from mvframe.explain.inputs import Study, check_count
from mvframe.parts.classes import refuse_measurements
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
    contest, runs = _Contest(X, y, methods, groups, adjust, repeats, random_state), list[Run]()

    def score(z: Array, train: Array, test: Array) -> list[Row]:
        guesses = contest.classes[train][pairwise_distances_argmin(z[test], z[train])]
        lower, upper = contest.resampling[test].share_interval(hits := guesses == contest.classes[test])
        return [{"accuracy": hits.mean(), "lower": lower, "upper": upper}]

    for share in _shares("train_shares", train_shares):
        runs += contest.split_runs(share, dimensions, each_view, score, train_share=share)
    blank = {"n_components": None} | dict.fromkeys(["accuracy", "lower", "upper"], np.nan)
    return contest.table(contest.careful(), runs, [blank], verbose)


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
    contest = _Contest(X, y, methods, groups, adjust, repeats, random_state)
    (share,) = _shares("query_share", query_share)
    cuts = np.unique(np.minimum(_counts("n_retrieved", n_retrieved), len(contest.split(1 - share, 0)[0])))

    def score(z: Array, train: Array, test: Array) -> list[Row]:
        return retrieval_scores(cuts, z[train], contest.classes[train], z[test], contest.classes[test])

    runs = contest.split_runs(1 - share, dimensions, each_view, score)
    scores = dict.fromkeys(["precision", "recall", "f1", "map"], np.nan)
    blanks = [{"n_retrieved": cut, "n_components": None, **scores} for cut in cuts.tolist()]
    return contest.table(contest.careful(), runs, blanks, verbose)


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
    contest = _Contest(X, y, methods, groups, adjust, repeats, random_state)
    check_count("dimension", dimension)
    n_classes = int(contest.classes.max()) + 1

    def score(seed: int, model: BaseEstimator) -> list[Row]:
        order = np.random.default_rng(seed).permutation(len(contest.views))
        clusters = contenders.find_clusters(model, contest.views[order], n_classes, dimension, seed)
        classes = np.where(contest.classes < 0, np.nan, contest.classes)[order]
        _, lower, upper = accuracy_with_interval(clusters, classes, groups=contest.resampling.groups[order])
        return [clustering_scores(classes, clusters) | {"lower": lower, "upper": upper}]

    runs = [({"repeat": repeat}, partial(score, seed)) for repeat, seed in enumerate(contest.seeds)]
    blank = dict.fromkeys(["accuracy", "lower", "upper", "nmi", "ari", "purity"], np.nan)
    return contest.table({"careful spectral": contenders.CarefulSpectral()}, runs, [blank], verbose)


class _Contest:
    """The methods, and the samples that they meet. ``classes`` are 0, 1, ..., and -1 where there is none."""

    def __init__(
        self, X: Any, y: Any, methods: Methods, groups: Any, adjust: Any, repeats: int, random_state: Any
    ) -> None:
        if y is None:
            raise ValueError("A comparison scores against known classes, but y is None.")
        check_count("repeats", repeats)
        rng = (
            random_state
            if isinstance(random_state, np.random.Generator)
            else check_random_state(random_state)
        )
        draw = rng.integers if isinstance(rng, np.random.Generator) else rng.randint
        self.seeds: list[int] = draw(2**31, size=repeats).tolist()  # more repeats keep the first ones
        self.views, self.models = as_views(X)[0], contenders.named_models(methods)
        labels: Any = np.asarray(y, object) if isinstance(y, list | tuple) else aligned_labels(y, self.views)
        self.classes = class_codes(labels, len(self.views))
        sizes = np.bincount(self.classes[self.classes >= 0])
        if len(sizes) < 2:
            raise ValueError("The labels have only one class; a comparison needs at least two.")
        if np.mean(sizes == 1) > 0.5:
            raise ValueError(
                f"The labels look like ids or measurements rather than classes: {np.sum(sizes == 1)} of their "
                f"{len(sizes)} values occur only once."
            )
        refuse_measurements(np.ravel(labels))
        theirs = [own.groups for own in self.models.values() if isinstance(own, Method)]
        groups = next((own for own in [groups, *theirs] if own is not None), None)
        study = Study.of(self.views, groups, adjust, np.ravel(labels))
        self.resampling = study.resampling
        self.shared = {"groups": groups if isinstance(groups, str) else None, "adjust": study.adjust or None}
        for name, model in self.models.items():
            if adjust and "adjust" not in model.get_params():
                raise ValueError(f"{name!r} has no option adjust, so the comparison would be unfair.")

    def careful(self) -> dict[str, BaseEstimator]:
        """The yardsticks for embeddings."""
        has_supervised = any(map(contenders.is_supervised, self.models.values()))
        supervised = {"careful PCA + LDA": contenders.CarefulLDA()} if has_supervised else {}
        return {"careful PCA": contenders.CarefulPCA()} | supervised

    def split(self, train_share: float, repeat: int) -> tuple[Array, Array]:
        """Shuffled training and test rows. Both get one subject of each class at least; a lone one trains."""
        order = np.random.default_rng(self.seeds[repeat]).permutation(np.flatnonzero(self.classes >= 0))
        groups = self.resampling.groups[order]
        # A subject counts for its rarest class, which both sides need most.
        rarity = np.argsort(np.argsort(np.bincount(self.classes[order])))[self.classes[order]]
        by_class = (strata := pd.Series(rarity).groupby(groups, sort=False).min()).groupby(strata)
        sizes = by_class.transform("size")
        wanted = np.maximum(np.minimum((train_share * sizes + 0.5).astype(int), sizes - 1), 1)
        trains = (by_class.cumcount() < wanted)[groups].to_numpy()
        if not np.isin(self.classes[order[~trains]], self.classes[order[trains]]).any():
            raise ValueError(f"No class has two subjects, to fit on and to test. {self.resampling.note}")
        return order[trains], order[~trains]

    def split_runs(
        self, share: float, dimensions: Any, each_view: bool, score: Callable[..., list[Row]], **setting: Any
    ) -> list[Run]:
        """A run for each dimension and repeat. ``score`` takes an embedding, the training rows and the test rows."""
        views, classes = self.views, self.classes
        splits = [self.split(share, repeat) for repeat in range(len(self.seeds))]

        def run(d: int, repeat: int, model: BaseEstimator) -> list[Row]:
            (train, test), rows = splits[repeat], []
            fitted = contenders.fit_embedding(model, views[train], classes[train], d, self.seeds[repeat])
            embeddings = [(CONSENSUS, fitted.transform(views), np.ones(len(views), bool))]
            if each_view and isinstance(fitted, Method):
                names = [f"{name} (view)" if name == CONSENSUS else name for name in views.names]
                embeddings += zip(names, fitted.transform_views(views), views.present.T, strict=True)
            for name, embedding, has in embeddings:
                z, known, asked = np.asarray(embedding), train[has[train]], test[has[test]]
                if np.isin(classes[asked], classes[known]).any():  # a rare view may have nothing to score
                    rows += [
                        {"view": name, "n_components": z.shape[1], **own} for own in score(z, known, asked)
                    ]
            return rows

        pairs = product(_counts("dimensions", dimensions), range(len(splits)))
        return [
            (setting | {"dimension": d, "repeat": repeat}, partial(run, d, repeat)) for d, repeat in pairs
        ]

    def table(
        self, careful: dict[str, Any], runs: Sequence[Run], blanks: list[Row], verbose: bool
    ) -> pd.DataFrame:
        """Score every model and the ``careful`` ones in every run. ``blanks`` are the rows of a run that fails."""
        rows, tasks = [], list(product((self.models | careful).items(), runs))
        for (name, model), (setting, score) in tqdm(tasks, disable=not verbose):
            try:
                found, error = score(contenders.with_defaults(model, **self.shared)), None
            except Exception as failure:  # a plugin may raise anything, and the other methods still count
                found, error = list(blanks), f"{type(failure).__name__}: {failure}"
            rows += [
                {"method": name, "view": CONSENSUS, **setting, **blanks[0], **row, "error": error}
                for row in found
            ]
        table = pd.DataFrame(rows)
        table.attrs["notes"] = [self.resampling.note] if self.resampling.note else []
        return table.astype({"n_components": "Int64"}) if "n_components" in table else table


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
