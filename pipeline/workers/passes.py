"""Passes: work on all the units that has to be done before any shard can be built, such as finding duplicates.

A pass *scans* each unit into some staged files, and then *settles* on one worker what they mean together. What it finds
for a unit is a table, whose checksum enters that unit's key. So a unit is built again just when its finding changes.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import pyarrow as pa

from pipeline.format.receipts import Receipt, Receipts, keep_receipt, private_names
from pipeline.planning.job import Job
from pipeline.planning.plan import Finding, Plan, Task
from pipeline.planning.reuse import with_receipts
from pipeline.planning.units import Batch
from pipeline.workers.findings import stage_table
from pipeline.workers.unit_stream import StreamMaker, run_tasks
from transforms.cache import digest


@dataclass(frozen=True)
class Pass:
    name: str  # `Job.passes` says whether a job needs it.
    scanner: StreamMaker
    # From the whole plan, whose receipts are the scans', to units' numbers and their findings.
    settle: Callable[[Job, Plan], Iterable[tuple[int, pa.Table]]]
    # From a batch and the rows of its unit's finding that are about it, to the batch that later steps get.
    apply: Callable[[Batch, pa.Table], Batch]

    def scan_key(self, task: Task) -> str:
        return digest(self.name, task.key)


def run_pass(job: Job, plan: Plan, this: Pass) -> Plan:
    if this.name not in job.passes:
        return plan
    return settle(job, [scan(job, reuse_scans(job, plan, this), this)], this)


def reuse_scans(job: Job, plan: Plan, this: Pass) -> Plan:
    return with_receipts(job, plan, this.scan_key)


def scan(job: Job, share: Plan, this: Pass) -> Plan:
    return run_tasks(job, share, this.scanner, this.scan_key)


def settle(job: Job, shares: Iterable[Plan], this: Pass) -> Plan:
    plan = Plan.joined(shares)
    key = digest(this.name, job.header["code"], [(task.key, sorted(task.unreadable)) for task in plan.tasks])
    receipt = Receipts(job.workspace).find(key)
    if receipt is None:
        receipt = Receipt(files=[], outcomes=[])
        for unit, table in this.settle(job, plan):
            receipt["files"].append({**stage_table(job.workspace, this.name, table), "unit": unit})
        keep_receipt(job.workspace, key, receipt)

    findings = {file["unit"]: (Finding(file, this.apply),) for file in receipt["files"]}

    def settled(task: Task) -> Task:
        assert task.receipt is not None
        private_files = task.private_files | private_names(this.scan_key(task), task.receipt)
        return Task(task.unit, task.findings + findings.get(task.unit.number, ()), task.unreadable, private_files)

    outline = plan.outline
    passes, private_files = (*outline.passes, this.name), outline.private_files | {f"{key}.json"}
    return Plan(replace(outline, passes=passes, private_files=private_files), tuple(map(settled, plan.tasks)))
