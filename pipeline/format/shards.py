"""The output types, and the writing of one file of record batches."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.format.receipts import SHARD, StagedFile
from pipeline.format.workspace import REJECTS, Workspace


@dataclass(frozen=True)
class OutputType:
    writer: Callable[[pa.NativeFile, pa.Schema], Any]
    schema: Callable[[pa.NativeFile], pa.Schema]
    batches: Callable[[pa.NativeFile], Iterable[pa.RecordBatch]]  # Without copying, from memory-mapped Arrow.


def _feather_batches(file: pa.NativeFile) -> Iterable[pa.RecordBatch]:
    reader = pa.ipc.open_file(file)
    return map(reader.get_batch, range(reader.num_record_batches))


# By name, which is also the extension.
OUTPUT_TYPES = {
    "arrow": OutputType(pa.ipc.new_stream, lambda file: pa.ipc.open_stream(file).schema, pa.ipc.open_stream),
    "feather": OutputType(pa.ipc.new_file, lambda file: pa.ipc.open_file(file).schema, _feather_batches),
    "parquet": OutputType(
        lambda file, schema: pq.ParquetWriter(file, schema, compression="zstd", use_compliant_nested_type=False),
        pq.read_schema,
        lambda file: pq.ParquetFile(file).iter_batches(),
    ),
}


class Draft:
    """A local file of batches, bound for a split's folder or the rejects'."""

    def __init__(self, workspace: Workspace, folder: str, schema: pa.Schema, output_type: str) -> None:
        self._workspace, self._folder, self.rows = workspace, folder, 0
        self._path = workspace.new_draft()
        self._file = pa.OSFile(bytes(self._path), "wb")
        self._writer = OUTPUT_TYPES["parquet" if folder == REJECTS else output_type].writer(self._file, schema)

    def write(self, batch: pa.RecordBatch) -> None:
        self._writer.write_batch(batch)
        self.rows += len(batch)

    def stage(self) -> StagedFile:
        """Finish the file, and return its entry for a receipt."""
        self._close()
        return StagedFile(kind=SHARD, folder=self._folder, rows=self.rows, **self._workspace.stage(self._path))

    def discard(self) -> None:
        with contextlib.suppress(OSError, pa.ArrowException):
            self._close()
        self._path.unlink(missing_ok=True)

    def _close(self) -> None:
        with self._file:
            self._writer.close()
