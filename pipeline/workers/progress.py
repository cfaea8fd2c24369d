"""The progress bar of a build that runs in this process."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from pipeline.planning.job import Job, Task
from pipeline.workers.shards import Progress

# By the build's token, because Beam hands its workers only copies.
_bars: dict[str, Any] = {}


@contextlib.contextmanager
def progress_bar(job: Job, wanted: bool) -> Iterator[None]:
    if not wanted or not sys.stderr.isatty():
        yield
        return
    from tqdm import tqdm

    with tqdm(bar_format="{l_bar}{bar}| {elapsed}<{remaining}", desc="building", leave=False, total=1) as bar:
        _bars[job.lease.token] = bar
        try:
            yield
        finally:
            del _bars[job.lease.token]


def progress_of(job: Job, tasks: Sequence[Task]) -> Progress:
    """Start the bar afresh for these tasks, if there is one here."""
    bar = _bars.get(job.lease.token)
    if bar is None:
        return lambda _: None
    bar.reset(total=sum(task.unit.size for task in tasks if not task.receipt) + 1)
    return lambda size: bar.update(min(size, bar.total - bar.n))
