"""Runs streams of batches on a pool of threads, so that no core idles while any batch is left.

Each thread takes a stream of its own while there are any, and then helps with another's. A stream is read and written
by one thread at a time, in order; its batches are processed in parallel.
"""

import contextlib
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol


class Stream(Protocol):
    size: float

    def batches(self) -> Generator[Any, None, None]: ...

    def process(self, batch: Any) -> Any: ...

    def write(self, result: Any) -> None: ...

    def finish(self) -> Any:
        """Called after the last write, on a thread that may wait for the disk or the network."""

    def discard(self) -> None:
        """Drop whatever `finish` has not kept."""


class _Run:
    def __init__(self, stream: Stream, stop: threading.Event) -> None:
        self.stream, self._stop, self._batches = stream, stop, stream.batches()
        self._reading, self._turn = threading.Lock(), threading.Condition()
        self._read = self._written = 0
        self.threads, self.exhausted = 0, False

    def work(self) -> bool:
        """Handle batches until none is left. True for the one thread that then has to finish the stream."""
        while not self._stop.is_set():
            with self._reading:
                if self.exhausted:
                    return False
                try:
                    place, batch = self._read, next(self._batches, None)
                except BaseException:
                    # A generator that has raised looks finished, and the next thread would publish what it has so far.
                    self.exhausted = True
                    raise
                self._read, self.exhausted = place + 1, batch is None
            result = None if batch is None else self.stream.process(batch)
            with self._turn:
                while self._written != place:
                    if self._stop.is_set():
                        return False
                    self._turn.wait(0.1)
                if batch is None:
                    return True
                self.stream.write(result)
                self._written += 1
                self._turn.notify_all()
        return False

    def close(self) -> None:
        self._batches.close()
        self.stream.discard()


def run_streams(streams: Sequence[Stream], threads: int) -> list[Any]:
    """What each stream's `finish` returns. The first error stops them all."""
    stop, choosing = threading.Event(), threading.Lock()
    runs = [_Run(stream, stop) for stream in streams]
    waiting, started = sorted(runs, key=lambda run: run.stream.size), list[_Run]()
    finished: dict[_Run, Future[Any]] = {}

    def choose() -> _Run | None:
        with choosing:
            started[:] = [run for run in started if not run.exhausted]
            if waiting:
                started.append(waiting.pop())
            run = min(started, key=lambda run: run.threads, default=None)
            if run:
                run.threads += 1
            return run

    def stopping_on_error(function: Any) -> Any:
        try:
            return function()
        except BaseException:
            stop.set()
            raise

    def work() -> None:
        while not stop.is_set() and (run := choose()):
            if run.work():
                unfinished.acquire()
                finished[run] = finishers.submit(stopping_on_error, run.stream.finish)
                finished[run].add_done_callback(lambda _: unfinished.release())

    unfinished = threading.Semaphore(4 * threads)  # Bounds the drafts that wait for a slow store.
    with contextlib.ExitStack() as stack:
        for run in runs:
            stack.callback(run.close)
        finishers, workers = (stack.enter_context(ThreadPoolExecutor(count)) for count in (2 * threads, threads))
        stack.callback(stop.set)
        for worker in [workers.submit(stopping_on_error, work) for _ in range(threads)]:
            worker.result()
        results = {run: future.result() for run, future in finished.items()}
    return [results[run] for run in runs]
