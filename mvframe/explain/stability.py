"""Whether each cluster comes back when the model is fitted again on part of the samples."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics.cluster import contingency_matrix
from sklearn.utils import check_random_state
from tqdm.auto import trange

from mvframe.estimator import Fit, Model
from mvframe.explain.inputs import check_count

_KEPT_SHARE = 0.8


def cluster_stability(
    model: Model, X: Any, *, n_resamples: int = 20, random_state: Any = None
) -> pd.DataFrame:
    """Refit on random 80% subsamples, and score how well each cluster comes back.

    A cluster's score in one refit is its Jaccard overlap with the most similar new cluster: the samples in
    both, over those in either. The number of clusters is held fixed, also after ``n_clusters="auto"``.

    Parameters
    ----------
    model : fitted method
        One that clusters. It is not changed.
    X : views
        The samples, usually those that it was fitted on.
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
    refit = clone(fit.model).set_params(views=None, verbose=False)
    if refit.get_params().get("n_clusters") == "auto":
        refit.set_params(n_clusters=fit.findings.n_clusters or len(clusters))
    if isinstance(random_state, np.random.Generator):
        random_state = random_state.integers(2**31)
    rng = check_random_state(random_state)
    scores = np.full((n_resamples, len(clusters)), np.nan)
    for resample in trange(n_resamples, desc="Refits", disable=not fit.model.verbose):
        rows = rng.permutation(len(views))[: round(_KEPT_SHARE * len(views))]
        try:
            with warnings.catch_warnings(action="ignore"):  # the first fit gave them already
                labels = refit.set_params(random_state=rng.randint(2**31)).fit(views[rows]).labels_
        except ValueError as error:
            raise ValueError(
                f"The refit on {len(rows)} of the {len(views)} samples failed: {error}"
            ) from error
        both = contingency_matrix(codes[rows], labels)
        either = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
        scores[resample, np.unique(codes[rows])] = (both / either).max(axis=1)
    table = pd.DataFrame(scores, columns=pd.Index(clusters, name="cluster"))
    return pd.DataFrame({"size": sizes, "jaccard": table.mean(), "lowest": table.min()})
