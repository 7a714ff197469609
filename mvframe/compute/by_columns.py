"""Blocks of rows from a sparse matrix that is stored column by column."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from mvframe.compute.arrays import Matrix, StoredMatrix, chunks

_CSR_PARTS = ("data", "indices", "indptr")


def stored_by_columns(
    read: Callable[[slice], Matrix], shape: tuple[int, int], dtype: Any, nnz: int
) -> Matrix:
    """Turn a sparse matrix on disk, of which ``read`` gives a slice of columns, into one that gives rows.

    A small one is loaded. A large one is copied to the temporary folder a strip at a time, sorted by row, since
    each block of rows would otherwise take a pass over the whole file.
    """
    strips = chunks(shape[1], nnz / max(shape[1], 1))
    stored = StoredMatrix(lambda rows: read(slice(0, shape[1])), shape, dtype, nnz)
    if not isinstance(loaded := stored.loaded_if_small(), StoredMatrix):
        return loaded
    copy = _Strips(Path(tempfile.mkdtemp(prefix="mvframe-")), [cut.stop - cut.start for cut in strips])
    weakref.finalize(copy, shutil.rmtree, copy.folder, ignore_errors=True)
    for number, cut in enumerate(strips):
        strip = sparse.csr_array(read(cut))
        for part in _CSR_PARTS:
            np.save(copy.folder / f"{number}.{part}.npy", getattr(strip, part))
    return StoredMatrix(copy, shape, dtype, nnz)


@attrs.frozen(eq=False)
class _Strips:
    folder: Path
    widths: list[int]

    def __call__(self, rows: slice) -> Matrix:
        blocks = []
        for number, width in enumerate(self.widths):
            data, indices, starts = (
                np.load(self.folder / f"{number}.{part}.npy", "r") for part in _CSR_PARTS
            )
            starts = np.array(starts[rows.start : rows.stop + 1])
            own = slice(starts[0], starts[-1])
            parts = np.array(data[own]), np.array(indices[own]), starts - starts[0]
            blocks.append(sparse.csr_array(parts, (len(starts) - 1, width)))
        return sparse.hstack(blocks, format="csr")
