"""Segments in one row, between the markers of the tokenizer's pair template."""

import functools
from dataclasses import dataclass

from transforms.arrays.frame import Frame, Ids
from transforms.encoders.base import Template
from transforms.layouts import truncation
from transforms.layouts.assembler import Assembler, in_one_column, text_by_text
from transforms.layouts.base import Layout, Request


@dataclass(frozen=True)
class JoinedLayout(Layout):
    rule: truncation.Rule

    def assembler(self, request: Request) -> Assembler:
        segments, encoder = self.segments[request.input_format], request.encoder
        template = self._template_of(encoder)
        if not template.separator:
            raise self._lacks(encoder, "a separator to put between two texts")
        frame = _frame(template, len(segments), request.later_opening)
        room = truncation.Room(request.max_len, frame.sizes, encoder.marker_count)
        self._require_room(request, self.rule.least_len(room))
        rule = truncation.EVENLY if request.balanced else self.rule
        find_ids = text_by_text(request.memo, segments, request.input_format)
        return Assembler(frame, find_ids, functools.partial(rule.cut, room), in_one_column(frame))

    def token_type_separator(self, of_encoder: int | None) -> int | None:
        return of_encoder


def _frame(template: Template, segments: int, later_opening: int | None) -> Frame:
    # What the separator shares with the closing ends one segment, and the rest of it opens the next.
    inner_closing = _common_start(template.separator, template.closing)
    inner_opening = template.separator[len(inner_closing) :]
    if later_opening is not None:
        inner_opening = (later_opening,) * len(inner_opening)
    openings = [template.opening] + [inner_opening] * (segments - 1)
    closings = [inner_closing] * (segments - 1) + [template.closing]
    return Frame(tuple(zip(openings, closings, strict=True)))


def _common_start(first: Ids, second: Ids) -> Ids:
    shared = 0
    while shared < min(len(first), len(second)) and first[shared] == second[shared]:
        shared += 1
    return first[:shared]
