"""Files of hashes that are compared across units, in bounded memory.

A record is three uint64s, the first of them a hash. A file starts with the record at which each of 256 ranges of
hashes begins, so that one range can be read from every file without the rest.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pipeline.format.receipts import StagedFile
from pipeline.format.workspace import Workspace, short
from pipeline.parallel import thread_map
from pipeline.storage import Entry, store_for

RANGES = 256
HEADER_BYTES, RECORD_BYTES = 8 * (RANGES + 1), 24
FILE_RECORDS, RECORDS_AT_ONCE = 1 << 20, 1 << 22


class HashWriter:
    """Stages records as they come."""

    def __init__(self, workspace: Workspace, kind: str) -> None:
        self._workspace, self._kind = workspace, kind
        self._pending, self._count = list[np.ndarray](), 0
        self._files: list[StagedFile] = []

    def add(self, records: np.ndarray) -> None:
        self._pending.append(records)
        self._count += len(records)
        if self._count >= FILE_RECORDS:
            self._flush()

    def finish(self) -> list[StagedFile]:
        self._flush()
        return self._files

    def _flush(self) -> None:
        if not self._count:
            return
        records = np.concatenate(self._pending)
        ranges = (records[:, 0] >> np.uint64(56)).astype(np.uint8)
        header = np.concatenate([[0], np.bincount(ranges, minlength=RANGES).cumsum()]).astype("<u8")
        draft = self._workspace.new_draft()
        draft.write_bytes(header.tobytes() + records.take(np.argsort(ranges, kind="stable"), axis=0).tobytes())
        self._files.append(StagedFile(kind=self._kind, rows=len(records), **self._workspace.stage(draft)))
        self._pending, self._count = [], 0


def by_range(files: Sequence[StagedFile], places: Mapping[str, Entry], remote: bool) -> Iterator[list[np.ndarray]]:
    """For one range of hashes after another, each file's records in it. Equal hashes keep the order they came in."""
    count = min(RANGES, math.ceil(sum(file["rows"] for file in files) / RECORDS_AT_ONCE))
    entries = [places[short(file)] for file in files]
    for low, high in itertools.pairwise(np.linspace(0, RANGES, count + 1).astype(int).tolist()):
        yield thread_map(functools.partial(_read, low=low, high=high), entries, remote)


def _read(entry: Entry, low: int, high: int) -> np.ndarray:
    with store_for(entry.url).open(entry) as file:
        first, last = np.frombuffer(file.read(HEADER_BYTES), "<u8")[[low, high]].tolist()
        file.seek(HEADER_BYTES + first * RECORD_BYTES)
        return np.frombuffer(file.read((last - first) * RECORD_BYTES), np.uint64).reshape(-1, 3)
