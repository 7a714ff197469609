"""Which parts of what a method learned would give its training samples away."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from mvframe.checks.survey import sample_size
from mvframe.compute.arrays import Array, Matrix
from mvframe.compute.rows import Rows
from mvframe.numerics.products import inner_products
from mvframe.numerics.sampling import evenly_spaced

_WITNESS_ROWS = 1000  # a state that keeps even one row in two hundred most likely has some of these
_ALIGNED_ROWS, _ALIGNED_COLUMNS = 100, 2000  # enough to see whether two matrices describe the same samples
_FEWEST_ROWS = 3  # one or two may be the means of classes that have no other sample


@attrs.frozen(eq=False)
class Witness:
    """The first rows of a view, at these ``places`` among ``n`` samples, of which ``n_present`` have the view."""

    rows: Matrix
    places: Array
    n: int
    n_present: int

    @classmethod
    def of(cls, rows: Rows, has: Array, width: int) -> Witness:
        first = np.flatnonzero(has)[: sample_size(width, _WITNESS_ROWS)]
        return cls(rows.take(first), first, len(has), int(has.sum()))


def revealing_keys(
    state: Mapping[str, Any], witnesses: Sequence[Witness], per_sample: Collection[str]
) -> list[str]:
    """The entries that hold training rows or, if there are axes to turn them back into rows, samples' coordinates.

    The entries ``per_sample`` are known to be such coordinates. The others go by content, never by shape alone.
    """
    tables = [[own.rows] for own in witnesses]
    if all(own.n_present == own.n for own in witnesses):  # the views may lie side by side
        tables.append([own.rows[: min(len(other.places) for other in witnesses)] for own in witnesses])
    widths = {own.rows.shape[1] for own in witnesses} | {sum(own.rows.shape[1] for own in witnesses)}
    has_axes = any(matrix.shape[1] in widths for matrix in _matrices_in(state))

    def has_coordinates(key: str) -> bool:
        floats = (own for own in _matrices_in(state[key]) if own.dtype.kind == "f")
        return has_axes and any(key in per_sample or _follows_rows(own, witnesses) for own in floats)

    return [
        key for key in state if has_coordinates(key) or any(holds_rows(state[key], own) for own in tables)
    ]


def holds_rows(value: Any, blocks: Sequence[Matrix]) -> bool:
    """Whether a matrix in ``value`` has rows of the joined ``blocks``, perhaps centred. Two sums stand for a row."""
    ends = np.cumsum([block.shape[1] for block in blocks])
    candidates = [
        own for own in _matrices_in(value) if own.shape[1] == ends[-1] and own.shape[0] >= _FEWEST_ROWS
    ]
    if not candidates:
        return False
    probes = np.random.default_rng(0).random((ends[-1], 2), np.float32) - 0.5  # makes no copy in float64
    known = np.sum(
        [block @ own for block, own in zip(blocks, np.split(probes, ends[:-1]), strict=True)], axis=0
    )
    known = known[np.isfinite(known).all(axis=1)]
    for matrix in candidates if len(known) else ():
        kept = np.nan_to_num(np.column_stack([matrix @ own for own in probes.T.copy()]))
        for sums in (known, known - known.mean(axis=0)):
            distances, nearest = KDTree(sums).query(kept)
            if len(set(nearest[distances < 1e-5 * known.std(axis=0).max()])) >= _FEWEST_ROWS:
                return True
    return False


def _matrices_in(value: Any) -> Iterator[Matrix]:
    """Each table of numbers in a state's entry, both ways round."""
    if attrs.has(type(value)):
        value = attrs.asdict(value, recurse=False)
    if isinstance(value, list | tuple) and value and all(_is_row(own, value[0]) for own in value):
        value = np.array(value)
    if isinstance(value, Mapping | list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 2):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _matrices_in(item)
    elif (
        (sparse.issparse(value) or isinstance(value, np.ndarray))
        and value.ndim == 2
        and value.dtype.kind in "biuf"
    ):
        yield from (value, value.T)


def _is_row(item: Any, first: Any) -> bool:
    is_list = isinstance(item, list) and bool(item) and isinstance(item[0], float | int)
    return (is_list or (isinstance(item, np.ndarray) and item.ndim == 1)) and len(item) == len(first)


def _follows_rows(matrix: Matrix, witnesses: Sequence[Witness]) -> bool:
    """Whether the matrix has a row for each sample, and finds the same samples alike as a view does."""
    for witness in witnesses:
        if matrix.shape[0] in (witness.n, witness.n_present) and matrix.shape[1] > 1:
            rows = evenly_spaced(len(witness.places), _ALIGNED_ROWS)
            matrix = sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix
            ours = _likeness(matrix[witness.places[rows] if matrix.shape[0] == witness.n else rows])
            theirs = _likeness(witness.rows[rows])
            # By chance, this correlation is about 1.4 over the number of rows.
            if ours @ theirs > (0.1 + 8 / len(rows)) * np.linalg.norm(ours) * np.linalg.norm(theirs):
                return True
    return False


def _likeness(rows: Matrix) -> Array:
    if not sparse.issparse(rows):
        rows = rows[:, evenly_spaced(rows.shape[1], _ALIGNED_COLUMNS)]
    rows = rows.astype(np.float64)
    products = np.nan_to_num(inner_products(rows, rows))
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.abs(products.diagonal())) + 1e-300
    pairs = (products / lengths / lengths[:, None])[np.triu_indices(len(products), 1)]
    return pairs - pairs.mean() if len(pairs) else pairs
