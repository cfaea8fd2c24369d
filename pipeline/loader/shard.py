"""One file of a published dataset, held so that a rebuild cannot take it away."""

import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from pipeline.shards import OUTPUT_TYPES, OutputType
from pipeline.storage import is_remote, store_for
from pipeline.workspace import Workspace, short
from transforms.encoders.loading import temporary_folder
from transforms.errors import TercetError
from transforms.lazy import once

DOWNLOAD_BYTES = 1 << 24
_downloads = once(temporary_folder)


class ShardError(TercetError):
    """A file is not what the manifest says."""


@dataclass(frozen=True)
class Shard:
    url: str
    local: str  # The same, or where the copy of a remote file is kept.
    rows: int
    size: int

    @classmethod
    def of(cls, workspace: Workspace, file: dict[str, Any]) -> "Shard":
        url = workspace.at(file["path"])
        return cls(url, str(_downloads() / short(file)) if workspace.is_remote else url, file["rows"], file["bytes"])

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.url, self.local, self.rows, self.size)

    @functools.cached_property
    def content(self) -> pa.Buffer:
        """The file, memory-mapped. The mapping holds no file descriptor, and outlives the file's name."""
        try:
            content = self._download() if is_remote(self.url) and not os.path.exists(self.local) else _map(self.local)
        except FileNotFoundError:
            raise self.fault("is missing") from None
        if content.size != self.size:
            raise self.fault(f"has {content.size:,} bytes, not {self.size:,}")
        return content

    @functools.cached_property
    def table(self) -> pa.Table:
        """Arrow and Feather stay on disk. Parquet has to be decoded into memory."""
        return pa.Table.from_batches(self.batches(), self.schema)

    @property
    def schema(self) -> pa.Schema:
        with self._reading() as file:
            return self._type.schema(file)

    def batches(self) -> Iterator[pa.RecordBatch]:
        rows = 0
        with self._reading() as file:
            for batch in self._type.batches(file):
                batch.validate()
                rows += len(batch)
                yield batch
        if rows != self.rows:
            raise self.fault(f"has {rows:,} rows, not {self.rows:,}")

    def fault(self, what: str) -> ShardError:
        return ShardError(
            f"{self.url} {what}. If the dataset has been rebuilt since it was opened, open it again. "
            "Otherwise run its build again to repair it."
        )

    @property
    def _type(self) -> OutputType:
        return OUTPUT_TYPES[self.url.rpartition(".")[2]]

    @contextlib.contextmanager
    def _reading(self) -> Iterator[pa.NativeFile]:
        file = pa.BufferReader(self.content)
        try:
            yield file
        except (pa.ArrowException, OSError) as error:
            raise self.fault(f"is damaged ({error})") from error

    def _download(self) -> pa.Buffer:
        store = store_for(self.url)
        if not (entry := store.stat(self.url)):
            raise FileNotFoundError(self.url)
        with store.open(entry) as source, tempfile.NamedTemporaryFile(dir=_downloads(), delete=False) as draft:
            shutil.copyfileobj(source, draft, DOWNLOAD_BYTES)
        content = _map(draft.name)
        # Worker processes on this machine find the copy under its proper name.
        if content.size == self.size and os.path.dirname(self.local) == str(_downloads()):
            os.replace(draft.name, self.local)
        return content


def _map(path: str) -> pa.Buffer:
    with pa.memory_map(os.fsencode(path)) as file:
        return file.read_buffer()
