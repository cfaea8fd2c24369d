"""Texts of one input format to rows of ids in one layout."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from transforms.arrays.frame import BARE, Frame, Ids
from transforms.arrays.ragged import Ragged
from transforms.arrays.texts import join_texts
from transforms.encoders.base import Encoder
from transforms.encoders.memo import Spans, TextMemo, Tokenize
from transforms.errors import ConfigError
from transforms.fields import FORMAT_TEXTS
from transforms.layouts import LAYOUTS, id_columns, truncation
from transforms.recipe import Recipe


@dataclass(slots=True)
class Assembled:
    ids: dict[str, Ragged]  # By column.
    kept: np.ndarray  # Segment lengths, by segment and row, counting markers and labels.
    full: np.ndarray  # The same before truncation.


def segment_tokenizer(recipe: Recipe, encoder: Encoder) -> Tokenize:
    """What gives a text the ids that it has in this layout."""
    layout = LAYOUTS[recipe.layout]
    encoder = encoder.for_metricx if layout.as_metricx else encoder

    def after_label(texts: Ragged) -> Ragged:
        # A combining mark at the start of a text joins the space before it, which can change how it is normalized.
        return encoder.tokenize(join_texts(["", texts], len(texts)))

    if layout.labels and encoder.splits_at_spaces:
        return after_label
    return encoder.tokenize if layout.joint else encoder.tokenize_verbatim


class Assembler:
    """Checks at once that the encoder and `max_len` can serve the layout."""

    def __init__(self, recipe: Recipe, input_format: str, encoder: Encoder, memo: TextMemo) -> None:
        self._layout = layout = LAYOUTS[recipe.layout]
        encoder = encoder.for_metricx if layout.as_metricx else encoder
        self._encoder, self._memo, self._balanced = encoder, memo, recipe.truncation == "balanced"
        self.segments, self._texts = layout.segments[input_format], FORMAT_TEXTS[input_format]
        self._columns = id_columns(recipe.layout, self._texts)
        self._limit = recipe.max_len - layout.row_margin
        self._segment_limit = None if layout.segment_margin is None else recipe.max_len - layout.segment_margin
        self._fixed = None if layout.joint else encoder.fixed_rows
        self._as_one_string = bool(layout.labels) and not encoder.splits_at_spaces
        self.frame = self._make_frame(recipe.layout)
        self._frames = [Frame((markers,)) for markers in self.frame.markers]

        # Every segment needs room for its markers and one id of its text.
        sizes = [len(label) for label in self._label_ids()] if layout.labels else self.frame.sizes
        least = (int(np.max(sizes)) + 1) * (len(self.segments) if layout.joint else 1) + layout.row_margin
        least = max(least, int(encoder.frame.sizes[0, 0]) + 1 + layout.segment_margin if layout.segment_margin else 0)
        if recipe.max_len < least and not self._fixed:
            raise ConfigError(
                f"--max-len {recipe.max_len} leaves no room for text: layout {recipe.layout} with input format "
                f"{input_format} needs at least {least}."
            )

    def __call__(self, texts: Mapping[str, Ragged], rows: np.ndarray | None) -> Assembled:
        """Assemble the given rows, or all. Their texts are valid UTF-8."""
        ids, starts, ends = self._joined_spans(texts, rows) if self._as_one_string else self._spans(texts, rows)
        markers = self.frame.sizes
        full = ends - starts + markers
        framed, kept = self._truncate(full)
        counts = framed - markers
        if self._layout.joint:
            return Assembled({"input_ids": self.frame.join(ids, starts, counts, kept.sum(axis=0))}, kept, full)
        columns = [frame.join(ids, *spans) for frame, *spans in zip(self._frames, starts, counts, kept, strict=True)]
        if self._fixed:
            shape, pad_id = (full.shape[1], self._fixed.width), self._encoder.pad_id or 0
            padded = (column.pad_into(np.empty(shape, np.int32), pad_id, self._fixed.on_left) for column in columns)
            columns = list(map(Ragged.from_matrix, padded))
        return Assembled(dict(zip(self._columns, columns, strict=True)), kept, full)

    def _truncate(self, full: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Segment lengths with all their markers, and then after any cut at the tail, which spares no marker."""
        if self._fixed:
            return full, np.minimum(full, self._fixed.width)
        framed = full
        if self._segment_limit and not (self._balanced and self._layout.joint):
            text_limit = self._segment_limit - self._encoder.frame.sizes[0, 0]
            framed = np.minimum(full, text_limit + self.frame.sizes)
        long = np.flatnonzero(framed.sum(axis=0) > self._limit) if self._layout.joint else ()
        if not len(long):
            return framed, framed
        kept = framed.copy()
        if self._balanced:
            kept[:, long] = truncation.balanced(framed[:, long], self._limit)
        elif self._layout.unite_rule:
            kept[:, long] = truncation.unite(framed[:, long], self._limit, self.frame.sizes)
        else:
            kept[:, long] = truncation.head(framed[:, long], self._limit)
            return framed, kept
        return kept, kept

    def _spans(self, texts: Mapping[str, Ragged], rows: np.ndarray | None) -> Spans:
        columns = [texts[field if field in self._texts else "hyp"].spans(rows) for field in self.segments]
        if self.segments[0] not in self._texts:
            data, starts, _ = columns[0]
            columns[0] = data, starts, starts
        ids, starts, ends = self._memo.look_up(columns)
        if self._layout.labels and self._encoder.trailing_space_id is not None:
            # A text's trailing space merges with the one before the next label, so only the last text's has an id.
            inner_starts, inner_ends = starts[:-1], ends[:-1]
            inner_ends -= (inner_ends > inner_starts) & (ids[inner_ends - 1] == self._encoder.trailing_space_id)
        return ids, starts, ends

    def _joined_spans(self, texts: Mapping[str, Ragged], rows: np.ndarray | None) -> Spans:
        """The ids of the whole labelled string. A segment ends where the ids of the string up to there do."""
        count = len(texts["hyp"]) if rows is None else len(rows)
        parts, strings = list[str | Ragged](), []
        for field in self.segments:
            parts += [self._layout.labels[field], texts[field].take(rows) if field in self._texts else ""]
            strings.append(join_texts(parts, count))
        ids, starts, ends = self._memo.look_up([string.spans() for string in strings])
        lengths = ends - starts
        ends = starts[-1] + np.minimum.accumulate(lengths[::-1], axis=0)[::-1]
        return ids, np.vstack([starts[-1:], ends[:-1]]), ends

    def _label_ids(self) -> list[Ids]:
        labels = Ragged.from_bytes([self._layout.labels[field].encode() for field in self.segments])
        return [tuple(ids.tolist()) for ids in self._encoder.tokenize(labels).rows()]

    def _make_frame(self, layout: str) -> Frame:
        count, template = len(self.segments), self._encoder.template
        if self._as_one_string:
            return Frame(BARE.markers * count)
        if self._layout.labels:
            return Frame(tuple((label, ()) for label in self._label_ids()))
        if self._fixed:
            return Frame(self._encoder.frame.markers * count)
        if template is None or (self._layout.joint and not template.separator):
            lack = "a start and an end token" if template is None else "a separator to put between two texts"
            raise ConfigError(
                f"layout {layout} needs markers that {self._encoder.name} lacks: it does not have {lack}."
            )
        if not self._layout.joint:
            return Frame((template.single,) * count)
        # What the separator shares with the closing ends one segment, and the rest of it opens the next.
        shared = itertools.takewhile(
            lambda pair: pair[0] == pair[1], zip(template.separator, template.closing, strict=False)
        )
        closing = tuple(marker for marker, _ in shared)
        openings = [template.opening, *[template.separator[len(closing) :]] * (count - 1)]
        return Frame(tuple(zip(openings, [*[closing] * (count - 1), template.closing], strict=True)))
