"""A batch of input, as readers give it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from transforms.arrays.ragged import arrow_of, numpy_of, offsets_of, repeat_text
from transforms.arrays.sizes import row_bytes

BATCH_BYTES = 1 << 22
MAX_BATCH_ROWS = 1 << 16
Damage = Mapping[int, tuple[str | None, str]]


class Fault(NamedTuple):
    reason: str
    column: str | None
    message: str
    rows: np.ndarray


def faults_by_message(reason: str, column: str | None, rows: np.ndarray, messages: Iterable[str]) -> list[Fault]:
    """For rows that each have a message of their own."""
    by_message: dict[str, list[int]] = {}
    for row, message in zip(rows.tolist(), messages, strict=True):
        by_message.setdefault(message, []).append(row)
    return [Fault(reason, column, message, np.array(own)) for message, own in by_message.items()]


@dataclass(frozen=True)
class Records:
    """Consecutive records of one input. A damaged record keeps its row."""

    batch: pa.RecordBatch  # Strings need not be valid UTF-8.
    damage: Damage = field(default_factory=dict)  # By row: the field at fault, if one is, and what is wrong.
    lines: np.ndarray | None = None  # Each record's first line in its file, from 1.
    originals: Callable[[np.ndarray], pa.Array] | None = None  # These rows' bytes as binary; None gives JSON.
    faults: tuple[Fault, ...] = ()  # What was found wrong with them after they were read.


@dataclass(frozen=True)
class Origin:
    file: str | pa.Array  # One name, or one for each record.
    rows: pa.Array
    # Where a record can give several rows: a number for each that counts on through its part of the input,
    serials: np.ndarray | None = None
    first_rows: np.ndarray | None = None  # and the place in the batch of its record's first.

    @property
    def numbers(self) -> np.ndarray:
        return numpy_of(self.rows)

    def columns(self, chosen: np.ndarray) -> list[pa.Array]:
        """`origin_file` and `origin_row` of the chosen records."""
        files = repeat_text(self.file, len(chosen)) if isinstance(self.file, str) else self.file.take(arrow_of(chosen))
        return [files, self.rows.take(arrow_of(chosen))]


def slices(batch: pa.RecordBatch, size: int = BATCH_BYTES) -> Iterator[pa.RecordBatch]:
    """A batch of any size in pieces of about `size` bytes once decoded, however unequal its rows are."""
    if 0 < len(batch) * max(batch.get_total_buffer_size(), len(batch)) < size:  # Even if each row held it all.
        yield batch
        return
    sizes = sum(map(row_bytes, batch.columns), np.zeros(len(batch), np.int64))
    offsets = offsets_of(np.maximum(sizes, size // MAX_BATCH_ROWS))
    start = 0
    while start < len(batch):
        if offsets[-1] - offsets[start] < 2 * size:
            stop = len(batch)
        else:
            stop = int(np.searchsorted(offsets, offsets[start] + size))
        yield batch.slice(start, stop - start)
        start = stop
