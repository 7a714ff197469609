"""Whether each cluster comes back when the model is fitted again on part of the samples."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics.cluster import contingency_matrix
from tqdm.auto import trange

from mvframe.compute.arrays import Array
from mvframe.compute.threads import cores
from mvframe.estimator import Fit, Model
from mvframe.estimator.refitting import Subsamples
from mvframe.explain.inputs import Study, check_count
from mvframe.views import Views

_KEPT_SHARE = 0.8  # as in consensus clustering (Monti et al. 2003)


def cluster_stability(
    model: Model, X: Any, *, groups: Any = None, n_resamples: int = 20, random_state: Any = None
) -> pd.DataFrame:
    """Refit on random 80% subsamples, and score how well each cluster comes back.

    A cluster's score in one refit is its Jaccard overlap with the most similar new cluster: the samples in
    both, over those in either. The number of clusters is held fixed. After ``n_clusters="auto"``, a refit's
    own tree is cut at that number, if it reaches so far.
    Scaling, batches and links are worked out once, on all samples.

    Parameters
    ----------
    model : fitted method
        One that clusters. It is not changed.
    X : views
        The samples, usually those that it was fitted on.
    groups : str, optional
        A column of ``obs``, such as the patient, whose samples are kept or left out together. None takes the
        model's.
    n_resamples : int
        The number of refits.
    random_state : int, optional
        The seed of the subsamples and of the refits.

    Returns
    -------
    pandas.DataFrame
        One row per cluster, with its ``size``, its mean ``jaccard`` and the ``lowest`` of any refit. A
        cluster that always comes back whole scores 1.
    """
    check_count("n_resamples", n_resamples)
    fit = Fit.of(model)
    views = fit.match(X)
    clusters, codes, sizes = np.unique(fit.labels(views), return_inverse=True, return_counts=True)
    resampling = Study.of(views, groups, fit=fit).resampling
    count = fit.results.n_clusters or len(clusters)
    is_legacy = isinstance(random_state, np.random.RandomState)
    rng = np.random.default_rng(random_state.randint(2**31) if is_legacy else random_state)
    scores = np.full((n_resamples, len(clusters)), np.nan)
    with cores(fit.model.n_jobs):
        subsamples = Subsamples.of(fit.model, views, resampling)
        for resample in trange(n_resamples, desc="Refits", leave=False, disable=not fit.model.verbose):
            rows = subsamples.rows[keep := subsamples.draw(_KEPT_SHARE, rng)]
            try:
                labels = _refitted(
                    partial(subsamples.learn, keep=keep, rng=rng), fit.model, count, views, rows
                )
            except ValueError as error:
                raise ValueError(
                    f"The refit on {len(rows)} of the {len(views)} samples failed: {error}"
                ) from error
            both = contingency_matrix(codes[rows], labels)
            either = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
            scores[resample, np.unique(codes[rows])] = (both / either).max(axis=1)
    table = pd.DataFrame(scores, columns=pd.Index(clusters, name="cluster"))
    return pd.DataFrame({"size": sizes, "jaccard": table.mean(), "lowest": table.min()})


def _refitted(learn: Callable[[Any], Any], model: Any, count: int, views: Views, rows: Array) -> Array:
    """A fit with the count given divides large kinds that a tree leaves whole, so they would seem unstable."""
    if model.get_params().get("n_clusters") == "auto":
        if hasattr(model, "cut") and len((grown := learn(model)).tree_) >= count:
            return grown.cut(count)
        model = clone(model).set_params(n_clusters=count)
    model = learn(model)
    return model.labels_ if hasattr(model, "labels_") else np.asarray(model.predict(views[rows]))
