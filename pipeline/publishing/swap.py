"""Replaces the dataset in OUT so that, stopped at any point, it is whole: the old one or the new.

New shards are linked in beside the old under new names, the small files that list them are swapped one by one, and
only then are the old shards removed.
"""

import json
import re
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from pipeline.format.lock import Lease
from pipeline.format.manifest import Manifest, data_files, find_manifest
from pipeline.format.workspace import (
    DRAFTS,
    FAILED,
    MANIFEST,
    PART,
    PRIVATE,
    RECEIPTS,
    REJECTS,
    REPORT,
    STAGED,
    Workspace,
    short,
)
from pipeline.parallel import thread_map
from pipeline.storage import Entry, real
from transforms.cache import digest
from transforms.errors import ConfigError, StoreError

DATASET_DICT, STATE, INFO = "dataset_dict.json", "state.json", "dataset_info.json"
OWN_FILE = re.compile(rf"{PART.pattern}|\.draft-[0-9a-f]{{32}}|{STATE}|{INFO}")


def own_folders(workspace: Workspace) -> list[str]:
    """The folders that some build has put shards in, or was about to."""
    manifest = find_manifest(workspace)
    return sorted({REJECTS, *(workspace.recall("folders") or ()), *(manifest["splits"] if manifest else ())})


def is_own_file(out: str, url: str) -> bool:
    """Whether a build would replace or remove this file."""
    path = url.removeprefix(f"{real(out)}/")
    named = path in (MANIFEST, REPORT, DATASET_DICT) or OWN_FILE.fullmatch(path.rpartition("/")[2])
    return path != url and bool(named or path.startswith(f"{PRIVATE}/"))


def publish(lease: Lease, manifest: Manifest, report: str, owned: Iterable[str], places: Mapping[str, Entry]) -> None:
    """`owned` is what `own_folders` gave, and `places` where the files were found in those."""
    workspace, folders = lease.workspace, list(owned)
    for split in sorted(manifest["splits"].keys() - set(folders)):
        # Without a manifest, a folder of ours cannot be told from another's.
        if (theirs := sorted({STATE, INFO} & workspace.files(split).keys())) and find_manifest(workspace):
            raise ConfigError(f"{workspace.at(split)} holds {theirs[0]}, which tercet did not write. Move it away.")
        folders.append(split)
    workspace.remember("folders", folders)
    listings = datasets_files(manifest)
    # Everything that needs room is written first, so a full disk cannot stop the swap halfway.
    swaps = [(path, _stage(workspace, content)) for path, content in (listings | {REPORT: report}).items()]
    commit = _stage(workspace, json.dumps(manifest, indent=1))
    _link(workspace, workspace, data_files(manifest), places)

    lease.renew()
    workspace.store.link(commit, workspace.at(MANIFEST))
    try:
        if not listings:
            workspace.store.delete([workspace.at(DATASET_DICT)])
        for path, staged in swaps:
            workspace.store.link(staged, workspace.at(path))
        current = {*listings, *(file["path"] for file in data_files(manifest))}
        paths = (
            f"{folder}/{name}" for folder in folders for name in workspace.files(folder) if OWN_FILE.fullmatch(name)
        )
        stale = [workspace.at(path) for path in paths if path not in current]
        # Naming a file in each dropped folder removes one that an interrupted build left empty.
        stale += [workspace.at(f"{folder}/{INFO}") for folder in folders if folder not in manifest["splits"]]
        lease.renew()
        for lists_shards in (True, False):
            workspace.store.delete(url for url in stale if url.endswith(STATE) == lists_shards)
        workspace.remember("folders", list(manifest["splits"]))
    except (OSError, StoreError) as error:
        raise StoreError(f"the new dataset is whole, but tidying up failed: {error}. Run the build again.") from error


def keep_failure(workspace: Workspace, manifest: Manifest, report: str, places: Mapping[str, Entry]) -> None:
    """Leave the rejects and report of a build that failed a gate where they can be read."""
    failed = Workspace(workspace.at(FAILED))
    _forget_failure(workspace)
    _link(workspace, failed, manifest["rejects"], places)
    failed.store.write(failed.at(REPORT), report.encode())
    failed.store.write(failed.at(MANIFEST), json.dumps(manifest, indent=1).encode())


def prune(workspace: Workspace, manifest: Manifest, receipts: Mapping[str, Mapping[str, Any] | None]) -> None:
    """Remove the private files that the published dataset and these receipts, by key, do not need."""
    files = (file for receipt in receipts.values() if receipt for file in receipt["files"])
    needed = {short(file) for file in files if file["kind"] != "shard"} | {f"{key}.json" for key in receipts}
    found = (item for folder in (RECEIPTS, STAGED, DRAFTS) for item in workspace.files(folder).items())
    litter = [entry.url for name, entry in workspace.files(PRIVATE).items() if OWN_FILE.fullmatch(name)]
    workspace.store.delete([*litter, *(entry.url for name, entry in found if name not in needed)])
    _forget_failure(workspace)
    if workspace.is_remote:
        places = workspace.locate([REJECTS, *manifest["splits"]])
        workspace.remember("tags", {entry.url: entry.tag for entry in places.values()})


def _forget_failure(workspace: Workspace) -> None:
    folders = (FAILED, f"{FAILED}/{REJECTS}")
    workspace.store.delete([entry.url for folder in folders for entry in workspace.files(folder).values()])


def _link(source: Workspace, target: Workspace, files: Iterable[dict[str, Any]], places: Mapping[str, Entry]) -> None:
    moves = [(places[short(file)].url, target.at(file["path"])) for file in files]
    thread_map(lambda move: source.store.link(*move), [move for move in moves if move[0] != move[1]], source.is_remote)


def _stage(workspace: Workspace, content: str) -> str:
    url = workspace.at(f"{STAGED}/{uuid.uuid4().hex}")
    workspace.store.write(url, content.encode())
    return url


def datasets_files(manifest: Manifest) -> dict[str, str]:
    """What `datasets.load_from_disk` needs, in the order to write it. It reads only Arrow streams."""
    if manifest["recipe"]["output_type"] != "arrow":
        return {}
    files: dict[str, Any] = {}
    for name, split in manifest["splits"].items():
        # The features are left for `datasets` to read from the shards, so this file never disagrees with them.
        files[f"{name}/{INFO}"] = {"description": "Built by tercet. See manifest.json, one folder up."}
        files[f"{name}/{STATE}"] = {
            "_data_files": [{"filename": shard["path"].partition("/")[2]} for shard in split["shards"]],
            # `datasets` keys its `map` caches on this.
            "_fingerprint": digest([shard["checksum"] for shard in split["shards"]])[:16],
            "_format_columns": None,
            "_format_kwargs": {},
            "_format_type": None,
            "_output_all_columns": False,
            "_split": name,
        }
    files[DATASET_DICT] = {"splits": list(manifest["splits"])}
    return {path: json.dumps(content, indent=1) for path, content in files.items()}
