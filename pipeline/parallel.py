"""How many threads to use, and a parallel map on them."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Enough requests in flight to hide an object store's latency.
REMOTE_THREADS = 16


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map(function: Callable[[T], R], items: Iterable[T], remote: bool = False) -> list[R]:
    """The results in order. The first failure, in that order, is raised, and what has not begun is dropped."""
    pool = ThreadPoolExecutor(REMOTE_THREADS if remote else usable_cores())
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
