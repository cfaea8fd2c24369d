"""Finds each row's ids in memory, and pads chosen rows into matrices."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.arrays.ragged import numpy_of
from transforms.encoders.base import FixedRows
from transforms.errors import ConfigError
from transforms.layouts import LAYOUTS
from transforms.native.loader import kernels
from transforms.recipe import Recipe
from transforms.rows.token_labels import HYP_OFFSETS, LABEL_IDS
from transforms.rows.token_types import TOKEN_TYPE_IDS, token_type_ids, up_to_separator

KERNELS = "pipeline.reading.loader.kernels.batches"
# A kernel takes one pointer to ids, but they lie in many buffers. So a row is found by its distance from this array.
_MEMORY = np.zeros(1, np.int32)


@dataclass(frozen=True)
class RowShape:
    """What a dataset's manifest says about its rows."""

    layout: str
    input_format: str
    suffixes: tuple[str, ...]  # With `all`, those of the columns of each format but the default.
    id_columns: tuple[str, ...]
    labels: tuple[str, ...]
    pad_id: int
    stored_width: int | None  # If the rows were stored padded.
    on_left: bool
    token_columns: tuple[str, ...]  # Those that the build made. An input's own column can have such a name too.
    segments_before_hyp: int
    token_type_separator: int | None  # If batches have `token_type_ids`.
    # Whether a text can hold that separator. Only then do the types need `segment_lengths`, which Trainer drops.
    has_typed_separators: bool
    has_answers: bool  # Whether `label_ids` holds the ids of prompts' answers, which are then the labels.

    @classmethod
    def of(cls, manifest: Mapping[str, Any]) -> "RowShape":
        recipe, tokenizer = Recipe.of(manifest["recipe"]), manifest["tokenizer"]
        fixed_rows = FixedRows(**tokenizer["fixed_rows"]) if tokenizer["fixed_rows"] else None
        layout = LAYOUTS[recipe.layout]
        padding = layout.stored_padding(fixed_rows)
        before_hyp = 0
        if not layout.takes_prompt:
            (before_hyp,) = {layout.segments[name].index("hyp") for name in recipe.formats}
        is_made = {LABEL_IDS: recipe.token_labels or bool(recipe.answer), HYP_OFFSETS: recipe.offsets}
        separator = layout.token_type_separator(tokenizer.get("token_type_separator"))
        return cls(
            layout=recipe.layout,
            input_format=recipe.input_format,
            suffixes=tuple(recipe.suffixes.values()),
            id_columns=tuple(recipe.id_columns),
            labels=recipe.labels,
            pad_id=tokenizer["pad_id"] or 0,  # Any id will do for a tokenizer that has none, since the mask hides it.
            stored_width=padding.width if padding else None,
            on_left=padding.on_left if padding else recipe.pads_on_left,
            token_columns=tuple(name for name in is_made if is_made[name]),
            segments_before_hyp=before_hyp,
            token_type_separator=separator,
            has_typed_separators=separator is not None and recipe.special_tokens == "ids",
            has_answers=bool(recipe.answer),
        )

    @property
    def needed(self) -> tuple[str, ...]:
        """The columns that `locate_ids` reads."""
        if self.stored_width or self.has_typed_separators:
            return (*self.id_columns, "segment_lengths")
        return self.id_columns

    def needed_for(self, token_columns: Sequence[str]) -> tuple[str, ...]:
        """The columns that `locate_tokens` reads, to find these."""
        if HYP_OFFSETS in token_columns and self.segments_before_hyp:
            return (*token_columns, "segment_lengths")
        return tuple(token_columns)


@dataclass(frozen=True)
class IdColumn:
    name: str
    shape: RowShape
    starts: np.ndarray
    lengths: np.ndarray  # Without any stored padding.
    owner: pa.ChunkedArray  # Keeps the memory that `starts` points into.
    first_lengths: np.ndarray | None = None  # Of each row's first segment, if the shape `has_typed_separators`.

    def widths(self, multiple: int) -> np.ndarray:
        """The width of each row, were it alone in a batch."""
        if self.shape.stored_width:
            return np.full_like(self.lengths, self.shape.stored_width)
        return _rounded_up(self.lengths, multiple)

    def pad(self, rows: np.ndarray, multiple: int) -> dict[str, np.ndarray]:
        """The ids, attention mask and any token types of these rows."""
        width = self.shape.stored_width or _rounded_up(int(self.lengths[rows].max(initial=0)), multiple)
        ids, mask = np.empty((len(rows), width), np.int64), np.empty((len(rows), width), np.int64)
        self._pad_batch(rows, len(rows), width, ids, mask)
        padded = {self.name: ids, self.name.replace("input_ids", "attention_mask"): mask}
        if (separator := self.shape.token_type_separator) is not None:
            first = up_to_separator(ids, separator) if self.first_lengths is None else self.first_lengths[rows]
            padded[TOKEN_TYPE_IDS] = token_type_ids(first, self.lengths[rows], width)
        return padded

    @functools.cached_property
    def _pad_batch(self) -> Callable[..., int]:
        return kernels(KERNELS).pad_batch.bind(
            _MEMORY, self.starts, self.lengths, self.shape.pad_id, self.shape.on_left
        )


def locate_ids(table: pa.Table, shape: RowShape) -> list[IdColumn]:
    """Reads the table's offsets, but none of its ids. The kernel checks no bounds, so the offsets must be valid."""
    starts, lengths = zip(*(locate_rows(table[name], _MEMORY) for name in shape.id_columns), strict=True)
    if shape.stored_width:
        # `segment_lengths` has an entry for each column that is not empty in that row.
        present = np.stack(lengths, axis=1) > 0
        true = np.zeros(present.shape, np.int32)
        true[present] = joined((chunk.flatten() for chunk in table["segment_lengths"].chunks), np.int32)
        kept = tuple(np.clip(true[:, place], 0, stored) for place, stored in enumerate(lengths))
        if shape.on_left:
            starts = tuple(start + stored - own for start, stored, own in zip(starts, lengths, kept, strict=True))
        lengths = tuple(np.minimum(own, shape.stored_width) for own in kept)
    first_lengths = None
    if shape.has_typed_separators:
        first_lengths = joined(pc.list_flatten(pc.list_slice(table["segment_lengths"], 0, 1)).chunks, np.int32)
    return [
        IdColumn(name, shape, start, length, table[name], first_lengths)
        for name, start, length in zip(shape.id_columns, starts, lengths, strict=True)
    ]


def joined(chunks: Iterable[pa.Array], dtype: Any) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *map(numpy_of, chunks)])


def tensor_maker(tensors: str) -> Callable[[np.ndarray], Any]:
    if tensors == "numpy":
        return np.asarray
    if tensors != "torch":
        raise ConfigError(f"tensors is 'numpy' or 'torch', not {tensors!r}.")
    try:
        import torch
    except ImportError as error:
        raise ConfigError("tensors='torch' needs tercet's 'torch' extra: pip install '.[torch]'") from error
    return torch.from_numpy


def locate_rows(column: pa.ChunkedArray, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each list starts, as an index of `memory`, and its length. It holds numbers, or tuples of them."""
    starts, lengths, row = np.empty(len(column), np.int64), np.empty(len(column), np.int32), 0
    for chunk in filter(len, column.chunks):
        items, offsets = chunk.values, numpy_of(chunk.offsets).astype(np.int64)
        if pa.types.is_fixed_size_list(items.type):
            values = numpy_of(items.flatten())
            step = items.type.list_size * values.itemsize
        else:
            values = numpy_of(items)
            step = values.itemsize
        first = (values.ctypes.data - memory.ctypes.data) // memory.itemsize
        starts[row : row + len(chunk)] = first + offsets[:-1] * (step // memory.itemsize)
        lengths[row : row + len(chunk)] = np.diff(offsets)
        row += len(chunk)
    return starts, lengths


def _rounded_up(length: Any, multiple: int) -> Any:
    return -(-length // multiple) * multiple
