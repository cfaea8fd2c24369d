"""Cells that hold a list, either as Arrow's own or as JSON text."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import arrow_of, numpy_of, offsets_of
from transforms.arrays.texts import PLAIN_TYPES, plain
from transforms.rows.columns import stored_type
from transforms.rows.json_cells import parse_json_cells

# Any other text is a single value, even "[Applause]". Python's way to print a list is here so that it is rejected.
MEANT_AS_JSON = r"""^\s*(\[\s*(["'\[\]{\d-]|null|true|false)|\{\s*["'}])"""


@dataclass(frozen=True)
class ListCells:
    """A cell that holds no list has one item, which is the cell itself."""

    items: pa.Array
    starts: np.ndarray  # By cell, as are the rest.
    counts: np.ndarray
    is_single: np.ndarray
    is_unreadable: np.ndarray

    def items_at(self, cells: np.ndarray, indexes: np.ndarray) -> pa.Array:
        """Null where a cell has no such item."""
        indexes = np.where(self.is_single[cells], 0, indexes)
        present = (indexes >= 0) & (indexes < self.counts[cells])
        return self.items.take(null_unless(present, self.starts[cells] + indexes))


def null_unless(present: np.ndarray, values: np.ndarray) -> pa.Array:
    array = arrow_of(values)
    return pc.if_else(arrow_of(present), array, pa.nulls(len(array), array.type))


def item_type(kind: pa.DataType) -> pa.DataType:
    """That of the items of a column's cells."""
    kind = stored_type(kind.value_type if _is_list(kind) else kind)
    return pa.string() if kind in (*PLAIN_TYPES, pa.null()) else kind


def list_cells(column: pa.Array, in_json: pa.DataType) -> ListCells:
    """`in_json` is the type that the items of JSON text must have. They are given as text."""
    kind, column = item_type(column.type), plain(column)
    present, none = numpy_of(column.is_valid()), np.zeros(len(column), bool)
    if _is_list(column.type):
        counts = _counts(column)
        return ListCells(_as(kind, plain(column.flatten())), offsets_of(counts)[:-1], counts, none, none)
    if column.type not in PLAIN_TYPES:
        return ListCells(_as(kind, column), np.arange(len(column)), present.astype(np.int64), present, none)

    is_json = present & numpy_of(pc.match_substring_regex(column.cast(pa.large_binary()), MEANT_AS_JSON))
    lists, is_wrong = parse_json_cells(column.filter(arrow_of(is_json)), pa.list_(in_json))
    is_unreadable, is_single = none.copy(), present & ~is_json
    is_unreadable[is_json] = is_wrong
    is_single |= is_unreadable
    counts, starts = np.zeros(len(column), np.int64), np.zeros(len(column), np.int64)
    counts[is_json] = _counts(lists)
    starts[is_json] = offsets_of(counts[is_json])[:-1]
    listed = lists.flatten().cast(kind)
    counts[is_single] = 1
    starts[is_single] = len(listed) + np.arange(np.count_nonzero(is_single))
    items = pa.concat_arrays([listed, _as(kind, column.filter(arrow_of(is_single)))])
    return ListCells(items, starts, counts, is_single, is_unreadable)


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(
        kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    )


def _counts(lists: pa.Array) -> np.ndarray:
    return np.where(numpy_of(lists.is_valid()), numpy_of(pc.list_value_length(lists)), 0).astype(np.int64)


def _as(kind: pa.DataType, values: pa.Array) -> pa.Array:
    """Bad UTF-8 is left for validation to reject."""
    return values.cast(options=pc.CastOptions(kind, allow_invalid_utf8=True))
