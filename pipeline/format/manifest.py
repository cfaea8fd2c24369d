"""manifest.json: the record of a dataset, whose replacement is the commit. docs/format.md describes it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import xxhash

from pipeline.format.workspace import FAILED, MANIFEST, Workspace
from transforms.errors import ConfigError, TercetError

FORMAT, FORMAT_VERSION = "tercet", 1
Manifest = dict[str, Any]


def find_manifest(workspace: Workspace) -> Manifest | None:
    """The manifest, or None if there is none that is whole."""
    manifest = workspace.read_json(MANIFEST)
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        return None
    if manifest.get("format_version") != FORMAT_VERSION:
        version = manifest.get("format_version")
        raise ConfigError(f"{workspace.url} has format version {version}, and this tercet knows 1. Upgrade tercet.")
    return manifest if manifest.get("checksum") == seal(manifest)["checksum"] else None


def read_manifest(workspace: Workspace) -> Manifest:
    if manifest := find_manifest(workspace):
        return manifest
    if workspace.store.stat(workspace.at(MANIFEST)):
        raise TercetError(f"{workspace.at(MANIFEST)} is damaged or is not tercet's. Run the build again.")
    failed = workspace.store.stat(workspace.at(f"{FAILED}/{MANIFEST}"))
    hint = f" Its only build failed a gate; see {workspace.at(FAILED)}." if failed else ""
    raise ConfigError(f"there is no dataset at {workspace.url}: it has no {MANIFEST}.{hint}")


def seal(manifest: Manifest) -> Manifest:
    """The manifest with a checksum of the rest of it."""
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    return content | {"checksum": xxhash.xxh3_128_hexdigest(json.dumps(content, sort_keys=True).encode())}


def data_files(manifest: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The entries of all shards and reject files."""
    for split in manifest["splits"].values():
        yield from split["shards"]
    yield from manifest["rejects"]
