"""A stream that fails is never finished, since its receipt would pass for the whole unit's."""

import time

import pytest

from pipeline.workers.pool import run_streams


class Failing:
    size = 1

    def __init__(self, step):
        self.step, self.finished = step, False

    def reach(self, step):
        if step == self.step:
            time.sleep(0.2)  # The other threads join the stream meanwhile.
            raise OSError("the connection was cut")

    def batches(self):
        yield 1
        self.reach("read")

    def process(self, batch):
        self.reach("process")
        return batch

    def write(self, result):
        self.reach("write")

    def finish(self):
        self.finished = True

    def discard(self):
        pass


@pytest.mark.parametrize("step", ["read", "process", "write"])
def test_a_helping_thread_does_not_take_a_failure_for_the_end(step):
    stream = Failing(step)
    with pytest.raises(OSError, match="cut"):
        run_streams([stream], threads=3)
    assert not stream.finished
