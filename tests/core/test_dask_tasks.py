"""Several row blocks in one Dask task."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mvframe.plugin import Rows

dask_array = pytest.importorskip("dask.array")


def test_grouped_blocks_give_the_same_bits_in_fewer_tasks():
    x = np.random.default_rng(0).random((143, 3))
    edges, keep = np.append(np.arange(0, 143, 2), 143), x[:, 0] > 0.6
    here, there = Rows.of(x, edges), Rows.of(dask_array.from_array(x, chunks=(50, 2)), edges)
    for rows in (there, there.cache()):
        assert_array_equal(rows.take(), x)
        assert_array_equal(rows.where(keep).take(), x[keep])
        sums = [own.where(keep).map(lambda block: block.T @ block).sum() for own in (here, rows)]
        assert_array_equal(*sums)
    lazy = there.map(np.add, x).as_array([3], float)
    assert lazy.npartitions == 9
    assert_array_equal(lazy.compute(), 2 * x)


@pytest.mark.parametrize("derived", [False, True])
def test_a_store_that_the_workers_cannot_see_is_never_read_as_zeros(derived, tmp_path, monkeypatch):
    zarr = pytest.importorskip("zarr")
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).random((50, 3))
    lazy = dask_array.from_zarr(zarr.create_array("x.zarr", data=x, chunks=(10, 3)))
    rows = Rows.of(1 * lazy if derived else lazy)
    monkeypatch.chdir(tmp_path.parent)  # as on a worker with a folder of its own
    assert_array_equal(rows.take(), x)
    (tmp_path / "x.zarr").rename(tmp_path / "elsewhere")
    with pytest.raises(FileNotFoundError, match=r"worker cannot see .*x\.zarr"):
        rows.take()
