"""One file of a published dataset, held so that a rebuild cannot take it away.

Arrow trusts a file's offsets, so damaged ones crash the process. Reading a whole file starts with its checksum. Reading
some rows or columns validates only those, and leaves it to the checksum to judge anything that looks wrong.
"""

import bisect
import contextlib
import functools
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from pipeline.format.manifest import FileEntry
from pipeline.format.shards import OUTPUT_TYPES, OutputType
from pipeline.format.workspace import NAME_DIGITS, REPLACED, Workspace, short
from pipeline.storage import is_remote, store_for
from pipeline.storage.base import ChangedError
from pipeline.storage.checksum import checksum
from transforms.errors import TercetError
from transforms.lazy import once, temporary_folder
from transforms.rows.columns import column_types

DOWNLOAD_BYTES, DOWNLOAD_RETRIES = 1 << 24, 2
_downloads = once(temporary_folder)


class ShardError(TercetError):
    """A file is not what the manifest says."""


@dataclass(frozen=True)
class Shard:
    url: str
    local: str  # The same, or where the copy of a remote file is kept.
    rows: int
    size: int
    checksum: str
    columns: Mapping[str, str] | None  # Their types by name, where the manifest gives them.
    _mapped: list[pa.Buffer] = field(default_factory=list, init=False, compare=False, repr=False)
    _sound_batches: set[int] = field(default_factory=set, compare=False)
    _sound_columns: set[str] = field(default_factory=set, compare=False)

    @classmethod
    def of(cls, workspace: Workspace, file: FileEntry, columns: Mapping[str, str] | None = None) -> "Shard":
        url = workspace.at(file["path"])
        local = str(_downloads() / short(file)) if workspace.is_remote else url
        return cls(url, local, file["rows"], file["bytes"], file["checksum"], columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.url, self.local, self.rows, self.size, self.checksum, self.columns)

    @property  # Python 3.11 has one lock for a `cached_property` of all shards, so they would download in turn.
    def content(self) -> pa.Buffer:
        """The file, memory-mapped. The mapping holds no file descriptor, and outlives the file's name."""
        if not self._mapped:
            content = self._find()
            if content.size != self.size:
                raise self.fault(f"has {content.size:,} bytes, not {self.size:,}")
            self._mapped.append(content)
        return self._mapped[0]

    @functools.cached_property
    def schema(self) -> pa.Schema:
        file = pa.BufferReader(self.content)
        if self._type is OUTPUT_TYPES["parquet"]:  # Decoding it costs far more than its checksum.
            self.require_intact()
        with blaming_damage([self]):
            schema = self._type.schema(file)
            if column_types(schema) != self.columns:
                self.require_intact()
        return schema

    def batches(self) -> Iterator[pa.RecordBatch]:
        """All rows, just as they were written."""
        self.require_intact()
        return self._unchecked_batches()

    def slice(self, start: int, stop: int) -> pa.Table:
        """Validates the batches that hold these rows, the first time."""
        for place in runs_holding(self._first_rows, start, stop):
            if place not in self._sound_batches:
                self._validate(self._batches[place])
                self._sound_batches.add(place)
        return self._table.slice(start, stop - start)

    def table(self, columns: Sequence[str]) -> pa.Table:
        """Validates these columns, the first time."""
        for name in columns:
            if name not in self._sound_columns:
                self._validate(self._table[name])
                self._sound_columns.add(name)
        return self._table.select(columns)

    def require_intact(self) -> None:
        if not self._is_intact:
            raise self.fault("is damaged: it does not match its checksum")

    def fault(self, what: str) -> ShardError:
        return ShardError(
            f"{self.url} {what}. If the dataset has been rebuilt since it was opened, open it again. "
            "Otherwise run its build again to repair it."
        )

    @property
    def _type(self) -> OutputType:
        return OUTPUT_TYPES[self.url.rpartition(".")[2]]

    @functools.cached_property
    def _is_intact(self) -> bool:
        return checksum(pa.BufferReader(self.content)) == self.checksum

    @functools.cached_property
    def _table(self) -> pa.Table:
        """Arrow and Feather stay on disk. Parquet has to be decoded into memory."""
        schema = self.schema  # First, because that checks the types.
        return pa.Table.from_batches(self._unchecked_batches(), schema)

    @functools.cached_property
    def _batches(self) -> list[pa.RecordBatch]:
        return self._table.to_batches()

    @functools.cached_property
    def _first_rows(self) -> list[int]:
        return list(itertools.accumulate(map(len, self._batches), initial=0))

    def _unchecked_batches(self) -> Iterator[pa.RecordBatch]:
        """Their sizes are right, but their offsets may not be."""
        rows = 0
        with blaming_damage([self]):
            for batch in self._type.batches(pa.BufferReader(self.content)):
                batch.validate()
                rows += len(batch)
                yield batch
        if rows != self.rows:
            raise self.fault(f"has {rows:,} rows, not {self.rows:,}")

    def _validate(self, part: pa.RecordBatch | pa.ChunkedArray) -> None:
        try:
            part.validate(full=True)
        except pa.ArrowException:
            self.require_intact()  # If it is, Arrow objects to a value that an input really had.

    def _find(self) -> pa.Buffer:
        """A build keeps a shard before it removes it, so this order cannot miss it. Each name holds its checksum."""
        kept = f"{self.url.rsplit('/', 2)[0]}/{REPLACED}/{self.checksum[:NAME_DIGITS]}"
        for url in (self.local if os.path.exists(self.local) else self.url, kept):
            with contextlib.suppress(FileNotFoundError):
                return _map(self._download(url) if is_remote(url) else url)
        raise self.fault("is missing, and is not among the shards that --keep-builds has kept of earlier builds")

    def _download(self, url: str) -> str:
        for _ in range(DOWNLOAD_RETRIES):  # A commit may remove the object meanwhile, or write the same bytes over it.
            with contextlib.suppress(ChangedError):
                return self._copy(url)
        return self._copy(url)

    def _copy(self, url: str) -> str:
        """The path of a local copy."""
        store = store_for(url)
        entry = store.stat(url)
        if not entry:
            raise FileNotFoundError(url)
        with store.open(entry) as source, tempfile.NamedTemporaryFile(dir=_downloads(), delete=False) as draft:
            shutil.copyfileobj(source, draft, DOWNLOAD_BYTES)
        if entry.size != self.size or os.path.dirname(self.local) != str(_downloads()):
            return draft.name
        os.replace(draft.name, self.local)  # Worker processes on this machine find the copy under its proper name.
        return self.local


@contextlib.contextmanager
def blaming_damage(shards: Iterable[Shard]) -> Iterator[None]:
    """Damage that validation lets through can cause any error. If one of these shards explains it, say so instead."""
    try:
        yield
    except TercetError:
        raise
    except Exception:
        for shard in shards:
            shard.require_intact()
        raise


def runs_holding(first_rows: Sequence[int], start: int, stop: int) -> range:
    """Which runs of rows, given where each begins, hold the rows from `start` up to `stop`."""
    return range(bisect.bisect_right(first_rows, start) - 1, bisect.bisect_left(first_rows, stop))


def _map(path: str) -> pa.Buffer:
    with pa.memory_map(os.fsencode(path)) as file:
        return file.read_buffer()
