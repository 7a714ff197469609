"""Files with a wrong byte, or cut short. `benchmarks/damage.py` tries many more."""

import numpy as np
import pandas as pd
import pytest
import scipy.io

import mvframe

X = np.random.default_rng(0).normal(size=(300, 20))
WRITERS = {
    "d.npy": lambda path: np.save(path, X),
    "d.npz": lambda path: np.savez(path, a=X),
    "d.mat": lambda path: scipy.io.savemat(path, {"a": X}, do_compression=True),
    "d.parquet": lambda path: pd.DataFrame(X).add_prefix("g").to_parquet(path),
    "d.xlsx": lambda path: pd.DataFrame(X[:20]).add_prefix("g").to_excel(path),
}


def replace(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_is_named_in_one_line(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    content = path.read_bytes()
    for size in (5, 100, len(content) // 2, len(content) - 9):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=rf"^{name} is damaged.*\Z"):
            mvframe.read_views(path)


@pytest.mark.parametrize("name", ["d.npy", "d.npz"])
@pytest.mark.parametrize("header", [b"(100, 20)", b"(300, 20(", b"(900, 20)"])
def test_a_wrong_header_is_refused(tmp_path, name, header):
    WRITERS[name](path := tmp_path / name)
    replace(path, b"(300, 20)", header)
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        mvframe.read_views(path)


def test_a_damaged_zarr_chunk_is_named(tmp_path):
    pytest.importorskip("zarr").create_array(str(tmp_path / "d.zarr"), data=X, chunks=(100, 20))
    (tmp_path / "d.zarr/c/2/0").write_bytes(b"not a chunk")
    with pytest.raises(ValueError, match="d.zarr is damaged"):
        mvframe.read_views(tmp_path / "d.zarr")


def test_a_smaller_shape_in_a_large_member_of_a_model_is_refused(tmp_path):
    wide = np.random.default_rng(0).normal(size=(20, 9000))
    mvframe.save(mvframe.build("pcafc", n_components=2).fit([wide]), path := tmp_path / "m.mvf")
    replace(path, b"(9000,", b"(1000,")
    with pytest.raises(ValueError, match="m.mvf.*checksum"):
        mvframe.load(path)
