"""One view as the user gave it, turned into numbers, ids and column names."""

from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Matrix, StoredMatrix
from mvframe.compute.by_columns import stored_by_columns
from mvframe.compute.rows import is_dask
from mvframe.views.categories import Categories, encoded, find_categories, has_text


@attrs.frozen(eq=False)
class Converted:
    """A matrix of numbers, with whatever its source said about the rows and the columns."""

    values: Matrix
    ids: pd.Index | None = None
    columns: list[str] | None = None
    obs: pd.DataFrame | None = None
    categories: Categories = attrs.Factory(dict)
    feature_ids: dict[str, str] = attrs.Factory(dict)  # by the features' names


def convert(source: Any, name: str) -> Converted:
    """Check the shape and the type of a view. Its values are checked block by block, as they are read."""
    if hasattr(source, "views") and hasattr(source, "notes"):
        raise TypeError("read_views returns the views, the labels and notes. Give its .views as X.")
    if isinstance(source, Converted):
        table = source
    elif hasattr(source, "obs_names"):  # AnnData
        if source.X is None:
            raise ValueError(f"View {name!r} is an AnnData object with nothing in X.")
        names = [str(own) for own in source.var_names]
        ids = dict(zip(names, feature_ids_in(source.var) or (), strict=False))
        table = Converted(source.X, source.obs_names, names, source.obs, feature_ids=ids)
    elif isinstance(source, pd.DataFrame | pd.Series):
        table = _from_frame(pd.DataFrame(source), name)
    elif hasattr(source, "data_vars"):  # xarray's Dataset, with a variable for each feature
        table = _from_frame(source.to_pandas(), name)
    elif hasattr(source, "dims") and hasattr(source, "to_series"):  # xarray
        table = _from_xarray(source)
    elif hasattr(source, "to_dask_array"):
        table = _from_dask_frame(source if source.ndim == 2 else source.to_frame(), name)
    elif (header := getattr(source, "column_names", getattr(source, "columns", None))) is not None:
        frame = pd.DataFrame({str(column): np.asarray(source[column]) for column in header})  # Arrow, Polars
        table = attrs.evolve(_from_frame(frame, name), ids=None)
    else:
        table = Converted(source)
    return attrs.evolve(table, values=_numbers(table, name))


def is_default_index(index: pd.Index) -> bool:
    """Whether these are the 0, 1, 2, ... that pandas makes up when it is given no labels."""
    return isinstance(index, pd.RangeIndex) and index.start == 0 and index.step == 1


def feature_ids_in(var: pd.DataFrame) -> list[str] | None:
    """Find the features' stable ids in a table about them: the first column of distinct text named like ``x_ids``.

    Examples
    --------
    >>> feature_ids_in(pd.DataFrame({"length": [5, 9], "part_ids": ["P7", "P2"]}))
    ['P7', 'P2']
    """
    for name, column in var.items():
        if str(name).lower().endswith(("_id", "_ids")) and column.dtype.kind == "O" and column.is_unique:
            return list(map(str, column))
    return None


def told_apart(names: list[str]) -> list[str]:
    """Number the features that repeat a name: x, x (2), x (3)."""
    if len(set(names)) == len(names):
        return names
    repeats = pd.Series(names).groupby(names).cumcount()
    return [f"{name} ({count + 1})" if count else name for name, count in zip(names, repeats, strict=True)]


def cell_name(view: str, row: object, column: int, columns: list[str] | None) -> str:
    row = row.item() if isinstance(row, np.generic) else row
    return f"View {view!r}, row {row!r}, column {columns[column] if columns else int(column)!r}"


def _header(columns: pd.Index | None) -> list[str] | None:
    return None if columns is None or is_default_index(columns) else [str(column) for column in columns]


def _from_frame(frame: pd.DataFrame, name: str) -> Converted:
    columns = _header(frame.columns)
    if not has_text(frame):
        return Converted(_frame_values(frame), frame.index, columns)
    categories = find_categories(frame, f"View {name!r}")
    numbers = encoded(frame, categories, f"View {name!r}")
    # What is left out stays in obs, where a model that knows it as a category can still find it.
    left_out = frame.rename(columns=str)[[column for column, values in categories.items() if not values]]
    columns = list(numbers.columns) if categories else columns
    obs = left_out if left_out.size else None
    return Converted(numbers.to_numpy(), frame.index, columns, obs, categories)


def _from_xarray(array: Any) -> Converted:
    if array.ndim != 2:
        return Converted(array.data)
    ids, columns = map(array.indexes.get, array.dims)
    return Converted(array.data, ids, _header(columns))


def _from_dask_frame(frame: Any, name: str) -> Converted:
    if has_text(frame):
        return _from_frame(frame.compute(), name)  # its categories take all the rows to find
    ids = frame.index.compute()
    if ids.name is None and ids.dtype.kind == "i" and ids.has_duplicates:  # rows, counted anew in each file
        ids = None
    return Converted(frame.to_dask_array(lengths=True), ids, _header(frame.columns))


def _frame_values(frame: pd.DataFrame) -> Matrix:
    kinds = frame.dtypes.unique()
    if len(kinds) and all(isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in kinds):
        return frame.sparse.to_coo()
    if all(isinstance(kind, np.dtype) and kind.kind in "iufc" for kind in kinds):
        return frame.to_numpy()
    return frame.to_numpy(np.float64, na_value=np.nan)


def _numbers(table: Converted, name: str) -> Matrix:
    values = table.values
    if hasattr(values, "to_memory") or hasattr(values, "read_direct"):
        values = _from_backed(values)
    if np.ma.isMaskedArray(values):
        values = _unmasked(values)
    elif is_dask(values):
        values = _plain_dask(values)
    elif not (sparse.issparse(values) or isinstance(values, StoredMatrix) or hasattr(values, "chunks")):
        values = np.asarray(values)  # chunked arrays stay where they are
    _check_shape(values.shape, name)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, in view {name!r}.")
    if values.dtype.kind in "mM":
        raise ValueError(f"View {name!r} holds dates or times. Convert them to numbers.")
    if sparse.issparse(values):
        values = sparse.csr_array(values)
        if not values.has_canonical_format:
            values = values.copy()
            values.sum_duplicates()
    elif values.dtype.kind not in "biuf":
        values = _parse_cells(np.asarray(values, object), table, name)
    return values


def _from_backed(values: Any) -> Matrix:
    """An HDF5 dataset, or the sparse X of a backed AnnData. These select rows only in order, and slowly."""
    layout = getattr(values, "format", None)
    if len(values.shape) != 2:
        return values[()]
    nnz = values.group["data"].shape[0] if layout else None
    if layout == "csc":
        return stored_by_columns(lambda cut: values[:, cut], values.shape, values.dtype, nnz or 0)
    return StoredMatrix(values.__getitem__, values.shape, values.dtype, nnz).loaded_if_small()


def _unmasked(values: Any) -> Matrix:
    return np.ma.filled(values.astype(np.float64), np.nan)


def _plain_dask(values: Any) -> Matrix:
    from dask.array.utils import meta_from_array

    if np.ma.isMaskedArray(meta_from_array(values)):
        values = values.map_blocks(_unmasked, meta=np.empty((0,) * values.ndim))
    return values.compute_chunk_sizes() if np.isnan(values.shape).any() else values


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"View {name!r} has shape {shape}; a view is 2-D, samples by features. Reshape your data: "
            "reshape(-1, 1) for a single feature, reshape(1, -1) for a single sample."
        )
    for size, what in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"View {name!r} has 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )


def _parse_cells(cells: Any, table: Converted, name: str) -> Matrix:
    cells = np.where(pd.isna(cells), np.nan, cells)
    try:
        return cells.astype(np.float64)
    except (TypeError, ValueError):
        for (row, column), cell in np.ndenumerate(cells):
            try:
                float(cell)
            except (TypeError, ValueError) as error:
                place = cell_name(name, row if table.ids is None else table.ids[row], column, table.columns)
                raise type(error)(f"{place} holds {cell!r}, which is not a number ({error}).") from None
        raise
