"""Shares work among the cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from threadpoolctl import ThreadpoolController

_thread = threading.local()


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(os.environ.get("ASKANCE_THREADS") or usable))


def is_worker_thread() -> bool:
    return hasattr(_thread, "is_worker")


def _mark_as_worker() -> None:
    _thread.is_worker = True


@cache
def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), thread_name_prefix="askance", initializer=_mark_as_worker)


class _OneBlasThread:
    """The heads' matrices are small, and NumPy's idle threads would spin on the cores that the encoder needs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._controller = ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


def parallel[Item, Result](job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """One item to a core, which beats all cores on each item and overlaps decoding with inference."""
    items = list(items)
    too_few_to_share = len(items) < max(2, cores() // 2)
    with one_blas_thread:
        if too_few_to_share or is_worker_thread():
            return [job(item) for item in items]
        return list(_workers().map(job, items))
