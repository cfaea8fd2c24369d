"""The build as a Beam pipeline.

It is one straight line, and counts travel in receipts, because not every runner has side outputs or metrics. An
element is a list of tasks, which one worker runs on its threads. No row passes through Beam.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import apache_beam as beam

from pipeline.format.manifest import Manifest
from pipeline.planning.job import Job, Task
from pipeline.publishing.commit import commit
from pipeline.runners.shipping import Contents, Parcel, keep, send
from pipeline.runners.worker_errors import relaying
from pipeline.workers.duplicates import take_fingerprints
from pipeline.workers.passes import settle_duplicates
from pipeline.workers.progress import progress_of
from pipeline.workers.shards import Progress, build_shards
from transforms.errors import TercetError

Step = Callable[[Job, Sequence[Task], Progress], list[Task]]


class BuildDataset(beam.PTransform):
    """From the planned tasks to a published dataset."""

    def __init__(self, job: Job, header: Manifest, tasks: Sequence[Task], fingerprint: bool, spread: bool) -> None:
        super().__init__()
        if spread:  # A cluster already runs a task on each core.
            job = replace(job, settings=replace(job.settings, workers=job.settings.workers or 1))
        self._contents = Contents(job, header, _bundles(tasks, spread))
        self._parcel = (send if spread else keep)(self._contents)
        self._fingerprint, self._spread = fingerprint, spread

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        parcel, spread = self._parcel, self._spread
        tasks = (
            start
            | "Number tasks" >> beam.Create(range(len(self._contents.bundles)), reshuffle=spread)
            | "Plan" >> beam.Map(_planned, parcel)
        )
        if self._fingerprint:
            tasks = (
                tasks
                | "Fingerprint" >> beam.Map(_run, parcel, take_fingerprints)
                | "Gather fingerprints" >> beam.GroupByKey()
                | "Find duplicates" >> beam.FlatMap(_settle, parcel, spread)
                # Not a Reshuffle, which Dask ignores: one worker would build every shard.
                | "Spread" >> beam.GroupByKey()
                | "Take tasks" >> beam.FlatMap(_values)
            )
        return (
            tasks
            | "Build shards" >> beam.Map(_run, parcel, build_shards)
            | "Gather receipts" >> beam.GroupByKey()
            | "Commit" >> beam.Map(_commit, parcel)
        )


def _bundles(tasks: Sequence[Task], spread: bool) -> list[list[Task]]:
    """One element for one machine, or one for each task. There is always one, so that the commit runs."""
    pending = [[task] for task in tasks if not task.receipt]
    return [[task for task in tasks if task.receipt], *pending] if spread else [list(tasks)]


def _planned(number: int, parcel: Parcel) -> Any:
    with relaying():
        return parcel.open().bundles[number]


def _run(tasks: Any, parcel: Parcel, step: Step) -> tuple[int, Any]:
    with relaying():
        job = parcel.open().job
        return 0, step(job, tasks, progress_of(job, tasks))


def _settle(gathered: Any, parcel: Parcel, spread: bool) -> list[tuple[int, Any]]:
    with relaying():
        tasks = settle_duplicates(parcel.open().job, _all_tasks(gathered, parcel))
    # A runner may repeat this step, when more shards are done, and mix the two results. So a task's key is its own.
    return [(task.unit.number, [task]) for task in tasks] if spread and tasks else [(0, tasks)]


def _commit(gathered: Any, parcel: Parcel) -> None:
    with relaying():
        contents = parcel.open()
        commit(contents.job, contents.header, _all_tasks(gathered, parcel))


def _values(group: Any) -> Any:
    return group[1]


def _all_tasks(gathered: Any, parcel: Parcel) -> list[Task]:
    """Each planned task once, whatever the runner has repeated."""
    tasks = {task.unit.number: task for bundle in _values(gathered) for task in bundle}
    if lost := sum(map(len, parcel.open().bundles)) - len(tasks):
        raise TercetError(f"the runner lost {lost:,} of the build's tasks, so nothing was published.")
    return list(tasks.values())
