"""Runs streams of batches on a pool of threads, so that no core idles while any batch is left.

Each stream is read, written and finished by one plain loop, so an error anywhere simply ends it. That loop hands its
batches to the *cores* that it holds: one at first, and more as other streams end. A core is one thread, which keeps a
memo of the texts that it has seen, and that is why a stream stays with its own while it can.
"""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

R = TypeVar("R", covariant=True)


class Stream(Protocol[R]):
    size: float

    def batches(self) -> Generator[Any, None, None]: ...

    def process(self, batch: Any) -> Any:
        """Called for several batches at once."""

    def write(self, result: Any) -> None:
        """Called in the order of the batches."""

    def finish(self) -> R:
        """Called after the last write. It may wait for the disk or the network, because it holds no core."""

    def discard(self) -> None:
        """Drop whatever `finish` has not kept."""


def run_streams(streams: Sequence[Stream[R]], threads: int) -> list[R]:
    """What each stream's `finish` returns. The first error stops them all."""
    idle, stop, errors = queue.SimpleQueue[Executor](), threading.Event(), list[BaseException]()

    def run(stream: Stream[R]) -> R:
        try:
            _pump(stream, idle, stop)
            return stream.finish()
        except BaseException as error:
            errors.append(error)
            stop.set()
            raise
        finally:
            stream.discard()

    with contextlib.ExitStack() as stack:
        for _ in range(threads):
            idle.put(stack.enter_context(ThreadPoolExecutor(1)))
        loops = stack.enter_context(ThreadPoolExecutor(3 * threads))  # Most of them wait for a core or a store.
        stack.callback(stop.set)
        largest_first = sorted(streams, key=lambda stream: stream.size, reverse=True)
        futures = {stream: loops.submit(run, stream) for stream in largest_first}
        if any(future.exception() for future in futures.values()):
            raise errors[0]
        return [futures[stream].result() for stream in streams]


def _pump(stream: Stream[R], idle: queue.SimpleQueue[Executor], stop: threading.Event) -> None:
    cores, pending = deque([idle.get()]), deque[Future[Any]]()
    try:
        _unless(stop)
        with contextlib.closing(stream.batches()) as batches:
            for batch in batches:
                _unless(stop)
                if pending:
                    with contextlib.suppress(queue.Empty):
                        cores.appendleft(idle.get_nowait())
                pending.append(cores[0].submit(stream.process, batch))
                cores.rotate(-1)
                if len(pending) > len(cores):
                    stream.write(pending.popleft().result())
        while pending:
            stream.write(pending.popleft().result())
    finally:
        for core in cores:
            idle.put(core)


def _unless(stop: threading.Event) -> None:
    if stop.is_set():
        raise CancelledError
