"""Checks a dataset against its manifest."""

import json
import os

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.format.datasets_files import datasets_files
from pipeline.format.manifest import FileEntry, Manifest, data_files, read_manifest
from pipeline.format.shards import OUTPUT_TYPES
from pipeline.format.workspace import PART, REJECTS, Workspace, is_intact, mapped
from pipeline.parallel import thread_map
from pipeline.storage import Entry, absolute
from transforms.errors import TercetError, listing
from transforms.recipe import MIXED, Recipe
from transforms.rows.token_labels import HYP_OFFSETS, LABEL_IDS


def verify(out: str | os.PathLike[str]) -> tuple[int, int]:
    """The numbers of files and of rows. Raises `TercetError`, naming the faults, unless the dataset is whole."""
    workspace = Workspace(absolute(out))
    manifest = read_manifest(workspace)
    files = list(data_files(manifest))
    present: dict[str, Entry] = {}
    for folder in [*manifest["splits"], REJECTS]:
        present |= {f"{folder}/{name}": entry for name, entry in workspace.files(folder).items()}

    findings = thread_map(lambda file: _fault_in(file, present.get(file["path"]), manifest), files, workspace.is_remote)
    faults = [fault for fault in findings if fault]
    unlisted = present.keys() - {file["path"] for file in files}
    faults += [f"{path} is not in the manifest" for path in unlisted if PART.search(path)]
    for path, content in datasets_files(manifest).items():
        if workspace.read_json(path) != json.loads(content):
            faults.append(f"{path} does not match the manifest")
    if not _counts_add_up(manifest):
        faults.append("the manifest's counts do not add up")
    if faults:
        raise TercetError(f"{out} is not whole: {listing(faults, 10)}. Run its build again to repair it.")
    return len(files), manifest["counts"]["written"]


def _fault_in(file: FileEntry, entry: Entry | None, manifest: Manifest) -> str | None:
    path = file["path"]
    if entry is None:
        return f"{path} is missing"
    if not is_intact(entry, file):
        return f"{path} does not match its checksum"
    output_type = OUTPUT_TYPES[path.rpartition(".")[2]]
    rows = 0
    with mapped(entry) as opened:
        for batch in output_type.batches(opened):
            rows += len(batch)
            if not path.startswith(f"{REJECTS}/") and (column := _misfit_column(batch, manifest)):
                return f"{path} has a row whose {column} does not fit its ids"
    if rows != file["rows"]:
        return f"{path} has {rows:,} rows, not {file['rows']:,}"
    return None


def _misfit_column(batch: pa.RecordBatch, manifest: Manifest) -> str | None:
    """A column that should have a value for each of some ids, and does not."""
    recipe = Recipe.of(manifest["recipe"])
    if recipe.token_labels or recipe.answer:
        for suffix in ("", *recipe.suffixes.values()):
            sizes = pc.list_value_length(batch[recipe.id_columns[0] + suffix])
            if not pc.list_value_length(batch[LABEL_IDS + suffix]).equals(sizes):
                return LABEL_IDS + suffix
    if recipe.offsets:
        for input_format, segments in manifest["segments"].items():
            suffix = recipe.suffixes.get(input_format, "")
            offsets, lengths = HYP_OFFSETS + suffix, f"segment_lengths{suffix}"
            rows = batch.select([offsets, lengths])
            if recipe.input_format == MIXED:
                rows = rows.filter(pc.equal(batch["input_format"], input_format))
            sizes = pc.list_element(rows[lengths], segments.index("hyp"))
            if not pc.list_value_length(rows[offsets]).equals(sizes):
                return offsets
    return None


def _counts_add_up(manifest: Manifest) -> bool:
    counts = manifest["counts"]
    rejected = sum(file["rows"] for file in manifest["rejects"])
    written = sum(file["rows"] for file in data_files(manifest)) - rejected
    read = written + rejected + counts["duplicates"] + counts["merged"] + counts["unrated"]
    return written == counts["written"] and rejected == counts["rejected"] and read == counts["read"]
