"""Several tables about the same samples, and lining up ``y`` with them."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix
from mvframe.compute.rows import Rows
from mvframe.views.categories import Categories
from mvframe.views.conversion import convert, is_default_index
from mvframe.views.joining import join
from mvframe.views.links import aligned_coordinates, aligned_links
from mvframe.views.obs import aligned_obs, merged_obs


class Views:
    """Several tables about the same samples, with their rows lined up.

    ``views[rows]`` selects samples, so scikit-learn's splitters and searches take a Views as ``X``.

    Parameters
    ----------
    data : list, dict or MuData
        The views, each samples by features: arrays, sparse matrices, data frames, AnnData objects, memory
        maps, zarr arrays or Dask arrays. A dict names them. Tables with ids are joined by id.
    index : sequence, optional
        One id per sample.
    columns : dict, optional
        Feature names by view name, for views that carry none.
    present : array of bool, samples by views, optional
        False where a sample lacks a view; what is stored in such a row is ignored. A data frame with the
        views' names or the samples' ids is matched by them. If it is given, a row of zeros that it does not
        mark is data, and is never taken for a failed assay.
    obs : data frame or dict of columns, optional
        Facts about the samples, such as site, age or survival. They are joined by id, or by position if either
        side has no ids, and are added to those of a MuData or of AnnData objects.
    links : dict, optional
        Networks by name, such as citations: each a matrix of samples by samples, or a data frame of linked pairs
        of ids with an optional third column of weights. Every method mixes a sample with those linked to it.
    coordinates : array or data frame, optional
        Each sample's position, such as x and y in a tissue. It is linked to its 15 nearest, as "spatial".

    Attributes
    ----------
    arrays : list
        One matrix per view. The caller's data is never changed.
    names : list of str
        The views' names: ``view0``, ``view1``, ... for a list.
    index : pandas.Index
        The samples' ids, or their positions.
    columns : list
        For each view its feature names, or None. A column of categories is one feature for each of its values,
        such as ``sex=female``.
    categories : list of dict
        For each view, the values of each column of categories. A column of ids or free text has none: it is in
        `obs`, and not in the view.
    feature_ids : dict
        For each view that has them, the features' stable ids by their names, as from an AnnData's ``var``.
    obs : pandas.DataFrame
        The facts about the samples, in the order of `index`. It may have no columns.
    links : dict
        Each network by name, as a sparse matrix of samples by samples.
    coordinates : array or None
        The samples' positions, with NaN where one is unknown.

    Examples
    --------
    >>> Views({"rna": np.ones((4, 3)), "protein": np.ones((4, 2))})
    Views(4 samples; rna: 3, protein: 2)
    """

    def __init__(
        self,
        data: Any,
        *,
        index: Any = None,
        columns: Mapping[str, Sequence[object] | None] | None = None,
        present: Any = None,
        obs: Any = None,
        links: Any = None,
        coordinates: Any = None,
    ) -> None:
        tables = {name: convert(source, name) for name, source in named(data).items()}
        joined = join(tables, data.obs_names if is_mudata(data) else None)
        self.arrays: list[Matrix] = joined.arrays
        self.names: list[str] = list(tables)
        self.index: pd.Index = joined.index
        self.columns: list[list[str] | None] = [table.columns for table in tables.values()]
        self.categories: list[Categories] = [table.categories for table in tables.values()]
        self.feature_ids = {name: table.feature_ids for name, table in tables.items() if table.feature_ids}
        self.id_parts: int | None = None  # if the ids were cut when they were read
        self.presence_is_given = present is not None  # then a row of zeros is data
        self.link_views: list[str] = []  # the views that a fit has found to hold links
        self.matched_to: object = None  # the schema of the fit that has checked these views
        self._has_ids = index is not None or not is_default_index(joined.index)
        self._declared = joined.present
        brought = {name: table.obs for name, table in tables.items() if table.obs is not None}
        self.obs = pd.DataFrame(index=joined.index)
        if brought or is_mudata(data):
            self.obs = merged_obs(brought, data.obs if is_mudata(data) else pd.DataFrame(), joined.index)
        if index is not None:
            self._set_index(pd.Index(index))
        if obs is not None:
            given = aligned_obs(obs, self.index, self.has_ids)
            self.obs = pd.DataFrame({**self.obs, **given}, self.index)
        self.coordinates: Array | None = None
        if coordinates is not None:
            self.coordinates = aligned_coordinates(coordinates, self.index, self.has_ids)
        self.links: dict[str, Matrix] = aligned_links(links, self.coordinates, self.index, self.has_ids)
        for name, features in (columns or {}).items():
            self._set_columns(name, features)
        if present is not None:
            self._set_present(present)

    @property
    def has_ids(self) -> bool:
        """Whether `index` holds ids rather than positions."""
        return self._has_ids

    @property
    def shape(self) -> tuple[int, int]:
        """The number of samples, and the number of features in all views together."""
        return len(self), sum(array.shape[1] for array in self.arrays)

    @cached_property
    def present(self) -> Array:
        """Booleans, samples by views, that are False where a row is masked, absent from its table or all NaN."""
        filled = np.column_stack([Rows.of(array).map(filled_rows).take() for array in self.arrays])
        return filled & self.unmasked

    @property
    def unmasked(self) -> Array:
        """`present`, as far as it is known without reading the values."""
        return (
            np.broadcast_to(True, (len(self), len(self.names))) if self._declared is None else self._declared
        )

    def without(self, rows: Array) -> Views:
        """Return the same views, with the ``rows`` that are marked in a table like `present` missing."""
        masked = self._copy()
        masked._declared = self.unmasked & ~rows
        return masked

    def _copy(self) -> Views:
        """A shallow copy to be changed, which works out `present` anew."""
        other = copy.copy(self)
        vars(other).pop("present", None)
        return other

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, key: Any) -> Views:
        if isinstance(key, tuple) and len(key) == 2 and (key[1] is Ellipsis or key[1] == slice(None)):
            key = key[0]  # how scikit-learn selects rows
        if isinstance(key, str | tuple):
            raise TypeError("views[rows] selects samples. One view is views.arrays[views.names.index(name)].")
        rows = self._positions(key)
        subset = self._copy()
        subset.arrays = [array[rows, :] for array in self.arrays]
        subset.index = self.index[rows]
        subset.obs = self.obs.iloc[rows]
        subset.coordinates = None if self.coordinates is None else self.coordinates[rows]
        subset.links = {name: network[rows][:, rows] for name, network in self.links.items()}
        subset._declared = None if self._declared is None else self._declared[rows]
        return subset

    def __iter__(self) -> NoReturn:
        raise TypeError("Iterate over views.arrays for the views, or over views.index for the samples.")

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("Views do not turn into one array, which would lose the views. Use views.arrays.")

    def __repr__(self) -> str:
        widths = ", ".join(f"{name}: {x.shape[1]}" for name, x in zip(self.names, self.arrays, strict=True))
        return f"Views({len(self)} samples; {widths})"

    def _positions(self, key: Any) -> slice | Array:
        if isinstance(key, slice):  # zarr cannot step backwards
            return key if (key.step or 1) > 0 else np.arange(len(self))[key]
        key = np.atleast_1d(key)
        if key.size and key.dtype.kind not in "biu":
            raise TypeError(
                "views[rows] takes positions or booleans. For ids, use views[views.index.isin(ids)]."
            )
        return np.arange(len(self))[key] if key.size else np.arange(0)

    def _set_index(self, index: pd.Index) -> None:
        if len(index) != len(self):
            raise ValueError(f"index has {len(index)} ids for {len(self)} samples.")
        if index.has_duplicates:
            raise ValueError(f"index has the id {index[index.duplicated()].tolist()[0]!r} more than once.")
        self.index, self.obs = index, self.obs.set_axis(index)

    def _set_columns(self, name: str, features: Sequence[object] | None) -> None:
        if name not in self.names:
            raise ValueError(f"columns names the view {name!r}, but the views are {self.names}.")
        view = self.names.index(name)
        if features is not None:
            if len(features) != (width := self.arrays[view].shape[1]):
                raise ValueError(
                    f"columns has {len(features)} names for the {width} columns of view {name!r}."
                )
            self.columns[view] = [str(feature) for feature in features]

    def _set_present(self, mask: Any) -> None:
        if isinstance(mask, pd.DataFrame):
            if set(map(str, mask.columns)) == set(self.names):
                mask = mask.rename(columns=str)[self.names]
            if self.has_ids and set(mask.index) == set(self.index):
                mask = mask.loc[self.index]
        mask, shape = np.asarray(mask), (len(self), len(self.names))
        if mask.shape != shape or not np.isin(mask, (0, 1)).all():
            raise ValueError(
                f"present must be booleans of shape {shape}, samples by views; got {mask.shape}."
            )
        self._declared = mask.astype(bool) & self.unmasked


def flat_ids(views: Views) -> Array:
    """The samples' ids as an array, which can be cut into blocks."""
    return views.index.to_flat_index().to_numpy()


def default_names(count: int) -> list[str]:
    return [f"view{position}" for position in range(count)]


def is_mudata(data: object) -> bool:
    return hasattr(data, "obs_names") and hasattr(data, "mod")  # without importing the optional package


def named(data: Any) -> dict[str, Any]:
    """The views in a list, dict or MuData, by name."""
    if is_mudata(data) and data.axis == 1 and len(data.mod) > 1:
        raise ValueError(
            "This MuData has axis=1: its modalities are different samples with the same features, not views of the "
            "same samples. Join them with anndata.concat, and name their origin in batch=."
        )
    data = data.mod if is_mudata(data) else data
    if isinstance(data, Mapping):
        sources = {str(name): source for name, source in data.items()}
    elif isinstance(data, list | tuple):
        sources = dict(zip(default_names(len(data)), data, strict=True))
    else:
        raise TypeError(f"Views takes a list or a dict of tables, not {type(data).__name__}.")
    if not sources:
        raise ValueError("There are no views.")
    return sources


def filled_rows(block: Matrix) -> Array:
    """Mark the rows that are not all NaN."""
    filled = np.ones(block.shape[0], bool)
    if block.dtype.kind != "f":
        return filled
    if sparse.issparse(block):
        rows = np.searchsorted(block.indptr, np.flatnonzero(np.isnan(block.data)), side="right") - 1
        return np.bincount(rows, minlength=block.shape[0]) < block.shape[1]
    block = np.asarray(block)
    suspects = np.flatnonzero(np.isnan(block[:, 0]))
    filled[suspects] = ~np.isnan(block[suspects]).all(axis=1)
    return filled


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
