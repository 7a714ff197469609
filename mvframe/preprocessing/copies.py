"""Exact copies of samples. Where there are many, a sample's nearest neighbours are only its own copies."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array, dense
from mvframe.preprocessing.survey import sample_of
from mvframe.views.container import Views
from mvframe.views.fingerprint import row_checksums

_MOST_SAMPLES = 100_000  # learning without the copies takes the other rows into memory
_FEWEST_DISTINCT = 10
_CROWD = 10  # copies of one sample: more than a bootstrap sample has
_COARSE_BELOW = 50  # columns
_NOT_BY_SAMPLE = ("view_weights_", "classes_", "_history_", "suggested_n_clusters_", "suggestion_gaps_")


def originals(views: Views, y: Array | None = None, *, even_few: bool = False) -> Array | None:
    """For each sample, the first one with the same values and label. None, unless there are many copies."""
    if not even_few and (len(views) > _MOST_SAMPLES or views.links):  # links tell equal samples apart
        return None
    keys = pd.DataFrame({"values": row_checksums(views)})
    if y is not None:
        keys = keys.join(pd.DataFrame(np.reshape(y, (len(y), -1))))
    groups = keys.groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    are_many = sizes.max() >= (2 if even_few else _CROWD) or len(sizes) <= len(views) / 2
    if not are_many or len(sizes) < _FEWEST_DISTINCT:
        return None
    return None if _is_coarse(views, is_original(firsts[groups])) else firsts[groups]


def is_original(originals: Array) -> Array:
    return originals == np.arange(len(originals))


def for_every_copy(results: Mapping[str, Any], originals: Array) -> dict[str, Any]:
    """Give each copy its original's row, in the results that have a row for each distinct sample."""
    distinct, rows = np.unique(originals, return_inverse=True)

    def spread(name: str, value: Any) -> Any:
        is_array = isinstance(value, np.ndarray) or sparse.issparse(value)
        if (
            not is_array
            or value.shape[:1] != distinct.shape
            or (value.ndim == 1 and name.endswith(_NOT_BY_SAMPLE))
        ):
            return value
        return value[rows][:, rows] if name == "affinity_" else value[rows]

    return {name: spread(name, value) for name, value in results.items()}


def _is_coarse(views: Views, distinct: Array) -> bool:
    """Whether different samples may well agree by chance, as in a few columns of categories or ratings."""
    if views.shape[1] >= _COARSE_BELOW:
        return False
    values = pd.DataFrame(np.hstack([dense(sample_of(array, distinct)) for array in views.arrays]))
    return views.shape[1] == 1 or bool(values.nunique().max() <= len(values) / 2)
