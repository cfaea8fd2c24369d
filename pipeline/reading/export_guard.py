"""Keeps an export from replacing one of the dataset's own files, or one of its inputs.

A manifest names inputs only as they were given, so that it is the same wherever it is built. Where they lie is kept
among the private files.
"""

import os

from pipeline.format.datasets_files import datasets_files
from pipeline.format.manifest import Manifest, data_files
from pipeline.format.ownership import is_own_file
from pipeline.format.workspace import MANIFEST, PRIVATE, REPORT, Workspace
from pipeline.storage import Entry, absolute, real, store_for
from transforms.cache import digest
from transforms.errors import ConfigError


def require_replaceable(path: str, workspace: Workspace, manifest: Manifest) -> None:
    url = absolute(path)
    if _is_own(url, workspace, manifest):
        raise ConfigError(f"{path} is one of the dataset's own files. Give -o another name.")
    entry = store_for(url).stat(url)
    name = _input_at(entry, workspace, manifest) if entry else None
    if name:
        raise ConfigError(f"{path} may be the dataset's input {name}. Give -o another name, or remove that file first.")


def _is_own(url: str, workspace: Workspace, manifest: Manifest) -> bool:
    """Any of the dataset's files and folders may be a link to somewhere else."""
    target = real(url)
    if is_own_file(workspace.url, target) or target.startswith(f"{real(workspace.at(PRIVATE))}/"):
        return True
    paths = [MANIFEST, REPORT, *datasets_files(manifest), *(file["path"] for file in data_files(manifest))]
    return any(real(workspace.at(path)) == target for path in paths)


def _input_at(entry: Entry, workspace: Workspace, manifest: Manifest) -> str | None:
    target, urls = real(entry.url), workspace.recall("inputs")
    if urls and all(store_for(url).stat(url) for url in urls if "://" not in url):
        return next((url for url in urls if real(url) == target), None)

    # The list is lost, or inputs have moved since. Then a file's name or content is all there is to go by.
    names = []
    for one in manifest["inputs"]:
        names += [one["name"], *one.get("aligned_with", {}).values()]
    names += [one["name"] for one in manifest["skipped"]]
    file_names = {os.path.basename(entry.url), os.path.basename(target)}
    for name in [*names, *(urls or ())]:
        if os.path.basename(name) in file_names or real(absolute(name)) == target:
            return name
    by_content = {one["content"]: one["name"] for one in manifest["inputs"] if one.get("bytes") == entry.size}
    if not by_content:
        return None
    content = digest(store_for(entry.url).content_key(entry))
    return by_content.get(content)
