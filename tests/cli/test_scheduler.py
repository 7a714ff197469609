import pickle
import socket
import sys

import numpy as np
import pytest
from scipy import sparse

import mvframe
from mvframe.cli.scheduler import as_dask

distributed = pytest.importorskip("distributed")
zarr = pytest.importorskip("zarr")
FILES = "a.npy turned.npy b.zarr"


@pytest.fixture(autouse=True)
def arrays(in_empty_folder, monkeypatch):
    monkeypatch.setattr("mvframe_datasets.arrays.MAP_ABOVE_BYTES", 0)
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(4500, 3))
    a, turned, b = (hidden @ rng.normal(size=(3, d)) + rng.normal(size=(4500, d)) for d in (10, 11, 12))
    np.save("a.npy", a)
    np.save("turned.npy", np.ascontiguousarray(turned.T))
    zarr.save_array("b.zarr", b)
    return [a, turned, b]


def test_workers_get_paths_rather_than_data(arrays):
    views = as_dask(mvframe.read_views(FILES.split()).views)
    for lazy, expected in zip(views.arrays, arrays, strict=True):
        assert len(pickle.dumps(lazy)) < expected.nbytes / 20
        np.testing.assert_array_equal(lazy.compute(scheduler="sync"), expected)


def test_a_cluster_gives_the_local_result(run, tmp_path_factory, monkeypatch):
    line = f"embed {FILES} --n-components 3 --set n_landmarks=32"
    local = run(line).table()
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(tmp_path_factory.mktemp("workers"))
        cluster = distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
    with cluster:
        remote = run(f"{line} --save-model m.mvf --scheduler {cluster.scheduler_address}")
        tasks_of_the_fit = cluster.scheduler.n_tasks
        applied = run(f"apply m.mvf {FILES} --scheduler {cluster.scheduler_address}")
        sparse.save_npz("sparse.npz", sparse.csr_array(np.eye(20, 30)))
        assert (
            "stays on this machine" in run(f"embed sparse.npz --scheduler {cluster.scheduler_address}").stderr
        )
        assert 0 < tasks_of_the_fit < cluster.scheduler.n_tasks
    assert "Workers: 1" in remote.stderr
    np.testing.assert_allclose(remote.table(), local, atol=1e-8)
    np.testing.assert_allclose(applied.table(), local, atol=1e-8)


def test_an_absent_scheduler_and_a_missing_extra_get_one_line(refused, monkeypatch):
    monkeypatch.setattr("mvframe.cli.scheduler._CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        line = f"embed a.npy -o z.csv --scheduler tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "Cannot reach a Dask scheduler" in refused(line)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "'dask' extra" in refused(line)
