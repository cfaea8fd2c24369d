"""The pool keeps each stream's order, and never finishes a stream that failed: its receipt would pass for the whole."""

import random
import threading
import time

import pytest

from pipeline.workers.pool import run_streams

STEPS = ["read", "process", "write", "finish"]


class Counting:
    """Its batches are numbers, and each step takes a seeded moment."""

    def __init__(self, count, fails=None, seed=0):
        self.size, self.fails, self.random = count, fails, random.Random(seed)
        self.written, self.threads, self.events = [], set(), []

    def reach(self, step, batch):
        time.sleep(self.random.choice([0, 0, 0.001, 0.003]))
        if self.fails == (step, batch):
            raise OSError(f"the connection was cut in {step}")

    def batches(self):
        try:
            for batch in range(self.size):
                self.reach("read", batch)
                yield batch
            self.reach("read", self.size)
        finally:
            self.events.append("closed")

    def process(self, batch):
        self.threads.add(threading.get_ident())
        self.reach("process", batch)
        return -batch

    def write(self, result):
        self.reach("write", -result)
        self.written.append(-result)

    def finish(self):
        self.reach("finish", self.size)
        self.events.append("finished")
        return self.written

    def discard(self):
        self.events.append("discarded")


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("seed", range(3))
def test_batches_are_written_in_order_and_results_come_in_the_order_given(threads, seed):
    sizes = random.Random(seed).choices([0, 1, 2, 5, 30], k=9)
    streams = [Counting(size, seed=seed) for size in sizes]
    assert run_streams(streams, threads) == [list(range(size)) for size in sizes]
    assert all(stream.events == ["closed", "finished", "discarded"] for stream in streams)
    assert len(set().union(*(stream.threads for stream in streams))) <= threads


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "fault",
    [(step, batch) for step in STEPS[:3] for batch in (0, 3, 5)] + [("read", 6), ("finish", 6)],
    ids=str,
)
def test_a_failure_at_any_step_is_the_error_and_finishes_nothing_partial(threads, fault):
    failing, others = Counting(6, fault), [Counting(size) for size in (9, 4, 1)]
    before = threading.active_count()
    with pytest.raises(OSError, match=f"cut in {fault[0]}"):
        run_streams([others[0], failing, *others[1:]], threads)
    assert "finished" not in failing.events and failing.written == list(range(len(failing.written)))
    for stream in [failing, *others]:
        assert stream.events[-1] == "discarded"
        assert "finished" not in stream.events or len(stream.written) == stream.size
    assert threading.active_count() == before


def test_a_failure_stops_the_other_streams():
    endless = Counting(10**9)
    with pytest.raises(OSError, match="cut"):
        run_streams([endless, Counting(2, ("write", 1))], 2)
    assert endless.events == ["closed", "discarded"]


def test_one_stream_gets_all_the_threads_and_reads_only_a_little_ahead():
    ahead = []

    class Slow(Counting):
        def reach(self, step, batch):
            if step == "read":
                ahead.append(batch - len(self.written))
            elif step == "process":
                time.sleep(0.2 if batch == 20 else 0.01)

    stream = Slow(60)
    assert run_streams([stream], 4) == [list(range(60))]
    assert len(stream.threads) == 4 and max(ahead) <= 8


def test_a_stream_that_waits_for_its_store_leaves_its_thread_to_the_next():
    second_is_done = threading.Event()

    class Waiting(Counting):
        def finish(self):
            return second_is_done.wait(30)

    class Second(Counting):
        def finish(self):
            second_is_done.set()

    assert run_streams([Waiting(2), Second(1)], 1) == [True, None]
