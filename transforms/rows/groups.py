"""A batch's rows in groups of one language pair and system, and the sums by which a group is judged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import arrow_of, numpy_of
from transforms.native.kernels.sums import LEAST, MOST, Sums
from transforms.native.loader import kernels
from transforms.rows.columns import as_text, flat_column

__all__ = ["OTHER", "Groups", "Sums", "TooManyGroups", "group_kernels", "group_rows", "merged", "new_table"]

# Language pairs and systems are told apart only while a batch has at most this many, or a receipt would have no bound.
MAX_GROUPS = 3000
OTHER = "(many)"


@dataclass(frozen=True)
class Groups:
    of_row: np.ndarray  # int64
    names: list[tuple[int, str, str]]  # Each group's input, language pair and system. One that is not known is empty.


class TooManyGroups(Exception):
    """Joined inputs have more language pairs or systems than one batch tells apart."""


def group_kernels() -> SimpleNamespace:
    return kernels("transforms.native.kernels.groups")


def new_table(groups: int) -> np.ndarray:
    """The `Sums` of no rows, for each group."""
    return np.tile(np.array(Sums(), np.float64), (groups, 1))


def merged(parts: Iterable[Sequence[float]]) -> Sums:
    """The sums of several groups as those of one."""
    columns = list(zip(Sums(), *parts, strict=True))
    return Sums._make([*map(sum, columns[:LEAST]), min(columns[LEAST]), max(columns[MOST])])


def group_rows(valid: pa.RecordBatch, bounds: np.ndarray) -> Groups:
    """Each input's rows lie between two of the `bounds`."""
    columns = [flat_column(valid, name) for name in ("lp", "system")]
    # Rows of one group mostly come in runs, and only the first of each is looked up.
    starts = _run_starts([column for column in columns if column is not None], bounds)
    (pairs, pair_names), (systems, system_names) = (_codes(column, starts) for column in columns)
    owners = np.searchsorted(bounds, starts, "right") - 1
    shape = (len(bounds) - 1, len(pair_names), len(system_names))
    found = arrow_of(np.ravel_multi_index((owners, pairs, systems), shape)).dictionary_encode()
    if len(found.dictionary) > MAX_GROUPS:
        system_names = [OTHER]
        found = arrow_of(np.ravel_multi_index((owners, pairs, 0 * systems), shape)).dictionary_encode()
    if len(bounds) > 2 and OTHER in (*pair_names, *system_names):
        raise TooManyGroups
    of_row = np.repeat(numpy_of(found.indices).astype(np.int64), np.diff(starts, append=len(valid)))
    places = zip(*(part.tolist() for part in np.unravel_index(numpy_of(found.dictionary), shape)), strict=True)
    return Groups(of_row, [(owner, pair_names[pair], system_names[system]) for owner, pair, system in places])


def _run_starts(columns: Iterable[pa.Array], bounds: np.ndarray) -> np.ndarray:
    """The rows at which an input starts, or a column's value changes."""
    is_start = np.zeros(bounds[-1] + 1, bool)
    is_start[bounds] = True
    for column in columns:
        is_start[numpy_of(pc.run_end_encode(column).run_ends)] = True
    return np.flatnonzero(is_start[:-1])


def _codes(column: pa.Array | None, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    if column is None:
        return np.zeros(len(rows), np.int32), [""]
    encoded = as_text(column.take(arrow_of(rows))).dictionary_encode("encode")
    if len(encoded.dictionary) > MAX_GROUPS:
        return np.zeros(len(rows), np.int32), [OTHER]
    return numpy_of(encoded.indices), [value or "" for value in encoded.dictionary.to_pylist()]
