"""`open_dataset`: a published dataset's splits, as its manifest lists them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pipeline.format.manifest import Manifest, read_manifest
from pipeline.format.workspace import Workspace
from pipeline.parallel import thread_map
from pipeline.reading.loader.shard import ShardError
from pipeline.reading.loader.split import Split
from pipeline.storage import absolute
from transforms.errors import StoreError, suggestion


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Mapping[str, Split]):
    """The splits, by name."""

    manifest: Manifest
    splits: Mapping[str, Split]

    def __getitem__(self, name: str) -> Split:
        if name not in self.splits:
            raise KeyError(f"there is no split {name!r}. {suggestion(str(name), self.splits)}")
        return self.splits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.splits)

    def __len__(self) -> int:
        return len(self.splits)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} {len(split):,} rows" for name, split in self.items())
        return f"<Dataset: {sizes}>"


def open_dataset(out: str | os.PathLike[str], splits: Sequence[str] | None = None) -> Dataset:
    """Memory-map the named splits, or all. They stay as they are now, whatever a later build does.

    The shards of a gs:// or s3:// dataset are first copied to a temporary folder, which goes when the process ends.
    """
    workspace = Workspace(absolute(out))
    names = [splits] if isinstance(splits, str) else splits
    manifest = read_manifest(workspace)
    while True:
        opened = {name: Split.of(workspace, manifest, name) for name in names or manifest["splits"]}
        shards = [shard for split in opened.values() for shard in split.shards]
        try:
            thread_map(lambda shard: shard.content, shards, workspace.is_remote)
        except (ShardError, StoreError, OSError):
            # A build removes old shards only after it has replaced the manifest.
            tried, manifest = manifest, read_manifest(workspace)
            if manifest["checksum"] == tried["checksum"]:
                raise
        else:
            return Dataset(manifest, opened)
