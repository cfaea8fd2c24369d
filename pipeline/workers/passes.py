"""The steps of a build as plain functions on tasks. `graph` joins them into a Beam pipeline."""

from collections.abc import Iterable, Sequence

from pipeline.planning.job import Job, Task
from pipeline.planning.plan import Unit
from pipeline.planning.reuse import with_receipts
from pipeline.workers.duplicates import find_duplicates, fingerprint_key


def first_tasks(job: Job, units: Sequence[Unit]) -> tuple[list[Task], bool]:
    """A task for each unit, with what can be reused, and whether fingerprints have yet to be taken."""
    tasks = [Task(unit) for unit in units]
    if not job.settings.dedupe:
        return with_receipts(job.workspace, tasks, lambda task: task.key), False
    tasks = with_receipts(job.workspace, tasks, fingerprint_key)
    return (settle_duplicates(job, tasks), False) if all(task.receipt for task in tasks) else (tasks, True)


def settle_duplicates(job: Job, fingerprinted: Iterable[Task]) -> list[Task]:
    with job.lease.kept_alive():
        return with_receipts(job.workspace, find_duplicates(job, list(fingerprinted)), lambda task: task.key)
