"""Checks a dataset against its manifest."""

import json
import os
from typing import Any

from pipeline.format.datasets_files import datasets_files
from pipeline.format.manifest import data_files, read_manifest
from pipeline.format.shards import OUTPUT_TYPES
from pipeline.format.workspace import PART, REJECTS, Workspace, is_intact, mapped
from pipeline.parallel import thread_map
from pipeline.storage import absolute
from transforms.errors import TercetError, listing


def verify(out: str | os.PathLike[str]) -> tuple[int, int]:
    """The numbers of files and of rows. Raises `TercetError`, naming the faults, unless the dataset is whole."""
    workspace = Workspace(absolute(out))
    manifest = read_manifest(workspace)
    files, counts = list(data_files(manifest)), manifest["counts"]
    folders = [*manifest["splits"], REJECTS]
    present = {f"{folder}/{name}": entry for folder in folders for name, entry in workspace.files(folder).items()}

    def fault(file: dict[str, Any]) -> str | None:
        path = file["path"]
        if path not in present:
            return f"{path} is missing"
        if not is_intact(present[path], file):
            return f"{path} does not match its checksum"
        with mapped(present[path]) as opened:
            rows = sum(map(len, OUTPUT_TYPES[path.rpartition(".")[2]].batches(opened)))
        return None if rows == file["rows"] else f"{path} has {rows:,} rows, not {file['rows']:,}"

    faults = list(filter(None, thread_map(fault, files, workspace.is_remote)))
    listed = {file["path"] for file in files}
    faults += [f"{path} is not in the manifest" for path in present.keys() - listed if PART.search(path)]
    for path, content in datasets_files(manifest).items():
        if workspace.read_json(path) != json.loads(content):
            faults.append(f"{path} does not match the manifest")
    rejected = sum(file["rows"] for file in manifest["rejects"])
    written = sum(file["rows"] for file in files) - rejected
    if (written, rejected, written + rejected + counts["duplicates"]) != (
        counts["written"],
        counts["rejected"],
        counts["read"],
    ):
        faults.append("the manifest's counts do not add up")
    if faults:
        raise TercetError(f"{out} is not whole: {listing(faults, 10)}. Run its build again to repair it.")
    return len(files), written
