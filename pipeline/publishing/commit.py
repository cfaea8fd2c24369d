"""The last step of a build: its tasks' receipts are gathered, and the dataset is published."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pipeline.format.manifest import Manifest, find_manifest
from pipeline.format.workspace import REJECTS
from pipeline.planning.job import Job, Task, spread_unreadable
from pipeline.planning.reuse import explainer
from pipeline.publishing.results import Results, Summary, conclude, passed
from pipeline.workers.duplicates import fingerprint_key


def commit(job: Job, header: Manifest, finished: Iterable[Task]) -> Summary:
    """`header` is the part of the manifest that was known before any row was read. A failed gate is a `GateError`."""
    summary = recall_summary(job)  # A runner may run this step twice.
    if not summary:
        with job.lease.kept_alive():
            summary = _commit(job, header, spread_unreadable(finished))
        job.workspace.remember("summary", {"token": job.lease.token, "summary": summary})
    if job.lease.detached:
        job.lease.release()
    return passed(summary)


def recall_summary(job: Job) -> Summary | None:
    stored = job.workspace.recall("summary")
    return stored["summary"] if stored and stored["token"] == job.lease.token else None


def _commit(job: Job, header: Manifest, tasks: Sequence[Task]) -> Summary:
    previous, results = find_manifest(job.workspace), Results(job.schema, job.splits)
    explain = explainer(header, job, previous)
    skipped, rebuilt, reused = {}, Counter[str](), 0
    for task in tasks:
        assert task.receipt
        for number, (piece, outcome) in enumerate(zip(task.unit.pieces, task.receipt["pieces"], strict=True)):
            if number in task.unreadable:
                skipped[piece.input.number] = {"name": piece.input.source.name, "message": task.unreadable[number]}
            else:
                results.add(piece.input.number, piece.input.describe(), outcome)
        # A file that fills several units is left out whole, even those of them that could be read.
        files = task.receipt["files"] if len(task.unreadable) < len(task.unit.pieces) else []
        results.files += files
        results.receipts[task.key] = task.receipt
        if job.settings.dedupe:
            results.receipts[fingerprint_key(task)] = job.workspace.recall(f"receipts/{fingerprint_key(task)}")
        shards = sum(file.get("folder", REJECTS) != REJECTS for file in files)
        if task.reused:
            reused += shards
        elif shards:
            rebuilt[explain(task)] += shards
    units = {task.unit.key: task.key for task in tasks}
    header = header | {"skipped": [*header["skipped"], *skipped.values()], "units": units}
    summary = conclude(job.lease, job.settings, header, results, previous)
    return summary | {"shards": {"built": rebuilt.total(), "reused": reused}, "rebuilt": dict(rebuilt)}
