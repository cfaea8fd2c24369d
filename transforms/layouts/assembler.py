"""The steps that every layout takes from texts to rows: find the ids, cut them, and put them in columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from transforms.arrays.frame import Frame
from transforms.arrays.ragged import Ragged
from transforms.encoders.memo import Spans, TextMemo
from transforms.fields import FORMAT_TEXTS
from transforms.layouts.truncation import Cut

INPUT_IDS = "input_ids"

Texts = Mapping[str, Ragged]  # By field.
FindIds = Callable[[Texts, np.ndarray | None], Spans]  # For the given rows or all, indexed by segment and row.
Place = Callable[[np.ndarray, np.ndarray, Cut], dict[str, Ragged]]  # From ids and each text's start, to columns.


@dataclass(slots=True)
class Assembled:
    ids: dict[str, Ragged]  # By column.
    kept: np.ndarray  # Segment lengths, by segment and row, counting the frame's ids.
    full: np.ndarray  # The same before truncation.
    framed: np.ndarray  # The same before any cut at the row's tail.


class Assembles(Protocol):
    """An `Assembler`, or what stands for one in a layout whose texts are not tokenized apart."""

    @property
    def frame(self) -> Frame: ...

    def __call__(self, texts: Texts, rows: np.ndarray | None, /) -> Assembled: ...


@dataclass(frozen=True)
class Assembler:
    """A layout, set up for one input format, encoder and `max_len`."""

    frame: Frame
    find_ids: FindIds
    cut: Callable[[np.ndarray], Cut]
    place: Place

    def __call__(self, texts: Texts, rows: np.ndarray | None) -> Assembled:
        """Assemble the given rows, or all. Their texts are valid UTF-8."""
        ids, starts, ends = self.find_ids(texts, rows)
        full = ends - starts + self.frame.sizes
        cut = self.cut(full)
        return Assembled(self.place(ids, starts, cut), cut.kept, full, cut.framed)


def text_by_text(memo: TextMemo, segments: tuple[str, ...], input_format: str) -> FindIds:
    """Each segment's text is tokenized by itself. One that the input format lacks is empty."""
    present = FORMAT_TEXTS[input_format]

    def find_ids(texts: Texts, rows: np.ndarray | None) -> Spans:
        columns = []
        for field in segments:
            if field in present:
                columns.append(texts[field].spans(rows))
            else:
                data, starts, _ = texts["hyp"].spans(rows)
                columns.append((data, starts, starts))
        return memo.look_up(columns)

    return find_ids


def in_one_column(frame: Frame) -> Place:
    """The segments end to end, each within its part of the frame."""

    def place(ids: np.ndarray, starts: np.ndarray, cut: Cut) -> dict[str, Ragged]:
        return {INPUT_IDS: frame.join(ids, starts, cut.framed - frame.sizes, cut.kept.sum(axis=0))}

    return place
