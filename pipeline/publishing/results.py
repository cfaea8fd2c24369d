"""Staged files and their figures become a manifest, which is judged by the gates and published."""

import contextlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from pipeline.config.options import Settings
from pipeline.format.lock import Lease
from pipeline.format.manifest import Manifest, seal
from pipeline.format.shards import Draft
from pipeline.format.workspace import FAILED, REJECTS, REPORT, Workspace, short
from pipeline.publishing import gates
from pipeline.publishing.report import render_report
from pipeline.publishing.swap import keep_failure, own_folders, prune, publish
from pipeline.workers import overlap
from transforms.errors import GateError, StoreError
from transforms.rows import statistics as stats
from transforms.rows.columns import column_types
from transforms.rows.rejects import EXAMPLES

Summary = dict[str, Any]


@dataclass
class Results:
    """What the workers produced, in the order of the dataset."""

    schema: pa.Schema
    splits: tuple[str, ...]
    files: list[dict[str, Any]] = field(default_factory=list)
    inputs: dict[object, tuple[dict[str, Any], stats.Stats]] = field(default_factory=dict)
    examples: dict[str, list[Any]] = field(default_factory=dict)
    receipts: dict[str, Any] = field(default_factory=dict)  # By key: those that a later build may reuse.

    def add(self, identity: object, description: dict[str, Any], outcome: Mapping[str, Any]) -> None:
        """Count some of an input's rows."""
        stats.add(self.inputs.setdefault(identity, (description, {}))[1], outcome["stats"])
        for reason, found in outcome["examples"].items():
            self.examples[reason] = (self.examples.get(reason, []) + found)[:EXAMPLES]


def conclude(
    lease: Lease, settings: Settings, header: Manifest, results: Results, previous: Manifest | None
) -> Summary:
    """Publish the dataset, unless the summary lists `failed_gates`."""
    workspace = lease.workspace
    filled = {file.get("folder") for file in results.files}
    files = results.files + [_empty_shard(workspace, settings, results, s) for s in results.splits if s not in filled]
    folders = own_folders(workspace)
    places = workspace.locate(folders)
    if any(short(file) not in places for file in files):
        raise StoreError(f"files were removed from {workspace.url} during the build. Run it again.")
    manifest = header | _figures(results, files, settings.output_type)
    manifest["warnings"] += gates.empty_split_warnings(manifest)
    manifest["overlap"] = overlap.count(files, places, workspace.is_remote)
    failed = gates.failures(manifest, previous, settings)
    report = render_report(manifest, previous, failed)
    if failed:
        unpublished = {name: {**split, "shards": []} for name, split in manifest["splits"].items()}
        keep_failure(workspace, seal(manifest | {"splits": unpublished, "failed_gates": failed}), report, places)
    else:
        publish(lease, seal(manifest), report, folders, places)
        with contextlib.suppress(OSError, StoreError):  # What is left is private, and the next build removes it.
            prune(workspace, manifest, results.receipts)

    home = workspace.at(FAILED) if failed else workspace.url
    names = {one["name"] for one in manifest["inputs"]}
    return {
        "out": workspace.url,
        **{key: manifest[key] for key in ("counts", "reasons", "overlap", "skipped", "warnings", "notes")},
        **dict.fromkeys(["tokens", "unknown", "empty_hyp"], 0) | manifest["stats"].get("totals", {}),
        "first_messages": {reason: examples[0]["message"] for reason, examples in manifest["examples"].items()},
        "splits": {name: split["rows"] for name, split in manifest["splits"].items()},
        "removed_inputs": [one["name"] for one in (previous or manifest)["inputs"] if one["name"] not in names],
        "output_type": settings.output_type,
        "rejects": f"{home}/{REJECTS}" if manifest["rejects"] else None,
        "report": f"{home}/{REPORT}",
        "failed_gates": failed,
    }


def passed(summary: Summary) -> Summary:
    """The summary, or a `GateError` that carries it."""
    if summary["failed_gates"]:
        rejects = f" The rejects are in {summary['rejects']}." if summary["rejects"] else ""
        causes = "; and ".join(summary["failed_gates"])
        raise GateError(f"nothing was published, because {causes}.{rejects} See {summary['report']}.", summary)
    return summary


def _empty_shard(workspace: Workspace, settings: Settings, results: Results, split: str) -> dict[str, Any]:
    return Draft(workspace, split, results.schema, settings.output_type).stage()


def _figures(results: Results, files: list[dict[str, Any]], output_type: str) -> Manifest:
    inputs = results.inputs.values()
    alignments = [(description["name"], figures.pop("alignment", {})) for description, figures in inputs]
    total = stats.combine(figures for _, figures in inputs)
    shards = {name: _entries(files, name, output_type) for name in results.splits}
    return {
        "columns": column_types(results.schema),
        "counts": total.pop("counts"),
        "reasons": dict(Counter(total.pop("reasons", {})).most_common()),
        "splits": {name: {"rows": sum(file["rows"] for file in own), "shards": own} for name, own in shards.items()},
        "rejects": _entries(files, REJECTS, "parquet"),
        "warnings": gates.misalignment_warnings(alignments),
        "inputs": [
            description | {"counts": figures["counts"], "reasons": figures.get("reasons", {})}
            for description, figures in inputs
        ],
        "stats": total,
        "examples": results.examples,
    }


def _entries(files: list[dict[str, Any]], folder: str, extension: str) -> list[dict[str, Any]]:
    """A folder's files, named so that sorting them gives the order of the input."""
    own = [file for file in files if file.get("folder") == folder]
    digits = max(5, len(str(len(own))))
    return [
        {"path": f"{folder}/part-{place:0{digits}}-{short(file)}.{extension}"}
        | {key: file[key] for key in ("rows", "bytes", "checksum")}
        for place, file in enumerate(own)
    ]
