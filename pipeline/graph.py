"""The build as a Beam pipeline.

It is one straight line, and counts travel in receipts, because not every runner has side outputs or metrics. An
element is a list of tasks, which one worker runs on its threads. No row passes through Beam.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam

from pipeline.commit import commit
from pipeline.dedupe import take_fingerprints
from pipeline.job import Job, Task
from pipeline.manifest import Manifest
from pipeline.progress import progress_of
from pipeline.stages import settle_duplicates
from pipeline.work import Progress, build_shards

Step = Callable[[Job, Sequence[Task], Progress], list[Task]]


def bundles(tasks: Sequence[Task], spread: bool) -> list[list[Task]]:
    """One element for one machine, or one for each task. There is always one, so that the commit runs."""
    pending = [[task] for task in tasks if not task.receipt]
    return [[task for task in tasks if task.receipt], *pending] if spread else [list(tasks)]


class RunTasks(beam.DoFn):
    def __init__(self, job: Job, step: Step) -> None:
        self._job, self._step = job, step

    def process(self, tasks: Any) -> Iterator[tuple[int, Any]]:
        yield 0, self._step(self._job, tasks, progress_of(self._job, tasks))


class BuildDataset(beam.PTransform):
    """From the planned tasks to a published dataset."""

    def __init__(self, job: Job, header: Manifest, tasks: Sequence[Task], fingerprint: bool, spread: bool) -> None:
        super().__init__()
        self._job, self._header, self._fingerprint, self._spread = job, header, fingerprint, spread
        self._bundles = bundles(tasks, spread)

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        job, spread = self._job, self._spread
        tasks = start | "Plan" >> beam.Create(self._bundles, reshuffle=spread)
        if self._fingerprint:
            tasks = (
                tasks
                | "Fingerprint" >> beam.ParDo(RunTasks(job, take_fingerprints))
                | "Gather fingerprints" >> beam.GroupByKey()
                | "Find duplicates" >> beam.FlatMap(_settle, job, spread)
                | "Spread" >> beam.Reshuffle()
            )
        return (
            tasks
            | "Build shards" >> beam.ParDo(RunTasks(job, build_shards))
            | "Gather receipts" >> beam.GroupByKey()
            | "Commit" >> beam.Map(_commit, job, self._header)
        )


def _settle(gathered: Any, job: Job, spread: bool) -> Iterable[Any]:
    return bundles(settle_duplicates(job, itertools.chain(*gathered[1])), spread)


def _commit(gathered: Any, job: Job, header: Manifest) -> None:
    commit(job, header, itertools.chain(*gathered[1]))
