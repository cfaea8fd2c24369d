"""MetricX's rows: one string, in which a prefix such as "source:" stands before each text."""

import functools
from dataclasses import dataclass

import numpy as np

from transforms.arrays.frame import BARE, Frame
from transforms.arrays.ragged import Ragged
from transforms.arrays.texts import code_point_counts, join_texts
from transforms.encoders.base import Encoder
from transforms.encoders.loading import Tokenizer
from transforms.encoders.memo import Spans, TextMemo, Tokenize
from transforms.encoders.positions import Locate
from transforms.fields import FORMAT_TEXTS
from transforms.layouts import truncation
from transforms.layouts.assembler import Assembled, Assembler, FindIds, Texts, in_one_column, text_by_text
from transforms.layouts.base import Layout, Request
from transforms.layouts.hyp_positions import FindPositions, hyp_by_itself

PREFIXES = {"hyp": "candidate:", "src": "source:", "ref": "reference:"}
DROPPED_IDS = 1  # MetricX cuts a row to `max_len` with its end marker, and then drops that.


@dataclass(frozen=True)
class MetricXLayout(Layout):
    def assembler(self, request: Request) -> Assembler:
        segments, encoder = self.segments[request.input_format], request.encoder
        prefixes = _prefix_frame(encoder, segments)
        self._require_room(request, truncation.least_shared_len(prefixes.sizes) + DROPPED_IDS)
        if encoder.splits_at_spaces:
            frame = prefixes
            find_ids = text_by_text(request.memo, segments, request.input_format)
            if encoder.trailing_space_id is not None:
                find_ids = _without_inner_spaces(find_ids, encoder.trailing_space_id)
        else:
            frame = Frame(BARE.markers * len(segments))
            find_ids = _as_one_string(request.memo, segments, request.input_format)
        room = truncation.Room(request.max_len - DROPPED_IDS, frame.sizes, encoder.marker_count)
        rule = truncation.EVENLY if request.balanced else truncation.AT_THE_TAIL
        return Assembler(frame, find_ids, functools.partial(rule.cut, room), in_one_column(frame))

    def adapt_tokenizer(self, tokenizer: Tokenizer) -> Tokenizer:
        return tokenizer.for_metricx()

    def adapt_encoder(self, encoder: Encoder) -> Encoder:
        return encoder.for_metricx

    def text_tokenizer(self, encoder: Encoder) -> Tokenize:
        def after_space(texts: Ragged) -> Ragged:
            # A combining mark at the start of a text joins the space before it, which can change its normalization.
            return encoder.tokenize(join_texts(["", texts], len(texts)))

        return after_space if encoder.splits_at_spaces else encoder.tokenize

    def _find_positions(self, input_format: str, encoder: Encoder, locate: Locate) -> FindPositions:
        def after_space(texts: Ragged) -> Ragged:
            positions = locate(join_texts(["", texts], len(texts)))
            return Ragged(np.maximum(positions.values - 1, 0), positions.offsets)

        if encoder.splits_at_spaces:
            return hyp_by_itself(after_space)
        return _hyp_in_one_string(locate, self.segments[input_format], input_format)

    def uncut_ids(self, encoder: Encoder, text: str, is_last: bool) -> list[int]:
        ids = super().uncut_ids(encoder, text, is_last)
        if not is_last and ids[-1:] == [encoder.trailing_space_id]:
            ids.pop()
        return ids


def _prefix_frame(encoder: Encoder, segments: tuple[str, ...]) -> Frame:
    prefixes = encoder.tokenize(Ragged.from_bytes([PREFIXES[field].encode() for field in segments]))
    openings = [tuple(ids.tolist()) for ids in prefixes.rows()]
    return Frame(tuple((opening, ()) for opening in openings))


def _without_inner_spaces(find_ids: FindIds, space_id: int) -> FindIds:
    """A text's trailing space merges with the one before the next prefix, so only the last text's has an id."""

    def find_trimmed(texts: Texts, rows: np.ndarray | None) -> Spans:
        ids, starts, ends = find_ids(texts, rows)
        inner_starts, inner_ends = starts[:-1], ends[:-1]
        ends_in_space = (inner_ends > inner_starts) & (ids[inner_ends - 1] == space_id)
        inner_ends -= ends_in_space
        return ids, starts, ends

    return find_trimmed


def _as_one_string(memo: TextMemo, segments: tuple[str, ...], input_format: str) -> FindIds:
    """The ids of the whole string, prefixes included. A segment ends where the ids of the string up to there do."""

    def find_ids(texts: Texts, rows: np.ndarray | None) -> Spans:
        beginnings = _beginnings(texts, rows, segments, input_format)
        ids, starts, ends = memo.look_up([beginning.spans() for beginning in beginnings])
        # A longer beginning can have fewer ids, and no segment may end after the next one does.
        lengths = np.minimum.accumulate((ends - starts)[::-1], axis=0)[::-1]
        row_starts = starts[-1:]
        segment_ends = row_starts + lengths
        return ids, np.vstack([row_starts, segment_ends[:-1]]), segment_ends

    return find_ids


def _hyp_in_one_string(locate: Locate, segments: tuple[str, ...], input_format: str) -> FindPositions:
    """Positions in the whole string, moved into the translation. The prefix's lie before it, and so become 0."""
    index = segments.index("hyp")

    def find_positions(texts: Texts, rows: np.ndarray | None, assembled: Assembled) -> Ragged:
        beginnings = _beginnings(texts, rows, segments, input_format)
        whole = locate(beginnings[-1])
        starts = whole.offsets[:-1] + 2 * assembled.full[:index].sum(axis=0)
        counts = np.minimum(2 * assembled.full[index], whole.offsets[1:] - starts)
        own = BARE.join(whole.values, starts, counts, counts)
        sizes = code_point_counts(texts["hyp"].take(rows))
        shifts = code_point_counts(beginnings[index]) - sizes
        moved = np.clip(own.values - np.repeat(shifts, counts), 0, np.repeat(sizes, counts))
        return Ragged(moved.astype(np.int32), own.offsets)

    return find_positions


def _beginnings(texts: Texts, rows: np.ndarray | None, segments: tuple[str, ...], input_format: str) -> list[Ragged]:
    """The string up to the end of each segment."""
    count = len(texts["hyp"]) if rows is None else len(rows)
    parts: list[str | Ragged] = []
    beginnings = []
    for field in segments:
        text = texts[field].take(rows) if field in FORMAT_TEXTS[input_format] else ""
        parts += [PREFIXES[field], text]
        beginnings.append(join_texts(parts, count))
    return beginnings
