"""Lining up ``y`` with the samples."""

from typing import Any

import numpy as np
import pandas as pd

from mvframe.compute.arrays import Array
from mvframe.views.container import Views
from mvframe.views.conversion import is_default_index


def aligned_labels(y: Any, views: Views, wide: bool = False) -> Array | None:
    """One label per sample. Labels that carry ids are matched by id.

    Beside one ``wide`` table, other labels go by position whatever their index, as in scikit-learn.
    """
    if y is None:
        return None
    has_ids = isinstance(y, pd.Series | pd.DataFrame) and not y.index.equals(views.index)
    if has_ids and views.has_ids and not (wide and is_default_index(y.index)):
        lacking = views.index.difference(y.index, sort=False)
        if lacking.empty and y.index.is_unique:
            y = y.loc[views.index]
        elif not (wide or is_default_index(y.index)):
            cause = f"has no label for the id {lacking.tolist()[0]!r}" if len(lacking) else "repeats an id"
            raise ValueError(
                f"y {cause}. Before splitting the samples, put y in their order: y.loc[views.index]. If y has "
                "other ids but is in that order already, give y.to_numpy()."
            )
    labels = np.atleast_1d(np.asarray(y))
    if len(labels) != len(views):
        raise ValueError(f"y has {len(labels)} labels for {len(views)} samples.")
    return labels[:, 0] if labels.shape[1:] == (1,) else labels


def in_another_order(y: Any, ids: pd.Index) -> bool:
    """Whether ``y`` carries exactly these ids, but not in their order."""
    if not isinstance(y, pd.Series | pd.DataFrame) or is_default_index(y.index) or is_default_index(ids):
        return False
    same = len(y) == len(ids) and ids.is_unique and bool(ids.isin(y.index).all())
    return same and not ids.equals(y.index)
