"""Keeps an export from replacing one of the dataset's own files, or one of its inputs.

A manifest names inputs as they were given, and not the folder that their paths started from. So an input is known by
its content, or failing that (it is aligned text, was skipped, or has been edited since) by its name.
"""

import json
import os
import re
from pathlib import Path

from pipeline.manifest import Manifest, data_files
from pipeline.publish import datasets_files, is_own_file
from pipeline.storage import Entry, absolute, is_remote, real, store_for
from pipeline.workspace import MANIFEST, PRIVATE, REPORT, Workspace
from transforms.cache import digest
from transforms.errors import ConfigError

TAIL_BYTES = 1 << 14
# How an export ends: with the `origin_file` and `origin_row` of its last row.
CSV_END = re.compile(r',"((?:[^"]|"")*)",\d+\n\Z')
JSON_END = re.compile(r'"origin_file": ("(?:[^"\\]|\\.)*"), "origin_row": \d+}\n\Z')


def require_replaceable(path: str, workspace: Workspace, manifest: Manifest) -> None:
    url = absolute(path)
    if _is_own(url, workspace, manifest):
        raise ConfigError(f"{path} is one of the dataset's own files. Give -o another name.")
    entry = store_for(url).stat(url)
    if not entry:
        return
    names = _input_names(manifest)
    relative = [name for name in names if _is_relative(name)]
    same_path = (name for name in names if not _is_relative(name) and real(absolute(name)) == real(url))
    if name := next(same_path, None) or _with_content(entry, manifest):
        raise ConfigError(f"{path} is the dataset's input {name}, or a copy of it. Give -o another name.")
    if not _is_export_of(entry, names) and (name := _could_name(url, relative, workspace)):
        raise ConfigError(
            f"{path} seems to be the dataset's input {name}. Give -o another name, or if it is not, remove it first."
        )


def _is_own(url: str, workspace: Workspace, manifest: Manifest) -> bool:
    """Any of the dataset's files and folders may be a link to somewhere else."""
    target = real(url)
    if is_own_file(workspace.url, target) or target.startswith(f"{real(workspace.at(PRIVATE))}/"):
        return True
    paths = [MANIFEST, REPORT, *datasets_files(manifest), *(file["path"] for file in data_files(manifest))]
    return any(real(workspace.at(path)) == target for path in paths)


def _input_names(manifest: Manifest) -> list[str]:
    sources = [*manifest["inputs"], *manifest["skipped"]]
    names = (name for one in sources for name in (one["name"], *one.get("aligned_with", {}).values()))
    return list(dict.fromkeys(filter(None, names)))


def _is_relative(name: str) -> bool:
    return "://" not in name and not os.path.isabs(os.path.expanduser(name))


def _with_content(entry: Entry, manifest: Manifest) -> str | None:
    """The input that held just what this file holds."""
    names = {one["content"]: one["name"] for one in manifest["inputs"] if one.get("bytes") == entry.size}
    return names.get(digest(store_for(entry.url).content_key(entry))) if names else None


def _is_export_of(entry: Entry, names: list[str]) -> bool:
    """Whether the file's last row says that it came from one of these inputs."""
    with store_for(entry.url).open(entry) as file:
        file.seek(max(entry.size - TAIL_BYTES, 0))
        tail = file.read().decode(errors="replace")
    if found := CSV_END.search(tail):
        return found[1].replace('""', '"').removeprefix(" ") in names
    if found := JSON_END.search(tail):
        return found[1] in (json.dumps(name, ensure_ascii=False) for name in names)
    return False


def _could_name(url: str, names: list[str], workspace: Workspace) -> str | None:
    """The relative path that could lead to this file: by its last part, or through a link from a folder nearby."""
    target = real(url)
    file_names = {os.path.basename(url), os.path.basename(target)}
    places = [place for place in (url, target, workspace.at(MANIFEST), absolute("file")) if not is_remote(place)]
    folders = {folder for place in places for folder in Path(place).parents}
    for name in names:
        file_name, below = os.path.basename(name), os.path.normpath(name).rpartition("../")[2]
        paths = (os.path.join(folder, ending) for folder in folders for ending in (below, file_name))
        if file_name in file_names or any(os.path.exists(path) and real(path) == target for path in paths):
            return name
    return None
