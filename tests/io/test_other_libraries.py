"""Views and options that come from Dask, xarray and NumPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from mvframe import Views

FRAME = pd.DataFrame(np.arange(8.0).reshape(4, 2), list("abcd"), ["x", "y"])


def test_a_masked_dask_array_has_gaps():
    array = pytest.importorskip("dask.array")
    views = Views([array.ma.masked_greater(array.from_array(FRAME.to_numpy(), 2), 6)])
    assert_array_equal(views.arrays[0], FRAME.mask(FRAME > 6))


@pytest.mark.parametrize(
    ("library", "convert"),
    [
        ("xarray", lambda xarray: xarray.DataArray(FRAME)),
        ("xarray", lambda xarray: xarray.Dataset(FRAME)),
        ("dask.dataframe", lambda dask: dask.from_pandas(FRAME, 2)),
    ],
)
def test_their_tables_are_joined_by_id(library, convert):
    views = Views([FRAME[::-1], convert(pytest.importorskip(library))])
    assert views.columns[1] == ["x", "y"]
    assert_array_equal(views.arrays[1], FRAME[::-1])
