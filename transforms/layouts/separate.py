"""A column of ids for each text, as the tokenizer would encode that text alone."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from transforms.arrays.frame import Frame
from transforms.arrays.ragged import Ragged
from transforms.encoders.base import Encoder, FixedRows
from transforms.encoders.memo import Tokenize
from transforms.layouts import truncation
from transforms.layouts.assembler import INPUT_IDS, Assembler, Place, text_by_text
from transforms.layouts.base import Layout, Request
from transforms.layouts.truncation import Cut


@dataclass(frozen=True)
class SeparateLayout(Layout):
    def assembler(self, request: Request) -> Assembler:
        segments, encoder = self.segments[request.input_format], request.encoder
        fixed = encoder.fixed_rows
        single = encoder.frame if fixed else Frame((self._template_of(encoder).single,))
        frame = Frame(single.markers * len(segments))
        place = _in_own_columns(single, self.id_columns(segments))
        if fixed:
            rule, max_len = truncation.EACH_AT_ITS_TAIL, fixed.width
            place = _padded(place, fixed, encoder.pad_id or 0)
        else:
            rule, max_len = truncation.EACH_LIKE_COMET, request.max_len
        room = truncation.Room(max_len, frame.sizes, encoder.marker_count)
        self._require_room(request, rule.least_len(room))
        find_ids = text_by_text(request.memo, segments, request.input_format)
        return Assembler(frame, find_ids, functools.partial(rule.cut, room), place)

    @property
    def default_holds_all_formats(self) -> bool:
        return True

    def text_tokenizer(self, encoder: Encoder) -> Tokenize:
        return encoder.tokenize_verbatim

    def id_columns(self, texts: tuple[str, ...]) -> list[str]:
        return [f"{text}_{INPUT_IDS}" for text in texts]

    def stored_padding(self, fixed_rows: FixedRows | None) -> FixedRows | None:
        return fixed_rows

    def split_row(self, row: Mapping[str, Any], input_format: str, padded_on_left: bool) -> list[list[int]]:
        segments = []
        for column, length in zip(self.id_columns(self.segments[input_format]), row["segment_lengths"], strict=True):
            start = len(row[column]) - length if padded_on_left else 0
            segments.append(row[column][start : start + length])
        return segments

    def notes(self, encoder: Encoder) -> list[str]:
        if not encoder.fixed_rows:
            return []
        width = encoder.fixed_rows.width
        return [f"Rows are cut and padded to the feature's max_sequence_length, {width}, not to --max-len."]


def _in_own_columns(single: Frame, columns: list[str]) -> Place:
    def place(ids: np.ndarray, starts: np.ndarray, cut: Cut) -> dict[str, Ragged]:
        counts = cut.framed - single.sizes
        return {name: single.join(ids, starts[at], counts[at], cut.kept[at]) for at, name in enumerate(columns)}

    return place


def _padded(place: Place, fixed: FixedRows, pad_id: int) -> Place:
    def pad(rows: Ragged) -> Ragged:
        matrix = np.empty((len(rows), fixed.width), np.int32)
        return Ragged.from_matrix(rows.pad_into(matrix, pad_id, fixed.on_left))

    def place_padded(ids: np.ndarray, starts: np.ndarray, cut: Cut) -> dict[str, Ragged]:
        return {name: pad(rows) for name, rows in place(ids, starts, cut).items()}

    return place_padded
