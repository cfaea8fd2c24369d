"""The last step of a build: the staged shards are judged by the gates, and become the dataset."""

import contextlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TypedDict

from pipeline.format.lock import Lease, locked
from pipeline.format.manifest import find_manifest
from pipeline.format.ownership import own_folders
from pipeline.format.workspace import note, short
from pipeline.planning.job import Job
from pipeline.publishing import gates
from pipeline.publishing.report.page import render_report
from pipeline.publishing.results import gather_results, make_manifest
from pipeline.publishing.summary import Summary, passed, summarize
from pipeline.publishing.swap import keep_failure, prune, publish
from pipeline.workers.shard_writer import Staged
from transforms.errors import StoreError


class LastCommit(TypedDict):
    """How the summary reaches a launcher, which cannot read a pipeline's output."""

    token: str
    listing_key: str
    summary: Summary


def commit(job: Job, *staged: Staged) -> Summary:
    """Publish what all the workers have staged. A failed gate is a `GateError`."""
    if job.lease is None:  # A build that has run meanwhile can make this fail, but cannot be mixed with it.
        with locked(job.workspace) as lease:
            return passed(_commit(job, lease, staged))
    summary = recall_summary(job)  # A runner may run this step twice.
    if summary is None:
        with job.lease.kept_alive():
            summary = _commit(job, job.lease, staged)
    if job.lease.detached:
        job.lease.release()
    return passed(summary)


def recall_summary(job: Job) -> Summary | None:
    """The summary of this very job, if it has been committed."""
    last = last_commit(job)
    return last["summary"] if last and job.lease and last["token"] == job.lease.token else None


def last_commit(job: Job) -> LastCommit | None:
    return job.workspace.recall("summary")


def _commit(job: Job, lease: Lease, staged: Iterable[Staged]) -> Summary:
    workspace = job.workspace
    previous, results = find_manifest(workspace), gather_results(job, staged)
    folders = own_folders(workspace)
    places = workspace.locate(folders)
    if any(short(file) not in places for file in results.files):
        raise workspace.files_removed()
    manifest = make_manifest(job, results, places)
    failed = gates.failures(manifest, previous, job.settings)
    report = render_report(manifest, previous, failed, workspace.url, datetime.now(UTC))
    if failed:
        keep_failure(lease, manifest, failed, report, places)
    else:
        publish(lease, manifest, report, folders, places, job.settings.keep_builds)
        with contextlib.suppress(OSError, StoreError):  # What is left is private, and the next build removes it.
            prune(lease, manifest, results.private_files)
    summary = summarize(workspace, manifest, previous, results, failed)
    lease.write(note("summary", LastCommit(token=lease.token, listing_key=job.listing_key, summary=summary)))
    return summary
