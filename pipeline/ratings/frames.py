"""Typed tables of NumPy columns, small enough in memory to hold all the ratings of a build."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import arrow_of, numpy_of, offsets_of, strings_of
from transforms.rows.columns import as_text

Rows = np.ndarray | slice
CASELESS = ("lp", "system", "doc", "rater")


@dataclass(frozen=True)
class Names:
    """A column of texts that repeat, as a small code for each row. Empty text stands for none."""

    codes: np.ndarray
    values: pa.Array  # Distinct.

    @classmethod
    def of(cls, column: pa.Array) -> "Names":
        """From a `plain` column of any type."""
        return cls.from_arrow(pc.coalesce(as_text(column), strings_of([""])[0]).dictionary_encode())

    @classmethod
    def from_arrow(cls, column: pa.DictionaryArray) -> "Names":
        """A copy of what `to_arrow` gave."""
        return cls(_narrowed(numpy_of(column.indices), len(column.dictionary)), pa.concat_arrays([column.dictionary]))

    @classmethod
    def repeated(cls, text: str, rows: int) -> "Names":
        return cls(np.zeros(rows, np.uint8), strings_of([text]))

    @classmethod
    def stacked(cls, parts: Sequence["Names"]) -> "Names":
        """One after another, with the same code for the same text."""
        merged = pa.concat_arrays([part.values for part in parts]).dictionary_encode()
        codes = _narrowed(numpy_of(merged.indices), len(merged.dictionary))
        starts = offsets_of(np.array([len(part.values) for part in parts]))
        recoded = [codes[start:][part.codes] for start, part in zip(starts[:-1], parts, strict=True)]
        return cls(np.concatenate(recoded), merged.dictionary)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> "Names":
        return Names(self.codes[rows], self.values)

    def at(self, row: int) -> str:
        return self.values[int(self.codes[row])].as_py()

    def equals(self, text: str) -> np.ndarray:
        """Whatever the letter case."""
        return self.each(pc.equal(pc.utf8_lower(self.values), pc.utf8_lower(strings_of([text]))[0]))

    def holds(self, part: str) -> np.ndarray:
        return self.each(pc.match_substring(self.values, part))

    def each(self, of_values: pa.Array) -> np.ndarray:
        """For each row, what this array has for its value."""
        return numpy_of(of_values)[self.codes]

    def respelled(self, values: pa.Array) -> "Names":
        """With other texts in place of its values, of which some may now be the same."""
        return Names.of(values)[self.codes]

    def in_one_case(self) -> "Names":
        """Names that differ only in letter case all get the first one's spelling."""
        folded = pc.utf8_lower(self.values)
        firsts = pc.index_in(folded, folded)
        is_distinct = np.array_equal(numpy_of(firsts), np.arange(len(firsts)))
        return self if is_distinct else self.respelled(self.values.take(firsts))

    def distinct(self) -> list[str]:
        """Those that some row has, sorted."""
        return sorted(self.values.take(arrow_of(np.flatnonzero(np.bincount(self.codes)))).to_pylist())

    def to_arrow(self) -> pa.DictionaryArray:
        """Its bytes depend on the rows' texts alone, and not on what other rows the codes were shared with."""
        used = arrow_of(self.codes).dictionary_encode()
        return pa.DictionaryArray.from_arrays(used.indices, self.values.take(used.dictionary))


@dataclass(frozen=True)
class Frame:
    """A dataclass whose fields are equally long columns, each a NumPy array or `Names`."""

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(**{name: column[rows] for name, column in self._columns.items()})

    @classmethod
    def stacked(cls, parts: Iterable[Self]) -> Self | None:
        """None if they have no rows."""
        piles = {field.name: _Pile() for field in dataclasses.fields(cls)}
        rows = 0
        for part in filter(len, parts):
            rows += len(part)
            for name, column in part._columns.items():
                piles[name].add(column)
        return cls(**{name: piles.pop(name).column() for name in list(piles)}) if rows else None

    def in_one_case(self) -> Self:
        """With one spelling for each pair, system, document and rater."""
        names = {name: getattr(self, name).in_one_case() for name in CASELESS if name in self._columns}
        return dataclasses.replace(self, **names)

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        """A copy, which does not hold on to the batch."""
        columns: dict[str, np.ndarray | Names] = {}
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            if pa.types.is_dictionary(column.type):
                columns[name] = Names.from_arrow(column)
            else:
                columns[name] = numpy_of(column).copy()
        return cls(**columns)

    def to_arrow(self) -> pa.RecordBatch:
        arrays = [one.to_arrow() if isinstance(one, Names) else arrow_of(one) for one in self._columns.values()]
        return pa.RecordBatch.from_arrays(arrays, list(self._columns))

    @property
    def _columns(self) -> dict[str, np.ndarray | Names]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def key_names(column: pa.Array) -> Names:
    """A column that rows are matched on. A number is the same key however a file spells it: 7, "7", " 07" or 7.0."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), pa.nulls(len(column), column.type), column)
    names = Names.of(column)
    trimmed = pc.utf8_trim_whitespace(names.values)
    return names.respelled(pc.replace_substring_regex(trimmed, r"^0*(\d+)(\.0+)?$", r"\1"))


def trimmed_names(column: pa.Array) -> Names:
    names = Names.of(column)
    return names.respelled(pc.utf8_trim_whitespace(names.values))


def lowered_names(column: pa.Array) -> Names:
    names = trimmed_names(column)
    return names.respelled(pc.utf8_lower(names.values))


def shared_codes(left: Names, right: Names, ignore_case: bool = True) -> tuple[np.ndarray, np.ndarray]:
    both = Names.stacked([left, right])
    codes = (both.in_one_case() if ignore_case else both).codes
    return codes[: len(left)], codes[len(left) :]


def _narrowed(codes: np.ndarray, count: int) -> np.ndarray:
    return codes.astype(np.min_scalar_type(count))


class _Pile:
    """A column that grows. Numbers go into one buffer, since the allocator would keep the memory of many small ones."""

    def __init__(self) -> None:
        self._names: list[Names] = []
        self._numbers = bytearray()
        self._type: np.dtype | None = None

    def add(self, part: np.ndarray | Names) -> None:
        if isinstance(part, Names):
            self._names.append(part)
            return
        if self._type is None:
            self._type = part.dtype
        self._numbers += part.astype(self._type, casting="same_kind", copy=False).tobytes()

    def column(self) -> np.ndarray | Names:
        return Names.stacked(self._names) if self._names else np.frombuffer(self._numbers, self._type)
