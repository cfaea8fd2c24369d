"""Pads `label_ids` and `hyp_offsets`, so that each value stands at the place of its id."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.reading.loader.padding import KERNELS, IdColumn, RowShape, joined, locate_rows
from transforms.native.loader import kernels
from transforms.rows.token_labels import HYP_OFFSETS, LABEL_IDS, OUTSIDE

_MEMORY = np.zeros(1, np.uint8)  # Rows are found by their distance from this, as rows of ids are.


@dataclass(frozen=True)
class TokenValue:
    """What a column holds for one id."""

    dtype: type[np.signedinteger]
    shape: tuple[int, ...]
    padding: int

    @property
    def size(self) -> int:
        return np.empty(self.shape, self.dtype).nbytes


TOKEN_VALUES = {LABEL_IDS: TokenValue(np.int8, (), OUTSIDE), HYP_OFFSETS: TokenValue(np.int32, (2,), 0)}


def token_value(name: str, shape: RowShape) -> TokenValue:
    if name == LABEL_IDS and shape.has_answers:
        return TokenValue(np.int32, (), OUTSIDE)
    return TOKEN_VALUES[name]


@dataclass(frozen=True)
class TokenColumn:
    name: str
    ids: IdColumn
    starts: np.ndarray  # In bytes.
    lengths: np.ndarray
    ids_before: np.ndarray  # In each row, the ids that come before the first that has a value.
    owner: pa.ChunkedArray  # Keeps the memory that `starts` points into.

    def pad(self, rows: np.ndarray, width: int) -> np.ndarray:
        """`width` is that of these rows' padded ids."""
        value = token_value(self.name, self.ids.shape)
        padded = np.full((len(rows), width, *value.shape), value.padding, value.dtype)
        places = np.arange(len(rows)) * width + self.ids_before[rows]
        if self.ids.shape.on_left:
            places += width - self.ids.lengths[rows]
        sizes = self.lengths[rows].astype(np.int64) * value.size
        target = padded.reshape(-1).view(np.uint8)
        kernels(KERNELS).copy_rows(_MEMORY, self.starts[rows], sizes, len(rows), places * value.size, target)
        return padded.astype(np.int64)


def locate_tokens(table: pa.Table, ids: IdColumn) -> list[TokenColumn]:
    """Those that the table has. `ids` hold the translation, and the table has what its shape's `needed_for` names."""
    columns = []
    for name in ids.shape.token_columns:
        if name not in table.column_names:
            continue
        starts, lengths = locate_rows(table[name], _MEMORY)
        if name == HYP_OFFSETS:
            before = _ids_before_hyp(table, ids.shape)
            fits = (before >= 0) & (before + lengths <= ids.lengths)
        else:
            before, fits = np.zeros(len(table), np.int32), lengths == ids.lengths
        if not fits.all():  # The kernel checks no bounds.
            raise ValueError(f"a row's {name} does not fit its {ids.name}. If you cut one, cut the other too.")
        columns.append(TokenColumn(name, ids, starts, lengths, before, table[name]))
    return columns


def _ids_before_hyp(table: pa.Table, shape: RowShape) -> np.ndarray:
    before = np.zeros(len(table), np.int32)
    for place in range(shape.segments_before_hyp):
        segments = pc.list_slice(table["segment_lengths"], place, place + 1)
        before += joined(pc.list_flatten(segments).chunks, np.int32)
    return before
