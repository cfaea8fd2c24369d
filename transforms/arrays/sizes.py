"""How many bytes each row of a column takes, once dictionaries, runs and views are spelled out."""

import numpy as np
import pyarrow as pa

from transforms.arrays.ragged import Ragged, numpy_of, offsets_of
from transforms.arrays.texts import PLAIN_TYPES

OFFSET_BYTES = 4


def row_bytes(column: pa.Array) -> np.ndarray | int:
    """One number stands for all rows. The column's offsets and indexes must be valid."""
    kind = column.type
    if column.null_count == len(column):
        return 0
    if kind in PLAIN_TYPES:
        return Ragged.from_arrow(column).lengths + OFFSET_BYTES
    if kind in (pa.string_view(), pa.binary_view()):  # A view is four int32s, and the first is its length.
        views = np.frombuffer(column.buffers()[1], np.int32, 4 * len(column), 16 * column.offset)
        return _unless_null(column, views[::4]) + OFFSET_BYTES
    if isinstance(kind, pa.BaseExtensionType):
        return row_bytes(column.storage)
    if pa.types.is_dictionary(kind):
        return _each(column.dictionary)[_unless_null(column.indices, numpy_of(column.indices))]
    if pa.types.is_run_end_encoded(kind):
        rows = np.arange(column.offset, column.offset + len(column))
        return _each(column.values)[np.searchsorted(numpy_of(column.run_ends), rows, "right")]
    if pa.types.is_struct(kind):
        return sum(row_bytes(column.field(index)) for index in range(kind.num_fields))
    if pa.types.is_union(kind):
        return column.get_total_buffer_size() // len(column)
    if pa.types.is_nested(kind):
        return _list_bytes(column) + OFFSET_BYTES
    return kind.bit_width // 8


def _list_bytes(column: pa.Array) -> np.ndarray:
    if pa.types.is_fixed_size_list(column.type):
        starts = np.arange(column.offset, column.offset + len(column)) * column.type.list_size
        ends = starts + column.type.list_size
    elif pa.types.is_list_view(column.type) or pa.types.is_large_list_view(column.type):
        starts = numpy_of(column.offsets).astype(np.int64)
        ends = starts + numpy_of(column.sizes)
    else:
        offsets = numpy_of(column.offsets).astype(np.int64)
        starts, ends = offsets[:-1], offsets[1:]
    first = starts.min()
    items = row_bytes(column.values[first : ends.max()])
    if isinstance(items, int):
        return (ends - starts) * items
    totals = offsets_of(items)
    return totals[ends - first] - totals[starts - first]


def _each(column: pa.Array) -> np.ndarray:
    return np.broadcast_to(row_bytes(column), len(column))


def _unless_null(column: pa.Array, values: np.ndarray) -> np.ndarray:
    """Zero for null rows, under which anything may lie."""
    return np.where(numpy_of(column.is_valid()), values, 0).astype(np.int64)
