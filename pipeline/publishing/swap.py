"""Replaces the dataset in OUT so that, stopped at any point, it is whole: the old one or the new.

New shards are linked in beside the old under new names, the small files that list them are swapped one by one, and
only then are the old shards removed.
"""

import uuid
from collections.abc import Collection, Iterable, Mapping

from pipeline.format.datasets_files import DATASET_DICT, INFO, STATE, datasets_files
from pipeline.format.lock import Lease
from pipeline.format.manifest import FileEntry, Manifest, data_files, find_manifest, sealed
from pipeline.format.ownership import OWN_FILE
from pipeline.format.workspace import (
    DRAFTS,
    FAILED,
    MANIFEST,
    PRIVATE,
    RECEIPTS,
    REJECTS,
    REPORT,
    STAGED,
    Workspace,
    short,
)
from pipeline.parallel import thread_map
from pipeline.storage import Entry
from transforms.errors import ConfigError, StoreError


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
    commit = _stage(workspace, sealed(manifest))
    _link(workspace, workspace, data_files(manifest), places)

    lease.renew()
    workspace.store.link(commit, workspace.at(MANIFEST))
    try:
        if not listings:
            workspace.store.delete([workspace.at(DATASET_DICT)])
        for path, staged in swaps:
            workspace.store.link(staged, workspace.at(path))
        _remove_stale(lease, manifest, folders, listings)
    except (OSError, StoreError) as error:
        raise StoreError(f"the new dataset is whole, but tidying up failed: {error}. Run the build again.") from error


def keep_failure(
    workspace: Workspace, manifest: Manifest, failed_gates: list[str], report: str, places: Mapping[str, Entry]
) -> None:
    """Leave the rejects and report of a build that failed a gate where they can be read."""
    unpublished = manifest.copy()
    unpublished["splits"] = {name: {**split, "shards": []} for name, split in manifest["splits"].items()}
    unpublished["failed_gates"] = failed_gates
    failed = Workspace(workspace.at(FAILED))
    _forget_failure(workspace)
    _link(workspace, failed, manifest["rejects"], places)
    failed.store.write(failed.at(REPORT), report.encode())
    failed.store.write(failed.at(MANIFEST), sealed(unpublished).encode())


def prune(workspace: Workspace, manifest: Manifest, needed: Collection[str]) -> None:
    """Remove all receipts and staged files but those of these names."""
    found = (item for folder in (RECEIPTS, STAGED, DRAFTS) for item in workspace.files(folder).items())
    litter = [entry.url for name, entry in workspace.files(PRIVATE).items() if OWN_FILE.fullmatch(name)]
    workspace.store.delete([*litter, *(entry.url for name, entry in found if name not in needed)])
    _forget_failure(workspace)
    if workspace.is_remote:
        places = workspace.locate([REJECTS, *manifest["splits"]])
        workspace.remember("tags", {entry.url: entry.tag for entry in places.values()})


def _remove_stale(lease: Lease, manifest: Manifest, folders: list[str], listings: Collection[str]) -> None:
    workspace = lease.workspace
    current = {*listings, *(file["path"] for file in data_files(manifest))}
    paths = (f"{folder}/{name}" for folder in folders for name in workspace.files(folder) if OWN_FILE.fullmatch(name))
    stale = [workspace.at(path) for path in paths if path not in current]
    # Naming a file in each dropped folder removes one that an interrupted build left empty.
    stale += [workspace.at(f"{folder}/{INFO}") for folder in folders if folder not in manifest["splits"]]
    lease.renew()
    workspace.store.delete(url for url in stale if url.endswith(STATE))  # Before the shards that they list.
    workspace.store.delete(url for url in stale if not url.endswith(STATE))
    workspace.remember("folders", list(manifest["splits"]))


def _forget_failure(workspace: Workspace) -> None:
    folders = (FAILED, f"{FAILED}/{REJECTS}")
    workspace.store.delete([entry.url for folder in folders for entry in workspace.files(folder).values()])


def _link(source: Workspace, target: Workspace, files: Iterable[FileEntry], places: Mapping[str, Entry]) -> None:
    moves = [(places[short(file)].url, target.at(file["path"])) for file in files]
    thread_map(lambda move: source.store.link(*move), [move for move in moves if move[0] != move[1]], source.is_remote)


def _stage(workspace: Workspace, content: str) -> str:
    url = workspace.at(f"{STAGED}/{uuid.uuid4().hex}")
    workspace.store.write(url, content.encode())
    return url
