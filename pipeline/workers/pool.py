"""Runs streams of batches on a pool of threads, so that no core idles while any batch is left.

One thread reads, processes and writes a stream in a plain loop, so an error anywhere simply ends it. That also keeps
a stream with one thread's memo of texts. Threads for which no stream is left process batches for those still running.
"""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, Protocol, TypeVar

R = TypeVar("R", covariant=True)


class Stream(Protocol[R]):
    size: float

    def batches(self) -> Generator[Any, None, None]: ...

    def process(self, batch: Any) -> Any:
        """Called for several batches at once."""

    def write(self, result: Any) -> None:
        """Called in the order of the batches."""

    def finish(self) -> R:
        """Called after the last write. It has a thread of its own, and so may wait for the disk or a store."""

    def discard(self) -> None:
        """Drop whatever `finish` has not kept."""


def run_streams(streams: Sequence[Stream[R]], threads: int) -> list[R]:
    """What each stream's `finish` returns. The first error stops them all."""
    return _Pool(streams, threads).run()


class _Pool(Generic[R]):
    def __init__(self, streams: Sequence[Stream[R]], threads: int) -> None:
        self._streams, self._threads = streams, threads
        self._waiting = iter(sorted(streams, key=lambda stream: stream.size, reverse=True))
        self._workers, self._finishers = ThreadPoolExecutor(threads), ThreadPoolExecutor(2 * threads)
        self._offers = threading.Semaphore(0)  # How many more batches idle threads can take.
        self._unfinished = threading.Semaphore(4 * threads)  # Bounds the files that wait for a slow store.
        self._stop = threading.Event()
        self._finished: dict[Stream[R], Future[R]] = {}

    def run(self) -> list[R]:
        with contextlib.ExitStack() as stack:
            for stream in self._streams:
                stack.callback(stream.discard)
            stack.enter_context(self._finishers)
            stack.enter_context(self._workers)
            stack.callback(self._stop.set)
            for worker in [self._workers.submit(self._or_stop, self._work) for _ in range(self._threads)]:
                worker.result()
            results = {stream: future.result() for stream, future in self._finished.items()}
        return [results[stream] for stream in self._streams]

    def _work(self) -> None:
        for stream in self._waiting:
            if self._stop.is_set() or not self._pump(stream):
                return
            self._unfinished.acquire()
            self._finished[stream] = self._finishers.submit(self._or_stop, stream.finish)
            self._finished[stream].add_done_callback(lambda _: self._unfinished.release())
        self._offers.release(2)  # One to work on, and one to have at hand after it.

    def _pump(self, stream: Stream[R]) -> bool:
        """Whether it came to its end."""
        pending = deque[Future[Any]]()
        with contextlib.closing(stream.batches()) as batches:
            for batch in batches:
                if self._stop.is_set():
                    return False
                pending.append(self._process(stream, batch))
                while pending and (pending[0].done() or len(pending) > 2 * self._threads):
                    stream.write(pending.popleft().result())
        while pending:
            stream.write(pending.popleft().result())
        return True

    def _process(self, stream: Stream[R], batch: Any) -> Future[Any]:
        if self._offers.acquire(blocking=False):
            future = self._workers.submit(stream.process, batch)
            future.add_done_callback(lambda _: self._offers.release())
        else:
            future = Future()
            future.set_result(stream.process(batch))
        return future

    def _or_stop(self, function: Callable[[], Any]) -> Any:
        try:
            return function()
        except BaseException:
            self._stop.set()
            raise
