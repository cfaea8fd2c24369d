"""Finds the work that an earlier build has already done."""

from collections.abc import Callable
from dataclasses import replace

from pipeline.format.receipts import Receipts
from pipeline.parallel import thread_map
from pipeline.planning.job import Job
from pipeline.planning.plan import Plan, Task


def with_receipts(job: Job, plan: Plan, key_of: Callable[[Task], str]) -> Plan:
    """Begin a step: each task whose key has a sound receipt is done already."""
    receipts = Receipts(job.workspace)

    def look_up(task: Task) -> Task:
        receipt = None if task.unreadable else receipts.find(key_of(task))
        return replace(task, receipt=receipt, reused=receipt is not None)

    return Plan(plan.outline, tuple(thread_map(look_up, plan.tasks, job.workspace.is_remote)))
