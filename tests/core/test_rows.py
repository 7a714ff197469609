"""Row blocks in memory, on disk, on threads and on Dask."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import mvframe
from mvframe.compute.threads import cores
from mvframe.numerics import dense, parallel_map
from mvframe.plugin import Rows
from samples import make_views

MODELS = {
    "pca": {"n_landmarks": 32, "n_components": 3},
    "lda": {"n_landmarks": 32, "graph": "lda"},
    "lpp": {"n_landmarks": 32, "n_components": 3, "graph": "lpp"},
    "slesl": {"n_clusters": 3, "max_samples": 500, "n_ages": 1},
}


def run(name, X, y, **options):
    model = mvframe.build("slesl" if name == "slesl" else "kmsa", random_state=0, **MODELS[name], **options)
    return model.fit(X).predict(X) if name == "slesl" else model.fit_transform(X, y)


@pytest.fixture(scope="module")
def data():
    views, y = make_views(n=9000, noise=1.5)
    views = [x.astype(np.float32) for x in views]
    views[1][100:200] = np.nan
    return views, y


@given(st.lists(st.integers(1, 5), min_size=1, max_size=9), st.sampled_from([np.asarray, sparse.csr_array]))
def test_rows_equal_the_whole_array(sizes, store):
    rng = np.random.default_rng(len(sizes))
    x = rng.random((sum(sizes), 3))
    rows, index = Rows.of(store(x), np.cumsum([0, *sizes])), rng.integers(len(x), size=7)
    keep = x[:, 0] >= np.median(x[:, 0])
    assert_array_equal(dense(rows.cache().take()), x)
    assert_array_equal(dense(rows.take(index)), x[index])
    assert_array_equal(dense(rows.where(keep).take()), x[keep])
    count, product = rows.map(lambda block, other: (block.shape[0], block.T @ other), 2 * x).sum()
    assert count == len(x)
    assert_allclose(product, 2 * x.T @ x)


@pytest.mark.parametrize("name", MODELS)
def test_disk_and_threads_give_the_same_bits(name, data, tmp_path):
    views, y = data
    expected = run(name, views, y, n_jobs=1)
    assert expected.dtype == (np.int64 if name == "slesl" else np.float32)
    for v, x in enumerate(views):
        np.save(tmp_path / f"{v}.npy", x)
    assert_array_equal(
        run(name, [np.load(tmp_path / f"{v}.npy", mmap_mode="r") for v in range(3)], y, n_jobs=2), expected
    )
    zarr = pytest.importorskip("zarr")
    assert_array_equal(run(name, [zarr.array(x, chunks=(3000, 6)) for x in views], y), expected)


def test_nested_work_keeps_its_order_and_reaches_an_idle_thread():
    both = threading.Barrier(2, timeout=30)  # which one thread alone cannot pass

    def meet(item):
        both.wait()
        return item

    with cores(2):
        assert parallel_map(lambda n: parallel_map(meet, range(n)), [2, 0]) == [[0, 1], []]
        assert parallel_map(lambda n: parallel_map(str, range(n)), range(9)) == [
            [str(i) for i in range(n)] for n in range(9)
        ]


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    """As if the process had started so: a thread that set a limit and lived on would keep it from others."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 2, "blas").result()
    yield
    with limit:  # restores on leaving
        pass


def test_fits_from_several_threads_agree_and_restore_blas(data, two_blas_threads):
    before, expected = blas_threads(), run("pca", *data)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: run("pca", *data, n_jobs=2), range(3)))
        assert blas_threads() == before
    assert_array_equal(results, [expected] * 3)


def test_any_thread_lowers_blas_and_the_last_one_out_restores_it(two_blas_threads):
    before, inside = blas_threads(), cores(1)
    with cores(1):  # an earlier fit must leave no claim on the limit
        pass
    with ThreadPoolExecutor(1) as other:
        other.submit(inside.__enter__).result()
        assert other.submit(blas_threads).result() == {1}
        with cores(1):
            other.submit(inside.__exit__, None, None, None).result()
            assert blas_threads() == {1}
        assert blas_threads() == other.submit(blas_threads).result() == before


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_n_jobs_sets_the_threads_and_blas_gets_one(n_jobs):
    together = threading.Barrier(n_jobs, timeout=30)

    def look(_):
        together.wait()
        return threading.get_ident(), max(library["num_threads"] for library in threadpool_info())

    with threadpool_limits(2, "blas"), cores(n_jobs):
        threads, blas = zip(*parallel_map(look, range(4)), strict=True)
    assert (len(set(threads)), set(blas)) == (n_jobs, {1})


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_an_interrupt_drops_the_queued_blocks():
    started = []

    def work(number):
        started.append(number)
        if number == 3:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.02)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), cores(2):
            parallel_map(work, range(1000))
    finally:
        signal.signal(signal.SIGINT, usual)
    assert len(started) < 100


@pytest.mark.parametrize(
    ("method", "options", "n", "advice"),
    [
        ("kmsa", {"n_landmarks": 10**6}, 10**6, "Lower n_landmarks"),
        ("kmsa", {"graph": "lpp"}, 10**9, "GB is free"),
        ("kmsa", {}, 10**12, "subset"),
        ("slesl", {"fusion": "tsvd"}, 10**5, "at most 2,000.*fusion='tensor'"),
    ],
)
def test_a_fit_that_cannot_fit_is_refused_before_reading(method, options, n, advice):
    class Unreadable:
        shape, dtype, chunks = (n, 64), np.dtype("float32"), None

    with pytest.raises(ValueError, match=f"GB.*{advice}"):
        mvframe.build(method, **options).fit([Unreadable(), Unreadable()])


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def on_dask(views):
    import dask.array

    return [dask.array.from_array(x, chunks=(5000, x.shape[1] - 3)) for x in views]


@pytest.fixture(scope="module")
def wide_data():
    """The first view is wider than what a neighbour search keeps."""
    views, y = make_views(n=9000, widths=(140, 6), noise=1.5)
    views[1][100:200] = np.nan
    return [x.astype(np.float32) for x in views], y


@pytest.mark.parametrize("name", MODELS)
def test_dask_is_lazy_equals_memory_and_never_gathers_a_raw_view(name, wide_data, client, monkeypatch):
    views, y = wide_data
    gather, received = client.gather, []

    def rows_at_full_width(value):
        if isinstance(value, list | tuple):
            return sum(map(rows_at_full_width, value))
        return len(value) if getattr(value, "shape", ())[1:] == (140,) else 0

    def watched(*args, **kwargs):
        result = gather(*args, **kwargs)
        received.append(rows_at_full_width(result))
        return result

    monkeypatch.setattr(client, "gather", watched)
    lazy = run(name, on_dask(views), y)
    assert 0 < sum(received) < 9000 / 2
    assert hasattr(lazy, "dask")
    assert_allclose(lazy.compute(), run(name, views, y), atol=1e-5)


def test_a_fit_survives_the_death_of_a_worker(data, client, tmp_path):
    marker, driver = tmp_path / "died", os.getpid()

    def die_once(block):
        if os.getpid() != driver and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return block

    views = on_dask(data[0])
    views[2] = views[2].map_blocks(die_once, dtype=np.float32)
    assert_allclose(run("pca", views, None).compute(), run("pca", *data), atol=1e-5)
    assert marker.exists()
