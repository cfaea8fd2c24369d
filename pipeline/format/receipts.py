"""Receipts: what a piece of work has left in OUT, under the key of all that it depends on.

Work whose receipt is found is not done again. So a retry, a resumed build and a rebuild are all the same thing.
"""

from collections.abc import Callable
from typing import NotRequired, TypedDict

from pipeline.format.manifest import RatingsEntry
from pipeline.format.ownership import own_folders
from pipeline.format.workspace import RECEIPTS, STAGED, Workspace, is_intact, short
from pipeline.parallel import thread_map
from transforms.lazy import once
from transforms.rows.outcome import Outcome

SHARD = "shard"


class StagedFile(TypedDict):
    kind: str  # SHARD for a file of the dataset, rejects included. Other kinds stay private.
    rows: int
    bytes: int
    checksum: str
    folder: NotRequired[str]  # Of a shard: its split, or the rejects'.
    unit: NotRequired[int]  # Of a pass's finding: the unit that it is for.


class Receipt(TypedDict):
    files: list[StagedFile]
    outcomes: list[Outcome]  # Of a unit's shards: one for each of its pieces.
    ratings: NotRequired[RatingsEntry]  # Of the pass that settles them.
    content_keys: NotRequired[dict[str, str]]  # An object store's, of the files as they were staged, by checksum.


def keep_receipt(workspace: Workspace, key: str, receipt: Receipt) -> None:
    def content_key(file: StagedFile) -> tuple[str, str]:
        entry = workspace.store.stat(workspace.at(f"{STAGED}/{short(file)}"))
        if entry is None:
            raise workspace.files_removed()
        return file["checksum"], workspace.store.content_key(entry)

    if workspace.is_remote:
        receipt = {**receipt, "content_keys": dict(thread_map(content_key, receipt["files"], remote=True))}
    workspace.remember(f"receipts/{key}", receipt)


def private_names(key: str, receipt: Receipt) -> frozenset[str]:
    """The names of the private files that a later build needs, to use this receipt."""
    return frozenset([f"{key}.json", *(short(file) for file in receipt["files"] if file["kind"] != SHARD)])


class Receipts:
    """The receipts that are in OUT now."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._names = workspace, workspace.files(RECEIPTS)
        self._places = once(lambda: workspace.locate(own_folders(workspace)))
        self._tags: Callable[[], dict[str, str]] = once(
            lambda: (workspace.is_remote and workspace.recall("tags")) or {}
        )

    def find(self, key: str) -> Receipt | None:
        """The receipt, if its files are all there and undamaged."""
        if f"{key}.json" not in self._names:
            return None
        receipt: Receipt | None = self._workspace.recall(f"receipts/{key}")
        return receipt if receipt and all(self._is_sound(file, receipt) for file in receipt["files"]) else None

    def _is_sound(self, file: StagedFile, receipt: Receipt) -> bool:
        entry = self._places().get(short(file))
        if entry is None:
            return False
        # An object need not be downloaded while the listing shows it as it was staged, or as it was committed.
        staged_as = receipt.get("content_keys", {}).get(file["checksum"])
        if staged_as and staged_as == self._workspace.store.content_key(entry):
            return True
        return self._tags().get(entry.url) == entry.tag or is_intact(entry, file)
