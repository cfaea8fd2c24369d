"""A row's ids, taken apart into its segments and decoded."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.config.tokenizer import encoder_of
from pipeline.format.manifest import Manifest
from pipeline.reading.inspection.found import Segment
from pipeline.reading.loader.padding import RowShape
from transforms.arrays.frame import Ids
from transforms.encoders.base import Encoder
from transforms.errors import TercetError
from transforms.layouts import LAYOUTS
from transforms.prepare import Preparer
from transforms.recipe import MIXED, Recipe
from transforms.rows.other_formats import row_in_format


@dataclass(frozen=True)
class Decoder:
    encoder: Encoder
    opening: int  # How many ids of the frame, such as MetricX's prefix, open the translation's segment.

    def text_of(self, ids: list[int], keep_special: bool = True) -> str:
        return self.encoder.decode([ids], keep_special)[0]


@dataclass(frozen=True)
class Described:
    segments: list[Segment]
    decoder: Decoder | None
    undecoded: str | None  # Why the segments have no text, if the tokenizer cannot be had.


def describe_segments(manifest: Manifest, row: Mapping[str, Any]) -> Described:
    recipe = Recipe.of(manifest["recipe"])
    return _describe(manifest, recipe, row, row["input_format"] if recipe.input_format == MIXED else recipe.formats[0])


def describe_other_formats(manifest: Manifest, row: Mapping[str, Any]) -> dict[str, list[Segment]]:
    """With `all`, the segments of each format but the default."""
    recipe = Recipe.of(manifest["recipe"])
    return {
        input_format: _describe(manifest, recipe, row_in_format(row, suffix), input_format).segments
        for input_format, suffix in recipe.suffixes.items()
    }


def _describe(manifest: Manifest, recipe: Recipe, row: Mapping[str, Any], input_format: str) -> Described:
    layout = LAYOUTS[recipe.layout]
    names = manifest["segments"][input_format]
    parts = layout.split_row(row, input_format, RowShape.of(manifest).on_left)
    segments = [
        Segment(name=name, ids=ids, removed=full - len(ids), text=None, removed_text=None)
        for name, ids, full in zip(names, parts, row["full_lengths"], strict=True)
    ]
    try:
        encoder = encoder_of(manifest)
    except TercetError as error:
        return Described(segments, None, str(error))

    if layout.takes_prompt:
        for segment in segments:
            segment["text"] = _as_written(segment["ids"], encoder)
        return Described([segment for segment in segments if segment["ids"]], None, None)

    markers = Preparer(recipe, encoder).assemblers[input_format].frame.markers
    for segment, (_, closing) in zip(segments, markers, strict=True):
        segment["text"] = encoder.decode([segment["ids"]], keep_special=True)[0]
        if segment["removed"] and (text := row.get(segment["name"])) is not None:
            uncut = layout.uncut_ids(encoder, text, is_last=segment is segments[-1])
            segment["removed_text"] = encoder.decode([_removed_ids(uncut, segment, closing)], keep_special=True)[0]
    opening, _ = markers[names.index("hyp")]
    return Described(segments, Decoder(encoder, len(opening)), None)


def _as_written(ids: list[int], encoder: Encoder) -> str:
    """`decode` puts spaces around special tokens, which in a prompt would pass for its own."""
    runs = [list(run) for _, run in itertools.groupby(ids, encoder.special_tokens.__contains__)]
    return "".join(encoder.decode(runs, keep_special=True))


def _removed_ids(uncut: list[int], segment: Segment, closing: Ids) -> list[int]:
    # A cut at the row's tail takes the closing markers too, and those are not part of the text.
    kept = tuple(segment["ids"])
    closed = max(count for count in range(len(closing) + 1) if kept[len(kept) - count :] == closing[:count])
    lost = segment["removed"] - (len(closing) - closed)
    return uncut[max(len(uncut) - lost, 0) :]
