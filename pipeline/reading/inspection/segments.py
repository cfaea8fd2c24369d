"""A row's ids, taken apart into its segments and decoded."""

import itertools
from collections.abc import Mapping
from typing import Any

from pipeline.config.tokenizer import encoder_of
from pipeline.format.manifest import Manifest
from pipeline.reading.loader.padding import RowShape
from transforms.arrays.frame import Ids
from transforms.arrays.texts import text_chunks
from transforms.encoders.base import Encoder
from transforms.errors import TercetError
from transforms.layouts import LAYOUTS
from transforms.layouts.assemble import segment_tokenizer
from transforms.prepare import Preparer
from transforms.recipe import MIXED, Recipe


def describe_segments(manifest: Manifest, row: Mapping[str, Any]) -> dict[str, Any]:
    """`segments`, and under `undecoded` why they have no text, if the tokenizer cannot be had."""
    recipe = Recipe.of(manifest["recipe"])
    joint = LAYOUTS[recipe.layout].joint
    input_format = row["input_format"] if recipe.input_format == MIXED else recipe.input_format
    names, lengths = manifest["segments"][input_format], row["segment_lengths"]
    if joint:
        bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
        parts = [row["input_ids"][start:end] for start, end in bounds]
    else:
        on_left, columns = RowShape.of(manifest).on_left, (row[f"{name}_input_ids"] for name in names)
        parts = [ids[len(ids) - kept :] if on_left else ids[:kept] for ids, kept in zip(columns, lengths, strict=True)]
    segments = [
        {"name": name, "ids": ids, "removed": full - len(ids), "text": None, "removed_text": None}
        for name, ids, full in zip(names, parts, row["full_lengths"], strict=True)
    ]
    try:
        encoder = encoder_of(manifest)
    except TercetError as error:
        return {"segments": segments, "undecoded": str(error)}

    markers = Preparer(recipe, encoder).assemblers[input_format].frame.markers
    for segment, (_, closing) in zip(segments, markers, strict=True):
        segment["text"] = encoder.decode([segment["ids"]], keep_special=True)[0]
        if segment["removed"] and (text := row.get(segment["name"])) is not None:
            is_last = segment is segments[-1]
            segment["removed_text"] = _removed_text(encoder, recipe, text, segment, closing, is_last)
    return {"segments": segments, "undecoded": None}


def _removed_text(
    encoder: Encoder, recipe: Recipe, text: str, segment: Mapping[str, Any], closing: Ids, is_last: bool
) -> str:
    ids = segment_tokenizer(recipe, encoder)(next(text_chunks([text]))).flat.tolist()
    if not is_last and ids[-1:] == [encoder.trailing_space_id]:  # It merged with the space before the next label.
        ids.pop()
    # A cut at the row's tail takes the closing markers too, and those are not part of the text.
    kept = tuple(segment["ids"])
    closed = max(count for count in range(len(closing) + 1) if kept[len(kept) - count :] == closing[:count])
    lost = segment["removed"] - (len(closing) - closed)
    return encoder.decode([ids[max(len(ids) - lost, 0) :]], keep_special=True)[0]
