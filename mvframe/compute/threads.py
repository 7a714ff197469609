"""Our threads take the cores, and BLAS runs on one thread inside each."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

# Unset in pool threads, so a pass nested in a parallel one runs in line.
_workers: ContextVar[tuple[ThreadPoolExecutor | None, int]] = ContextVar("workers", default=(None, 1))
# Set only in pool threads.
_own_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("own_pool", default=None)


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be loaded to be found)
    import sklearn  # noqa: F401  (likewise OpenMP)

    return ThreadpoolController()


@cache
def _limited(*, per_thread: bool) -> ThreadpoolController:
    """The libraries whose limit holds for the thread that sets it, or else those where it holds for all."""
    paths = [
        info["filepath"]
        for info in _libraries().info()
        if per_thread
        == (info["internal_api"] in ("mkl", "openmp") or info.get("threading_layer") == "openmp")
    ]
    return _libraries().select(filepath=paths)


class _SerialBlas:
    """Where the limit is global to the process, the first fit in lowers it and the last out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None
        self._usual_threads = 1

    @contextmanager
    def held(self) -> Iterator[int]:
        with self._changing() as shared:
            if self._users == 0:
                counts = [info["num_threads"] for info in _libraries().select(user_api="blas").info()]
                self._usual_threads = min([*counts, joblib.cpu_count()])
                self._limit = shared.limit(limits=1)
            self._users += 1
        try:
            yield self._usual_threads
        finally:
            with self._changing():
                self._users -= 1
                if self._users == 0:
                    self._limit.restore_original_limits()

    @contextmanager
    def _changing(self) -> Iterator[ThreadpoolController]:
        with self._lock:
            yield _limited(per_thread=False)
            # After one thread has set a limit, threadpoolctl ignores all others until that one leaves a block.
            with _limited(per_thread=False).limit():
                pass


_serial_blas = _SerialBlas()


def _serial_in_this_thread() -> Any:
    return _limited(per_thread=True).limit(limits=1)


@contextmanager
def cores(n_jobs: int | None) -> Iterator[None]:
    """Let `parallel_map` use ``n_jobs`` cores; None takes joblib's setting, or else as many as BLAS would."""
    import sklearn

    settings = sklearn.get_config()  # each thread has its own
    n_jobs = n_jobs or joblib.parallel.get_active_backend()[1]
    with _serial_blas.held() as usual, _serial_in_this_thread():
        count = usual if n_jobs is None else max(n_jobs + (n_jobs < 0) * (joblib.cpu_count() + 1), 1)

        def start_thread() -> None:
            _serial_in_this_thread()
            sklearn.set_config(**settings)
            _own_pool.set(pool)

        # One pool for the whole block: most passes are over before new threads would have spread to the cores.
        pool = ThreadPoolExecutor(count, initializer=start_thread)
        token = _workers.set((pool, count))
        try:
            yield
        finally:
            _workers.reset(token)
            pool.shutdown(wait=False, cancel_futures=True)  # an error or Ctrl-C must not wait for the queue


def parallel_results(fn: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield ``fn(item)`` in order, working only a little ahead so that memory stays bounded."""
    items = list(items)
    pool, workers = _workers.get()
    if pool is None or min(workers, len(items)) <= 1:
        yield from map(fn, items)
        return
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(fn, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def parallel_map(fn: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return ``[fn(item) for item in items]``, on the threads that the running fit's ``n_jobs`` allows."""
    pool, items = _own_pool.get(), list(items)
    return (
        _with_idle_threads(pool, fn, items) if pool and len(items) > 1 else list(parallel_results(fn, items))
    )


def _with_idle_threads(pool: ThreadPoolExecutor, fn: Callable[[T], R], items: list[T]) -> list[R]:
    """Offer the items to the pool, and do those that nobody has begun. So no thread waits for a queued one."""
    futures = [pool.submit(fn, item) for item in items]
    try:
        own = {i: fn(item) for i, item in enumerate(items) if futures[i].cancel()}
        return [own[i] if i in own else future.result() for i, future in enumerate(futures)]
    finally:
        for future in futures:
            future.cancel()
