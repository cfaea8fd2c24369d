"""Arrow's `group_by` and `join` on columns of integers, a part at a time so that their hash tables stay small."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from transforms.arrays.ragged import arrow_of, numpy_of

ROWS_AT_ONCE = 1 << 20
Keys = Sequence[np.ndarray]


@dataclass(frozen=True)
class Groups:
    """Rows with equal keys. Groups are numbered in the order of their first rows."""

    of_row: np.ndarray
    first_rows: np.ndarray

    def __len__(self) -> int:
        return len(self.first_rows)

    def sums(self, values: np.ndarray | None = None) -> np.ndarray:
        """Without values, the number of rows in each group."""
        return np.bincount(self.of_row, values, len(self))

    def any(self, mask: np.ndarray) -> np.ndarray:
        found = np.zeros(len(self), bool)
        found[self.of_row[mask]] = True
        return found

    def least(self, values: np.ndarray) -> np.ndarray:
        least = values[self.first_rows]
        np.minimum.at(least, self.of_row, values)
        return least

    def first_difference(self, values: np.ndarray, among: np.ndarray) -> tuple[int, int] | None:
        """Two of the marked rows that are in one group and have different values, if there are any."""
        rows = np.arange(len(values), dtype=np.int32)
        firsts = self.least(np.where(among, rows, len(rows) - 1))[self.of_row]
        differs = among & (values != values[firsts])
        if not differs.any():
            return None
        row = int(differs.argmax())
        return int(firsts[row]), row


def group(*keys: np.ndarray) -> Groups:
    firsts = np.empty(len(keys[0]), np.int32)
    for rows in _parts(keys, _part_count(len(firsts))):
        table = _table(keys, rows, "row")
        lists = table.group_by(table.column_names[:-1], use_threads=False).aggregate([("row", "list")])["row_list"]
        for chunk in lists.chunks:
            members, offsets = numpy_of(chunk.values), numpy_of(chunk.offsets)
            first_members = np.minimum.reduceat(members[: offsets[-1]], offsets[:-1])
            firsts[members[offsets[0] : offsets[-1]]] = np.repeat(first_members, np.diff(offsets))
    is_first = firsts == np.arange(len(firsts), dtype=np.int32)
    return Groups((np.cumsum(is_first, dtype=np.int32) - 1)[firsts], np.flatnonzero(is_first).astype(np.int32))


def look_up(wanted: Keys, distinct: Keys) -> np.ndarray:
    """For each row of `wanted`, the row of `distinct` that has its keys, or -1. Their columns have the same types."""
    found = np.full(len(wanted[0]), -1, np.int32)
    count = _part_count(max(len(found), len(distinct[0])))
    for wanted_rows, distinct_rows in zip(_parts(wanted, count), _parts(distinct, count), strict=True):
        left, right = _table(wanted, wanted_rows, "wanted"), _table(distinct, distinct_rows, "distinct")
        for batch in left.join(right, left.column_names[:-1], join_type="inner", use_threads=False).to_batches():
            found[numpy_of(batch["wanted"])] = numpy_of(batch["distinct"])
    return found


def _part_count(rows: int) -> int:
    return max(1, math.ceil(rows / ROWS_AT_ONCE))


def _parts(keys: Keys, count: int) -> Iterator[np.ndarray]:
    """The rows, divided so that those with equal keys stay together."""
    mixed = np.zeros(len(keys[0]), np.uint32)
    for key in keys if count > 1 else ():
        mixed += key.astype(np.uint32)
        mixed *= np.uint32(0x9E3779B1)
    part = ((mixed >> 16) % count).astype(np.uint16)
    for number in range(count):
        yield np.flatnonzero(part == number).astype(np.int32)


def _table(keys: Keys, rows: np.ndarray, row_name: str) -> pa.Table:
    names = [f"key{place}" for place in range(len(keys))]
    return pa.table([*(arrow_of(key[rows]) for key in keys), arrow_of(rows)], [*names, row_name])
