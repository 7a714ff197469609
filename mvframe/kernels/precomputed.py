"""A view that is already a kernel: each sample's similarity to each training sample."""

from typing import Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix
from mvframe.numerics.products import inner_products
from mvframe.parts.data import View
from mvframe.views.container import Views


@attrs.frozen(kw_only=True)
class Precomputed:
    """The view holds the similarities themselves, with a column for each training sample. It is not scaled.

    New samples come with the same columns. Columns that are named by the samples' ids may be in any order.
    """

    accepts_sparse: ClassVar[bool] = True
    precomputed: ClassVar[bool] = True

    def located(self, views: Views, v: int) -> "Located":
        """The kernel for a fit on these views, told which column is which sample."""
        return Located(own_columns=_own_columns(views, v))

    def tuned(self, view: View, /) -> Self:
        return self

    def __call__(self, a: Matrix, b: Matrix, /) -> Array:
        """A landmark is a row that is 1 in its own column, so this product picks the similarities to it."""
        return inner_products(a, b)


@attrs.frozen(kw_only=True, eq=False)
class Located(Precomputed):
    """A precomputed kernel during a fit, which knows the column of each of the view's rows."""

    own_columns: Array

    def tuned(self, view: View, /) -> Any:
        return Precomputed()

    def landmarks(self, view: View, rows: Array) -> Matrix:
        ones: Array = np.ones(len(rows), view.dtype)
        return sparse.csr_array(
            (ones, self.own_columns[rows], np.arange(len(rows) + 1)), (len(rows), view.width)
        )


def _own_columns(views: Views, v: int) -> Array:
    """For each sample that has the view, the column of the similarities to it."""
    has, names, width = views.present[:, v], views.columns[v], views.arrays[v].shape[1]
    if names and len(set(names)) == width:
        by_id = pd.Index(names).get_indexer([str(own) for own in views.index[has]])
        if (by_id >= 0).all():
            return by_id
    if not views.has_ids and views.index.max() < width:
        return views.index[has].to_numpy()  # selected rows remember their positions
    if width in (len(views), has.sum()):
        return np.flatnonzero(has) if width == len(views) else np.arange(width)
    raise ValueError(
        f"View {views.names[v]!r} is a precomputed kernel, so it needs a column for each of the {len(views)} "
        f"training samples, but has {width}."
    )
