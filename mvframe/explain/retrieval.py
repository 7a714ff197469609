"""Finding samples known through one view among samples known through another."""

from typing import Any

import numpy as np
import pandas as pd

from mvframe.estimator import Fit, Model
from mvframe.explain.sampling import check_count
from mvframe.numerics import nearest

_DEFAULT_MATCHES = 10


def retrieve(model: Model, queries: Any, gallery: Any, *, k: int | None = None) -> pd.DataFrame:
    """Rank the samples of a gallery by their distance from each query in the shared space.

    Parameters
    ----------
    model : fitted method
        One with ``transform`` that takes missing views.
    queries, gallery : views
        Samples known through any of the model's views, such as ``{"rna": a}`` and ``{"protein": b}``.
    k : int, optional
        The matches to list for each query. None takes 10, or the whole gallery if it is smaller.

    Returns
    -------
    pandas.DataFrame
        Columns ``query`` and ``match`` (ids, or positions), ``rank`` (from 1) and the Euclidean ``distance``.
    """
    fit = Fit.of(model)
    asked, known = fit.match(queries), fit.match(gallery)
    if not fit.embeds_new_samples:
        raise ValueError(f"{fit.name} does not embed new samples. Use a method that does, such as 'kmsa'.")
    k = min(_DEFAULT_MATCHES, len(known)) if k is None else k
    check_count("k", k)
    if k > len(known):
        raise ValueError(f"k={k} is too many: the gallery has {len(known)} samples.")
    points, sought = (fit.embedding(views).astype(np.float64, copy=False) for views in (known, asked))
    index, squares = nearest(points, k, queries=sought)
    return pd.DataFrame(
        {
            "query": asked.index.to_flat_index().repeat(k),
            "rank": np.tile(np.arange(1, k + 1), len(asked)),
            "match": known.index.to_flat_index()[index.ravel()],
            "distance": np.sqrt(np.maximum(squares.ravel(), 0), dtype=np.float64),
        }
    )
