"""Which files are tercet's to replace or remove, and which are the user's inputs."""

import re
from collections.abc import Iterable

from pipeline.format.datasets_files import DATASET_DICT, INFO, STATE
from pipeline.format.manifest import find_manifest
from pipeline.format.workspace import MANIFEST, PART, PRIVATE, REJECTS, REPORT, Workspace
from pipeline.storage import real

OWN_FILE = re.compile(rf"{PART.pattern}|\.draft-[0-9a-f]{{32}}|{STATE}|{INFO}")


def own_folders(workspace: Workspace) -> list[str]:
    """The folders that some build has put shards in, or was about to."""
    # A commit records its folders before it touches them, so the manifest is needed only if that record is lost.
    folders = workspace.recall("folders")
    if folders is None:
        manifest = find_manifest(workspace)
        folders = manifest["splits"] if manifest else ()
    return sorted({REJECTS, *folders})


def is_own_file(out: str, url: str) -> bool:
    """Whether a build would replace or remove this file."""
    path = url.removeprefix(f"{real(out)}/")
    named = path in (MANIFEST, REPORT, DATASET_DICT) or OWN_FILE.fullmatch(path.rpartition("/")[2])
    return path != url and bool(named or path.startswith(f"{PRIVATE}/"))


def remember_inputs(workspace: Workspace, urls: Iterable[str]) -> None:
    """So that no export replaces one. Those of earlier builds stay listed, as this one may never be published."""
    known = workspace.recall("inputs") or []
    if new := set(urls).difference(known):
        workspace.remember("inputs", sorted([*known, *new]))
