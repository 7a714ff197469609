"""Who is linked with whom: networks over the samples, and the neighbours that their positions give."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense
from mvframe.exceptions import OverlapWarning
from mvframe.parts.spelling import mention
from mvframe.views.conversion import is_default_index
from mvframe.views.obs import aligned_obs

SPATIAL = "spatial"
_SPATIAL_NEIGHBORS = 15
_MOST_DIMENSIONS = 3
_LEAST_SQUARE = 20  # samples; a smaller table may be symmetric by design
_PROBED_ROWS = 64


def aligned_links(links: Any, positions: Array | None, index: pd.Index, has_ids: bool) -> dict[str, Matrix]:
    """Each network as a sparse matrix whose rows and columns are the samples of ``index``."""
    is_named = isinstance(links, Mapping) and not sparse.issparse(links)  # the dok format is a dict
    given = links if is_named else {} if links is None else {"links": links}
    networks = {
        str(name): _checked(_network(source, f"The links {name!r}", index, has_ids), name, index)
        for name, source in given.items()
    }
    if positions is not None:
        if SPATIAL in networks:
            raise ValueError(f"coordinates give the links {SPATIAL!r}, so no other links can have that name.")
        networks[SPATIAL] = _nearest_in_space(positions)
    return networks


def aligned_coordinates(coordinates: Any, index: pd.Index, has_ids: bool) -> Array:
    """One row for each sample, with NaN where its position is unknown."""
    frame = aligned_obs(pd.DataFrame(coordinates), index, has_ids, "coordinates")
    if text := [name for name, kind in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(kind)]:
        raise ValueError(f"coordinates must be numbers, but the column {text[0]!r} is not.")
    if not 0 < frame.shape[1] <= _MOST_DIMENSIONS:
        raise ValueError(
            f"coordinates has {frame.shape[1]} columns, but a position takes 1 to {_MOST_DIMENSIONS}, such as x and y."
        )
    return frame.to_numpy(np.float64, na_value=np.nan)


def warn_if_network(name: str, values: Matrix) -> None:
    """Point out a view that is square and symmetric, as judged by its first rows and columns."""
    n, width = values.shape
    if n != width or n < _LEAST_SQUARE:
        return
    rows, columns = dense(values[:_PROBED_ROWS, :]), dense(values[:, :_PROBED_ROWS])
    if np.triu(rows, 1).any() and np.allclose(rows, columns.T, atol=0, equal_nan=True):
        warnings.warn(
            f"View {name!r} is square and symmetric, so it seems to relate the samples to each other, but it is "
            f"being used as features. Give a network as {mention('links')}, or a kernel matrix with "
            f"{mention('kernel', 'precomputed')}.",
            stacklevel=4,
        )


def _network(source: Any, what: str, index: pd.Index, has_ids: bool) -> Matrix:
    n = len(index)
    if isinstance(source, pd.DataFrame):
        is_labelled = set(map(str, source.index)) == set(map(str, source.columns))
        if source.shape[1] in (2, 3) and not (is_labelled and len(source) == n):
            return _from_pairs(source, what, index)
        if has_ids and is_labelled and not is_default_index(source.index):
            cells = sparse.coo_array(_matrix(source, what))
            return _among_samples(source.index[cells.row], source.columns[cells.col], cells.data, what, index)
    matrix = _matrix(source, what)
    if matrix.shape != (n, n):
        raise ValueError(
            f"{what} have shape {matrix.shape}, but need a row and a column for each of the {n} samples. Give a "
            "list of linked pairs as a data frame with two columns of ids."
        )
    return matrix


def _matrix(source: Any, what: str) -> Matrix:
    try:
        values = source if sparse.issparse(source) else np.asarray(source, np.float32)
        return sparse.csr_array(values, dtype=np.float32, copy=True)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"{what} must be a square matrix of numbers, or a frame of pairs ({error})."
        ) from None


def _from_pairs(pairs: pd.DataFrame, what: str, index: pd.Index) -> Matrix:
    weights = np.ones(len(pairs), np.float32)
    if pairs.shape[1] == 3:
        if not pd.api.types.is_numeric_dtype(pairs.iloc[:, 2]):
            raise ValueError(
                f"{what} need weights in their third column, but {pairs.columns[2]!r} holds text."
            )
        weights = pairs.iloc[:, 2].to_numpy(np.float32)
    return _among_samples(pd.Index(pairs.iloc[:, 0]), pd.Index(pairs.iloc[:, 1]), weights, what, index)


def _among_samples(starts: pd.Index, ends: pd.Index, weights: Array, what: str, index: pd.Index) -> Matrix:
    rows, columns = _find(starts, index), _find(ends, index)
    known = (rows >= 0) & (columns >= 0)
    if not known.all():
        first = np.argmin(known)
        stranger = (starts if rows[first] < 0 else ends)[[first]].tolist()[0]
        example = f"such as {stranger!r}, where the views have ids such as {index[:1].tolist()[0]!r}"
        if not known.any():
            raise ValueError(f"{what} join no two of the samples: they have ids {example}.")
        warnings.warn(
            f"{what} lose {np.sum(~known):,} of their {len(known):,} pairs, which have unknown ids {example}.",
            OverlapWarning,
            stacklevel=2,
        )
    return sparse.csr_array((weights[known], (rows[known], columns[known])), (len(index), len(index)))


def _find(ids: pd.Index, index: pd.Index) -> Array:
    """Each id's position, or -1. A header read from a file has numbers as text, so the two count as one."""
    if ids.dtype != index.dtype:
        ids, index = ids.map(str), index.map(str)
    return index.get_indexer(ids)


def _checked(matrix: Matrix, name: str, index: pd.Index) -> Matrix:
    wrong = np.flatnonzero(~(np.isfinite(matrix.data) & (matrix.data >= 0)))
    if wrong.size:
        row = np.searchsorted(matrix.indptr, wrong[0], side="right") - 1
        start, end = index[[row, matrix.indices[wrong[0]]]].tolist()
        raise ValueError(
            f"The links {name!r} have the weight {matrix.data[wrong[0]]} between {start!r} and {end!r}. A weight is "
            "a positive number, or 0 for no link."
        )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _nearest_in_space(positions: Array) -> Matrix:
    from scipy.spatial import KDTree

    n, placed = len(positions), np.flatnonzero(np.isfinite(positions).all(axis=1)).astype(np.int32)
    k = min(_SPATIAL_NEIGHBORS, len(placed) - 1)
    if k < 1:
        return sparse.csr_array((n, n), dtype=np.float32)
    nearest = placed[KDTree(positions[placed]).query(positions[placed], k + 1)[1]]
    is_other = nearest != placed[:, None]
    is_other[is_other.all(axis=1), -1] = False  # among many samples at one spot, a sample may miss itself
    one_way = sparse.csr_array(
        (np.ones(k * len(placed), np.float32), (placed.repeat(k), nearest[is_other])), (n, n)
    )
    return one_way.maximum(one_way.T)
