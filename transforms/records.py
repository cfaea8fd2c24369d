"""A batch of input, as readers give it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.ragged import arrow_of, numpy_of, repeat_text
from transforms.texts import PLAIN_TYPES

BATCH_BYTES = 1 << 22
MAX_BATCH_ROWS = 1 << 16
Damage = Mapping[int, tuple[str | None, str]]


@dataclass(frozen=True)
class Records:
    """Consecutive records of one input. A damaged record keeps its row."""

    batch: pa.RecordBatch  # Strings need not be valid UTF-8.
    damage: Damage = field(default_factory=dict)  # By row: the field at fault, if one is, and what is wrong.
    lines: np.ndarray | None = None  # Each record's first line in its file, from 1.
    originals: Callable[[np.ndarray], pa.Array] | None = None  # These rows' bytes as binary; None gives JSON.


@dataclass(frozen=True)
class Origin:
    file: str | pa.Array  # One name, or one for each record.
    rows: pa.Array

    @property
    def numbers(self) -> np.ndarray:
        return numpy_of(self.rows)

    def columns(self, chosen: np.ndarray) -> list[pa.Array]:
        """`origin_file` and `origin_row` of the chosen records."""
        files = repeat_text(self.file, len(chosen)) if isinstance(self.file, str) else self.file.take(arrow_of(chosen))
        return [files, self.rows.take(arrow_of(chosen))]


def rows_per_batch(batch: pa.RecordBatch) -> int:
    """How many rows like these make about BATCH_BYTES, once dictionaries are spelled out."""
    return max(1, min(BATCH_BYTES * len(batch) // (sum(map(_decoded_bytes, batch.columns)) + 1), MAX_BATCH_ROWS))


def slices(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """A batch of any size in pieces of about BATCH_BYTES."""
    rows = rows_per_batch(batch)
    rows = max(rows, len(batch)) if len(batch) < 2 * rows else rows
    return (batch.slice(start, rows) for start in range(0, len(batch), rows))


def _decoded_bytes(column: pa.Array) -> int:
    if not pa.types.is_dictionary(column.type) or column.dictionary.type not in PLAIN_TYPES:
        return column.nbytes
    return column.indices.nbytes + (pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0)
