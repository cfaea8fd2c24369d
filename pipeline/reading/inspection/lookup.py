"""Finds a dataset's summary, rows and rejects. The results are plain values, ready for JSON."""

import functools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.format.manifest import UNNAMED, InputEntry, Manifest, read_manifest
from pipeline.format.places import Place, place_of_reject, reject_name
from pipeline.format.workspace import FAILED, MANIFEST, REPORT, Workspace
from pipeline.reading.inspection.found import (
    Combination,
    Overview,
    Record,
    Reject,
    RejectedRecord,
    Rejects,
    Row,
    Unstored,
    UnstoredRecord,
    WrittenRecord,
)
from pipeline.reading.inspection.marks import describe_marks
from pipeline.reading.inspection.segments import describe_other_formats, describe_segments
from pipeline.reading.loader.shard import Shard, blaming_damage
from pipeline.reading.loader.split import Split
from pipeline.storage import absolute, with_slashes
from transforms.arrays.ragged import numpy_of, strings_of
from transforms.errors import ConfigError, listing, suggestion
from transforms.fields import HYP_INDEX, REF_INDEX
from transforms.rows.splits import DEFAULT_SPLIT
from transforms.rows.statistics import Stats, combine


@dataclass(frozen=True)
class Build:
    """A published dataset, or what is kept of a build that failed a gate."""

    workspace: Workspace
    manifest: Manifest
    later_failure: str | None  # Where a build that failed since is kept.

    @property
    def failed_gates(self) -> list[str]:
        return self.manifest.get("failed_gates", [])

    @functools.cached_property
    def inputs_by_name(self) -> dict[str, list[InputEntry]]:
        inputs: dict[str, list[InputEntry]] = {}
        for one in self.manifest["inputs"]:
            inputs.setdefault(one["name"], []).append(one)
        return inputs


def find_build(out: str, failed: bool) -> Build:
    """The failed build if that is asked for, or if there is no other."""
    published = Workspace(absolute(out))
    failure = Workspace(published.at(FAILED))
    has_published, has_failure = _has_manifest(published), _has_manifest(failure)
    if has_failure and (failed or not has_published):
        return Build(failure, read_manifest(failure), None)
    build = Build(published, read_manifest(published), failure.url if has_failure else None)
    if failed and not build.failed_gates:
        raise ConfigError(f"no build of {out} has failed a gate since it was published. Leave out --failed.")
    return build


def overview(build: Build) -> Overview:
    manifest, stats = build.manifest, build.manifest["stats"]
    return Overview(
        out=build.workspace.url,
        recipe=manifest["recipe"],
        tokenizer=manifest["tokenizer"],
        columns=manifest["columns"],
        counts=manifest["counts"],
        reasons=manifest["reasons"],
        ratings=manifest["ratings"]["counts"] if "ratings" in manifest else None,
        overlap=manifest["overlap"],
        inputs=manifest["inputs"],
        splits={name: split["rows"] for name, split in manifest["splits"].items()},
        totals=stats.get("totals", {}),
        segments=stats.get("segments", {}),
        pairs=stats.get("pairs", {}),
        systems=stats.get("systems", {}),
        skipped=manifest["skipped"],
        warnings=manifest["warnings"],
        notes=manifest["notes"],
        report=build.workspace.at(REPORT),
        failed_gates=build.failed_gates,
        later_failure=build.later_failure,
    )


def row(build: Build, split_name: str | None, index: int) -> WrittenRecord:
    if build.failed_gates:
        raise ConfigError("this build failed a gate, so only its rejects were kept. Use --rejects or --origin.")
    splits = build.manifest["splits"]
    default = DEFAULT_SPLIT if DEFAULT_SPLIT in splits else next(iter(splits))
    split = Split.of(build.workspace, build.manifest, split_name or default)
    try:
        values = split[index]
    except IndexError as error:
        raise ConfigError(f"{error}. Rows count from 0.") from None
    with blaming_damage(split.shards):
        return _written(build, split.name, index % len(split), values)


def origin(build: Build, place: str) -> Record:
    """What became of one record of an input."""
    file, _, digits = place.rpartition(":")
    if not file or not digits.isdecimal():
        raise ConfigError(f"--origin takes FILE:ROW, such as scores.tsv:0, not {place!r}.")
    name, number = _input_name(build.manifest, file), int(digits)
    if name == UNNAMED:
        raise ConfigError("these rows were written with no origin. Use --row or --rejects.")
    inputs = build.inputs_by_name[name]
    expands = any("candidates" in one or "all_references" in one for one in inputs)
    read = max(cast(int, one.get("read_as", {}).get("lines", one["counts"]["read"])) for one in inputs)
    # In a user's own pipeline rows can be filtered out before they are counted, so the count proves nothing.
    counted = "file_type" in inputs[0]
    counts_records = not expands or inputs[0]["file_type"] == "aligned"  # A table's count is of its rows.
    if counted and counts_records and number >= read:
        raise ConfigError(f"{name} has {read:,} records, counted from 0, so there is no record {number}.")

    if stored := _stored(build, name, number):
        if expands:
            stored["combinations"] = _combinations(build, name, number)
        return stored
    if not counts_records and not build.failed_gates:
        if not any(one["counts"]["duplicates"] for one in inputs):
            raise ConfigError(f"{name} has no record {number}. They are counted from 0.")
        return UnstoredRecord(status="duplicate or absent", origin_file=name, origin_row=number)
    if not counted:
        return UnstoredRecord(status="absent", origin_file=name, origin_row=number)
    status: Unstored = "unpublished" if build.failed_gates else _why_left_out(inputs)
    return UnstoredRecord(status=status, origin_file=name, origin_row=number)


def _stored(build: Build, name: str, number: int) -> WrittenRecord | RejectedRecord | None:
    """The record's first reject, or else its first row."""
    for _, values in _find(_reject_shards(build), name, number):
        return RejectedRecord(status="rejected", **_readable(build, values))
    for split in build.manifest["splits"]:
        for index, values in _find(Split.of(build.workspace, build.manifest, split).shards, name, number):
            return _written(build, split, index, values)
    return None


def _combinations(build: Build, name: str, number: int) -> list[Combination]:
    def combination(values: Row, split: str | None, index: int | None, reason: str | None) -> Combination:
        hyp_index, ref_index = values.get(HYP_INDEX), values.get(REF_INDEX)
        return Combination(hyp_index=hyp_index, ref_index=ref_index, split=split, index=index, reason=reason)

    rejected = _find(_reject_shards(build), name, number)
    found = [combination(values, None, None, values["reason"]) for _, values in rejected]
    for split in build.manifest["splits"]:
        written = _find(Split.of(build.workspace, build.manifest, split).shards, name, number)
        found += [combination(values, split, index, None) for index, values in written]
    return sorted(found, key=lambda one: (one["hyp_index"] or 0, one["ref_index"] or 0))


def _why_left_out(inputs: Iterable[InputEntry]) -> Unstored:
    """A dataset has only the counts of such records, which tell why unless an input has two kinds."""
    counts = combine(Stats(counts=one["counts"]) for one in inputs)["counts"]
    if counts["merged"]:
        return "merged or duplicate" if counts["duplicates"] else "merged"
    if counts["unrated"]:
        return "unrated or duplicate" if counts["duplicates"] else "unrated"
    return "duplicate"


def rejects(build: Build, reason: str | None, limit: int | None) -> Rejects:
    """The first `limit` rejects, or all."""
    reasons = build.manifest["reasons"]
    if reason and reasons and reason not in reasons:
        raise ConfigError(f"no row was rejected as {reason!r}. {suggestion(reason, reasons)}")
    rows: list[Reject] = []
    for batch in _reject_batches(build):
        if reason:
            batch = batch.filter(pc.equal(batch["reason"], strings_of([reason])[0]))
        if limit:
            batch = batch[: limit - len(rows)]
        rows += [_readable(build, values) for values in batch.to_pylist()]
        if len(rows) == limit:
            break
    count = reasons.get(reason, 0) if reason else sum(reasons.values())
    return Rejects(count=count, reasons=reasons, rejects=rows)


def _has_manifest(workspace: Workspace) -> bool:
    return workspace.store.stat(workspace.at(MANIFEST)) is not None


def _written(build: Build, split: str, index: int, values: Row) -> WrittenRecord:
    described = describe_segments(build.manifest, values)
    return WrittenRecord(
        status="written",
        split=split,
        index=index,
        origin_file=values["origin_file"],
        origin_row=values["origin_row"],
        segments=described.segments,
        other_formats=describe_other_formats(build.manifest, values),
        undecoded=described.undecoded,
        marks=describe_marks(build.manifest, values, described.segments, described.decoder),
        row=values,
    )


def _input_name(manifest: Manifest, file: str) -> str:
    """The input that is called this, or lies at this path, or whose name ends so."""
    names = [one["name"] for one in manifest["inputs"]] + [one["name"] for one in manifest["skipped"]]
    names = list(dict.fromkeys(names))
    matches = (
        [name for name in names if name == file]
        or [name for name in names if absolute(name) == absolute(file)]
        or [name for name in names if name.endswith(f"/{with_slashes(os.path.normpath(file))}")]
    )
    if len(matches) > 1:
        raise ConfigError(f"{file} could be {listing(matches)}. Give more of its path.")
    if not matches:
        raise ConfigError(f"{file} is not among this dataset's inputs: {listing(names)}.")
    for skipped in manifest["skipped"]:
        if skipped["name"] == matches[0]:
            raise ConfigError(f"no row of {file} was read, because the build skipped {skipped['message']}")
    return matches[0]


def _find(shards: Iterable[Shard], name: str, number: int) -> Iterator[tuple[int, Row]]:
    """The index and the values of each row with this origin."""
    stored_name, passed = strings_of([name])[0].as_py(), 0
    for shard in shards:
        for batch in shard.batches():
            for place in np.flatnonzero(numpy_of(batch["origin_row"]) == number).tolist():
                if batch["origin_file"][place].as_py() == stored_name:
                    yield passed + place, batch[place : place + 1].to_pylist()[0]
            passed += len(batch)


def _reject_shards(build: Build) -> Iterator[Shard]:
    for file in build.manifest["rejects"]:
        yield Shard.of(build.workspace, file)


def _reject_batches(build: Build) -> Iterator[pa.RecordBatch]:
    for shard in _reject_shards(build):
        yield from shard.batches()


def _readable(build: Build, reject: Row) -> Reject:
    record = reject["record"].decode(errors="backslashreplace")
    name = reject["origin_file"] or UNNAMED
    places = {place_of_reject(one, reject) for one in build.inputs_by_name.get(name, [])}
    # One system's output can be in two inputs, with other files aligned to it.
    place = places.pop() if len(places) == 1 else Place(name, reject["line"])
    return cast(Reject, reject | {"record": record, "place": reject_name(place, reject)})
