"""The summary of a build: what `build` returns, `--json` prints and the commit emits."""

from collections import Counter
from typing import NotRequired, TypedDict

from pipeline.format.manifest import Manifest, RatingCounts, SkippedEntry
from pipeline.format.workspace import FAILED, REJECTS, REPORT, Workspace
from pipeline.publishing.blame import BlamedCause, blamed_files
from pipeline.publishing.groups import group_name
from pipeline.publishing.results import Results
from pipeline.workers.shard_writer import StagedUnit
from transforms.errors import GateError
from transforms.rows.statistics import Counts

MOST_EMPTY = 3


class ShardCounts(TypedDict):
    built: int
    reused: int


class Summary(TypedDict):
    out: str
    counts: Counts
    reasons: dict[str, int]
    overlap: int
    document_overlap: NotRequired[int]
    skipped: list[SkippedEntry]
    warnings: list[str]
    notes: list[str]
    tokens: int
    unknown: int
    empty_hyp: int
    empty_hyp_in: dict[str, int]  # By pair and system, where rows name them: those with the most.
    first_messages: dict[str, str]  # By reject reason.
    first_places: dict[str, str]  # Where the records of those messages are.
    splits: dict[str, int]
    removed_inputs: list[str]
    output_type: str
    rejects: str | None
    report: str
    failed_gates: list[str]
    shards: ShardCounts
    rebuilt: dict[str, int]  # The shards that were built, by the reason for it.
    ratings: NotRequired[RatingCounts]
    job: NotRequired[str]  # Its id on Dataflow.
    seconds: NotRequired[float]


class Submission(TypedDict):
    """What is known of a job that is not waited for."""

    out: str
    job: NotRequired[str]
    seconds: NotRequired[float]


def summarize(
    workspace: Workspace, manifest: Manifest, previous: Manifest | None, results: Results, failed_gates: list[str]
) -> Summary:
    home = workspace.at(FAILED) if failed_gates else workspace.url
    totals = manifest["stats"].get("totals", {})
    names = {one["name"] for one in manifest["inputs"]} | {one["name"] for one in manifest["skipped"]}
    firsts = _first_rejects(manifest)
    earlier_names = [one["name"] for one in previous["inputs"]] if previous else []
    rebuilt = _rebuilt(manifest, previous, results)
    summary = Summary(
        out=workspace.url,
        counts=manifest["counts"],
        reasons=manifest["reasons"],
        overlap=manifest["overlap"],
        skipped=manifest["skipped"],
        warnings=manifest["warnings"],
        notes=manifest["notes"],
        tokens=totals.get("tokens", 0),
        unknown=totals.get("unknown", 0),
        empty_hyp=totals.get("empty_hyp", 0),
        empty_hyp_in=_most_empty(manifest),
        first_messages={reason: first.example["message"] for reason, first in firsts.items()},
        first_places={reason: first.place for reason, first in firsts.items()},
        splits={name: split["rows"] for name, split in manifest["splits"].items()},
        removed_inputs=[name for name in earlier_names if name not in names],
        output_type=manifest["recipe"]["output_type"],
        rejects=f"{home}/{REJECTS}" if manifest["rejects"] else None,
        report=f"{home}/{REPORT}",
        failed_gates=failed_gates,
        shards=ShardCounts(built=rebuilt.total(), reused=sum(_shards(unit) for unit in results.units if unit.reused)),
        rebuilt=dict(rebuilt),
    )
    if "document_overlap" in manifest:
        summary["document_overlap"] = manifest["document_overlap"]
    if "ratings" in manifest:
        summary["ratings"] = manifest["ratings"]["counts"]
    return summary


def passed(summary: Summary) -> Summary:
    """The summary, or a `GateError` that carries it."""
    if summary["failed_gates"]:
        rejects = f" The rejects are in {summary['rejects']}." if summary["rejects"] else ""
        causes = "; and ".join(summary["failed_gates"])
        raise GateError(f"nothing was published, because {causes}.{rejects} See {summary['report']}.", summary)
    return summary


def _first_rejects(manifest: Manifest) -> dict[str, BlamedCause]:
    firsts: dict[str, BlamedCause] = {}
    causes = (cause for file in blamed_files(manifest["inputs"]) for cause in file.causes)
    # One that names no column can be a sound record, rejected with the rest of its rating.
    for cause in sorted(causes, key=lambda cause: cause.example["column"] is None):
        firsts.setdefault(cause.example["reason"], cause)
    return firsts


def _most_empty(manifest: Manifest) -> dict[str, int]:
    stats = manifest["stats"]
    by_pair = stats.get("systems") or {pair: {"": entry} for pair, entry in stats.get("pairs", {}).items()}
    empty = Counter[str]()
    for pair, systems in by_pair.items():
        for system, entry in systems.items():
            if entry.get("empty") and (name := group_name(pair, system)):
                empty[name] += entry["empty"]
    return dict(empty.most_common(MOST_EMPTY))


def _shards(unit: StagedUnit) -> int:
    return sum(file.get("folder", REJECTS) != REJECTS for file in unit.files)


def _rebuilt(manifest: Manifest, previous: Manifest | None, results: Results) -> Counter[str]:
    built = [unit for unit in results.units if _shards(unit) and not unit.reused]
    explain = _Explainer(manifest, previous, results.outline.passes) if previous else None
    reasons = Counter[str]()
    for unit in built:
        reasons[explain.why_built(unit) if explain else "first build"] += _shards(unit)
    return reasons


class _Explainer:
    """Tells why a unit was not reused, from what differs between two manifests."""

    def __init__(self, manifest: Manifest, previous: Manifest, passes: tuple[str, ...]) -> None:
        self._of_all = _change_to_all_units(manifest, previous)
        self._contents = {one["name"]: one.get("content") for one in previous["inputs"]}
        self._input_keys = {one.get("key") for one in previous["inputs"]}
        self._task_keys, self._passes = previous["units"], passes

    def why_built(self, unit: StagedUnit) -> str:
        if unit.keys is None:
            return "WriteDataset reuses nothing"
        if self._of_all:
            return self._of_all
        inputs, (unit_key, task_key) = [one.description for one in unit.inputs], unit.keys
        if any(one["name"] not in self._contents for one in inputs):
            return "new input"
        if any(one["content"] != self._contents[one["name"]] for one in inputs):
            return "input changed"
        if any(one["key"] not in self._input_keys for one in inputs):
            return "input options changed"
        if unit_key not in self._task_keys:
            return "inputs that share its shard changed"
        if self._task_keys[unit_key] != task_key:
            return f"{' or '.join(self._passes)} changed"
        return "missing or damaged"


def _change_to_all_units(manifest: Manifest, previous: Manifest) -> str | None:
    before = previous["recipe"]
    # An option that an earlier version lacked comes with a change of code.
    shared = [name for name in manifest["recipe"] if name in before and name != "tokenizer"]
    options = [name for name in shared if before[name] != manifest["recipe"][name]]
    if options:
        return f"recipe changed ({', '.join(options)})"
    if manifest["tokenizer"]["hash"] != previous["tokenizer"]["hash"]:
        return "tokenizer changed"
    if manifest["code"] != previous["code"]:
        return "code changed"
    if manifest["columns"] != previous["columns"]:
        return "columns changed"
    if (len(manifest["splits"]) > 1) != (len(previous["splits"]) > 1):
        return "splits changed"
    return None
