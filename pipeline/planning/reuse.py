"""Finds the work that an earlier build has already done, and says why the rest is done again."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pipeline.format.workspace import RECEIPTS, Workspace, is_intact, short
from pipeline.parallel import thread_map
from pipeline.planning.job import Job, Task
from pipeline.publishing.swap import own_folders
from transforms.rows.columns import column_types


def with_receipts(workspace: Workspace, tasks: Sequence[Task], key_of: Callable[[Task], str]) -> list[Task]:
    """The tasks, with a receipt on each whose files are all there and undamaged."""
    receipts = workspace.files(RECEIPTS)
    if not receipts:
        return list(tasks)
    places = workspace.locate(own_folders(workspace))
    # An object that still has the tag it was committed with need not be downloaded.
    tags = (workspace.is_remote and workspace.recall("tags")) or {}

    def is_sound(file: dict[str, Any]) -> bool:
        entry = places.get(short(file))
        return entry is not None and (tags.get(entry.url) == entry.tag or is_intact(entry, file))

    def look_up(task: Task) -> Task:
        key = key_of(task)
        known = f"{key}.json" in receipts and not task.unreadable
        receipt = workspace.recall(f"receipts/{key}") if known else None
        usable = receipt and all(map(is_sound, receipt["files"]))
        return dataclasses.replace(task, receipt=receipt, reused=True) if usable else task

    return thread_map(look_up, tasks, workspace.is_remote)


def explainer(manifest: Mapping[str, Any], job: Job, previous: Mapping[str, Any] | None) -> Callable[[Task], str]:
    """Gives the reason that a task was not reused, from what differs between two manifests."""
    if not previous:
        return lambda _: "first build"
    options = [
        name
        for name, value in manifest["recipe"].items()
        if name != "tokenizer" and previous["recipe"].get(name) != value
    ]
    general = {
        f"recipe changed ({', '.join(options)})": bool(options),
        "tokenizer changed": manifest["tokenizer"]["hash"] != previous["tokenizer"]["hash"],
        "code changed": manifest["code"] != previous["code"],
        "columns changed": column_types(job.schema) != previous["columns"],
        "splits changed": (len(job.splits) > 1) != (len(previous["splits"]) > 1),
    }
    contents = {one["name"]: one.get("content") for one in previous["inputs"]}
    keys, units = {one.get("key") for one in previous["inputs"]}, previous["units"]

    def explain(task: Task) -> str:
        inputs = [piece.input for piece in task.unit.pieces]
        particular = {
            "new input": any(one.source.name not in contents for one in inputs),
            "input changed": any(contents.get(one.source.name) != one.content for one in inputs),
            "input options changed": any(one.key not in keys for one in inputs),
            "inputs that share its shard changed": task.unit.key not in units,
            "duplicates changed": units.get(task.unit.key) != task.key,
        }
        return next((reason for reason, holds in (general | particular).items() if holds), "missing or damaged")

    return explain
