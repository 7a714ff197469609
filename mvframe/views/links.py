"""Who is linked with whom: networks over the samples, and the neighbours that their positions give."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from mvframe.compute.arrays import Array, Matrix, dense
from mvframe.exceptions import OverlapWarning
from mvframe.parts.spelling import mention
from mvframe.views.conversion import is_default_index
from mvframe.views.obs import aligned_obs

if TYPE_CHECKING:
    from mvframe.views.container import Views

SPATIAL = "spatial"
_SPATIAL_NEIGHBORS = 15  # about two rings of cells; saved models count on this number
_MOST_DIMENSIONS = 3  # a wider table is a view given by mistake
_LEAST_SQUARE = 20  # samples; a smaller table may be symmetric by design
_PROBED_ROWS = 64  # features are never symmetric in so many by chance
_NEARLY_ALL = 0.95  # published networks drop a few empty columns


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


def networks_among(views: Views, kernels: Collection[int] = ()) -> list[int]:
    """The positions of the views that hold links between the samples, and so are no features.

    A view that relates the samples in some other way is refused, unless it is one of the ``kernels``.
    """
    others = {v: x for v, x in enumerate(views.arrays) if v not in kernels}
    symmetric = [v for v, x in others.items() if _is_symmetric(x)]
    for v in symmetric:
        if len(symmetric) == len(views.arrays) or not _is_thin(others[v]):
            raise ValueError(
                f"View {views.names[v]!r} is square and symmetric, so it relates the samples to each other and "
                f"holds no features. Give a network as {mention('links')} beside a view of features, or a matrix "
                f"of similarities with {mention('kernel', 'precomputed')}."
            )
    networks = [_matrix(others[v][:, :], views.names[v]) for v in symmetric]
    repeats = [v for v, x in others.items() if any(_repeats(x, network) for network in networks)]
    found = sorted({*symmetric, *repeats})
    return found if len(found) < len(views.arrays) else symmetric


def with_links_from(views: Views, positions: Collection[int]) -> Views:
    """The same views, with those at ``positions`` among their links too, where these join the very samples."""
    linked = copy.copy(views)
    linked.link_views = [views.names[v] for v in positions]
    linked.links = views.links | {
        name: _checked(_matrix(x[:, :], name), name, views.index)
        for v, (name, x) in enumerate(zip(views.names, views.arrays, strict=True))
        if v in positions and _is_symmetric(x)
    }
    return linked


def _is_symmetric(values: Matrix) -> bool:
    """As judged by the first rows and columns."""
    n, width = values.shape
    if n != width or n < _LEAST_SQUARE:
        return False
    rows, columns = dense(values[:_PROBED_ROWS, :]), dense(values[:, :_PROBED_ROWS])
    return bool(np.triu(rows, 1).any() and np.allclose(rows, columns.T, atol=0, equal_nan=True))


def _is_thin(values: Matrix) -> bool:
    """Whether most pairs have no link. Similarities and distances have a value for nearly all."""
    rows = dense(values[:_PROBED_ROWS, :])
    return bool(rows.min() >= 0 and np.count_nonzero(rows) < rows.size / 2)


def _repeats(values: Matrix, network: Matrix) -> bool:
    """Whether a view is a part of the network, such as its links in one direction, with the columns in any order.

    Each column then marks samples that are all linked to one and the same sample.
    """
    n, width = values.shape
    if not _NEARLY_ALL * n <= width <= n or not _is_thin(values):
        return False
    marked = (_matrix(values[:, :], "") != 0).astype(np.int32)
    sizes, shared = marked.sum(axis=0), (marked.T @ (network != 0)).max(axis=1).toarray().ravel()
    return bool(np.any(sizes > 1) and np.mean((shared == sizes)[sizes > 1]) > _NEARLY_ALL)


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
