"""What a file of ratings gives, whatever its kind."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from pipeline.ratings.frames import Frame, Names
from pipeline.sources.source import Source
from transforms.arrays.ragged import numpy_of, strings_of

RATING, CONTROL, PLACEHOLDER = range(3)
OMISSION = -1


@dataclass(frozen=True)
class RatingRecords(Frame):
    line: np.ndarray  # From 1. In a file that has no lines, the record's number from 1.
    lp: Names
    system: Names
    segment: Names
    doc: Names
    rater: Names
    score: np.ndarray
    time: np.ndarray  # Of one rater's ratings of one translation, the latest counts.
    role: np.ndarray  # A PLACEHOLDER only says that a segment is not rated.
    fault: Names
    has_spans: np.ndarray
    span_count: np.ndarray


@dataclass(frozen=True)
class RatingSpans(Frame):
    """The spans of all the records, in their order."""

    start: np.ndarray
    end: np.ndarray
    severity: Names
    category: Names

    @classmethod
    def none(cls) -> "RatingSpans":
        return cls(np.zeros(0, np.int32), np.zeros(0, np.int32), Names.repeated("", 0), Names.repeated("", 0))


RatingBatch = tuple[RatingRecords, RatingSpans]


@dataclass(frozen=True)
class RatingKind:
    name: str
    read: Callable[[Source, Mapping[str, float]], Iterator[RatingBatch]]  # Is given `--weights`.
    is_positional: bool = False  # It has a line for every segment of each system.
    is_appraises: bool = False  # A rating may be given again in a later file, and spans count UTF-16 units.


@dataclass
class Faults:
    """The first thing that is wrong with each of a batch's records."""

    rows: int
    _found: list[tuple[str, np.ndarray]] = field(default_factory=list)

    def add(self, message: str, rows: np.ndarray | int) -> None:
        self._found.append((message, np.atleast_1d(rows)))

    def names(self) -> Names:
        codes = np.full(self.rows, len(self._found))
        for code in reversed(range(len(self._found))):
            codes[self._found[code][1]] = code
        return Names.of(strings_of([*(message for message, _ in self._found), ""]))[codes]


def list_sizes(lists: pa.Array) -> np.ndarray:
    """Of lists whose null rows hold nothing."""
    return np.diff(numpy_of(lists.offsets))


def owners_of(mask: np.ndarray, span_counts: np.ndarray) -> np.ndarray:
    """The records that the marked spans belong to."""
    return np.repeat(np.arange(len(span_counts)), span_counts)[mask]
