"""Passes: work on all the units that has to be done before any shard can be built, such as finding duplicates.

A pass *scans* each unit into some staged files, and then *settles* on one worker what they mean together. What it finds
for a unit is a table, whose checksum enters that unit's key. So a unit is built again just when its finding changes.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import pyarrow as pa

from pipeline.format.manifest import RatingsEntry
from pipeline.format.receipts import Receipt, Receipts, keep_receipt, private_names
from pipeline.planning.job import Job
from pipeline.planning.plan import Finding, Plan, Task
from pipeline.planning.reuse import with_receipts
from pipeline.planning.units import Batch
from pipeline.workers.findings import stage_finding
from pipeline.workers.unit_stream import UnitStream, run_tasks
from transforms.cache import digest


@dataclass(frozen=True)
class Settlement:
    findings: Iterable[tuple[int, pa.RecordBatch]]  # With the numbers of their units.
    ratings: RatingsEntry | None = None


@dataclass(frozen=True)
class Pass:
    """Each of the functions below leaves a plan as it is, unless `needed_passes` has named the pass."""

    name: str
    scanner: type[UnitStream]
    settle: Callable[[Job, Plan], Settlement]  # Is given the whole plan, whose receipts are the scans'.
    # From a batch and the rows of its unit's finding that are about it, to the batch that later steps get.
    apply: Callable[[Job, Batch, pa.RecordBatch], Batch]
    may_be_needed: Callable[[Job], bool]  # If not, which is known before the survey, the graph is spared its steps.
    other_inputs: Callable[[Job], object] | None = None  # Changes with whatever `settle` reads beside the scans.

    def scan_key(self, task: Task) -> str:
        return digest(self.name, task.key)

    def is_needed(self, plan: Plan) -> bool:
        return self.name in plan.outline.needed_passes


def run_pass(job: Job, plan: Plan, this: Pass) -> Plan:
    return settle(job, [scan(job, reuse_scans(job, plan, this), this)], this) if this.is_needed(plan) else plan


def reuse_scans(job: Job, plan: Plan, this: Pass) -> Plan:
    return with_receipts(job, plan, this.scan_key) if this.is_needed(plan) else plan


def scan(job: Job, share: Plan, this: Pass) -> Plan:
    return run_tasks(job, share, this.scanner, this.scan_key) if this.is_needed(share) else share


def settle(job: Job, shares: Iterable[Plan], this: Pass) -> Plan:
    plan = Plan.joined(shares)
    if not this.is_needed(plan):
        return plan
    scans = [(task.key, sorted(task.unreadable)) for task in plan.tasks]
    key = digest(this.name, job.header["code"], scans, this.other_inputs and this.other_inputs(job))
    receipt = Receipts(job.workspace).find(key) or _settle_anew(job, plan, this, key)
    findings = {file["unit"]: (Finding(file, this.apply),) for file in receipt["files"]}

    def settled(task: Task) -> Task:
        assert task.receipt is not None
        scanned = {number for number, piece in enumerate(task.unit.pieces) if this.scanner.wants(piece.input)}
        return Task(
            unit=task.unit,
            findings=task.findings + findings.get(task.unit.number, ()),
            unreadable=task.unreadable,
            private_files=task.private_files | private_names(this.scan_key(task), task.receipt),
            scanned=task.scanned | scanned,
        )

    outline = replace(
        plan.outline,
        passes=(*plan.outline.passes, this.name),
        private_files=plan.outline.private_files | {f"{key}.json"},
        ratings=receipt.get("ratings", plan.outline.ratings),
    )
    return Plan(outline, tuple(map(settled, plan.tasks)))


def _settle_anew(job: Job, plan: Plan, this: Pass, key: str) -> Receipt:
    settlement, receipt = this.settle(job, plan), Receipt(files=[], outcomes=[])
    for unit, rows in settlement.findings:
        receipt["files"].append({**stage_finding(job.workspace, this.name, rows), "unit": unit})
    if settlement.ratings:
        receipt["ratings"] = settlement.ratings
    keep_receipt(job.workspace, key, receipt)
    return receipt
