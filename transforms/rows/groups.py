"""A batch's rows in groups of one language pair and system, and the sums by which a group is judged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from transforms.arrays.ragged import numpy_of
from transforms.native.kernels.sums import LEAST, MOST, Sums
from transforms.native.loader import kernels

__all__ = ["OTHER", "Groups", "Sums", "TooManyGroups", "group_kernels", "group_rows", "merged", "new_table"]

# Language pairs and systems are told apart only while a batch has at most this many, or a receipt would have no bound.
MAX_GROUPS = 1000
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
    pairs, pair_names = _codes(valid, "lp")
    systems, system_names = _codes(valid, "system")
    if len(pair_names) * len(system_names) > 50 * MAX_GROUPS:
        systems, system_names = np.zeros_like(systems), [OTHER]
    inputs, shape = len(bounds) - 1, (len(pair_names), len(system_names))
    codes = pairs.astype(np.int64) * len(system_names) + systems
    if inputs == 1:  # Counting is much faster than sorting.
        is_present = np.bincount(codes) > 0
        present, of_row = np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[codes]
    elif OTHER in pair_names or OTHER in system_names:
        raise TooManyGroups
    else:
        codes += np.repeat(np.arange(inputs) * len(pair_names) * len(system_names), np.diff(bounds))
        present, of_row = np.unique(codes, return_inverse=True)
    places = zip(*(part.tolist() for part in np.unravel_index(present, (inputs, *shape))), strict=True)
    return Groups(of_row, [(owner, pair_names[pair], system_names[system]) for owner, pair, system in places])


def _codes(valid: pa.RecordBatch, name: str) -> tuple[np.ndarray, list[str]]:
    if name not in valid.schema.names or pa.types.is_nested(valid[name].type):
        return np.zeros(len(valid), np.int32), [""]
    encoded = valid[name].dictionary_encode("encode")
    if len(encoded.dictionary) > MAX_GROUPS:
        return np.zeros(len(valid), np.int32), [OTHER]
    return numpy_of(encoded.indices), ["" if value is None else str(value) for value in encoded.dictionary.to_pylist()]
