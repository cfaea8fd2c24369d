"""What all the workers staged, gathered in the order of the dataset, and the manifest that records it."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from pipeline.format.manifest import FileEntry, InputDescription, InputEntry, Manifest, SkippedEntry, SplitEntry
from pipeline.format.receipts import StagedFile
from pipeline.format.shards import OUTPUT_TYPES, Draft
from pipeline.format.workspace import REJECTS, short
from pipeline.planning.job import Job
from pipeline.planning.plan import Outline, each_once
from pipeline.publishing.groups import dataset_stats, groups_of
from pipeline.publishing.warnings.dataset import severity_warnings, split_warnings
from pipeline.publishing.warnings.suspects import warn_of_groups
from pipeline.sources.surveyed import survey_notes
from pipeline.storage import Entry
from pipeline.workers import overlap
from pipeline.workers.shard_writer import Staged, StagedUnit
from transforms.fields import fold
from transforms.rows import statistics
from transforms.rows.columns import column_types, common_fields, convert
from transforms.rows.outcome import Outcome, add_outcome, new_outcome


@dataclass(frozen=True)
class Results:
    outline: Outline
    units: Sequence[StagedUnit]
    empty_shards: Sequence[StagedFile]  # For the splits that have no rows.

    @functools.cached_property
    def files(self) -> list[StagedFile]:
        return [*(file for unit in self.units for file in unit.files), *self.empty_shards]

    @property
    def private_files(self) -> frozenset[str]:
        """Those that the next build can use."""
        return self.outline.private_files.union(*(unit.private_files for unit in self.units))


def gather_results(job: Job, parts: Iterable[Staged]) -> Results:
    staged = list(parts)
    outline, units = staged[0].outline, [unit for part in staged for unit in part.units]
    if outline.units is not None:
        units = each_once(((unit.number, unit) for unit in units), outline.units)
    outline, units = _without_unreadable(outline, units)

    schemas = dict.fromkeys([outline.schema, *(unit.schema for unit in units)])
    if len(schemas) > 1:  # The bundles of a user's own pipeline need not have seen the same columns and types.
        common = pa.schema(common_fields(field for schema in schemas for field in schema).values())
        outline, units = replace(outline, schema=common), [_conformed(job, unit, common) for unit in units]

    filled = {file.get("folder") for unit in units for file in unit.files}
    drafts = (_draft(job, split, outline.schema) for split in outline.splits if split not in filled)
    return Results(outline, units, [draft.stage() for draft in drafts])


def make_manifest(job: Job, results: Results, places: Mapping[str, Entry]) -> Manifest:
    inputs = _by_input(results.units)
    total, groups = statistics.combine(outcome["stats"] for _, outcome in inputs), groups_of(inputs)
    has_labels = "score" in job.recipe.labels or bool(results.outline.ratings)
    warnings = warn_of_groups(groups, total.get("scores") if has_labels else None)
    shared = overlap.count(results.files, places, job.workspace.is_remote)
    manifest = Manifest(
        **job.header,
        skipped=list(results.outline.skipped),
        units=dict(unit.keys for unit in results.units if unit.keys),
        columns=column_types(results.outline.schema),
        counts=total["counts"],
        reasons=dict(Counter(total.get("reasons", {})).most_common()),
        splits={name: _split_entry(results.files, name, job.settings.output_type) for name in results.outline.splits},
        rejects=_file_entries(results.files, REJECTS, "parquet"),
        warnings=warnings,
        inputs=[_input_entry(description, outcome) for description, outcome in inputs],
        stats=dataset_stats(total, groups),
        overlap=shared.texts,
    )
    if shared.documents is not None:
        manifest["document_overlap"] = shared.documents
    manifest["warnings"] += split_warnings(manifest) + severity_warnings(manifest)
    manifest["notes"] = [*manifest["notes"], *survey_notes(description for description, _ in inputs)]
    if ratings := results.outline.ratings:
        manifest["ratings"] = ratings
        manifest["notes"] = [*manifest["notes"], *ratings["notes"]]
        manifest["warnings"] += ratings["warnings"]
    return manifest


def _without_unreadable(outline: Outline, units: Sequence[StagedUnit]) -> tuple[Outline, list[StagedUnit]]:
    """A file that fills several units is left out whole, even from those of them that could be read."""
    skipped = {
        one.identity: SkippedEntry(name=one.description["name"], message=one.fault)
        for unit in units
        for one in unit.inputs
        if one.fault
    }
    kept = []
    for unit in units:
        inputs = [one for one in unit.inputs if one.identity not in skipped]
        kept.append(replace(unit, inputs=inputs, files=unit.files if inputs else []))
    return replace(outline, skipped=(*outline.skipped, *skipped.values())), kept


def _conformed(job: Job, unit: StagedUnit, schema: pa.Schema) -> StagedUnit:
    if unit.schema == schema:
        return unit
    files = [file if file["folder"] == REJECTS else _rewritten(job, file, schema) for file in unit.files]
    return replace(unit, schema=schema, files=files)


def _rewritten(job: Job, shard: StagedFile, schema: pa.Schema) -> StagedFile:
    draft = _draft(job, shard["folder"], schema)
    with job.workspace.open_staged(shard) as stored:
        for batch in OUTPUT_TYPES[job.settings.output_type].batches(stored):
            found = dict(zip(map(fold, batch.schema.names), batch.columns, strict=True))
            arrays = [convert(found.get(fold(field.name), pa.nulls(len(batch))), field) for field in schema]
            draft.write(pa.RecordBatch.from_arrays(arrays, schema=schema))
    return draft.stage()


def _draft(job: Job, split: str, schema: pa.Schema) -> Draft:
    return Draft(job.workspace, split, schema, job.settings.output_type)


def _by_input(units: Sequence[StagedUnit]) -> list[tuple[InputDescription, Outcome]]:
    inputs: dict[int | str, tuple[InputDescription, Outcome]] = {}
    for one in (one for unit in units for one in unit.inputs):
        _, outcome = inputs.setdefault(one.identity, (one.description, new_outcome()))
        add_outcome(outcome, one.outcome)
    return list(inputs.values())


def _input_entry(description: InputDescription, outcome: Outcome) -> InputEntry:
    figures = outcome["stats"]
    entry = InputEntry(**description, counts=figures["counts"], reasons=figures.get("reasons", {}))
    if outcome["causes"]:
        entry["causes"] = outcome["causes"]
    if "with_special_tokens" in figures:
        entry["with_special_tokens"] = figures["with_special_tokens"]
    return entry


def _split_entry(files: Sequence[StagedFile], split: str, extension: str) -> SplitEntry:
    shards = _file_entries(files, split, extension)
    return SplitEntry(rows=sum(shard["rows"] for shard in shards), shards=shards)


def _file_entries(files: Sequence[StagedFile], folder: str, extension: str) -> list[FileEntry]:
    """A folder's files, named so that sorting them gives the order of the input."""
    own = [file for file in files if file.get("folder") == folder]
    digits = max(5, len(str(len(own))))
    return [
        FileEntry(
            path=f"{folder}/part-{place:0{digits}}-{short(file)}.{extension}",
            rows=file["rows"],
            bytes=file["bytes"],
            checksum=file["checksum"],
        )
        for place, file in enumerate(own)
    ]
